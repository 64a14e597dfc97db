"""Rows laid out densely, in runs of consecutive steps."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Runs:
    """Runs that lie end to end in one array. None crosses from one series to another."""

    series: np.ndarray
    first: np.ndarray
    """The step at which each run begins."""
    offsets: np.ndarray
    """Where each run begins in the array and, last, the array's length."""

    @classmethod
    def of_lengths(cls, series: np.ndarray, first: np.ndarray, lengths: np.ndarray) -> "Runs":
        return cls(series, first, np.r_[0, np.cumsum(lengths)].astype(np.int64))

    @classmethod
    def covering(
        cls, series: np.ndarray, steps: np.ndarray, bridge: float, least: int = 1, extra: int = 0
    ) -> tuple["Runs", np.ndarray]:
        """Runs over sorted rows, and each row's place in the array.

        Up to `bridge` absent steps in a row stay inside a run. Each run goes on for `extra` steps
        after its last row, and is at least `least` long.
        """
        begins = np.ones(len(steps), bool)
        begins[1:] = (np.diff(series) != 0) | (np.diff(steps) > bridge + 1)
        heads = np.flatnonzero(begins)
        counts = np.diff(np.r_[heads, len(steps)])
        lengths = np.maximum(steps[heads + counts - 1] - steps[heads] + 1 + extra, least)
        runs = cls.of_lengths(series[heads], steps[heads], lengths)
        return runs, steps + np.repeat(runs.offsets[:-1] - runs.first, counts)

    def __len__(self) -> int:
        return len(self.series)

    @property
    def size(self) -> int:
        return int(self.offsets[-1])

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def locate(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The run and the step of places in the array."""
        run = np.searchsorted(self.offsets, places, side="right") - 1
        return run, self.first[run] + places - self.offsets[run]

    def window_starts(self, window: int) -> np.ndarray:
        """The places at which a window fits into its run. No run may be shorter than that."""
        counts = self.lengths - window + 1
        return np.arange(counts.sum()) + np.repeat(np.arange(len(self)) * (window - 1), counts)

    def spread(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The dense array of `rows`, NaN elsewhere."""
        dense = np.full((self.size, *rows.shape[1:]), np.nan, rows.dtype)
        dense[places] = rows
        return dense

    def neighbours(self, blank: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The blank places, and the nearest others on their left and right in the run, or -1."""
        holes, seen = np.flatnonzero(blank), np.r_[-1, np.flatnonzero(~blank), self.size]
        run, after = self.locate(holes)[0], np.searchsorted(seen, holes)
        left, right = seen[after - 1], seen[after]
        left[left < self.offsets[run]] = right[right >= self.offsets[run + 1]] = -1
        return holes, left, right

    def interpolate(self, dense: np.ndarray) -> np.ndarray:
        """Replace NaN in place: linearly inside a run, level at its ends, zero if it is empty."""
        for column in dense.T:
            holes, left, right = self.neighbours(np.isnan(column))
            left, right = np.where(left < 0, right, left), np.where(right < 0, left, right)
            weight = (holes - left) / np.maximum(right - left, 1)
            line = column[left] + weight * (column[right] - column[left])
            column[holes] = np.where(left < 0, 0, line)
        return dense
