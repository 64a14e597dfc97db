"""When in the day, the week and the year series begin: storms in summer, stays on working days."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from tsgen_lightning.population.protection import CROWD
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.calendar import YEAR_SECONDS
from tsgen_lightning.timeaxis.dates import DAY, SECOND, WEEK, to_wall

_CYCLES = {DAY / SECOND: 24, WEEK / SECOND: 7, YEAR_SECONDS: 12}
"""Their lengths, and their parts. Each is warped within the parts of the next."""
_EVIDENCE = 2
"""The log-likelihood that a cycle must gain for each part. By chance it gains a half."""


@dataclass(frozen=True)
class Season:
    """A clock that runs as fast as series begin in each part of a cycle, and on average as fast as
    the steps. On it, starts have no such cycle."""

    period: float
    offset: float
    """Both in steps."""
    shares: list[float]
    """Of the starts, before each part."""

    def warped(self, steps: np.ndarray, back: bool = False) -> np.ndarray:
        turns, phase = np.divmod((steps + self.offset) / self.period, 1)
        even, shares = np.linspace(0, 1, len(self.shares)), np.array(self.shares)
        moved = np.interp(phase, shares, even) if back else np.interp(phase, even, shares)
        return (turns + moved) * self.period - self.offset


def fit_seasons(axis: TimeAxis, starts: np.ndarray, yearly: bool) -> list[Season]:
    """The cycles that the `starts`, in steps, cover twice and evidently follow; if `yearly`, only
    the year. Parts in which fewer than a crowd begin share one rate."""
    found: list[Season] = []
    if not axis.seconds or axis.weekdays or not len(starts):
        return found
    origin = to_wall(axis.values(np.zeros(1, np.int64)), axis.zone)[0] / SECOND / axis.seconds
    for seconds, parts in [*_CYCLES.items()][-1 if yearly else 0 :]:
        period = seconds / axis.seconds
        if axis.kind == "month":
            origin, period = 0, round(period)
        parts = min(parts, round(period))
        if parts < 2 or np.ptp(starts) < 2 * period:
            continue
        phases = (starts + origin % period) / period % 1
        counts = np.bincount((phases * parts).astype(int), minlength=parts).astype(float)
        if xlogy(counts, counts / counts.mean()).sum() > _EVIDENCE * parts:
            few = counts < CROWD
            counts[few] = counts[few].sum() / max(few.sum(), 1) + 1e-6
            shares = np.r_[0, counts.cumsum()] / counts.sum()
            found.append(Season(period, float(origin % period), shares.tolist()))
    return found
