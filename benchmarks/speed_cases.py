"""The tables that benchmarks/speed.py times. They are made up, so nothing is tuned to them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter


class Case(NamedTuple):
    series: int
    rows: int
    """In each series."""
    columns: int
    window: int


CASES = {
    "small": Case(1, 4_000, 6, 24),
    "long_window": Case(1, 50_000, 3, 1024),
    "many_columns": Case(1, 10_000, 200, 24),
    "many_series": Case(500, 2_000, 7, 48),
    "long_series": Case(1, 1_000_000, 2, 48),
}


def write_tables(case: Case, folder: Path) -> None:
    """real.csv, other.csv from the same process, and gaps.csv: the first 4,000 rows of real.csv
    with 12 of every 100 blank."""
    real = _table(case, seed=0)
    real.to_csv(folder / "real.csv", index=False)
    _table(case, seed=1).to_csv(folder / "other.csv", index=False)
    gaps = real.head(4_000).copy()
    gaps.loc[gaps.index % 100 >= 88, gaps.columns[2:]] = np.nan
    gaps.to_csv(folder / "gaps.csv", index=False)


def _table(case: Case, seed: int) -> pd.DataFrame:
    """Hourly readings with a daily cycle, memory, and a part that all columns share."""
    steps = np.random.default_rng(seed).normal(size=(case.series, case.rows, case.columns))
    values = lfilter([1], [1, -0.9], steps + steps[..., :1], axis=1)
    values += 3 * np.sin(np.arange(case.rows) * np.pi / 12)[:, None]
    table = pd.DataFrame(values.reshape(-1, case.columns).round(2)).add_prefix("value_")
    times = pd.date_range("2000-01-01", periods=case.rows, freq="h")
    table.insert(0, "time", np.tile(times, case.series))
    table.insert(0, "id", np.arange(case.series).repeat(case.rows))
    return table
