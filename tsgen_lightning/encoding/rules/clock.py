"""Columns that follow from the time: its fields, and second timestamps."""

import calendar
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.column import Column, as_timestamps
from tsgen_lightning.encoding.rules.rule import ENTRY_ERRORS, Draft, Recoding, Rule, holds, usual_by
from tsgen_lightning.timeaxis import dates
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.calendar import distinct_steps
from tsgen_lightning.timeaxis.dates import DAY, HOUR, SECOND
from tsgen_lightning.timeaxis.zones import zone_showing

_FIELDS: dict[str, Callable[[pd.DatetimeIndex], Any]] = {
    "year": lambda times: times.year,
    "quarter": lambda times: times.quarter,
    "month": lambda times: times.month,
    "weekday": lambda times: times.day_of_week,
    "hour": lambda times: times.hour,
    "minute": lambda times: times.minute,
    "day": lambda times: times.day,
    "week": lambda times: times.isocalendar().week,
    "day of the year": lambda times: times.day_of_year,
    "time of day": lambda times: 60 * times.hour + times.minute,
    "hour of the week": lambda times: 24 * times.day_of_week + times.hour,
    "hour of the month": lambda times: 24 * times.day + times.hour,
}
_NAMES: dict[str, list[Any]] = {
    "month": [calendar.month_name, calendar.month_abbr],
    "weekday": [calendar.day_name, calendar.day_abbr],
}
_EVIDENCE = 15
"""The logarithm of the odds against a column fitting a table of the field by chance."""
_SCREENED = 1000
"""Rows, of which most must fit before all are looked at."""
_FOLLOWS = 0.25
"""A timestamp moves with the row's if their difference varies by less than this share of it."""


def time_field(name: str, axis: TimeAxis, steps: np.ndarray, zone: str | None = None) -> np.ndarray:
    """On the clock of the `zone`, or else of the axis."""
    distinct, places = distinct_steps(steps)
    times = pd.DatetimeIndex(axis.times(distinct))
    times = dates.as_index(dates.to_wall(times.asi8, zone)) if zone else times
    return np.asarray(_FIELDS[name](times), np.int64)[places]


@dataclass(frozen=True)
class FromTime(Rule):
    """The column is a field of the time plus `offset` or, with `keys`, a table of the field."""

    kind = "time"
    source: str
    offset: float
    keys: list[int]
    values: list[float]
    zone: str | None = None
    """Of the clock that it follows, if that is not the table's."""

    def describe(self) -> str:
        clock = f" in {self.zone}" if self.zone else ""
        return f"{self.column} follows from the {self.source}{clock}"

    def apply(self, draft: Draft) -> None:
        fields = time_field(self.source, draft.axis, draft.rows.step, self.zone)
        draft.settle(self.column, self.at(fields))

    def at(self, fields: np.ndarray) -> np.ndarray:
        """A key that training never had takes the one before."""
        if self.keys:
            fields = np.take(self.values, np.searchsorted(self.keys, fields, "right") - 1)
        return fields + self.offset


@dataclass(frozen=True)
class SecondTime(Recoding):
    """The model sees the seconds from the row's time to the column's."""

    kind = "time"
    zoned: bool
    zone: str | None = None
    """If it is the same moment on another clock."""

    def describe(self) -> str:
        return f"{self.column} moves with the row's time"

    def modelled(
        self, values: np.ndarray, axis: TimeAxis, step: np.ndarray, path: np.ndarray
    ) -> np.ndarray:
        return values - self._seconds(axis, step)

    def apply(self, draft: Draft) -> None:
        place = draft.place(self.column)
        moments = draft.values[:, place] + self._seconds(draft.axis, draft.rows.step)
        grain = draft.columns[place].stamps["grain"]
        draft.settle(self.column, np.rint(moments / grain) * grain)

    def _seconds(self, axis: TimeAxis, step: np.ndarray) -> np.ndarray:
        instants = axis.values(step)
        return (
            instants if self.zoned else dates.to_wall(instants, self.zone or axis.zone)
        ) / SECOND


