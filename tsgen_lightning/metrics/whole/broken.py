"""Rules that the real table keeps, and how often the generated one breaks them."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tsgen_lightning.encoding.codecs import Category
from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.inference import infer_column
from tsgen_lightning.encoding.rules.balances import Balance, find_balances
from tsgen_lightning.encoding.rules.between import rules_between
from tsgen_lightning.encoding.rules.counters import find_counter
from tsgen_lightning.encoding.rules.formulas import Cells, Derivation
from tsgen_lightning.encoding.rules.holds import find_hold, has_changed
from tsgen_lightning.encoding.rules.order import Order, is_ordered
from tsgen_lightning.encoding.rules.rule import ENTRY_ERRORS
from tsgen_lightning.encoding.rules.sums import OneHot, Sum
from tsgen_lightning.metrics.whole.jackknife import Contrast, contrasted
from tsgen_lightning.metrics.whole.records import Records
from tsgen_lightning.metrics.whole.signals import FEWEST_READINGS, as_changes
from tsgen_lightning.metrics.whole.study import Study

_FALLS = 0.001
"""Of a counter's steps. One fall spoils every total across it, so far fewer matter than rows."""
_SEARCHED_CELLS = 2**20
_MARGIN = 2
"""An order must be so evident that a model could find it in half of the rows."""
Breaks = Callable[[Records], np.ndarray]
"""(row,): 1 where a rule is broken, 0 where it is kept, and NaN where blanks hide it."""


def rule_gaps(study: Study) -> Iterator[Contrast]:
    for name, share in study.generated.records.unsteady.items():
        what = f"The share of series within which {name} changes"
        yield Contrast(name, what, 0, share, share, 0, ENTRY_ERRORS, True)
    for column, words, breaks, practical in _rules(study):
        found = []
        for side in study.sides:
            broken = breaks(side.records)
            rows = np.flatnonzero(~np.isnan(broken))
            found.append(side.estimate(rows, [broken[rows]]))
        what = f"The share of rows that break the rule \N{LEFT DOUBLE QUOTATION MARK}{words}"
        what += "\N{RIGHT DOUBLE QUOTATION MARK}"
        for contrast in contrasted(column, what, found[0], found[1], practical, "share"):
            yield contrast._replace(gap=max(contrast.generated - contrast.real, 0))


def _rules(study: Study) -> Iterator[tuple[str, str, Breaks, float]]:
    real = study.real.records
    names = [n for n in real.plain if np.isfinite(real.columns[n]).sum() >= FEWEST_READINGS]
    for name in names:
        values = real.columns[name]
        low, high = np.nanmin(values), np.nanmax(values)
        if counter := find_counter(name, values, real.series):
            yield name, counter.describe(), partial(_falls, name), _FALLS
        elif not real.events and (hold := find_hold(name, values, real.steps, real.series)):
            yield name, f"{name} keeps its value", partial(_changes, name), (1 - hold.share) / 2
        if low == 0 and (values == 0).sum() >= FEWEST_READINGS:
            yield name, f"{name} >= 0", partial(_outside, name, 0, np.inf), ENTRY_ERRORS
        if high > low and not as_changes(
            study, name, [s.records.columns[name] for s in study.sides]
        ):
            wide = partial(_outside, name, low - 3 * (high - low), high + 3 * (high - low))
            yield name, f"{name} stays near its real range", wide, ENTRY_ERRORS
    if len(names) < 2:
        return
    stretch = np.arange(len(real.steps)) // 100
    wanted = max(_SEARCHED_CELLS / len(names), 4000) / len(real.steps)
    rows = stretch % max(int(1 / wanted), 1) == 0
    numbers = np.column_stack([real.columns[name][rows] for name in names])
    columns = [infer_column(n, v, condition=True) for n, v in zip(names, numbers.T, strict=True)]
    units = {column.name: column.unit for column in columns}
    begins = _cells(real).begins | ~np.roll(rows, 1)
    cells = Cells(dict(zip(names, numbers.T, strict=True)), begins[rows])
    labelled = [Column(name, Category(labels)) for name, labels in real.categories.items()]
    signed = cells._replace(columns={name: own[rows] for name, own in real.columns.items()})
    for balance in find_balances(columns + labelled, signed, names, real.events):
        yield balance.column, balance.describe(), partial(_uncomputed, balance, units), ENTRY_ERRORS
    for rule in rules_between(columns, [], [], cells, [], ()):
        if isinstance(rule, Derivation):
            yield rule.column, rule.describe(), partial(_uncomputed, rule, units), ENTRY_ERRORS
        elif isinstance(rule, Order) and is_ordered(
            cells.columns[rule.lower], cells.columns[rule.column], _MARGIN
        ):
            yield rule.column, rule.describe(), partial(_disordered, rule), ENTRY_ERRORS
        elif isinstance(rule, Sum | OneHot):
            yield rule.column, rule.describe(), partial(_misses, rule, units), ENTRY_ERRORS


def _where_known(broken: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(known), np.nan, broken)


def _outside(name: str, low: float, high: float, records: Records) -> np.ndarray:
    values = records.columns[name]
    return _where_known((values < low) | (values > high), values)


def _falls(name: str, records: Records) -> np.ndarray:
    values, falls = records.columns[name], np.full(len(records.steps), np.nan)
    rows = np.flatnonzero(~np.isnan(values))
    within = np.diff(records.series[rows]) == 0
    falls[rows[1:][within]] = np.diff(values[rows])[within] < 0
    return falls


def _changes(name: str, records: Records) -> np.ndarray:
    return has_changed(records.columns[name], records.steps, records.series)


def _cells(records: Records) -> Cells:
    begins = np.isnan(records.waits) if records.events else records.waits != 1
    return Cells(records.columns, begins)


def _uncomputed(
    rule: Derivation | Balance, units: dict[str, float], records: Records
) -> np.ndarray:
    return rule.breaks(_cells(records), units)


def _disordered(rule: Order, records: Records) -> np.ndarray:
    room = records.columns[rule.column] - records.columns[rule.lower]
    return _where_known(room < 0, room)


def _misses(rule: Sum | OneHot, units: dict[str, float], records: Records) -> np.ndarray:
    """By more than the rounding of the real table's cells explains."""
    if isinstance(rule, OneHot):
        rule, units = Sum(rule.column, dict.fromkeys(rule.others, -1.0), 1), {}
    miss, size, rounding = -rule.constant, 0.0, 0.0
    for name, weight in (rule.terms | {rule.column: -1}).items():
        miss = miss - weight * records.columns[name]
        size = size + abs(weight * records.columns[name])
        rounding += abs(weight) * units.get(name, 0)
    return _where_known(np.abs(miss) > 0.501 * rounding + 1e-6 * size, np.asarray(miss))
