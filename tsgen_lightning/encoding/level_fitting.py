"""Fit what moves each feature's level: the calendar, the conditions, shifts, a trend or chance."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tsgen_lightning.encoding.codecs import Continuous, QuantileTransform
from tsgen_lightning.encoding.column import features_of_kind
from tsgen_lightning.encoding.cycles import centred, find_cycles
from tsgen_lightning.encoding.drifts import DriftFitter
from tsgen_lightning.encoding.life_fitting import movable
from tsgen_lightning.encoding.life_profiles import LifeProfiles
from tsgen_lightning.encoding.linear import LinearMean, effects_in_steps, fit_linear_mean
from tsgen_lightning.encoding.profile_fitting import fit_profiles
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.shifts import are_lasting, own_levels
from tsgen_lightning.encoding.sites import fit_site_effects
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.steady_cycles import find_steady_cycles
from tsgen_lightning.encoding.structure import change_variance, find_groups, find_unit_roots
from tsgen_lightning.encoding.volatility import fit_volatility
from tsgen_lightning.population.life import LIFE_WIDTH
from tsgen_lightning.timeaxis.calendar import DAY_SECONDS, WIDTHS
from tsgen_lightning.timeaxis.segments import Segments

_SHIFTED = 0.5
"""The share of the variance within series that level shifts must explain."""
_BY_COVARIATES = 0.8
"""The share of those levels' variance from which the covariates are taken to cause them."""
_AFTER_SHIFTS, _AFTER_TREND = 2, 4
"""How much stricter the unit-root test is per level, or for a trend, so that few walks pass."""


