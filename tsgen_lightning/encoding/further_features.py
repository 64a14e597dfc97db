"""The features that belong to no column: the size of a price's steps, and where a value changes."""

from dataclasses import replace

import numpy as np

from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.structure import change_variance
from tsgen_lightning.encoding.volatility import fit_volatility
from tsgen_lightning.timeaxis.segments import Segments


def with_further_features(
    spec: SeriesSpec, residual: np.ndarray, series: np.ndarray, steps: np.ndarray
) -> SeriesSpec:
    """The spec with a feature for the size of each price's steps, and with the structure of those
    and of the `residual` ones that say where a column changes."""
    fitted = (
        fit_volatility(g, residual, series, steps) for g in spec.groups if spec.unit_root[g[0]]
    )
    found, first = [part for part in fitted if part is not None], len(spec.unit_root)
    further = residual[:, first:]
    if found:
        segments, places = Segments.covering(series, steps, 0)
        dense = segments.spread(residual, places)
        further = np.c_[further, *(part.calmed(dense, segments)[places] for part in found)]
    change = np.nan_to_num(change_variance(further, series, steps, spec.window), nan=2)
    return replace(
        spec,
        volatility=found,
        groups=spec.groups + [[first + place] for place in range(len(change))],
        unit_root=spec.unit_root + [False] * len(change),
        window_change=spec.window_change + change.tolist(),
    )
