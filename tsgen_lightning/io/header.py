"""Finding the header among a table's first rows, and naming the columns by it."""

import re
from collections.abc import Sequence
from statistics import median_high

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.formulas import unescape
from tsgen_lightning.io.raw import (
    Places,
    RawTable,
    counted,
    fold,
    free_name,
    is_blank,
    is_text,
)

SAMPLE_ROWS = 200
_VALUE = re.compile(r"[+-]?[.,]?\d[\d.,:/\-+ TZ]*([eE][+-]?\d+)?")


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, rather than a name."""
    return bool(_VALUE.fullmatch(cell.strip()))


def filled_width(row: Sequence[str]) -> int:
    """The number of cells up to the last filled one."""
    return max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)


def find_header(rows: list[list[str]], wanted: Sequence[str], source: str) -> tuple[int, bool]:
    """The row at which the table starts, and whether that row holds names."""
    filled = [i for i, row in enumerate(rows) if filled_width(row)]
    if not filled:
        raise InputError(f"{source} is empty.")
    usual = median_high(filled_width(rows[i]) for i in filled[len(filled) // 2 :])
    known = {fold(name) for name in wanted}
    hits = {i: len(known & {fold(cell) for cell in rows[i]}) for i in filled}
    best = max(filled, key=lambda i: (hits[i], hits[i] and filled_width(rows[i]) >= usual))
    if hits[best] and (best == filled[0] or filled_width(rows[best]) >= usual):
        return best, True

    full = [i for i in filled if filled_width(rows[i]) >= usual]
    start = next((i for i in full if not _is_remark(rows, i, full)), full[0])
    cells = [cell.strip() for cell in rows[start] if cell.strip()]
    if not any(map(is_value, cells)):
        return start, True
    above = [i for i in filled if i < start and filled_width(rows[i]) > 1]
    if above:  # a header with fewer names than the rows have cells, or one marked as a remark
        names = [i for i in above if not any(map(is_value, rows[i]))]
        return (names[-1] if names else above[0]), bool(names)
    first = int(cells[0]) if re.fullmatch(r"(19|20)\d\d", cells[0]) and len(cells) > 1 else 0
    numbered = cells == [str(first + i) for i in range(len(cells))]
    return start, numbered or not all(map(is_value, cells))


def _is_remark(rows: list[list[str]], index: int, full: list[int]) -> bool:
    """Whether a row is marked as a remark, or set apart from a later row that has only names."""
    first = rows[index][0].strip()
    if first.startswith(("# ", "sep=")) or first.endswith(":"):
        return True
    later = next((i for i in full if i > index), index)
    apart = any(not filled_width(row) for row in rows[index + 1 : later])
    return apart and not any(map(is_value, rows[later])) and any(map(is_value, rows[full[-1]]))


def name_columns(
    header: Sequence[str], cells: Sequence[pa.ChunkedArray], places: Places, source: str
) -> RawTable:
    """Pair names with columns. A nameless column is dropped if it is empty or numbers the rows."""
    names = [name.strip() for name in unescape(pa.array(header, pa.string())).to_pylist()]
    raw = RawTable({}, places, source)
    for position, (name, column) in enumerate(zip(names, cells, strict=True), start=1):
        if not name or re.fullmatch(r"Unnamed: \d+|__index_level_\d+__", name):
            if is_blank(column).all():
                continue
            if position == 1 and len(names) > 1 and _numbers_rows(column):
                raw.notes.append(f"Dropped the nameless column of row numbers of {source}.")
                continue
            name = free_name(f"column_{position}", names)
            raw.notes.append(f"Column {position} of {source} has no name; it is called {name!r}.")
        if name in raw.columns:
            raise InputError(f"{source} has two columns called {name!r}. Rename one.")
        raw.columns[name] = column
    if not raw.columns:
        raise InputError(f"{source} is empty.")
    return raw


def _numbers_rows(column: pa.ChunkedArray) -> bool:
    try:
        numbers = column.filter(pa.array(~is_blank(column))).cast(pa.int64()).to_numpy()
    except pa.ArrowException:
        return False
    return len(np.unique(numbers)) == len(numbers) and numbers.max() < 100 * len(numbers)


def tidy(raw: RawTable, skipped: int) -> RawTable:
    """Drop the rows of a sheet or text file that are not data."""
    if skipped:
        raw.notes.append(f"Skipped {counted(skipped, 'line')} above the table in {raw.source}.")
    empty = raw.empty_rows()
    if len(raw.columns) == 1:  # there, an empty row between values is a missing value
        empty = np.logical_and.accumulate(empty) | np.logical_and.accumulate(empty[::-1])[::-1]
    raw.empty_lines = raw.places.lines[empty]
    raw.drop(empty, "empty row")
    repeated = np.full(len(raw), len(raw.columns) > 1)
    for name, cells in raw.columns.items():
        if not repeated.any() or not is_text(cells):
            return raw
        repeated &= pc.equal(cells, name).fill_null(False).to_numpy()
    raw.drop(repeated, "repeated header")
    return raw


def drop_units(raw: RawTable, time: str) -> None:
    """Drop up to two rows of words between the header and the first timestamp."""
    if not all(map(is_text, raw.columns.values())):
        return
    rows = zip(
        *(cells[:3].fill_null("").to_pylist() for cells in raw.columns.values()), strict=True
    )
    times = raw.columns[time][:3].fill_null("").to_pylist()
    first = next((i for i, cell in enumerate(times) if re.search(r"\d", cell)), 0)
    if first and not any(is_value(cell) for row in list(rows)[:first] for cell in row):
        raw.drop(np.arange(len(raw)) < first, "unit row")
