"""Columns that are computed from others: products, ratios, logarithms, changes and lookups."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.rules.rule import Rule

_FLOAT32 = 2e-6


class Cells(NamedTuple):
    """Consecutive rows of one series after another."""

    columns: Mapping[str, np.ndarray]
    begins: np.ndarray
    """(row,): whether the row before it is not its series' previous one."""

    def previous(self, name: str) -> np.ndarray:
        return np.where(self.begins, np.nan, np.roll(self.columns[name], 1))


@dataclass(frozen=True)
class Derivation(Rule):
    kind = "formula"
    terms: list[str]

    @property
    def names(self) -> list[str]:
        return [self.column, *self.terms]

    @property
    def looks_back(self) -> bool:
        """Whether its last argument is its term in the row before."""
        return False

    def of(self, cells: Cells) -> np.ndarray:
        """(row,), NaN where it is undefined."""
        return self._finite(self._arguments(cells))

    def solved(self, term: str) -> "Derivation | None":
        """The same relation, as a formula for one of its terms."""
        return None

    def tolerance(self, cells: Cells, units: Mapping[str, float]) -> np.ndarray:
        """(row,): the most by which rounding to the columns' `units` can make it miss. Terms in
        whole numbers are taken as exact."""
        arguments = self._arguments(cells)
        exact = self._finite(arguments)
        total = 0.501 * units[self.column] + _FLOAT32 * abs(exact)
        for place, name in enumerate(self.terms * (1 + self.looks_back)):
            own, misses = arguments[place], []
            for sign in (-1, 1):
                moved = own + sign * (0.501 * units[name] * (units[name] < 1) + _FLOAT32 * abs(own))
                varied = [*arguments[:place], moved, *arguments[place + 1 :]]
                misses.append(abs(self._finite(varied) - exact))
            total = total + np.fmax(*misses)
        return total

    def breaks(self, cells: Cells, units: Mapping[str, float]) -> np.ndarray:
        """(row,): 1 where it is broken, 0 where it holds, and NaN where blanks hide it."""
        values = cells.columns[self.column]
        kept = abs(values - self.of(cells)) <= np.nan_to_num(self.tolerance(cells, units))
        return np.where(np.isnan(values + sum(self._arguments(cells))), np.nan, ~kept)

    def _arguments(self, cells: Cells) -> list[np.ndarray]:
        own = [cells.columns[name] for name in self.terms]
        return [*own, cells.previous(self.terms[0])] if self.looks_back else own

    def _finite(self, arguments: list[np.ndarray]) -> np.ndarray:
        with np.errstate(all="ignore"):
            values = self._function(*arguments)
        return np.where(np.isfinite(values), values, np.nan)

    def _function(self, *arguments: np.ndarray) -> np.ndarray:
        raise NotImplementedError


@dataclass(frozen=True)
class Product(Derivation):
    """column = factor * each term to its power"""

    powers: list[float]
    factor: float = 1.0
    otherwise: float | None = None
    """The column where it divides by zero, if the data has one value for that."""

    def describe(self) -> str:
        text = f"{self.factor:g}" if self.factor != 1 or max(self.powers) < 0 else ""
        for name, power in sorted(
            zip(self.terms, self.powers, strict=True), key=lambda t: t[1] < 0
        ):
            text += f" {'/' if power < 0 else '*'} {name}{f'^{abs(power):g}' * (abs(power) != 1)}"
        return f"{self.column} = {text.removeprefix(' * ')}"

    def of(self, cells: Cells) -> np.ndarray:
        values = super().of(cells)
        if self.otherwise is not None:
            values[np.isnan(values) & ~np.isnan(sum(self._arguments(cells)))] = self.otherwise
        return values

    def solved(self, term: str) -> "Product":
        powers = dict(zip(self.names, [-1.0, *self.powers], strict=True))
        own = powers.pop(term)
        factor = float(np.sign(self.factor) * abs(self.factor) ** (-1 / own))
        return Product(term, [*powers], [-power / own for power in powers.values()], factor)

    def _function(self, *arguments: np.ndarray) -> np.ndarray:
        parts = [values**power for values, power in zip(arguments, self.powers, strict=True)]
        return self.factor * np.prod(parts, 0)


class _Form(NamedTuple):
    text: str
    function: Callable[..., np.ndarray]
    inverse: str = ""
    looks_back: bool = False


