"""Putting each row on its step, and refusing times that repeat or fit no step."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tsgen_lightning.io.raw import RawTable, counted
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.grid import JITTER, infer_axis, ruled_axis, with_opening_times
from tsgen_lightning.timeaxis.stamps import Stamps


@dataclass(frozen=True)
class SortedRows:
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


def _refuse_off_axis(rows: SortedRows, off: np.ndarray, axis: TimeAxis, remedy: str) -> None:
    if off.any():
        count = counted(int(off.sum()), "such row")
        problem = f"is off the regular steps ({axis.describe()}; {count}). {remedy}"
        raise rows.raw.bad_cell(rows.position(int(np.argmax(off))), rows.time, problem)
