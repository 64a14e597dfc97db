"""A DataFrame as a raw table."""

import numpy as np
import pandas as pd

from tsgen_lightning.io.header import name_columns
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import Places, RawTable, free_name, match_column, to_arrow


def from_frame(frame: pd.DataFrame, source: str, layout: Layout) -> RawTable:
    """Named levels of the index are columns, and one of timestamps is the time."""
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
    cells = [to_arrow(column) for column in columns]
    raw = name_columns(header, cells, Places.of(source, np.arange(len(frame)), "row"), source)
    raw.time_name = time_name
    return raw
