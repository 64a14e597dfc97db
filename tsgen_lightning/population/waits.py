"""The wait after a row, as one choice: a bin of waits, the series' last step, no more rows, or a
landing shortly before the last step, where the last burst of rows begins."""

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

    def evidence(self, wait: np.ndarray, steps: np.ndarray, left: np.ndarray) -> np.ndarray:
        """(row, choice): how likely each choice makes the wait, as a logarithm. One that a landing
        explains may also be its bin's. A negative wait says that no row follows."""
        own = np.where((wait == left) & (left > 0), self.to_end, self.bins(wait))
        own = np.where(wait < 0, self.stop, own)
        low, high = self._ends(left)
        fits = (low <= wait[:, None]) & (wait[:, None] < high)
        fits[np.arange(len(own)), own] = True
        room = self._room(steps, low, high).clip(1e-30)
        least = room.min(1, keepdims=True, where=fits, initial=np.inf)
        return np.where(fits, np.log(least / room), NEVER).astype(np.float32)

    def bins(self, wait: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges[1:-1], wait, "right")

    def offsets(self, steps: np.ndarray, left: np.ndarray) -> np.ndarray:
        """(row, choice): log odds to add to those of a bin. The last step shares its bin's."""
        widths, room = np.diff(self.edges), self._room(steps, *self._ends(left))
        ending = (left > 0) * np.maximum(room[:, self.to_end], 1e-3) / widths[self.bins(left)]
        ending *= np.where(left < self.edges[-1], 1, 1e-6)
        odds = np.c_[
            room[:, : self.to_end] / widths, ending, left == 0, room[:, self.stop + 1 :] > 0
        ]
        return np.where(odds > 0, np.log(odds.clip(1e-30)), NEVER).astype(np.float32)

    def drawn(
        self, choices: np.ndarray, steps: np.ndarray, left: np.ndarray, uniform: np.ndarray
    ) -> np.ndarray:
        """A wait for each choice, which is negative if no row follows."""
        low, high = (ends[np.arange(len(left)), choices] for ends in self._ends(left))
        begin, end = (self.rhythm.elapsed(steps + edge) for edge in (low, high))
        return (self.rhythm.steps(begin + uniform * (end - begin)) - steps).clip(low, high - 1)

    def _ends(self, left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(row, choice): each one's shortest wait, and the first beyond it."""
        left = left[:, None]
        bins = np.minimum(self.edges, left.clip(1))
        far = (_GROWTH * self.landings[1:] <= left) & (left < self.edges[-1])
        before = left + 1 - self.landings
        low = np.c_[bins[:, :-1], left, 0 * left - 1, far * before[:, 1:]]
        return low, np.c_[bins[:, 1:], left + (left > 0), 0 * left, far * before[:, :-1]]

    def _room(self, steps: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """In operational time."""
        return self.rhythm.elapsed(steps[:, None] + high) - self.rhythm.elapsed(
            steps[:, None] + low
        )
