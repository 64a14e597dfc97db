"""The time columns of a raw table, as one number per row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import RawTable, distinct, first_row, matches
from tsgen_lightning.timeaxis import dates, periods
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.dates import DAY, HOUR, MINUTE, NO_OFFSET, SECOND, Reading
from tsgen_lightning.timeaxis.spread import from_parts, read_joined, whole_numbers

_EPOCH_UNITS = {"s": SECOND, "ms": 1000, "us": 1, "ns": 0.001}
_EARLIEST, _LATEST = np.array(["0001-01-01", "9999-12-31"], "M8[us]").view(np.int64)
_NUMBER = r"[+-]?\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?"
_COMPACT = r"(?:1[7-9]|2[01])\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d(?:[0-2]\d(?:[0-5]\d){0,2})?)?"


@dataclass(frozen=True)
class Stamps:
    """Microseconds since 1970 (UTC if there is a zone), or plain numbers times 10**decimals."""

    values: np.ndarray
    dated: bool = True
    zone: str | None = None
    decimals: int = 0


def read_stamps(
    raw: RawTable, names: Sequence[str], layout: Layout, series: np.ndarray, axis: TimeAxis | None
) -> Stamps:
    """Read the time of each row; with `axis`, in that axis's zone and kind."""
    first, cells = names[0], raw.columns[names[0]]
    zone = axis.zone if axis else layout.timezone
    if pa.types.is_timestamp(cells.type):
        if cells.null_count:
            raise raw.bad_cell(int(np.argmax(cells.is_null().to_numpy())), first, "is not a time.")
        wall = cells.cast(pa.timestamp("us", cells.type.tz), safe=False).cast(pa.int64()).to_numpy()
        if (wrong := (wall < _EARLIEST) | (wall > _LATEST)).any():
            where = raw.places.where(int(np.argmax(wrong)))
            raise InputError(f"{where}, column {first!r}: the time is outside the years 1 to 9999.")
        offset = None
        if cells.type.tz:
            instants, wall = wall, dates.to_wall(wall, cells.type.tz)
            offset, zone = wall - instants, zone if axis else zone or cells.type.tz
    elif joined := read_joined(raw, names, layout.time_format):
        whole, codes = joined
        wall, offset, names = whole.wall[codes], _offsets(raw, first, whole, codes), [first]
    else:
        texts, codes = _starts(raw, first)
        if len(names) > 1 and matches(texts, r"\d{4}").all():
            wall, used = from_parts(raw, names)
            offset, names = None, [first, *names[used:]]
        else:
            reading = _read_column(raw, names, texts, codes, layout, axis)
            if isinstance(reading, Stamps):
                if len(names) > 1:
                    remedy = "List the date first in `time`, or give all in `time_format`."
                    raise raw.bad_cell(0, first, f"is not a date. {remedy}")
                return reading
            wall, offset = reading.wall[codes], _offsets(raw, first, reading, codes)
    if len(names) == 2:
        texts, codes = _starts(raw, names[1])
        reading = dates.read_clocks(texts)
        if not reading.valid.all():
            raise raw.bad_cell(first_row(~reading.valid, codes), names[1], "is not a time of day.")
        wall = wall + reading.wall[codes]
        offset = _offsets(raw, names[1], reading, codes) if offset is None else offset
    else:
        for name, unit in zip(names[1:], (HOUR, MINUTE, SECOND), strict=False):
            wall = wall + unit * whole_numbers(raw, name, 24 if unit == HOUR else 59)
    if axis and not axis.dated:
        raise raw.bad_cell(0, first, "is a date, but the model's steps are numbered.")
    if offset is None:
        return Stamps(_localise(raw, first, wall, zone, series), zone=zone)
    if zone is None and (axis or (np.ptp(offset) and not np.ptp(wall % DAY))):
        raw.notes.append(f"Ignored the offsets in {first!r}, and took its clock times.")
        return Stamps(wall)
    if zone is None:
        zone = dates.offset_name(int(offset.min()))
        if np.ptp(offset):
            raw.notes.append(
                f"The offsets in {first!r} vary, so times are given in {zone}. "
                "Set `timezone` to follow the local clock."
            )
    return Stamps(wall - offset, zone=zone)


