"""Balances and stocks, which change by what other columns add and take away."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.rules.formulas import Cells
from tsgen_lightning.encoding.rules.lookups import MOST_COLUMNS
from tsgen_lightning.encoding.rules.rule import Draft, Rule, holds

_MOST_FLOWS, _FEWEST_CHANGES, _ROWS = 4, 20, 20_000
_MOST_SIGNS = 64
_DOUBT = 0.75
"""Of a balance's deviation. A flow of this size makes up half the distance to the drawn level."""


@dataclass(frozen=True)
class Balance(Rule):
    """Flows alone would add up to a random walk. So the model draws the level too, by which it
    knows when a stock runs low, and the large flows steer the sum towards that level."""

    kind = "balance"
    flows: dict[str, float]
    """Each counts once, or once against it."""
    sign: str = ""
    """A column of labels, each of which gives the flows one of the `signs`."""
    signs: list[float] = field(default_factory=list)
    events: bool = False
    """Whether a blank flow is none, as a statement's debit is beside a credit."""

    @property
    def names(self) -> list[str]:
        return [self.column, *self.flows, *filter(None, [self.sign])]

    def describe(self) -> str:
        terms = (f" {'±' if self.sign else '+-'[w < 0]} {name}" for name, w in self.flows.items())
        text = f"{self.column} = previous {self.column}{''.join(terms)}"
        return text + f", by {self.sign}" * bool(self.sign)

    def change(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        flows = np.column_stack([columns[name] for name in self.flows])
        return (self._weights(columns) * (np.nan_to_num(flows) if self.events else flows)).sum(1)

    def breaks(self, cells: Cells, units: Mapping[str, float]) -> np.ndarray:
        """(row,): 1 where it is broken, 0 where it holds, and NaN where blanks hide it."""
        level = cells.columns[self.column]
        miss = abs(level - cells.previous(self.column) - self.change(cells.columns))
        rounding = sum(units[n] for n in [self.column, *self.flows] if units[n] < 1)
        return np.where(np.isnan(miss), np.nan, miss > rounding + 1e-7 * abs(level))

    def apply(self, draft: Draft) -> None:
        """Zeros stay zeros. A flow that would carry the balance beyond its bounds is cut short."""
        columns = dict(zip((c.name for c in draft.columns), draft.values.T, strict=True))
        own, *places = map(draft.place, [self.column, *self.flows])
        balance, weights = draft.columns[own], self._weights(columns)
        flows, free = weights * draft.values[:, places], np.isnan(draft.given[:, places])
        given, begins = draft.given[:, own], draft.rows.position == 0
        # The row before a given level must lead to it.
        ahead = np.where(np.r_[begins[1:], True], np.nan, np.roll(given - flows.sum(1), -1))
        fixed = np.where(np.isnan(given), ahead, given)
        aims = np.where(np.isnan(fixed), draft.values[:, own], fixed)
        sizes = free * (flows**2 + 1e-9 * ~np.isnan(fixed)[:, None])
        doubt = np.where(np.isnan(fixed), (_DOUBT * balance.deviation) ** 2, 1e-30)
        shares = sizes / (sizes.sum(1) + doubt)[:, None]
        moving = [draft.columns[place] for place in places]
        ends = np.sort(weights[..., None] * [[column.low, column.high] for column in moving])
        changes = np.where(free[..., None], ends, flows[..., None]).sum(1)
        reach = _within_reach(given, begins, changes)
        parts = flows, shares, ends, free, aims, begins, ~np.isnan(given), reach
        rows = zip(*map(np.ndarray.tolist, parts), strict=True)
        found = np.array([*_added_up(balance, [column.unit for column in moving], rows)])
        found[:, 1:] *= weights
        for column, cells in zip([balance, *moving], found.T, strict=True):
            draft.settle(column.name, column.rounded(cells))

    def _weights(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """(row, flow)"""
        signs = np.ones(len(columns[self.column]))
        if self.sign:
            labels = np.nan_to_num(columns[self.sign], nan=-1).astype(int)
            signs = np.r_[self.signs, np.nan][labels]
        return signs[:, None] * [*self.flows.values()]


def _within_reach(given: np.ndarray, begins: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """(row, 2): the least and the most level from which the next `given` one can be reached.
    `changes` (row, 2) are the least and the most that each row can add."""
    found = np.where(np.isnan(given)[:, None], [-np.inf, np.inf], given[:, None])
    last = np.flatnonzero(~np.isnan(given)).max(initial=0)
    for row in np.flatnonzero(np.isnan(given[:last]) & ~begins[1 : last + 1])[::-1]:
        found[row] = found[row + 1] - changes[row + 1, ::-1]
    return found


def _added_up(balance: Column, units: list[float], rows: Iterable[Any]) -> Iterator[list[float]]:
    """Each row's level and signed flows, which move by their shares of what the level misses."""
    level = 0.0
    for flows, shares, ends, free, aim, begins, given, (least, most) in rows:
        if not begins:
            miss = aim - level - sum(flows)
            for i, unit in enumerate(units):
                if free[i]:
                    flows[i] = _moved(flows[i], shares[i] * miss, unit, ends[i])
            for i, unit in enumerate(units):  # or a given level could no longer be met
                if free[i] and not least <= (total := level + sum(flows)) <= most:
                    flows[i] = _moved(flows[i], min(max(total, least), most) - total, unit, ends[i])
            level += sum(flows)
            if excess := level - min(max(level, balance.low), balance.high):
                level -= _cut(flows, free, excess)
        level = aim if begins or given else level
        yield [level, *flows]


def _moved(flow: float, change: float, unit: float, ends: list[float]) -> float:
    return min(max(flow + round(change / unit) * unit, ends[0]), ends[1])


def _cut(flows: list[float], movable: list[bool], excess: float) -> float:
    """Take as much of the `excess` as they cause off the `flows`, in place."""
    left = excess
    for place, flow in enumerate(flows):
        if movable[place] and flow * left > 0:
            flows[place] -= (taken := min(flow, left, key=abs))
            left -= taken
    return excess - left


def find_balances(
    columns: list[Column], cells: Cells, drawn: Collection[str], events: bool
) -> Iterator[Balance]:
    """Among `columns` that no other rule computes. A balance and one of its flows are `drawn`."""
    units = {c.name: c.unit for c in columns if c.is_numeric and not c.stamps}
    if not 1 < len(units) <= MOST_COLUMNS:
        return
    cells = Cells({name: own[:_ROWS] for name, own in cells.columns.items()}, cells.begins[:_ROWS])
    table = pd.DataFrame({name: cells.columns[name] for name in units}).fillna(0)
    gram = table.T @ table
    for name in (name for name in units if name in drawn):
        change = cells.columns[name] - cells.previous(name)
        if (moved := abs(change) > 0).sum() < _FEWEST_CHANGES:
            continue
        others = table.columns.drop(name)
        seen, flows = ~np.isnan(change), table[others].to_numpy()
        among = gram.loc[others, others].to_numpy() - flows[~seen].T @ flows[~seen]
        weights = np.linalg.lstsq(among, flows.T @ np.nan_to_num(change))[0].round()
        guesses = [Balance(name, {n: float(w) for n, w in zip(others, weights, strict=True) if w})]
        alike = np.isclose(flows[moved][:200], abs(change[moved][:200, None])).mean(0)
        if alike.max() > 0.9:
            guesses += _signed(Balance(name, {others[alike.argmax()]: 1.0}), columns, cells, change)
        for rule in (replace(guess, events=events) for guess in guesses):
            simple = 0 < len(rule.flows) <= _MOST_FLOWS and {*rule.flows.values()} <= {-1, 1}
            if simple and {*drawn} & {*rule.flows} and _holds(rule, cells, units, change):
                yield rule
                break


def _signed(
    rule: Balance, columns: list[Column], cells: Cells, change: np.ndarray
) -> Iterator[Balance]:
    for column in (c for c in columns if 0 < len(c.labels or ()) <= _MOST_SIGNS):
        usual = pd.Series(np.sign(change)).groupby(cells.columns[column.name]).mean()
        signs = np.where(usual.reindex(range(len(column.labels or ()))) < 0, -1.0, 1.0)
        yield replace(rule, sign=column.name, signs=signs.tolist())


def _holds(rule: Balance, cells: Cells, units: Mapping[str, float], change: np.ndarray) -> bool:
    broken = rule.breaks(cells, units)
    broken, change = broken[seen := ~np.isnan(broken)], change[seen]
    coarse = (abs(change) > 3 * units[rule.column]).sum() < _FEWEST_CHANGES
    return not coarse and holds(change, np.where(broken, np.nan, change))
