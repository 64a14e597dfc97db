"""Drawn rows as DataFrames, with the request's ids, times and conditions."""

from typing import Any

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.generation.request import Request
from tsgen_lightning.io.raw import free_name


def frame_of(
    spec: SeriesSpec,
    request: Request,
    sample: np.ndarray,
    segment: np.ndarray,
    position: np.ndarray,
    numbers: np.ndarray,
    columns: list[Column],
    others: pd.DataFrame | None = None,
    blanks: bool = False,
) -> pd.DataFrame:
    """Rows of the output, from their values in the user's units. `others` go last.
    With `blanks`, the types can hold some, so that all frames have the same."""
    segments = request.segments
    if request.source_rows is not None:
        asked = request.source_rows[segments.offsets[segment] + position] >= 0
        if not asked.all():
            sample, segment, position, numbers = (
                x[asked] for x in (sample, segment, position, numbers)
            )
    cells = {
        name: given.array.take(segments.series[segment])
        for name, given in request.series.items()
        if name not in spec.starts
    }
    ids = {name: cells.pop(name) for name in request.id_columns}
    if request.table is not None and request.source_rows is not None:
        rows = request.source_rows[segments.offsets[segment] + position]
        cells |= {name: given.array.take(rows) for name, given in request.table.items()}
    cells |= {column.name: column.cells(numbers[:, i]) for i, column in enumerate(columns)}
    if others is not None:
        cells |= {name: given.array for name, given in others.items()}
    axis = spec.axis
    cells = ids | {axis.name: axis.times(segments.first[segment] + position)} | cells
    cells = {free_name("sample", list(cells)): sample} | cells
    return pd.DataFrame(
        {name: _uncoded(c, blanks and name in spec.names) for name, c in cells.items()}, copy=False
    )


def _uncoded(cells: Any, blanks: bool) -> Any:
    """Labels that are integers or booleans as a plain array. Text stays a category."""
    if isinstance(cells, pd.Categorical) and cells.categories.dtype.kind in "ib":
        plain = cells.categories.to_numpy()[cells.codes]
        cells = (
            pd.array(plain).take(
                np.where(cells.codes < 0, -1, np.arange(len(cells))), allow_fill=True
            )
            if cells.isna().any()
            else plain
        )
    return (
        pd.array(cells)
        if blanks and isinstance(cells, np.ndarray) and cells.dtype.kind in "ib"
        else cells
    )


def plain_type(cells: pd.Series) -> Any:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return "str"
    whole = cells.dtype in ("Int64", "boolean") and not cells.hasnans
    return cells.dtype.numpy_dtype if whole else cells.dtype