def _offsets(raw: RawTable, name: str, reading: Reading, codes: np.ndarray) -> np.ndarray | None:
    bare = reading.offset == NO_OFFSET
    if bare.all():
        return None
    if bare.any():
        raise raw.bad_cell(first_row(bare, codes), name, "has no offset, while other rows have.")
    return reading.offset[codes]


def _starts(raw: RawTable, name: str) -> tuple[pa.Array, np.ndarray]:
    texts, codes = distinct(raw.columns[name])
    if (starts := periods.period_starts(texts)) is None:
        return texts, codes
    raw.notes.append(f"Read the periods in {name!r} by their start.")
    return starts, codes


def _read_column(
    raw: RawTable,
    names: Sequence[str],
    texts: pa.Array,
    codes: np.ndarray,
    layout: Layout,
    axis: TimeAxis | None,
) -> Reading | Stamps:
    name, undated = names[0], axis is not None and not axis.dated
    order = layout.time_format if layout.time_format in dates.ORDERS else None
    pattern = None if order else layout.time_format
    numbers = matches(texts, _NUMBER)
    compact = not pattern and not undated and matches(texts, _COMPACT).mean() > 0.9
    if pattern and pattern not in (*_EPOCH_UNITS, "excel", "number"):
        reading = dates.read_formatted(texts, pattern)
        if reading.valid.all():
            return reading
        if axis is None or reading.valid.any():
            problem = f"does not fit `time_format` {pattern!r}."
            raise raw.bad_cell(first_row(~reading.valid, codes), name, problem)
    elif numbers.mean() > 0.5 and not compact:
        if not numbers.all():
            raise raw.bad_cell(first_row(~numbers, codes), name, "is not a time like the rest.")
        return _read_numbers(raw, name, texts, codes, "number" if undated else pattern, axis)

    readings = dates.read_dates(texts, order)
    if not (valid := readings[0].valid).all():
        problem = "is not a date like the rest."
        if not axis and (form := periods.fitting_format(texts)):
            problem = f"is not a date as it stands. {_offer(form)}."
        elif valid.mean() < 0.5:
            problem = "is not a date. Give its form as `time_format`, such as '%d/%m/%Y %H:%M'."
        raise raw.bad_cell(first_row(~valid, codes), name, problem)
    if len(readings) == 1:
        return readings[0]
    even = [reading for reading in readings if _is_even(reading.wall, len(names) > 1)]
    if len(even) == 1:
        return even[0]
    orders = " or ".join(reading.order for reading in readings)
    remedy = "Write dates as 2030-01-31." if axis else f"Set `time_format` to {orders}."
    row = first_row(readings[0].wall != readings[1].wall, codes)
    raise raw.bad_cell(row, name, f"could have the day or the month first. {remedy}")


