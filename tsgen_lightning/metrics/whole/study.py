"""Two tables made ready for comparison: like periods, like lengths, and what chance can vary."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsgen_lightning.metrics.whole.jackknife import GROUPS, Estimate, Formula, jackknife, ratio
from tsgen_lightning.metrics.whole.records import Records
from tsgen_lightning.population.protection import CROWD, owners
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.calendar import (
    DAY_SECONDS,
    YEAR_SECONDS,
    choose_calendar,
    distinct_steps,
)

FEWEST_COMPARED = 8
"""Series, below which their differences say nothing."""
_SECONDS = {
    "minute": 60,
    "hour": 3600,
    "day": DAY_SECONDS,
    "month": YEAR_SECONDS / 12,
    "year": YEAR_SECONDS,
}
_UNEQUAL = 1.5
"""Series that are this many times as long as the others are cut into pieces of their length."""
_POPULATION = 20
"""So many series without dates vary as series; fewer also vary from one stretch to the next."""


class Scale(NamedTuple):
    name: str
    length: float
    """In seconds, or in steps if there are no dates."""


class Sampled:
    """One table. A run is a series, or a piece of it that is as long as the other table's."""

    def __init__(
        self, records: Records, piece: int | None, units: tuple[bool, bool], protected: bool
    ) -> None:
        self.records, self.protected = records, protected
        self._by_series, self._by_time = units
        self.aligned = True
        self.distinct, self.moment = distinct_steps(records.steps)
        pieces = np.maximum(records.spans // (piece or records.spans), 1)
        place = (records.ages + 0.5) * (pieces / records.spans)[records.series]
        self.run = (pieces.cumsum() - pieces)[records.series] + place.astype(np.intp)
        self.progress = (place % 1).astype(np.float32)
        """(row,): from 0 to 1 along its run."""
        self.run_head = np.searchsorted(self.run, np.arange(self.run[-1] + 1))
        """(run,): its first row."""

    @cached_property
    def times(self) -> pd.DatetimeIndex:
        """(moment,), on the local clock."""
        return pd.DatetimeIndex(self.records.axis.times(self.distinct)).tz_localize(None)

    def calendar(self, part: str) -> np.ndarray:
        """(row,): a part of the date, such as "month"."""
        return getattr(self.times, part).to_numpy(np.int16)[self.moment]

    def period(self, scale: Scale) -> np.ndarray:
        """(row,): the number of its day, month or year."""
        if not self.records.axis.dated:
            return self.records.ages // int(scale.length)
        if scale.name in ("month", "year"):
            years = self.times.year.to_numpy()
            numbers = years if scale.name == "year" else 12 * years + self.times.month.to_numpy()
        else:
            numbers = self.times.as_unit("s").asi8 // int(scale.length)
        return numbers[self.moment]

    @cached_property
    def series_groups(self) -> np.ndarray:
        """(row,). The draws of one real series stay together."""
        owner = self.records.owner
        numbers = np.unique(owner, return_inverse=True)[1] if owner.min() >= 0 else None
        series = self.records.series if numbers is None else numbers[self.records.series]
        return (series % GROUPS).astype(np.uint8)

    @cached_property
    def time_groups(self) -> np.ndarray:
        """(row,): equal shares of the steps that occur."""
        used = np.bincount(self.moment) > 0
        block = ((used.cumsum() - 1) * GROUPS // used.sum())[self.moment]
        return block.astype(np.uint8)

    @property
    def partitions(self) -> dict[str, np.ndarray]:
        """The ways in which another real sample would differ: other series, other times."""
        by_series = {"series": self.series_groups} if self._by_series else {}
        return by_series | ({"time": self.time_groups} if self._by_time else {})

    def estimate(
        self,
        rows: np.ndarray,
        terms: Sequence[np.ndarray],
        formula: Formula = ratio,
        item: np.ndarray | None = None,
        items: int = 1,
        of_series: bool = False,
    ) -> Estimate:
        """`jackknife` of observations that lie at `rows`, or that describe those rows' series.
        Under protection, what rests on too few series is NaN."""
        partitions = {"series": self.series_groups} if of_series else self.partitions
        partitions = {unit: groups[rows] for unit, groups in partitions.items()}
        found = jackknife(partitions, terms, formula, item, items)
        if self.protected:
            groups = np.zeros(len(rows), int) if item is None else item
            found.value[owners(groups, self.records.series[rows], items) < CROWD] = np.nan
        return found._replace(aligned=self.aligned or "time" not in partitions)


class Study:
    """
    Args:
        real: The real table.
        generated: The table to judge. If its series all have an owner, they stand for those.
        named: Whether the series are wanted as themselves, and not as a population.
        protected: Whether to leave out what rests on a few real series.
        ids: The real series' names, by owner.
    """

    def __init__(
        self,
        real: Records,
        generated: Records,
        named: bool = False,
        protected: bool = False,
        ids: Sequence[str] = (),
    ) -> None:
        self.named, self.protected, self.ids = named, protected, ids
        self.paired = bool((generated.owner >= 0).all())
        self.dated = real.axis.dated and generated.axis.dated
        if not self.dated:
            real, generated = (replace(table, axis=TimeAxis()) for table in (real, generated))
        self.events = real.events
        self.has_lives = real.events or (
            real.count >= FEWEST_COMPARED and not (self.dated and (named or _are_alike(real)))
        )
        """Whether the length of a series is data, and not the user's choice."""
        if self.paired:
            real = real.where(np.isin(real.owner, generated.owner)[real.series])
        if self.dated and not self.has_lives:
            real, generated = _same_period(real, generated)
        spans = [int(np.median(records.spans)) for records in (real, generated)]
        self.span = min(spans)
        """The usual steps in a run."""
        self.longer = spans[1] / spans[0]
        """How many times as long as the real series the generated ones are."""
        cut = [not self.has_lives and span > _UNEQUAL * self.span for span in spans]
        self.is_cut = any(cut)
        by_time = not self.events and (self.dated or real.count < _POPULATION)
        units = (not (self.paired and by_time), by_time)
        self.real = Sampled(real, self.span if cut[0] else None, units, protected)
        self.generated = Sampled(generated, self.span if cut[1] else None, units, False)
        self.sides = self.real, self.generated
        one, other = (pd.unique(table.steps - table.steps.min()) for table in (real, generated))
        self.real.aligned = len(np.intersect1d(one, other)) >= 0.9 * max(len(one), len(other))

    @cached_property
    def cycles(self) -> list[str]:
        """Those that both tables cover."""
        if not self.dated:
            return []
        real, generated = (choose_calendar(None, s.records.axis, s.distinct) for s in self.sides)
        return [cycle for cycle in real if cycle in generated]

    @cached_property
    def duration(self) -> float:
        """Of a run, in the unit of `Scale.length`."""
        if not self.dated:
            return self.span
        axis = self.real.records.axis
        first, last = axis.times(self.real.distinct[0] + np.array([0, self.span]))
        return float((last - first).total_seconds())

    def scales(self, periods: float) -> list[Scale]:
        """The three longest of which a run holds so many periods, shortest first."""
        if self.events:
            return []
        if self.dated:
            step = self.real.records.axis.seconds or 0
            scales = [Scale(*scale) for scale in _SECONDS.items() if scale[1] >= 2 * step]
        else:
            scales = [Scale(f"stretch of {8**power:,} steps", 8**power) for power in range(1, 8)]
        return [scale for scale in scales if 0.95 * periods * scale.length <= self.duration][-3:]

    def scales_of_anomalies(self, periods: float) -> list[Scale]:
        """Without the months of a single year, which its normal season is fitted to."""
        one_year = "day_of_year" in self.cycles and self.duration < 1.9 * YEAR_SECONDS
        return [scale for scale in self.scales(periods) if not (one_year and scale.name == "month")]

    @property
    def step_name(self) -> str:
        """What a number of steps is counted in."""
        seconds = self.real.records.axis.seconds
        units = {"second": 1, **_SECONDS, "week": 7 * DAY_SECONDS}
        return next((f"{name}s" for name, length in units.items() if length == seconds), "steps")


def _are_alike(records: Records) -> bool:
    """Whether most series cover most of the table's period, as records of one network do."""
    return bool(np.quantile(records.spans, 0.25) >= 0.75 * (np.ptp(records.steps) + 1))


def _same_period(real: Records, generated: Records) -> tuple[Records, Records]:
    """The real rows of the generated period, if they cover it; then the months that both have."""
    during = (real.steps >= generated.steps.min()) & (real.steps <= generated.steps.max())
    if len(pd.unique(real.steps[during])) >= 0.8 * len(pd.unique(generated.steps)):
        real = real.where(during)
    months = []
    for records in (real, generated):
        distinct, moment = distinct_steps(records.steps)
        months.append(records.axis.times(distinct).month.to_numpy(np.int8)[moment])
    both = np.intersect1d(*map(pd.unique, months))
    kept = [np.isin(month, both) for month in months]
    # In a record of a few weeks, the month's name says nothing of a season.
    if len(both) and max(len(pd.unique(month)) for month in months) > 3:
        return real.where(kept[0]), generated.where(kept[1])
    return real, generated
