"""Windows of a table in the user's units, as the scores and figures read them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tsgen_lightning.timeaxis.axis import TimeAxis


@dataclass(frozen=True)
class Excerpt:
    """Windows that may overlap, sorted by series and start."""

    values: np.ndarray
    """(window, time, column), float64, NaN where missing. A category is its number."""
    names: list[str]
    series: np.ndarray
    """(window,): the number of each window's series."""
    start: np.ndarray
    """(window,): the step on `axis` at which each window begins."""
    axis: TimeAxis
    conditions: pd.DataFrame
    """One row per window: its static conditions and statistics. It may have no columns."""
    periods: dict[str, float] = field(default_factory=dict)
    """The full turn of each column that is an angle."""
    categories: dict[str, list[str]] = field(default_factory=dict)
    """The labels of each column that is a category."""
