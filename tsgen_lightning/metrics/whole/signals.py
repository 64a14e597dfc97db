"""One column at a time, as the scores read it: its readings, their normal, and their periods."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tsgen_lightning.encoding.rules.counters import find_counter
from tsgen_lightning.encoding.structure import find_unit_roots
from tsgen_lightning.metrics.whole.jackknife import (
    Contrast,
    Estimate,
    Form,
    Formula,
    contrasted,
    ratio,
)
from tsgen_lightning.metrics.whole.records import Records, mean_by, stretches
from tsgen_lightning.metrics.whole.study import Sampled, Scale, Study
from tsgen_lightning.population.history import LONG_LOG
from tsgen_lightning.population.protection import common_range
from tsgen_lightning.timeaxis.calendar import harmonics

FEWEST_READINGS = 50
"""Of a column, in each table. Margins from fewer cannot be trusted."""
_LABELS = 4
"""The commonest of a category's labels are each followed as an indicator."""
_RARE = 0.05
"""A label's share, below which it may be off by more of itself, up to nearly a half."""
_LAGS = 24
"""Up to which a level must stray like a random walk, for its changes to be scored instead."""
_AMOUNT = 4
"""A column that is never negative is an amount, if its mean is below so many deviations."""


class Periods(NamedTuple):
    """The days, months or years of a signal's runs, without those that are mostly blank."""

    rows: np.ndarray
    run: np.ndarray
    number: np.ndarray
    heads: np.ndarray
    """Of all periods, among the readings."""
    kept: np.ndarray

    def reduce(self, operation: np.ufunc, readings: np.ndarray) -> np.ndarray:
        return operation.reduceat(readings, self.heads)[self.kept]

    def mean(self, readings: np.ndarray) -> np.ndarray:
        return self.reduce(np.add, readings) / np.diff(self.heads, append=len(readings))[self.kept]


