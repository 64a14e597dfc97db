"""What a series has shown so far, as the inputs from which its next row is predicted."""

import copy

import numpy as np
import pandas as pd

from tsgen_lightning.population.marginal import Marginal

PER_COLUMN, OF_TIME = 9, 11
STRAND = 256
"""The rows of a long log that are drawn one after another, about."""
LONG_LOG = 8 * STRAND
LAST_LABELS = 24
"""Of a column, which a series remembers."""
_FORGOTTEN = 0.2
"""A correlation."""
_RECENT = 0.25
"""The weight of the newest reading, or row, in a moving average."""


class History:
    """Of several series side by side. Values are kept as the normal scores of their bins."""

    def __init__(self, count: int, marginals: list[Marginal], labelled: list[int]) -> None:
        *self.columns, waits = marginals
        self.unit = max(1.0, float(np.interp(0.5, waits.shares, waits.values)))
        """A usual wait."""
        shape = count, len(self.columns)
        self.values = np.full(shape, np.nan)
        self.bins = np.full(shape, [len(marginal) for marginal in self.columns], int)
        """Of each column's last reading."""
        self.labelled = labelled
        self.earlier = self.bins[:, labelled, None].repeat(LAST_LABELS, 2).astype(np.int16)
        self.last, self.mean, self.recent, self.change, self.count, self.rate, self.seen_at = (
            np.zeros((7, *shape))
        )
        self.rows, self.wait, self.recent_wait, self.pauses = np.zeros((4, count))
        """Pauses are the waits that were longer than usual."""

    def inputs(self, on: np.ndarray, age: np.ndarray, left: np.ndarray) -> np.ndarray:
        """(series, PER_COLUMN * column + OF_TIME), for the series `on` at their next rows."""
        count, rows = self.count[on], self.rows[on]
        since = np.log1p((age[:, None] - self.seen_at[on]) / self.unit) - 1
        own = [
            self.last[on],
            self.mean[on],
            self.recent[on],
            2 * self.change[on],
            2 * self.rate[on],
        ]
        own += [since, count == 0, np.log1p(count) / 2, 2 * count / (rows[:, None] + 1)]
        times = [np.log1p(span / self.unit) - 1 for span in (age, left, age + left)]
        times += [2 * age / (age + left + 1) - 1, left == 0, rows == 0, np.log1p(rows) - 1]
        times += [self.wait[on], self.recent_wait[on], np.log1p(self.pauses[on])]
        # Evidence that a series never pauses grows with every row.
        times.append(np.log((self.pauses[on] + 0.5) / (rows + 1)) / 2 + 1)
        return np.column_stack([*own, *times]).astype(np.float32)

    def forked(self, sources: np.ndarray, later: np.ndarray, times: np.ndarray) -> "History":
        """Copies of some series, as they might be so many steps `later`, with `times` the rows."""
        other = copy.copy(self)
        for name, state in vars(self).items():
            if isinstance(state, np.ndarray):
                setattr(other, name, state[sources])
        other.seen_at += later[:, None]
        other.count *= times[:, None]
        other.rows *= times
        other.pauses *= times
        return other

    def add(
        self,
        on: np.ndarray,
        age: np.ndarray,
        values: np.ndarray,
        bins: np.ndarray,
        wait: np.ndarray,
    ) -> None:
        """A row (series, column) for each, and the wait after it."""
        seen, scores = ~np.isnan(values), scores_of(self.columns, bins)
        count = self.count[on] + seen
        share = seen / count.clip(1)
        again = seen * (count > 1) / (count - 1).clip(1)
        self.change[on] += again * (abs(scores - self.last[on]) - self.change[on])
        self.mean[on] += share * (scores - self.mean[on])
        self.recent[on] += np.maximum(share, seen * _RECENT) * (scores - self.recent[on])
        self.rate[on] += _RECENT * (seen - self.rate[on])
        pairs = (
            (self.last, scores),
            (self.values, values),
            (self.bins, bins),
            (self.seen_at, age[:, None]),
        )
        for state, new in pairs:
            state[on] = np.where(seen, new, state[on])
        earlier = self.earlier[on]
        moved = np.concatenate([bins[:, self.labelled, None], earlier[..., :-1]], 2)
        self.earlier[on] = np.where(seen[:, self.labelled, None], moved, earlier)
        self.count[on], self.wait[on] = count, np.log1p(wait / self.unit)
        self.rows[on] += 1
        self.pauses[on] += wait > self.unit
        newest = np.maximum(1 / self.rows[on], _RECENT / 2)
        self.recent_wait[on] += newest * (self.wait[on] - self.recent_wait[on])


def forgets(marginals: list[Marginal], numbers: np.ndarray, series: np.ndarray) -> bool:
    """Whether readings (row, column) say little of those a quarter of a strand later."""
    scores = pd.DataFrame({i: m.scores[m.bins(numbers[:, i])] for i, m in enumerate(marginals)})
    if scores.empty:
        return True
    scores -= scores.groupby(series).transform("mean")
    products = (scores * scores.groupby(series).shift(STRAND // 4)).mean()
    return bool((products.abs() <= _FORGOTTEN * scores.var() + 1e-12).all())


def scores_of(marginals: list[Marginal], bins: np.ndarray) -> np.ndarray:
    scores = np.empty(bins.shape)
    for place, marginal in enumerate(marginals):
        scores[:, place] = marginal.scores[bins[:, place]]
    return scores
