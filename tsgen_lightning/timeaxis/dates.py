"""Text to wall-clock times and offsets, both in microseconds."""

import re
from dataclasses import dataclass
from datetime import date, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.raw import matches

SECOND = 1_000_000
MINUTE, HOUR, DAY, WEEK = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND, 604_800 * SECOND
ORDERS = ("dmy", "mdy", "ymd")
NO_OFFSET = np.iinfo(np.int64).min

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_CLOCK = (
    r"(?:(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,](?P<part>\d+))?)?)?"
    r" ?(?P<half>[ap]m)? ?(?P<utc>z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?::(?P<seconds>\d\d))?)?)?"
)
_WORD = r"\d{1,4}|[a-z]{3,9}"
_STAMP = (
    rf"^(?P<a>{_WORD})(?P<mark>[-/. ]) ?(?P<b>{_WORD})[-/., ]+(?P<c>\d{{1,4}})"
    rf"(?:(?:t|[ ,_:-]+){_CLOCK})?$"
)
_REWRITES = [
    (r"[\s\x{a0}\x{202f}]+", " "),
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(\d)(?:st|nd|rd|th)\b", r"\1"),
    (r"^(\S+) (\d\d)(\d\d) ?(z|utc|gmt)$", r"\1 \2:\3 \4"),
    (r"^(\d{4})(\d\d)(\d\d)($|[t _:]|\d\d)", r"\1-\2-\3 \4"),
    (r"^(\d{4}-\d\d-\d\d)[t _:]+(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (r"^(\d{4}-\d\d-\d\d)[t _:]+(\d\d)(\d\d)", r"\1 \2:\3"),
    (r"^(\d{4}-\d\d-\d\d)[t _]+", r"\1 "),
    (r"^(\d{4})(?:(?:[-/]|[- ]?m)(\d\d?)|(\d\d)|[-/ ]([a-z]{3,9}))$", r"\1-\2\3\4-01"),
    (r"^(\d\d?|[a-z]{3,9})[-/. ](\d{4})$", r"\2-\1-01"),
    (r"^([a-z]{3})-(\d\d)$", r"01 \1 \2"),
    (r"^q([1-4])[- ]?(\d{4})$", r"\2q\1"),
    *((rf"^(\d{{4}})[- ]?q{q + 1}$", rf"\1-{3 * q + 1}-01") for q in range(4)),
]


@dataclass(frozen=True)
class Reading:
    """One way to read some texts as times."""

    wall: np.ndarray
    offset: np.ndarray
    """NO_OFFSET where the text gives none."""
    valid: np.ndarray
    order: str = "ymd"


def find_zone(name: str) -> tzinfo:
    if found := re.fullmatch(r"(?:UTC)?([+-])([01]?\d)(?::?([0-5]\d))?", name):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return timezone(-offset if found[1] == "-" else offset)
    try:
        return ZoneInfo("UTC" if name.upper() == "UTC" else name)
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"The time zone {name!r} is unknown. Use a name like Europe/Zurich, or +01:00."
        ) from None


