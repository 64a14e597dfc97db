"""Years at a network of sites, against the real ones."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from trial import Figures, Trial

_WET = 1.0
"""The least total of a wet day, in the column's units."""
_DAYS = 330
"""The fewest that make a year."""


def network(
    run: str, samples: int = 3, truth: str | None = None, drawn: str | None = None
) -> Figures:
    """Generated over real, or their gap. Anomalies are daily means less the site's for that month.

    Args:
        run: The folder of a fit.
        samples: Draws of the whole record.
        truth: Other sites to draw and compare with.
        drawn: Another generator's table, to score instead.
    """
    trial = Trial(run)
    real = trial.read(truth) if truth else trial.real
    sites, times = trial.placed(real[[trial.id]].drop_duplicates()), real[trial.time]
    table = (
        trial.read(drawn)
        if drawn
        else trial.model.generate(sites, times.min(), end=times.max(), samples=samples)
    )
    return {
        name: _compared(_Record(trial.wide(real, name)), _Record(trial.wide(table, name)))
        for name in trial.columns
        if name in table
    }


class _Record:
    """One column at all sites. The rows of `days` and `anomalies` are (sample, date)."""

    def __init__(self, samples: list[pd.DataFrame]) -> None:
        self.rows = pd.concat(dict(enumerate(samples)))
        self.per_day = pd.Timedelta(days=1) / samples[0].index.diff().min()
        self.days = pd.concat(dict(enumerate(one.resample("D").mean() for one in samples)))
        self.dates = self.days.index.get_level_values(1)
        self.anomalies = self.days - self.days.groupby(self.dates.month).transform("mean")
        self.dry = self.days * self.per_day < _WET

    def yearly(self, days: pd.DataFrame, how: str) -> pd.DataFrame:
        years = [self.days.index.get_level_values(0), self.dates.year]
        return days.groupby(years).agg(how)[self.days.groupby(years).count() >= _DAYS]

    def spells(self) -> pd.DataFrame:
        """For each day, how long it has been dry."""
        count = self.dry.cumsum()
        return count - count.mask(self.dry).ffill().fillna(0)

    def memory(self, days: int) -> float:
        return self.anomalies.stack().corr(self.anomalies.groupby(level=0).shift(days).stack())

    def steps_by_hour(self) -> pd.Series:
        steps = self.rows.groupby(level=0).diff().abs().stack()
        return steps.groupby(steps.index.get_level_values(1).hour).mean()


def _compared(real: _Record, drawn: _Record) -> dict[str, float]:
    ratios: dict[str, Callable[[_Record], float]] = {
        "mean": lambda r: r.days.mean().mean(),
        "spread of daily anomalies": lambda r: r.anomalies.std().mean(),
        "spread of yearly means": lambda r: r.yearly(r.anomalies, "mean").std().mean(),
        "yearly maximum": lambda r: r.yearly(r.days, "max").mean().mean(),
        "spread of the region's mean": lambda r: r.anomalies.mean(axis=1).std(),
    }
    gaps: dict[str, Callable[[_Record], float]] = {
        "gap in the correlation at 1 day": lambda r: r.memory(1),
        "at 3 days": lambda r: r.memory(3),
    }
    if (real.rows == 0).sum(axis=None) > real.rows.count().sum() / 2:
        ratios["longest dry spell"] = lambda r: r.yearly(r.spells(), "max").mean().mean()
        ratios["99% of the region's five days"] = lambda r: (
            r.days.mean(axis=1).rolling(5).sum().quantile(0.99)
        )
        gaps["gap in days dry everywhere"] = lambda r: (r.dry | r.days.isna()).all(axis=1).mean()
    found = {name: of(drawn) / of(real) for name, of in ratios.items()}
    found |= {name: abs(of(drawn) - of(real)) for name, of in gaps.items()}
    found["pair gap"] = pair_gap(real.anomalies, drawn.anomalies)
    if real.per_day > 1:
        found["seam"] = (drawn.steps_by_hour() / real.steps_by_hour()).max()
    return found


def pair_gap(real: pd.DataFrame, drawn: pd.DataFrame) -> float:
    """The mean error in the correlation of two columns."""
    errors = (real.corr() - drawn.corr()).abs()
    return errors.mask(np.eye(len(errors), dtype=bool)).mean(axis=None)
