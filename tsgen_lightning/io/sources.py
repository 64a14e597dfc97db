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
from tsgen_lightning.io.extent import cut_to_table
from tsgen_lightning.io.frames import from_frame
from tsgen_lightning.io.keys import SERIES, join_ids
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.netcdf import NETCDF_SUFFIXES, read_netcdf
from tsgen_lightning.io.parquet import PARQUET_SUFFIXES, dataset_parts, read_parquet
from tsgen_lightning.io.raw import (
    Places,
    RawTable,
    find_column,
    free_name,
    is_plain,
    is_text,
    match_column,
    stack,
    to_arrow,
)
from tsgen_lightning.io.workbook import read_workbook

Source: TypeAlias = str | Path | pd.DataFrame | np.ndarray
LABEL = "label"

_WORKBOOK = (".xlsx", ".xlsm")
_UNREAD = (".xls", ".ods", ".json", ".jsonl", ".npz", ".pkl", ".h5")
_DAMAGE = (OSError, EOFError, ValueError, LookupError, SyntaxError, csv.Error, pa.ArrowException)
_METADATA_DAMAGE = (TypeError, OverflowError, RuntimeError)
_ARCHIVE_DAMAGE = (lzma.LZMAError, zlib.error, zipfile.BadZipFile, ZstdError)


def load_raw(
    source: Source | RawTable,
    layout: Layout,
    wanted: Sequence[str],
    *,
    training: bool,
    needed: Sequence[str] | None = None,
    step_name: str | None = None,
) -> RawTable:
    """Load `source`, spelling headers as in `wanted`. Its files must share the `needed` columns.

    The layout describes the `training` table; other tables follow it only where it fits them.
    Their time column may be called `step_name` instead.
    """
    times = [*layout.time_columns[:1], *filter(None, [step_name])]
    if isinstance(source, RawTable):
        raw = source
    elif isinstance(source, np.ndarray):
        raw = _from_windows(source, "the array", layout)
    elif isinstance(source, pd.DataFrame):
        raw = _without_nested(from_frame(source, "the DataFrame", layout), wanted)
        if any(match_column(n, [*raw.columns]) for n in times) and all(
            map(is_text, raw.columns.values())
        ):
            raw = cut_to_table(raw, times)  # it was read from a file, units and all
        if layout.series_per_row and (training or match_column("value", [*raw.columns]) is None):
            raw = _unstack(raw, layout)
        raw = respell(raw, wanted)
    else:
        paths, several = _find_files(source)
        parts = [_read_file(path, layout, wanted, times, training, needed) for path in paths]
        parts = [respell(part, wanted) for part in parts]
        raw = _join(parts, paths, str(source), layout, needed) if several else parts[0]
    if not len(raw):
        raise InputError(f"{raw.source} has a header and no rows.")
    return join_ids(raw, layout, required=training)


def _find_files(source: str | Path) -> tuple[list[Path], bool]:
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A table is a path, a DataFrame or an array, not a {type(source).__name__}."
        )
    path = Path(source).expanduser()
    if path.is_dir():
        if dataset_parts(path):
            return [path], False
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
    return _suffix(path) in (*TEXT_SUFFIXES, *PARQUET_SUFFIXES, *_WORKBOOK, *NETCDF_SUFFIXES)


def _read_file(
    path: Path,
    layout: Layout,
    wanted: Sequence[str],
    times: Sequence[str],
    training: bool,
    needed: Sequence[str] | None,
) -> RawTable:
    suffix = path.suffix.lower()
    try:
        if suffix == ".npy":
            return _from_windows(np.load(path, allow_pickle=False), str(path), layout)
        if suffix in PARQUET_SUFFIXES or path.is_dir():
            raw = _without_nested(read_parquet(path, layout), wanted)
        elif suffix in NETCDF_SUFFIXES:
            raw = read_netcdf(path, layout, wanted)
        elif suffix in _WORKBOOK:
            used = None if needed is None else [*needed, *wanted]
            raw = read_workbook(path, wanted, times, layout.sheet, training, used)
        elif suffix in _UNREAD:
            raise InputError(
                f"{path}: {suffix} files are not read. Use CSV, Parquet, xlsx, NetCDF or npy."
            )
        else:
            raw = read_delimited(path, wanted, times, headless=layout.series_per_row)
    except InputError:
        raise
    except (*_DAMAGE, *_METADATA_DAMAGE, *_ARCHIVE_DAMAGE) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(f"{path} cannot be read: {reason}") from error
    if layout.series_per_row and match_column("value", [*raw.columns]) is None:
        return _unstack(raw, layout)
    return raw


def _without_nested(raw: RawTable, wanted: Sequence[str]) -> RawTable:
    for name in [name for name, cells in raw.columns.items() if not is_plain(cells)]:
        problem = f"Column {name!r} of {raw.source} holds lists, records or bytes"
        if match_column(name, wanted) or len(raw.columns) == 1:
            raise InputError(f"{problem}. Give each number or label a cell of its own.")
        raw.notes.append(f"{problem}, and was left out.")
        del raw.columns[name]
    return raw


def _from_windows(array: np.ndarray, source: str, layout: Layout) -> RawTable:
    if array.ndim not in (2, 3) or array.dtype.kind not in "fiub" or not array.size:
        raise InputError(
            f"{source} holds {array.dtype} of shape {array.shape}. It must hold numbers of shape "
            "(window, time, feature) or (window, time)."
        )
    count, length = array.shape[:2]
    flat = array.reshape(count * length, -1)
    names = ["value"] if flat.shape[1] == 1 else [f"value_{i}" for i in range(flat.shape[1])]
    columns = {name: to_arrow(pd.Series(flat[:, i])) for i, name in enumerate(names)}
    places = Places.of(source, np.repeat(np.arange(count), length), "window")
    return _as_windows(RawTable(columns, places, source), length, layout)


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
    raw.window, raw.id_name = length, layout.id_name or SERIES
    raw.columns[raw.id_name] = pa.chunked_array([np.arange(len(raw)) // length])
    return raw


def respell(raw: RawTable, wanted: Sequence[str]) -> RawTable:
    spelling: dict[str, str] = {}
    for name in wanted:
        found = match_column(name, [*raw.columns])
        if found is not None and found not in wanted:
            spelling.setdefault(found, name)
    raw.columns = {spelling.get(name, name): cells for name, cells in raw.columns.items()}
    raw.time_name = spelling.get(raw.time_name or "", raw.time_name)
    raw.id_name = spelling.get(raw.id_name or "", raw.id_name)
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
    keys = {*layout.id_columns, first.id_name, first.time_name, *layout.time_columns}
    names = [name for name in first.columns if needed is None or name in needed or name in keys]
    for part in parts:
        respell(part, names)
        for name in names:
            find_column(name, [*part.columns], part.source)
        for name in part.columns if needed is None else ():
            find_column(name, names, first.source)
    columns = {name: stack([part.columns[name] for part in parts]) for name in names}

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
    if first.id_name:
        raw.id_name = first.id_name
    elif (absent := [name for name in layout.id_columns if name not in columns]) or not layout.id:
        stems = [_unpacked(path).stem for path in paths]
        if len(set(stems)) < len(stems):
            stems = [path.relative_to(os.path.commonpath(paths)).as_posix() for path in paths]
        raw.id_name = absent[0] if absent else free_name(SERIES, names)
        ids = pa.array(stems).take(np.repeat(np.arange(len(parts)), sizes))
        columns[raw.id_name] = pa.chunked_array([ids])
        if absent:
            notes.append(f"The files have no column {absent[0]!r}, so their names stand for it.")
    return raw
