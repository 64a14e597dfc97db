"""Stochastic seasonality: a daily or weekly shape that lasts for some cycles, and then drifts away.

The sine and the cosine of each harmonic have an amplitude for each cycle, which is a sum of slow
levels, and is joined to the next by a straight line. Variances are (level, harmonic, feature).
"""

import numpy as np
import torch
from scipy.interpolate import BSpline
from torch import Tensor

from tsgen_lightning.series.levels import MOST_HARMONICS
from tsgen_lightning.series.measuring import EVIDENT, variances_of_means
from tsgen_lightning.series.pyramid import DEPTH, Source, autocovariance, fit_variances, superpose
from tsgen_lightning.timeaxis.calendar import harmonics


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
    turns = np.arange(period, dtype=np.float32) / period
    waves, later = torch.from_numpy(harmonics(turns, 2 * count)), torch.from_numpy(turns)[:, None]
    values = (waves * (1 - later)) @ drawn[:, :-1] + (waves * later) @ drawn[:, 1:]
    steps = (first % period)[:, None] + torch.arange(length)
    return values.flatten(1, 2)[torch.arange(len(first))[:, None], steps]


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
    """(series, cycle, wave, feature) of (series, step, feature) that begin at the steps `first`:
    of the sines, then of the cosines. NaN where half of a cycle is missing."""
    count = min(MOST_HARMONICS, period // 2)
    cycles = values[:, : values.shape[1] // period * period]
    cycles = cycles.reshape(len(values), -1, period, values.shape[2])
    seen = (~np.isnan(cycles)).sum(2, np.float32, keepdims=True)
    turns = (first[:, None] + np.arange(period)) % period / np.float32(period)
    waves = harmonics(turns.ravel(), 2 * count).reshape(len(values), 1, period, -1)
    if 2 * count == period:  # that harmonic has no sine
        waves[..., -1] *= 0.5**0.5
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
        of_means = variances_of_means(pairs[..., evident], lags)
        found = fit_variances(of_means, np.zeros(evident.sum(), bool), 1, constant)
        variances[1:, *evident.nonzero()] = found[1:]
    return variances