FORMS = {
    "log": _Form("log({0})", np.log, "exp"),
    "log1p": _Form("log(1 + {0})", np.log1p, "expm1"),
    "previous": _Form("previous {0}", lambda _, before: before, looks_back=True),
    "change": _Form("({0} - previous {0})", np.subtract, looks_back=True),
    "ratio": _Form("{0} / previous {0}", np.divide, looks_back=True),
    "log ratio": _Form("log({0} / previous {0})", lambda a, b: np.log(a / b), looks_back=True),
}


@dataclass(frozen=True)
class Transformed(Derivation):
    """column = factor * one of the FORMS of its term + offset"""

    form: str
    factor: float = 1.0
    offset: float = 0.0

    @property
    def looks_back(self) -> bool:
        return FORMS[self.form].looks_back

    def describe(self) -> str:
        text = f"{self.factor:g} * " * (self.factor != 1) + FORMS[self.form].text.format(
            *self.terms
        )
        offset = f" {'-' if self.offset < 0 else '+'} {abs(self.offset):g}"
        return f"{self.column} = {text}{offset * bool(self.offset)}"

    def solved(self, term: str) -> Derivation | None:
        inverse = FORMS[self.form].inverse
        return _Undone(term, [self.column], inverse, self.factor, self.offset) if inverse else None

    def _function(self, *arguments: np.ndarray) -> np.ndarray:
        return self.factor * FORMS[self.form].function(*arguments) + self.offset


@dataclass(frozen=True)
class _Undone(Derivation):
    inverse: str
    factor: float
    offset: float

    def _function(self, *arguments: np.ndarray) -> np.ndarray:
        return getattr(np, self.inverse)((arguments[0] - self.offset) / self.factor)


@dataclass(frozen=True)
class Piecewise(Rule):
    """Each of the `values` holds from one cut of its only term to before the next. A label is its
    number."""

    terms: list[str]
    cuts: list[float]
    values: list[float]

    def piece(self, keys: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.cuts, keys, "right")

    def at(self, keys: np.ndarray) -> np.ndarray:
        return np.take(self.values, self.piece(keys))


@dataclass(frozen=True)
class Lookup(Piecewise, Derivation):
    def describe(self) -> str:
        return f"{self.column} follows from {self.terms[0]}"

    def tolerance(self, cells: Cells, units: Mapping[str, float]) -> np.ndarray:
        return np.full(len(cells.begins), 0.501 * units[self.column])

    def _function(self, *arguments: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(arguments[0]), np.nan, self.at(arguments[0]))


def with_numerators(
    formulas: list[Derivation], columns: list[Column], values: np.ndarray, free: np.ndarray
) -> None:
    """Give each quotient the numerator that its drawn value asks for, in place. Of two columns
    that go together closely, the drawn quotient would otherwise magnify every error."""
    places = {column.name: place for place, column in enumerate(columns)}
    cells = Cells(dict(zip(places, values.T, strict=True)), np.zeros(len(values), bool))
    for rule in formulas:
        if isinstance(rule, Product) and min(rule.powers) < 0 < max(rule.powers):
            inverse = rule.solved(rule.terms[np.argmax(rule.powers)])
            found = inverse.of(cells)
            rows = free[:, place := places[inverse.column]] & ~np.isnan(found)
            values[rows, place] = found[rows]


def derive(
    formulas: list[Derivation],
    columns: list[Column],
    values: np.ndarray,
    free: np.ndarray,
    begins: np.ndarray,
) -> np.ndarray:
    """Make them hold in (row, column), in place, by changing `free` cells: a formula's column or,
    where that is not free, the first of its terms that is. Returns the cells that were computed."""
    places = {column.name: place for place, column in enumerate(columns)}
    cells, computed = Cells(dict(zip(places, values.T, strict=True)), begins), np.zeros_like(free)

    def compute(formula: Derivation, rows: np.ndarray) -> np.ndarray:
        column = columns[place := places[formula.column]]
        found = column.rounded(formula.of(cells)).clip(column.usable[0], column.usable[1])
        rows = rows & free[:, place] & ~np.isnan(found)
        values[rows, place], computed[rows, place] = found[rows], True
        return rows

    held = {name: ~free[:, place] for name, place in places.items()}
    for formula in reversed(formulas):
        waiting = held[formula.column].copy()
        for term in formula.terms if waiting.any() else ():
            if inverse := formula.solved(term):
                done = compute(inverse, waiting & ~held[term])
                held[term], waiting = held[term] | done, waiting & ~done
    for formula in formulas:
        compute(formula, ~held[formula.column])
    return computed
