"""A factor model of series' profiles, from which new ones are drawn."""

from typing import Any

import numpy as np
import torch
from scipy.special import ndtr

from tsgen_lightning.population.marginal import fit_marginal
from tsgen_lightning.population.protection import CROWD
from tsgen_lightning.seeding import keyed_normals, seed_of, subkeys

_MOST_FACTORS, _SIZE_WEIGHT = 32, 0.3
Factors = dict[str, Any]
"""`effects` (1 + condition, entry) of a constant and the conditions; `loadings` (factor, entry);
each factor's `quantiles` as shares and values; and the deviation (entry,) of the `rest`; and the
`means` of the entries that have a size."""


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
    centre = conditions.mean(0)
    design = np.c_[np.ones(len(entries)), conditions - centre]
    ridge = np.diag(np.r_[1e-9, CROWD * conditions.var(0) + 1e-3])
    effects = np.linalg.solve(design.T @ design + ridge, design.T @ entries)
    entries = entries - design @ effects
    effects[0] -= centre @ effects[1:]
    count = min(_MOST_FACTORS, len(entries) // (CROWD if protected else 1))
    loadings = np.linalg.svd(entries, full_matrices=False)[2][:count]
    scores, series, quantiles = entries @ loadings.T, np.arange(len(entries)), []
    for own in scores.T:
        found = fit_marginal(own, series, 4, protected)
        # Without its extremes, a factor would vary too little.
        kept = np.interp((series + 0.5) / len(series), found.shares, found.values)
        values = (found.values - kept.mean()) * min(own.std() / (kept.std() + 1e-12), 1.5)
        quantiles.append([found.shares, values.tolist()])
    return {
        "means": [float(mean) if own else None for mean, own in zip(means, sized, strict=True)],
        "effects": effects.tolist(),
        "loadings": loadings.tolist(),
        "quantiles": quantiles,
        "rest": (entries - scores @ loadings).std(0).tolist(),
    }


def draw_factors(model: Factors, conditions: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """(series, entry)"""
    count, effects = len(model["loadings"]), np.array(model["effects"])
    own = subkeys(torch.tensor(keys), seed_of("profile"))
    draws = keyed_normals(own, count + len(model["rest"])).double().numpy()
    pairs = zip(ndtr(draws.T), model["quantiles"], strict=False)
    scores = np.reshape([np.interp(share, *points) for share, points in pairs], (count, len(keys)))
    entries = np.c_[np.ones(len(keys)), conditions][:, : len(effects)] @ effects
    entries += scores.T @ np.reshape(model["loadings"], (count, effects.shape[1]))
    entries += draws[:, count:] * model["rest"]
    means, size = np.array(model["means"], float), np.exp(entries[:, -1:] / _SIZE_WEIGHT)
    return np.where(np.isnan(means), entries[:, :-1], means + size * entries[:, :-1])
