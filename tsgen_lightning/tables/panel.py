"""Any table of time series, read as sorted rows on one time axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from tsgen_lightning.errors import InputError
from tsgen_lightning.tables.axis import TimeAxis
from tsgen_lightning.tables.cells import parse_columns, parse_ids
from tsgen_lightning.tables.grid import JITTER, infer_axis, ruled_axis, with_opening_times
from tsgen_lightning.tables.layout import Layout
from tsgen_lightning.tables.raw import Places, RawTable, counted, find_column, free_name
from tsgen_lightning.tables.reading import choose_columns, find_time, spellings
from tsgen_lightning.tables.resampling import merge_rows
from tsgen_lightning.tables.sources import SERIES, Source, load
from tsgen_lightning.tables.stamps import Stamps, looks_dated, read_stamps

__all__ = ["Layout", "Panel", "Source", "read_panel"]

SAMPLE = "sample"


@dataclass
class Panel:
    """Rows sorted by series and then step, one per step. Absent rows are simply absent."""

    frame: pd.DataFrame
    """Every column but id, time and sample, as Int64, float64 or a category of text."""
    series: np.ndarray
    """Each row's index into `keys`."""
    keys: pd.DataFrame
    """One row per series, in order of appearance: its id and its sample, where it has them."""
    id_name: str | None
    steps: np.ndarray
    axis: TimeAxis
    window: int | None
    """The length of ready-cut windows."""
    source: str
    notes: list[str]
    """Whatever was dropped or moved, counted."""
    places: Places | None = field(default=None, repr=False)
    order: np.ndarray | None = field(default=None, repr=False)
    """Each row's position in the source, unless it is the same."""

    def where(self, row: int) -> str:
        """The file and line that a row came from."""
        if self.places is None:
            return self.source
        return self.places.where(int(row if self.order is None else self.order[row]))


