"""Putting each row on its step, and refusing times that repeat or fit no step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tsgen_lightning.io.raw import RawTable, counted
from tsgen_lightning.timeaxis import advice, dates
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.grid import (
    JITTER,
    event_axis,
    infer_axis,
    ruled_axis,
    with_opening_times,
)
from tsgen_lightning.timeaxis.stamps import Stamps

_MANY_REPEATS = 0.2
"""The share of rows above which duplicates look like several series rather than slips."""
_CHANGE_HOURS = (23, 0, 1, 2, 3)
"""The hours that clocks repeat, in one zone or another."""


@dataclass(frozen=True)
class SortedRows:
    """The sorted rows of a raw table, for messages about their times."""

    raw: RawTable
    time: Sequence[str]
    id_name: str | None
    id_columns: Sequence[str]
    order: np.ndarray | None
    series: np.ndarray
    frame: pd.DataFrame
    """The columns that have been parsed, and so have left `raw`; in its order."""

    def position(self, row: int) -> int:
        return int(row if self.order is None else self.order[row])

    def repeats(self, values: np.ndarray) -> np.ndarray:
        """For each row but the first, whether it has the series and value of the one before."""
        return (values[1:] == values[:-1]) & (self.series[1:] == self.series[:-1])

    def key(self, again: np.ndarray) -> dict[str, pd.Series]:
        """The columns that tell repeated rows apart."""
        later = np.concatenate([[False], again])
        rows = np.flatnonzero(later | np.roll(later, -1))[: advice.KEY_SAMPLE]
        at = rows if self.order is None else self.order[rows]
        unparsed = {
            n: c for n, c in self.raw.columns.items() if n not in (*self.time, self.id_name)
        }
        columns = dict(self.frame.take(at).items())
        columns |= {name: cells.take(at).to_pandas() for name, cells in unparsed.items()}
        return advice.find_key(np.cumsum(~later[rows]), columns)

    def refuse_repeats(self, again: np.ndarray, problem: str, remedy: str) -> None:
        if again.any():
            first, second = (self.position(int(np.argmax(again)) + i) for i in (0, 1))
            owner = self.id_name and self.raw.columns[self.id_name][first].as_py()
            series = f" in series {str(owner)!r}" if self.id_name else ""
            place = self.raw.places.where(first).removeprefix(f"{self.raw.source}, ")
            count = counted(int(again.sum()), "such row")
            message = f"{problem} {place}{series} ({count}). {remedy}"
            raise self.raw.bad_cell(second, self.time, message)


def place(
    rows: SortedRows, stamps: Stamps, name: str, rule: str | None, axis: TimeAxis | None
) -> tuple[TimeAxis, np.ndarray]:
    """The axis and every row's step on it. Only with a `rule` may rows share a step."""
    raw, training = rows.raw, axis is None
    codes, moments = pd.factorize(stamps.values, sort=True, size_hint=1024)
    if rule:
        if axis is None:
            axis = ruled_axis(name, stamps, int(moments[0]), rule)
            axis = with_opening_times(axis, axis.values(np.unique(axis.floor(moments))))
        steps = axis.floor(moments)
        if axis.weekdays:  # a row from a closed time must not slip into the step before it
            late = moments - axis.values(steps) >= 1.05 * axis.size
            _refuse_off_axis(rows, late[codes], axis, "Remove such rows.")
        return axis, steps[codes]

    if (again := rows.repeats(stamps.values)).any():
        remedy = _duplicates_remedy(rows, again, stamps, training)
        rows.refuse_repeats(again, "is a duplicate of the time at", remedy)
    remedy = "Use the times of the training data."
    if axis is None:
        gaps = _gaps(rows, stamps, moments)
        if not len(gaps):
            raise raw.bad_cell(0, rows.time, "is the only time in the table. Check `time`.")
        axis = infer_axis(name, stamps, moments, gaps)
        step = advice.step_near(gaps, stamps)
        remedy = (
            f"Set `resample` to a step near the data's, such as {step}, to average rows onto it, "
            "or `events` to keep their times."
        )
    steps, distance = axis.nearest(moments)
    _refuse_off_axis(rows, (distance > JITTER)[codes], axis, remedy)
    if distance.any():
        rows.refuse_repeats(rows.repeats(steps[codes]), "falls on the same step as", remedy)
        moved = counted(int((distance > 0)[codes].sum()), "timestamp")
        raw.notes.append(
            f"Moved {moved} to the nearest step, by up to {distance.max():.1%} of one."
        )
    return axis, steps[codes]


def place_events(
    series: np.ndarray, stamps: Stamps, name: str, axis: TimeAxis | None
) -> tuple[TimeAxis, np.ndarray]:
    """The axis and every row's step on it. Steps may repeat, but never go back, as clocks do."""
    codes, moments = pd.factorize(stamps.values, sort=True, size_hint=1024)
    axis = axis or event_axis(name, stamps, moments)
    return axis, pd.Series(axis.floor(moments)[codes]).groupby(series).cummax().to_numpy()


def _gaps(rows: SortedRows, stamps: Stamps, moments: np.ndarray) -> np.ndarray:
    """A sample of the times between a series' rows."""
    gaps = np.diff(stamps.values)[rows.series[1:] == rows.series[:-1]]
    return gaps[:: len(gaps) // 1_000_000 * 2 + 1] if len(gaps) else np.diff(moments)


def _duplicates_remedy(rows: SortedRows, again: np.ndarray, stamps: Stamps, training: bool) -> str:
    if key := rows.key(again):  # averaging would then mix different things
        ids = rows.id_columns or [*filter(None, [rows.id_name])]
        return advice.key_remedy(key, ids, rows.time, training)
    remedies = ["Remove one"]
    if rows.id_name is None and again.mean() > _MANY_REPEATS:
        remedies.append("name the column that tells series apart as `id`")
    if training and stamps.dated and stamps.zone is None and (stamps.values % dates.DAY).any():
        hours = stamps.values[1:][again] % dates.DAY // dates.HOUR
        if np.isin(hours, _CHANGE_HOURS).all():
            remedies.append("set `timezone` if the clocks went back")
    gaps = np.diff(stamps.values)[~again & (rows.series[1:] == rows.series[:-1])]
    if training and len(gaps):
        remedies.append(f"set `resample` to {advice.step_near(gaps, stamps)} to average them")
        if again.mean() > _MANY_REPEATS or np.mean(gaps == np.median(gaps)) < 0.5:
            remedies.append("set `events` if each row happens at a time of its own")
    return ", or ".join(remedies) + "."


def _refuse_off_axis(rows: SortedRows, off: np.ndarray, axis: TimeAxis, remedy: str) -> None:
    if off.any():
        count = counted(int(off.sum()), "such row")
        problem = f"is off the regular steps ({axis.describe()}; {count}). {remedy}"
        raise rows.raw.bad_cell(rows.position(int(np.argmax(off))), rows.time, problem)
