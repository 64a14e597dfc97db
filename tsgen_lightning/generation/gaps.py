"""Where the windows go that close a series' gaps, and how a long gap finds its far side."""

import numpy as np

from tsgen_lightning.encoding.spec import SeriesSpec


def place_windows(blank: np.ndarray, window: int, overlap: int) -> np.ndarray:
    """(window, 3) for the blank (row, feature) of one series: where each window starts, the row
    before which its draw is kept, and how many windows must be drawn before it.

    A short gap lies in the middle of its window. A long one is crossed by a rollout, which leaves
    a good stretch to the window that sees the far side.
    """
    edges = np.flatnonzero(np.diff(blank.any(1), prepend=False, append=False))
    begins, ends = edges[::2].tolist(), edges[1::2].tolist()
    length, margin = len(blank), max(1, window // 8)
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
    """The latest row up to `last` before which a rollout may stop: no feature is then blank on the
    near side, and observed again within `stretch` rows."""
    for row in range(last, last - 2 * stretch, -1):
        if not (blank[row - 1] & ~blank[row : row + stretch].all(0)).any():
            return row
    return last - stretch


def bend_towards(
    spec: SeriesSpec,
    drawn: np.ndarray,
    known: np.ndarray,
    last: np.ndarray,
    target: np.ndarray,
    distance: np.ndarray,
    noise: np.ndarray,
) -> np.ndarray:
    """Condition windows on an observation that lies beyond them (Matheron's rule).

    Each feature is taken as a first-order autoregression from the last row that is kept; for a
    price that makes a Brownian bridge.

    Args:
        drawn: (window, time, feature).
        known: Like `drawn`, boolean.
        last: (window,): the last row that is kept.
        target: (window, feature): the next observed value, or NaN if there is none to bend to.
        distance: (window, feature): its steps from `last`.
        noise: (window, feature), standard normal.
    """
    change, unit_root = np.array(spec.window_change), np.array(spec.unit_root)
    decay = np.where(
        unit_root, 1e-9, -np.log(np.clip(1 - change / 2, 1e-9, 1 - 1e-9)) / spec.window
    )
    variance = np.where(unit_root, change / spec.window / (2 * decay), 1)
    rows, last = np.arange(drawn.shape[1])[:, None], last[:, None, None]
    anchor = np.where(known & (rows <= last), rows, -np.inf).max(1, keepdims=True)
    since, ahead = np.maximum(rows - anchor, 0), distance[:, None] + np.maximum(last - rows, 0)

    def spread(steps: np.ndarray) -> np.ndarray:
        return -np.expm1(-2 * decay * steps)

    distance = distance[:, None]
    arrival = np.take_along_axis(drawn, last, 1) * np.exp(-decay * distance)
    arrival += np.sqrt(variance * spread(distance)) * noise[:, None]
    weight = (
        np.exp(-decay * ahead) * spread(since) / spread(np.maximum(last - anchor + distance, 1))
    )
    return (drawn + np.nan_to_num(weight * (target[:, None] - arrival))).astype(np.float32)
