"""A factor model of series' profiles, from which new ones are drawn.

The factors are a mixture with a Gaussian for each crowd of similar series. So a rare kind of
series, such as homes that heat by night, keeps together all that marks it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy.special import ndtr

from tsgen_lightning.population.protection import CROWD
from tsgen_lightning.seeding import keyed_normals, seed_of, subkeys

_MOST_FACTORS, _MOST_CROWDS, _SIZE_WEIGHT = 32, 64, 0.3
Factors = dict[str, Any]
"""`effects` (1 + condition, entry) of a constant and the conditions; `loadings` (factor, entry);
the `centres` (crowd, factor), around which the deviation is a crowd's entry of `radii` times a
factor's of `within`; the deviation (entry,) of the `rest`; and the `means` of
the entries that have a size."""


def fit_factors(
    entries: np.ndarray, conditions: np.ndarray, protected: bool, sized: np.ndarray | None = None
) -> Factors:
    """From (series, entry). If `protected`, there is at most a factor for each crowd of series,
    so that none is one series' own. The `sized` entries stray further from their means in some
    series than in others, so the logarithm of that size is one more entry."""
    sized = np.zeros(entries.shape[1], bool) if sized is None else sized
    means, excess = entries.mean(0) * sized, (entries - entries.mean(0)) * sized
    size = np.linalg.norm(excess, axis=1, keepdims=True) + 1e-9
    size /= np.median(size)
    entries = np.c_[np.where(sized, excess / size, entries), _SIZE_WEIGHT * np.log(size)]
    effects = ridge_effects(conditions, entries)
    entries = entries - effects[0] - conditions @ effects[1:]
    count = min(_MOST_FACTORS, len(entries) // (CROWD if protected else 1))
    loadings = np.linalg.svd(entries, full_matrices=False)[2][:count]
    scores = entries @ loadings.T
    shared = _shared(scores) if protected else scores
    crowds = list(_crowds(shared, min(max(1, len(scores) // CROWD), _MOST_CROWDS)))
    squares = np.array([crowd.var(0) for crowd in crowds])
    usual = squares.mean(0) + 1e-12
    return {
        "means": [float(mean) if own else None for mean, own in zip(means, sized, strict=True)],
        "effects": effects.tolist(),
        "loadings": loadings.tolist(),
        "centres": [crowd.mean(0).tolist() for crowd in crowds],
        "radii": np.sqrt(squares.sum(1) / usual.sum()).tolist(),
        "within": np.sqrt(usual).tolist(),
        "rest": (entries - scores @ loadings).std(0).tolist(),
    }


def ridge_effects(conditions: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """(1 + condition, ...): a constant, and slopes that a crowd's weight draws towards zero."""
    centre = conditions.mean(0)
    design = np.c_[np.ones(len(entries)), conditions - centre]
    ridge = np.diag(np.r_[1e-9, CROWD * conditions.var(0) + 1e-3])
    effects = np.linalg.solve(design.T @ design + ridge, design.T @ entries)
    effects[0] -= centre @ effects[1:]
    return effects


def _shared(scores: np.ndarray) -> np.ndarray:
    """Only as far out as a crowd of series is, so that no centre shows an extreme one."""
    middle = np.median(scores, 0)
    distance = np.linalg.norm(scores - middle, axis=1, keepdims=True) + 1e-12
    reach = np.sort(distance, None)[-CROWD:][0]
    return middle + (scores - middle) * np.minimum(reach / distance, 1)


def _crowds(points: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """Microaggregation: the outermost point forms a crowd with those nearest to it, and so on."""
    for size in map(len, np.array_split(points, count)):
        outermost = points[np.linalg.norm(points - points.mean(0), axis=1).argmax()]
        order = np.linalg.norm(points - outermost, axis=1).argsort()
        crowd, points = np.split(points[order], [size])
        yield crowd


def draw_factors(model: Factors, conditions: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """(series, entry)"""
    count, effects = len(model["loadings"]), np.array(model["effects"])
    own = subkeys(torch.tensor(keys), seed_of("profile"))
    draws = keyed_normals(own, count + len(model["rest"]) + 1).double().numpy()
    crowd = (ndtr(draws[:, -1]) * len(model["radii"])).astype(int).clip(max=len(model["radii"]) - 1)
    scores = draws[:, :count] * model["within"] * np.take(model["radii"], crowd)[:, None]
    scores += np.take(model["centres"], crowd, 0)
    entries = np.c_[np.ones(len(keys)), conditions][:, : len(effects)] @ effects
    entries += scores @ np.reshape(model["loadings"], (count, effects.shape[1]))
    entries += draws[:, count:-1] * model["rest"]
    means, size = np.array(model["means"], float), np.exp(entries[:, -1:] / _SIZE_WEIGHT)
    return np.where(np.isnan(means), entries[:, :-1], means + size * entries[:, :-1])
