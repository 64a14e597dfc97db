"""How much there is and how it varies in time: totals, swings, drift and memory."""

import calendar
from collections.abc import Iterator

import numpy as np

from tsgen_lightning.metrics.whole.jackknife import (
    Contrast,
    Estimate,
    Formula,
    itemised,
    ratio,
    worst,
)
from tsgen_lightning.metrics.whole.records import mean_by
from tsgen_lightning.metrics.whole.signals import Periods, Signal, Signals
from tsgen_lightning.timeaxis.calendar import DAY_SECONDS

_MEAN, _MONTH, _DRIFT = 0.15, 0.2, 0.2
"""The gaps that matter, as shares of an amount's mean, or else of the standard deviation."""
_FEWEST_DAYS = 18
"""Of a month, for its mean to be compared: about its working days."""
_SHARE = 0.15
"""Of the readings, on the wrong side of a real quantile."""
_SWING = np.log(4 / 3)
"""A third too wide, or a quarter too narrow."""
_MEMORY = 0.25
"""In correlation."""
_VOLATILITY = np.log(1.25)
"""In the standard deviation of log volatility, whose square the tails of a price grow with."""
_NEGLIGIBLE = 0.02
"""Of the standard deviation. It is added to sizes, so that ratios of trifles stay near 1."""


def total_gaps(signals: Signals) -> Iterator[Contrast]:
    """The mean, overall and in each month, and the shares below three quantiles."""
    real, study = signals.real, signals.study
    means = [s.estimate(s.less_cycles_of(real)) for s in signals.both]
    yield from signals.contrast("The mean of {}", means, _MEAN * signals.unit)
    if "day_of_year" in study.cycles:
        yield from worst([*_months(signals)])
    if signals.kind != "code":
        found = []
        for limit in np.unique(np.quantile(real.values, [0.1, 0.5, 0.9])):
            # Halfway to the next real value, so that finer rounding is no fault.
            above = real.values[real.values > limit]
            edge = (limit + above.min()) / 2 if len(above) else limit
            shares = [s.estimate(1.0 * (s.values <= edge)) for s in signals.both]
            what = f"The share of {{}} up to {limit:.{3 if study.protected else 5}g}"
            found += signals.contrast(what, shares, _SHARE, "share")
        yield from worst(found)


def _months(signals: Signals) -> Iterator[Contrast]:
    """Other series have other levels, so their months are also compared with their own year."""

    def against_year(total: np.ndarray, count: np.ndarray) -> np.ndarray:
        year = np.nansum(total / count, -1, keepdims=True) / (count > 0).sum(-1, keepdims=True)
        if signals.is_amount:
            return total / count / year * signals.mean
        return total / count - year + signals.mean

    months = [s.side.calendar("month")[s.rows] - 1 for s in signals.both]
    covered = np.minimum(*map(_days_by_month, signals.both)) >= _FEWEST_DAYS
    ways: dict[str, Formula] = {"": ratio}
    if not signals.study.paired:
        ways[", with the year's mean set right,"] = against_year
    for remark, formula in ways.items():
        found = [
            signal.estimate(signal.values, formula=formula, item=month, items=12)
            for signal, month in zip(signals.both, months, strict=True)
        ]
        own = np.minimum(found[0].value, signals.deviation) * signals.is_amount
        whats = [
            f"The mean of {signals.label} in {name}{remark}" for name in calendar.month_name[1:]
        ]
        practical = _MONTH * np.maximum(signals.unit, own) * covered
        yield from itemised(signals.column, whats, found, practical)


def _days_by_month(signal: Signal) -> np.ndarray:
    """(month,): the time that it covers, in days."""
    side = signal.side
    months = side.times.month.to_numpy()[np.bincount(side.moment, minlength=len(side.distinct)) > 0]
    return np.bincount(months - 1, minlength=12) * (side.records.axis.seconds or 0) / DAY_SECONDS


