"""Marks that recording leaves on a column: favoured values, and rows filled in by interpolation.

A network draws both only approximately, so they are put back when its output is decoded.
"""

from typing import NamedTuple

import numpy as np

_LONGEST_PERIOD = 96
_MOST_FAVOURITES = 4096
_FEWEST = 500
_BINS = 64


class Rows(NamedTuple):
    """Where rows lie, in arrays that broadcast against them. A path's rows follow each other."""

    step: np.ndarray
    position: np.ndarray
    """Counted from the beginning of the path."""


def find_favourites(values: np.ndarray, unit: float) -> list[list[float]]:
    """Values that recur far more often than rounding to `unit` explains, as converted or averaged
    readings do. Each comes with the two ends of a stretch that holds its share of smooth values."""
    distinct, counts = np.unique(values, return_counts=True)
    recurring = counts >= 3
    if (
        counts[recurring].sum() < max(_FEWEST, len(values) / 2)
        or recurring.sum() > _MOST_FAVOURITES
    ):
        return []
    edges = np.unique(np.quantile(values, np.linspace(0, 1, _BINS + 1)))
    density = np.histogram(values, edges)[0] / np.diff(edges)
    around = density[np.searchsorted(edges[1:-1], distinct, "right")]
    # The spacing of an even grid on which two rows would be equal just as often.
    spacing = (counts * (counts - 1.0)).sum() / (counts * around).sum()
    if spacing < 1.5 * unit:
        return []

    # Spread each value evenly over four spacings, and share the line out by rank.
    corners = np.r_[distinct - 2 * spacing, distinct + 2 * spacing]
    order = corners.argsort()
    corners, slopes = corners[order], np.r_[counts, -counts][order].cumsum() / (4 * spacing)
    below = np.r_[0, (slopes[:-1] * np.diff(corners)).cumsum()]
    ranks = counts.cumsum()
    stretches = np.interp(np.c_[ranks - counts + 1e-3, ranks - 1e-3], below, corners)
    return np.c_[distinct, stretches][recurring].tolist()


def gathered(values: np.ndarray, favourites: np.ndarray) -> np.ndarray:
    """A value inside a stretch becomes its favourite, and the others keep their order."""
    stretches = favourites[:, 1:]
    return values - np.interp(values, stretches.ravel(), (stretches - favourites[:, :1]).ravel())


def find_knots(values: np.ndarray, series: np.ndarray, steps: np.ndarray, unit: float) -> list[int]:
    """[period, phase] if the column is straight except at steps of that phase; otherwise []."""
    adjacent = (steps[2:] - steps[:-2] == 2) & (series[2:] == series[:-2])
    bends = steps[1:-1][adjacent & (np.abs(np.diff(values, 2)) > 2.5 * unit)]
    for period in range(_LONGEST_PERIOD if len(bends) >= 50 else 0, 1, -1):
        first = np.bincount(bends[:50] % period)
        if first.max() > 45 and (bends % period == first.argmax()).mean() >= 0.995:
            return [period, int(first.argmax())]
    return []


def straightened(values: np.ndarray, knots: list[int], rows: Rows, kept: np.ndarray) -> np.ndarray:
    """Straight lines between the knots, and through the cells that are `kept`. At either end of
    a path, its outermost value stands in for the knot beyond."""
    period, phase = knots
    step, position, kept = (np.broadcast_to(part, values.shape).ravel() for part in (*rows, kept))
    begins, past = position == 0, (step - phase) % period
    fixed = kept | (past == 0)
    anchors = fixed | begins | np.r_[begins[1:], True]
    line = np.arange(values.size) + 2 * period * begins.cumsum()
    moved = line + np.where(fixed, 0, np.where(begins, -past, period - past))
    return np.interp(line, moved[anchors], values.ravel()[anchors]).reshape(values.shape)