class Signal:
    """The readings of one column in one table."""

    def __init__(self, side: Sampled, cells: np.ndarray, cycles: list[str]) -> None:
        self.side, self.cycles = side, cycles
        self.rows = np.flatnonzero(np.isfinite(cells))
        self.values = cells[self.rows]
        self.run, self.series = side.run[self.rows], side.records.series[self.rows]
        self._periods: dict[Scale, Periods] = {}

    def estimate(
        self,
        *terms: np.ndarray,
        formula: Formula = ratio,
        item: np.ndarray | None = None,
        items: int = 1,
    ) -> Estimate:
        return self.side.estimate(self.rows, terms, formula, item, items)

    def _slots(self) -> tuple[np.ndarray, np.ndarray]:
        """(reading,): its hour of the week, and its day of the year."""
        slot, day = np.zeros((2, len(self.side.distinct)), np.int16)
        if "hour" in self.cycles:
            slot += self.side.times.hour.to_numpy(np.int16)
        if "weekday" in self.cycles:
            slot += 24 * self.side.times.day_of_week.to_numpy(np.int16)
        if "day_of_year" in self.cycles:
            day += self.side.times.day_of_year.to_numpy(np.int16) - 1
        moment = self.side.moment[self.rows]
        return slot[moment], day[moment]

    @cached_property
    def normals(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each hour of the week, and two harmonics of the year, over all series."""
        slot, day = self._slots()
        centred = self.values - mean_by(self.series, self.values)[self.series]
        weekly, yearly = np.nan_to_num(mean_by(slot, centred, 7 * 24)), np.zeros(366)
        if "day_of_year" in self.cycles:
            weight = np.sqrt(np.bincount(day, minlength=366))
            means = np.nan_to_num(mean_by(day, centred - weekly[slot], 366))
            waves = harmonics(np.arange(366) / 366, 4)
            yearly = waves @ np.linalg.lstsq(waves * weight[:, None], means * weight)[0]
        return weekly, yearly

    def less_cycles_of(self, other: "Signal") -> np.ndarray:
        if not self.cycles:
            return self.values
        (slot, day), (weekly, yearly) = self._slots(), other.normals
        return self.values - weekly[slot] - yearly[day]

    @cached_property
    def anomalies(self) -> np.ndarray:
        """(reading,): less the table's cycles and the run's mean."""
        rest = self.less_cycles_of(self)
        return rest - mean_by(self.run, rest)[self.run]

    def periods(self, scale: Scale) -> Periods:
        if scale not in self._periods:
            number = self.side.period(scale)[self.rows]
            heads = stretches(self.run, number)
            sizes = np.diff(heads, append=len(number))
            kept = sizes >= 0.6 * np.quantile(sizes, 0.75)
            at = heads[kept]
            self._periods[scale] = Periods(self.rows[at], self.run[at], number[at], heads, kept)
        return self._periods[scale]


class Signals:
    """A column of both tables."""

    def __init__(
        self, study: Study, column: str, label: str, cells: list[np.ndarray], kind: str
    ) -> None:
        """`kind` is "level", "change" for a price or a counter, or "code" for the rest."""
        self.study, self.column, self.label, self.kind = study, column, label, kind
        if study.protected and kind != "code":
            low, high = common_range(cells[0], study.real.records.series)
            cells = [part.clip(low, high) for part in cells]
        self.real, self.generated = self.both = [
            Signal(side, part, study.cycles) for side, part in zip(study.sides, cells, strict=True)
        ]
        values = self.real.values if len(self.real.values) else np.zeros(1)
        self.mean, self.deviation = float(values.mean()), float(values.std())
        self.is_amount = bool(values.min() >= 0 and self.mean < _AMOUNT * self.deviation)
        self.unit = min(self.mean, self.deviation) if self.is_amount else self.deviation
        """What a gap in a mean is measured against."""
        if kind == "code" and self.is_amount:
            self.unit = max(self.unit, min(_RARE, 3 * self.mean))

    @property
    def is_scorable(self) -> bool:
        enough = min(len(signal.values) for signal in self.both) >= FEWEST_READINGS
        return enough and self.deviation > 1e-9 * abs(self.mean)

    def levelled(self) -> list[Signal]:
        """An amount with every series scaled to about the real mean, so that all count alike."""
        if not self.is_amount:
            return self.both
        found = []
        for signal in self.both:
            cells = np.full(len(signal.side.run), np.nan)
            level = abs(mean_by(signal.series, signal.values)) + 0.1 * self.mean
            cells[signal.rows] = signal.values * (1.1 * self.mean / level)[signal.series]
            found.append(Signal(signal.side, cells, signal.cycles))
        return found

    def contrast(
        self,
        what: str,
        found: list[Estimate],
        practical: float,
        form: Form = "number",
        floor: float = 0,
    ) -> list[Contrast]:
        """`what` has a {} for the column. A `floor` that was added is not shown."""
        subject = what.replace("{}", self.label)
        return [
            part._replace(real=max(part.real - floor, 0), generated=max(part.generated - floor, 0))
            if floor
            else part
            for part in contrasted(self.column, subject, found[0], found[1], practical, form)
        ]


def signals_of(study: Study, name: str) -> Iterator[Signals]:
    """What can be scored of a column."""
    real = study.real.records
    cells = [side.records.columns[name] for side in study.sides]
    found: list[tuple[str, list[np.ndarray], str]] = []
    if name in real.periods:
        for wave in (np.sin, np.cos):
            turned = [wave(2 * np.pi * part / real.periods[name]) for part in cells]
            found.append((f"{name} ({wave.__name__})", turned, "code"))
    elif name in real.categories:
        counts = np.bincount(cells[0][~np.isnan(cells[0])].astype(int))
        for code in np.argsort(-counts)[: min(_LABELS, np.count_nonzero(counts) - 1)]:
            flags = [np.where(np.isnan(part), np.nan, part == code) for part in cells]
            found.append((f"{name} = {real.categories[name][code]}", flags, "code"))
    else:
        found.append(as_changes(study, name, cells) or (name, cells, "level"))
    for label, parts, kind in found:
        if (signals := Signals(study, name, label, parts, kind)).is_scorable:
            yield signals


def as_changes(
    study: Study, name: str, cells: list[np.ndarray]
) -> tuple[str, list[np.ndarray], str] | None:
    """A price or a counter has no level to return to, so its changes are what can be compared."""
    real, levels = study.real.records, cells[0]
    if np.isnan(levels).all() or (real.events and len(levels) < LONG_LOG * real.count):
        return None

    def changes(records: Records, values: np.ndarray) -> np.ndarray:
        follows = ~np.isnan(records.waits) if records.events else records.waits == 1
        return np.where(follows, np.diff(values, prepend=np.nan), np.nan)

    tables = [side.records for side in study.sides]
    if find_counter(name, levels, real.series):
        rises = [changes(*pair) for pair in zip(tables, cells, strict=True)]
        return f"rise in {name}", [np.where(part < 0, np.nan, part) for part in rises], "change"
    label = f"change in {name}"
    if np.nanmin(levels) > 0 and np.nanmax(levels) > 2 * np.nanmin(levels):
        label, cells = f"{label} (%)", [100 * np.log(np.where(c > 0, c, np.nan)) for c in cells]
    steps = np.arange(len(levels)) if real.events else real.steps
    if not find_unit_roots(cells[0][:, None], real.series, steps, _LAGS)[0]:
        return None
    return label, [changes(*pair) for pair in zip(tables, cells, strict=True)], "change"
