"""The search for formulas. All combinations of columns are screened on a few pairs of rows, in
which a constant cancels out, and the few that pass must hold in all rows."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter

import numpy as np

from tsgen_lightning.encoding.codecs import QuantileTransform
from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.rules.formulas import FORMS, Cells, Derivation, Product, Transformed
from tsgen_lightning.encoding.rules.lookups import MOST_COLUMNS, find_lookups
from tsgen_lightning.encoding.rules.rule import ENTRY_ERRORS, Rule, holds

_PAIRS, _FEWEST_PAIRS = 96, 8
_CLOSE, _MOSTLY = 0.1, 0.8
"""To pass, so many pairs must miss by less than this share of each column's usual difference."""
_FEWEST_VALUES = 8
_FEWEST_ROWS = 20
_TIGHT = 0.1
"""Rounding must leave open less than this share of a computed column's spread."""
_ROUNDED = 0.18
"""Of a unit. Rounding misses by a quarter on average."""
_MOST_TRIED = 200
"""Of each kind, the closest first. Many columns that move alike pass in any combination."""


def find_formulas(
    columns: list[Column], cells: Cells, drawn: Collection[str], sums: list[Rule]
) -> list[Derivation]:
    """For the `drawn` columns, each after those that it needs. Of the ways to write a relation,
    the one is taken whose column loses least by rounding: the revenue, not the number sold."""
    columns = [column for column in columns if np.isfinite(cells.columns[column.name]).any()]
    if not 1 < len(columns) <= MOST_COLUMNS or len(cells.begins) < _FEWEST_ROWS:
        return []
    units = {column.name: 1.0 if column.labels else column.unit for column in columns}
    numeric = [c for c in columns if not c.labels and _distinct(cells.columns[c.name]) > 2]
    related = [set(rule.names) for rule in sums]
    rated = [
        (share, -[*units].index(formula.column), _usual_miss(formula, cells), formula)
        for guess in (_guesses(numeric, cells) if numeric[1:] else ())
        if guess.column in drawn and set(guess.names) not in related
        if (formula := _fitted(guess, cells, units)) and (share := _rounding(formula, cells, units))
    ]
    found = [formula for *_, formula in sorted(rated, key=lambda entry: entry[:3])]
    needs = {rule.column: rule.names[1:] for rule in sums}
    taken: dict[str, Derivation] = {}
    for formula in [*found, *find_lookups(columns, cells, drawn)]:
        if set(formula.names) not in related and formula.column not in taken:
            try:
                TopologicalSorter(needs | {formula.column: formula.terms}).prepare()
            except CycleError:
                continue
            needs[formula.column], taken[formula.column] = formula.terms, formula
            related.append(set(formula.names))
    return [taken[name] for name in TopologicalSorter(needs).static_order() if name in taken]


