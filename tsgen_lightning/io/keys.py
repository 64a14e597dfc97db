"""Rows that several columns identify: an id in parts, and a column that names the variable.

Inside, a table has one id column and one column per variable. Output gets its layout back.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsgen_lightning import limits
from tsgen_lightning.errors import InputError
from tsgen_lightning.io.cells import parse_ids
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import RawTable, distinct, find_column, free_name, match_column

SERIES = "series"
"""The name of the id column that is added where a table has none."""


def join_ids(raw: RawTable, layout: Layout, required: bool) -> RawTable:
    """Add the column `layout.id_name`, if the id has parts and the table has them all."""
    parts, name = layout.id_columns, layout.id_name
    if name is None or name in raw.columns or len(parts) == 1:
        return raw
    if not required and not all(part in raw.columns for part in parts):
        return raw
    parts = [find_column(part, [*raw.columns], raw.source) for part in parts]
    raw.drop(raw.empty_rows(), "empty row")
    labels = [parse_ids(raw, part) for part in parts]
    series, firsts = group_rows([part.cat.codes.to_numpy() for part in labels])
    texts = [
        part.take(firsts).astype("str").str.replace(r"([\\/])", r"\\\1", regex=True)
        for part in labels
    ]
    joined = pa.array(map("/".join, zip(*texts, strict=True)), pa.string())
    raw.columns[name], raw.id_name = pa.chunked_array([joined.take(series)]), name
    return raw


def widen(
    raw: RawTable, layout: Layout, ids: Sequence[str], time: Sequence[str], named: Sequence[str]
) -> tuple[RawTable, Layout]:
    """One column for each name in `layout.variable`, and the layout with what was found.
    If several columns could hold the values, it is the one among `named`."""
    variable = find_column(str(layout.variable), [*raw.columns], raw.source)
    raw.drop(raw.empty_rows(), "empty row")
    labels = parse_ids(raw, variable)
    kind, firsts = group_rows([labels.cat.codes.to_numpy()])
    names = labels.take(firsts).astype("str").tolist()
    limits.check(f"The number of names in {variable!r}", len(names), limits.COLUMNS, "Is it an id?")
    codes = {name: distinct(cells)[1] for name, cells in raw.columns.items()}
    series = [np.zeros(len(raw), np.int64), *(codes[name] for name in ids)]
    moment = group_rows([*series, *(codes[name] for name in time)])[0]
    others = [name for name in raw.columns if name not in (*ids, *time, variable)]

    track = group_rows([*series, kind])[0]
    beside = moment if time else group_rows([moment, _count(track)])[0]
    shared = [name for name in others if _follows(codes[name], beside)]
    moving = [name for name in others if not _follows(codes[name], track)]
    value = _value_column(
        raw, layout, others, [n for n in moving if n not in shared] or moving, named
    )
    shared = [name for name in shared if name != value]
    if left := [name for name in others if name not in (*shared, value)]:
        raw.notes.append(
            f"Left out what differs by {variable!r} in {raw.source}: {', '.join(left)}."
        )

    rows, cell, turn = np.arange(len(raw)), moment * len(names) + kind, 0 * kind
    if (np.diff(np.sort(cell)) == 0).any():
        # A second value for the same time gets a row of its own, to be refused or resampled.
        rows = group_rows([cell, codes[value]])[1] if time and not layout.events else rows
        turn = _count(cell[rows])
    row, firsts = group_rows([moment[rows], turn])
    limits.check_cells(raw.source, len(firsts) * len(names))
    places = np.full((len(names), len(firsts)), -1)
    places[kind[rows], row] = rows
    cells, kept = raw.columns[value], np.zeros(len(raw), bool)
    kept[rows[firsts]] = True
    raw.columns = {name: raw.columns[name] for name in (*ids, *time, *shared)}
    raw.keep(kept)
    for name, at in zip(names, places, strict=True):
        if match_column(name, [*raw.columns]):
            raise InputError(f"{raw.source} has a column and a variable {name!r}. Rename one.")
        column = cells.take(pa.array(at, mask=at < 0))
        raw.columns[name] = pc.fill_null(column, "") if column.type == pa.string() else column
    return raw, replace(layout, variable=variable, value=value, variables=names)


def _value_column(
    raw: RawTable, layout: Layout, others: list[str], likely: list[str], named: Sequence[str]
) -> str:
    for found in (
        [n for n in others if n == layout.value],
        likely,
        [n for n in likely or others if n in named],
        others,
    ):
        if len(found) == 1:
            return found[0]
    listed = ", ".join(map(repr, likely or others)) or "none"
    raise InputError(
        f"`variable` needs one column of values; {raw.source} has {listed}. Name it as `values`."
    )


def group_rows(codes: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's combination of codes, numbered as they appear, and the first row of each."""
    groups = np.zeros(len(codes[0]), np.int64)
    for part in filter(np.any, codes):
        groups = pd.factorize(groups * (int(part.max(initial=0)) + 1) + part, size_hint=1024)[0]
    return groups, np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))


def _count(groups: np.ndarray) -> np.ndarray:
    return pd.Series(groups).groupby(groups).cumcount().to_numpy()


def _follows(codes: np.ndarray, groups: np.ndarray) -> bool:
    """Whether a column is constant in each group."""
    last = np.empty(groups.max() + 1, codes.dtype)
    last[groups] = codes
    return bool((last[groups] == codes).all())


def with_own_ids(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Output without the joined id. If the request had no ids, it numbers the series."""
    if len(layout.id_columns) < 2 or layout.id_name not in frame:
        return frame
    if all(part in frame for part in layout.id_columns):
        return frame.drop(columns=layout.id_name)
    return frame.rename(columns={layout.id_name: free_name(SERIES, list(frame))})


def in_layout(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Output as the training table was laid out. With a `variable`, a blank has no row."""
    frame = with_own_ids(frame, layout)
    names = [name for name in frame if name in layout.variables]
    if not names:
        return frame
    values = frame[names]
    if not all(kind.kind in "iuf" for kind in values.dtypes):
        values = values.astype("str")
    long = frame.drop(columns=names).take(np.arange(len(frame)).repeat(len(names)))
    long = long.reset_index(drop=True)
    long[layout.variable] = pd.Categorical.from_codes(
        np.tile(np.arange(len(names)), len(frame)), names
    )
    by_row = np.arange(len(long)).reshape(len(names), -1).T.ravel()
    long[layout.value] = pd.concat([values[name] for name in names]).array.take(by_row)
    return long[values.notna().to_numpy().ravel()].reset_index(drop=True)
