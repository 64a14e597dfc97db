"""The search for rules between columns."""

from collections.abc import Collection
from dataclasses import replace
from itertools import combinations

import numpy as np

from tsgen_lightning.encoding.codecs import Fixed
from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.constraints import check_constraints
from tsgen_lightning.encoding.rules.formula_search import find_formulas
from tsgen_lightning.encoding.rules.formulas import Cells, Derivation
from tsgen_lightning.encoding.rules.lookups import find_catalogue, find_inapplicable
from tsgen_lightning.encoding.rules.order import Order, find_orders
from tsgen_lightning.encoding.rules.rule import Rule
from tsgen_lightning.encoding.rules.sums import find_sums
from tsgen_lightning.errors import InputError

_CELLS, _FEWEST_ROWS = 2**19, 4000
"""Of the rows that are searched, so that the time grows with the columns alone."""


def rules_between(
    values: list[Column],
    covariates: list[Column],
    static: list[Column],
    cells: Cells,
    declared: list[list[str]],
    ignored: Collection[str],
) -> list[Rule]:
    """`cells` are in time order. The `static` columns can only be terms of formulas."""
    columns = covariates + values
    if len(columns + static) < 2 or not values:
        return []
    free = {column.name for column in values} - {name for chain in declared for name in chain}
    drawn = {column.name for column in values if column.codec.width} & free
    catalogue = [r for r in find_catalogue(values, cells, drawn) if not r.is_ignored(ignored)]
    free -= {rule.column for rule in catalogue}
    wanted = min(max(_CELLS // len(columns), _FEWEST_ROWS), 5 * _FEWEST_ROWS)
    stretch = np.arange(len(cells.begins)) // 100
    rows = np.flatnonzero(stretch * (5**0.5 - 1) / 2 % 1 < wanted / len(stretch))
    begins = cells.begins[rows] | (np.diff(rows, prepend=-2) > 1)
    cells = Cells({name: own[rows] for name, own in cells.columns.items()}, begins)
    numbers = np.column_stack([cells.columns[column.name] for column in columns])
    varies = np.fmax.reduce(numbers) > np.fmin.reduce(numbers)
    summed = [
        place
        for place, column in enumerate(columns)
        if varies[place]
        and not column.stamps
        and (column.is_numeric or column.labels == ["False", "True"])
    ]
    flags = [
        c if c.is_numeric else replace(c, decimals=0, most=1.0, deviation=0.5) for c in columns
    ]
    given = sum(place < len(covariates) for place in summed)
    sums = find_sums([flags[p] for p in summed], numbers[:, summed], given) if summed[1:] else []
    rules = [rule for rule in sums if not rule.is_ignored(ignored)]

    formulas = catalogue + formulas_among(static + columns, cells, free, sums, ignored)
    computed = {formula.column for formula in formulas}
    # A curve passes for a sum of its term and some others, if they are all coarse.
    curves = [set(formula.names) for formula in formulas]
    rules = [r for r in rules if r.column not in computed or all(c - {*r.names} for c in curves)]
    rules += formulas
    rules += [rule for rule in find_inapplicable(values, cells) if not rule.is_ignored(ignored)]

    ordered = [p for p in summed if columns[p].is_numeric and columns[p].name not in computed]
    related = [*declared, [column.name for column in covariates], *(rule.names for rule in sums)]
    related += [a.names + b.names for a, b in combinations(sums, 2) if set(a.names) & set(b.names)]
    chains, names = list(declared), [columns[place].name for place in ordered]
    for order in find_orders(names, numbers[:, ordered], related) if ordered[1:] else ():
        if not order.is_ignored(ignored):
            chains.append(order.names)
            rules.append(order)
    try:
        check_constraints(columns, chains)
    except InputError:  # what the user declares goes first
        return [rule for rule in rules if not isinstance(rule, Order)]
    return rules


def formulas_among(
    columns: list[Column],
    cells: Cells,
    drawn: Collection[str],
    sums: list[Rule],
    ignored: Collection[str],
) -> list[Derivation]:
    # A counter that always rises by the same has no feature, but it is not constant.
    steady = [c for c in columns if isinstance(c.codec, Fixed) and c.codec.value]
    usable = [c for c in columns if c.is_numeric or (c.labels and c.codec.width) or c in steady]
    usable, drawn = [c for c in usable if not c.stamps], set(drawn) - {c.name for c in steady}
    return [f for f in find_formulas(usable, cells, drawn, sums) if not f.is_ignored(ignored)]
