import numpy as np
import pandas as pd
import pytest

from tsgen_lightning import Diffusion, Table
from tsgen_lightning.generation import plan


@pytest.fixture(scope="module")
def merged():
    """Readings every 10 minutes, beside whole hourly ones that were interpolated."""
    random, rows = np.random.default_rng(0), np.arange(3000)
    time = pd.date_range("2024-01-01 00:20", periods=len(rows), freq="10min")
    hourly = np.interp(rows, rows[4::6], random.normal(500, 20, 500).round()).round(4)
    return pd.DataFrame({"time": time, "inside": random.normal(size=len(rows)), "outside": hourly})


@pytest.fixture(scope="module")
def merged_model(fit, merged):
    return fit(merged, time="time")


def bends(table):
    bent = table.outside.diff().diff().shift(-1).abs() > 1e-3
    return set(table.time[bent].dt.minute)


def test_an_interpolated_column_bends_only_on_the_hour(merged_model):
    drawn = merged_model.generate(start="2025-03-01 07:40", length=200)
    assert bends(drawn) == {0}
    assert drawn.outside.std() > 8


def test_how_the_output_is_cut_into_blocks_changes_nothing(merged_model, monkeypatch):
    whole = merged_model.generate(length=75, samples=3)
    monkeypatch.setattr(plan, "BLOCK_CELLS", 1)
    pd.testing.assert_frame_equal(merged_model.generate(length=75, samples=3), whole)


def test_filling_keeps_the_cells_and_the_lines(merged_model, merged):
    gaps = merged[:100].assign(outside=merged.outside.mask(merged.index.isin([7, *range(41, 58)])))
    filled = merged_model.fill(gaps)
    assert bends(filled) == {0}
    assert filled.outside[7] == pytest.approx(merged.outside[7], abs=2e-4)
    assert filled.outside[gaps.outside.notna()].equals(gaps.outside.dropna())


def test_without_times_windows_bend_anywhere_unless_a_start_is_given():
    steps = np.arange(3000)
    readings = np.random.default_rng(0).normal(0, 9, 751)
    frame = pd.DataFrame({"x": np.interp(steps, 4 * np.arange(751), readings).round(3)})
    model = Diffusion(Table(frame, window=16).spec)

    def phases(**options):
        paths = model.generate(samples=8, length=40, **options).x.to_numpy().reshape(8, -1)
        return [set((np.flatnonzero(abs(np.diff(path, 2)) > 0.01) + 1) % 4) for path in paths]

    assert phases() == 2 * [{0}, {3}, {2}, {1}]
    assert phases(start=0) == 8 * [{0}]
