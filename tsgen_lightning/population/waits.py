"""The wait after a row, as one choice: a bin of waits, the series' last step, or no more rows."""

import numpy as np

from tsgen_lightning.population.marginal import Marginal
from tsgen_lightning.population.rhythm import Rhythm

NEVER = -1e4
"""The log odds of a choice that is ruled out."""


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

    def choices(self, wait: np.ndarray, left: np.ndarray) -> np.ndarray:
        """A negative wait says that no row follows."""
        found = np.where((wait == left) & (left > 0), self.to_end, self.bins(wait))
        return np.where(wait < 0, self.stop, found)

    def bins(self, wait: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges[1:-1], wait, "right")

    def offsets(self, steps: np.ndarray, left: np.ndarray) -> np.ndarray:
        """(row, choice): log odds to add to those of a bin. The last step shares its bin's."""
        widths = np.diff(self.edges)
        room = np.diff(self.rhythm.elapsed(steps[:, None] + self._reach(left)), axis=1) / widths
        ending = self.rhythm.elapsed(steps + left + 1) - self.rhythm.elapsed(steps + left)
        ending = (left > 0) * np.maximum(ending, 1e-3) / widths[self.bins(left)]
        ending *= np.where(left < self.edges[-1], 1, 1e-6)
        odds = np.c_[room, ending, left == 0]
        return np.where(odds > 0, np.log(odds.clip(1e-30)), NEVER).astype(np.float32)

    def drawn(
        self, choices: np.ndarray, steps: np.ndarray, left: np.ndarray, uniform: np.ndarray
    ) -> np.ndarray:
        """Invert `choices`."""
        inside = choices.clip(max=self.to_end - 1)[:, None] + [0, 1]
        low, high = np.take_along_axis(self._reach(left), inside, 1).T
        begin, end = (self.rhythm.elapsed(steps + edge) for edge in (low, high))
        wait = (self.rhythm.steps(begin + uniform * (end - begin)) - steps).clip(low, high - 1)
        return np.select([choices == self.stop, choices == self.to_end], [-1, left], wait)

    def _reach(self, left: np.ndarray) -> np.ndarray:
        return np.minimum(self.edges, left.clip(1)[:, None])
