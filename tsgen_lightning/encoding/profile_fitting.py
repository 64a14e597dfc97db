"""Which features differ enough between series for each series to get a profile."""

from dataclasses import replace

import numpy as np

from tsgen_lightning.encoding.codecs import QuantileTransform
from tsgen_lightning.encoding.column import Column, slices
from tsgen_lightning.encoding.habits import DETAILED_ROWS, DYNAMICS
from tsgen_lightning.encoding.profiles import ENOUGH_WINDOWS, Profiles, sampled
from tsgen_lightning.encoding.quantiles import (
    NORMAL_SCORES,
    QUANTILES,
    level_and_log_scale,
    quantiles_of,
)
from tsgen_lightning.encoding.sites import FEWEST_SITES
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.population.protection import CROWD

_FEWEST_ROWS = 8
_HEAVY = 0.25
"""The share of rows from which a value is a large point mass."""
_DIFFERENT = 0.1
"""The variance between series, of level, log scale and habits together, in that within them."""
_DIFFERENT_SITES = 0.5
"""The deviation of sites' log scales. Below it, their conditions tell the network enough."""


def fit_profiles(
    spec: SeriesSpec,
    features: np.ndarray,
    steady: np.ndarray,
    walks: np.ndarray,
    timeline: np.ndarray,
    static: np.ndarray,
    series: np.ndarray,
    named: np.ndarray,
) -> tuple[Profiles, np.ndarray] | None:
    """The profiles of the `steady` features and `walks` that need one, and that of each series.
    `named` are the series of the roster, in its order."""
    present, counts = np.unique(series, return_counts=True)
    # The rows may be a sample, which thins out long series and leaves out short ones.
    share = min(1, len(series) / spec.rows * len(static) / len(present))
    enough = ENOUGH_WINDOWS * spec.window * share
    # A named series is owed its own level however short it is, if it differs by more than chance.
    least = min(enough, max(np.median(counts), _FEWEST_ROWS)) if len(named) else enough
    long, doubt = counts >= least, enough / least
    if long.sum() < max(2, CROWD * spec.protected, len(present) / 2):
        return None
    found = {
        part.start: _edge(column, features[:, part.start])
        for column, part in zip(spec.columns, slices(spec.columns), strict=True)
        if column.is_numeric and (steady | walks)[part.start] and not column.knots
    }
    edges = {feature: edge for feature, edge in found.items() if edge is not None}
    if not edges:
        return None
    references = [_reference(features[:, feature], edge) for feature, edge in edges.items()]
    detailed = spec.calendar * (
        "hour" in spec.calendar and bool(np.median(counts) >= DETAILED_ROWS)
    )
    walking = np.flatnonzero(walks).tolist()
    profiles = Profiles([*edges], [*edges.values()], references, spec.window, [], [], walks=walking)
    bounds = np.searchsorted(series, np.arange(len(static) + 1))

    def estimated(chosen: np.ndarray) -> np.ndarray:
        parts = (slice(bounds[own], bounds[own + 1]) for own in chosen)
        table = np.stack([profiles.estimated(features[part], timeline[part]) for part in parts])
        return np.where(np.isnan(table), np.ma.median(np.ma.masked_invalid(table), 0).data, table)

    some = present[long][sampled(long.sum())]
    table = estimated(some)
    levels, logs = level_and_log_scale(table[..., :QUANTILES])
    unlike = table[..., QUANTILES + 1 : -1 - DYNAMICS].var(0)
    sites = np.unique(static[present][:, spec.numeric_static], axis=0)
    if len(sites) >= FEWEST_SITES and len(named):
        kept = logs.std(0) > _DIFFERENT_SITES * doubt**0.5
    else:
        habits = unlike @ timeline[:, :-1].var(0)
        variety = levels.var(0) / np.exp(2 * logs.mean(0)) + 4 * logs.var(0) + habits
        kept = variety > _DIFFERENT * doubt
    if walking:  # they always lie apart, and the size of a price's steps is a feature of its own
        waves = np.diff(timeline[:, :-1], axis=0)[np.diff(series) == 0].var(0)
        kept = np.where(walks[profiles.features], unlike @ waves > _DIFFERENT * doubt, kept)
    if not kept.any():
        return None
    lists = profiles.features, profiles.edges, profiles.references
    places, limits, references = (np.array(part)[kept].tolist() for part in lists)
    profiles = Profiles(places, limits, references, spec.window, [], [], detailed, walks=walking)
    table = estimated(some) if detailed else table[:, kept]
    profiles = replace(profiles, table=table.tolist())
    own, stored = estimated(np.arange(len(static))), named if len(named) else some
    conditions = static[stored[sampled(len(stored))]].tolist()
    profiles = replace(profiles, table=own[stored].tolist(), static=conditions)
    return profiles.in_crowds() if spec.protected else profiles, own


def _edge(column: Column, values: np.ndarray) -> float | None:
    """Where a large point mass at the bottom ends, -inf without one, or None if the feature
    cannot be mapped: it has such a mass elsewhere, or hardly any values but masses."""
    if not isinstance(codec := column.codec, QuantileTransform):
        return -np.inf
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    heavy = counts > _HEAVY * counts.sum()
    if heavy[1:].any() or len(counts) < QUANTILES / 2:
        return None
    return codec.edges[0] if heavy[0] else -np.inf


def _reference(values: np.ndarray, edge: float) -> list[float]:
    if np.isinf(edge):
        return NORMAL_SCORES.tolist()
    rising = 1e-4 * np.arange(QUANTILES)
    return (np.r_[edge, quantiles_of(values[values > edge])[1:].clip(edge)] + rising).tolist()
