"""Fit what moves each feature's level: the calendar, the conditions, shifts, a trend or chance."""

from dataclasses import replace

import numpy as np

from tsgen_lightning.encoding.codecs import Continuous, QuantileTransform
from tsgen_lightning.encoding.column import features_of_kind
from tsgen_lightning.encoding.cycles import find_cycles
from tsgen_lightning.encoding.drifts import DriftFitter
from tsgen_lightning.encoding.life_fitting import movable
from tsgen_lightning.encoding.life_profiles import LifeProfiles
from tsgen_lightning.encoding.linear import LinearMean, effects_in_steps, fit_linear_mean
from tsgen_lightning.encoding.profile_fitting import fit_profiles
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.shift_fitting import has_shifts, lasting_levels
from tsgen_lightning.encoding.sites import fit_site_effects
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.steady_cycles import find_steady_cycles
from tsgen_lightning.encoding.structure import change_variance, find_groups, find_unit_roots
from tsgen_lightning.population.life import LIFE_WIDTH
from tsgen_lightning.timeaxis.calendar import DAY_SECONDS, WIDTHS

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
) -> tuple[SeriesSpec, np.ndarray]:
    """The spec with its calendar, linear mean and structure, and the rows' residuals, which still
    hold the level shifts. If `choose_cycles`, the spec's calendar is only what may be chosen.
    `named` are the series of its roster."""
    unshifted: list[int] = []
    while True:
        fitter = _Fitter(spec, features, covariates, static, series, steps, named, unshifted)
        fitter.find_cycles(choose_cycles)
        fitter.fit_profiles()
        fitter.fit_mean()
        fitter.fit_drifts()
        fitter.fit_sites()
        fitted, residual = fitter.result()
        # The dates of shifts are read from the residuals, so they must show there too.
        if not (lost := [f for f in fitted.shifted if not has_shifts(residual[:, f], series)]):
            return fitted, residual
        unshifted += lost


