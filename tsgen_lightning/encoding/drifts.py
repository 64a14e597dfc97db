"""Levels that drift through the record, as sales do that grow under their weekly ups and downs.

Such a course is slower than any memory that the record could show, so it is kept by date. If
one feature has one, all get one, so that their levels still go together.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import solveh_banded

from tsgen_lightning.encoding.cycles import centred

_PIECES, _BLOCKS = 6, 24
"""Of the record: the straight pieces of a course, and the stretches whose means it must explain."""
_OF_BLOCKS, _OF_ROWS = 0.75, 0.1
"""The shares of the variance that it must explain. Of independent blocks it explains a quarter."""
_STIFFNESS = 0.1
"""In rows. It only decides the knots that have none near them."""


@dataclass(frozen=True)
class Drifts:
    """Straight between knots that lie evenly from step `first` to `last`, and level beyond."""

    features: list[int]
    first: int
    last: int
    levels: list[list[list[float]]]
    """(series, knot, feature): each named series' own, then that of any other."""

    @cached_property
    def _levels(self) -> np.ndarray:
        return np.array(self.levels, np.float32)

    def at(self, steps: np.ndarray, named: np.ndarray | int) -> np.ndarray:
        """(row, drifting feature), for rows of series at these places in the roster, or -1."""
        knot, share = _between(steps, self.first, self.last, self._levels.shape[1] - 1)
        before, after = self._levels[named, knot], self._levels[named, knot + 1]
        return before + (after - before) * share[:, None].astype(np.float32)

    def departures(self, residual: np.ndarray, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """(row, drifting feature): how far other series lie from their course, within its dates
        and after them, as far as that is more than the deviation of 1 that `residual` has."""
        table = pd.DataFrame(residual[:, self.features])
        means = table.groupby([series, steps > self.last]).transform("mean")
        found = means.groupby(series).ffill().fillna(0).to_numpy()
        return found * (1 - 1 / np.square(found).clip(1))


def _between(
    steps: np.ndarray, first: int, last: int, pieces: int
) -> tuple[np.ndarray, np.ndarray]:
    """The piece that each step lies in, and how far along it."""
    place = ((steps - first) / (last - first)).clip(0, 1) * pieces
    piece = np.minimum(place.astype(int), pieces - 1)
    return piece, place - piece


@dataclass(frozen=True)
class DriftFitter:
    """For rows of these `series` and `steps`. `named` is each row's place among the `count` named
    series, or -1. No piece is shorter than `shortest`, so that none takes up a season."""

    series: np.ndarray
    steps: np.ndarray
    named: np.ndarray
    count: int
    period: tuple[int, int]
    shortest: float

    def fit(self, residual: np.ndarray, features: list[int]) -> Drifts:
        pieces = int(np.clip(np.ptp(self.period) / self.shortest, 1, _PIECES))
        piece, share = _between(self.steps, *self.period, pieces)
        levels = np.zeros((self.count + 1, pieces + 1, len(features)))
        for place, feature in enumerate(features):
            seen = ~np.isnan(residual[:, feature])
            rows = _Rows(piece[seen], share[seen], pieces + 1)
            own, series, named = residual[seen, feature], self.series[seen], self.named[seen]
            common = rows.common(own, series)
            left = centred(own - rows.of(common), series)
            levels[..., place] = common + rows.knots(left, named % len(levels), len(levels))
        return Drifts(features, *self.period, levels.tolist())

    def finds_any(self, residual: np.ndarray, features: list[int]) -> bool:
        """Whether the course of some feature explains most of its slow changes."""
        if np.ptp(self.period) < _BLOCKS - 1:
            return False
        block = _between(self.steps, *self.period, _BLOCKS)[0] + _BLOCKS * (self.named + 1)
        for feature in features:
            seen = ~np.isnan(residual[:, feature])
            own, series = residual[seen, feature], self.series[seen]
            rows, slow = _squares(own, series, block[seen])
            if slow > _OF_ROWS * rows:
                course = self.fit(residual, [feature]).at(self.steps[seen], self.named[seen])
                left, slow_left = _squares(own - course[:, 0], series, block[seen])
                if left < (1 - _OF_ROWS) * rows and slow_left < (1 - _OF_BLOCKS) * slow:
                    return True
        return False


def _squares(values: np.ndarray, series: np.ndarray, block: np.ndarray) -> tuple[float, float]:
    """Their sum within the series: of the values, and of their blocks' means."""
    values = centred(values.astype(float), series)
    return np.square(values).sum(), np.square(values - centred(values, block)).sum()


@dataclass(frozen=True)
class _Rows:
    piece: np.ndarray
    share: np.ndarray
    size: int
    """The number of knots."""

    def of(self, knots: np.ndarray) -> np.ndarray:
        return np.interp(self.piece + self.share, np.arange(self.size), knots)

    def common(self, values: np.ndarray, series: np.ndarray) -> np.ndarray:
        """One course for series that each have their own level, and may cover different dates."""
        hats = (centred(self.of(knot), series) for knot in np.eye(self.size))
        design, bends = np.column_stack([*hats]), np.diff(np.eye(self.size), axis=0)
        gram = design.T @ design + _STIFFNESS * bends.T @ bends
        knots = np.linalg.lstsq(gram, design.T @ values)[0]
        return knots - self.of(knots).mean()

    def knots(self, values: np.ndarray, owner: np.ndarray, count: int) -> np.ndarray:
        """(owner, knot), by least squares."""
        before, after, cells = 1 - self.share, self.share, count * self.size

        def total(weights: np.ndarray, side: int) -> np.ndarray:
            return np.bincount(owner * self.size + self.piece + side, weights, cells)

        joined = _STIFFNESS * (np.arange(cells) % self.size > 0)
        diagonal = total(before**2, 0) + total(after**2, 1) + joined + np.roll(joined, -1) + 1e-6
        sums = total(values * before, 0) + total(values * after, 1)
        return solveh_banded([total(before * after, 1) - joined, diagonal], sums).reshape(count, -1)
