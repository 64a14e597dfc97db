"""Files, folders, globs and DataFrames, each loaded as one raw table."""

import csv
import glob
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from fsspec.utils import infer_compression

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.cells import as_labels, parse_columns
from tsgen_lightning.io.delimited import TEXT_SUFFIXES, read_delimited
from tsgen_lightning.io.header import name_columns
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import (
    Places,
    RawTable,
    find_column,
    free_name,
    match_column,
    plain,
    to_arrow,
)
from tsgen_lightning.io.workbook import read_workbook

Source: TypeAlias = str | Path | pd.DataFrame
LABEL = "label"
SERIES = "series"
"""The name of the id column that the reader adds where the table has none."""

_PARQUET, _WORKBOOK = (".parquet", ".pq"), (".xlsx", ".xlsm")
_DAMAGE = (OSError, EOFError, ValueError, KeyError, SyntaxError, csv.Error, pa.ArrowException)
_ARCHIVE_DAMAGE = (lzma.LZMAError, zlib.error, zipfile.BadZipFile, ZstdError)


def load_raw(
    source: Source | RawTable,
    layout: Layout,
    wanted: Sequence[str],
    *,
    training: bool,
    needed: Sequence[str] | None = None,
) -> RawTable:
    """Load `source`, spelling headers as in `wanted`. Its files must share the `needed` columns.

    The layout describes the `training` table; other tables follow it only where it fits them.
    """
    if isinstance(source, RawTable):
        raw = source
    elif isinstance(source, pd.DataFrame):
        raw = _from_frame(source, "the DataFrame", layout)
        if layout.series_per_row and (training or match_column("value", [*raw.columns]) is None):
            raw = _unstack(raw, layout)
        raw = _respell(raw, wanted)
    else:
        paths, several = _find_files(source)
        parts = [_respell(_read_file(path, layout, wanted, training), wanted) for path in paths]
        raw = _join(parts, paths, str(source), layout, needed) if several else parts[0]
    if not len(raw):
        raise InputError(f"{raw.source} has a header and no rows.")
    return raw


def _find_files(source: str | Path) -> tuple[list[Path], bool]:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A table is a path or a DataFrame, not a {type(source).__name__}.")
    path = Path(source).expanduser()
    if path.is_dir():
        found = [file for file in path.iterdir() if _is_table(file)]
        if any(_suffix(file) != ".txt" for file in found):  # then those are read-me files
            found = [file for file in found if not file.name.lower().startswith("readme")]
    elif path.exists():
        return [path], False
    elif any(mark in str(path) for mark in "*?["):
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    else:
        raise InputError(f"{source} does not exist.")
    found = sorted(file for file in found if file.is_file() and file.name[0] not in ".~")
    if not found:
        raise InputError(f"{source} holds no CSV, Parquet or xlsx file.")
    return found, True


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if infer_compression(path.name) else path


def _suffix(path: Path) -> str:
    return _unpacked(path).suffix.lower()


def _is_table(path: Path) -> bool:
    return _suffix(path) in (*TEXT_SUFFIXES, *_PARQUET, *_WORKBOOK)


def _read_file(path: Path, layout: Layout, wanted: Sequence[str], training: bool) -> RawTable:
    suffix = path.suffix.lower()
    try:
        if suffix == ".npy":
            return _from_windows(path, layout)
        if suffix in _PARQUET:
            raw = _from_parquet(path, layout)
        elif suffix in _WORKBOOK:
            raw = read_workbook(path, wanted, layout.sheet, strict=training)
        elif suffix in (".xls", ".ods", ".json", ".jsonl", ".npz", ".pkl", ".h5", ".nc"):
            raise InputError(f"{path}: {suffix} files are not read. Use CSV, Parquet, xlsx or npy.")
        else:
            raw = read_delimited(path, wanted, headless=layout.series_per_row)
    except InputError:
        raise
    except (*_DAMAGE, *_ARCHIVE_DAMAGE) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(f"{path} cannot be read: {reason}") from error
    if layout.series_per_row and match_column("value", [*raw.columns]) is None:
        return _unstack(raw, layout)
    return raw


def _from_parquet(path: Path, layout: Layout) -> RawTable:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        table = file.read()
    if any(
        isinstance(n, str) for n in (table.schema.pandas_metadata or {}).get("index_columns", ())
    ):
        return _from_frame(table.to_pandas(), str(path), layout)
    places = Places.of(str(path), np.arange(len(table)) + 1, "row")
    cells = [plain(column) for column in table.columns]
    return name_columns(table.column_names, cells, places, str(path))


