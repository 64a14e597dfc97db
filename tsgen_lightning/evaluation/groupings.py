"""The conditions of some windows: as groups to compare in, and as numbers to predict."""

import calendar
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.evaluation.evidence import Evidence

BANDS = 6
LABELS = 64
CYCLES = {
    "hour": ("hour of day", "hour", [str(hour) for hour in range(24)]),
    "weekday": ("weekday", "day_of_week", list(calendar.day_abbr)),
    "day_of_year": ("season", "month", list(calendar.month_abbr[1:])),
}


@dataclass(frozen=True)
class Grouping:
    name: str
    labels: list[str]
    of: Callable[[Excerpt], Tensor]
    """The group of each window, or of each (window, time); -1 for none."""
    cycle: str | None = None


def groupings(evidence: Evidence) -> list[Grouping]:
    """One for each condition that varies, except statistics, whose errors are measured directly."""
    real = evidence.trial.real
    found = [
        Grouping(CYCLES[cycle][0], CYCLES[cycle][2], partial(_in_cycle, cycle), cycle)
        for cycle in evidence.calendar
        if cycle in CYCLES
    ]
    summaries = {f"{name}_{statistic}" for name in real.names for statistic in evidence.statistics}
    readers: dict[str, Callable[[Excerpt], np.ndarray]] = {
        name: partial(_static, name) for name in real.conditions if name not in summaries
    }
    if "year" in evidence.calendar:
        readers.setdefault("year", lambda excerpt: _times(excerpt, excerpt.start).year.to_numpy())
    if evidence.covariates is not None:
        covariates = evidence.covariates
        readers |= {name: partial(_covariate, covariates, name) for name in covariates(real)}
    found += [_banded(name, read, real) for name, read in readers.items()]
    return [grouping for grouping in found if len(grouping.labels) > 1]


def targets(evidence: Evidence, excerpt: Excerpt) -> dict[str, np.ndarray]:
    """Each condition as (window, 1) numbers, or as indicators of its labels and of "other"."""
    found = {}
    for name in excerpt.conditions:
        found[name] = given = _static(name, excerpt)
        if given.dtype == object:
            labels = _commonest(_static(name, evidence.trial.real))
            indicators = given[:, None] == np.array(labels, object)
            found[name] = np.column_stack([indicators, ~indicators.any(1)]).astype(float)
    middle = excerpt.start + excerpt.values.shape[1] // 2
    if "day_of_year" in evidence.calendar:
        times = _times(excerpt, middle)
        angle = 2 * np.pi * (times.day_of_year.to_numpy() - 1) / (365 + times.is_leap_year)
        found |= {"day_of_year_sin": np.sin(angle), "day_of_year_cos": np.cos(angle)}
    if "year" in evidence.calendar:
        found.setdefault("year", _times(excerpt, middle).year.to_numpy(float))
    return {name: numbers.reshape(len(middle), -1) for name, numbers in found.items()}


def _times(excerpt: Excerpt, steps: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(excerpt.axis.times(steps))


def _in_cycle(cycle: str, excerpt: Excerpt) -> Tensor:
    steps = excerpt.start[:, None] + np.arange(excerpt.values.shape[1])
    part = CYCLES[cycle][1]
    numbers = getattr(_times(excerpt, steps.ravel()), part).to_numpy(np.int64) - (part == "month")
    return torch.from_numpy(numbers.reshape(steps.shape))


def _static(name: str, excerpt: Excerpt) -> np.ndarray:
    column = excerpt.conditions[name]
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    return column.to_numpy(object)


def _covariate(
    covariates: Callable[[Excerpt], dict[str, np.ndarray]], name: str, excerpt: Excerpt
) -> np.ndarray:
    return covariates(excerpt)[name]


def _commonest(values: np.ndarray) -> list[str]:
    return sorted(pd.Series(values.ravel()).value_counts().index[:LABELS])


def _banded(name: str, read: Callable[[Excerpt], np.ndarray], real: Excerpt) -> Grouping:
    """Labels stand for themselves. A number joins the nearest of a few real values."""
    values = read(real)
    if values.dtype == object:
        labels = pd.Index(_commonest(values))

        def label(excerpt: Excerpt) -> Tensor:
            given = read(excerpt)
            return torch.from_numpy(labels.get_indexer(given.ravel()).reshape(given.shape))

        return Grouping(name, [str(text) for text in labels], label)

    known = values[~np.isnan(values)]
    centres = np.unique(known)
    if len(centres) > 2 * BANDS:
        levels = (np.arange(BANDS) + 0.5) / BANDS
        typical = np.unique(np.quantile(known, levels, method="nearest"))
        centres = typical if len(typical) > 1 else centres[[0, len(centres) // 2, -1]]

    def band(excerpt: Excerpt) -> Tensor:
        given = read(excerpt)
        nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, given)
        return torch.from_numpy(np.where(np.isnan(given), -1, nearest))

    return Grouping(name, [f"{centre:.4g}" for centre in centres], band)