def swing_gaps(signals: Signals) -> Iterator[Contrast]:
    """How far the mean of a day, a month and a year strays from normal."""
    floor = _NEGLIGIBLE * signals.deviation

    def size(total: np.ndarray, count: np.ndarray) -> np.ndarray:
        return np.log(total / count + floor)

    if signals.kind == "change":
        found = [s.estimate(abs(s.anomalies), formula=size) for s in signals.both]
        yield from signals.contrast("The usual size of {} in one step", found, _SWING, "log", floor)
    for scale in signals.study.scales_of_anomalies(4):
        found = []
        for signal in signals.both:
            periods = signal.periods(scale)
            swings = abs(periods.mean(signal.anomalies))
            found.append(signal.side.estimate(periods.rows, [swings], size))
        what = f"The usual swing of {{}} from one {scale.name} to another"
        yield from signals.contrast(what, found, _SWING, "log", floor)


def drift_gaps(signals: Signals) -> Iterator[Contrast]:
    """The mean in the last quarter of each series less that in the first."""
    study, found = signals.study, []
    if study.events:
        return
    both = signals.levelled()
    for signal in both:
        side, rest = signal.side, signal.less_cycles_of(both[0])
        progress, within = side.progress[signal.rows], signal.run
        if side is study.generated:  # a long run must hold its level to the end
            progress = side.records.ages[signal.rows] / side.records.spans[signal.series]
            within = signal.series
        rest = rest - mean_by(within, rest)[within]
        early, late = progress < 0.25, progress >= 0.75
        terms = (rest * late, late, rest * early, early)
        found.append(signal.estimate(*terms, formula=lambda a, m, b, n, _: a / m - b / n))
    what = "The drift of {} from the first quarter of a series to the last"
    for contrast in signals.contrast(what, found, _DRIFT * signals.unit):
        continued = abs(contrast.real) * max(study.longer - 1, 0)  # a real trend may go on
        yield contrast._replace(chance=contrast.chance + continued)


def memory_gaps(signals: Signals) -> Iterator[Contrast]:
    """How much a period is like the next, in its mean and in the size of its changes."""
    sizes = [_sizes(signal, signals.kind) for signal in signals.both]
    floor = 0.1 * sizes[0].mean() + 1e-9 * signals.deviation
    for scale in signals.study.scales_of_anomalies(8):
        means, volatilities, ranges = [], [], []
        for signal, size in zip(signals.both, sizes, strict=True):
            periods = signal.periods(scale)
            means.append(_likeness(signal, periods, periods.mean(signal.anomalies)))
            volatility = np.log(periods.mean(size) + floor)
            volatilities.append(_likeness(signal, periods, volatility))
            squares = (volatility - mean_by(periods.run, volatility)[periods.run]) ** 2 + 1e-3
            ranges.append(
                signal.side.estimate(periods.rows, [squares], lambda a, n: np.log(a / n) / 2)
            )
        between = f"between one {scale.name} and the next"
        yield from signals.contrast(f"The correlation of {{}} {between}", means, _MEMORY)
        what = f"The correlation of the volatility of {{}} {between}"
        if scale.name != "year":  # over years, the size of steps is that of the instruments
            yield from signals.contrast(what, volatilities, _MEMORY)
        if signals.kind == "change":
            what = f"The swing in the volatility of {{}} from one {scale.name} to another"
            for contrast in signals.contrast(what, ranges, _VOLATILITY, "log"):
                yield contrast._replace(is_share=True)


def _sizes(signal: Signal, kind: str) -> np.ndarray:
    if kind == "change":
        return abs(signal.values)
    steps = abs(np.diff(signal.values, prepend=signal.values[0]))
    return np.where(np.diff(signal.run, prepend=-1) == 0, steps, 0)


def _likeness(signal: Signal, periods: Periods, values: np.ndarray) -> Estimate:
    """Lag-1 autocorrelation about each run's mean, with all runs alike and outliers damped."""
    values = values - mean_by(periods.run, values)[periods.run]
    spread = np.sqrt(mean_by(periods.run, values**2))
    values = np.tanh(values / (2 * spread[periods.run] + 0.2 * np.nanmean(spread) + 1e-300))
    next_to = np.flatnonzero((np.diff(periods.run) == 0) & (np.diff(periods.number) == 1))
    one, other = values[next_to], values[next_to + 1]
    terms = [one * other, (one**2 + other**2) / 2]
    return signal.side.estimate(periods.rows[next_to], terms, lambda a, b, _: a / b)
