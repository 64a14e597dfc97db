"""Columns of which one never exceeds the other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.rules.rule import ENTRY_ERRORS, Rule

_SCREENED, _NEIGHBOURS = 256, 8
"""Rows on which all pairs are tried, and the pairs of each column that are then tested in full."""
_EVIDENCE = 15
"""How often the order would be broken in independent rows, were the columns unrelated."""
_OF_CHANCE = 0.1
"""The share of those rows that may break it. A column that is seldom above zero breaks few."""


@dataclass(frozen=True)
class Order(Rule):
    """It is kept together with the orders that the user gives."""

    kind = "order"
    lower: str

    @property
    def names(self) -> list[str]:
        return [self.lower, self.column]

    def describe(self) -> str:
        return f"{self.lower} <= {self.column}"


def find_orders(names: list[str], values: np.ndarray, related: list[list[str]]) -> list[Order]:
    """For (row, column) in time order. Pairs within one list of `related` are left out, and so
    are those that others imply."""
    ranking = np.argsort(np.nanmean(values, 0), kind="stable")
    names, values = [names[place] for place in ranking], values[:, ranking].T.copy()
    some = values[:, :: 1 + values.shape[1] // _SCREENED]
    lowest, highest = np.nanmin(values, 1), np.nanmax(values, 1)
    below: list[set[int]] = []
    rules = []
    for upper, name in enumerate(names):
        below.append(set())
        rarely = (some[:upper] > some[upper]).mean(1) <= 3 * ENTRY_ERRORS
        for lower in np.flatnonzero(rarely & (highest[:upper] > lowest[upper]))[::-1][:_NEIGHBOURS]:
            known = any(name in group and names[lower] in group for group in related)
            if lower not in below[upper] and not known and is_ordered(values[lower], values[upper]):
                below[upper] |= {lower, *below[lower]}
                rules.append(Order(name, names[lower]))
    return rules


def is_ordered(lower: np.ndarray, upper: np.ndarray, margin: float = 1) -> bool:
    """With `margin` times the evidence that a rule needs."""
    both = ~np.isnan(lower + upper)
    lower, upper = lower[both], upper[both]
    room = upper - lower
    if (
        len(room) < _EVIDENCE
        or not np.ptp(room)
        or (broken := room[room < 0]).size > ENTRY_ERRORS / 2 * len(room)
    ):
        return False
    # Entry errors lie anywhere. A tail that merely crosses zero lies close to it.
    close = np.sort(room[room >= 0])[4 * len(broken)]
    if (broken >= -close).sum() > len(broken) / 4:
        return False
    unrelated = 1 - np.searchsorted(np.sort(lower), upper, "right").mean() / len(room)
    if len(broken) > _OF_CHANCE * unrelated * len(room):
        return False
    ranks = pd.Series(room).rank().to_numpy()
    # Two slow columns may keep their order for years by chance, so rows count by their memory.
    memory = np.clip(1 - np.square(np.diff(ranks)).mean() / (2 * ranks.var()), 0, 1)
    return bool(unrelated * len(room) * (1 - memory) / (1 + memory) >= margin * _EVIDENCE)
