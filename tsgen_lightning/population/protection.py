"""Take out of a table what too few of its series have, before anything is fitted to it."""

import numpy as np
import pandas as pd

from tsgen_lightning.seeding import seed_of

CROWD = 5
"""The fewest series that anything stored or shown may rest on, as in statistical offices."""
_NEAR = 0.2
"""The share of the range, and of a series' rows, up to which a miss is ordinary."""


def common_labels(cells: pd.Series, series: np.ndarray) -> list[str]:
    """Those that a crowd of series has."""
    codes, seen = cells.cat.codes.to_numpy(), cells.notna().to_numpy()
    counts = owners(codes[seen], series[seen], len(cells.cat.categories))
    return list(cells.cat.categories[counts >= CROWD])


def owners(codes: np.ndarray, series: np.ndarray, count: int) -> np.ndarray:
    """How many series have each of `count` codes."""
    pairs = np.sort(series.astype(np.int64) * count + codes)
    return np.bincount(pairs[np.diff(pairs, prepend=-1) != 0] % max(count, 1), minlength=count)


def with_labels(cells: pd.Series, kept: list[str]) -> pd.Series:
    """Any other label becomes that of a random cell. One label for them all would mark them."""
    rare = (cells.notna() & ~cells.isin(kept)).to_numpy()
    cells = cells.cat.set_categories(kept)
    if rare.any() and len(others := cells.dropna()):
        cells[rare] = others.sample(rare.sum(), replace=True, random_state=0).to_numpy()
    return cells


def common_range(values: np.ndarray, series: np.ndarray) -> tuple[float, float]:
    """The least and the most that a crowd of series reaches, or NaN. An end that is only one
    series' own extreme moves inwards to a round number, by at most a hundredth of the spread. Nor
    does it move by over a tenth of itself, since skewed amounts are densest at their low end."""
    extremes = pd.Series(values).groupby(series).agg(["min", "max"]).dropna()
    if len(extremes) < CROWD:
        return np.nan, np.nan
    low, high = np.sort(extremes["min"])[CROWD - 1], np.sort(extremes["max"])[-CROWD]
    if low >= high:
        return float(np.round(middle := (low + high) / 2, 12)), float(np.round(middle, 12))
    spread = min(np.ptp(np.nanquantile(values, [0.05, 0.95])) or np.inf, high - low)
    ends = []
    for end, inwards in ((low, np.ceil), (high, np.floor)):
        digits = 2 - int(np.log10(min(spread, 10 * abs(end) or np.inf)) // 1)
        shared = len(np.unique(series[values == end])) >= CROWD
        ends.append(end if shared else np.round(inwards(end * 10.0**digits) / 10.0**digits, 12))
    return float(ends[0]), float(ends[1])


def within(cells: pd.Series, series: np.ndarray, low: float, high: float, clip: bool) -> pd.Series:
    """Numbers beyond the range move to its ends. Unless `clip`, only one for each end does, since
    a heap would look like a cap. A series' few near misses are mirrored there, unless the column
    keeps its direction as a counter does. The rest become blank."""
    values = cells.to_numpy(float, na_value=np.nan, copy=True)
    if cells.dtype == "Int64":
        low, high = np.sort(np.rint([low, high]))
    changes = np.diff(values)[np.diff(series) == 0]
    swings = min((changes > 0).sum(), (changes < 0).sum()) > _NEAR * (abs(changes) > 0).sum() / 4
    for beyond, end in ((values < low, low), (values > high, high)):
        places = np.flatnonzero(beyond)
        excess = values[places] - end
        few = (np.bincount(series, beyond) <= _NEAR * np.bincount(series))[series[places]]
        near = swings & few & (abs(excess) <= _NEAR * (high - low))
        mirrored = np.where(near, np.round(end - excess, 10), np.nan)
        values[places] = end if clip else np.r_[end, mirrored[1:]][: len(places)]
    return pd.Series(values + 0 * low, cells.index, name=cells.name).astype(cells.dtype)


def without_own_repeats(values: np.ndarray, series: np.ndarray) -> np.ndarray:
    """A value that no crowd has is kept once, so that it cannot pass for a point mass."""
    distinct, rare = _distinct(values, series)
    return np.where(np.isin(values, distinct[rare]) & pd.Index(values).duplicated(), np.nan, values)


def off_rare_values(knots: list[float], values: np.ndarray, series: np.ndarray) -> list[float]:
    """A knot that is a value of no crowd moves part of the way to the nearest other value, in
    either direction. The random numbers follow from all values, so nobody else can repeat them."""
    distinct, rare = _distinct(values, series)
    gaps = np.diff(distinct, prepend=distinct[0], append=distinct[-1])
    places = np.searchsorted(distinct, knots)
    random = np.random.default_rng(seed_of(distinct.tobytes().hex()))
    shares = random.uniform(0.1, 0.45, len(knots)) * random.choice([-1, 1], len(knots))
    return (knots + shares * (rare * np.minimum(gaps[:-1], gaps[1:]))[places]).tolist()


def _distinct(values: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In order, and whether each is rare."""
    seen = ~np.isnan(values)
    codes, distinct = pd.factorize(values[seen], sort=True)
    return distinct, owners(codes, series[seen], len(distinct)) < CROWD


def crowd_means(rows: np.ndarray) -> np.ndarray:
    """Each row as the mean of the crowd of neighbours that it lies in (microaggregation)."""
    groups = np.array_split(rows, max(1, len(rows) // CROWD))
    return np.concatenate([np.repeat(g.mean(0, keepdims=True), len(g), 0) for g in groups])
