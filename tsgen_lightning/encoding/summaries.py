"""Statistics of a window as conditions: measuring them, and making a window meet them."""

import warnings
from collections.abc import Callable

import numpy as np

from tsgen_lightning.errors import InputError

STATISTICS: dict[str, Callable[..., np.ndarray]] = {
    "mean": np.nanmean,
    "std": np.nanstd,
    "min": np.nanmin,
    "max": np.nanmax,
    "median": np.nanmedian,
}
_ORDERED = [("min", "max"), ("min", "mean"), ("mean", "max"), ("min", "median"), ("median", "max")]


def choose_statistics(wanted: list[str]) -> list[str]:
    names = list(dict.fromkeys(name.strip().lower() for name in wanted))
    for name in names:
        if name not in STATISTICS:
            raise InputError(f"statistics has {name!r}; choose from {', '.join(STATISTICS)}.")
    return names


def check_targets(column: str, targets: dict[str, np.ndarray], source: str) -> None:
    """Refuse statistics of one column that no window can have."""
    if "std" in targets and (targets["std"] < 0).any():
        raise InputError(f"{source}: {column}_std is {np.nanmin(targets['std']):g}, below zero.")
    for lower, upper in _ORDERED:
        if lower in targets and upper in targets:
            low, high = targets[lower], targets[upper]
            for row in np.flatnonzero((low > high) & ~np.isclose(low, high, 1e-6, 0))[:1]:
                raise InputError(
                    f"{source}: {column}_{lower} is {low[row]:g}, "
                    f"above {column}_{upper} of {high[row]:g}."
                )


def measure(windows: np.ndarray, statistics: list[str]) -> np.ndarray:
    """(window, time, column) to (window, column, statistic); NaN for an empty column."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.stack([STATISTICS[name](windows, axis=1) for name in statistics], -1)


def impose(windows: np.ndarray, statistics: list[str], targets: np.ndarray) -> np.ndarray:
    """Nearby windows with the target statistics, in which the values keep their ranks.

    Alternates between matching the moments and pinning the order statistics.
    """
    wanted = {name: targets[:, None, :, place] for place, name in enumerate(statistics)}
    ranking = windows.argsort(1, kind="stable")
    values = np.take_along_axis(windows, ranking, 1)
    length = values.shape[1]
    lower, upper = (length - 1) // 2, length // 2
    low, high = np.full_like(values, -np.inf), np.full_like(values, np.inf)
    if "min" in wanted:
        low[:] = high[:, :1] = wanted["min"]
    if "max" in wanted:
        high[:, 1:] = low[:, -1:] = wanted["max"]
    if "median" in wanted:
        high[:, : upper + 1] = np.fmin(high[:, : upper + 1], wanted["median"])
        low[:, lower:] = np.fmax(low[:, lower:], wanted["median"])
    for _ in range(30):
        mean, deviation = values.mean(1, keepdims=True), values.std(1, keepdims=True)
        stretch = wanted.get("std", deviation) / np.where(deviation > 0, deviation, np.inf)
        values = np.clip((values - mean) * stretch + wanted.get("mean", mean), low, high)
    result = np.empty_like(values)
    np.put_along_axis(result, ranking, values, 1)
    return np.where(np.isnan(result), windows, result)
