"""Each site's own level and cycles, interpolated to new sites by a Gaussian process."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

_STRENGTHS = ([0, 1, 10, 100, 1e3, 1e4], [0, 1, 8, 64, 512, 4096], [0, 0.3, 1, 3, 10], [1])
"""Of each kernel in `kernels`. The fit averages over all combinations, by their evidence."""
WINDOWS_PER_SITE = 20
"""On average. In a shorter record, a site's level and cycles are mostly its passing weather."""
FEWEST_SITES, MOST_SITES = 5, 200
"""Fewer say nothing of a site that is left out, and the cost of more grows with their cube."""
_PREDICTABLE = 0.25
"""A left-out site's squared error, over the variance within a site: half a standard deviation."""


@dataclass(frozen=True)
class SiteEffects:
    """A site is a point in the space of the numeric static conditions."""

    numeric: list[int]
    """Which static conditions those are."""
    sites: list[list[float]]
    cycles: list[int]
    """The per-step conditions whose effect differs between sites."""
    features: list[int]
    weights: list[Any]
    """(kernel, site, 1 + cycle, feature)"""

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.sites), np.array(self.weights)

    def __call__(self, static: np.ndarray, dynamic: np.ndarray, series: Any) -> np.ndarray:
        """(..., len(features)), with the arguments of `LinearMean.of`."""
        sites, weights = self._arrays
        effects = np.tensordot(kernels(static[..., self.numeric], sites), weights, 2)
        effects = effects.astype(np.float32)
        total = effects[..., 0, :][series]
        for place, cycle in enumerate(self.cycles, 1):
            total = total + dynamic[..., cycle, None] * effects[..., place, :][series]
        return total


def fit_site_effects(
    residual: np.ndarray,
    series: np.ndarray,
    static: np.ndarray,
    numeric: np.ndarray,
    dynamic: np.ndarray,
    cycles: list[int],
    eligible: np.ndarray,
    window: int,
) -> SiteEffects | None:
    """Effects for the `eligible` features of `residual` (row, feature).

    None unless there are a few sites with long records. A feature is left out if sites differ in
    a way that cannot be predicted, since draws for a new site must then vary by that much.
    """
    present, owner = np.unique(series, return_inverse=True)
    sites, site = np.unique(static[present][:, numeric].astype(float), axis=0, return_inverse=True)
    site, features = site[owner], np.flatnonzero(eligible)
    enough = len(features) and len(site) >= WINDOWS_PER_SITE * window * len(sites)
    if not (enough and FEWEST_SITES <= len(sites) <= MOST_SITES):
        return None
    design = np.c_[np.ones(len(site)), dynamic[:, cycles]]
    penalty = np.diag([1e-6] + [window] * len(cycles))
    own = np.empty((len(sites), design.shape[1], len(features)))
    for number, place in product(range(len(sites)), range(len(features))):
        rows = np.flatnonzero(site == number)
        rows = rows[~np.isnan(residual[rows, features[place]])]
        terms, target = design[rows], residual[rows, features[place]]
        own[number, :, place] = np.linalg.solve(terms.T @ terms + penalty, terms.T @ target)

    weights, misses = interpolate(sites, own.reshape(len(sites), -1))
    within = np.nanvar(residual[:, features], 0) - (own[:, 0] ** 2).mean(0)
    kept = (misses.reshape(own.shape)[:, 0] ** 2).mean(0) < _PREDICTABLE * within
    if not kept.any():
        return None
    weights = weights.reshape(-1, *own.shape)[..., kept]
    return SiteEffects(
        numeric.tolist(), sites.tolist(), cycles, features[kept].tolist(), weights.tolist()
    )


def kernels(points: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """(..., kernel, site): linear, smooth in each condition, local, and the site itself."""
    squares = (points[..., None, :] - sites) ** 2
    distance = squares.mean(-1)
    parts = (
        1 + points @ sites.T,
        np.exp(-squares / 8).mean(-1),
        np.exp(-2 * distance),
        np.exp(-1e4 * distance),
    )
    return np.stack(parts, -2)


def interpolate(sites: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights (kernel, site, target), and the error at each site when it is left out."""
    parts = kernels(sites, sites)
    weights, misses = np.zeros((parts.shape[1], *targets.shape)), np.zeros(targets.shape)
    total = np.full(targets.shape[1], -np.inf)
    for strengths in product(*_STRENGTHS):
        covariance = np.tensordot(parts, strengths, (1, 0)) + 1e-3 * np.eye(len(sites))
        inverse = np.linalg.inv(covariance)
        solved = inverse @ targets
        fit = len(sites) * np.log((solved * targets).sum(0) + 1e-300)
        evidence = -(fit + np.linalg.slogdet(covariance)[1]) / 2
        total = np.logaddexp(total, evidence)
        share = np.exp(evidence - total)
        weights += share * (np.multiply.outer(strengths, solved) - weights)
        misses += share * (solved / inverse.diagonal()[:, None] - misses)
    return weights, misses
