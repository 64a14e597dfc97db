"""Rows laid out densely, in segments of consecutive steps."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Segments:
    """Segments that lie end to end in one array. None crosses from one series to another."""

    series: np.ndarray
    first: np.ndarray
    """The step at which each segment begins."""
    offsets: np.ndarray
    """Where each segment begins in the array and, last, the array's length."""

    @classmethod
    def of_lengths(cls, series: np.ndarray, first: np.ndarray, lengths: np.ndarray) -> "Segments":
        return cls(series, first, np.r_[0, np.cumsum(lengths)].astype(np.int64))

    @classmethod
    def covering(
        cls, series: np.ndarray, steps: np.ndarray, bridge: float, least: int = 1, extra: int = 0
    ) -> tuple["Segments", np.ndarray]:
        """Segments over sorted rows, and each row's place in the array.

        Up to `bridge` absent steps in a row stay inside a segment. Each goes on for `extra` steps
        after its last row, and is at least `least` long.
        """
        begins = np.ones(len(steps), bool)
        begins[1:] = (np.diff(series) != 0) | (np.diff(steps) > bridge + 1)
        heads = np.flatnonzero(begins)
        counts = np.diff(np.r_[heads, len(steps)])
        lengths = np.maximum(steps[heads + counts - 1] - steps[heads] + 1 + extra, least)
        segments = cls.of_lengths(series[heads], steps[heads], lengths)
        return segments, steps + np.repeat(segments.offsets[:-1] - segments.first, counts)

    def __len__(self) -> int:
        return len(self.series)

    @property
    def size(self) -> int:
        return int(self.offsets[-1])

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def locate(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The segment and the step of places in the array."""
        segment = np.searchsorted(self.offsets, places, side="right") - 1
        return segment, self.first[segment] + places - self.offsets[segment]

    def window_starts(self, window: int) -> np.ndarray:
        """The places at which a window fits into its segment. None may be shorter than that."""
        counts = self.lengths - window + 1
        return np.arange(counts.sum()) + np.repeat(np.arange(len(self)) * (window - 1), counts)

    def spread(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The dense array of `rows`, NaN elsewhere."""
        dense = np.full((self.size, *rows.shape[1:]), np.nan, rows.dtype)
        dense[places] = rows
        return dense

    def neighbours(self, blank: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The blank places, and the nearest others on either side in the segment, or -1."""
        holes, seen = np.flatnonzero(blank), np.r_[-1, np.flatnonzero(~blank), self.size]
        segment, after = self.locate(holes)[0], np.searchsorted(seen, holes)
        left, right = seen[after - 1], seen[after]
        left[left < self.offsets[segment]] = right[right >= self.offsets[segment + 1]] = -1
        return holes, left, right

    def interpolate(self, dense: np.ndarray) -> np.ndarray:
        """Replace NaN in place: linearly inside a segment, level at its ends, 0 if it is empty."""
        for column in dense.T:
            holes, left, right = self.neighbours(np.isnan(column))
            left, right = np.where(left < 0, right, left), np.where(right < 0, left, right)
            weight = (holes - left) / np.maximum(right - left, 1)
            line = column[left] + weight * (column[right] - column[left])
            column[holes] = np.where(left < 0, 0, line)
        return dense

    def regress(self, dense: np.ndarray, blank: np.ndarray, memory: float) -> None:
        """Replace the `blank` places of (place, any) by what a first-order autoregression with a
        mean of 0 and this `memory` expects there."""
        holes, left, right = self.neighbours(blank)
        near_left, near_right = (
            np.where(side < 0, 0, memory ** np.abs(holes - side))[:, None] for side in (left, right)
        )
        pull = near_left * (1 - near_right**2) * dense[left]
        pull += near_right * (1 - near_left**2) * dense[right]
        dense[holes] = pull / (1 - (near_left * near_right) ** 2)
