"""Tables without a time axis: metadata and conditions per series."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from tsgen_lightning.io.cells import parse_columns
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import RawTable, find_column
from tsgen_lightning.io.sources import Source, load_raw


def read_table(
    source: Source | RawTable,
    layout: Layout = Layout(),  # noqa: B008 (frozen)
    *,
    columns: Sequence[str] | None = None,
    names: Sequence[str] = (),
    text: Sequence[str] = (),
    numeric: Sequence[str] = (),
    request: bool = False,
    notes: list[str] | None = None,
) -> pd.DataFrame:
    """Read a table as Int64, float64 and category columns. The arguments are `read_panel`'s.

    What was dropped is appended to `notes`.
    """
    layout = replace(layout, series_per_row=False)
    wanted = spellings(layout, columns, names, text, numeric)
    raw = load_raw(source, layout, wanted, training=False, needed=columns)
    chosen = choose_columns(raw, columns)
    table = parse_columns(
        raw, layout, chosen, text=text, numeric=numeric, training=False, lenient=request
    )
    if notes is not None:
        notes += raw.notes
    return table


def spellings(layout: Layout, *groups: Sequence[str] | None) -> list[str]:
    """Every name that a header may be matched to. Of two alike, the earlier wins."""
    names = [name for group in groups for name in group or ()]
    return [
        *names,
        *layout.time_columns,
        *layout.id_columns,
        *filter(None, [layout.variable, layout.value]),
    ]


def choose_columns(raw: RawTable, columns: Sequence[str] | None) -> list[str]:
    if columns is None:
        return [*raw.columns]
    found = {find_column(name, [*raw.columns], raw.source) for name in columns}
    return [name for name in raw.columns if name in found]
