"""Delimited text files, read as columns of text."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from fsspec.compression import compr
from fsspec.utils import infer_compression

from tsgen_lightning import limits
from tsgen_lightning.errors import InputError
from tsgen_lightning.io.extent import cut_to_table
from tsgen_lightning.io.formulas import unescape
from tsgen_lightning.io.header import (
    SAMPLE_ROWS,
    complete_names,
    filled_width,
    find_header,
    is_value,
    name_columns,
)
from tsgen_lightning.io.raw import Places, RawTable

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat")
_SAMPLE_BYTES = 1 << 20
_QUOTED = re.compile(r'(?m)(?:^|(?<=[\t;|,\r])) *"(?:[^"]|"")*"(?= *(?:[\t;|,\r]|$))')
_ALIGNED = 0.7
"""The share of lines that must split alike at spaces. The others are titles and footers."""
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def _zip_member(path: Path) -> dict[str, str]:
    """fsspec would take the first of several files, and say nothing."""
    if path.suffix.lower() != ".zip":
        return {}
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
    if len(names) != 1:
        raise ValueError(f"it holds {len(names)} files; unpack it and name the table")
    return {"filename": names[0]}


def _read_bytes(path: Path) -> bytes:
    if (packing := infer_compression(path.name)) is None:
        return path.read_bytes()
    blocks, size = [], 0
    with path.open("rb") as file:
        stream = compr[packing](file, mode="rb", **_zip_member(path))
        while block := stream.read(_SAMPLE_BYTES):
            blocks.append(block)
            limits.check_unpacked(path, size := size + len(block))
    return b"".join(blocks)


def read_text(path: Path) -> str:
    # Tables do not read like prose, so the smallest sample leaves the choice to what decodes.
    match = charset_normalizer.from_bytes(
        _read_bytes(path),
        steps=1,
        chunk_size=1,
        threshold=np.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match)


def read_delimited(
    path: Path, wanted: Sequence[str], times: Sequence[str], *, headless: bool = False
) -> RawTable:
    """Read every cell as text. `wanted` names help to find the header, and `times` the rows."""
    source, data = str(path), read_text(path).encode()
    lines = [line.decode() for line in _first_lines(data)]
    if any("\0" in line for line in lines):
        raise InputError(f"{source} is not a text table. Use CSV, Parquet, xlsx or npy.")
    delimiter = _find_delimiter(lines)
    if aligned := delimiter == " ":
        data, delimiter = re.sub(rb"(?m)^ +| +(?=\r?$)", b"", data), "\t"
        data = re.sub(rb" +", b"\t", data)
        lines = [line.decode() for line in _first_lines(data)]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], [0]
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    start, named = find_header(rows, wanted, source)
    if headless and (not named or any(map(is_value, rows[start][1:]))):
        start, named = next(i for i, row in enumerate(rows) if filled_width(row)), False
    skip = ends[start + named]
    sizes = Counter(len(row) for row in rows[start + named :] if filled_width(row))
    usual = max(sizes, key=sizes.__getitem__, default=0)
    size = max(filled_width(rows[start]), usual)
    header = [f"column_{i + 1}" for i in range(filled_width(rows[start]))]
    header = complete_names(rows, start, wanted) if named else header
    notes = []
    if not named and not headless:
        notes.append(f"{source} has no header; its columns are called column_1 and so on.")
    if 1 < usual < size and max(sizes) < size and sizes[usual] > 2 and not (aligned or headless):
        unused = ", ".join(repr(name.strip()) for name in header[usual:size])
        notes.append(f"Dropped {unused} from the header of {source}: the rows end before that.")
        size = usual
    header = (header + [""] * size)[:size]

    body = pa.py_buffer(data)[len("".join(lines[:skip]).encode()) :]
    if not body.size:
        raise InputError(f"{source} has a header and no rows.")
    padded = any(f'{delimiter} "' in line for line in lines)
    table, numbers, ragged = _parse(body, delimiter, header, skip + 1, source, padded, headless)
    names = unescape(pa.array(header, pa.string())).to_pylist()
    raw = name_columns(names, table.columns, Places.of(source, numbers), source)
    if named and len(rows[start]) < size and len(raw.columns) > filled_width(header):
        raise InputError(
            f"{source}, line {skip}: the header has {filled_width(header)} names, but the "
            f"rows have {size} cells. Name every column, and quote cells that hold {delimiter!r}."
        )
    raw.delimiter = delimiter
    raw.notes += notes
    return cut_to_table(raw, times, rows[:start], ragged, header)


def _first_lines(data: bytes) -> list[bytes]:
    """A sample that reaches into the table, however many `#` remarks come first."""
    lines = data[:_SAMPLE_BYTES].splitlines(keepends=True)
    remarks = next((i for i, line in enumerate(lines) if not line.startswith(b"#")), 0)
    return (lines[:-1] if len(data) > _SAMPLE_BYTES else lines)[: remarks + SAMPLE_ROWS]


def _find_delimiter(lines: list[str]) -> str:
    """The separator that splits most lines alike."""
    if len(plain := [line for line in lines if not line.startswith("#")]) > 2:
        lines = lines[max(0, lines.index(plain[0]) - 1) :]  # the last remark may be the header
    unquoted = [line for line in _QUOTED.sub("x", "".join(lines)).splitlines() if line.strip()]
    lines = [line.strip("\r\n") for line in lines if line.strip()]

    def agreement(delimiter: str) -> int:
        sizes = Counter(line.count(delimiter) for line in unquoted if delimiter in line)
        return max(sizes.values()) + sizes.total() if 2 * sizes.total() > len(unquoted) else 0

    body = [line.strip() for line in lines[1:]]
    if body and "," not in lines[0] and all(re.fullmatch(r"-?[\d.]+(,\d+)?", x) for x in body):
        return ";"  # one column of numbers, perhaps with decimal commas
    best = max("\t;|,", key=agreement)
    if agreement(best):
        return best
    cells = [line.split() for line in lines]
    alike = [row for row in cells if len(row) == len(cells[len(cells) // 2])]
    headed = len(alike) > _ALIGNED * len(cells) and not any(map(is_value, alike[0]))
    if (
        alike
        and (headed or alike == cells)
        and 1 < len(alike[0]) <= 2 * sum(map(is_value, alike[-1]))
    ):
        return " "
    return next((mark for mark in "\t;|," if lines and mark in lines[0]), ",")


def _parse(
    body: pa.Buffer,
    delimiter: str,
    header: list[str],
    first_line: int,
    source: str,
    padded: bool,
    uneven: bool,
) -> tuple[pa.Table, np.ndarray, dict[int, list[str]]]:
    """The rows as a table of text, their line numbers, and by line the rows of another width.

    Rows of an `uneven` table may end early.
    """
    if padded:  # Arrow takes a quote only as a cell's first character
        cell = rb'("(?:[^"]|"")*")|(?<=' + re.escape(delimiter.encode()) + rb') +(?=")'
        body = pa.py_buffer(re.sub(cell, rb"\1", body.to_pybytes()))
    names = [str(i) for i in range(len(header))]
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 23),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )
    regular = np.ones(len(table) + len(odd), bool)
    regular[list(odd)] = False
    lines = _line_numbers(table, body, regular, odd, first_line, source)
    if not odd:
        return table, lines, {}

    mended, ragged, last = {}, {}, np.flatnonzero(regular).max(initial=-1)
    for index, text in odd.items():
        cells = next(csv.reader([text], delimiter=delimiter), [])
        width = filled_width(cells)
        remark = text.startswith("#") or (index > last and width == 1 and not is_value(cells[0]))
        short = width and len(cells) < filled_width(header) and not uneven
        if remark or short or width > len(header):
            ragged[int(lines[index])] = cells
        else:
            mended[index] = (cells + [""] * len(header))[: len(header)]
    indices = np.concatenate([np.flatnonzero(regular), np.fromiter(mended, np.int64)])
    if mended:
        extra = pa.table(list(map(list, zip(*mended.values(), strict=True))), names=names)
        table = pa.concat_tables([table, extra]).take(np.argsort(indices))
    return table, lines[np.sort(indices)], ragged


def _line_numbers(
    table: pa.Table,
    body: pa.Buffer,
    regular: np.ndarray,
    odd: dict[int, str],
    first_line: int,
    source: str,
) -> np.ndarray:
    """The line on which each row starts; a quoted cell may hold line breaks."""
    lines = np.arange(first_line, first_line + len(regular), dtype=np.uint32)
    if _count(body, "\n") <= len(regular) and not _count(body, '"') % 2:
        return lines
    breaks = np.zeros(len(regular), np.int64)
    breaks[regular] = sum(pc.count_substring(cells, "\n").to_numpy() for cells in table.columns)
    breaks[list(odd)] = [text.count("\n") for text in odd.values()]
    lines += (np.cumsum(breaks) - breaks).astype(np.uint32)
    if breaks.any() and _count(body, '"') % 2:
        line = lines[np.argmax(breaks)]
        raise InputError(f"{source}, line {line}: a quotation mark is opened and never closed.")
    return lines


def _count(body: pa.Buffer, character: str) -> int:
    codes, block = np.frombuffer(body, np.uint8), 1 << 22
    blocks = (codes[i : i + block] for i in range(0, len(codes), block))
    return sum(int(np.count_nonzero(part == ord(character))) for part in blocks)
