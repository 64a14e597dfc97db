"""A whole table as numbers: series of any lengths, with their attributes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from tsgen_lightning.timeaxis.axis import TimeAxis


@dataclass(frozen=True)
class Records:
    """Rows sorted by series and step. Series are numbered from 0, and each has a row."""

    columns: dict[str, np.ndarray]
    """(row,) each, NaN where blank. A category is its number."""
    series: np.ndarray
    steps: np.ndarray
    axis: TimeAxis
    attributes: pd.DataFrame
    """One row per series, of floats and of text."""
    sample: np.ndarray
    """(series,): the draw that each belongs to. Only the series of one draw go together."""
    owner: np.ndarray
    """(series,): the number that a real series and those that stand for it share, or -1."""
    periods: dict[str, float] = field(default_factory=dict)
    categories: dict[str, list[str]] = field(default_factory=dict)
    events: bool = False
    unsteady: dict[str, float] = field(default_factory=dict)
    """For each attribute, the share of the series within which it changes after all."""

    @property
    def count(self) -> int:
        return len(self.sample)

    @property
    def plain(self) -> list[str]:
        """The columns that are numbers on a line."""
        return [n for n in self.columns if n not in self.periods and n not in self.categories]

    @cached_property
    def sizes(self) -> np.ndarray:
        """(series,): rows."""
        return np.bincount(self.series, minlength=self.count)

    @cached_property
    def heads(self) -> np.ndarray:
        """(series,): the first row."""
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def spans(self) -> np.ndarray:
        """(series,): steps from the first row to the last, inclusive."""
        return self.steps[self.heads + self.sizes - 1] - self.steps[self.heads] + 1

    @cached_property
    def ages(self) -> np.ndarray:
        """(row,): steps since the series began."""
        return self.steps - self.steps[self.heads][self.series]

    @cached_property
    def waits(self) -> np.ndarray:
        """(row,): steps since the row before, NaN in a series' first."""
        waits = np.diff(self.steps, prepend=0).astype(float)
        waits[self.heads] = np.nan
        return waits

    def where(self, kept: np.ndarray) -> Self:
        """Some of the rows, and the series that have any of them."""
        if kept.all():
            return self
        present = np.bincount(self.series[kept], minlength=self.count) > 0
        return replace(
            self,
            columns={name: values[kept] for name, values in self.columns.items()},
            series=(present.cumsum() - 1)[self.series[kept]],
            steps=self.steps[kept],
            attributes=self.attributes[present].reset_index(drop=True),
            sample=self.sample[present],
            owner=self.owner[present],
        )


def records_of(
    sets: list[np.ndarray], axis: TimeAxis | None = None, events: bool = False
) -> list[Records]:
    """From (series, time, feature). All series begin at step 0, and end with their values.
    What is constant within each of the first set's series is an attribute."""
    tables: list[Records] = []
    for values in sets:
        count, time, _ = values.shape
        present = ~np.isnan(values).all(2)
        present[:, 0] |= ~present.any(1)
        within = np.arange(time) < time - present[:, ::-1].argmax(1)[:, None]
        series, steps = np.nonzero(present if events else within)
        columns = {str(at): column for at, column in enumerate(values[series, steps].T)}
        moving = {name: changes_within(column, series) for name, column in columns.items()}
        fixed = tables[0].unsteady if tables else [n for n in moving if not moving[n].any()]
        attributes = pd.DataFrame({n: mean_by(series, columns.pop(n)) for n in fixed}, range(count))
        numbers = np.zeros(count, int), np.full(count, -1)
        table = Records(columns, series, steps, axis or TimeAxis(), attributes, *numbers)
        tables.append(replace(table, events=events, unsteady={n: moving[n].mean() for n in fixed}))
    return tables


def changes_within(values: np.ndarray, series: np.ndarray) -> np.ndarray:
    """(series,): whether it has two different values."""
    seen = ~np.isnan(values)
    count, values, series = series[-1] + 1, values[seen], series[seen]
    moves = (values[1:] != values[:-1]) & (series[1:] == series[:-1])
    return np.bincount(series[1:][moves], minlength=count) > 0


def mean_by(groups: np.ndarray, values: np.ndarray, count: int = 0) -> np.ndarray:
    """The mean of the values that each group has, and NaN if it has none."""
    seen = ~np.isnan(values)
    count = max(count, int(groups.max(initial=-1)) + 1)
    if not seen.all():
        groups, values = groups[seen], values[seen]
    sizes = np.bincount(groups, minlength=count)
    return np.bincount(groups, values, count) / np.where(sizes > 0, sizes, np.nan)


def stretches(*keys: np.ndarray) -> np.ndarray:
    """The first position of each stretch within which no key changes."""
    begins = np.zeros(len(keys[0]), bool)
    begins[:1] = True
    for key in keys:
        begins[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(begins)
