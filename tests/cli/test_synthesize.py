import json
from pathlib import Path

import pandas as pd
import pytest

import tsgen_lightning as package

QUICK = "--trainer.max_steps 2 --evaluation.metrics mdd --evaluation.report false"


def test_named_series_come_back_as_themselves_with_shared_covariates(tsgen, fit, files):
    real = pd.read_csv(files / "hourly.csv")
    real = real.assign(sun=pd.to_datetime(real.time).dt.hour // 6 * 1.5)[
        ["rain", "time", "sun", "station"]
    ]
    real.to_csv("real.csv", index=False)
    command = "synthesize", fit[1:], "--data.path real.csv --data.covariates sun --run run", QUICK
    tsgen(*command, "--output first.csv")
    drawn = pd.read_csv("first.csv")
    assert list(drawn) == list(real)
    pd.testing.assert_frame_equal(
        drawn.drop(columns="rain"), real.drop(columns="rain"), check_dtype=False
    )
    assert not drawn.rain.equals(real.rain)
    assert "mdd" in json.loads(Path("run/metrics.json").read_text())

    assert "finished already" in tsgen(*command, "--output second.csv").out
    assert Path("second.csv").read_bytes() == Path("first.csv").read_bytes()
    assert tsgen(*command, "--output real.csv", ok=False).refuses("would overwrite the table")


def test_covariates_of_anonymous_series_are_not_handed_on():
    table = pd.DataFrame({"id": list(range(30)) * 30, "dose": range(900), "level": range(900)})
    with pytest.raises(package.InputError, match="'dose' differs between series"):
        package.synthesize(table, id="id", covariates=["dose"])
