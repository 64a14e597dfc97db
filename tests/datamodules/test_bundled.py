import tomllib
from pathlib import Path

import pandas as pd

from tsgen_lightning.datamodules.weather import BUNDLED


def test_the_wheel_carries_the_data_and_a_notice_that_covers_it():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    patterns = project["tool"]["setuptools"]["package-data"]["*"]
    assert {file for pattern in patterns for file in BUNDLED.glob(pattern)} == {*BUNDLED.iterdir()}
    notice = (BUNDLED / "NOTICE.txt").read_text("utf-8")
    columns = pd.read_parquet(BUNDLED / "hourly.parquet").columns
    named = ["Deutscher Wetterdienst", "CC BY 4.0", "stations.csv", *columns]
    assert [name for name in named if name not in notice] == []
