"""One sheet of an Excel workbook, read as columns."""

import warnings
from collections.abc import Sequence
from datetime import datetime
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.header import SAMPLE_ROWS, find_header, name_columns, tidy
from tsgen_lightning.io.raw import Places, RawTable, match_column


def read_workbook(path: Path, wanted: Sequence[str], sheet: str | None, strict: bool) -> RawTable:
    """Read `sheet`, or else the visible sheet whose header has most of the `wanted` names."""
    import openpyxl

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
            head = [[_text(cell) for cell in row] for row in rows]
            if page.title == chosen or (page.sheet_state == "visible" and any(map(any, head))):
                heads[page.title] = head
        if not heads:
            raise InputError(f"{path} is empty.")
        title = chosen or max(heads, key=lambda name: _promise(heads[name], wanted))
        values = list(book[title].iter_rows(values_only=True))

    source = str(path) if len(titles) == 1 else f"{path}, sheet {title!r}"
    start, named = find_header(heads[title], wanted, source)
    columns = list(zip_longest(*values[start:]))
    header = [_text(column[0]) if named else "" for column in columns]
    cells = [_column(column[named:]) for column in columns]
    places = Places.of(source, np.arange(start + named, len(values)) + 1, "row")
    raw = name_columns(header, cells, places, source)
    if chosen is None and len(heads) > 1:
        raw.notes.append(f"Read {source}, one of {len(heads)}; `sheet` picks another.")
    return tidy(raw, sum(map(any, heads[title][:start])))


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
