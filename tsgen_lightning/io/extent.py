"""Where a table starts and ends: at its first and its last row that has a time.

Titles, units, totals and footers lie outside, whatever they say. Inside, only empty rows, repeated
headers and `#` remarks are dropped, and any other row that does not fit is an error.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.header import SAMPLE_ROWS, filled_width, is_value
from tsgen_lightning.io.raw import RawTable, counted, is_text, match_column

MOST_SUMMARIES = 12
"""Rows of numbers that may lie outside, as totals and means do. More are data without times."""
_SPELLED_DATE = re.compile(
    r"(?i)([a-z]{3,9},? )?(\d+[a-z]{0,2}\W*)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"[a-z]*\W*\d|\d+[-/.]\d+[-/.]\d"
)


def cut_to_table(
    raw: RawTable,
    times: Sequence[str],
    above: Sequence[Sequence[str]] = (),
    ragged: Mapping[int, list[str]] | None = None,
    header: Sequence[str] = (),
) -> RawTable:
    """Drop the rows that are not data, and note them.

    Args:
        raw: The rows below the header.
        times: Names of the time column. Without one, every row of the table's width is inside.
        above: The rows above the header.
        ragged: By line, the rows that are not in `raw` because they have another width.
        header: The names of the cells of such rows.
    """
    _drop_inside(raw)
    time = next(filter(None, (match_column(name, [*raw.columns]) for name in times)), None)
    is_time = _time_test(raw.columns[time]) if time and is_text(raw.columns[time]) else None
    top: list[list[str]] = []
    bottom: list[list[str]] = []
    remarks: list[list[str]] = []
    if time and is_time:
        top = _margin(raw, time, is_time, range(len(raw)), summaries=False)
        bottom = _margin(raw, time, is_time, range(len(raw))[::-1], summaries=True)[::-1]
        inside = np.zeros(len(raw), bool)
        inside[len(top) : len(raw) - len(bottom)] = True
        marked = [i for i in _marked_rows(raw, inside) if not is_time(_cell(raw, time, i))]
        remarks, inside[marked] = [_row(raw, index) for index in marked], False
        if not inside.all():
            raw.keep(inside)

    first, last = raw.places.lines[[0, -1]] if len(raw) else (0, np.inf)
    at = next((i for i, name in enumerate(header) if name.strip() == time), None)
    for line, cells in (ragged or {}).items():
        if at is not None and is_time:
            is_data = is_time(cells[at]) if at < len(cells) else is_value(cells[0])
        else:
            is_data = any(map(is_value, cells)) or (filled_width(cells) > 1 and ":" not in cells[0])
        if cells[0].startswith("#"):
            remarks.append(cells)
        elif is_data or first < line < last:
            raise InputError(
                f"{raw.source}, line {line} has {counted(len(cells), 'cell')} where the table "
                f"has {filled_width(header)}: {_quote(raw, cells)}."
            )
        else:
            (top if line < first else bottom).append(cells)
    top = [list(row) for row in above if filled_width(row)] + top
    for where, dropped in (("above", top), ("below", bottom), ("inside", remarks)):
        if dropped:
            raw.notes.append(
                f"Skipped {counted(len(dropped), raw.places.unit)} {where} the table in "
                f"{raw.source}: {_quote(raw, dropped[0])}{' and so on' * (len(dropped) > 1)}."
            )
    return raw


def _quote(raw: RawTable, cells: Sequence[str]) -> str:
    return repr((raw.delimiter or ",").join(cells[: filled_width(cells)])[:80])


def _cell(raw: RawTable, name: str, index: int) -> str:
    cell = raw.columns[name][index].as_py()
    return "" if cell is None else str(cell)


def _row(raw: RawTable, index: int) -> list[str]:
    return [_cell(raw, name, index) for name in raw.columns]


def _marked_rows(raw: RawTable, among: np.ndarray) -> list[int]:
    """The rows that begin with #, unless they are so many that these are labels."""
    first = next(iter(raw.columns.values()))
    marked = is_text(first) and pc.starts_with(first, "#").fill_null(False).to_numpy()
    rows = np.flatnonzero(among & marked)
    return rows.tolist() if 2 * len(rows) < len(raw) else []


def _drop_inside(raw: RawTable) -> None:
    empty = raw.empty_rows()
    if len(raw.columns) == 1:  # there, an empty row between values is a missing value
        empty = np.logical_and.accumulate(empty) | np.logical_and.accumulate(empty[::-1])[::-1]
    raw.empty_lines = raw.places.lines[empty]
    raw.drop(empty, "empty row")
    repeated = np.full(len(raw), len(raw.columns) > 1)
    for name, cells in raw.columns.items():
        if not repeated.any() or not is_text(cells):
            return
        repeated &= pc.equal(cells, name).fill_null(False).to_numpy()
    raw.drop(repeated, "repeated header")


def _shape(cell: str) -> tuple[bool, ...]:
    """Which of a cell's first three runs of digits or letters are digits."""
    return tuple(run.isdigit() for run in re.findall(r"\d+|[^\W\d_]+", cell)[:3])


def _time_test(cells: pa.ChunkedArray) -> Callable[[str], bool] | None:
    """Whether a cell is meant as a time, though it may be a wrong one; None if hardly any is."""
    middle = cells[max(0, len(cells) - SAMPLE_ROWS) // 2 :][:SAMPLE_ROWS].fill_null("").to_pylist()
    shapes = Counter(shape for shape in map(_shape, middle) if any(shape))
    if not shapes:
        return None
    usual = max(shapes, key=lambda shape: (shapes[shape], len(shape)))
    return lambda cell: (
        is_value(cell) or _shape(cell) == usual or bool(_SPELLED_DATE.match(cell.strip()))
    )


def _margin(
    raw: RawTable, time: str, is_time: Callable[[str], bool], inward: range, summaries: bool
) -> list[list[str]]:
    """The rows from one end up to the first with a time. Only `summaries` may be bare numbers."""
    rows: list[list[str]] = []
    numeric = 0
    for index in inward[:SAMPLE_ROWS]:
        stamp = _cell(raw, time, index)
        if is_time(stamp):
            return rows
        row = _row(raw, index)
        has_values = any(map(is_value, row))
        numeric += has_values
        if numeric > MOST_SUMMARIES or (has_values and not summaries and not stamp.strip()):
            break
        rows.append(row)
    return []
