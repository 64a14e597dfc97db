"""Fits how far the even walk of a price rises between two anchors.

Real walks rise on average, since their falls come with larger sizes. Across a bridge the sketch
decides the move, whatever the size, so the real walks' rise would make prices grow too fast.
"""

from typing import Any

import numpy as np

from tsgen_lightning.batch import anchor_stride
from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.training.record import Record, evenly_chosen
from tsgen_lightning.training.redrawing import drawn_like

_BRIDGES, _MOST_ROUNDS, _MOST_SERIES = 2048, 12, 64


def fit_drift(model: Any, windows: Windows) -> None:
    spec = windows.spec
    if not spec.volatility or not len(bridges := _bridges(model, windows)):
        return
    drift = model.slow_levels.array("drift")
    for sizes, price in enumerate(spec.volatility, spec.encoded_width):
        # The mean step holds the same chance as the missing slope, with the other sign.
        rise = np.diff(bridges[..., price.group], axis=1).mean()
        drift[price.group] = rise + price.missing_slope(bridges, sizes)
    model.slow_levels.assign(drift=drift)


def _bridges(model: Any, windows: Windows) -> np.ndarray:
    """(bridge, time, feature), from the last step of one anchor to the first of the next."""
    spec, stride = windows.spec, anchor_stride(windows.spec.window)
    series = evenly_chosen(np.unique(windows.segments.series), _MOST_SERIES)
    record = Record(windows, series, _BRIDGES * stride * spec.shape.features, aligned=False)
    segment, step = record.segments.locate(np.arange(record.segments.size))
    position = step - record.segments.first[segment]
    ends = np.flatnonzero((position % stride == 0) & (position > 0))
    rows = ends[:, None] + np.arange(spec.window - 1 - stride, 1)
    rounds = min(-(-_BRIDGES // max(len(ends), 1)), _MOST_ROUNDS)
    return np.concatenate([drawn_like(model, record, seed)[rows] for seed in range(rounds)])
