"""Finding the axis that a table's timestamps lie on."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tsgen_lightning.errors import InputError
from tsgen_lightning.timeaxis import dates
from tsgen_lightning.timeaxis.axis import Kind, TimeAxis
from tsgen_lightning.timeaxis.dates import DAY, HOUR, MINUTE, SECOND, WEEK
from tsgen_lightning.timeaxis.stamps import Stamps

JITTER = 0.2
"""The share of a step by which a timestamp may miss it."""
_MONDAY = 4 * DAY
_LONGEST_CLOSURE = 5
_MOST_CLOSED = 0.1
_ROUND_STEPS = np.array(
    [n * 1000 for n in (1, 2, 4, 5, 8, 10, 20, 25, 40, 50, 100, 125, 200, 250, 500)]
    + [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12, 24, 48, 168, 336)]
)
_RULE_UNITS = {
    "ms": 1000,
    "s|secs?|seconds?": SECOND,
    "min|mins|minutes?": MINUTE,
    "h|hours?": HOUR,
    "d|days?": DAY,
    "w|weeks?": WEEK,
}
_RULE_MONTHS = {"mo|months?": 1, "q|quarters?": 3, "y|years?": 12}


def infer_axis(name: str, stamps: Stamps, moments: np.ndarray, gaps: np.ndarray) -> TimeAxis:
    """The axis that fits best, which the caller still has to check every row against.

    `moments` are the sorted distinct times, and `gaps` the times between a series' rows.
    """
    best, fewest = None, (np.inf, np.inf)
    for axis in _candidates(name, stamps, moments, gaps):
        distance = axis.nearest(moments)[1]
        misses = ((distance > JITTER).sum(), (distance > 0).sum())
        if misses < fewest:
            best, fewest = axis, misses
        if not any(misses):
            break
    assert best is not None
    if fewest[0] == 0 and fewest[1] and not stamps.dated:  # twelfths of a year have no last digit
        fitted = _fit_rate(name, stamps, moments, _usual(gaps))
        if 10 * fitted.nearest(moments)[1].max() < best.nearest(moments)[1].max():
            return fitted
    if fewest[0] == 0:
        return with_opening_times(best, moments)
    if stamps.dated and _usual(gaps) >= DAY:
        return best
    fitted = _fit_rate(name, stamps, moments, _usual(gaps))
    return fitted if fitted.nearest(moments)[1].max() <= JITTER else best


def _typical(gaps: np.ndarray) -> int:
    """A gap of one step, even if most rows are absent."""
    return int(np.quantile(gaps, 0.3, method="lower"))


def _usual(gaps: np.ndarray) -> float:
    typical = _typical(gaps)
    return float(np.median(gaps[(gaps > 0.6 * typical) & (gaps < 1.5 * typical)]))


def _fit_rate(name: str, stamps: Stamps, moments: np.ndarray, usual: float) -> TimeAxis:
    """A step that is no round number: 30 Hz, or a logger whose clock drifts."""
    count = max(1, int(np.round(np.diff(moments) / usual).sum()))
    size = int(np.ptp(moments)) / count
    kind: Kind = "elapsed" if stamps.dated else "number"
    return TimeAxis(name, kind, int(moments[0]), size, stamps.zone, stamps.decimals)


def _candidates(
    name: str, stamps: Stamps, moments: np.ndarray, gaps: np.ndarray
) -> Iterator[TimeAxis]:
    typical, usual = _typical(gaps), _usual(gaps)
    wall = dates.to_wall(moments, stamps.zone)
    clocks: list[tuple[Kind, np.ndarray]] = [("elapsed" if stamps.dated else "number", moments)]
    if stamps.zone:
        clocks.insert(0 if typical >= 23 * HOUR else 1, ("clock", wall))
    if stamps.dated and typical >= 27 * DAY:
        yield _monthly(name, stamps.zone, wall, typical)
    for kind, values in clocks:
        size = int(np.gcd.reduce(np.diff(values))) or typical
        axis = TimeAxis(name, kind, int(values[0]), size, stamps.zone, stamps.decimals)
        few_days = size == DAY and typical < 5 * DAY and with_opening_times(axis, moments).weekdays
        single = gaps == size
        refined = typical <= 12 * size and single.sum() >= 20 and (gaps == typical).mean() > 0.5
        if single.mean() >= 0.25 or few_days or refined:
            yield axis
    sizes = [_mode(gaps), max(1, int(float(f"{usual:.2g}")))]
    if stamps.dated:
        rounded = int(_ROUND_STEPS[np.argmin(np.abs(np.log(_ROUND_STEPS / usual)))])
        sizes = [rounded, sizes[0]] if abs(rounded / usual - 1) < 0.25 else sizes[:1]
    for size in sizes:
        for kind, values in clocks:
            phase = _phase(values, size, stamps.dated)
            origin = phase + (int(values[0]) - phase + size // 2) // size * size
            yield TimeAxis(name, kind, origin, size, stamps.zone, stamps.decimals)


def _mode(values: np.ndarray) -> int:
    counts = pd.Series(values).value_counts()
    return int(counts.index[counts == counts.iloc[0]].min())


def _phase(values: np.ndarray, size: int, dated: bool) -> int:
    """Where within a step the timestamps gather: at a round time, if one is close."""
    phases = values % size
    if (phases == (common := _mode(phases))).mean() > 0.5:
        return common
    centre = np.angle(np.exp(2j * np.pi * phases / size).mean()) / (2 * np.pi) * size
    for unit in [size, *(_ROUND_STEPS[size % _ROUND_STEPS == 0][::-1] if dated else ())]:
        if abs(round(centre / unit) * unit - centre) <= JITTER * size / 2:
            return int(round(centre / unit) * unit)
    return round(centre)


def _monthly(name: str, zone: str | None, wall: np.ndarray, typical: int) -> TimeAxis:
    months = dates.month_of(wall)
    days = (wall - dates.month_start(months)) // DAY
    left = (dates.month_start(months + 1) - wall - 1) // DAY
    day = 30 if (left == 0).sum() >= (days == _mode(days)).sum() else _mode(days)
    size = max(1, round(typical / (30.44 * DAY)))
    within = day * DAY + _mode(wall % DAY)
    return TimeAxis(name, "month", int(months[0]), size, zone, within_month=within)


def with_opening_times(axis: TimeAxis, moments: np.ndarray) -> TimeAxis:
    """Close the weekdays and hours that never have a row, and the holidays of a working week."""
    if axis.kind not in ("elapsed", "clock") or axis.size < SECOND or DAY % axis.size:
        return axis
    wall = dates.to_wall(axis.values(np.unique(axis.nearest(moments)[0])), axis.zone)
    if np.ptp(wall % axis.size) or (np.diff(wall) <= 0).any():
        return axis
    origin = int(wall[0] - (wall[0] - _MONDAY) % WEEK + wall[0] % axis.size)
    per_day = DAY // int(axis.size)
    days, slots = np.divmod((wall - origin) // axis.size, per_day)
    days, slots = np.unique(days), np.unique(slots)
    weekdays, weeks = np.unique(days % 7), len(np.unique(days // 7))

    working_week = weekdays.tolist() == [0, 1, 2, 3, 4] and weeks >= 2
    if not (working_week or (weeks >= 4 and len(days) >= 0.6 * weeks * len(weekdays))):
        weekdays = np.arange(7)
    night = (np.diff(slots, append=slots[0] + per_day).max() - 1) * axis.size
    if night < 2 * HOUR or len(days) < 5 or len(wall) < 0.6 * len(days) * len(slots):
        slots = np.arange(per_day)
    if len(weekdays) == 7 and len(slots) == per_day:
        return axis

    positions = days // 7 * len(weekdays) + np.searchsorted(weekdays, days % 7)
    closed = [
        day
        for before, after in zip(positions[:-1].tolist(), positions[1:].tolist(), strict=True)
        if after - before - 1 <= _LONGEST_CLOSURE
        for day in range(before + 1, after)
    ]
    if len(weekdays) == 7 or len(closed) > max(2, _MOST_CLOSED * len(days)):
        closed = []
    axis = replace(
        axis,
        kind="clock",
        origin=origin,
        weekdays=tuple(weekdays.tolist()),
        slots=tuple(slots.tolist()),
        closed=tuple(closed),
    )
    return replace(axis, skip=int(axis.floor(dates.to_instants(wall[:1], axis.zone))[0]))


def ruled_axis(name: str, stamps: Stamps, first: int, rule: str) -> TimeAxis:
    """The axis that the `resample` option asks for, starting at or before `first`."""
    found = re.fullmatch(r"(\d+\.?\d*)? ?([a-z]*)", str(rule).strip().replace("MS", "mo").lower())
    count, unit = (float(found[1] or 1), found[2]) if found else (0.0, "")
    if not stamps.dated:
        if unit or (size := round(count * 10**stamps.decimals)) < 1:
            raise InputError(f"`resample` is {rule!r}; times are numbers, so it must be one too.")
        return TimeAxis(name, "number", first // size * size, size, decimals=stamps.decimals)
    wall = dates.to_wall(np.array([first]), stamps.zone)
    for pattern, months in _RULE_MONTHS.items():
        if re.fullmatch(pattern, unit) and (size := int(count * months)):
            origin = int(dates.month_of(wall)[0]) // size * size
            return TimeAxis(name, "month", origin, size, stamps.zone)
    for pattern, length in _RULE_UNITS.items():
        if re.fullmatch(pattern, unit) and (size := int(count * length)):
            past = int(wall[0] - _MONDAY) % size
            if size > HOUR:
                return TimeAxis(name, "clock", int(wall[0]) - past, size, stamps.zone)
            return TimeAxis(name, "elapsed", first - past, size, stamps.zone)
    raise InputError(f"`resample` is {rule!r}. Give a step such as 10s, 15min, 1h, 1d, 1w or 1mo.")


def event_axis(name: str, stamps: Stamps, moments: np.ndarray) -> TimeAxis:
    """Its step is the precision of the times, at most a day. It follows the zone's clock."""
    wall = dates.to_wall(moments, stamps.zone)
    size = int(np.gcd.reduce(wall - wall[0], initial=DAY if stamps.dated else 0)) or 1
    kind: Kind = "clock" if stamps.zone else "elapsed" if stamps.dated else "number"
    return TimeAxis(name, kind, int(wall[0]), size, stamps.zone, stamps.decimals)
