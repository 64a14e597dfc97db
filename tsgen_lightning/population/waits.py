"""The wait after a row, as one choice: a bin of waits, the series' last step, no more rows, or a
landing shortly before the last step, where the last burst of rows begins."""

from typing import NamedTuple

import numpy as np

from tsgen_lightning.population.marginal import Marginal
from tsgen_lightning.population.rhythm import Rhythm

NEVER = -1e4
"""The log odds of a choice that is ruled out."""
_GROWTH = 4
"""From each landing's distance to the next, and at least from that to the time that is left."""


class Waits:
    """A bin is as much likelier as the rhythm is faster during it, and ends before the last step.
    So times keep their hours and weekdays, and stay in their series' life."""

    def __init__(self, marginal: Marginal, rhythm: Rhythm, repeats: bool) -> None:
        repeats &= marginal.values[0] < 1
        ends = [not repeats, 1, marginal.values[0], *marginal.edges, marginal.values[-1] + 1]
        self.edges, self.rhythm = (
            np.unique(np.ceil(ends).clip(not repeats)).astype(np.int64),
            rhythm,
        )
        self.edges = self.edges if len(self.edges) > 1 else np.array([1, 2])
        self.to_end, self.stop = len(self.edges) - 1, len(self.edges)
        below = marginal.share_below(self.edges - 0.5)
        self.shares = np.diff(below) + 1e-4
        """Of each bin, among all waits."""
        self.landings = _GROWTH ** np.arange(max(1, int(np.emath.logn(_GROWTH, self.edges[-1]))))
        """Their edges, in steps before the last one."""

    def bins(self, wait: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges[1:-1], wait, "right")

    def after(self, steps: np.ndarray, left: np.ndarray) -> "Choices":
        """For rows at these `steps`, with so many `left` until their series' last."""
        column = left[:, None]
        bins, before = np.minimum(self.edges, column.clip(1)), column + 1 - self.landings
        far = (_GROWTH * self.landings[1:] <= column) & (column < self.edges[-1])
        low = np.hstack([bins[:, :-1], column, 0 * column - 1, far * before[:, 1:]])
        high = np.hstack([bins[:, 1:], column + (column > 0), 0 * column, far * before[:, :-1]])
        begin, end = self.rhythm.elapsed(steps[:, None] + np.stack([low, high]))
        return Choices(self, steps, left, low, high, begin, end - begin)


class Choices(NamedTuple):
    """Those that some rows have. From `low` on, arrays are (row, choice)."""

    waits: Waits
    steps: np.ndarray
    left: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """The shortest wait, and the first beyond the longest."""
    begin: np.ndarray
    room: np.ndarray
    """In operational time."""

    def offsets(self) -> np.ndarray:
        """Log odds to add to the network's."""
        waits, left, widths = self.waits, self.left, np.diff(self.waits.edges)
        bins, _, _, landings = np.split(self.room, waits.to_end + np.arange(3), 1)
        ending = (left > 0) * np.where(left < waits.edges[-1], 1, 1e-6)
        landings = np.minimum(landings / (self.high - self.low)[:, waits.stop + 1 :].clip(1), 1)
        odds = np.column_stack([bins / widths, ending, left == 0, landings])
        return np.where(odds > 0, np.log(odds.clip(1e-30)), NEVER).astype(np.float32)

    def evidence(self, wait: np.ndarray) -> np.ndarray:
        """How likely each choice makes the wait, as a logarithm: one that a landing explains may
        also be its bin's. A negative wait says that no row follows."""
        own = np.where((wait == self.left) & (wait > 0), self.waits.to_end, self.waits.bins(wait))
        fits = (self.low <= wait[:, None]) & (wait[:, None] < self.high)
        fits[np.arange(len(own)), np.where(wait < 0, self.waits.stop, own)] = True
        room = self.room.clip(1e-30)
        least = room.min(1, keepdims=True, where=fits, initial=np.inf)
        return np.where(fits, np.log(least / room), NEVER).astype(np.float32)

    def drawn(self, choices: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        """A wait for each row's choice, which is negative if no row follows."""
        at = np.arange(len(choices)), choices
        reached = self.waits.rhythm.steps(self.begin[at] + uniform * self.room[at])
        return (reached - self.steps).clip(self.low[at], self.high[at] - 1)
