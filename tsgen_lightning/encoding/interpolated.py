"""Columns that were recorded at a longer step, and filled in by straight lines. A network draws
those only approximately, so they are put back when its output is decoded."""

import numpy as np

from tsgen_lightning.encoding.rows import Rows

_LONGEST_PERIOD = 96
"""A day of quarter hours."""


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
    begins, past = rows.position == 0, (rows.step - phase) % period
    fixed = kept | (past == 0)
    anchors = fixed | begins | np.r_[begins[1:], True]
    line = np.arange(len(values)) + 2 * period * begins.cumsum()
    moved = line + np.where(fixed, 0, np.where(begins, -past, period - past))
    return np.interp(line, moved[anchors], values[anchors])