class _Fitter:
    """Each stage goes on from what the ones before it leave. `features` lose their shifts and their
    drift, which the `raw` ones keep."""

    mean: LinearMean
    residual: np.ndarray

    def __init__(
        self,
        spec: SeriesSpec,
        features: np.ndarray,
        covariates: np.ndarray,
        static: np.ndarray,
        series: np.ndarray,
        steps: np.ndarray,
        named: np.ndarray,
        unshifted: list[int],
    ) -> None:
        self.spec, self.covariates, self.static = spec, covariates, static
        self.series, self.steps, self.named = series, steps, named
        # A mean that moves would smear a point mass, so those features get only the trend.
        self.smooth = features_of_kind(spec.columns, Continuous)
        levels = lasting_levels(features, self.smooth, covariates, series, steps, spec.window)
        levels[:, unshifted] = 0
        self.shifted = np.asarray(levels.any(0))
        for feature in np.flatnonzero(self.shifted):
            pieces = len(np.unique(levels[:, feature])) / len(np.unique(series))
            alone = np.arange(len(self.shifted)) == feature
            self.shifted &= ~self._walks(features - levels, alone, _AFTER_SHIFTS * pieces)
        self.raw, self.features = features, features - levels * self.shifted
        self.unit_root = self._walks(self.features, self.smooth & ~self.shifted)
        self.trending = np.zeros_like(self.smooth)

    def find_cycles(self, choose: bool) -> None:
        spec, rows = self.spec, (self.series, self.steps)
        tested = spec.calendar * bool(choose or self.unit_root.any())
        shown, self.following = find_cycles(tested, spec.axis, self.features, *rows, self.unit_root)
        if choose:
            harmonics = spec.extra_harmonics * ("day_of_year" in shown)
            spec = replace(spec, calendar=shown, extra_harmonics=harmonics)
            spec = _with_steady_cycles(
                spec, self.features[:, ~self.unit_root], self.covariates, *rows
            )
        if isinstance(lives := spec.profiles, LifeProfiles):  # its conditions follow the cycles
            spec = replace(spec, profiles=replace(lives, first=spec.shape.dynamic - LIFE_WIDTH))
        self.spec, self.timeline = spec, spec.timeline(self.steps, self.covariates)

    def fit_profiles(self) -> None:
        spec, features, series, walks = self.spec, self.features, self.series, self.unit_root
        if spec.profiles:
            return
        free = ~(self.shifted | spec.trend | bool(spec.summarised and spec.statistics))
        groups = (
            find_groups(features, self.smooth & walks, walks, spec.window) if walks.any() else []
        )
        alone = np.isin(np.arange(len(walks)), [group[0] for group in groups if len(group) == 1])
        kinds = free & ~walks, free & walks & alone
        if found := fit_profiles(
            spec, features, *kinds, self.timeline, self.static, series, self.named
        ):
            self.spec, (profiles, own) = replace(spec, profiles=found[0]), found
            rows = Rows(
                self.steps, self.steps, series, self.static, self.timeline, series, own, series
            )
            profiles.normalised(features, rows)
            self.raw = np.where(free, features, self.raw)

    def fit_mean(self) -> None:
        """It may explain what looked like a unit root, by a season or a trend."""
        spec = self.spec
        self.terms = terms = np.tile(self.smooth, (self.timeline.shape[1], 1))
        terms[-1] = spec.trend & features_of_kind(spec.columns, (Continuous, QuantileTransform))
        self.in_steps = np.zeros(terms.shape, np.float32)
        self._refit()
        explained = self.smooth & ~self.shifted if spec.trend else self.following["day_of_year"]
        self.unit_root = walks = self.unit_root & ~explained | self._walks(self.residual, explained)
        if not walks.any():
            return
        if not spec.trend:
            terms[-1] = walks
            self._refit()
            terms[-1] = self.trending = walks & ~self._walks(self.residual, walks, _AFTER_TREND)
            walks &= ~self.trending
        terms[:-1, walks] = False
        cyclic = walks & np.any([*self.following.values()], 0)
        self.in_steps[:, cyclic] = effects_in_steps(
            self.features[:, cyclic], self.timeline, self.series, self.steps
        )
        self._refit()

    def fit_drifts(self) -> None:
        spec = self.spec
        # Without times, a unit root is drawn at any level, which must go with those of the others.
        barred = spec.life or spec.statistics or (self.unit_root.any() and not spec.has_times)
        moving = self.unit_root | self.shifted | self.trending
        free = np.flatnonzero(movable(spec) & ~moving).tolist()
        fitter = _drift_fitter(spec, self.series, self.steps, self.named)
        if not barred and fitter.finds_any(self.residual, free):
            for _ in range(2):  # the season that was fitted first has taken up part of the course
                drifts = fitter.fit(self.raw - self._means(), free)
                self.features[:, free] = self.raw[:, free] - drifts.at(self.steps, fitter.named)
                self._refit()
            self.spec = replace(spec, drifts=drifts)

    def fit_sites(self) -> None:
        spec = self.spec
        cycles = [name != "weekday" for name in spec.calendar for _ in range(WIDTHS[name])]
        by_site = fit_site_effects(
            self.residual * np.array(self.mean.scale, np.float32),
            self.series,
            self.static,
            spec.numeric_static,
            self.timeline,
            np.flatnonzero(cycles).tolist(),
            self.smooth & ~self.unit_root & (not spec.protected),
            spec.window,
        )
        if by_site is not None:
            self._adopt(replace(self.mean, by_site=by_site))
            spread = np.where(self.smooth, np.nanstd(self.residual, 0).clip(1e-2), 1)
            self.mean = replace(self.mean, scale=(spread * self.mean.scale).tolist())
            self.residual = self.residual / spread

    def result(self) -> tuple[SeriesSpec, np.ndarray]:
        window, unit_root, means = self.spec.window, self.unit_root, self._means()
        groups = find_groups(self.residual, self.smooth, unit_root, window)
        for group in groups:
            unit_root[group] = unit_root[group].any()
        change = change_variance(self.residual, self.series, self.steps, window)
        return replace(
            self.spec,
            mean=self.mean,
            mean_range=[means.min(0).tolist(), means.max(0).tolist()],
            groups=groups,
            unit_root=unit_root.tolist(),
            shifted=np.flatnonzero(self.shifted & ~unit_root).tolist(),
            trending=np.flatnonzero(self.trending).tolist(),
            window_change=np.where(self.smooth & np.isfinite(change), change, 2.0).tolist(),
        ), (self.raw - means) / np.array(self.mean.scale, np.float32)

    def _walks(self, values: np.ndarray, among: np.ndarray, strictness: float = 1) -> np.ndarray:
        found, share = np.zeros_like(among), len(self.steps) / self.spec.rows
        if among.any():
            found[among] = find_unit_roots(
                values[:, among], self.series, self.steps, self.spec.window, share, strictness
            )
        return found

    def _refit(self) -> None:
        """The linear mean in its `terms`, beside the effects that were found `in_steps`."""
        rest = (
            self.features - self.timeline @ self.in_steps if self.in_steps.any() else self.features
        )
        numeric = np.isin(np.arange(self.static.shape[1]), self.spec.numeric_static)
        mean = fit_linear_mean(
            rest, self.series, self.static, numeric, self.timeline, self.smooth, self.terms
        )
        self._adopt(replace(mean, on_dynamic=(mean.on_dynamic + self.in_steps).tolist()))

    def _adopt(self, mean: LinearMean) -> None:
        self.mean = mean
        self.residual = mean.subtract(self.features, self.static, self.timeline, self.series)

    def _means(self) -> np.ndarray:
        return self.mean.of(self.static, self.timeline, self.series)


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
