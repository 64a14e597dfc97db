"""The table that a spec is fitted to."""

from dataclasses import dataclass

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
