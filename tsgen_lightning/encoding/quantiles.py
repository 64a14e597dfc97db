"""The quantiles with which a profile begins."""

import numpy as np
from scipy.special import ndtr, ndtri

NORMAL_SCORES = np.linspace(-4, 4, 33)
QUANTILES = len(NORMAL_SCORES)
_MEDIAN = QUANTILES // 2


def quantiles_of(values: np.ndarray) -> np.ndarray:
    """At NORMAL_SCORES. Beyond the outermost values they go on at half the last slope."""
    reach = -ndtri(0.5 / len(values))
    inner = NORMAL_SCORES.clip(-reach, reach)
    shares = ndtr(np.r_[inner, 1 - reach, reach - 1])
    *found, low, high = np.quantile(values, shares, method="hazen")
    slope = np.where(NORMAL_SCORES < 0, low - found[0], found[-1] - high) / 2
    return np.array(found) + slope * (NORMAL_SCORES - inner)


def level_and_log_scale(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the logarithm of the standard deviation, of (..., knot)."""
    weights = np.exp(-(NORMAL_SCORES**2) / 2) / np.exp(-(NORMAL_SCORES**2) / 2).sum()
    level = quantiles @ weights
    return level, np.log((quantiles - level[..., None]) ** 2 @ weights + 1e-12) / 2


def from_edge(quantiles: np.ndarray, edge: float) -> np.ndarray:
    """(..., knot) that begin where a large point mass ends, unless that `edge` is -inf."""
    if np.isinf(edge):
        return quantiles
    return np.where(np.arange(QUANTILES), quantiles.clip(edge + 1e-6), edge)


def as_offsets(profiles: np.ndarray, sign: int = -1) -> np.ndarray:
    """(..., entry), with the other quantiles as offsets from the median. Drawn as they are, each
    would follow the level with an error of its own, which may be larger than a series' spread."""
    entry = np.arange(profiles.shape[-1])
    return profiles + sign * profiles[..., [_MEDIAN]] * ((entry < QUANTILES) & (entry != _MEDIAN))


def from_offsets(entries: np.ndarray) -> np.ndarray:
    return as_offsets(entries, sign=1)
