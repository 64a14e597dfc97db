"""A date that is spread over several columns."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsgen_lightning.io.header import SAMPLE_ROWS
from tsgen_lightning.io.raw import RawTable, distinct, first_row, matches
from tsgen_lightning.timeaxis import dates
from tsgen_lightning.timeaxis.dates import DAY, Reading

_MONTHS, _WEEKS, _DAYS = 12, 53, 366


def read_joined(
    raw: RawTable, names: Sequence[str], pattern: str | None
) -> tuple[Reading, np.ndarray] | None:
    """The reading of the columns' distinct joined cells and each row's index into them, if
    `pattern` is meant for all of the columns and not for the first alone."""
    if len(names) < 2 or not pattern or "%" not in pattern:
        return None
    fields = re.findall("%.", pattern)
    form = " ".join(fields) if len(fields) == len(names) else pattern
    form = re.sub(r"(?<!%)(UTC|GMT)$", "%Z", form)

    def read(rows: int) -> tuple[Reading, np.ndarray]:
        cells = (pc.utf8_trim_whitespace(raw.columns[n][:rows].cast(pa.string())) for n in names)
        texts, codes = distinct(pc.binary_join_element_wise(*cells, " "))
        return dates.read_formatted(texts, form), codes

    if not read(SAMPLE_ROWS)[0].valid.any():
        return None
    reading, codes = read(len(raw))
    if reading.valid.all():
        return reading, codes
    if form.startswith(("%Y %m %d %H", "%Y %j %H")):
        return None  # these are read without a pattern too, and then the hour may be 24
    problem = f"does not fit `time_format` {pattern!r}."
    raise raw.bad_cell(first_row(~reading.valid, codes), names, problem)


def whole_numbers(raw: RawTable, name: str, most: int) -> np.ndarray:
    numbers, codes = _numbers(raw, name)
    if (wrong := numbers > most).any():
        raise raw.bad_cell(first_row(wrong, codes), name, f"is not a whole number up to {most}.")
    return numbers[codes]


def _numbers(raw: RawTable, name: str) -> tuple[np.ndarray, np.ndarray]:
    texts, codes = distinct(raw.columns[name])
    digits = pc.if_else(matches(texts, r"\d{1,4}(\.0)?"), texts, "99999")
    return digits.cast(pa.float64()).to_numpy().astype(np.int64), codes


def from_parts(raw: RawTable, names: Sequence[str]) -> tuple[np.ndarray, int]:
    """Midnights from a year and its month and day, quarter or day; and the columns that took."""
    year, (seen, codes) = whole_numbers(raw, names[0], 9999), _numbers(raw, names[1])
    late = seen[(seen > _MONTHS) & (seen <= _DAYS)]
    if len(late) > 1 and late.max() > _WEEKS:  # a single one is a slip in a month
        day, first = whole_numbers(raw, names[1], _DAYS), np.ones_like(year)
        wall, valid = dates.compose(year, first, first)
        wall, used = wall + (day - 1) * DAY, 2
        valid &= dates.month_of(wall) // _MONTHS == year - 1970
    elif len(late) > 1:
        problem = (
            "could be a week or a day of the year. "
            "Set `time_format` to '%G %V' for ISO weeks, or to '%Y %j' for days."
        )
        raise raw.bad_cell(first_row(np.isin(seen, late), codes), names[:2], problem)
    else:
        if (seen > _DAYS).all():
            problem = "is not a month's number. Give the columns' form as `time_format`: '%Y %b'."
            raise raw.bad_cell(0, names[1], problem)
        month = whole_numbers(raw, names[1], _MONTHS)
        if len(names) == 2 and seen.max() <= 4 and re.match("(?i)q|trim", names[1]):
            month = 3 * month - 2
        day = whole_numbers(raw, names[2], 31) if len(names) > 2 else np.ones_like(year)
        (wall, valid), used = dates.compose(year, month, day), 3
    if not valid.all():
        raise raw.bad_cell(int(np.argmin(valid)), names[:used], "does not make a date.")
    return wall, used
