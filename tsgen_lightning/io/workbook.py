"""One sheet of an Excel workbook, read as columns."""

import warnings
import zipfile
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsgen_lightning import limits
from tsgen_lightning.errors import InputError
from tsgen_lightning.io.extent import cut_to_table
from tsgen_lightning.io.header import SAMPLE_ROWS, complete_names, find_header, name_columns
from tsgen_lightning.io.raw import Places, RawTable, is_text, match_column

_Cells = dict[int, dict[int, object]]
"""By row and then column, both from 0. A sheet is as large as its furthest coloured cell."""
_UNCOMPUTED = "\0formula"
"""No cell can hold this text."""


def read_workbook(
    path: Path,
    wanted: Sequence[str],
    times: Sequence[str],
    sheet: str | None,
    strict: bool,
    needed: Sequence[str] | None,
) -> RawTable:
    """Read `sheet`, or else the visible sheet whose header has most of the `wanted` names."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        limits.check_unpacked(path, sum(member.file_size for member in archive.infolist()))
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        titles = [page.title for page in book.worksheets]
        chosen = None if sheet is None else match_column(str(sheet), titles)
        if sheet is not None and chosen is None and strict:
            raise InputError(f"{path} has no sheet {sheet!r}. It has {', '.join(titles)}.")
        heads = {}
        for page in book.worksheets:
            page.reset_dimensions()  # some programs write them wrongly
            rows = page.iter_rows(max_row=SAMPLE_ROWS, values_only=True)
            head = [[_text(cell) for cell in row] or [""] for row in rows]
            if page.title == chosen or (page.sheet_state == "visible" and any(map(any, head))):
                heads[page.title] = head
        if not heads:
            raise InputError(f"{path} is empty.")
        title = chosen or max(heads, key=lambda name: _promise(heads[name], wanted))
        values, blanks = _read_cells(book[title].iter_rows())
        if blanks:  # only the other view of the file tells a formula from a formatted cell
            page = openpyxl.load_workbook(file, read_only=True)[title]
            page.reset_dimensions()
            for i, row in enumerate(page.iter_rows(max_row=max(blanks) + 1, values_only=True)):
                for j in (j for j in blanks.get(i, ()) if row[j] is not None):
                    values.setdefault(i, {})[j] = _UNCOMPUTED

    source = str(path) if len(titles) == 1 else f"{path}, sheet {title!r}"
    start, named = find_header(heads[title], wanted, source)
    names = dict(enumerate(complete_names(heads[title], start, wanted))) if named else {}
    used = sorted(set(chain.from_iterable(row for i, row in values.items() if i >= start)))
    numbers = np.arange(start + named, max(values) + 1)
    limits.check_cells(source, len(numbers) * len(used))
    body = [values.get(i, {}) for i in numbers.tolist()]
    cells = [_column([row.get(j) for row in body]) for j in used]
    header, places = [names.get(j, "") for j in used], Places.of(source, numbers + 1, "row")
    raw = name_columns(header, cells, places, source, [j + 1 for j in used])
    if chosen is None and len(heads) > 1:
        raw.notes.append(f"Read {source}, one of {len(heads)}; `sheet` picks another.")
    _refuse_formulas(cut_to_table(raw, times, heads[title][:start]), needed)
    return raw


def _read_cells(rows: Iterable[Sequence[Any]]) -> tuple[_Cells, dict[int, list[int]]]:
    """The cells that have a value, and the columns of those that are stored without one."""
    from openpyxl.cell.read_only import EMPTY_CELL

    values: _Cells = {}
    blanks: dict[int, list[int]] = {}
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            if cell.value is not None:
                values.setdefault(i, {})[j] = cell.value
            elif cell is not EMPTY_CELL and cell.data_type == "n":
                blanks.setdefault(i, []).append(j)
    return values, blanks


def _refuse_formulas(raw: RawTable, needed: Sequence[str] | None) -> None:
    for name, cells in raw.columns.items():
        used = is_text(cells) and (needed is None or match_column(name, needed))
        if used and (row := pc.index(cells, _UNCOMPUTED).as_py()) >= 0:
            raise InputError(
                f"{raw.places.where(row)}, column {name!r} holds a formula with no stored value. "
                "Open the workbook in a spreadsheet program and save it, which computes them."
            )
    raw.notes = [note.replace(repr(_UNCOMPUTED)[1:-1], "=...") for note in raw.notes]


def _promise(head: list[list[str]], wanted: Sequence[str]) -> tuple[int, bool]:
    hits = max(sum(match_column(name, row) is not None for name in wanted) for row in head)
    return hits, sum(map(any, head)) > 10


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # Excel's own precision, without the noise of its arithmetic
    if isinstance(cell, datetime):
        return cell.isoformat(" ")
    return "" if cell is None else str(cell)


def _column(cells: Sequence[object]) -> pa.ChunkedArray:
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds == {int, float} or kinds == {float}:
        return pa.chunked_array([[None if cell is None else float(_text(cell)) for cell in cells]])
    return pa.chunked_array([[_text(cell) for cell in cells]], pa.string())
