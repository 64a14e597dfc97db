"""Makes the sketch of a long gap agree with what was observed before and after it."""

import numpy as np

from tsgen_lightning.encoding.codecs import Continuous
from tsgen_lightning.generation.plan import Plan
from tsgen_lightning.series.kriging import correction, interval_means
from tsgen_lightning.series.seasonal import seasonal_correction

_WEAKEST = 0.1
"""Of the mixing's strongest direction. What it passes on less is not asked of it."""


def anomalies(plan: Plan, segment: int, features: np.ndarray) -> np.ndarray:
    """A segment's (..., row, feature), less their mean and their drift."""
    rows, sketcher = np.arange(features.shape[-2]), plan.sketcher
    center = sketcher.center[plan.named[plan.request.segments.series[segment]]]
    dynamic = plan.timeline(np.full(len(rows), segment), rows)[:, : len(center) - 1]
    mean = center[0] + dynamic @ center[1:] + rows[:, None] * sketcher.drift
    return features - mean.astype(np.float32)


def intervals_around(gaps: np.ndarray, window: int) -> np.ndarray:
    """The edges of intervals that grow with their distance from the rows in `gaps`."""
    rows = np.arange(len(gaps))
    before = np.maximum.accumulate(np.where(gaps, rows, -2 * len(rows)))
    after = np.minimum.accumulate(np.where(gaps, rows, 3 * len(rows))[::-1])[::-1]
    distance = (np.minimum(rows - before, after - rows) - 1).clip(0)
    octave = np.where(gaps, -1, np.log2(1 + distance / max(1, window // 8)) // 1)
    return np.flatnonzero(np.diff(octave, prepend=-2, append=-2))


def change_for(plan: Plan, edges: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """What to add to a sketch, so that the means between `edges` move by those of `misses`. Both
    are (path, row, feature)."""
    sketcher, unit_root = plan.sketcher, np.array(plan.spec.unit_root)
    means = interval_means(misses, edges)
    return correction(sketcher.variances, sketcher.mixing, unit_root, edges, means)


def guided(
    plan: Plan, segment: int, observed: np.ndarray, gaps: np.ndarray, sketch: np.ndarray
) -> np.ndarray:
    """The `sketch` (path, row, feature), given the `observed` (row, feature) outside the `gaps`.
    A feature whose mean is not known says nothing here."""
    known = plan.spec.features_of(Continuous) | plan.sketcher.center.any((0, 1))
    counted = ~np.isnan(observed) & ~gaps[:, None] & known
    misses = anomalies(plan, segment, observed) - sketch @ plan.sketcher.mixing.T.astype(np.float32)
    edges = intervals_around(gaps, plan.spec.window)
    misses = np.where(counted, misses, np.nan)
    change = change_for(plan, edges, misses)
    if (sketcher := plan.sketcher).seasonal.size:
        shapes = seasonal_correction(
            sketcher.seasonal, sketcher.period, sketcher.variances, misses, gaps
        )
        change += shapes @ np.linalg.pinv(sketcher.mixing, _WEAKEST).T
    return sketch + change * counted.any(0)
