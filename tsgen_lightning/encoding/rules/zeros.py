"""Values that are always zero at some hours, as radiation is at night or sales on Sundays."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.rules.clock import time_field
from tsgen_lightning.encoding.rules.rule import ENTRY_ERRORS, Draft, Rule
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.calendar import DAY_SECONDS

_SLOT = 15
"""Minutes."""
_SLOTS = 24 * 60 // _SLOT
_OUTER = {"": 1, "weekday": 7, "month": 13}
_CYCLES = {"weekday": "weekday", "month": "day_of_year"}
_EVIDENCE = 12
"""The logarithm of the odds against as many days of zeros in one slot by chance."""


@dataclass(frozen=True)
class ZeroHours(Rule):
    kind = "zero"
    cells: dict[str, list[int]]
    """For each of _OUTER, its value times the slots of a day, plus the slot."""
    share: float

    def describe(self) -> str:
        when = " and ".join(f"by {name}" if name else "every day" for name in self.cells)
        return f"{self.column} is 0 at some times, {when}: {self.share:.0%} of the rows"

    def holds(self, axis: TimeAxis, steps: np.ndarray) -> np.ndarray:
        inside = [np.isin(_cells(name, axis, steps), cells) for name, cells in self.cells.items()]
        return np.any(inside, 0)

    def apply(self, draft: Draft) -> None:
        draft.settle(self.column, np.where(self.holds(draft.axis, draft.rows.step), 0, np.nan))


def find_zero_hours(
    name: str, values: np.ndarray, axis: TimeAxis, steps: np.ndarray, calendar: list[str]
) -> ZeroHours | None:
    """A slot is closed if it stays zero on more days than chance explains, given how often the
    column is not zero in that slot on other weekdays, or at other hours of that month.

    Only cycles of the `calendar` count. In any other, the network puts zeros at times of its own,
    to which the rule would add more.
    """
    if not axis.dated or (values == 0).mean() < 1 / _SLOTS:
        return None
    if "hour" not in calendar and (axis.seconds or DAY_SECONDS) < DAY_SECONDS:
        return None
    steps, busy = steps[~np.isnan(values)], values[~np.isnan(values)] != 0
    distinct, firsts = np.unique(steps, return_index=True)
    day = pd.DatetimeIndex(axis.times(distinct)).normalize().asi8
    cells, closed = {}, np.zeros(len(steps), bool)
    for outer, count in _OUTER.items():
        if outer and _CYCLES[outer] not in calendar:
            continue
        own = _cells(outer, axis, steps)
        once = pd.DataFrame({"day": day, "cell": own[firsts]}).drop_duplicates()["cell"]
        rows, active, days = (
            np.bincount(part, minlength=count * _SLOTS).reshape(count, -1)
            for part in (own, own[busy], once)
        )
        quiet = (rows > 0) & (active <= ENTRY_ERRORS / 2 * rows)
        across = 0 if outer == "weekday" else 1
        usual = (active * ~quiet).sum(across, keepdims=True) / (
            (rows * ~quiet).sum(across, keepdims=True) + 1
        )
        found = np.flatnonzero(quiet & (days * -np.log1p(-usual) >= _EVIDENCE))
        if ((inside := np.isin(own, found)) & ~closed).any():
            cells[outer], closed = found.tolist(), closed | inside
    return ZeroHours(name, cells, float(closed.mean())) if cells else None


def _cells(outer: str, axis: TimeAxis, steps: np.ndarray) -> np.ndarray:
    slots = time_field("time of day", axis, steps) // _SLOT
    return slots + _SLOTS * time_field(outer, axis, steps) if outer else slots
