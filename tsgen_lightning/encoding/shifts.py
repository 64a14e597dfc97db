"""Level shifts: a series that jumps to a new level, and stays there."""

from itertools import pairwise

import numpy as np

_MOST_SHIFTS = 6
"""In one series. More are its usual behaviour, which the network can learn."""
_SHORTEST = 8
"""Rows on a level, and on either side of a jump that show it to be abrupt."""
_SIZE, _ABRUPT = 3.0, 0.7
"""A jump is this many deviations within the levels, and this share of it happens at once."""
_MOST_RETURNS = 2
"""Changes of direction. A series that goes back and forth more often will do so again."""


def find_shifts(values: np.ndarray) -> np.ndarray:
    """The places at which levels begin, 0 first, by binary segmentation of values without NaN."""
    edges, totals = [0, len(values)], np.r_[0, (values - values.mean()).cumsum(dtype=float)]

    # Most series show at once that they never jump: their steps are noise enough.
    bends = totals[2 * _SHORTEST :] - 2 * totals[_SHORTEST:-_SHORTEST] + totals[: -2 * _SHORTEST]
    if not len(bends) or abs(bends).max() / _SHORTEST <= _ABRUPT * _SIZE * np.median(
        abs(np.diff(values))
    ):
        return np.zeros(1, int)

    def best(begin: int, end: int) -> tuple[float, int]:
        cuts = np.arange(begin + _SHORTEST, end - _SHORTEST + 1)
        left, right = cuts - begin, end - cuts
        excess = totals[cuts] - totals[begin] - left / (end - begin) * (totals[end] - totals[begin])
        gains = excess**2 * (end - begin) / left / right
        return (gains.max(), int(cuts[gains.argmax()])) if len(cuts) else (0.0, 0)

    for _ in range(2 * _MOST_SHIFTS):
        gain, cut = max(best(*piece) for piece in pairwise(edges))
        if gain:
            edges = sorted([*edges, cut])
    while len(edges) > 2:
        pieces = np.split(values, edges[1:-1])
        levels, noise = (np.array([of(piece) for piece in pieces]) for of in (np.mean, np.std))
        near = [np.median(b[:_SHORTEST]) - np.median(a[-_SHORTEST:]) for a, b in pairwise(pieces)]
        jumps = np.diff(levels)
        size = abs(jumps) / (_SIZE * np.hypot(noise[:-1], noise[1:]) / 2**0.5 + 1e-12)
        evidence = np.minimum(size, near / (_ABRUPT * jumps + 1e-12)).clip(max=size)
        if evidence.min() >= 1:
            break
        del edges[1 + int(np.where(evidence < 1, size, np.inf).argmin())]
    return np.array(edges[:-1])


def are_lasting(levels: np.ndarray) -> bool:
    turns = np.count_nonzero(np.diff(np.sign(np.diff(levels))))
    return bool(len(levels) <= _MOST_SHIFTS + 1 and turns <= _MOST_RETURNS)


def shifted_levels(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where in one series each level begins, and those levels. It needs a value that is not NaN."""
    seen = np.flatnonzero(~np.isnan(values))
    begins = find_shifts(values[seen])
    levels = np.add.reduceat(values[seen], begins, dtype=float) / np.diff(begins, append=len(seen))
    return np.r_[0, seen[begins[1:]]], levels


def own_levels(values: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The level of each row, from its own series' values; NaN if that has none."""
    result = np.full_like(values, np.nan)
    edges = np.flatnonzero(np.diff(series, prepend=-1, append=-1))
    for begin, end in pairwise(edges):
        if not np.isnan(values[begin:end]).all():
            begins, levels = shifted_levels(values[begin:end])
            result[begin:end] = levels.repeat(np.diff(begins, append=end - begin))
    return result
