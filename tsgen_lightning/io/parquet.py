"""Parquet files, and the folders of parts in which pandas, Spark and Dask write one table."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from tsgen_lightning import limits
from tsgen_lightning.io.frames import from_frame
from tsgen_lightning.io.header import name_columns
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import Places, RawTable, plain, to_arrow

PARQUET_SUFFIXES = (".parquet", ".pq")
_PART = re.compile(r"(part[-._]\d.*|[0-9a-f]{32}(-\d+)?)\.(parquet|pq)")


def dataset_parts(folder: Path) -> list[Path]:
    """The files of a folder that is one table: they are named as parts, or lie in `key=value`."""
    inside = [path for path in sorted(folder.iterdir()) if path.name[0] not in "._"]
    files = [path for path in inside if path.suffix.lower() in PARQUET_SUFFIXES and path.is_file()]
    whole = folder.suffix.lower() in PARQUET_SUFFIXES or "=" in folder.name
    own = files if whole or all(_PART.fullmatch(file.name) for file in files) else []
    partitions = [path for path in inside if "=" in path.name and path.is_dir()]
    return own + [file for partition in partitions for file in dataset_parts(partition)]


def read_parquet(path: Path, layout: Layout) -> RawTable:
    """Read a file or a folder of parts, with the index and the periods that pandas stored."""
    from pyarrow import dataset

    files = [str(file) for file in dataset_parts(path)] if path.is_dir() else [str(path)]
    inner = (part for file in files for part in Path(file).relative_to(path).parts[:-1])
    keys = dict.fromkeys(part.partition("=")[0] for part in inner)
    partitions = pa.schema([(key, pa.string()) for key in keys])  # as text, 007 stays 007
    options = {
        "format": "parquet",
        "partitioning": dataset.partitioning(partitions, flavor="hive"),
        "partition_base_dir": str(path),
    }
    # A dataset has its first file's schema, and would lose the columns that later ones add.
    schemas = [
        part.physical_schema for part in dataset.dataset(files, format="parquet").get_fragments()
    ]
    schema = pa.unify_schemas(schemas, promote_options="permissive") if schemas[1:] else schemas[0]
    for key in partitions:
        schema = schema if key.name in schema.names else schema.append(key)
    parts = dataset.dataset(files, schema, **options)
    limits.check_cells(str(path), parts.count_rows() * len(schema))
    table, stored = parts.to_table(), schema.pandas_metadata or {}

    index = stored.get("index_columns", [])
    if any(isinstance(level, str) for level in index):
        return from_frame(table.to_pandas(), str(path), layout)
    periods = [c["field_name"] for c in stored.get("columns", ()) if "period[" in c["numpy_type"]]
    names = table.column_names
    cells = [
        to_arrow(table.select([name]).to_pandas().iloc[:, 0]) if name in periods else plain(column)
        for name, column in zip(names, table.columns, strict=True)
    ]
    notes = []
    for level in index:
        if level["name"] is None or str(level["name"]) in names:
            continue
        numbers = pd.RangeIndex(level["start"], level["stop"], level["step"])
        if len(files) > 1 or len(numbers) != len(table):
            notes.append(f"The parts of {path} do not hold the index {level['name']!r}.")
        else:
            names, cells = [str(level["name"]), *names], [to_arrow(numbers.to_series()), *cells]
    places = Places.of(str(path), np.arange(len(table)) + 1, "row")
    raw = name_columns(names, cells, places, str(path))
    raw.notes += notes
    return raw
