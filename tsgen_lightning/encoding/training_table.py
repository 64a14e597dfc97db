"""The table that a spec is fitted to."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tsgen_lightning.timeaxis.panel import Panel


@dataclass(frozen=True)
class Roles:
    """The training table, with the options resolved to its own headers."""

    panel: Panel
    values: list[str]
    covariates: list[str]
    static: pd.DataFrame
    """One row per series."""
    circular: dict[str, float]
    bounds: dict[str, tuple[float, float]]
    order: list[list[str]]
    categorical: list[str]
    """The columns that the user has declared to be labels."""
    holidays: list[int]
    """Days since 1970, if they are a condition."""
    position: list[str]
    """The static conditions that are longitude and latitude, if there are any."""
    ignored: list[str]
    """Kinds of rule, columns, and `kind:column`."""
    attributes: list[str]
    """The static columns that were not declared, but are constant in every series."""
    named: bool
    """Whether the user wants the series back as themselves."""
    protected: bool
    cut: dict[str, tuple[bool, bool]] = field(default_factory=dict)
    """By numeric column, whether protection has cut off its lowest values, and its highest."""

    def series_in(self, rows: np.ndarray) -> np.ndarray:
        """(series,): whether it has any of these rows."""
        return np.bincount(self.panel.series[rows], minlength=len(self.panel.keys)) > 0

    @property
    def lives(self) -> np.ndarray:
        """(series, 2): the first and the last step of each."""
        edges = np.searchsorted(self.panel.series, np.arange(len(self.panel.keys) + 1))
        return self.panel.steps[np.c_[edges[:-1], edges[1:] - 1]]
