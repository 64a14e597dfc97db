"""Heaping: values that a column favours. They are put back when a draw is decoded."""

import numpy as np

_MOST_HEAPS = 4096
"""More lie so close together that rounding does as well."""
_FEWEST, _BINS = 500, 64
"""Rows on heaps, and the bins of the density that they are held against: 8 rows to a bin."""


def find_heaps(values: np.ndarray, unit: float) -> list[list[float]]:
    """Values that recur far more often than rounding to `unit` explains, as converted or averaged
    readings do. Each comes with the two ends of a stretch that holds its share of smooth values."""
    distinct, counts = np.unique(values, return_counts=True)
    recurring = counts >= 3
    if counts[recurring].sum() < max(_FEWEST, len(values) / 2) or recurring.sum() > _MOST_HEAPS:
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


def gathered(values: np.ndarray, heaps: np.ndarray) -> np.ndarray:
    """A value inside a stretch becomes its heap, and the others keep their order."""
    stretches = heaps[:, 1:]
    return values - np.interp(values, stretches.ravel(), (stretches - heaps[:, :1]).ravel())
