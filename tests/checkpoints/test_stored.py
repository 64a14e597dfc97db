"""Checkpoints of every format must go on giving the table that is stored beside them."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsgen_lightning as tsgen
from tsgen_lightning.models.base import FORMAT

HERE = Path(__file__).parent
SITE = pd.DataFrame({"station": ["X"], "latitude": [46.5], "altitude": [900]})


@pytest.mark.filterwarnings("ignore:TimeGAN ignores")
@pytest.mark.parametrize("name", ["diffusion", "tsdiff", "timegan"])
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_checkpoint_still_generates_the_same_table(version, name):
    stored = HERE / f"format_{version}" / name
    expected = pd.read_csv(stored.with_suffix(".csv"), parse_dates=["time"])
    model = tsgen.load(stored.with_suffix(".ckpt"))
    table = model.generate(SITE, "2021-04-01", len(expected) // 2, samples=2, seed=1)

    values = ["temperature", "rain", "humidity", "wind_direction"]
    pd.testing.assert_frame_equal(table.drop(columns=values), expected.drop(columns=values))
    # Another processor may round the odd cell the other way.
    assert np.isclose(table[values], expected[values]).mean() > 0.97


@pytest.mark.parametrize(
    ("task", "given", "result"),
    [("generate", "conditions", "generated"), ("fill", "gaps", "filled")],
)
@pytest.mark.parametrize(
    "path", sorted(HERE.glob("*/*/*.ckpt")), ids=lambda p: "/".join(p.parts[-3:])
)
def test_every_kind_of_column_and_fit_is_still_drawn_as_it_was(path, task, given, result):
    table = getattr(tsgen.load(path), task)(path.with_name(f"{given}.csv"), samples=2, seed=1)
    table = pd.read_csv(io.StringIO(table.to_csv(index=False)))
    expected = pd.read_csv(path.with_suffix(f".{result}.csv"))
    assert table.dtypes.equals(expected.dtypes)
    for name, cells in table.items():
        numeric = cells.dtype.kind in "if"
        same = np.isclose(cells, expected[name], 1e-4) if numeric else cells == expected[name]
        assert same.mean() > 0.9, name
