"""Stochastic seasonality: a daily or weekly shape that lasts for some cycles, and then drifts away.

The sine and the cosine of each harmonic have an amplitude for each cycle, which is a sum of slow
levels, and is joined to the next by a straight line. Variances are (level, harmonic, feature).
"""

import numpy as np
import torch
from scipy.interpolate import BSpline
from scipy.ndimage import distance_transform_cdt, uniform_filter1d
from torch import Tensor

from tsgen_lightning.series.levels import MOST_HARMONICS
from tsgen_lightning.series.measuring import EVIDENT, variances_of_means
from tsgen_lightning.series.pyramid import DEPTH, Source, autocovariance, fit_variances, superpose
from tsgen_lightning.timeaxis.calendar import harmonics

_REACH, _MOST_CYCLES = 24, 256
"""The observed cycles that a gap goes on from: so near to it, and so many for all gaps."""


def draw_seasonal(
    variances: np.ndarray, period: int, white: Source, first: Tensor, length: int
) -> Tensor:
    """(path, length, feature) from the steps `first`."""
    count, cycles = variances.shape[1], (length + period - 2) // period + 1

    def amplitudes(level: int, knots: Tensor) -> Tensor:
        waves = (2 * count * knots)[..., None] + torch.arange(2 * count)
        return white(level, waves.flatten(1)).reshape(*knots.shape, -1)

    both = np.tile(variances, (1, 2, 1)).reshape(DEPTH, -1)
    drawn = superpose(both, amplitudes, first // period, cycles + 1).unflatten(2, (2 * count, -1))
    steps = (first % period)[:, None] + torch.arange(length)
    return _waves_of(drawn, period)[torch.arange(len(first))[:, None], steps]


def _waves_of(amplitudes: Tensor, period: int) -> Tensor:
    """(path, step, feature) of (path, cycle, wave, feature), up to where the last cycle begins."""
    turns = np.arange(period, dtype=np.float32) / period
    waves = torch.from_numpy(harmonics(turns, amplitudes.shape[2]))
    later = waves * torch.from_numpy(turns)[:, None]
    return ((waves - later) @ amplitudes[:, :-1] + later @ amplitudes[:, 1:]).flatten(1, 2)


def seasonal_correction(
    variances: np.ndarray, period: int, others: np.ndarray, misses: np.ndarray, gaps: np.ndarray
) -> np.ndarray:
    """What to add to a sketch, so that in `gaps` (row,) its cycles go on from the observed ones.

    Args:
        others: The variances (level, feature) of the ordinary levels, which blur each amplitude.
        misses: (path, row, feature): observed less sketched, and NaN for all paths where unknown.
    """
    rows, count = len(gaps), variances.shape[1]
    before = -int(gaps.argmax()) % period  # so that a whole cycle ends where the first gap begins
    padding = [(0, 0), (before, -(rows + before) % period + period), (0, 0)]
    misses = np.pad(misses, padding, constant_values=np.nan)
    seen = ~np.isnan(misses[0])
    share = uniform_filter1d(seen.astype(np.float32), period, 0, mode="constant").clip(1e-3)
    misses -= uniform_filter1d(np.nan_to_num(misses), period, 1, mode="constant") / share
    found = amplitudes_of(misses, period, np.zeros(1, int))
    found = np.concatenate([part[:, :, :count] for part in np.split(found, 2, 2)], 2)

    in_gap = np.pad(gaps, padding[1]).reshape(-1, period).any(1)
    distance, known = distance_transform_cdt(~in_gap), ~np.isnan(found[0, :, -1])
    near = np.flatnonzero(known.any(1) & (distance <= _REACH))
    near = near[distance[near].argsort(kind="stable")[:_MOST_CYCLES]]
    lags, turns = np.arange(period), np.arange(period) / period
    taper = harmonics(turns, 2 * count)[:, count:].T * (1 - turns) * np.where(lags, 4, 2) / period
    errors = abs(taper @ autocovariance(others, period)) + 1e-9
    covariance = autocovariance(variances.reshape(DEPTH, -1), len(distance))
    covariance = covariance.reshape(-1, *variances.shape[1:])
    change = np.zeros_like(found)
    for harmonic, feature in np.argwhere(variances.any(0)):
        used, waves = near[known[near, feature]], slice(harmonic, None, count)
        across = covariance[abs(np.arange(len(distance))[:, None] - used), harmonic, feature]
        gain = np.linalg.solve(
            across[used] + errors[harmonic, feature] * np.eye(len(used)), across.T
        )
        change[:, :, waves, feature] = gain.T @ np.nan_to_num(found[..., waves, feature][:, used])
    return _waves_of(torch.from_numpy(change), period).numpy()[:, before : before + rows]


def seasonal_autocovariance(variances: np.ndarray, period: int, lags: int) -> np.ndarray:
    """(lag, feature), as a mean over the cycle. The straight lines make it a cubic B-spline."""
    turns, count = np.arange(lags) / period, variances.shape[1]
    by_cycle = autocovariance(variances.reshape(DEPTH, -1), lags // period + 4)
    by_cycle = np.r_[by_cycle[1:2], by_cycle].reshape(-1, *variances.shape[1:])
    found, cosines = np.zeros((lags, variances.shape[2])), harmonics(turns, 2 * count)[:, count:]
    for place in np.flatnonzero(variances.any((0, 2))):
        spline = BSpline(np.arange(-3, len(by_cycle) + 1), by_cycle[:, place], 3)
        found += spline(turns) * cosines[:, place, None]
    return found


def amplitudes_of(values: np.ndarray, period: int, first: np.ndarray) -> np.ndarray:
    """(series, cycle, wave, feature) of (series, step, feature): of the sines, then of the cosines.
    `first` is each one's first step, or one for all. NaN where half of a cycle is missing."""
    count = min(MOST_HARMONICS, period // 2)
    cycles = values[:, : values.shape[1] // period * period]
    cycles = cycles.reshape(len(values), -1, period, values.shape[2])
    seen = (~np.isnan(cycles)).sum(2, np.float32, keepdims=True)
    turns = (first[:, None] + np.arange(period)) % period / np.float32(period)
    waves = harmonics(turns.ravel(), 2 * count).reshape(len(first), 1, period, -1)
    if 2 * count == period:  # that harmonic has no sine, and its cosine twice the power
        waves[..., [count - 1, -1]] *= np.nan, 0.5
    return (
        2
        * waves.astype(np.float32).mT
        @ np.nan_to_num(cycles)
        / np.where(2 * seen > period, seen, np.nan)
    )


def fit_seasonal(amplitudes: np.ndarray, lags: int, constant: bool) -> np.ndarray:
    """The variances of the harmonics whose `amplitudes_of` evidently go on from cycle to cycle.
    What lasts for one cycle only is in the ordinary levels."""
    pairs = np.concatenate(np.split(amplitudes, 2, 2))
    products = np.nan_to_num(pairs[:, 1:] * pairs[:, :-1])
    evident = products.sum((0, 1)) > EVIDENT * np.sqrt(np.square(products).sum((0, 1)))
    variances = np.zeros((DEPTH, MOST_HARMONICS, pairs.shape[3]))
    if evident.any():
        of_means = variances_of_means(pairs[..., evident], max(lags, 4))  # fewer show no level
        found = fit_variances(of_means, np.zeros(evident.sum(), bool), 1, constant)
        variances[1:, *evident.nonzero()] = found[1:]
    return variances
