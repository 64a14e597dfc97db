"""Operational time: a clock that runs as fast as events happen at that hour of the week."""

from dataclasses import dataclass

import numpy as np

from tsgen_lightning.population.protection import CROWD, owners
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.dates import DAY, HOUR, WEEK

_HOURS = np.arange(WEEK // HOUR + 1) * HOUR
_PRIOR = 10
"""Events in an hour of the week, from which its count matters more than its day's and hour's."""


@dataclass(frozen=True)
class Rhythm:
    """On average it runs as fast as the steps. Without `shares`, it is the steps."""

    shares: list[float]
    """Of a week's events, before each of its hours. Weeks begin with 1970."""
    origin: int = 0
    size: int = 1

    def elapsed(self, steps: np.ndarray) -> np.ndarray:
        if not self.shares:
            return steps.astype(float)
        weeks, rest = np.divmod(self.origin + steps.astype(np.int64) * self.size, WEEK)
        return (weeks + np.interp(rest, _HOURS, self.shares)) * (WEEK / self.size)

    def steps(self, elapsed: np.ndarray) -> np.ndarray:
        """The step during which so much has elapsed."""
        if not self.shares:
            return np.floor(elapsed).astype(np.int64)
        weeks, share = np.divmod(elapsed / (WEEK / self.size), 1)
        rest = np.interp(share, self.shares, _HOURS).astype(np.int64)
        return (weeks.astype(np.int64) * WEEK + rest - self.origin) // self.size

    def middle(self, steps: np.ndarray) -> np.ndarray:
        return (self.elapsed(steps) + self.elapsed(steps + 1)) / 2


def fit_rhythm(axis: TimeAxis, steps: np.ndarray, series: np.ndarray, protected: bool) -> Rhythm:
    """For the axis of events. A cycle counts if the data covers it twice."""
    span, origin, size = np.ptp(steps) * axis.size, axis.origin % WEEK, int(axis.size)
    if not axis.dated or span < 2 * DAY:
        return Rhythm([])
    hour = (origin + steps * size) % WEEK // HOUR
    counts = np.bincount(hour, minlength=7 * 24).reshape(7, 24).astype(float)
    if protected:
        counts *= owners(hour % 24, series, 24) >= CROWD
        counts *= owners(hour // 24, series, 7)[:, None] >= CROWD
    if not counts.any():
        return Rhythm([])
    if span < 2 * WEEK:
        counts[:] = counts.mean(0)
    usual = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    rates = usual * (counts + _PRIOR) / (usual + _PRIOR) + 1e-7 * usual.mean()
    return Rhythm((np.r_[0, rates.cumsum()] / rates.sum()).tolist(), origin, size)
