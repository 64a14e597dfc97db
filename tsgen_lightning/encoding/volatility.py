"""Prices, whose steps have heavy tails and a size that changes slowly.

    step = drift + size * shock

The network draws the walk of the shocks' normal scores and, as a further feature, the logarithm of
the size. Both are nearly Gaussian, and the size gets the long memory of any other feature.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import ndtr
from scipy.stats import kurtosis

from tsgen_lightning.timeaxis.segments import Segments

_SPAN = 12
"""Steps on either side over which the size is averaged, with weights that fall exponentially."""
_ERA = 250
"""Steps. A mean over so many is the slow part of a size."""
_SCORES = np.linspace(-4, 4, 65)
_FEWEST_STEPS = 500
_HEAVY = 1.0
"""The excess kurtosis from which steps are not simply Gaussian."""
_PREDICTABLE, _IDLE = 0.4, 0.3
"""The most that a price has of correlation between steps, and of steps that are zero."""
_LAGS = 53
"""A year of weeks."""
_STILL = 1e-3
"""Of a usual step. Less counts as zero."""
_BEYOND = 1.2
"""Times the record's largest step, which a drawn one may at least reach."""


@dataclass(frozen=True)
class Volatility:
    group: list[int]
    """Features that move as one. The gaps between them grow with the size of their steps."""
    drift: float
    usual: float
    """The geometric mean of the size."""
    spread: float
    """The standard deviation of its logarithm."""
    shocks: list[float]
    """Their quantiles at `_SCORES`."""
    largest: float
    """No move is larger. A jump after a calm time is a huge shock, which no wild time has had."""

    def calmed(self, features: np.ndarray, segments: Segments) -> np.ndarray:
        """Replace the group's features in (place, feature), and return that of their size."""
        own = features[:, self.group].astype(float)
        level = _mean(own)
        steps = _steps(segments.interpolate(level[:, None].copy())[:, 0], segments) - self.drift
        single = ~np.isnan(moves := _steps(level, segments))
        size = _sizes(moves, self.drift, segments, self.usual)
        shocks, quantiles = np.nan_to_num(steps) / size, np.array(self.shocks)
        scores = np.interp(shocks, quantiles, _SCORES) - np.interp(
            -shocks, -quantiles[::-1], _SCORES
        )
        start = segments.interpolate(level[:, None].copy())[:, 0]
        walk = _added_up(np.where(single, scores / 2, shocks) * self.usual, start, segments)
        gaps = (own - level[:, None]) * (self.usual / size)[:, None]
        features[:, self.group] = walk[:, None] + gaps
        return np.where(np.isnan(level), np.nan, np.log(size / self.usual) / self.spread)

    def restored(self, features: np.ndarray, sizes: np.ndarray, segments: Segments) -> None:
        """Invert `calmed`, in place. Each segment begins where its walk does."""
        own = features[:, self.group].astype(float)
        walk, size = own.mean(1), self.usual * np.exp(self.spread * sizes.astype(float))
        scores = np.nan_to_num(_steps(walk, segments)) / self.usual
        level = _added_up(self.drift + self._moves(size, scores), walk, segments)
        gaps = (own - walk[:, None]) * (size / self.usual)[:, None]
        features[:, self.group] = level[:, None] + gaps

    def missing_slope(self, windows: np.ndarray, sizes: int) -> float:
        """What the even walks of (window, time, feature) lack for the drift to come out. Shocks
        depend on their size, the feature `sizes`, and a small error in that adds up."""
        steps = np.diff(windows[..., self.group].mean(2, dtype=float))
        size = self.usual * np.exp(self.spread * windows[:, 1:, sizes])
        moves = self._moves(size, steps / self.usual)
        return float(-moves.mean() * (steps**2).mean() / (moves * steps).mean())

    def _moves(self, size: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return (size * np.interp(scores, _SCORES, self.shocks)).clip(-self.largest, self.largest)


def fit_volatility(
    group: list[int], features: np.ndarray, series: np.ndarray, steps: np.ndarray
) -> Volatility | None:
    """For a group with a unit root, if it is like a price: its steps have heavy tails, and say
    little of later ones. A sensor's are smooth or mostly zero, and those of sales are seasonal."""
    segments, places = Segments.covering(series, steps, 0)
    moves = _steps(_mean(segments.spread(features[:, group].astype(float), places)), segments)
    seen = ~np.isnan(moves)
    if seen.sum() < _FEWEST_STEPS or not moves[seen].std() or kurtosis(moves[seen]) < _HEAVY:
        return None
    known = np.nan_to_num(moves)
    memory = max(abs(known[lag:] @ known[:-lag]) for lag in range(1, _LAGS + 1)) / (known @ known)
    if memory > _PREDICTABLE or (abs(moves[seen]) < _STILL * moves[seen].std()).mean() > _IDLE:
        return None
    drift = float(moves[seen].mean())
    size = _sizes(moves, drift, segments, float(abs(moves[seen] - drift).mean()))[seen]
    usual, spread = float(np.exp(np.log(size).mean())), float(np.log(size).std())
    shocks = np.quantile((moves[seen] - drift) / size, ndtr(_SCORES))
    # Rounded up to half an octave, so that it is no one series' own.
    largest = 2 ** (np.ceil(2 * np.log2(_BEYOND * abs(moves[seen] - drift).max())) / 2)
    return Volatility(group, drift, usual, spread, shocks.tolist(), float(largest))


def in_other_eras(sizes: np.ndarray, segments: Segments) -> np.ndarray:
    """(place, price), each with the slow part of a random place in its series. Together the slow
    parts name the date, and the network would give back the drifts of that time."""
    series = segments.series.repeat(segments.lengths)
    slow = pd.DataFrame(sizes).groupby(series).rolling(_ERA, 1, center=True).mean().to_numpy()
    # What is left must be uncorrelated with it, or the sizes would vary less after the exchange.
    slow = slow - pd.DataFrame(slow).groupby(series).transform("mean").to_numpy()
    slow *= (slow * sizes).sum(0) / ((slow**2).sum(0) + 1e-9)
    other = np.lexsort((np.random.default_rng(0).random(len(series)), series))
    return sizes - slow + slow[other]


def _mean(values: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(values).mean(1).filled(np.nan)


def _steps(level: np.ndarray, segments: Segments) -> np.ndarray:
    steps = np.diff(level, prepend=np.nan)
    steps[segments.offsets[:-1]] = np.nan
    return steps


def _added_up(steps: np.ndarray, start: np.ndarray, segments: Segments) -> np.ndarray:
    totals = steps.cumsum()
    return totals + (start - totals)[segments.offsets[:-1]].repeat(segments.lengths)


def _sizes(moves: np.ndarray, drift: float, segments: Segments, usual: float) -> np.ndarray:
    """A mean of the steps' square roots, which one jump hardly moves, scaled so that it is the
    standard deviation of Gaussian steps. The `usual` size counts as half a step.

    A price that stands still was not traded, which says nothing of its size. Taken for calm, it
    would make the next move a shock that, drawn in a wild time, wipes the price out."""
    steps = np.where(abs(moves) < _STILL * usual, np.nan, moves - drift)
    places = np.arange(len(steps)) + 16 * _SPAN * np.arange(len(segments)).repeat(segments.lengths)
    terms = np.zeros((2, places[-1] + 1))
    terms[:, places] = np.nan_to_num(abs(steps) ** 0.5) / 0.8222, ~np.isnan(steps)
    forwards, backwards = (lfilter([1], [1, 1 / _SPAN - 1], x) for x in (terms, terms[:, ::-1]))
    total, count = (forwards + backwards[:, ::-1] - terms)[:, places]
    return ((total + usual**0.5 / 2) / (count + 0.5)) ** 2