def fit_levels(
    spec: SeriesSpec,
    features: np.ndarray,
    covariates: np.ndarray,
    static: np.ndarray,
    series: np.ndarray,
    steps: np.ndarray,
    named: np.ndarray,
    choose_cycles: bool,
    unshifted: Sequence[int] = (),
) -> tuple[SeriesSpec, np.ndarray]:
    """The spec with its calendar, linear mean and structure, and the rows' residuals, which still
    hold the level shifts. If `choose_cycles`, the spec's calendar is only what may be chosen.
    `named` are the series of its roster, and `unshifted` features that get no shifts."""
    given = spec, features, covariates, static, series, steps, named, choose_cycles
    # A mean that moves would smear a point mass, so those features get only the trend.
    smooth = features_of_kind(spec.columns, Continuous)

    def walk(values: np.ndarray, among: np.ndarray, strictness: float = 1) -> np.ndarray:
        found, share = np.zeros_like(among), len(steps) / spec.rows
        if among.any():
            found[among] = find_unit_roots(
                values[:, among], series, steps, spec.window, share, strictness
            )
        return found

    levels = _find_levels(features, smooth, covariates, series, steps, spec.window)
    levels[:, [*unshifted]] = 0
    shifted = np.asarray(levels.any(0))
    for feature in np.flatnonzero(shifted):
        pieces = len(np.unique(levels[:, feature])) / len(np.unique(series))
        alone = np.arange(len(shifted)) == feature
        shifted &= ~walk(features - levels, alone, _AFTER_SHIFTS * pieces)
    raw, features = features, features - levels * shifted
    unit_root = walk(features, smooth & ~shifted)
    tested = spec.calendar * bool(choose_cycles or unit_root.any())
    shown, following = find_cycles(tested, spec.axis, features, series, steps, unit_root)
    if choose_cycles:
        spec = replace(
            spec, calendar=shown, extra_harmonics=spec.extra_harmonics * ("day_of_year" in shown)
        )
        spec = _with_steady_cycles(spec, features[:, ~unit_root], covariates, series, steps)
    if isinstance(spec.profiles, LifeProfiles):  # the cycles before its conditions are now chosen
        spec = replace(spec, profiles=replace(spec.profiles, first=spec.shape.dynamic - LIFE_WIDTH))
    timeline = spec.timeline(steps, covariates)
    free = ~(shifted | spec.trend | bool(spec.summarised and spec.statistics))
    walks = free & unit_root & _are_alone(features, smooth, unit_root, spec.window)
    if not spec.profiles and (
        found := fit_profiles(
            spec, features, free & ~unit_root, walks, timeline, static, series, named
        )
    ):
        spec = replace(spec, profiles=found[0])
        rows = Rows(steps, steps, series, static, timeline, series, found[1], series)
        found[0].normalised(features, rows)
        raw = np.where(free, features, raw)
    numeric = np.isin(np.arange(static.shape[1]), spec.numeric_static)
    by_dynamic = np.tile(smooth, (timeline.shape[1], 1))
    by_dynamic[-1] = spec.trend & features_of_kind(spec.columns, (Continuous, QuantileTransform))

    stepwise = np.zeros(by_dynamic.shape, np.float32)

    def fitted() -> tuple[LinearMean, np.ndarray]:
        rest = features - timeline @ stepwise if stepwise.any() else features
        mean = fit_linear_mean(rest, series, static, numeric, timeline, smooth, by_dynamic)
        mean = replace(mean, on_dynamic=(mean.on_dynamic + stepwise).tolist())
        return mean, mean.subtract(features, static, timeline, series)

    mean, residual = fitted()
    explained = smooth & ~shifted if spec.trend else following["day_of_year"]
    unit_root = unit_root & ~explained | walk(residual, explained)
    trending = np.zeros_like(smooth)
    if unit_root.any():
        if not spec.trend:
            by_dynamic[-1] = unit_root
            trending = unit_root & ~walk(fitted()[1], unit_root, _AFTER_TREND)
            by_dynamic[-1], unit_root = trending, unit_root & ~trending
        by_dynamic[:-1, unit_root] = False
        cyclic = unit_root & np.any([*following.values()], 0)
        stepwise[:, cyclic] = effects_in_steps(features[:, cyclic], timeline, series, steps)
        mean, residual = fitted()

    # Without times, a unit root is drawn at any level, which must go with those of the others.
    barred = spec.life or spec.statistics or (unit_root.any() and not spec.has_times)
    drifting = np.flatnonzero(movable(spec) & ~(unit_root | shifted | trending)).tolist()
    fitter = _drift_fitter(spec, series, steps, named)
    if not barred and fitter.finds_any(residual, drifting):
        for _ in range(2):  # the season that was fitted first has taken up part of the course
            drifts = fitter.fit(raw - mean.of(static, timeline, series), drifting)
            features[:, drifting] = raw[:, drifting] - drifts.at(steps, fitter.named)
            mean, residual = fitted()
        spec = replace(spec, drifts=drifts)

    cycles = [name != "weekday" for name in spec.calendar for _ in range(WIDTHS[name])]
    by_site = fit_site_effects(
        residual * np.array(mean.scale, np.float32),
        series,
        static,
        spec.numeric_static,
        timeline,
        np.flatnonzero(cycles).tolist(),
        smooth & ~unit_root & (not spec.protected),
        spec.window,
    )
    if by_site is not None:
        mean = replace(mean, by_site=by_site)
        residual = mean.subtract(features, static, timeline, series)
        spread = np.where(smooth, np.nanstd(residual, 0).clip(1e-2), 1)
        mean, residual = replace(mean, scale=(spread * mean.scale).tolist()), residual / spread

    groups = find_groups(residual, smooth, unit_root, spec.window)
    for group in groups:
        unit_root[group] = unit_root[group].any()
    change = change_variance(residual, series, steps, spec.window)
    means = mean.of(static, timeline, series)
    residual, shifts = (raw - means) / np.array(mean.scale, np.float32), shifted & ~unit_root
    # The dates of shifts are read from the residuals, so they must show there too.
    if lost := [int(f) for f in np.flatnonzero(shifts) if not _has_shifts(residual[:, f], series)]:
        return fit_levels(*given, [*unshifted, *lost])
    return replace(
        spec,
        mean=mean,
        mean_range=[means.min(0).tolist(), means.max(0).tolist()],
        groups=groups,
        unit_root=unit_root.tolist(),
        shifted=np.flatnonzero(shifts).tolist(),
        trending=np.flatnonzero(trending).tolist(),
        window_change=np.where(smooth & np.isfinite(change), change, 2.0).tolist(),
    ), residual


