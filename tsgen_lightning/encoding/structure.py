"""How features behave over time: which have a unit root, and which move as one."""

import numpy as np

_PAIRS = 50_000
"""Enough rows for a variance to within a percent."""
_UNIT_ROOT = 30
"""Steps' variance times their number, over the level's: near the 1% point of Dickey-Fuller."""
_AS_ONE = 0.99
"""The correlation from which a network could not hold two features together closely enough."""
_CHANGING_ALIKE = 0.85


def change_variance(
    features: np.ndarray, series: np.ndarray, steps: np.ndarray, lag: int
) -> np.ndarray:
    """(feature,): the variance of the change over `lag` steps, or NaN from too few of them."""
    first = np.arange(0, len(steps) - lag, 1 + len(steps) // _PAIRS)
    first = first[
        (steps[first + lag] - steps[first] == lag) & (series[first + lag] == series[first])
    ]
    if not len(first):
        return np.full(features.shape[1], np.nan)
    changes = np.ma.masked_invalid(features[first + lag].astype(float) - features[first])
    return np.where(changes.count(0) > 20, changes.var(0).filled(np.nan), np.nan)


def find_unit_roots(
    features: np.ndarray,
    series: np.ndarray,
    steps: np.ndarray,
    window: int,
    share: float = 1.0,
    strictness: float = 1.0,
) -> np.ndarray:
    """(feature,): whether it strays as far as its steps add up to, like a price.

    A random walk of n steps has a variance of about n/6 steps' worth, and a stationary series far
    less. That must hold at every lag up to the window, so that a smooth cycle does not pass.
    The rows given are `share` of all. A test after a fit needs more `strictness`.
    """
    sizes = np.bincount(series)
    length = np.median(sizes[sizes > 0]) / share
    result = np.zeros(features.shape[1], bool)
    if length < 4 * window or length < 60:
        return result
    rows = np.arange(0, len(features), 1 + len(features) // _PAIRS)
    lags = np.unique(np.geomspace(1, window, 6).astype(int))
    rates = np.fmax.reduce([change_variance(features, series, steps, lag) / lag for lag in lags])
    for place, feature in enumerate(features.T):
        seen = rows[~np.isnan(feature[rows])]
        means = np.bincount(series[seen], feature[seen]) / np.maximum(np.bincount(series[seen]), 1)
        if np.isfinite(rates[place]):
            result[place] = length * rates[place] < strictness * _UNIT_ROOT * np.var(
                feature[seen] - means[series[seen]]
            )
    return result


def find_groups(
    features: np.ndarray, eligible: np.ndarray, unit_root: np.ndarray, window: int
) -> list[list[int]]:
    """Group features whose levels are almost perfectly correlated: their noise is drawn jointly.
    Any two growing prices are, so unit roots must also change alike from window to window."""

    def correlation(rows: np.ndarray) -> np.ndarray:
        sample = np.nan_to_num(rows[:: 1 + len(rows) // _PAIRS].astype(float))
        sample -= sample.mean(0)
        sample /= np.linalg.norm(sample, axis=0) + 1e-300
        return sample.T @ sample

    close, largest = (correlation(features) > _AS_ONE) & eligible & eligible[:, None], 512 // window
    if unit_root.any():
        alike = correlation(features[window:] - features[:-window]) > _CHANGING_ALIKE
        close &= alike | ~(unit_root | unit_root[:, None])
    groups: list[list[int]] = []
    for feature in range(features.shape[1]):
        home = next((g for g in groups if len(g) < largest and close[feature, g].all()), None)
        if home is None:
            groups.append([feature])
        else:
            home.append(feature)
    return groups
