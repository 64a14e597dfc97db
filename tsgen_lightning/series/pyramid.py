"""Stationary Gaussian noise with memory at every scale, at any stretch of time.

Level k is white noise at every 2^k-th step, joined by a quintic B-spline and scaled to a variance
of 1. Level 0 is white noise, and the last of DEPTH is constant. A weighted sum of the levels is
drawn from the coarsest down: each is refined to twice the rate, and the next is added.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor

DEPTH = 18
CONSTANT = DEPTH - 1
_REFINE = np.array([1, 6, 15, 20, 15, 6, 1]) / 32
_STEEPEST = 16
"""A level has at least this part of the next one's variance, which hides that one's knots."""
_ROUNDS = 300
_LONGEST_WALK = 12
"""The level up to which a unit root is sketched as one."""

Source = Callable[[int, Tensor], Tensor]
"""Standard normal (path, knot, feature) for a level, and the numbers (path, knot) of its knots."""


def superpose(variances: np.ndarray, white: Source, first: Tensor, length: int) -> Tensor:
    """(path, length, feature) from the steps `first`, for `variances` (level, feature)."""
    spans = [(first, length)]
    for _ in range(top_level(variances)):
        begin, count = spans[-1]
        spans.append(((begin >> 1) - 1, count // 2 + 4))
    values = None
    for level, (begin, count) in reversed(list(enumerate(spans))):
        if values is not None and not variances[level].any():
            values = _refined(values, begin & 1, count)
            continue
        scale = np.sqrt(variances[level] / _autocovariance(level)[0])
        own = white(level, begin[:, None] + torch.arange(count)) * torch.from_numpy(scale).float()
        values = own if values is None else own + _refined(values, begin & 1, count)
    assert values is not None
    if variances[CONSTANT].any():
        scale = np.sqrt(variances[CONSTANT])
        values += white(CONSTANT, 0 * first[:, None]) * torch.from_numpy(scale).float()
    return values


def _refined(coarse: Tensor, odd: Tensor, count: int) -> Tensor:
    """`count` values at twice the rate, from the second coarse one on, or half a knot later."""
    before, at, after, beyond = coarse[:, :-3], coarse[:, 1:-2], coarse[:, 2:-1], coarse[:, 3:]
    on_knots = (before + after) * _REFINE[1] + at * _REFINE[3]
    between = (before + beyond) * _REFINE[0] + (at + after) * _REFINE[2]
    fine = torch.stack([on_knots, between], 2).flatten(1, 2)
    return fine[:, 1 : count + 1].where(odd.bool()[:, None, None], fine[:, :count])


def top_level(variances: np.ndarray) -> int:
    return int(np.flatnonzero(variances[:CONSTANT].any(1)).max(initial=0))


def autocovariance(variances: np.ndarray, lags: int) -> np.ndarray:
    """(lag, feature) of the sum of the levels."""
    used = [*range(top_level(variances) + 1), CONSTANT]
    return np.stack([level_correlation(level, lags) for level in used], 1) @ variances[used]


def level_correlation(level: int, lags: int) -> np.ndarray:
    if level == CONSTANT:
        return np.ones(lags)
    found = _autocovariance(level)[:lags]
    return np.pad(found / found[0], (0, lags - len(found)))


@cache
def _autocovariance(level: int) -> np.ndarray:
    """Of unit noise on the level's knots, averaged over the steps between them."""
    if not level:
        return np.ones(1)
    coarser = _autocovariance(level - 1)
    spread = np.zeros(4 * len(coarser) - 3)
    spread[::2] = np.r_[coarser[:0:-1], coarser]
    both_sides = np.convolve(spread, np.convolve(_REFINE, _REFINE) / 2)
    return both_sides[len(both_sides) // 2 :]


def mean_variances(covariance: np.ndarray) -> np.ndarray:
    """(octave, ...): the variance of a mean over 1, 2, 4... steps, from the (lag, ...) given."""
    sums = (2 * covariance.cumsum(0) - covariance[0]).cumsum(0)
    sizes = 2 ** np.arange(len(covariance).bit_length())
    return (sums[sizes - 1].T / sizes**2).T


def wavelet_variances(levels: list[int], octaves: int) -> np.ndarray:
    """(octave, level): what a mean loses by growing to twice the steps, which is the Haar wavelet
    variance, and last what is left."""
    correlations = np.stack([level_correlation(level, 2 ** (octaves - 1)) for level in levels], 1)
    return -np.diff(mean_variances(correlations), axis=0, append=0).clip(max=0)


def as_random_walk(variances: np.ndarray, window: int, momentum: np.ndarray) -> np.ndarray:
    """Beyond the window, each level has twice the variance of the one before. A feature first keeps
    the levels as far as it has `momentum` (level, feature), and their mean rate goes on."""
    level = np.arange(DEPTH)[:, None]
    last = ((level + 1) * momentum).max(0, initial=window.bit_length() - 1).clip(max=_LONGEST_WALK)
    rate = np.mean(variances / 2.0**level, 0, where=(level <= last) & (level >= last - 2))
    return np.where(level > last, rate * 2.0**level, variances) * (level <= _LONGEST_WALK)


def fit_variances(
    of_means: np.ndarray,
    unit_root: np.ndarray,
    window: int,
    constant: bool,
    momentum: np.ndarray | None = None,
) -> np.ndarray:
    """(level, feature) that give the `mean_variances` (octave, feature).

    Wavelet variances are matched by the multiplicative updates of Whittle's likelihood.
    `momentum` (level, feature) says where a unit root has any.
    """
    octaves = min(len(of_means), CONSTANT)
    momentum = np.zeros((DEPTH, of_means.shape[1]), bool) if momentum is None else momentum
    used = [*range(min(max(1, octaves - 1) + 1, CONSTANT)), CONSTANT]
    design = wavelet_variances(used, octaves)
    wanted = -np.diff(of_means[:octaves], axis=0, append=0)
    wanted = wanted.clip(1e-9 * of_means[0].clip(1e-3))
    counts = 0.5 ** np.arange(octaves)[:, None]
    found = wanted[np.minimum(used, octaves - 1)]
    found[-1] *= constant | unit_root
    found[-2] *= momentum.any(0)  # the slope of one more level shows in it
    for _ in range(_ROUNDS):
        given = design @ found + 1e-300
        found *= design.T @ (counts * wanted / given / given) / (design.T @ (counts / given))
    variances = np.zeros((DEPTH, of_means.shape[1]))
    variances[used] = found
    for level in reversed(range(octaves - 2)):
        variances[level] = np.maximum(variances[level], variances[level + 1] / _STEEPEST)
    walks = variances[:, unit_root]
    variances[:, unit_root] = as_random_walk(walks, window, momentum[:, unit_root])
    variances[0] += np.where(unit_root, 1e-11, 1e-7) * variances.sum(0)  # against rounding errors
    return variances