def _from_frame(frame: pd.DataFrame, source: str, layout: Layout) -> RawTable:
    header = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns]
    columns = [column for _, column in frame.items()]
    time_name = None
    for level in reversed(range(frame.index.nlevels)):
        index = frame.index.get_level_values(level)
        name = None if index.name is None else str(index.name)
        if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
            absent = [n for n in layout.time_columns if match_column(n, header) is None]
            if name is None and (absent or not layout.time):
                name = absent[0] if absent else free_name("time", header)
            time_name = name
        if name is not None and name not in header:
            header.insert(0, name)
            columns.insert(0, index.to_series())
    cells = [
        to_arrow(c.dt.to_timestamp() if isinstance(c.dtype, pd.PeriodDtype) else c) for c in columns
    ]
    raw = name_columns(header, cells, Places.of(source, np.arange(len(frame)), "row"), source)
    raw.time_name = time_name
    return raw


def _from_windows(path: Path, layout: Layout) -> RawTable:
    array = np.load(path, allow_pickle=False)
    if array.ndim not in (2, 3) or array.dtype.kind not in "fiub" or not array.size:
        raise InputError(
            f"{path} holds {array.dtype} of shape {array.shape}. It must hold numbers of shape "
            "(window, time, feature) or (window, time)."
        )
    count, length = array.shape[:2]
    flat = array.reshape(count * length, -1)
    names = ["value"] if flat.shape[1] == 1 else [f"value_{i}" for i in range(flat.shape[1])]
    columns = {name: to_arrow(pd.Series(flat[:, i])) for i, name in enumerate(names)}
    places = Places.of(str(path), np.repeat(np.arange(count), length), "window")
    return _as_windows(RawTable(columns, places, str(path)), length, layout)


def _unstack(raw: RawTable, layout: Layout) -> RawTable:
    """Turn rows of a label and its series' values into a long table."""
    label, *steps = raw.columns
    if not steps:
        raise InputError(
            f"{raw.source} has one column, but `series_per_row` needs label and values."
        )
    frame = parse_columns(raw, layout, [label, *steps], text=[label], numeric=steps, training=True)
    columns = {
        LABEL: to_arrow(as_labels(frame[label]).repeat(len(steps))),
        "value": pa.chunked_array([frame[steps].to_numpy(float, na_value=np.nan).ravel()]),
    }
    places = Places.of(raw.source, np.repeat(raw.places.lines, len(steps)), raw.places.unit)
    return _as_windows(RawTable(columns, places, raw.source, raw.notes), len(steps), layout)


def _as_windows(raw: RawTable, length: int, layout: Layout) -> RawTable:
    raw.window, raw.id_name = length, layout.id or SERIES
    raw.columns[raw.id_name] = pa.chunked_array([np.arange(len(raw)) // length])
    return raw


def _respell(raw: RawTable, wanted: Sequence[str]) -> RawTable:
    spelling: dict[str, str] = {}
    for name in wanted:
        found = match_column(name, [*raw.columns])
        if found is not None and found not in wanted:
            spelling.setdefault(found, name)
    raw.columns = {spelling.get(name, name): cells for name, cells in raw.columns.items()}
    raw.time_name = spelling.get(raw.time_name or "", raw.time_name)
    return raw


def _join(
    parts: list[RawTable],
    paths: list[Path],
    source: str,
    layout: Layout,
    needed: Sequence[str] | None,
) -> RawTable:
    """Stack the files. Without an id column, each is a series named after its file."""
    first = parts[0]
    keys = {layout.id, first.id_name, *layout.time_columns}
    names = [name for name in first.columns if needed is None or name in needed or name in keys]
    for part in parts:
        _respell(part, names)
        for name in names:
            find_column(name, [*part.columns], part.source)
        for name in part.columns if needed is None else ():
            find_column(name, names, first.source)
    columns = {}
    for name in names:
        pieces = [part.columns[name] for part in parts]
        if len({piece.type for piece in pieces}) > 1:
            pieces = [piece.cast(pa.string()) for piece in pieces]
        columns[name] = pa.chunked_array([c for p in pieces for c in p.chunks], pieces[0].type)

    sizes = np.array([len(part) for part in parts])
    lines = np.concatenate([part.places.lines for part in parts])
    places = Places([p.source for p in parts], np.cumsum(sizes) - sizes, lines, first.places.unit)
    notes = [note for part in parts for note in part.notes]
    if len(notes) > 6:
        notes[5:] = [f"There are {len(notes) - 5:,} more such notes on the files of {source}."]
    raw = RawTable(columns, places, source, notes, first.delimiter, time_name=first.time_name)
    if first.window is not None:
        if any(part.window != first.window for part in parts):
            raise InputError(f"The files of {source} hold windows of different lengths.")
        return _as_windows(raw, first.window, layout)
    if layout.id not in columns:
        stems = [_unpacked(path).stem for path in paths]
        if len(set(stems)) < len(stems):
            stems = [path.relative_to(os.path.commonpath(paths)).as_posix() for path in paths]
        raw.id_name = layout.id or free_name(SERIES, names)
        ids = pa.array(stems).take(np.repeat(np.arange(len(parts)), sizes))
        columns[raw.id_name] = pa.chunked_array([ids])
        if layout.id:
            notes.append(f"The files have no column {layout.id!r}, so each file is a series.")
    return raw
