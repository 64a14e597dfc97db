"""Finding the header among a table's first rows, and naming the columns by it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from statistics import median_high

import numpy as np
import pyarrow as pa

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.raw import (
    Places,
    RawTable,
    fold,
    free_name,
    is_blank,
)

SAMPLE_ROWS = 200
_HEADER_ROWS = 4
"""Three levels of names, and the row in which pandas names the index."""
_DATE = re.compile(r"\d{4}-\d\d|\d+[-/.]\d+[-/.]\d\d")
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
    plain = [i for i in filled if not rows[i][0].startswith("#")]
    plain = plain if len(plain) > 1 else filled
    bulk = [rows[i] for i in plain[len(plain) // 2 :]]
    usual = median_high(map(filled_width, bulk))
    known = {fold(name) for name in wanted}
    hits = {i: len(known & {fold(cell) for cell in rows[i]}) for i in filled}
    best = max(filled, key=lambda i: (hits[i], hits[i] and filled_width(rows[i]) >= usual))
    if hits[best] and (best == filled[0] or filled_width(rows[best]) >= usual):
        return best, True

    widths = {*map(len, bulk), *map(filled_width, bulk)}
    preamble = [  # a keyword and its values, as many as it needs
        i
        for i in filled
        if not (widths & {len(rows[i]), filled_width(rows[i])} or is_value(rows[i][0]))
        and any(map(is_value, rows[i]))
    ]
    full = [i for i in filled if filled_width(rows[i]) >= usual and i not in preamble]
    start = next((i for i in full if not _is_remark(rows, i, full)), full[0])
    row, below = rows[start], next((rows[i] for i in full if i > start), [])
    if not any(map(is_value, row)) or _names_times(row, below):
        return start, True
    since = max((i for i in preamble if i < start), default=-1)
    above = [i for i in filled if since < i < start and filled_width(rows[i]) > 1]
    if above:  # a header with fewer names than the rows have cells, or one marked as a remark
        names = [i for i in above if not any(map(is_value, rows[i]))]
        return (names[-1] if names else above[0]), bool(names)
    cells = [cell.strip() for cell in row if cell.strip()]
    if all(map(is_value, cells)):
        return start, cells == [str(i) for i in range(len(cells))]
    alike = [*map(is_value, row)] == [*map(is_value, below)]
    return start, not (alike and (is_value(row[0]) or row[0] == below[0]))


def are_years(names: Sequence[str]) -> bool:
    first = int(names[0]) if names and re.fullmatch(r"(18|19|20)\d\d", names[0]) else None
    return first is not None and list(names) == [str(first + i) for i in range(len(names))]


def _names_times(row: list[str], below: list[str]) -> bool:
    """Whether a row is the header of a table with one column per date or year."""
    values = [cell.strip() for cell in row if is_value(cell)]
    dates, dates_below = (sum(bool(_DATE.match(c.strip())) for c in r) for r in (row, below))
    return len(values) > 1 and (are_years(values) or dates > 2 * dates_below + 1)


def complete_names(rows: list[list[str]], start: int, wanted: Sequence[str]) -> list[str]:
    """The header at `start`, with what the rows of words right below it add.

    They tell equal names apart, and a `wanted` name that the header lacks names its column.
    """
    header = list(rows[start])
    absent = {fold(name) for name in wanted} - {fold(name) for name in header}
    for row in rows[start + 1 : start + _HEADER_ROWS]:
        if any(map(is_value, row)) or not any(map(is_value, chain(*rows[start + 1 :]))):
            break
        counts = Counter(name.strip() for name in header if name.strip())
        for i, cell in enumerate(row[: len(header)]):
            if fold(cell) in absent:
                header[i] = cell
            elif counts[header[i].strip()] > 1:
                header[i] = f"{header[i].strip()} {cell.strip()}"
    return header


def _is_remark(rows: list[list[str]], index: int, full: list[int]) -> bool:
    """Whether a row is marked as a remark, or set apart from a later row that has only names."""
    first = rows[index][0].strip()
    if first.startswith(("# ", "sep=")) or first.endswith(":"):
        return True
    later = next((i for i in full if i > index), index)
    apart = any(not filled_width(row) for row in rows[index + 1 : later])
    return apart and not any(map(is_value, rows[later])) and any(map(is_value, rows[full[-1]]))


def name_columns(
    header: Sequence[str],
    cells: Sequence[pa.ChunkedArray],
    places: Places,
    source: str,
    positions: Sequence[int] = (),
) -> RawTable:
    """Pair names with columns. A nameless column is dropped if it is empty or numbers the rows."""
    names = [name.strip() for name in header]
    raw = RawTable({}, places, source)
    positions = positions or range(1, len(names) + 1)
    for position, name, column in zip(positions, names, cells, strict=True):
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
