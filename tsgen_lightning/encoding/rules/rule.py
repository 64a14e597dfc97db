"""What all rules share."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.timeaxis.axis import TimeAxis

RULE_KINDS = (
    "counter",
    "balance",
    "sum",
    "formula",
    "order",
    "time",
    "zero",
    "blank",
    "hold",
    "walk",
)
ENTRY_ERRORS = 0.01
"""The share of the rows that may break a rule."""


@dataclass
class Draft:
    """Decoded rows on their way out. The arrays are (row, column), with the covariates last."""

    columns: list[Column]
    values: np.ndarray
    given: np.ndarray
    """The user's own cells, and NaN elsewhere."""
    fixed: np.ndarray
    """The cells that are given or that a rule has settled, and NaN elsewhere."""
    features: np.ndarray
    rows: Rows
    axis: TimeAxis
    track: Callable[[str, Rows], tuple[np.ndarray, np.ndarray]]
    """`SeriesSpec.track`."""

    def place(self, name: str) -> int:
        return [column.name for column in self.columns].index(name)

    def settle(self, name: str, values: np.ndarray) -> None:
        """Fix a column's cells, except where they are given or `values` is NaN."""
        place = self.place(name)
        here = np.isnan(self.given[:, place]) & ~np.isnan(values)
        self.values[here, place] = self.fixed[here, place] = values[here]


@dataclass(frozen=True)
class Rule:
    kind: ClassVar[str]
    """One of RULE_KINDS."""
    column: str

    @property
    def names(self) -> list[str]:
        """All columns that it concerns."""
        return [self.column]

    def describe(self) -> str:
        raise NotImplementedError

    def apply(self, draft: Draft) -> None:
        raise NotImplementedError

    def is_ignored(self, ignored: Collection[str]) -> bool:
        words = {"all", self.kind, *self.names, *(f"{self.kind}:{name}" for name in self.names)}
        return not words.isdisjoint(ignored)


class Recoding(Rule):
    """A rule that holds since the model sees the column in other terms. `apply` goes back."""

    def modelled(
        self, values: np.ndarray, axis: TimeAxis, step: np.ndarray, path: np.ndarray
    ) -> np.ndarray:
        """For rows that are sorted by path and step."""
        raise NotImplementedError


def holds(values: np.ndarray, expected: np.ndarray) -> bool:
    """Apart from entry errors, which must be few beside the rows that differ from the usual."""
    unusual = len(values) - np.unique(values, return_counts=True)[1].max()
    return bool(np.count_nonzero(values != expected) <= ENTRY_ERRORS * unusual)


def changes_of(
    values: np.ndarray, step: np.ndarray, path: np.ndarray, events: bool = False
) -> np.ndarray:
    """From the step before, or NaN where that has no row. Among `events`, from the row before."""
    changes = np.diff(values, prepend=np.nan)
    changes[1:][((np.diff(step) != 1) & (not events)) | (np.diff(path) != 0)] = np.nan
    return changes


def usual_by(keys: np.ndarray, values: np.ndarray | pd.Series) -> pd.Series:
    """For each key: the median, as one of the values."""
    return pd.Series(values).groupby(keys).quantile(0.5, interpolation="lower")
