"""Between the features of columns and those that the network draws, which needs whole paths."""

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.anchors import level_by_stairs
from tsgen_lightning.encoding.column import slices, width
from tsgen_lightning.encoding.features import coded, life_mean
from tsgen_lightning.encoding.profiles import Profiles
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.timeaxis.segments import Segments


def calmed(spec: SeriesSpec, features: np.ndarray, segments: Segments) -> np.ndarray:
    """(place, feature), with prices as even walks and their sizes appended."""
    if not spec.volatility:
        return features
    features = features.copy()
    sizes = [part.calmed(features, segments) for part in spec.volatility]
    return np.column_stack([features, *sizes]).astype(np.float32)


def restored(spec: SeriesSpec, drawn: np.ndarray, segments: Segments) -> np.ndarray:
    """Invert `calmed`, into a new array."""
    count = drawn.shape[1] - len(spec.volatility)
    features = drawn[:, :count].copy()
    for part, sizes in zip(spec.volatility, drawn[:, count:].T, strict=True):
        part.restored(features, sizes, segments)
    return features


def discrete_features(spec: SeriesSpec) -> list[slice]:
    """Those of each category or large point mass, and each that says where a column changes."""
    parts = zip(spec.columns, slices(spec.columns), strict=True)
    changes = [slice(f, f + 1) for f in range(width(spec.columns), spec.encoded_width)]
    return [part for c, part in parts if c.codec.has_large_mass and c.codec.width] + changes


def levelless(spec: SeriesSpec) -> list[int]:
    """Prices whose level the network never sees. Those of several would name the date, and with
    times their level is taken from the date anyway."""
    several = spec.has_times and len(spec.volatility) > 1
    return [f for part in spec.volatility for f in part.group if several]


def dated_levels(spec: SeriesSpec, rows: Rows) -> np.ndarray:
    """(row, shifted feature): the level that such a series had at each row's step."""
    levels = [level_by_stairs(*spec.track(f"level {f}", rows), rows.step) for f in spec.shifted]
    return np.array(levels, np.float32).reshape(-1, len(rows.step)).T


def find_named(spec: SeriesSpec, series: pd.DataFrame, static: np.ndarray) -> np.ndarray:
    """(series,): each one's place in the roster, or -1. The table may have their ids."""
    if spec.roster is None:
        return np.full(len(static), -1)
    return spec.roster.find(series.get(spec.id_name), spec.static, static)


def profiles_of(
    spec: SeriesSpec,
    named: np.ndarray,
    segments: Segments,
    numbers: np.ndarray | None = None,
    covariates: np.ndarray | None = None,
    static: np.ndarray | None = None,
) -> np.ndarray | None:
    """(series, feature, entry): a `named` series' own profile, or else that of its `numbers`
    (place, column), or else NaN."""
    if spec.profiles is None:
        return None
    found = spec.profiles.known[named]
    found[named < 0] = np.nan
    if numbers is not None and covariates is not None and static is not None:
        owner = segments.series.repeat(segments.lengths)
        order = owner.argsort(kind="stable")
        bounds = np.searchsorted(owner[order], np.arange(len(named) + 1))
        for series in np.flatnonzero((named < 0) & (np.diff(bounds) > 0)):
            places = order[bounds[series] : bounds[series + 1]]
            segment, steps = segments.locate(places)
            timeline = spec.timeline(steps, covariates[places])
            rows = Rows(steps, steps, owner[places], static, timeline, steps)
            features = coded(spec, numbers[places], steps, segment) - life_mean(spec, rows)
            found[series] = spec.profiles.estimated(features, timeline)
    return found


def with_profiles(spec: SeriesSpec, rows: Rows, own: np.ndarray | None) -> Rows:
    """The rows with their series' `own` profiles. Where those are NaN, each path draws one."""
    if spec.profiles is None or own is None:
        return rows
    begins = (np.diff(rows.series, prepend=-1) != 0) | (rows.key != np.roll(rows.key, 1))
    series = rows.series[begins]
    profiles = own[series]
    if (lacking := np.isnan(profiles).any((1, 2))).any():
        drawn = spec.profiles.drawn(
            rows.static[series[lacking]], rows.key[begins][lacking], rows.timeline[begins][lacking]
        )
        profiles[lacking] = np.where(np.isnan(profiles[lacking]), drawn, profiles[lacking])
    return rows._replace(profiles=profiles, profile=begins.cumsum() - 1)


def told(spec: SeriesSpec, profiles: np.ndarray | None, count: int) -> np.ndarray:
    """(count, width): what the network is told of so many profiles."""
    if isinstance(spec.profiles, Profiles) and profiles is not None:
        return spec.profiles.told(profiles)
    return np.empty((count, 0), np.float32)


def habitual(spec: SeriesSpec, rows: Rows) -> np.ndarray:
    """(row, width): what the network is told of the rows' habits, beside the timeline."""
    if spec.profiles is not None:
        return np.nan_to_num(spec.profiles.means(rows)).astype(np.float32)
    return np.empty((len(rows.step), 0), np.float32)