def _are_alone(
    features: np.ndarray, smooth: np.ndarray, unit_root: np.ndarray, window: int
) -> np.ndarray:
    """(feature,): whether it moves as one with no other unit root."""
    groups = find_groups(features, smooth & unit_root, unit_root, window)
    return np.isin(np.arange(len(smooth)), [group[0] for group in groups if len(group) == 1])


def _has_shifts(values: np.ndarray, series: np.ndarray) -> bool:
    changes = np.diff(np.nan_to_num(own_levels(values, series)))
    return bool(changes[np.diff(series) == 0].any())


def _drift_fitter(
    spec: SeriesSpec, series: np.ndarray, steps: np.ndarray, named: np.ndarray
) -> DriftFitter:
    places = np.full(series.max() + 1, -1)
    places[named[named < len(places)]] = np.flatnonzero(named < len(places))
    year = 365 * DAY_SECONDS / (spec.axis.seconds or 1) * ("day_of_year" in spec.calendar)
    period = max(spec.first_step, int(steps.min())), spec.last_step
    return DriftFitter(series, steps, places[series], len(named), period, max(year, 1))


def _with_steady_cycles(
    spec: SeriesSpec,
    features: np.ndarray,
    covariates: np.ndarray,
    series: np.ndarray,
    steps: np.ndarray,
) -> SeriesSpec:
    if np.median(np.unique(series, return_counts=True)[1]) < 4 * spec.window:
        return spec
    days = {"hour": 1, "weekday": 7}
    calendar = [
        (spec.axis.seconds or 0) / DAY_SECONDS / days[n] for n in spec.calendar if n in days
    ]
    timeline = spec.timeline(steps, covariates)
    return replace(
        spec, steady_cycles=find_steady_cycles(features, timeline, series, steps, calendar)
    )


def with_further_features(
    spec: SeriesSpec, residual: np.ndarray, series: np.ndarray, steps: np.ndarray
) -> SeriesSpec:
    """The spec with a feature for the size of each price's steps, and with the structure of those
    and of the `residual` ones that say where a column changes."""
    fitted = (
        fit_volatility(g, residual, series, steps) for g in spec.groups if spec.unit_root[g[0]]
    )
    found, first = [part for part in fitted if part is not None], len(spec.unit_root)
    further = residual[:, first:]
    if found:
        segments, places = Segments.covering(series, steps, 0)
        dense = segments.spread(residual, places)
        further = np.c_[further, *(part.calmed(dense, segments)[places] for part in found)]
    change = np.nan_to_num(change_variance(further, series, steps, spec.window), nan=2)
    return replace(
        spec,
        volatility=found,
        groups=spec.groups + [[first + place] for place in range(len(change))],
        unit_root=spec.unit_root + [False] * len(change),
        window_change=spec.window_change + change.tolist(),
    )


def _find_levels(
    features: np.ndarray,
    smooth: np.ndarray,
    covariates: np.ndarray,
    series: np.ndarray,
    steps: np.ndarray,
    window: int,
) -> np.ndarray:
    """(row, feature): the levels of the features that shift, and 0 for the others."""
    result = np.zeros_like(features)
    if np.median(np.unique(series, return_counts=True)[1]) < 4 * window:
        return result
    change = change_variance(features, series, steps, window)
    for feature in np.flatnonzero(smooth):
        values = features[:, feature]
        within = np.nanvar(centred(values, series)) if np.isfinite(change[feature]) else 0
        if not change[feature] < 2 * (1 - _SHIFTED) * within:  # too little of it is slow
            continue
        levels = np.nan_to_num(own_levels(values, series))
        edges = np.flatnonzero(np.diff(series)) + 1
        lasting = all(
            are_lasting(own[np.r_[True, np.diff(own) != 0]]) for own in np.split(levels, edges)
        )
        if lasting and np.nanvar(values - levels) < (1 - _SHIFTED) * within:
            moves, causes = (
                centred(levels, series),
                [centred(column, series) for column in covariates.T],
            )
            design = np.reshape(causes, (-1, len(moves))).T
            if (design @ np.linalg.lstsq(design, moves)[0]).var() < _BY_COVARIATES * moves.var():
                result[:, feature] = levels
    return result
