"""Any table of time series, read as sorted rows on one time axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.cells import parse_columns, parse_ids
from tsgen_lightning.io.keys import SERIES, group_rows, widen
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import Places, RawTable, find_column, free_name, match_column
from tsgen_lightning.io.reading import choose_columns, spellings
from tsgen_lightning.io.sources import LABEL, Source, load_raw, respell
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.placing import SortedRows, place, place_events
from tsgen_lightning.timeaxis.resampling import merge_rows
from tsgen_lightning.timeaxis.stamps import looks_dated, read_stamps
from tsgen_lightning.timeaxis.wide import Wide, lengthen

SAMPLE = "sample"


@dataclass
class Panel:
    """Rows sorted by series and then step, one per step unless they are events."""

    frame: pd.DataFrame
    """Every column but id, time and sample, as Int64, float64 or a category of text."""
    series: np.ndarray
    """Each row's index into `keys`."""
    keys: pd.DataFrame
    """One row per series, in order of appearance: what it has of the id's parts, id and sample."""
    id_name: str | None
    steps: np.ndarray
    axis: TimeAxis
    window: int | None
    """The length of ready-cut windows."""
    source: str
    notes: list[str]
    """Whatever was dropped or moved, counted."""
    layout: Layout
    """With the id and the variables that were found."""
    places: Places | None = field(default=None, repr=False)
    order: np.ndarray | None = field(default=None, repr=False)
    """Each row's position in the source, unless it is the same."""
    headers: list[str] = field(default_factory=list)
    """The source's columns, in its order."""
    wide: Wide | None = None
    """If the source has one column per date."""

    def where(self, row: int) -> str:
        """The file and line that a row came from."""
        if self.places is None:
            return self.source
        return self.places.where(int(row if self.order is None else self.order[row]))


