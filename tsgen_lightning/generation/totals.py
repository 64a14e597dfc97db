"""The sums that one column must have over periods of one series, and how drawn values get them."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse.linalg import spsolve

from tsgen_lightning.encoding.column import Column

_ROUNDS, _PATIENCE = 60, 4
_SEEDED = 0.15
"""The share of a period's rows that leave a bound, if all lie on it and the total needs more."""


class Totals:
    """
    Args:
        begin: (period,): each one's first row, and `end` the one after its last.
        targets: (period,): its sum or, where `of_mean`, its mean.
        counted: (row,): false for rows that are not written.
        given: (row,): NaN but for the cells that were observed.
    """

    def __init__(
        self,
        column: Column,
        begin: np.ndarray,
        end: np.ndarray,
        targets: np.ndarray,
        of_mean: np.ndarray,
        counted: np.ndarray,
        given: np.ndarray,
    ) -> None:
        self.column, self.edges = column, np.unique(np.r_[0, begin, end, len(given)])
        # The edges of all periods cut the rows into pieces, of which each period is a sum.
        first, last = np.searchsorted(self.edges, [begin, end])
        starts = np.r_[0, (last - first).cumsum()]
        pieces = np.arange(starts[-1]) + (first - starts[:-1]).repeat(last - first)
        shape = len(begin), len(self.edges) - 1
        self.sums = sparse.csr_array((np.ones(len(pieces)), pieces, starts), shape)
        self.piece = np.arange(shape[1]).repeat(np.diff(self.edges))
        self.covered = self.sums.sum(0)[self.piece] > 0
        self.free = counted & np.isnan(given) & self.covered
        self.count = self.sums @ self._by_piece(counted)
        size = np.where(of_mean, self.count, 1)
        self.means = targets * size / self.count.clip(1)
        self.slack = (size + 1) * column.unit / 2 + 1e-9 * abs(targets * size)
        """How far a total may be off through its own rounding and that of `needed`."""
        self.needed = column.rounded(
            targets * size - self.sums @ self._by_piece(np.nan_to_num(given))
        )
        """What the free cells must add up to."""

    def _by_piece(self, rows: np.ndarray) -> np.ndarray:
        return np.add.reduceat(rows, self.edges[:-1], dtype=float)

    def out_of_bounds(self) -> np.ndarray:
        """(period,): whether the column's bounds, or the observed cells, rule its total out."""
        low, high = self._limits(self.sums @ self._by_piece(self.free))
        return (self.needed < low - self.slack) | (self.needed > high + self.slack)

    def are_contradictory(self) -> bool:
        """Whether periods that overlap cannot all have their totals."""
        if self.sums.sum(0).max() <= 1:
            return False
        limits = np.r_[self.needed + self.slack, self.slack - self.needed]
        bounds = np.stack(self._limits(self._by_piece(self.free)), 1) / self.column.deviation
        both = sparse.vstack([self.sums, -self.sums])
        return (
            linprog(
                np.zeros(len(bounds)), both, limits / self.column.deviation, bounds=bounds
            ).status
            == 2
        )

    def _limits(self, count: np.ndarray) -> tuple[np.ndarray, ...]:
        ends = self.column.low, self.column.high
        return tuple(np.where(count > 0, end * count.clip(1), 0) for end in ends)

    def is_met(self, values: np.ndarray) -> bool:
        return bool((abs(self._misses(values)) <= self.slack + self.column.unit).all())

    def _misses(self, values: np.ndarray) -> np.ndarray:
        return self.needed - self.sums @ self._by_piece(np.where(self.free, values, 0))

    def met(
        self, values: np.ndarray, low: np.ndarray, high: np.ndarray, ranks: np.ndarray
    ) -> np.ndarray:
        """The (row,) nearest to `values` that have the totals, between `low` and `high`.

        Each cell moves in proportion to its distance from the column's bounds, so amounts are
        scaled and zeros stay. Where that is not enough, those of the highest `ranks` leave the
        lower bound first.
        """
        column, values = self.column, np.where(self.free, values.clip(low, high), values)
        for turn in range(_ROUNDS):
            misses = self._misses(values)
            if (abs(misses) <= 1e-3 * column.unit).all():
                break
            rising = (self.sums.T @ (misses / self.count.clip(1)))[self.piece] > 0
            movable = self.free & np.where(rising, values < high, values > low)
            weights = (
                movable * _room(values - column.low, column) * _room(column.high - values, column)
            )
            unmet = abs(misses) > 1e-3 * column.unit
            stuck = unmet & ((self.sums @ self._by_piece(weights) == 0) | (turn >= _PATIENCE))
            if stuck.any():
                waiting = (self.sums.T @ stuck > 0) & (self._by_piece(weights) == 0)
                weights += self._first(
                    movable & waiting[self.piece], np.where(rising, -ranks, ranks)
                )
            shares = self._by_piece(weights)
            gram = self.sums * shares @ self.sums.T
            # Of totals that differ by their rounding, the least exact one gives way.
            loose = 1e-7 * (self.slack / self.slack.max()) ** 2 + 1e-13
            gram = gram + sparse.diags_array(gram.diagonal() * loose + (gram.diagonal() == 0))
            moved = (
                values
                + weights * (self.sums.T @ np.atleast_1d(spsolve(gram.tocsc(), misses)))[self.piece]
            )
            values, before = np.where(self.free, moved.clip(low, high), values), values
            if turn > _PATIENCE and abs(values - before).sum() < 1e-3 * column.unit:
                break
        return self._rounded(values)

    def _first(self, waiting: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """(row,): weights for the `waiting` rows with the lowest keys in each piece."""
        order = np.lexsort((keys, ~waiting, self.piece)).argsort() - self.edges[self.piece]
        count = np.ceil(_SEEDED * self._by_piece(waiting))[self.piece]
        return waiting * (order < count) / (1 + order)

    def _rounded(self, values: np.ndarray) -> np.ndarray:
        """By the running total, so that the errors do not add up."""
        if self.column.decimals is not None:
            nearest = self.column.rounded(values[self.free])
            carried = self.column.rounded((values[self.free] - nearest).cumsum())
            values[self.free] = self.column.rounded(nearest + np.diff(carried, prepend=0))
        return values


def _room(distance: np.ndarray, column: Column) -> np.ndarray:
    return np.where(np.isfinite(distance), distance / column.deviation, 1).clip(0)
