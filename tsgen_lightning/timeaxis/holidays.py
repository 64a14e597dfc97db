"""Public holidays and the closed days of exchanges."""

import warnings
from dataclasses import replace

import numpy as np

from tsgen_lightning.errors import InputError
from tsgen_lightning.timeaxis import dates
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.calendar import distinct_steps
from tsgen_lightning.timeaxis.dates import DAY
from tsgen_lightning.timeaxis.panel import Panel

_YEARS = 30, 100
"""Before and after the data. They are stored, so a model does not change with the package."""
_LACKING = 0.8
"""The share of the holidays without a row, from which they are closed days."""


def days_of(axis: TimeAxis, steps: np.ndarray) -> np.ndarray:
    """Days since 1970, on the axis's clock."""
    return dates.to_wall(axis.values(steps), axis.zone) // DAY


def with_holidays(panel: Panel, code: str) -> tuple[Panel, list[int]]:
    """The table with its holidays as closed days, if it lacks them. Otherwise the table as it is,
    and the days that are holidays."""
    axis = panel.axis
    if axis.kind not in ("elapsed", "clock") or DAY % axis.size:
        raise InputError("holidays needs dates, at a step of a day or of a whole share of one.")
    steps, places = distinct_steps(panel.steps)
    present = np.unique(days_of(axis, np.unique(panel.steps)))
    days = _holidays(code, *(1970 + present[[0, -1]] // 365.25).astype(int))
    weekdays = list(axis.weekdays or range(7))
    days = days[np.isin((days + 3) % 7, weekdays)]  # 1970 began on a Thursday
    during = days[(days > present[0]) & (days < present[-1])]
    if not len(during):
        raise InputError(
            f"{panel.source} covers no holiday of {code}, so nothing can be learned of them."
        )
    if np.isin(during, present).mean() > 1 - _LACKING:
        return panel, days.tolist()

    if not axis.weekdays:
        wall = int(dates.to_wall(axis.values(steps[:1]), axis.zone)[0])
        origin = (wall // DAY - (wall // DAY + 3) % 7) * DAY + wall % int(axis.size)
        axis = replace(
            axis,
            kind="clock",
            origin=origin,
            weekdays=tuple(weekdays),
            slots=tuple(range(int(DAY // axis.size))),
        )
    weeks, weekday = np.divmod(np.setdiff1d(days, present) - axis.origin // DAY, 7)
    closed = np.union1d(axis.closed, weeks * len(weekdays) + np.searchsorted(weekdays, weekday))
    axis, moments = (
        replace(axis, closed=tuple(closed.astype(int).tolist()), skip=0),
        panel.axis.values(steps),
    )
    axis = replace(axis, skip=int(axis.floor(moments[:1])[0]))
    moved = axis.floor(moments)[places]
    if ((np.diff(moved) == 0) & (np.diff(panel.series) == 0)).any():
        raise InputError(
            "holidays cannot close days in a table that repeats an hour when the clocks "
            "go back. Use UTC."
        )
    return replace(panel, axis=axis, steps=moved), []


def _holidays(code: str, first: int, last: int) -> np.ndarray:
    import holidays

    name, _, region = str(code).upper().partition("-")
    years = range(first - _YEARS[0], last + _YEARS[1] + 1)
    find = (
        holidays.financial_holidays
        if name in holidays.list_supported_financial()
        else holidays.country_holidays
    )
    try:
        with warnings.catch_warnings(action="ignore"):  # of years that a lunar calendar lacks
            found = find(name, subdiv=region or None, years=years)
    except NotImplementedError:
        raise InputError(
            f"holidays is {code!r}. Give a country, a region or an exchange, "
            "such as US, DE-BY or NYSE."
        ) from None
    return np.array(sorted(found), "M8[D]").astype(np.int64)