def read_panel(
    source: Source | RawTable,
    layout: Layout,
    *,
    columns: Sequence[str] | None = None,
    names: Sequence[str] = (),
    text: Sequence[str] = (),
    numeric: Sequence[str] = (),
    axis: TimeAxis | None = None,
    samples: bool = False,
    circular: Mapping[str, float] | None = None,
    request: bool = False,
) -> Panel:
    """Read a table of series.

    Args:
        source: A file, folder, glob or DataFrame.
        layout: How to read it.
        columns: Read only these, which must all exist.
        names: Known spellings. A header that differs only in case or padding is renamed.
        text: Columns that are labels even if they look like numbers.
        numeric: Columns that must be numbers.
        axis: Put the rows on this axis. The time column may then be named as in generated
            output, and a table without the id column is one series.
        samples: Whether a `sample` column tells series apart.
        circular: The periods of angles, which `resample` must average as angles.
        request: The table asks for output. Columns that are not `numeric` then raise no error,
            and without time and id, an empty row between others is a step.
    """
    known = spellings(layout, columns, names, text, numeric)
    wanted = [*known, *([axis.name] if axis else []), *([SAMPLE] if samples else [])]
    needed = None if columns is None or layout.variable else wanted
    if axis and axis.dated and not layout.time:
        layout = replace(layout, time=axis.name)
    name = axis.name if axis else None
    raw = load_raw(source, layout, wanted, training=axis is None, needed=needed, step_name=name)
    raw = lengthen(raw, layout)
    time, headers = _time_columns(raw, layout, axis), [*raw.columns]
    if time:
        raw.drop(raw.empty_rows(), "empty row")
        if not len(raw):
            raise InputError(f"{raw.source} has only empty rows.")
    id_name = _id_column(raw, layout, axis, known)
    sample = SAMPLE if samples and SAMPLE in raw.columns and id_name != SAMPLE else None
    whole = id_name == layout.id_name and all(part in raw.columns for part in layout.id_columns)
    ids = [*dict.fromkeys(filter(None, [*layout.id_columns * whole, id_name, sample]))]
    if layout.variable and (layout.variable in raw.columns or axis is None):
        raw, layout = widen(raw, layout, ids, time, columns or ())
        raw = respell(raw, wanted)
        found = [match_column(name, [*raw.columns]) for name in layout.variables]
        layout = replace(layout, variables=[*filter(None, found)])
        if columns and layout.value in columns:
            columns = [*(name for name in columns if name != layout.value), *layout.variables]
    series, keys = _find_series(raw, ids, sample)

    chosen = [n for n in choose_columns(raw, columns) if n not in (*ids, *time)]
    text = [*text, LABEL] if layout.series_per_row else text
    frame = parse_columns(
        raw, layout, chosen, text=text, numeric=numeric, training=axis is None, lenient=request
    )
    wide = None
    if time:
        _release(raw, chosen)
        stamps = read_stamps(raw, time, layout, series, axis)
        order = _sort(series, stamps.values)
        name = time[0] if len(time) == 1 else free_name("time", [*chosen, id_name or ""])
        in_order = series if order is None else series[order]
        rows = SortedRows(raw, time, id_name, layout.id_columns, order, in_order, frame)
        if order is not None:
            stamps = replace(stamps, values=stamps.values[order])
        if layout.events:
            axis, steps = place_events(in_order, stamps, name, axis)
        else:
            axis, steps = place(rows, stamps, name, layout.resample, axis)
        if raw.wide_header:
            distinct, firsts = np.unique(steps, return_index=True)
            dates = raw.columns[name].take(firsts if order is None else order[firsts])
            by_time = pd.Series(dates.to_pylist(), axis.times(distinct))
            wide = Wide(raw.wide_header, by_time, name, headers[headers.index(name) + 1])
    else:
        if axis is None:
            _refuse_dates(raw, frame, text)
        order = _sort(series, np.arange(len(series)))
        axis = axis or TimeAxis(free_name("step", [*chosen, id_name or ""]))
        sizes = np.bincount(series)
        steps = np.arange(len(series)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        if request and id_name is None and raw.empty_lines is not None:
            steps += np.searchsorted(raw.empty_lines, raw.places.lines)
    if order is not None:
        frame, series = frame.take(order).reset_index(drop=True), series[order]

    starts = np.concatenate([[True], (np.diff(steps) != 0) | (np.diff(series) != 0)])
    if not (layout.events or starts.all()):
        raw.notes.append(f"Resampled {len(steps):,} rows to {int(starts.sum()):,} steps.")
        frame = merge_rows(frame, starts, circular or {})
        series, steps = series[starts], steps[starts]
        order = np.flatnonzero(starts) if order is None else order[starts]
    _release(raw, [*raw.columns])
    return Panel(
        frame,
        series,
        keys,
        id_name,
        steps,
        axis,
        raw.window,
        raw.source,
        raw.notes,
        layout if layout.id_columns[1:] else replace(layout, id=id_name),
        raw.places,
        order,
        headers,
        wide,
    )


def _release(raw: RawTable, names: Sequence[str]) -> None:
    """Give the memory of cells that have been parsed back to the system."""
    for name in names:
        del raw.columns[name]
    pa.default_memory_pool().release_unused()


def _time_columns(raw: RawTable, layout: Layout, axis: TimeAxis | None) -> list[str]:
    if axis and ((found := find_time(raw, layout, axis)) or not axis.dated):
        return found
    if layout.time:
        return [find_column(name, [*raw.columns], raw.source) for name in layout.time_columns]
    if layout.resample:
        raise InputError("`resample` needs `time`, the column of timestamps.")
    return [raw.time_name] if raw.time_name else []


def _id_column(
    raw: RawTable, layout: Layout, axis: TimeAxis | None, known: Sequence[str]
) -> str | None:
    if raw.id_name:
        return raw.id_name
    if axis is None:
        return layout.id_name and find_column(layout.id_name, [*raw.columns], raw.source)
    numbered = SERIES not in known and len(layout.id_columns) != 1
    return next((n for n in (layout.id_name, *[SERIES] * numbered) if n in raw.columns), None)


def _find_series(
    raw: RawTable, ids: list[str], sample: str | None
) -> tuple[np.ndarray, pd.DataFrame]:
    labels = {name: parse_ids(raw, name) for name in ids}
    codes = [column.cat.codes.to_numpy() for column in labels.values()]
    series, firsts = group_rows(codes or [np.zeros(len(raw), np.int64)])
    keys = pd.DataFrame(
        {name: column.take(firsts).astype("str").array for name, column in labels.items()},
        pd.RangeIndex(len(firsts)),
    )
    if sample and keys[sample].str.fullmatch(r"0|[1-9]\d{0,17}").all():
        keys[sample] = keys[sample].astype(np.int64)
    return series, keys


def _sort(series: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """The order of the rows by series and time, or None if they are in it."""

    def in_time(series: np.ndarray, values: np.ndarray) -> bool:
        return bool(((values[1:] >= values[:-1]) | (series[1:] != series[:-1])).all())

    if (series[1:] >= series[:-1]).all() and in_time(series, values):
        return None
    narrow = series.astype(np.min_scalar_type(series.max()))  # sorted by radix up to 16 bits
    order = np.argsort(narrow, kind="stable")
    return order if in_time(narrow[order], values[order]) else np.lexsort((values, narrow))


def _refuse_dates(raw: RawTable, frame: pd.DataFrame, text: Sequence[str]) -> None:
    for name in frame.select_dtypes("category"):
        if name not in text and looks_dated(raw.columns[name]):
            raise InputError(
                f"Column {name!r} of {raw.source} holds dates. Name it as `time` "
                f"(--data.time {name!r}), or leave it out by listing `values`."
            )


def load_request(
    source: Source, layout: Layout, axis: TimeAxis, names: Sequence[str]
) -> tuple[RawTable, bool]:
    """A table for `read_panel` or `read_table`, and whether it has times: one row per step."""
    layout = replace(layout, series_per_row=False, time=layout.time or axis.name)
    wanted = spellings(layout, names, [axis.name])
    raw = lengthen(load_raw(source, layout, wanted, training=False, step_name=axis.name), layout)
    return raw, bool(find_time(raw, layout, axis))


def find_time(raw: RawTable, layout: Layout, axis: TimeAxis) -> list[str]:
    """The time columns as the training data has them, or as the output does; or none."""
    for names in (layout.time_columns, [axis.name], [raw.time_name] if axis.dated else []):
        if names and all(name in raw.columns for name in names):
            return [str(name) for name in names]
    return []
