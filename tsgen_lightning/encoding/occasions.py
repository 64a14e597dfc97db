"""When a reading is made and of whom, as inputs of the network that draws readings."""

import numpy as np

from tsgen_lightning.encoding.column import encode
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.population.history import History
from tsgen_lightning.population.waits import Waits

_PARTS = 8
"""Of the period, each of which can have its own prices or habits."""


def occasions(spec: SeriesSpec, steps: np.ndarray) -> np.ndarray:
    """(row, width): the calendar, and the position in the training period."""
    assert spec.census is not None
    first, last = spec.census.cohort.first, spec.census.cohort.last
    position = ((steps - first) / max(last - first, 1)).clip(0, 1)[:, None] * _PARTS
    parts = (position - np.arange(_PARTS)).clip(0, 1) - 0.5
    return np.c_[spec.ticks(steps)[:, : spec.covariates_from], parts].astype(np.float32)


def identities(spec: SeriesSpec, static: np.ndarray) -> np.ndarray:
    """(series, width), from static conditions in the user's units."""
    encoded = np.nan_to_num(encode(spec.static, static)).clip(-4, 4)
    return np.c_[encoded, np.isnan(static)].astype(np.float32)


def history_of(spec: SeriesSpec, count: int) -> History:
    """For so many series, before their first rows."""
    assert spec.census is not None
    labelled = [place for place, column in enumerate(spec.columns) if column.labels]
    return History(count, spec.census.readings, labelled)


def waits_of(spec: SeriesSpec) -> Waits:
    assert spec.census is not None
    return Waits(spec.census.readings[-1], spec.census.cohort.rhythm, spec.layout.events)