def find_second_time(
    cells: pd.Series, axis: TimeAxis, steps: np.ndarray
) -> tuple[Column, SecondTime] | None:
    """If the labels are timestamps that move with the rows'. That also settles day and month."""
    best, least = None, _FOLLOWS
    for column in as_timestamps(cells, axis.zone) if axis.dated else ():
        rule = SecondTime(column.name, bool(column.stamps["zone"]))
        moments = column.numbers(cells, "")
        spreads = [
            np.ptp(np.nanquantile(x, [0.05, 0.95]))
            for x in (rule.modelled(moments, axis, steps, steps), moments)
        ]
        if spreads[0] < least * spreads[1]:
            best, least = (column, rule), spreads[0] / spreads[1]
    if best and not best[1].zoned:
        moments = best[0].numbers(cells, "")
        varies = np.nanstd(best[1].modelled(moments, axis, steps, steps)) > 0
        zone = _other_zone(axis, steps, moments % (DAY // SECOND), SECOND) if varies else None
        best = best[0], replace(best[1], zone=zone)
    return best


def _other_zone(axis: TimeAxis, steps: np.ndarray, clock: np.ndarray, unit: int) -> str | None:
    """In which the time of day is `clock`, unless it is that on the axis' own clock too."""
    instants = axis.values(steps)
    own = dates.to_wall(instants, axis.zone) % DAY // unit == clock
    return None if own[~np.isnan(clock)].all() else zone_showing(instants, clock, unit)


_Found = tuple[FromTime, list[str] | None] | None


class TimeFields:
    """Searches columns of the rows at these `steps` for functions of the time, also of the local
    time if one of the `numbers` in those rows is its hour."""

    def __init__(self, axis: TimeAxis, steps: np.ndarray, numbers: pd.DataFrame) -> None:
        self.order = steps.argsort(kind="stable")
        hours = (
            _other_zone(axis, steps, cells.to_numpy(float, na_value=np.nan), HOUR)
            for _, cells in numbers.select_dtypes("Int64").items()
            if axis.dated and cells.between(0, 23).all()
        )
        zones = [None, *islice(filter(None, hours), 1)] if axis.dated else []
        self.keys = {
            zone: {name: time_field(name, axis, steps[self.order], zone) for name in _FIELDS}
            for zone in zones
        }
        self.screened = self.order.argsort()[:: 1 + len(steps) // _SCREENED]

    def find(self, name: str, values: np.ndarray, labels: list[str] | None) -> _Found:
        """The rule, and the labels: with the names of the months that the data does not reach.
        The local clock is taken if it explains more rows."""
        values, best, most = values[self.order], None, 0
        for zone, fields in self.keys.items():
            if found := self._among(fields, name, values, labels):
                rule, spelled = found
                expected = rule.at(fields[rule.source])
                if labels and spelled:
                    expected = pd.Index(labels).get_indexer(pd.Index(spelled))[expected.astype(int)]
                if (hits := int((expected == values).sum())) > most:
                    best, most = (replace(rule, zone=zone), spelled), hits
        return best

    def _among(
        self, fields: dict[str, np.ndarray], name: str, values: np.ndarray, labels: list[str] | None
    ) -> _Found:
        seen = ~np.isnan(values)
        some = self.screened[seen[self.screened]]
        for source, keys in fields.items() if len(some) else ():
            table = np.zeros(keys.max() + 1)
            table[keys[some]] = values[some]
            if (table[keys[some]] == values[some]).mean() > 0.8:
                keys, own = keys[seen], values[seen]
                found = (
                    _as_names(name, source, keys, own, labels)
                    if labels
                    else _as_field(name, source, keys, own)
                )
                if found := found or _as_table(name, source, keys, own, labels):
                    return found
        return None


def _as_field(name: str, source: str, keys: np.ndarray, values: np.ndarray) -> _Found:
    """Counted from 0 or 1; a year from any. A constant needs a name that says so, or is a year."""
    offset = float(np.median(values - keys))
    if values.min() == values.max():
        fits = offset == 0 and (source == "year" or source in name.casefold())
    else:
        fits = abs(offset) <= 1 or source == "year"
        fits &= holds(values, keys + offset)
    return (FromTime(name, source, offset, [], []), None) if fits else None


def _as_names(
    name: str, source: str, keys: np.ndarray, values: np.ndarray, labels: list[str]
) -> _Found:
    spellings = [
        [case(text) for text in names]
        for names in _NAMES.get(source, [])
        for case in (str, str.upper, str.lower)
    ]
    for names in spellings + [[str(number) for number in range(13)]] * (source == "month"):
        known = list(range(source == "month", len(names)))
        numbers = np.array([names.index(label) if label in names else -1 for label in labels])
        if (numbers[values.astype(int)] == keys).mean() >= 1 - ENTRY_ERRORS:
            labels = sorted({*labels, *(names[key] for key in known)})
            table = [float(labels.index(names[key])) for key in known]
            return FromTime(name, source, 0.0, known, table), labels
    return None


def _as_table(
    name: str, source: str, keys: np.ndarray, values: np.ndarray, labels: list[str] | None
) -> _Found:
    """Each key that comes round again with the same value is evidence, against a column that only
    holds or changes at random. So are changes of a few labels, such as seasons, between months."""
    table = usual_by(keys, values)
    codes, counts = np.unique(values, return_inverse=True, return_counts=True)[1:]
    turns = np.flatnonzero(np.diff(keys, prepend=-1))
    again = turns[pd.Series(keys[turns]).duplicated().to_numpy()]
    changed = values[again] != values[again - 1]
    rate = changed.sum() / (len(again) + 1)
    evidence = -np.log(rate * counts[codes[again[changed]]] / len(values)).sum()
    evidence -= (~changed).sum() * np.log1p(-rate)
    if source == "month" and len(table) == 12 and len(counts) <= 4:
        evidence += len(counts) * np.log(len(keys) / len(turns)) * 2
    if source == "year" or evidence < _EVIDENCE or not holds(values, table[keys].to_numpy()):
        return None
    return FromTime(name, source, 0.0, table.index.tolist(), table.tolist()), labels
