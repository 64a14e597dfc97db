"""Which features have level shifts that matter."""

import numpy as np

from tsgen_lightning.encoding.cycles import centred
from tsgen_lightning.encoding.shifts import are_lasting, own_levels
from tsgen_lightning.encoding.structure import change_variance

_SHIFTED = 0.5
"""The share of the variance within series that level shifts must explain."""
_BY_COVARIATES = 0.8
"""The share of those levels' variance from which the covariates are taken to cause them."""


def lasting_levels(
    features: np.ndarray,
    smooth: np.ndarray,
    covariates: np.ndarray,
    series: np.ndarray,
    steps: np.ndarray,
    window: int,
) -> np.ndarray:
    """(row, feature): the levels of the features that shift, and 0 for the others."""
    result = np.zeros_like(features)
    if np.median(np.unique(series, return_counts=True)[1]) < 4 * window:
        return result
    change = change_variance(features, series, steps, window)
    for feature in np.flatnonzero(smooth):
        values = features[:, feature]
        within = np.nanvar(centred(values, series)) if np.isfinite(change[feature]) else 0
        if not change[feature] < 2 * (1 - _SHIFTED) * within:  # too little of it is slow
            continue
        levels = np.nan_to_num(own_levels(values, series))
        edges = np.flatnonzero(np.diff(series)) + 1
        lasting = all(
            are_lasting(own[np.r_[True, np.diff(own) != 0]]) for own in np.split(levels, edges)
        )
        if lasting and np.nanvar(values - levels) < (1 - _SHIFTED) * within:
            moves, causes = (
                centred(levels, series),
                [centred(column, series) for column in covariates.T],
            )
            design = np.reshape(causes, (-1, len(moves))).T
            if (design @ np.linalg.lstsq(design, moves)[0]).var() < _BY_COVARIATES * moves.var():
                result[:, feature] = levels
    return result


def has_shifts(values: np.ndarray, series: np.ndarray) -> bool:
    changes = np.diff(np.nan_to_num(own_levels(values, series)))
    return bool(changes[np.diff(series) == 0].any())
