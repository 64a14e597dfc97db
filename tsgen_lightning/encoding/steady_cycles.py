"""Cycles that keep their period and phase but are not the calendar's, such as the tides."""

import numpy as np
from scipy.optimize import minimize_scalar

_MOST_CYCLES, _MOST_SERIES, _MOST_STEPS = 8, 8, 2**17
_FEWEST_TURNS = 8
_SHARE = 0.3
"""Of the variance that is left, which a cycle must explain in some feature."""
_PROMINENCE = 40
"""Its power over that of the neighbouring frequencies. A wandering cycle has broad shoulders."""
_NEIGHBOURS, _PADDING = 8, 4


def find_steady_cycles(
    features: np.ndarray,
    timeline: np.ndarray,
    series: np.ndarray,
    steps: np.ndarray,
    calendar: list[float],
) -> list[float]:
    """Frequencies in turns per step, of what a regression on the `timeline` leaves of `features`.
    Harmonics of the `calendar` frequencies are left to the network."""
    present, counts = np.unique(series, return_counts=True)
    parts = [np.flatnonzero(series == own) for own in present[(-counts).argsort()[:_MOST_SERIES]]]
    parts = [rows[steps[rows] < steps[rows[0]] + _MOST_STEPS] for rows in parts]
    span = max(int(np.ptp(steps[rows])) + 1 for rows in parts)
    found: list[float] = []
    for feature in features.T:
        seen = [rows[~np.isnan(feature[rows])] for rows in parts]
        own = [_Record(steps[r], feature[r], timeline[r]) for r in seen if len(r) > span / 2]
        for record in own:
            record.remove(found)
        while own and len(found) < _MOST_CYCLES and (frequency := _strongest(own, span)):
            if not any(abs(frequency - round(frequency / f) * f) < 1 / span for f in calendar):
                found.append(frequency)
            if len(own[0].removed) > 3 * _MOST_CYCLES:
                break
    return found


def waves(frequencies: list[float], steps: np.ndarray) -> np.ndarray:
    """(step, 2 * frequency)"""
    radians = 2 * np.pi * (steps[:, None] * np.array(frequencies) % 1)
    return np.stack([np.sin(radians), np.cos(radians)], -1).reshape(len(steps), -1)


class _Record:
    """One feature of one series, less the cycles that were found so far."""

    def __init__(self, steps: np.ndarray, values: np.ndarray, timeline: np.ndarray) -> None:
        self.steps, self.removed = steps - steps[0], list[float]()
        self.left = _residual(np.c_[np.ones(len(steps)), timeline], values.astype(float))

    def without(self, frequencies: list[float]) -> np.ndarray:
        return _residual(waves(frequencies, self.steps), self.left) if frequencies else self.left

    def remove(self, frequencies: list[float]) -> None:
        self.left, self.removed = self.without(frequencies), self.removed + frequencies

    def power(self, values: np.ndarray, size: int) -> np.ndarray:
        return abs(np.fft.rfft(np.bincount(self.steps, values), size)) ** 2 / len(values)


def _strongest(records: list[_Record], span: int) -> float | None:
    """The frequency of a steady cycle, which is then removed from the records."""
    size = _PADDING * 2 ** span.bit_length()
    lowest, width = _FEWEST_TURNS * size // span, _NEIGHBOURS * size // span
    power = np.sum([record.power(record.left, size) for record in records], 0)
    total = sum(record.left @ record.left for record in records)
    if (
        lowest >= len(power)
        or 2 * power[peak := lowest + power[lowest:].argmax()] <= _SHARE * total
    ):
        return None

    def left(offset: float) -> float:
        return sum(np.square(r.without([(peak + offset) / size])).sum() for r in records)

    frequency = float(peak + minimize_scalar(left, bounds=(-1, 1)).x) / size
    around = np.sum([record.power(record.without([frequency]), size) for record in records], 0)
    if power[peak] < _PROMINENCE * around[max(peak - width, 0) : peak + width].mean():
        return None
    for record in records:
        record.remove([frequency])
    return frequency


def _residual(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    gram = design.T @ design
    return values - design @ np.linalg.solve(gram + 1e-6 * np.eye(len(gram)), design.T @ values)
