"""A table with one row per series and one column per date, turned into a long one and back."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.header import are_years
from tsgen_lightning.io.keys import SERIES
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import (
    Places,
    RawTable,
    counted,
    distinct,
    free_name,
    is_blank,
    stack,
)
from tsgen_lightning.timeaxis import dates

TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum:?")
"""The name of a row that sums up the others."""
_FEWEST_DATES = 3
"""Fewer columns that are named after dates are variables, such as two censuses."""
_FEWEST_SERIALS = 12
"""A shorter run of such numbers is more likely the numbers of some sensors."""


def lengthen(raw: RawTable, layout: Layout) -> RawTable:
    """`raw` itself, unless most of its names are dates. Other columns are repeated on each row."""
    timed = len(layout.time_columns) > 1 or any(n in raw.columns for n in layout.time_columns)
    if timed or raw.time_name or raw.window:
        return raw
    steps = _dated_names([*raw.columns], layout, raw.source)
    dated = set(steps)
    others = [name for name in raw.columns if name not in dated]
    if len(steps) < max(_FEWEST_DATES, len(others)):
        return raw
    last = (str(raw.columns[name][-1].as_py()).strip() for name in others)
    if len(raw) > 1 and any(map(TOTAL.fullmatch, last)):
        raw.drop(np.arange(len(raw)) == len(raw) - 1, "row of totals")

    count, length = len(raw), len(steps)
    rows, columns = np.divmod(np.arange(count * length), length)
    time = layout.time_columns[0] if layout.time else free_name("time", others)
    value = free_name("value", [*others, time])
    cells = {name: raw.columns[name].take(rows) for name in others}
    cells[time] = pa.chunked_array([pa.array(steps).take(columns)])
    cells[value] = stack([raw.columns[name] for name in steps]).take(columns * count + rows)
    id_name = layout.id_name or next(
        (name for name in others if _names_rows(raw.columns[name])), None
    )
    if id_name is None or (id_name not in cells and id_name.rstrip("_") == SERIES):
        id_name = id_name or free_name(SERIES, [*cells])
        cells[id_name] = pa.chunked_array([rows])
    if id_name not in cells:
        raise InputError(f"{raw.source} has one column per date, and none called {id_name!r}.")
    old = raw.places
    places = Places(old.files, old.starts * length, old.lines[rows], old.unit)
    note = (
        f"{raw.source} has one column per date: read {counted(count, 'row')} as series of "
        f"{length:,} steps, in the columns {id_name!r}, {time!r} and {value!r}."
    )
    long = RawTable(cells, places, raw.source, [*raw.notes, note], raw.delimiter, id_name, time)
    long.wide_header = [*raw.columns]
    return long


@dataclass(frozen=True)
class Wide:
    """What it takes to undo `lengthen`."""

    header: list[str]
    names: pd.Series
    """Those that are dates, by their time."""
    time: str
    value: str

    def restore(self, long: pd.DataFrame, ids: list[str]) -> pd.DataFrame:
        """One row per series. Columns that the header lacks come last, but for an added id."""
        series = long.groupby(ids, sort=False).ngroup()
        cells = long.set_index([series, self.time])[self.value].unstack()
        cells = cells.reindex(columns=self.names.index).set_axis(self.names.tolist(), axis=1)
        rest = long.drop(columns=[self.time, self.value]).groupby(series).first()
        table, known = rest.join(cells), {*self.header, *ids}
        own = [name for name in self.header if name in table]
        return table[own + [name for name in rest if name not in known]].reset_index(drop=True)


def _dated_names(names: list[str], layout: Layout, source: str) -> list[str]:
    numbered = [name for name in names if re.search(r"\d", name)]
    if len(numbered) < _FEWEST_DATES:
        return []
    years = [name for name in numbered if name.isdigit()]
    if len(years) < len(names) and are_years(years):
        return years
    if len(years) < len(names) and layout.time_format != "number" and _are_serials(years):
        if layout.time_format != "excel":
            raise InputError(
                f"The names {years[0]} to {years[-1]} in {source} could be Excel's dates. Set "
                "`time_format` to excel for one series per row, or to number for variables."
            )
        return years
    texts, pattern = pa.array(numbered), layout.time_format or ""
    reading = dates.read_formatted(texts, pattern) if "%" in pattern else dates.read_dates(texts)[0]
    dated = [name for name, valid in zip(numbered, reading.valid, strict=True) if valid]
    return dated if len(dated) > len(years) or dated == years else []  # meters have numbers too


def _are_serials(names: list[str]) -> bool:
    """Whether whole numbers are days, weeks or months since 1900, of the years 1982 to 2036."""
    days = [int(name) for name in names if len(name) == 5 and name.isascii()]
    if len(days) < max(_FEWEST_SERIALS, len(names)) or not 30_000 < days[0] < 50_000:
        return False
    return any({*np.diff(days)} <= steps for steps in ({1, 3}, {7}, {28, 29, 30, 31}))


def _names_rows(cells: pa.ChunkedArray) -> bool:
    if pa.types.is_floating(cells.type) or is_blank(cells).any():
        return False
    return len(distinct(cells)[0]) == len(cells)