def offset_name(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // MINUTE, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"


def as_index(micros: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.asarray(micros, np.int64).view("M8[us]"))


def to_wall(instants: np.ndarray, zone: str | None) -> np.ndarray:
    if zone is None:
        return instants
    return as_index(instants).tz_localize("UTC").tz_convert(find_zone(zone)).tz_localize(None).asi8


def to_instants(wall: np.ndarray, zone: str | None, *, first: bool = True) -> np.ndarray:
    """Of a time that the clocks show twice, take the `first`; move a skipped one forward."""
    if zone is None:
        return wall
    summer = np.full(len(wall), first)
    return as_index(wall).tz_localize(find_zone(zone), summer, "shift_forward").asi8


def month_of(wall: np.ndarray) -> np.ndarray:
    """Months since January 1970."""
    return wall.view("M8[us]").astype("M8[M]").view(np.int64)


def month_start(months: np.ndarray) -> np.ndarray:
    return months.astype(np.int64).view("M8[M]").astype("M8[us]").view(np.int64)


def compose(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Midnight of each date, and whether that date exists."""
    months = (np.clip(year, 0, 9999) - 1970) * 12 + np.clip(month, 0, 13) - 1
    wall = month_start(months) + (np.clip(day, 0, 32) - 1) * DAY
    valid = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12)
    return wall, valid & (month_of(wall) == months)


def read_dates(texts: pa.Array, order: str | None = None) -> list[Reading]:
    """The readings that fit most of the texts: several if the order of day and month is open."""
    try:
        wall = texts.cast(pa.timestamp("us")).cast(pa.int64()).to_numpy()
        return [Reading(wall, np.full(len(wall), NO_OFFSET), np.ones(len(wall), bool))]
    except pa.ArrowInvalid:
        pass
    texts = pc.utf8_lower(texts)
    if matches(texts, r"\d{4}-?w\d\d").all():
        texts = pa.array([_monday(text) for text in texts.to_pylist()])
    for pattern, replacement in _REWRITES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    parts = pc.extract_regex(pc.utf8_trim_whitespace(texts), _STAMP)
    clock, offset, timely = _read_clock(parts)
    fields = {key: _field(parts, key) for key in "abc"}
    numbers = {key: _integers(field) for key, field in fields.items()}
    named = {key: matches(field, "[a-z]+") for key, field in fields.items()}
    digits = {key: pc.utf8_length(field).to_numpy() for key, field in fields.items()}
    year_first = (digits["a"] == 4) & ~named["a"]

    readings = []
    for tried in [order] if order else ORDERS:
        layouts = [year_first | (tried == "ymd") & ~named["b"], named["a"], named["b"]]
        keys = [("a", "b", "c"), ("c", "a", "b"), ("c", "b", "a")]
        other = keys[1] if tried == "mdy" else keys[2]
        year, month, day = (
            np.select(layouts, [numbers[key[i]] for key in keys], numbers[other[i]])
            for i in range(3)
        )
        short = ~year_first & (digits["c"] <= 2)
        year = np.where(short, _full_years(year, short), year)
        wall, valid = compose(year, month, day)
        readings.append(Reading(wall + clock, offset, valid & timely, tried))
    return _plausible(readings, set(pc.unique(_field(parts, "mark")).to_pylist()))


def _plausible(readings: list[Reading], marks: set[str]) -> list[Reading]:
    most = max(reading.valid.sum() for reading in readings)
    best: list[Reading] = []
    for reading in readings:
        if reading.valid.sum() == most and not any((reading.wall == b.wall).all() for b in best):
            best.append(reading)
    if marks == {"."} and best[0].order == "dmy":  # 04.03.2021 is never month-first
        best = [reading for reading in best if reading.order != "mdy"]
    if len(best) > 1 and best[-1].order == "ymd" and marks != {"-"}:
        shorter = np.ptp(best[-1].wall) < np.ptp(best[0].wall)
        return best if shorter else best[:-1]  # 21/03/04 is rare, so it needs some evidence
    return best


def _monday(week: str) -> str:
    try:
        return date.fromisocalendar(int(week[:4]), int(week[-2:]), 1).isoformat()
    except ValueError:
        return week


def _full_years(year: np.ndarray, short: np.ndarray) -> np.ndarray:
    """Two-digit years lie in 1969 to 2068, unless a record runs through that boundary."""
    pivot, present = 69, set(np.unique(year[short]).tolist())
    while pivot in present and pivot - 1 in present:
        pivot -= 1
    return year + np.where(year < pivot, 2000, 1900)


def read_clocks(texts: pa.Array) -> Reading:
    """Times of day: 18, 1800, 1800 UTC, 18:00, 18.00.00 or 6:00 PM."""
    texts = pc.replace_substring_regex(pc.utf8_lower(texts), r"^(\d+)\.0$", r"\1")
    bare = pc.extract_regex(texts, r"^(?P<digits>\d+)(?P<zone> ?(?:z|utc|gmt)?(?:[+-][\d:]+)?)$")
    digits = _field(bare, "digits")
    if not bare.null_count and (longest := pc.max(pc.utf8_length(digits)).as_py()) > 2:
        padded = pc.utf8_lpad(digits, 4 if longest <= 4 else 6, "0")
        clocks = pc.utf8_rtrim(pc.replace_substring_regex(padded, r"(\d\d)", r"\1:"), ":")
        texts = pc.binary_join_element_wise(clocks, _field(bare, "zone"), "")
    parts = pc.extract_regex(texts, f"^{_CLOCK}$")
    clock, offset, valid = _read_clock(parts)
    return Reading(clock, offset, valid & ~matches(texts, ""))


def _read_clock(parts: pa.StructArray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    hour, minute, second, hours, minutes, seconds = (
        _integers(_field(parts, key))
        for key in ("hour", "minute", "second", "hours", "minutes", "seconds")
    )
    part = _integers(pc.utf8_slice_codeunits(pc.utf8_rpad(_field(parts, "part"), 6, "0"), 0, 6))
    morning, afternoon = (matches(_field(parts, "half"), half) for half in ("am", "pm"))
    valid = parts.is_valid().to_numpy(zero_copy_only=False) & (minute < 60) & (second <= 60)
    valid &= (hour <= np.where(morning | afternoon, 12, 24)) & (hours < 24)
    hour = np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour)
    sign = _field(parts, "sign")
    offset = (hours * HOUR + minutes * MINUTE + seconds * SECOND) * (1 - 2 * matches(sign, "-"))
    zoned = matches(sign, ".") | matches(_field(parts, "utc"), ".+")
    clock = hour * HOUR + minute * MINUTE + second * SECOND + part
    return clock, np.where(zoned, offset, NO_OFFSET), valid


def _field(parts: pa.StructArray, key: str) -> pa.Array:
    return pc.struct_field(parts, key).fill_null("")


def _integers(texts: pa.Array) -> np.ndarray:
    """Digits and the names of months as numbers; anything else is 0."""
    months = pc.index_in(pc.utf8_slice_codeunits(texts, 0, 3), pa.array(["", *_MONTHS]))
    digits = pc.if_else(pc.utf8_is_digit(texts), texts, "0").cast(pa.int64())
    return digits.to_numpy() + months.fill_null(0).to_numpy()


def read_formatted(texts: pa.Array, pattern: str) -> Reading:
    """Read by a strptime pattern. A week without a weekday is its first day."""
    cells, zoned = pd.Index(texts.to_pandas()), "%z" in pattern or "%Z" in pattern
    form = pattern
    if re.search("%[VWU]", pattern) and not re.search("%[aAuwdj]", pattern):
        cells, form = cells + (" 0" if "%U" in pattern else " 1"), f"{pattern} %w"
    if "%V" in pattern:  # ISO weeks have years of their own
        form = form.replace("%Y", "%G")
    try:
        times = pd.to_datetime(cells, format=form, errors="coerce", utc=zoned).as_unit("us")
    except (ValueError, re.error) as error:
        raise InputError(f"`time_format` {pattern!r} cannot be used: {error}") from None
    offset = np.full(len(times), 0 if zoned else NO_OFFSET)
    if zoned:
        clocks = pc.replace_substring_regex(texts, r"^.*([+-]\d\d:?\d\d)$", r"0\1")
        written = read_clocks(clocks).offset
        offset = np.where(written == NO_OFFSET, 0, written)
    return Reading(times.asi8 + (offset if zoned else 0), offset, ~times.isna())
