"""Stand-ins for missing training cells.

They carry no loss, but the fitted covariance and their neighbours' targets see them, and straight
lines would teach the model that the data is smoother than it is.
"""

import numpy as np

from tsgen_lightning.timeaxis.segments import Segments


def impute(segments: Segments, dense: np.ndarray) -> None:
    """Replace NaN in (place, feature) in place, by a first-order autoregression that is as rough
    as the feature and passes through its observed cells."""
    random = np.random.default_rng(0)
    for column in dense.T:
        blank = np.isnan(column)
        if not blank.any():
            continue
        if blank.sum() > len(column) - 2 or not (variance := float(np.nanvar(column))):
            column[blank] = 0 if blank.all() else np.nanmean(column)
            continue
        from scipy.signal import lfilter

        memory = np.clip(1 - _step_variance(column, variance) / (2 * variance), 1e-6, 1 - 1e-9)
        draws = random.standard_normal(len(column)) * np.sqrt(variance)
        free = lfilter([np.sqrt(1 - memory**2)], [1, -memory], draws, zi=draws[-1:])[0]
        free += np.nanmean(column)
        pull = np.nan_to_num(column - free)[:, None]
        segments.regress(pull, blank, memory)
        column[blank] = (free + pull[:, 0])[blank]


def _step_variance(column: np.ndarray, variance: float) -> float:
    """Of a step or, for a smooth feature, of the bends that a line between neighbours misses."""
    estimates = [2 * variance]
    for order, share in ((1, 1), (2, 0.5)):
        changes = np.diff(column, order)
        if not np.isnan(changes).all():
            estimates.append(share * float(np.nanmean(changes**2)))
    return min(estimates)