def _is_even(wall: np.ndarray, timed: bool) -> bool:
    """Whether the days follow one another without a jump; a long weekend is none."""
    gaps = np.diff(np.unique(wall // DAY))
    if not len(gaps):
        return False
    within_days = timed or len(np.unique(wall)) > len(gaps) + 1
    return bool(gaps.max() <= (4 if within_days else max(4, 1.15 * gaps.min())))


def _read_numbers(
    raw: RawTable,
    name: str,
    texts: pa.Array,
    codes: np.ndarray,
    unit: str | None,
    axis: TimeAxis | None,
) -> Reading | Stamps:
    numbers = pc.replace_substring(texts, ",", ".").cast(pa.float64()).to_numpy()
    low, high, valid = numbers.min(), np.abs(numbers).max(), np.ones(len(numbers), bool)
    if unit is None and np.median(numbers) >= 1e8:
        unit = [*_EPOCH_UNITS][int(np.searchsorted([1e11, 1e14, 1e17], np.median(numbers)))]
        raw.notes.append(f"Read {name!r} as {unit} since 1970; `time_format: number` prevents it.")
    elif unit is None and 20_000 < low <= high < 70_000:
        if not (axis or re.search("(?i)dat", name)):
            problem = "could be an Excel date. Set `time_format` to excel, or to number."
            raise raw.bad_cell(0, name, problem)
        unit = "excel"
        raw.notes.append(f"Read {name!r} as Excel's dates; `time_format: number` prevents it.")
    elif unit is None and low > 10_000 and not axis:
        form = periods.fitting_format(texts)
        if _jumps(numbers) or form in ("%G%V", "%Y%j"):
            offer = _offer(form) if form else "Set `time_format` to its form, such as '%y%m%d'"
            raise raw.bad_cell(0, name, f"could be a date. {offer}, or to number.")
    if unit is None or unit == "number":
        if axis and axis.dated:
            raise raw.bad_cell(0, name, "is not a date. Write dates as 2030-01-31.")
        exact = (d for d in range(9) if np.allclose(numbers, numbers.round(d), 1e-12, 1e-12))
        decimals = axis.decimals if axis else next(exact, 9)
        scaled = numbers * 10**decimals
        wrong = (np.abs(scaled) > 2**60) | (np.abs(scaled - scaled.round()) > 0.2 + (not axis))
        if wrong.any():
            raise raw.bad_cell(first_row(wrong, codes), name, "is not one of the steps.")
        return Stamps(scaled.round().astype(np.int64)[codes], dated=False, decimals=decimals)
    if unit == "excel":
        micros, offset = ((numbers - 25_569) * 86_400).round() * SECOND, NO_OFFSET
    else:
        micros, offset = (numbers * _EPOCH_UNITS[unit]).round(), 0
    if (wrong := (micros < _EARLIEST) | (micros > _LATEST)).any():
        raise raw.bad_cell(first_row(wrong, codes), name, "is outside the years 1 to 9999.")
    return Reading(micros.astype(np.int64), np.full(len(numbers), offset), valid)


def _offer(form: str) -> str:
    return f"Set `time_format` to {form!r}{' for ISO weeks' * ('%V' in form)}"


def _jumps(numbers: np.ndarray) -> bool:
    """Whether whole numbers leap as the digits of a date do at the end of a month."""
    gaps = np.diff(np.unique(numbers))
    return len(gaps) > 0 and not (numbers % 1).any() and bool(gaps.max() >= 70 * gaps.min())


def _localise(
    raw: RawTable, name: str, wall: np.ndarray, zone: str | None, series: np.ndarray
) -> np.ndarray:
    """Clock times to instants. The order of the rows tells the two passes of an hour apart."""
    if zone is None:
        return wall
    instants, later = (dates.to_instants(wall, zone, first=first) for first in (True, False))
    skipped = (dates.to_wall(instants, zone) != wall) & (wall % DAY != 0)
    if skipped.any():
        problem = f"does not exist in {zone}, where the clocks skip it. Check `timezone`."
        raise raw.bad_cell(int(np.argmax(skipped)), name, problem)
    twice = np.flatnonzero(instants != later)
    if not len(twice):
        return instants
    if (np.diff(wall) < 0).sum() > (np.diff(wall) > 0).sum():
        twice = twice[::-1]
    instants = instants.copy()
    latest: dict[tuple[int, int], int] = {}
    for row in twice:
        night = (series[row], wall[row] // DAY)
        if instants[row] <= latest.get(night, NO_OFFSET):
            instants[row] = later[row]
        latest[night] = instants[row]
    return instants


def looks_dated(cells: pa.ChunkedArray) -> bool:
    if pa.types.is_timestamp(cells.type):
        return True
    texts, _ = distinct(cells[:1000])
    texts = texts.filter(~matches(texts, ""))
    return len(texts) > 0 and bool(dates.read_dates(texts)[0].valid.mean() > 0.9)
