"""Fit how the values follow a series' life, and how each series departs from that."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.column import slices
from tsgen_lightning.encoding.features import life_mean
from tsgen_lightning.encoding.life_profiles import fit_life_profiles
from tsgen_lightning.encoding.profiles import ENOUGH_WINDOWS
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.structure import change_variance
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.population.life import LIFE_WIDTH, Aged, Group, Life, fit_curves, members
from tsgen_lightning.population.protection import CROWD

_MOST_GROUPS = 64
"""Static labels that may have curves of their own."""


def with_life(
    spec: SeriesSpec,
    roles: Roles,
    rows: np.ndarray,
    features: np.ndarray,
    covariates: np.ndarray,
    static: np.ndarray,
    named: np.ndarray,
) -> tuple[SeriesSpec, np.ndarray]:
    """The spec with any life and its profiles, which are subtracted from `features` in place, and
    the covariates with its conditions. `named` are the series of the roster."""
    if (life := _life(spec, roles, rows, features, covariates, static, len(named) > 0)) is None:
        return spec, covariates
    series, steps = roles.panel.series[rows], roles.panel.steps[rows]
    spec = replace(spec, life=life)
    covariates = np.c_[covariates, life.conditions(steps, roles.lives[series])]
    placed = Rows(steps, steps, series, static, spec.timeline(steps, covariates), series)
    features -= life_mean(spec, placed)
    # Long lives without an end get the profiles of any long series.
    if life.ends or life.usual < ENOUGH_WINDOWS * spec.window:
        first = spec.shape.dynamic - LIFE_WIDTH
        if found := fit_life_profiles(
            features, movable(spec), placed, first, named, spec.protected
        ):
            spec = replace(spec, profiles=found[0])
            found[0].normalised(features, placed._replace(profiles=found[1], profile=series))
    return spec, covariates


def _life(
    spec: SeriesSpec,
    roles: Roles,
    rows: np.ndarray,
    features: np.ndarray,
    covariates: np.ndarray,
    static: np.ndarray,
    named: bool,
) -> Life | None:
    """From the `features` of some rows. None unless a feature follows the age or the time left, or
    the series lie apart and only a life can give them profiles. Series that share their dates have
    no life but for that reason, and it is then the table's period."""
    series, steps = roles.panel.series[rows], roles.panel.steps[rows]
    first, last = roles.lives[np.unique(series)].T
    spans, crowd = np.sort(last - first), CROWD if roles.protected else 1
    shared = min(np.unique(own, return_counts=True)[1].max() for own in (first, last))
    varied = np.unique(spans, return_counts=True)[1].max() <= len(spans) / 2
    if len(spans) < max(2, crowd) or roles.position or spec.trend or spec.statistics:
        return None
    smooth, by_date = movable(spec), bool(spec.axis.dated and shared > len(spans) / 2)
    short = not named and spec.window <= np.median(spans) < ENOUGH_WINDOWS * spec.window
    apart = short and _lie_apart(features[:, smooth], series, steps, spec.window)
    if (by_date and not apart) or (spans[-1] < spec.window and not varied):
        return None
    origin = None if spec.axis.dated or np.ptp(first) else int(first[0])
    born = roles.lives[series, 0]
    if by_date:
        origin, varied = max(int(np.median(first)), int(steps.min())), False
        born = np.minimum(origin, steps)
    times = np.c_[steps - born, roles.lives[series, 1] - steps][:, : 1 + varied]
    others = spec.timeline(steps, covariates)[:, :-1]
    groups = {group: members(group, static)[series] for group in _groups(spec)}
    groups = {group: inside for group, inside in groups.items() if inside.any()}
    curves = fit_curves(features, Aged(series, times, others), groups, crowd)
    if not (curves or apart):
        return None
    return Life(
        shortest=int(spans[crowd - 1]),
        usual=int(np.median(spans)),
        # Beyond the training rows, a course would be guessed.
        longest=max(int(min(spans[-crowd], times[:, 0].max())), 1),
        origin=origin,
        ends=any(side for _, _, side, _, _ in curves),
        curves=[curve for curve in curves if smooth[curve[0]]],
        by_date=by_date,
    )


def _lie_apart(features: np.ndarray, series: np.ndarray, steps: np.ndarray, window: int) -> bool:
    """Whether some feature varies more between series than within them. A window is then mostly
    its level, which the windows of one series would agree on only roughly. A table of random
    walks does not count: a course would hold them back beyond the period."""
    first, later = (change_variance(features, series, steps, n) / n for n in (1, window))
    if 2 * np.sum((later > first / 2) & (later < 2 * first)) >= len(first):
        return False
    table = pd.DataFrame(features)
    return bool((table.groupby(series).transform("mean").var() > table.var() / 2).any())


def _groups(spec: SeriesSpec) -> list[Group]:
    """All series, then those of each label. The first of two has no indicator of its own."""
    groups: list[Group] = []
    for column, part in zip(spec.static, slices(spec.static), strict=True):
        if column.labels:
            groups += [(indicator, True) for indicator in range(part.start, part.stop)]
            groups += [(part.start, False)] * (column.codec.width == 1)
    return [None, *groups[:_MOST_GROUPS]]


def movable(spec: SeriesSpec) -> np.ndarray:
    """(feature,): where a mean may be subtracted. It would smear a label or a large point mass."""
    free = [c.is_numeric and not (c.codec.has_large_mass or c.knots) for c in spec.columns]
    return np.repeat(free, [column.codec.width for column in spec.columns])
