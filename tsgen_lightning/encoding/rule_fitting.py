"""Fit the rules between a table's columns, and between its attributes."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.anchor_fitting import KNOTS_OF_COURSE
from tsgen_lightning.encoding.column import Column, usable_numbers
from tsgen_lightning.encoding.inference import infer_column
from tsgen_lightning.encoding.rules.balances import find_balances
from tsgen_lightning.encoding.rules.between import formulas_among, rules_between
from tsgen_lightning.encoding.rules.formulas import (
    Cells,
    Derivation,
    Lookup,
    Piecewise,
    Product,
    Transformed,
)
from tsgen_lightning.encoding.rules.lookups import MOST_COLUMNS
from tsgen_lightning.encoding.rules.rule import Recoding, Rule
from tsgen_lightning.encoding.rules.sums import Sum
from tsgen_lightning.encoding.rules.walks import Walk
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.structure import find_unit_roots
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.population.history import LONG_LOG, STRAND
from tsgen_lightning.population.protection import CROWD, owners


def fit_rules(spec: SeriesSpec, given: Roles, seen: Roles, rows: np.ndarray) -> list[Rule]:
    """In some rows, and among the attributes. Rules are those of the numbers as they are `given`,
    since protection moves a column's extremes without those of the others."""
    panel = given.panel
    series, steps = panel.series[rows], panel.steps[rows]

    def numbers(columns: list[Column], static: bool, chosen: Any) -> dict[str, np.ndarray]:
        real, shown = (roles.static if static else roles.panel.frame for roles in (given, seen))
        found = {}
        for c in columns:
            cells = (shown if c.is_text else real)[[c.name]].take(chosen)
            found[c.name] = usable_numbers([c], cells, "")[:, 0]
            if c.labels and spec.protected:  # a label that stands in for a rare one keeps no rule
                own = real[c.name].take(chosen)
                found[c.name][(own.notna() & ~own.isin(c.labels)).to_numpy()] = np.nan
        return found

    present, owner = np.unique(series, return_inverse=True)
    static = numbers(spec.static, True, present)
    cells = numbers(spec.covariates + spec.columns, False, rows)
    cells |= {name: own[owner] for name, own in static.items() if len(static) <= MOST_COLUMNS}
    begins = (np.diff(series, prepend=-1) != 0) | (np.diff(rows, prepend=-2) != 1)
    begins |= (np.diff(steps, prepend=0) != 1) & (not spec.layout.events)
    terms = [column for column in spec.stated if column.name in cells]
    rules = rules_between(
        spec.columns, spec.covariates, terms, Cells(cells, begins), given.order, given.ignored
    )
    rules = _with_balances(spec, rules, Cells(cells, begins), given.ignored)
    shuffled = np.random.default_rng(0).permutation(len(present))
    each = Cells({name: own[shuffled] for name, own in static.items()}, shuffled >= 0)
    drawn = set(static) - set(panel.keys)
    rules = [*formulas_among(spec.static, each, drawn, [], given.ignored), *rules]
    if not spec.protected:
        return rules
    tables = {False: (Cells(cells, begins), series), True: (each, present[shuffled])}
    return [kept for rule in rules if (kept := _as_common(rule, *tables[rule.column in static]))]


def _with_balances(
    spec: SeriesSpec, rules: list[Rule], cells: Cells, ignored: list[str]
) -> list[Rule]:
    """A formula for the change of a column is left to do the job, but not among events, whose
    levels are drawn too coarsely for that."""
    events = spec.layout.events
    changes = [r for r in rules if events and isinstance(r, Transformed) and r.form == "change"]
    bound = {name for rule in rules if isinstance(rule, Sum) for name in rule.names}
    bound |= {r.column for r in rules if isinstance(r, Derivation) and r not in changes}
    bound |= {rule.column for rule in spec.rules_of(Recoding)}
    columns = [c for c in spec.covariates + spec.columns if c.labels or c.name not in bound]
    found: list[Rule] = []
    for rule in find_balances(columns, cells, spec.names, events):
        if not rule.is_ignored(ignored) and not any({*rule.names} & {*r.names} for r in found):
            found.append(rule)
    replaced = [r for r in changes if any({*r.names} <= {*other.names} for other in found)]
    return [rule for rule in rules if rule not in replaced] + found


def _as_common(rule: Rule, cells: Cells, series: np.ndarray) -> Rule | None:
    """With no real value in it that fewer than a crowd of series have."""
    if isinstance(rule, Piecewise):
        seen = ~np.isnan(keys := cells.columns[rule.terms[0]])
        pieces, count = rule.piece(keys[seen]), len(rule.values)
        if owners(pieces, series[seen], count).min() < CROWD:
            return None
    if isinstance(rule, Lookup):  # a crowd may have the key, and yet leave the value blank
        held = cells.columns[rule.column][seen] == np.take(rule.values, pieces)
        common = owners(pieces[held], series[seen][held], count) >= CROWD
        values = pd.Series(rule.values).where(common).ffill().bfill()
        return replace(rule, values=values.tolist()) if common.any() else None
    if isinstance(rule, Product):
        bare = replace(rule, otherwise=None)
        rows = np.isnan(bare.of(cells)) & (cells.columns[rule.column] == rule.otherwise)
        if len(np.unique(series[rows])) < CROWD:
            return bare
    return rule


def with_walk(spec: SeriesSpec, roles: Roles, rows: np.ndarray) -> SeriesSpec:
    """For a long log in which one column wanders, and at most gives terms to formulas. Two such
    columns, as a bid and an ask are, would drift apart."""
    series = roles.panel.series[rows]
    usual = float(np.median(np.unique(series, return_counts=True)[1]))
    if not spec.layout.events or spec.protected or usual < LONG_LOG:
        return spec
    formulas = [rule for rule in spec.rules_of(Derivation) if not rule.looks_back]
    computed = {rule.column for rule in [*formulas, *spec.rules_of(Recoding)]}
    bound = {name for rule in spec.rules if rule not in formulas for name in rule.names}
    bound |= {*chain(*spec.order), *(spec.episodes.columns if spec.episodes else ())}
    columns = [c for c in spec.columns if c.is_numeric and c.name not in computed]
    numbers = usable_numbers(columns, roles.panel.frame.take(rows), roles.panel.source)
    wanders = np.flatnonzero(find_unit_roots(numbers, series, rows, STRAND // 4))
    if len(wanders) != 1 or (level := columns[wanders[0]]).name in bound:
        return spec
    rule = Walk(level.name, int(usual / (KNOTS_OF_COURSE - 1)))
    if rule.is_ignored(roles.ignored):
        return spec
    changes = level.rounded(rule.modelled(numbers[:, wanders[0]], spec.axis, rows, series))
    stepped = replace(
        infer_column(level.name, changes, integer=level.integer),
        decimals=level.decimals,
        multiple=level.multiple,
        usable=level.usable,
        error_codes=level.error_codes,
    )
    columns = [stepped if column is level else column for column in spec.columns]
    return replace(spec, columns=columns, rules=[rule, *spec.rules])
