"""What benchmarks/speed.py times. The tables are made up, so nothing is tuned to them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

Tables = dict[str, pd.DataFrame]
"""By the name of their file. The model is fitted to real.csv."""
VALUES = 2_400_000
"""Drawn as windows by `generate`."""
SITES, HOURS = 30, 8760


class Job(NamedTuple):
    operation: str
    options: dict[str, Any]
    """The same for the command and for its function."""
    label: str = ""


class Case(NamedTuple):
    tables: Callable[[], Tables]
    data: dict[str, Any]
    """Options of `Table`, beside its time and id."""
    jobs: list[Job]
    """Those that follow `fit`."""


def windows(count: int) -> Job:
    return Job("generate", {"samples": count}, f"{count:,} windows")


def _hourly(series: int, rows: int, columns: int, seed: int = 0) -> pd.DataFrame:
    """Readings with a daily cycle, memory, and a part that all columns share."""
    steps = np.random.default_rng(seed).normal(size=(series, rows, columns))
    values = lfilter([1], [1, -0.9], steps + steps[..., :1], axis=1)
    values += 3 * np.sin(np.arange(rows) * np.pi / 12)[:, None]
    table = pd.DataFrame(values.reshape(-1, columns).round(2)).add_prefix("value_")
    table.insert(0, "time", np.tile(pd.date_range("2000-01-01", periods=rows, freq="h"), series))
    table.insert(0, "id", np.arange(series).repeat(rows))
    return table


def _record(series: int, rows: int, columns: int, window: int) -> Case:
    """other.csv is from the same process, and gaps.csv has 4,000 rows with 12 of 100 blank."""

    def tables() -> Tables:
        real, other = (_hourly(series, rows, columns, seed) for seed in (0, 1))
        gaps = real.head(4_000).copy()
        gaps.loc[gaps.index % 100 >= 88, gaps.columns[2:]] = np.nan
        return {"real.csv": real, "other.csv": other, "gaps.csv": gaps}

    compared = {"real": "real.csv", "synthetic": "other.csv", "time": "time", "id": "id"}
    jobs = [
        windows(VALUES // (window * columns)),
        Job("fill", {"input": "gaps.csv", "samples": 10}),
        Job("test", {}),
        Job("score", compared | {"window": window, "output": "score"}),
    ]
    return Case(tables, {"window": window}, jobs)


def _people(blank: float = 0, events: bool = False) -> Tables:
    """500 people of some age, for 24 to 72 hours. As events, one row in five is left, at any
    minute of its hour."""
    table, random = _hourly(500, 72, 4), np.random.default_rng(1)
    values = table.columns[2:]
    table[values] = table[values].mask(random.random((len(table), len(values))) < blank)
    table["age"] = random.integers(18, 90, 500)[table["id"]]
    table = table[table.groupby("id").cumcount() < random.integers(24, 73, 500)[table["id"]]]
    if events:
        table = table[random.random(len(table)) < 0.2]
        table["time"] += pd.to_timedelta(random.integers(60, size=len(table)), "min")
    return {"real.csv": table}


def _sites(count: int, seed: int) -> pd.DataFrame:
    longitude, latitude = np.random.default_rng(seed).uniform([5, 45], [15, 55], (count, 2)).T
    names = [f"{seed}-{number}" for number in range(count)]
    return pd.DataFrame({"id": names, "longitude": longitude, "latitude": latitude})


def _network() -> Tables:
    """A year of weather that is alike at nearby sites."""
    known, random = _sites(SITES, 0), np.random.default_rng(0)
    points = known[["longitude", "latitude"]]
    root = np.linalg.cholesky(np.exp(-cdist(points, points) / 8))
    noise = lfilter([0.25], [1, -0.97], root @ random.normal(size=(3, SITES, HOURS))).reshape(3, -1)
    hours, days = pd.date_range("2020", periods=HOURS, freq="h"), pd.date_range("2030", periods=365)
    table = pd.MultiIndex.from_product([known["id"], hours], names=["id", "time"]).to_frame()
    warmth = 10 + 4 * noise[0] - 4 * np.cos(table["time"].dt.hour / 24 * 2 * np.pi)
    values = {"warmth": warmth, "pressure": 1000 + 8 * noise[1], "rain": (noise[2] - 1).clip(0)}
    return {
        "real.csv": table.assign(**{name: cells.round(1) for name, cells in values.items()}),
        "known.csv": known,
        "one.csv": known.head(1),
        "targets.csv": pd.DataFrame({"start": days, "end": days, "warmth_mean": 12}),
    } | {f"new_{count}.csv": _sites(count, 1) for count in (100, 1000)}


def _at(sites: str, label: str, **options: Any) -> Job:
    return Job("generate", {"conditions": f"{sites}.csv", **options}, label)


_year = partial(_at, start="2030", end="2030")
_NEW_SERIES = [
    Job("generate", {"series": 5000}, "5,000 new series"),
    Job("test", {}),
    Job("synthesize", {}),
]
_SHORT_RUNS = [
    _at("one", "one window"),
    _at("one", "one site, 10 years", length=10 * HOURS),
    _year("known", "30 sites, a year"),
    _year("known", "30 sites, a year with daily targets", targets="targets.csv"),
]
_LONG_RUNS = [
    _at("one", "one site, 100 years", length=100 * HOURS),
    _at("one", "one site, 300 years", length=300 * HOURS),
    _at("one", "one site, 18,250 windows (100 years' rows)", samples=18_250),
    _year("known", "30 sites, 3 samples of a year", samples=3),
    _year("known", "the same, independent", samples=3, independent=True),
    _year("new_100", "100 new sites, a year"),
    _year("new_100", "those, independent", independent=True),
    _year("new_1000", "1,000 new sites, a year"),
]
CASES = {
    "small": _record(1, 4_000, 6, 24),
    "long_window": _record(1, 50_000, 3, 1024),
    "many_columns": _record(1, 10_000, 200, 24),
    "many_series": _record(500, 2_000, 7, 48),
    "long_series": _record(1, 1_000_000, 2, 48),
    "people": Case(_people, {}, _NEW_SERIES),
    "sparse": Case(partial(_people, blank=0.7), {}, _NEW_SERIES),
    "events": Case(partial(_people, events=True), {"events": True}, _NEW_SERIES),
    "network": Case(_network, {"metadata": "known.csv"}, _SHORT_RUNS),
    "large_network": Case(_network, {"metadata": "known.csv"}, _LONG_RUNS),
}
