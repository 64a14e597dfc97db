"""The search for rules between columns."""

from collections.abc import Collection
from dataclasses import replace
from itertools import combinations

import numpy as np

from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.constraints import check_constraints
from tsgen_lightning.encoding.rules.order import Order, find_orders
from tsgen_lightning.encoding.rules.rule import Rule
from tsgen_lightning.encoding.rules.sums import find_sums
from tsgen_lightning.errors import InputError

_CELLS, _FEWEST_ROWS = 2**19, 4000
"""Of the rows that are searched, so that the time grows with the columns alone."""


def rules_between(
    values: list[Column],
    covariates: list[Column],
    numbers: np.ndarray,
    declared: list[list[str]],
    ignored: Collection[str],
) -> list[Rule]:
    """`numbers` is (row, column) in time order, with the covariates first."""
    columns = covariates + values
    if len(columns) < 2:
        return []
    wanted = min(max(_CELLS // len(columns), _FEWEST_ROWS), 5 * _FEWEST_ROWS)
    stretch = np.arange(len(numbers)) // 100
    numbers = numbers[stretch * (5**0.5 - 1) / 2 % 1 < wanted / len(numbers)]
    varies = np.fmax.reduce(numbers) > np.fmin.reduce(numbers)
    summed = [
        place
        for place, column in enumerate(columns)
        if varies[place]
        and not column.stamps
        and (column.is_numeric or column.labels == ["False", "True"])
    ]
    if len(summed) < 2:
        return []
    flags = [
        c if c.is_numeric else replace(c, decimals=0, most=1.0, deviation=0.5) for c in columns
    ]
    given = sum(place < len(covariates) for place in summed)
    sums = find_sums([flags[place] for place in summed], numbers[:, summed], given)
    rules = [rule for rule in sums if not rule.is_ignored(ignored)]

    ordered = [place for place in summed if columns[place].is_numeric]
    related = [*declared, [column.name for column in covariates], *(rule.names for rule in sums)]
    related += [a.names + b.names for a, b in combinations(sums, 2) if set(a.names) & set(b.names)]
    chains = list(declared)
    for order in find_orders([columns[p].name for p in ordered], numbers[:, ordered], related):
        if not order.is_ignored(ignored):
            chains.append(order.names)
            rules.append(order)
    try:
        check_constraints(columns, chains)
    except InputError:  # what the user declares goes first
        return [rule for rule in rules if not isinstance(rule, Order)]
    return rules
