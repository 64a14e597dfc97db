"""Tables streamed to CSV or Parquet. The file appears whole or not at all."""

import csv
import gzip
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tsgen_lightning.atomic import replacing
from tsgen_lightning.errors import InputError
from tsgen_lightning.io.formulas import escape
from tsgen_lightning.io.netcdf import import_xarray
from tsgen_lightning.io.raw import matches

SUFFIXES = (".csv", ".csv.gz", ".parquet", ".nc")
_PRECISIONS = {86_400_000_000: 10, 1_000_000: 19, 1000: 23, 1: 26}
"""The characters of an ISO timestamp that a day, a second and so on need, by their microseconds."""


def is_netcdf(path: Path) -> bool:
    return path.suffix.lower() == ".nc"


@contextmanager
def writing(path: str | Path) -> Iterator[Path]:
    """`replacing`, for a file that the user asked for: a failure is a message that names it."""
    try:
        with replacing(path) as draft:
            yield draft
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error


def check_output(path: str | Path) -> None:
    """Refuse a path that cannot be written, before any work is done."""
    path = Path(path).expanduser()
    if not path.name.lower().endswith(SUFFIXES):
        raise InputError(f"The output {path} must end in .csv, .csv.gz, .parquet or .nc.")
    if is_netcdf(path):
        import_xarray(path)
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"The output {path} is a folder or a device, not a file.")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
    except OSError as error:
        raise InputError(f"The output {path} cannot be written: {error.strerror}.") from error
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"The output {path} cannot be written: {folder} is no writable folder.")


def write_table(
    frames: Iterable[pd.DataFrame],
    path: str | Path,
    times: Mapping[str, Iterable[pd.Index]] | None = None,
) -> int:
    """Write frames with the same columns as one table, and return its number of rows. In a CSV,
    timestamps are spelled as finely as any of their column's `times` needs."""
    check_output(path)
    path, rest = Path(path).expanduser(), iter(frames)
    first = next(rest, None)
    if first is None:
        raise InputError(f"There are no rows to write to {path}.")
    while first.empty and (following := next(rest, None)) is not None:
        first = following
    with writing(path) as draft:
        if path.suffix.lower() == ".parquet":
            return _write_parquet(first, rest, draft)
        return _write_csv(first, rest, draft, times or {}, packed=path.suffix.lower() == ".gz")


def _write_parquet(head: pd.DataFrame, rest: Iterator[pd.DataFrame], draft: Path) -> int:
    from pyarrow import parquet

    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in chain([head], rest))
    first, rows = next(tables), 0
    labels = pa.dictionary(pa.int32(), pa.string())
    fields = [f.with_type(labels) if pa.types.is_dictionary(f.type) else f for f in first.schema]
    schema = pa.schema(fields, first.schema.metadata)
    coded = [str(name) for name, column in head.items() if not _is_varied(column)]
    with parquet.ParquetWriter(draft, schema, use_dictionary=coded) as writer:
        for table in chain([first], filter(len, tables)):
            writer.write_table(table.cast(schema))
            rows += len(table)
    return rows


def _write_csv(
    first: pd.DataFrame,
    rest: Iterator[pd.DataFrame],
    draft: Path,
    times: Mapping[str, Iterable[pd.Index]],
    packed: bool,
) -> int:
    line = io.StringIO()
    names = [escape(str(name)) for name in first.columns]
    awkward = any(mark in name for name in names for mark in ";|\t\r")
    csv.writer(
        line, lineterminator="\n", quoting=csv.QUOTE_ALL if awkward else csv.QUOTE_MINIMAL
    ).writerow(names)
    rows, lengths = 0, {name: max(map(_iso_length, own)) for name, own in times.items()}
    with gzip.open(draft, "wb", compresslevel=1) if packed else draft.open("wb") as file:
        file.write(line.getvalue().encode())
        for frame in filter(len, chain([first], rest)):
            _append(file, [_cells(column, lengths.get(name, 0)) for name, column in frame.items()])
            rows += len(frame)
    return rows


def _append(file: Any, columns: list[pa.Array]) -> None:
    """Arrow quotes either all text or none, so look whether any needs it."""
    labels = (c.dictionary for c in columns if pa.types.is_dictionary(c.type))
    awkward = any(matches(texts, r'(?s).*[",;|\t\r\n].*').any() for texts in labels)
    options = pyarrow.csv.WriteOptions(
        include_header=False, batch_size=8192, quoting_style="needed" if awkward else "none"
    )
    pyarrow.csv.write_csv(pa.table(columns, [str(i) for i in range(len(columns))]), file, options)


def _cells(column: pd.Series, length: int) -> pa.Array:
    """Each distinct value is spelled once, which is faster even for rounded numbers."""
    if column.dtype.kind in "iu":
        return pa.array(column)
    if column.dtype.kind == "f":
        column = column + 0.0  # no negative zero
        if _is_varied(column):
            return pa.array(column, from_pandas=True)
    codes, values = pd.factorize(column)
    if column.dtype.kind == "f":
        texts = pa.array(values).cast(pa.string())
    elif column.dtype.kind == "M":
        texts = _iso(pd.DatetimeIndex(values), length)
    else:
        texts = pa.array([escape(str(value)) for value in values], pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), texts)


def _is_varied(column: pd.Series) -> bool:
    """Whether so many of its numbers differ that a dictionary of them would only cost time."""
    return column.dtype.kind == "f" and column.iloc[:20_000].nunique() > 10_000


def _iso_length(times: pd.Index) -> int:
    wall = times.tz_localize(None).as_unit("us").asi8 if times.dtype.kind == "M" else np.zeros(1)
    return next(length for unit, length in _PRECISIONS.items() if not (wall % unit).any())


def _iso(times: pd.DatetimeIndex, length: int) -> pa.Array:
    times, length = times.as_unit("us"), max(length, _iso_length(times))
    wall = times.tz_localize(None)
    texts = pc.utf8_slice_codeunits(pa.array(wall).cast(pa.string()), 0, length)
    if times.tz is None or length == min(_PRECISIONS.values()):
        return texts
    _, firsts, codes = np.unique(wall.asi8 - times.asi8, return_index=True, return_inverse=True)
    offsets = [time.isoformat(timespec="hours")[len("2030-01-01T00") :] for time in times[firsts]]
    return pc.binary_join_element_wise(texts, pa.array(offsets).take(codes), "")