def read_panel(
    source: Source,
    layout: Layout,
    *,
    columns: Sequence[str] | None = None,
    names: Sequence[str] = (),
    text: Sequence[str] = (),
    numeric: Sequence[str] = (),
    axis: TimeAxis | None = None,
    samples: bool = False,
    circular: Mapping[str, float] | None = None,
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
    """
    known = spellings(layout, columns, names, text, numeric)
    wanted = [*known, *([axis.name] if axis else []), *([SAMPLE] if samples else [])]
    needed = None if columns is None else wanted
    if axis and axis.dated and not layout.time:
        layout = replace(layout, time=axis.name)
    raw = load(source, layout, wanted, training=axis is None, needed=needed)
    time = _time_columns(raw, layout, axis)
    if time:
        raw.drop(raw.empty_rows(), "empty row")
        if not len(raw):
            raise InputError(f"{raw.source} has only empty rows.")
    id_name = _id_column(raw, layout, axis, known)
    sample = SAMPLE if samples and SAMPLE in raw.columns and id_name != SAMPLE else None
    series, keys = _find_series(raw, id_name, sample)

    chosen = [n for n in choose_columns(raw, columns) if n not in (id_name, sample, *time)]
    frame = parse_columns(raw, layout, chosen, text=text, numeric=numeric, training=axis is None)
    if time:
        stamps = read_stamps(raw, time, layout, series, axis)
        order = _sort(series, stamps.values)
        name = time[0] if len(time) == 1 else free_name("time", [*chosen, id_name or ""])
        rows = _Rows(raw, time[0], id_name, order, series if order is None else series[order])
        if order is not None:
            stamps = replace(stamps, values=stamps.values[order])
        axis, steps = _place(rows, stamps, name, layout.resample, axis)
    else:
        if axis is None:
            _refuse_dates(raw, frame, text)
        order = _sort(series, np.arange(len(series)))
        axis = axis or TimeAxis(free_name("step", [*chosen, id_name or ""]))
        sizes = np.bincount(series)
        steps = np.arange(len(series)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    if order is not None:
        frame, series = frame.take(order).reset_index(drop=True), series[order]

    starts = np.concatenate([[True], (np.diff(steps) != 0) | (np.diff(series) != 0)])
    if not starts.all():
        raw.notes.append(f"Resampled {len(steps):,} rows to {int(starts.sum()):,} steps.")
        frame = merge_rows(frame, starts, circular or {})
        series, steps = series[starts], steps[starts]
        order = np.flatnonzero(starts) if order is None else order[starts]
    raw.columns.clear()
    pa.default_memory_pool().release_unused()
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
        raw.places,
        order,
    )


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
        return find_column(layout.id, [*raw.columns], raw.source) if layout.id else None
    name = layout.id or (None if SERIES in known else SERIES)
    return name if name in raw.columns else None


def _find_series(
    raw: RawTable, id_name: str | None, sample: str | None
) -> tuple[np.ndarray, pd.DataFrame]:
    labels = {name: parse_ids(raw, name) for name in (id_name, sample) if name}
    combined = np.zeros(len(raw), np.int64)
    for column in labels.values():
        combined = combined * len(column.cat.categories) + column.cat.codes.to_numpy()
    series, found = pd.factorize(combined)
    firsts = np.searchsorted(np.maximum.accumulate(series), np.arange(len(found)))
    keys = pd.DataFrame(
        {name: column.take(firsts).astype("str").array for name, column in labels.items()},
        pd.RangeIndex(len(found)),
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


@dataclass(frozen=True)
class _Rows:
    """The sorted rows of a raw table, for messages about their times."""

    raw: RawTable
    time: str
    id_name: str | None
    order: np.ndarray | None
    series: np.ndarray

    def position(self, row: int) -> int:
        return int(row if self.order is None else self.order[row])

    def refuse_repeats(self, values: np.ndarray, problem: str, remedy: str) -> None:
        again = (values[1:] == values[:-1]) & (self.series[1:] == self.series[:-1])
        if again.any():
            first, second = (self.position(int(np.argmax(again)) + i) for i in (0, 1))
            owner = self.id_name and self.raw.columns[self.id_name][first].as_py()
            series = f" in series {str(owner)!r}" if self.id_name else ""
            place = self.raw.places.where(first).removeprefix(f"{self.raw.source}, ")
            count = counted(int(again.sum()), "such row")
            message = f"{problem} {place}{series} ({count}). {remedy}"
            raise self.raw.bad_cell(second, self.time, message)


def _place(
    rows: _Rows, stamps: Stamps, name: str, rule: str | None, axis: TimeAxis | None
) -> tuple[TimeAxis, np.ndarray]:
    """The axis and every row's step on it. Only with a `rule` may rows share a step."""
    raw, training = rows.raw, axis is None
    codes, moments = pd.factorize(stamps.values, sort=True)
    if rule:
        if axis is None:
            axis = ruled_axis(name, stamps, int(moments[0]), rule)
            axis = with_opening_times(axis, axis.values(np.unique(axis.floor(moments))))
        steps = axis.floor(moments)
        if axis.weekdays:  # a row from a closed time must not slip into the step before it
            late = moments - axis.values(steps) >= 1.05 * axis.size
            _refuse_off_axis(rows, late[codes], axis, "Remove such rows.")
        return axis, steps[codes]

    remedies = ["Remove one"]
    if rows.id_name is None:
        remedies.append("name the column that tells series apart as `id`")
    if training and stamps.dated and stamps.zone is None:
        remedies.append("set `timezone` if the clocks went back")
    if training:
        remedies.append("set `resample` to average them")
    rows.refuse_repeats(
        stamps.values, "is a duplicate of the time at", ", or ".join(remedies) + "."
    )
    if axis is None:
        gaps = np.diff(stamps.values)[rows.series[1:] == rows.series[:-1]]
        gaps = gaps[:: len(gaps) // 1_000_000 * 2 + 1] if len(gaps) else np.diff(moments)
        if not len(gaps):
            raise raw.bad_cell(0, rows.time, "is the only time in the table. Check `time`.")
        axis = infer_axis(name, stamps, moments, gaps)
    steps, distance = axis.nearest(moments)
    remedy = "Set `resample` to a step, such as 1h, to average irregular rows onto it."
    remedy = remedy if training else "Use the times of the training data."
    _refuse_off_axis(rows, (distance > JITTER)[codes], axis, remedy)
    if distance.any():
        rows.refuse_repeats(steps[codes], "falls on the same step as", remedy)
        moved = counted(int((distance > 0)[codes].sum()), "timestamp")
        raw.notes.append(
            f"Moved {moved} to the nearest step, by up to {distance.max():.1%} of one."
        )
    return axis, steps[codes]


def _refuse_off_axis(rows: _Rows, off: np.ndarray, axis: TimeAxis, remedy: str) -> None:
    if off.any():
        count = counted(int(off.sum()), "such row")
        problem = f"is off the regular steps ({axis.describe()}; {count}). {remedy}"
        raise rows.raw.bad_cell(rows.position(int(np.argmax(off))), rows.time, problem)
