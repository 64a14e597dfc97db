"""The time axis: whole steps to timestamps and back."""

import re
from dataclasses import asdict, dataclass, replace
from datetime import date, datetime
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.raw import counted
from tsgen_lightning.timeaxis import dates
from tsgen_lightning.timeaxis.dates import DAY, HOUR, MINUTE, NO_OFFSET, SECOND, WEEK

Kind = Literal["number", "elapsed", "clock", "month"]
_MONTH = 2_629_746 * SECOND
_FIRST, _LAST = -62_135_596_800 * SECOND, 253_402_300_800 * SECOND
_UNITS = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND}
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


@dataclass(frozen=True)
class TimeAxis:
    """Tick k lies at `origin + k * size`. The steps are the ticks that are open, in order.

    By `kind`, origin and size are plain numbers times 10**decimals, microseconds of elapsed
    time, microseconds on the zone's clock, or months. Times count from 1970.
    """

    name: str = "step"
    kind: Kind = "number"
    origin: int = 0
    size: float = 1
    """Whole, but for rates such as 30 Hz."""
    zone: str | None = None
    decimals: int = 0
    within_month: int = 0
    """Microseconds after the month's start. A day that a month lacks is its last."""
    weekdays: tuple[int, ...] = ()
    """The open days, 0 for Monday, on which the origin then lies. Empty if always open."""
    slots: tuple[int, ...] = ()
    """The open ticks of an open day."""
    closed: tuple[int, ...] = ()
    """Holidays, as positions among the open weekdays since the origin."""
    skip: int = 0
    """Open ticks between the origin and step 0."""

    @property
    def dated(self) -> bool:
        return self.kind != "number"

    @property
    def seconds(self) -> float | None:
        """The nominal length of a step."""
        return self._length / SECOND if self.dated else None

    @property
    def _length(self) -> float:
        return self.size * (_MONTH if self.kind == "month" else 1)

    def times(self, steps: np.ndarray) -> pd.Index:
        """The timestamps of any steps, in the training zone; their numbers if undated."""
        steps = np.asarray(steps, np.int64)
        if self.dated and len(steps):
            self._check_range(steps)
        values = self.values(steps)
        if not self.dated:
            return pd.Index(values / 10**self.decimals if self.decimals else values, name=self.name)
        index = dates.as_index(values).rename(self.name)
        if self.zone is None:
            return index
        return index.tz_localize("UTC").tz_convert(dates.find_zone(self.zone))

    def steps(self, times: Any) -> np.ndarray:
        """The steps of timestamps that lie exactly on the axis."""
        values = self._to_values(times)
        steps = self.floor(values)
        if (off := self.values(steps) != values).any():
            moment = pd.Index(times)[int(np.argmax(off))]
            raise InputError(f"{moment} is not a step of the data ({self.describe()}).")
        return steps

    def step_at(self, moment: str | datetime | int, *, end: bool = False) -> int:
        """The first step at or after `moment`; with `end`, the last one up to it.

        As an end, a bare date, month or year includes all of it.
        """
        if self.dated:
            value = self._read_moment(moment, end)
        else:
            try:
                value = self._to_values([float(str(moment))])
            except ValueError:
                raise InputError(
                    f"{str(moment)!r} is not a step number. The model was trained without dates."
                ) from None
        step = self.floor(value)
        return int(step[0]) + int(not end and self.values(step)[0] < value[0])

    def values(self, steps: np.ndarray) -> np.ndarray:
        """Steps as microseconds since 1970 (UTC if zoned), or as scaled numbers."""
        ticks = steps + self.skip
        if self.weekdays:
            days, slot = np.divmod(ticks, len(self.slots))
            closed = np.array(self.closed, np.int64)
            days = days + np.searchsorted(closed - np.arange(len(closed)), days, side="right")
            weeks, day = np.divmod(days, len(self.weekdays))
            days = 7 * weeks + np.array(self.weekdays)[day]
            ticks = days * (DAY // self.size) + np.array(self.slots)[slot]
        passed = ticks * self.size
        values = self.origin + (passed if passed.dtype.kind == "i" else passed.round().astype(int))
        if self.kind == "month":
            day, clock = divmod(self.within_month, DAY)
            last = dates.month_start(values + 1) - DAY
            values = np.minimum(dates.month_start(values) + day * DAY, last) + clock
        return dates.to_instants(values, self.zone) if self.kind in ("clock", "month") else values

    def floor(self, values: np.ndarray) -> np.ndarray:
        """The last step at or before each of `values`."""
        wall = dates.to_wall(values, self.zone) if self.kind in ("clock", "month") else values
        if self.kind == "month":
            steps = (dates.month_of(wall) - self.origin) // self.size
            return steps - (self.values(steps) > values)
        if isinstance(self.size, float):
            return ((wall - self.origin + 0.5) // self.size).astype(np.int64)
        ticks = (wall - self.origin) // self.size
        if not self.weekdays:
            return ticks
        days, slot = np.divmod(ticks, DAY // self.size)
        weeks, weekday = np.divmod(days, 7)
        days = weeks * len(self.weekdays) + np.searchsorted(self.weekdays, weekday)
        is_open = np.isin(weekday, self.weekdays) & ~np.isin(days, self.closed)
        days = days - np.searchsorted(self.closed, days)
        passed = np.searchsorted(self.slots, slot, side="right") * is_open
        return days * len(self.slots) + passed - 1 - self.skip

    def nearest(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The closest step to each of `values`, and its distance as a share of a step."""
        steps = self.floor(values)
        before, after = values - self.values(steps), self.values(steps + 1) - values
        return steps + (after < before), np.abs(np.minimum(before, after)) / self._length

    def describe(self) -> str:
        if not self.dated:
            size = self.size / 10**self.decimals
            return "undated steps" if size == 1 else f"undated steps of {size:g}"
        parts = [self._describe_step()]
        if 0 < len(self.weekdays) < 7:
            days = " ".join(_WEEKDAYS[day] for day in self.weekdays)
            parts.append("Monday to Friday" if self.weekdays == (0, 1, 2, 3, 4) else days)
        if self.weekdays and len(self.slots) < DAY // self.size:
            ends = dates.as_index(self.origin + np.array(self.slots)[[0, -1]] * self.size)
            parts.append(" to ".join(ends.strftime("%H:%M")))
        if self.closed:
            parts.append(counted(len(self.closed), "closed day"))
        return ", ".join([*parts, self.zone] if self.zone else parts)

    def to_dict(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        fields: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in state.items()
        }
        return cls(**fields)

    def _describe_step(self) -> str:
        if self.kind == "month":
            years, months = divmod(int(self.size), 12)
            step = counted(12 * years + months, "month") if months else counted(years, "year")
            return f"{step}, at the month's end" if self.within_month >= 30 * DAY else step
        for unit, length in _UNITS.items():
            if self.size % length == 0:
                return counted(int(self.size) // length, unit)
        return f"{self.size / 1000:g} ms"

    def _check_range(self, steps: np.ndarray) -> None:
        ends = np.array([steps.min(), steps.max()])
        if np.abs(ends.astype(float)).max() * self._length < _LAST - _FIRST:
            first, last = replace(self, zone=None).values(ends)
            if first >= _FIRST and last < _LAST - DAY:
                return
        raise InputError("The request runs outside the years 1 to 9999. Ask for fewer steps.")

    def _to_values(self, times: Any) -> np.ndarray:
        if not self.dated:
            scaled = np.asarray(times, float) * 10**self.decimals
            if not (np.abs(scaled) < 2**62).all():
                raise InputError("A step number is missing or too large.")
            return scaled.round().astype(np.int64)
        index = pd.DatetimeIndex(times).as_unit("us")
        if index.tz is not None and self.zone is not None:
            return index.asi8
        return dates.to_instants(index.tz_localize(None).asi8, self.zone)

    def _read_moment(self, moment: str | date | int, end: bool) -> np.ndarray:
        if isinstance(moment, datetime | np.datetime64):
            return self._to_values([moment])
        text = str(moment).strip()
        year = re.fullmatch(r"\d{4}", text)
        reading, *others = dates.read_dates(pa.array([f"{text}-01" if year else text]))
        if others or not reading.valid[0]:
            problem = "could have the day or the month first" if reading.valid[0] else "is no date"
            raise InputError(f"{text!r} {problem}. Write it as 2030-01-31 or '2030-01-31 12:00'.")
        wall = reading.wall
        if reading.offset[0] != NO_OFFSET and self.zone is not None:
            return wall - reading.offset
        if not end or wall[0] % DAY or re.search(r":|\dT\d", text):
            return dates.to_instants(wall, self.zone)
        months = 12 if year else 3 if "q" in text.lower() else bool(re.fullmatch(r"\d+-\d+", text))
        after = dates.month_start(dates.month_of(wall) + months) if months else wall + DAY
        return dates.to_instants(after, self.zone) - 1