def _distinct(values: np.ndarray) -> int:
    values = values[~np.isnan(values)]
    return len(np.unique(values[:: 1 + len(values) // 4000]))


def _guesses(columns: list[Column], cells: Cells) -> Iterator[Derivation]:
    """Without their constants."""
    names = [column.name for column in columns]
    pairs = np.random.default_rng(0).integers(len(cells.begins), size=(2, _PAIRS))
    now = np.stack([cells.columns[name][pairs] for name in names])
    before = np.stack([cells.columns[name][pairs - 1] for name in names])
    before[:, cells.begins[pairs]] = np.nan

    with np.errstate(all="ignore"):
        plain, logs = _differences(now), _differences(np.log(abs(now)))
        forms = {
            name: _differences(form.function(*(now, before)[: 1 + form.looks_back]))
            for name, form in FORMS.items()
        }
    for name, form in forms.items():
        for own, term, _ in _proportional(plain, form):
            # The change of a drawn level would lose a point mass, unless that level is a counter.
            masses = isinstance(columns[own].codec, QuantileTransform)
            falls = np.mean(now[term] < before[term]) > ENTRY_ERRORS
            if not (masses and falls and name != "previous" and FORMS[name].looks_back):
                yield Transformed(names[own], [names[term]], name)
    for own, term, slope in _proportional(logs, logs):
        if (power := float(Fraction(slope).limit_denominator(3))) not in (0, 1) and abs(power) <= 4:
            yield Product(names[own], [names[term]], [power])
    for own, first, second, power in _triples(np.stack([cells.columns[n] for n in names])):
        guess = Product(names[own], [names[first], names[second]], [1.0, power])
        yield from (guess, *map(guess.solved, guess.terms))


def _differences(values: np.ndarray) -> np.ndarray:
    """(column, pair) from (column, 2, pair)."""
    values = np.where(np.isfinite(values), values, np.nan)
    return values[:, 0] - values[:, 1]


def _usual(differences: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(abs(differences)).mean(-1).filled(0)


def _passed(misses: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """For (..., pair), the share of them that is close, or 0 if that is too few."""
    close, seen = (abs(misses) < _CLOSE * usual[..., None]).sum(-1), (misses == misses).sum(-1)
    return np.where((close >= _FEWEST_PAIRS) & (close >= _MOSTLY * seen), close / seen.clip(1), 0)


def _best(shares: np.ndarray) -> list[list[int]]:
    places = np.argwhere(shares)
    return places[np.argsort(-shares[*places.T], kind="stable")[:_MOST_TRIED]].tolist()


def _proportional(ours: np.ndarray, theirs: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """The places of two columns in these (column, pair), and the slope between them."""
    with np.errstate(all="ignore"):
        ratios = np.ma.masked_invalid(ours[:, None] / theirs)
    slopes = np.ma.median(ratios, 2).filled(0) * (1 - np.eye(len(ours)))
    shares = _passed(ours[:, None] - slopes[..., None] * theirs, _usual(ours)[:, None])
    for own, term in _best(shares * (slopes != 0)):
        yield own, term, float(slopes[own, term])


def _triples(values: np.ndarray) -> Iterator[tuple[int, int, int, float]]:
    """Of (column, row): a, b, c and a power of 1 or 2, for which a is about b times c to that
    power. The rows are among those in which a is not zero."""
    places, random = np.arange(len(values)), np.random.default_rng(0)
    shares = np.zeros((2, *3 * [len(values)]), np.float32)
    for own in range(len(values)):
        pairs = random.choice(np.flatnonzero(abs(values[own]) > 0), (2, _PAIRS))
        with np.errstate(divide="ignore"):
            logs = _differences(np.log(abs(values[:, pairs]))).astype(np.float32)
        usual = _usual(logs)
        for power in (1, 2):
            least = np.minimum(np.minimum(usual[own], usual[:, None]), power * usual)
            shares[power - 1, own] = _passed(logs[own] - logs[:, None] - power * logs, least)
    shares[0] *= places[:, None] < places
    shares[:, places, places] = shares[:, places, :, places] = shares[..., places, places] = 0
    for power, own, first, second in _best(shares):
        yield own, first, second, power + 1.0


def _fitted(guess: Derivation, cells: Cells, units: dict[str, float]) -> Derivation | None:
    """With the simplest constants that fit as well as any."""
    values, bare = cells.columns[guess.column], guess.of(cells)
    seen = np.flatnonzero(np.isfinite(values + bare))
    if min(_distinct(bare[seen]), len(seen) - _FEWEST_ROWS + _FEWEST_VALUES) < _FEWEST_VALUES:
        return None
    order = seen[bare[seen].argsort()]
    if isinstance(guess, Product):
        sized = order[bare[order] != 0]
        large = sized[abs(bare[sized]) >= np.median(abs(bare[sized]))]
        factors = _simpler(np.median(values[large] / bare[large]))
        terms = np.sum([cells.columns[name] for name in guess.terms], 0)
        rest = np.unique(values[np.isnan(bare) & np.isfinite(values + terms)])
        guess = replace(guess, otherwise=float(rest[0]) if len(rest) == 1 else None)
        tried: list[Derivation] = [replace(guess, factor=factor) for factor in factors]
    else:
        assert isinstance(guess, Transformed)
        low, high = order[: len(order) // 2], order[::-1][: len(order) // 2]
        apart = bare[high] > bare[low]
        slopes = (values[high] - values[low])[apart] / (bare[high] - bare[low])[apart]
        slope = np.median(slopes)
        tried = [
            replace(guess, factor=factor, offset=offset)
            for factor in (
                *_simpler(slope),
                *(x / math.log(10) for x in _simpler(slope * np.log(10))),
            )
            for offset in (0.0, *_simpler(np.median(values[seen] - factor * bare[seen])))
        ]
    misses = [abs(values[seen] - formula.of(cells)[seen]) for formula in tried]
    errors = np.quantile(misses, 0.9, axis=1)
    return tried[
        np.argmax(
            errors <= 1.05 * errors.min() + 1e-3 * units[guess.column] + 1e-7 * values[seen].std()
        )
    ]


def _usual_miss(formula: Derivation, cells: Cells) -> float:
    """Small returns pass as plain and as logarithmic ones, if the prices are rounded."""
    return float(np.nanmean(abs(cells.columns[formula.column] - formula.of(cells))))


def _simpler(number: float) -> list[float]:
    return list(dict.fromkeys(float(f"{number:.{digits}g}") for digits in (1, 2, 3, 4, 9)))


def _rounding(formula: Derivation, cells: Cells, units: dict[str, float]) -> float:
    """The share of its tolerance that its own column's rounding makes up, or 0 if it fails."""
    broken, unit = formula.breaks(cells, units), units[formula.column]
    seen = ~np.isnan(broken)
    values, tolerance = cells.columns[formula.column][seen], formula.tolerance(cells, units)[seen]
    if not holds(values, np.where(broken[seen], np.nan, values)):
        return 0.0
    miss = abs(values - formula.of(cells)[seen])[(broken[seen] == 0) & (values != 0)].mean()
    # A count that only comes close is the cause of the others, and no rounded result.
    if miss > _TIGHT * abs(np.diff(values)).mean() or (unit >= 1 and 0.01 < miss / unit < _ROUNDED):
        return 0.0
    return round(float(unit / np.nanmedian(tolerance)), 3) + 1e-9
