"""Conditions a sketch on the means that its features must have over intervals (Matheron's rule)."""

import numpy as np
from scipy.signal import fftconvolve

from tsgen_lightning.series.pyramid import autocovariance

_EQUATIONS, _FEWEST_INTERVALS = 1000, 18
"""Solved at once. Intervals further apart hardly know of each other."""
_NUGGET = 0.02
"""How loosely a mean is met, as a share of the variance of a change over the interval."""
_UNPINNED = 1e3


def correction(
    variances: np.ndarray,
    mixing: np.ndarray,
    unit_root: np.ndarray,
    edges: np.ndarray,
    misses: np.ndarray,
) -> np.ndarray:
    """(path, row, feature): the least change to a sketch that moves its mixed features by `misses`.

    Args:
        variances: `SlowLevels.variances`, and `mixing` likewise.
        unit_root: (feature,): only the changes of these matter, and not their level.
        edges: (interval + 1,): the rows at which intervals begin, from 0, and the number of rows.
        misses: (path, interval, feature), NaN for all paths where a mean is free.
    """
    change = np.zeros((len(misses), edges[-1], len(mixing)), np.float32)
    bound = ~np.isnan(misses[0])
    if not len(used := np.flatnonzero(bound.any(1))):
        return change
    covariance = autocovariance(variances, edges[-1] + 1)
    count = max(_FEWEST_INTERVALS, _EQUATIONS // bound.any(0).sum())
    margin = count // 4 if len(used) > count else 0
    for first in range(0, len(used), count - 2 * margin):
        last = first + count - 2 * margin
        near = used[max(0, first - margin) : last + margin]
        begin, end = edges[used[first]] * (first > 0), edges[used[last] if last < len(used) else -1]
        low, high = min(begin, edges[near[0]]), max(end, edges[near[-1] + 1])
        lags, spans = covariance[: high - low + 1], (edges[near] - low, edges[near + 1] - low)
        weights = _weights(lags, mixing, unit_root, *spans, misses[:, near])
        impulses = np.zeros((len(misses), high - low + 1, len(mixing)))
        impulses[:, spans[0]] += weights
        impulses[:, spans[1]] -= weights
        kernel = np.r_[lags[:0:-1], lags][None]
        found = fftconvolve(impulses.cumsum(1), kernel, "same", 1)[:, begin - low : end - low]
        if first:  # a unit root's level is its own in each piece
            found += (change[:, begin - 1] - found[:, 0])[:, None] * unit_root
        change[:, begin:end] = found
    return change


def _weights(
    lags: np.ndarray,
    mixing: np.ndarray,
    unit_root: np.ndarray,
    begin: np.ndarray,
    end: np.ndarray,
    misses: np.ndarray,
) -> np.ndarray:
    """(path, interval, feature): each row's weight in an interval, for the covariance `lags`."""
    halves = np.r_[0 * lags[:1], (lags.cumsum(0) - lags[0] / 2).cumsum(0)]

    def sums(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return halves[abs(one[:, None] - other)]

    sizes = end - begin
    among = sums(end, begin) + sums(begin, end) - sums(begin, begin) - sums(end, end)
    among = among / np.outer(sizes, sizes)[..., None] + _UNPINNED * lags[0] * unit_root
    interval, feature = np.nonzero(~np.isnan(misses[0]))
    gram = np.empty((len(feature), len(feature)))
    for own in np.unique(feature):
        rows = np.flatnonzero(feature == own)
        gram[rows] = (among[interval[rows]] @ (mixing[own] * mixing).T)[:, interval, feature]
    rough = np.minimum(lags[0] - lags[sizes], among.diagonal().T) @ mixing.T**2
    gram[np.diag_indices_from(gram)] += _NUGGET * rough[interval, feature] + 1e-12
    weights = np.zeros(misses.shape)
    weights[:, interval, feature] = np.linalg.solve(gram, misses[:, interval, feature].T).T
    return weights @ mixing / sizes[:, None]


def interval_means(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(path, interval, feature) of (path, row, feature); NaN where most of an interval is."""
    seen = np.add.reduceat(~np.isnan(values), edges[:-1], 1, np.int32)
    sums = np.add.reduceat(np.nan_to_num(values), edges[:-1], 1, float)
    return sums / np.where(2 * seen >= np.diff(edges)[:, None], seen, np.nan)
