"""Columns that all series share, such as the weather or an interest rate."""

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.census_fitting import SPARSE
from tsgen_lightning.encoding.column import as_timestamps
from tsgen_lightning.encoding.rules.clock import TimeFields
from tsgen_lightning.population.protection import CROWD
from tsgen_lightning.timeaxis.panel import Panel
from tsgen_lightning.timeaxis.segments import Segments

_SCREENED = 20
"""Steps. Most columns differ between series at once."""


def same_in_all(panel: Panel, names: list[str]) -> list[str]:
    """Those that have at most one value at each step."""
    for rows in (np.flatnonzero(panel.steps < panel.steps.min() + _SCREENED), slice(None)):
        counts = panel.frame[names].iloc[rows].groupby(panel.steps[rows]).nunique()
        names = [name for name in names if counts[name].max() <= 1]
    return names


def find_shared(panel: Panel, names: list[str]) -> list[str]:
    """Those that a crowd of series shares, and that change but do not follow from the time.
    Events and sparse readings have none, since they take no covariates."""
    if panel.layout.events or len(panel.keys) < CROWD:
        return []
    if not (found := same_in_all(panel, names)):
        return []
    by_step = panel.frame[found].groupby(panel.steps)
    once, crowds = by_step.first(), by_step.count().median()
    found = [
        name for name in found if crowds[name] >= CROWD and _is_news(panel, once[name].dropna())
    ]
    fields = TimeFields(panel.axis, once.index.to_numpy(), once[found])
    if not (found := [name for name in found if not _is_timed(fields, once[name])]):
        return []
    steps = Segments.covering(panel.series, panel.steps, np.inf)[0].size
    return found * bool(panel.frame[names].count().mean() >= (1 - SPARSE) * steps)


def _is_news(panel: Panel, once: pd.Series) -> bool:
    dated = once.dtype == "category" and as_timestamps(once, panel.axis.zone)
    return once.nunique() > 1 and not dated


def _is_timed(fields: TimeFields, cells: pd.Series) -> bool:
    labels = [*cells.cat.categories] if cells.dtype == "category" else None
    numbers = cells.cat.codes.where(cells.notna()) if labels else cells
    return fields.find("", numbers.to_numpy(float, na_value=np.nan), labels) is not None
