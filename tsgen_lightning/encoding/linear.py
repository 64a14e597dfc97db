"""The part of each feature that is linear in the conditions, and so extrapolates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tsgen_lightning.encoding.rules.rule import changes_of
from tsgen_lightning.encoding.sites import SiteEffects


@dataclass(frozen=True)
class LinearMean:
    """feature = offset + static @ on_static + dynamic @ on_dynamic + by_site + scale * residual

    With `series`, static conditions are given once per series, and it says whose each row is.
    """

    offset: list[float]
    on_static: list[list[float]]
    on_dynamic: list[list[float]]
    scale: list[float]
    by_site: SiteEffects | None = None

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        parts = (self.offset, self.on_static, self.on_dynamic, self.scale)
        return [np.array(part, np.float32).reshape(-1, len(self.scale)) for part in parts]

    def of(self, static: np.ndarray, dynamic: np.ndarray, series: Any) -> np.ndarray:
        offset, on_static, on_dynamic, _ = self._arrays
        by_static = _product(static[..., : len(on_static)], on_static)
        mean = offset + by_static[series] + _product(dynamic, on_dynamic)
        if self.by_site is not None:
            mean[..., self.by_site.features] += self.by_site(static, dynamic, series)
        return mean

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "LinearMean":
        by_site = stored.get("by_site")
        return replace(cls(**stored), by_site=SiteEffects(**by_site) if by_site else None)

    def subtract(
        self, features: np.ndarray, static: np.ndarray, dynamic: np.ndarray, series: Any = ...
    ) -> np.ndarray:
        return (features - self.of(static, dynamic, series)) / self._arrays[-1]


def _product(conditions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """einsum adds in the same order for any number of rows, which a BLAS call does not. But with
    no conditions it multiplies zero by whatever lies in memory, which may be NaN."""
    return np.einsum("...w,wf->...f", conditions, weights) if len(weights) else conditions @ weights


def fit_linear_mean(
    features: np.ndarray,
    series: np.ndarray,
    static: np.ndarray,
    numeric: np.ndarray,
    dynamic: np.ndarray,
    by_static: np.ndarray,
    by_dynamic: np.ndarray,
) -> LinearMean:
    """Fit each feature in turn on the series' means and on the rows, twice over.

    Args:
        features: (row, feature), NaN where missing.
        series: (row,), index into `static`.
        static: (series, width).
        numeric: (width,): static conditions that are used only if they predict left-out series.
        dynamic: (row, width).
        by_static: (feature,): whether it may depend on the static conditions.
        by_dynamic: (width, feature): what else it may depend on.
    """
    count = features.shape[1]
    offset, scale = np.zeros(count), np.ones(count)
    on_static, on_dynamic = np.zeros((static.shape[1], count)), np.zeros((len(by_dynamic), count))
    # A cycle of which the data covers little must not be stretched. The last condition is time.
    least = np.r_[np.full(dynamic.shape[1] - 1, 0.3), 0]
    for feature in np.flatnonzero(by_static | by_dynamic.any(0)):
        seen = ~np.isnan(features[:, feature])
        if seen.sum() < 2:
            continue
        target, used = features[seen, feature].astype(float), by_dynamic[:, feature]
        present, owner = np.unique(series[seen], return_inverse=True)
        design, sizes = dynamic[seen][:, used].astype(float), np.bincount(owner)
        levels, effects = np.zeros(len(present)), np.zeros(len(target))
        for _ in range(2):
            if by_static[feature] and static.size:
                means = np.bincount(owner, target - effects) / sizes
                chosen = _predictive(static[present], numeric, means)
                on_static[:, feature] = 0
                on_static[chosen, feature] = _ridge(static[present][:, chosen], means, 1e-4)
                levels = static[present] @ on_static[:, feature]
            # Steps are not independent, so the penalty counts for many of them.
            on_dynamic[used, feature] = _ridge(design, target - levels[owner], 3.0, least[used])
            effects = design @ on_dynamic[used, feature]
        residual = target - levels[owner] - effects
        offset[feature], scale[feature] = residual.mean(), max(residual.std(), 1e-4)
    return LinearMean(offset.tolist(), on_static.tolist(), on_dynamic.tolist(), scale.tolist())


def effects_in_steps(
    features: np.ndarray, dynamic: np.ndarray, series: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """(width, feature) for unit roots, whose levels would lend any condition an effect. The last
    condition, time, gets none."""
    effects = np.zeros((dynamic.shape[1], features.shape[1]))
    for feature, values in enumerate(features.T):
        changes = changes_of(values.astype(float), steps, series)
        if len(rows := np.flatnonzero(~np.isnan(changes))):
            design = (dynamic[rows, :-1] - dynamic[rows - 1, :-1]).astype(float)
            effects[:-1, feature] = _ridge(design, changes[rows], 3.0)
    return effects


def _ridge(design: np.ndarray, target: np.ndarray, penalty: float, least: Any = 0) -> np.ndarray:
    """Each column is scaled by its spread, or by `least` if that is more."""
    spread = design.std(0, dtype=float)
    spread = np.where(spread < 1e-6, np.inf, np.maximum(spread, least))
    design = (design - design.mean(0)) / spread
    gram = design.T @ design + penalty * np.eye(design.shape[1])
    return np.linalg.solve(gram, design.T @ (target - target.mean())) / spread


def _predictive(static: np.ndarray, numeric: np.ndarray, means: np.ndarray) -> np.ndarray:
    """All categories, and the numeric conditions that lower the leave-one-series-out error."""

    def error(places: list[int]) -> float:
        basis = np.linalg.qr(np.c_[np.ones(len(means)), static[:, places]])[0]
        freedom = np.maximum(1 - (basis**2).sum(1), 1e-9)
        return float(np.mean(((means - basis @ (basis.T @ means)) / freedom) ** 2))

    chosen: list[int] = []
    left = np.flatnonzero(numeric).tolist()
    while left and len(chosen) + 3 <= len(means):
        best = min(left, key=lambda place: error([*chosen, place]))
        if error([*chosen, best]) > 0.9 * error(chosen):
            break
        chosen.append(best)
        left.remove(best)
    return ~numeric | np.isin(np.arange(len(numeric)), chosen)
