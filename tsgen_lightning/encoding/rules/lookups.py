"""What follows from another column: a code's name, a band, a flag above a limit, a blank."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.rules.formulas import Cells, Lookup, Piecewise
from tsgen_lightning.encoding.rules.rule import Draft, holds, usual_by

MOST_COLUMNS = 100
"""That are searched for formulas. The time grows with their cube."""
_MOST_PIECES = 64
_SCREENED = 1000
_CHANGES_PER_CUT, _FEWEST_CHANGES = 5, 20
"""From row to row. A column that seldom changes follows from any other that only rises."""


def find_lookups(columns: list[Column], cells: Cells, drawn: Collection[str]) -> Iterator[Lookup]:
    """For the `drawn` columns, the last first, and from the terms that need the fewest cuts."""
    rows = np.random.default_rng(0).permutation(len(cells.begins))[:_SCREENED]
    some = np.stack([cells.columns[column.name][rows] for column in columns])
    orders = some.argsort(1, kind="stable")
    for place, column in reversed([*enumerate(columns)]):
        if column.name not in drawn or len(np.unique(some[place])) > _MOST_PIECES:
            continue
        values, found = cells.columns[column.name], []
        for term, order, keys in zip(columns, orders, some, strict=True):
            both = ~np.isnan(some[place] + keys)
            # In the order of its term, it changes far less often than in a random one.
            by_term, by_chance = (
                _changes(some[place, order[both[order]]]),
                _changes(some[place, both]),
            )
            if term is not column and by_term <= min(by_chance / 2, 2 * _MOST_PIECES) < len(rows):
                found.append(_lookup(column.name, values, term, cells.columns[term.name]))
        yield from sorted(filter(None, found), key=lambda lookup: len(lookup.cuts))


def find_catalogue(columns: list[Column], cells: Cells, drawn: Collection[str]) -> list[Lookup]:
    """What follows from a column with too many labels for a search, as a price or a department
    does from a product. `cells` must hold every label."""
    found: dict[str, Lookup] = {}
    for term in sorted(columns, key=lambda column: -len(column.labels or ())):
        if (count := len(term.labels or ())) <= _MOST_PIECES or term.name in found:
            continue
        keys, terms = cells.columns[term.name], {lookup.terms[0] for lookup in found.values()}
        for name in (c.name for c in columns if c.name in {*drawn} - {term.name, *terms, *found}):
            values = pd.Series(cells.columns[name])
            again = (values.groupby(keys).transform("count") > 1) & values.notna()
            if _changes(values[again].to_numpy()) < _FEWEST_CHANGES:
                continue
            table = usual_by(keys, values).reindex(range(count))
            lookup = Lookup(
                name, [term.name], [*map(float, range(1, count))], table.ffill().bfill().tolist()
            )
            if holds(values[again].to_numpy(), lookup.at(keys[again])):
                found[name] = lookup
    return [*found.values()]


def _changes(values: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(values)))


def _lookup(name: str, values: np.ndarray, term: Column, keys: np.ndarray) -> Lookup | None:
    seen = ~np.isnan(values + keys)
    values, keys = values[seen], keys[seen]
    if _changes(values) < _FEWEST_CHANGES:
        return None
    table, sizes = usual_by(keys, values), np.unique(keys, return_counts=True)[1]
    own = table.to_numpy()
    if len(own) > _MOST_PIECES:  # a lone row between two that agree is an entry error
        lone = (sizes == 1) & (np.roll(own, 1) == np.roll(own, -1)) & (own != np.roll(own, 1))
        lone[[0, -1]] = False
        table, own = table[~lone], own[~lone]
    firsts = np.flatnonzero(np.diff(own)) + 1
    if not 0 < len(firsts) <= min(_MOST_PIECES, _changes(values) / _CHANGES_PER_CUT):
        return None
    cuts = [_roundest(table.index[first - 1], table.index[first]) for first in firsts]
    lookup = Lookup(name, [term.name], cuts, own[np.r_[0, firsts]].tolist())
    return lookup if holds(values, lookup.of(Cells({term.name: keys}, keys < 0))) else None


def _roundest(low: float, high: float) -> float:
    """The cut with the fewest digits between two keys. At the lower one, it lies just above."""
    for digits in range(-19, 20):
        for cut in (round(low, digits), round(high, digits), round((low + high) / 2, digits)):
            if low <= cut <= high:
                return float(cut if cut > low else np.nextafter(low, np.inf))
    return float(high)


@dataclass(frozen=True)
class Inapplicable(Piecewise):
    """The column is blank where the value is 1, as a dose is without a treatment."""

    kind = "blank"

    def describe(self) -> str:
        return f"{self.terms[0]} decides where {self.column} is blank"

    def apply(self, draft: Draft) -> None:
        """Only output with blanks has any."""


def find_inapplicable(columns: list[Column], cells: Cells) -> Iterator[Inapplicable]:
    terms = [c for c in columns if (c.is_numeric or c.labels) and c.codec.width and not c.stamps]
    for column in terms if len(terms) <= MOST_COLUMNS else ():
        if (blank := np.isnan(cells.columns[column.name])).any():
            marked = cells._replace(columns={**cells.columns, column.name: 1.0 * blank})
            for found in islice(find_lookups(terms, marked, [column.name]), 1):
                if np.isnan(cells.columns[found.terms[0]][blank]).mean() < 0.5:
                    yield Inapplicable(column.name, found.terms, found.cuts, found.values)
