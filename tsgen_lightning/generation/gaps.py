"""Where the windows go that close a series' gaps."""

from typing import NamedTuple

import numpy as np

from tsgen_lightning.batch import bridge


class Tiling(NamedTuple):
    """The windows that complete one series."""

    anchors: np.ndarray
    """From `place_anchors`. They are drawn first."""
    unsettled: tuple[np.ndarray, ...]
    """The rows and features of the cells that are not kept of them."""
    windows: np.ndarray
    """From `place_windows`, for what is left."""
    long: np.ndarray
    """(row,): whether it is in a long gap, of a feature that is observed elsewhere."""


def tile(blank: np.ndarray, window: int, overlap: int, chained: bool) -> Tiling:
    """For the blank (row, feature) of one series. If it is `chained`, it gets no anchors."""
    anchors = np.empty((0, 3), np.int64) if chained else place_anchors(blank, window, overlap)
    anchored = np.zeros(len(blank), bool)
    for _, begin, end in anchors:
        anchored[begin:end] = True
    again = _unsettled(blank, anchors, window) & anchored[:, None]
    windows = place_windows(blank & ~anchored[:, None] | again, window, overlap)
    long = np.zeros_like(anchored)
    for begin, end in zip(*_gaps(blank & ~blank.all(0)), strict=True):
        long[begin:end] = end == len(blank) or end - begin > window - 2 * _margin(window)
    return Tiling(anchors, again.nonzero(), windows, long)


def place_windows(blank: np.ndarray, window: int, overlap: int) -> np.ndarray:
    """(window, 3) for the blank (row, feature) of one series: where each window starts, the row
    before which its draw is kept, and how many windows must be drawn before it.

    A short gap lies in the middle of its window. A longer one is crossed by windows that continue
    each other, and leave a good stretch to the one that sees the far side.
    """
    (begins, ends), length, margin = _gaps(blank), len(blank), _margin(window)
    placed: list[tuple[int, int, int]] = []
    gap, kept, turn = 0, 0, 0
    while gap < len(begins):
        begin, end = max(begins[gap], kept), ends[gap]
        short = end < length and end - begin <= window - 2 * margin
        start = begin - ((window - end + begin) // 2 if short else overlap)
        start = max(0, min(start, length - window))
        turn = turn + 1 if start < kept else 0
        last = start + window
        reach = last if last == length else last - margin
        if short or end <= reach:
            gap += 1
            while gap < len(begins) and ends[gap] <= reach:
                gap += 1
            kept = ends[gap - 1]
        else:
            kept = max(begin + 1, _cut(blank, last, window // 4))
            gap += kept >= end
        placed.append((start, kept, turn))
    return np.array(placed, np.int64).reshape(-1, 3)


def _cut(blank: np.ndarray, last: int, stretch: int) -> int:
    """The latest row up to `last` before which such a window may stop: no feature is then
    blank on the near side, and observed again within `stretch` rows."""
    for row in range(last, last - 2 * stretch, -1):
        if not (blank[row - 1] & ~blank[row : row + stretch].all(0)).any():
            return row
    return last - stretch


def place_anchors(blank: np.ndarray, window: int, overlap: int) -> np.ndarray:
    """(anchor, 3) for the blank (row, feature) of one series: where each starts, and the rows that
    are kept of it. Anchors cut long gaps into short ones, and continue the series at its end."""
    length, gap = len(blank), bridge(window).stop - bridge(window).start
    longest, placed = window - 2 * _margin(window), []
    for begin, end in zip(*_gaps(blank), strict=True):
        if end < length and end - begin <= longest:
            continue
        start, done = begin - min(begin, overlap), begin
        kept = (
            start + window
            if end == length
            else min(start + window, end - min(gap, (end - begin) // 2))
        )
        while True:
            placed.append((min(start, length - window), done, min(kept, length)))
            if (left := end - kept) <= (longest if end < length else gap):
                break
            apart = gap if end == length else min(gap, left // 3)
            start = done = kept + apart
            kept = start + window if end == length else min(start + window, end - apart)
    return np.array(placed, np.int64).reshape(-1, 3)


def _unsettled(blank: np.ndarray, anchors: np.ndarray, window: int) -> np.ndarray:
    """Like `blank`: the cells that must not be kept of anchors, since their feature is observed
    soon after or before, where the anchor did not see it."""
    found, reach = np.zeros_like(blank), window // 4
    for start, stop in zip(anchors[:, 0], anchors[:, 0] + window, strict=True):
        for cells, marks, edge in (
            (blank, found, stop),
            (blank[::-1], found[::-1], len(blank) - start),
        ):
            if not (beyond := cells[edge : edge + reach]).all():
                run = np.logical_and.accumulate(cells[edge - reach : edge][::-1])[::-1]
                marks[edge - reach : edge] |= run & ~beyond.all(0)
    return found


def _gaps(blank: np.ndarray) -> tuple[list[int], list[int]]:
    edges = np.flatnonzero(np.diff(blank.any(1), prepend=False, append=False))
    return edges[::2].tolist(), edges[1::2].tolist()


def _margin(window: int) -> int:
    return max(1, window // 8)
