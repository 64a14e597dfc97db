"""Tables streamed to CSV or Parquet. The file appears whole or not at all."""

import csv
import gzip
import io
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tsgen_lightning.atomic import replacing
from tsgen_lightning.errors import InputError
from tsgen_lightning.tables.dates import DAY, SECOND, offset_name
from tsgen_lightning.tables.formulas import guard
from tsgen_lightning.tables.raw import matches

SUFFIXES = (".csv", ".csv.gz", ".parquet")
_PRECISIONS = {DAY: 10, SECOND: 19, 1000: 23, 1: 26}
"""The characters of an ISO timestamp that each resolution needs."""


def check_output(path: str | Path) -> None:
    """Refuse a path that cannot be written, before any work is done."""
    path = Path(path).expanduser()
    if not path.name.lower().endswith(SUFFIXES):
        raise InputError(f"The output {path} must end in .csv, .csv.gz or .parquet.")
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"The output {path} is a folder or a device, not a file.")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
    except OSError as error:
        raise InputError(f"The output {path} cannot be written: {error.strerror}.") from error
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"The output {path} cannot be written: {folder} is no writable folder.")


def write_table(frames: Iterable[pd.DataFrame], path: str | Path) -> int:
    """Write frames with the same columns as one table, and return its number of rows."""
    check_output(path)
    path, rest = Path(path).expanduser(), iter(frames)
    first = next(rest, None)
    if first is None:
        raise InputError(f"There are no rows to write to {path}.")
    while first.empty and (following := next(rest, None)) is not None:
        first = following
    try:
        with replacing(path) as draft:
            if path.suffix.lower() == ".parquet":
                return _write_parquet(chain([first], rest), draft)
            return _write_csv(first, rest, draft, packed=path.suffix.lower() == ".gz")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error


def _write_parquet(frames: Iterator[pd.DataFrame], draft: Path) -> int:
    from pyarrow import parquet

    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first, rows = next(tables), 0
    labels = pa.dictionary(pa.int32(), pa.string())
    fields = [f.with_type(labels) if pa.types.is_dictionary(f.type) else f for f in first.schema]
    schema = pa.schema(fields, first.schema.metadata)
    with parquet.ParquetWriter(draft, schema) as writer:
        for table in chain([first], filter(len, tables)):
            writer.write_table(table.cast(schema))
            rows += len(table)
    return rows


def _open(path: Path, mode: str, packed: bool) -> Any:
    return gzip.open(path, mode, compresslevel=1) if packed else path.open(mode)


def _write_csv(first: pd.DataFrame, rest: Iterator[pd.DataFrame], draft: Path, packed: bool) -> int:
    line = io.StringIO()
    names = [guard(str(name)) for name in first.columns]
    awkward = any(mark in name for name in names for mark in ";|\t\r")
    csv.writer(
        line, lineterminator="\n", quoting=csv.QUOTE_ALL if awkward else csv.QUOTE_MINIMAL
    ).writerow(names)
    with _open(draft, "wb", packed) as file:
        file.write(line.getvalue().encode())

    dated = [i for i, dtype in enumerate(first.dtypes) if dtype.kind == "M"]
    rows, resolution = 0, DAY
    for frame in filter(len, chain([first], rest)):
        finest = min([resolution, *(_resolution(frame.iloc[:, i]) for i in dated)])
        if finest < resolution and rows:
            _refine(draft, packed, first, dated, finest)
        resolution = finest
        with _open(draft, "ab", packed) as file:
            _append(file, [_cells(column, resolution) for _, column in frame.items()])
        rows += len(frame)
    return rows


def _append(file: IO[bytes], columns: list[pa.Array]) -> None:
    """Arrow quotes either all text or none, so look whether any needs it."""
    labels = (c.dictionary for c in columns if pa.types.is_dictionary(c.type))
    awkward = any(matches(texts, r'(?s).*[",;|\t\r\n].*').any() for texts in labels)
    options = pyarrow.csv.WriteOptions(
        include_header=False, batch_size=8192, quoting_style="needed" if awkward else "none"
    )
    pyarrow.csv.write_csv(pa.table(columns, [str(i) for i in range(len(columns))]), file, options)


def _resolution(times: pd.Series) -> int:
    wall = pd.DatetimeIndex(times.dropna().unique()).tz_localize(None).as_unit("us").asi8
    return next(unit for unit in _PRECISIONS if not (wall % unit).any())


def _cells(column: pd.Series, resolution: int) -> pa.Array:
    """Each distinct value is spelled once, which is faster even for rounded numbers."""
    if column.dtype.kind in "iu":
        return pa.array(column)
    if column.dtype.kind == "f":
        column = column + 0.0  # no negative zero
        if column.iloc[:20_000].nunique() > 10_000:
            return pa.array(column, from_pandas=True)
    codes, values = pd.factorize(column)
    if column.dtype.kind == "f":
        texts = pa.array(values).cast(pa.string())
    elif column.dtype.kind == "M":
        texts = _iso(pd.DatetimeIndex(values), resolution)
    else:
        texts = pa.array([guard(str(value)) for value in values], pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), texts)


def _iso(times: pd.DatetimeIndex, resolution: int) -> pa.Array:
    times = times.as_unit("us")
    wall = times.tz_localize(None)
    texts = pc.utf8_slice_codeunits(pa.array(wall).cast(pa.string()), 0, _PRECISIONS[resolution])
    if times.tz is None or resolution == DAY:
        return texts
    offsets, codes = np.unique(wall.asi8 - times.asi8, return_inverse=True)
    names = [
        offset_name(offset).replace("UTC", "+00:00")
        + (f":{abs(offset) // SECOND % 60:02}" if offset % (60 * SECOND) else "")
        for offset in offsets.tolist()
    ]
    return pc.binary_join_element_wise(texts, pa.array(names).take(codes), "")


def _refine(
    draft: Path, packed: bool, like: pd.DataFrame, dated: list[int], resolution: int
) -> None:
    """Spell the times written so far as finely as a later row needs."""
    compression = "gzip" if packed else None
    with (
        replacing(draft) as finer,
        _open(finer, "wb", packed) as file,
        pd.read_csv(
            draft,
            header=None,
            dtype=str,
            na_filter=False,
            chunksize=100_000,
            compression=compression,
        ) as parts,
    ):
        for part in parts:
            for i in dated:
                texts, zone = part[i].drop(0, errors="ignore"), like.iloc[:, i].dt.tz
                zoned = zone is not None and texts.str.len().max() > _PRECISIONS[DAY]
                times = pd.DatetimeIndex(pd.to_datetime(texts, format="ISO8601", utc=zoned))
                times = times.tz_convert(zone) if zoned else times.tz_localize(zone)
                part.loc[texts.index, i] = _iso(times, resolution).to_pylist()
            file.write(part.to_csv(header=False, index=False, lineterminator="\n").encode())
