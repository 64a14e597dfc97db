"""Fits the sketch's stochastic seasonality to the training rows."""

import numpy as np

from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.series.measuring import wandering_cycle
from tsgen_lightning.series.seasonal import amplitudes_of, fit_seasonal
from tsgen_lightning.timeaxis.calendar import DAY_SECONDS, YEAR_SECONDS
from tsgen_lightning.training.record import Record

_FEWEST_CYCLES = 2


def fit_seasonality(
    record: Record, anomalies: np.ndarray, covariances: np.ndarray
) -> tuple[int, np.ndarray] | None:
    """The period and the variances, if some cycle fits twice into the anomalies' `covariances`."""
    spec, lags = record.windows.spec, len(covariances)
    unit_root, known = np.array(spec.unit_root), _shortest_cycle(spec)
    period = known or wandering_cycle(covariances[:, ~unit_root], spec.window)
    if period <= 2 or lags < _FEWEST_CYCLES * period:
        return None
    # A unit root is measured in its steps, or its slope would pass for a wave.
    steady = anomalies.copy()
    steady[..., unit_root] = np.diff(anomalies[..., unit_root], axis=1, prepend=np.nan)
    found = amplitudes_of(steady, period, record.origins)
    if known:  # no condition tells the phase of a wandering cycle
        found = _unexplained(record, found, period)
    variances = fit_seasonal(found, lags // period, not record.by_series)
    order = np.arange(1, variances.shape[1] + 1).clip(max=period // 2)[:, None]
    return period, variances / np.where(unit_root, 2 * np.sin(np.pi * order / period), 1) ** 2


def _shortest_cycle(spec: SeriesSpec) -> int:
    """In steps, or 0 without any. The ordinary levels cover a year of days."""
    axis, seconds = spec.axis, spec.axis.seconds or 1
    day = len(axis.slots) or DAY_SECONDS / seconds
    steps = {"hour": day, "weekday": day * (len(axis.weekdays) or 7)}
    if seconds > DAY_SECONDS:
        steps["day_of_year"] = YEAR_SECONDS / seconds
    periods = [steps[name] for name in spec.calendar if name in steps]
    return round(min(periods or [1 / turns for turns in spec.steady_cycles], default=0))


def _unexplained(record: Record, amplitudes: np.ndarray, period: int) -> np.ndarray:
    """Less what the conditions at each cycle's middle predict."""
    cycle, phase = np.divmod(record.step, period)
    rows = np.flatnonzero((phase == period // 2) & (cycle < amplitudes.shape[1]))
    left, places = np.full_like(amplitudes, np.nan), (record.owner[rows], cycle[rows])
    own = amplitudes[places]
    if len(rows):
        left[places] = record.unexplained(own.reshape(len(rows), -1), rows).reshape(own.shape)
    return left
