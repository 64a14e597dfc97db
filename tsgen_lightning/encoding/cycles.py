"""Which of the day, the week and the year the data shows.

A network reads any calendar that it is given as the names of its training windows. So a cycle is a
condition only if it predicts some feature's level or the size of its steps, by an F-test on their
means over hours, days or half months, with errors that are a first-order autoregression.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.calendar import WIDTHS, distinct_steps, harmonics

_LEVEL = 0.01
"""The chance that a table without a cycle is given it."""
_MOST_BINS, _MOST_SERIES = 4000, 4
"""Series are tested together, and this many alone, since opposite phases cancel out."""
_LEAST_EFFECT = 0.05
"""Of the variance of the means, for the size of steps: a network would exaggerate less."""
_PEAKED = 0.4
"""Of that variance, for a year of any shape. The network's smooth season shows only a high peak."""
_CLIP = 4
"""Standard deviations, so that one storm does not decide."""


def find_cycles(
    candidates: list[str],
    axis: TimeAxis,
    features: np.ndarray,
    series: np.ndarray,
    steps: np.ndarray,
    drifting: np.ndarray,
) -> tuple[list[str], dict[str, np.ndarray]]:
    """The cycles that are shown, and which `drifting` features follow each. Those are judged by
    their changes, since any random walk looks like a season."""
    following, shown = {name: np.zeros(len(drifting), bool) for name in WIDTHS}, list[str]()
    if not candidates:
        return shown, following
    distinct, places = distinct_steps(steps)
    times = pd.DatetimeIndex(axis.times(distinct)).tz_localize(None)
    present = np.unique(series)
    alone = present[np.unique(np.linspace(0, len(present) - 1, _MOST_SERIES).astype(int))]
    groups = [np.arange(len(series))] + [
        np.flatnonzero(series == s) for s in alone if len(present) > 1
    ]
    level = _LEVEL / (3 * len(groups) * features.shape[1])
    apart = np.r_[True, (np.diff(steps) != 1) | (np.diff(series) != 0)]
    hour = times.hour.to_numpy()[places]

    def signals(feature: int, cycle: str) -> Iterator[tuple[np.ndarray, float]]:
        values = features[:, feature].astype(float)
        change = np.where(apart, np.nan, np.diff(values, prepend=np.nan))
        for signal, least in (
            (change if drifting[feature] else values, 0),
            (abs(change), _LEAST_EFFECT),
        ):
            signal = (
                centred(signal, series)
                if cycle == "hour"
                else centred(centred(signal, series), hour)
            )
            reach = _CLIP * np.sqrt(np.square(np.nan_to_num(signal)).mean())
            yield signal.clip(-reach, reach), least

    for cycle in candidates:
        numbers, bases = _bins(cycle, times)
        bins = numbers[places]
        for feature in np.argsort(~drifting, kind="stable"):
            if cycle in shown and not drifting[feature]:
                break
            for signal, least in signals(feature, cycle):
                if any(_chance(signal[rows], bins[rows], bases, least) < level for rows in groups):
                    shown = [*dict.fromkeys([*shown, cycle])]
                    following[cycle][feature] |= drifting[feature] and not least
                    break
    return shown, following


def centred(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    sums, counts = np.bincount(group, np.nan_to_num(values)), np.bincount(group, ~np.isnan(values))
    return values - (sums / counts.clip(1))[group]


def _bins(cycle: str, times: pd.DatetimeIndex) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each time's bin, and the shapes to try over the bins: smooth and, for the year, any."""
    if cycle == "day_of_year":
        period, numbers = 24, 24 * times.year + 2 * (times.month - 1) + (times.day > 15)
    else:
        period, unit = (24, "h") if cycle == "hour" else (7, "D")
        numbers = times.to_numpy().astype(f"M8[{unit}]").astype(np.int64)
    distinct, places = np.unique(numbers, return_inverse=True)
    if cycle == "weekday":
        return places, [np.eye(period)[distinct % period]]
    smooth = harmonics(distinct % period / period, WIDTHS[cycle])
    return places, [smooth, *[np.eye(12)[distinct % period // 2]] * (cycle == "day_of_year")]


def _chance(signal: np.ndarray, bins: np.ndarray, bases: list[np.ndarray], least: float) -> float:
    """The p-value of the best of the bases, if it explains at `least` that share."""
    seen = ~np.isnan(signal)
    counts = np.bincount(bins[seen])
    used = np.flatnonzero(counts)[:_MOST_BINS]
    means, found = np.bincount(bins[seen], signal[seen])[used] / counts[used], 1.0

    if len(used) < 4 or not means.std():
        return found

    def residual(design: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, int]:
        weights, _, rank, _ = np.linalg.lstsq(design, target, 1e-6)
        return target - design @ weights, int(rank)

    # The size of steps is too noisy for more than a smooth shape.
    for basis, share in zip(bases[: 1 if least else None], (0, _PEAKED), strict=False):
        design = np.c_[np.ones(len(used)), basis[used]]
        errors, rank = residual(design, means)
        if (free := len(used) - rank - 2) < rank or 1 - errors.var() / means.var() < least:
            continue
        memory = errors[1:] @ errors[:-1] / (errors @ errors + 1e-300)
        memory = np.clip(memory + (1 + 3 * memory) / free, 0, 1)  # the estimate is biased low
        design, target = design[1:] - memory * design[:-1], means[1:] - memory * means[:-1]
        design[:, 0] = 1
        left = np.square(residual(design, target)[0]).sum() + 1e-300
        gain = max(np.square(target - target.mean()).sum() - left, 0) / max(rank - 1, 1)
        if gain * (rank - 1) >= share * (gain * (rank - 1) + left):
            found = min(found, fdtrc(max(rank - 1, 1), free, min(gain / left * free, 1e12)))
    return found
