"""Columns that add up: totals, differences, shares, conversions and one-hot columns."""

from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.linalg import solve_triangular

from tsgen_lightning.encoding.column import Column, slices
from tsgen_lightning.encoding.rules.rule import ENTRY_ERRORS, Draft, Rule

_SPARE_ROWS = 20
"""Beyond twice the columns. With fewer, some sum fits by chance."""
_TIGHT = 0.25
"""A sum's error, which only rounding may cause, is below this share of the column's steps."""
_TRIMS = 4
"""Rounds that each set aside the rows of most leverage: those are the entry errors, if any."""
_ROUNDS, _PATIENCE = 100, 5
"""Of alternating projections. After so many, rounding is going in circles, and a term is fixed."""
_SIGNIFICANT = 5
"""Standard errors, from which a weight is not zero, or not a simple fraction."""


@dataclass(frozen=True)
class Sum(Rule):
    """column = constant + the weighted terms"""

    kind = "sum"
    terms: dict[str, float]
    constant: float

    @property
    def names(self) -> list[str]:
        return [self.column, *self.terms]

    def describe(self) -> str:
        text = f"{self.constant:g}" if self.constant else ""
        for name, weight in sorted(self.terms.items(), key=lambda term: term[1] < 0):
            text += (
                f" {'-' if weight < 0 else '+'} {f'{abs(weight):.6g} ' * (abs(weight) != 1)}{name}"
            )
        return f"{self.column} = {text.removeprefix(' + ').strip()}"

    def total(self, draft: Draft, rows: np.ndarray | slice) -> np.ndarray:
        terms = draft.values[rows][:, [draft.place(name) for name in self.terms]]
        return draft.columns[draft.place(self.column)].rounded(
            terms @ [*self.terms.values()] + self.constant
        )

    def move_terms(self, draft: Draft, rows: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Where the column is settled, or the sum lies outside its range, move the free terms,
        those first that no other sum has `held`. Returns which of the rows needed that."""
        place, places = draft.place(self.column), [draft.place(name) for name in self.terms]
        column, weights = draft.columns[place], np.array([*self.terms.values()])
        fixed, total = draft.fixed[rows, place], self.total(draft, rows)
        wanted = np.where(np.isnan(fixed), total.clip(column.low, column.high), fixed)
        free = np.isnan(draft.fixed[rows][:, places])
        wrong = (abs(wanted - total) > column.unit / 2) & free.any(1)
        cells, parts = np.ix_(rows[wrong], np.array(places)), [draft.columns[at] for at in places]
        for movable in (free[wrong] & ~held[cells], free[wrong]):
            draft.values[cells] = _shared(
                parts, weights, draft.values[cells], movable, wanted[wrong] - self.constant
            )
        held[np.ix_(rows[wrong | ~np.isnan(fixed)], np.array(places))] = True
        last, term = np.nonzero(free & (free.sum(1) == 1)[:, None] & ~np.isnan(fixed)[:, None])
        decided = rows[last], np.take(places, term)
        draft.fixed[decided] = draft.values[decided]
        return wrong


def add_up(sums: list[Sum], draft: Draft) -> None:
    """Make all sums hold. One round does for nested totals; crossed ones need several."""
    rows = np.arange(len(draft.values))
    terms = np.unique([draft.place(name) for rule in sums for name in rule.terms])
    for number in range(1, _ROUNDS + 1):
        held = np.zeros(draft.values.shape, bool)
        if not len(rows := rows[np.any([rule.move_terms(draft, rows, held) for rule in sums], 0)]):
            break
        if not number % _PATIENCE:
            first = rows, terms[np.isnan(draft.fixed[np.ix_(rows, terms)]).argmax(1)]
            draft.fixed[first] = draft.values[first]
    for rule in sums:
        draft.settle(rule.column, rule.total(draft, slice(None)))


@dataclass(frozen=True)
class OneHot(Rule):
    kind = "sum"
    others: list[str]

    @property
    def names(self) -> list[str]:
        return [self.column, *self.others]

    def describe(self) -> str:
        return f"exactly one of {', '.join(self.names)} is set"

    def apply(self, draft: Draft) -> None:
        """It is the one whose feature lies furthest towards 1."""
        places, features, scores = (
            [draft.place(name) for name in self.names],
            slices(draft.columns),
            [],
        )
        for place in places:
            off, on = draft.columns[place].codec.encode(np.array([0.0, 1.0]))[:, 0]
            drawn = (draft.features[:, features[place].start] - off) / (on - off)
            fixed = draft.fixed[:, place]
            scores.append(np.where(np.isnan(fixed), drawn, np.where(fixed > 0, np.inf, -np.inf)))
        hot = np.argmax(scores, 0)
        for number, name in enumerate(self.names):
            draft.settle(name, 1.0 * (hot == number))


def _shared(
    parts: list[Column], weights: np.ndarray, values: np.ndarray, free: np.ndarray, aim: np.ndarray
) -> np.ndarray:
    """(row, term), moved so that `values @ weights` is `aim`."""
    low, high = (np.array([getattr(part, end) for part in parts]) for end in ("low", "high"))
    miss = aim - values @ weights
    upwards = miss[:, None] * weights > 0
    room = np.where(free, np.where(upwards, high - values, values - low), 0).clip(0)
    # What has no bound that way moves in proportion to its size, so that zeros stay zeros.
    size = np.where(np.isfinite(low), values - low + 1e-9, [part.deviation for part in parts])
    shares = np.where(np.isinf(room).any(1, keepdims=True), size * np.isinf(room), room)
    move = np.minimum(shares * (abs(miss) / (shares @ abs(weights) + 1e-300))[:, None], room)
    values = values + np.where(upwards, move, -move)
    for term, part in enumerate(parts):
        values[:, term] = np.where(free[:, term], part.rounded(values[:, term]), values[:, term])
    for term in np.argsort([-part.deviation for part in parts]):  # what rounding left over
        exact = parts[term].rounded(values[:, term] + (aim - values @ weights) / weights[term])
        values[:, term] = np.where(
            free[:, term], exact.clip(low[term], high[term]), values[:, term]
        )
    return values


def find_sums(columns: list[Column], values: np.ndarray, given: int) -> list[Rule]:
    """For (row, column) in time order. The first `given` columns are covariates.

    Columns are taken from small to large, and signed ones last. Each is regressed on those before
    it by one more row of a Cholesky factor. So a total is found from its parts, and after them.
    """
    blank, rules = np.isnan(values), list[Rule]()
    fullest = np.argsort(blank.sum(0), kind="stable")
    complete = (~np.logical_or.accumulate(blank[:, fullest], 1)).sum(0)
    places = fullest[complete >= 2 * np.arange(1, len(columns) + 1) + _SPARE_ROWS]
    values = values[~blank[:, places].any(1)]
    if len(places) < 2:
        return rules
    signed = (values < 0).mean(0) > ENTRY_ERRORS
    places = sorted(places, key=lambda at: (at >= given, signed[at], values[:, at].mean()))
    clean, ranking = values, [columns[place].name for place in places]
    for _ in range(1 + _TRIMS):
        found, basis = _dependences(columns, values, clean, places)
        places = [place for place in places if place not in found]
        rules += [rule for place, rule in found.items() if place >= given]
        spared = len(clean) - int(np.ceil(ENTRY_ERRORS / 2 * len(clean)))
        clean = clean[np.sort(np.square(basis).sum(0).argsort()[:spared])]
    return _expanded(sorted(rules, key=lambda rule: ranking.index(rule.column)))


def _expanded(rules: list[Rule]) -> list[Rule]:
    """With each term that is itself a sum replaced by its own terms."""
    done: dict[str, Rule] = {}
    for rule in rules:
        if isinstance(rule, Sum):
            terms, constant = defaultdict[str, float](float), rule.constant
            for name, weight in rule.terms.items():
                inner = done.get(name)
                inner = inner if isinstance(inner, Sum) else Sum(name, {name: 1.0}, 0.0)
                constant += weight * inner.constant
                for part, share in inner.terms.items():
                    terms[part] += weight * share
            rule = Sum(rule.column, {name: w for name, w in terms.items() if w}, constant)
        done[rule.column] = rule
    return list(done.values())


def _dependences(
    columns: list[Column], values: np.ndarray, clean: np.ndarray, places: list[int]
) -> tuple[dict[int, Rule], np.ndarray]:
    """The rules that the `clean` rows suggest and all bear out, and those rows whitened."""
    scaled = (clean - clean.mean(0)) / (clean.std(0) * len(clean) ** 0.5 + 1e-300)
    scaled = np.nan_to_num(scaled)
    gram, factor = scaled.T @ scaled, np.zeros((len(places), len(places)))
    base: list[int] = []
    found = {}
    for place in places:
        lower = factor[: len(base), : len(base)]
        row = solve_triangular(lower, gram[base, place], lower=True, check_finite=False)
        left = gram[place, place] - row @ row
        if base and gram[place, place] and left < _TIGHT**2:
            weights = solve_triangular(lower.T, row, check_finite=False)
            rounding = sum(
                abs(w) * columns[b].unit / columns[b].deviation
                for w, b in zip([*weights, 1], [*base, place], strict=True)
            )
            if left < max(rounding, 1e-5) ** 2:
                error = np.linalg.norm(
                    solve_triangular(lower, np.eye(len(base)), lower=True), axis=0
                )
                error *= np.sqrt(max(left, 1e-14) / len(clean))
                terms = [
                    b
                    for b, sure in zip(base, abs(weights) > _SIGNIFICANT * error, strict=True)
                    if sure
                ]
                if rule := _rule(columns, values, clean, place, terms):
                    found[place] = rule
                    continue
        if left > 1e-12:
            factor[len(base), : len(base) + 1] = *row, np.sqrt(left)
            base.append(place)
    return found, solve_triangular(factor[: len(base), : len(base)], scaled[:, base].T, lower=True)


def _rule(
    columns: list[Column], values: np.ndarray, clean: np.ndarray, place: int, terms: list[int]
) -> Rule | None:
    if not terms:
        return None
    design, target = (
        clean[:, terms] - clean[:, terms].mean(0),
        clean[:, place] - clean[:, place].mean(),
    )
    inverse = np.linalg.pinv(design)
    weights = inverse @ target
    errors = _SIGNIFICANT * np.linalg.norm(inverse, axis=1) * (target - design @ weights).std()
    whole = np.rint(weights)
    simple = np.array([float(Fraction(weight).limit_denominator(100)) for weight in weights])
    for rounder in (simple, whole):
        weights = np.where(
            (abs(rounder - weights) <= errors + 1e-9) & (rounder != 0), rounder, weights
        )
    column, names = columns[place], [columns[term].name for term in terms]
    left = values[:, place] - values[:, terms] @ weights
    constant = float(column.rounded(np.median(left)))
    units = np.array([columns[term].unit for term in terms])
    allowed = 1e-6 * (abs(values[:, terms]) @ abs(weights))
    binary = all(
        columns[at].most - columns[at].least == 1 == columns[at].unit for at in [place, *terms]
    )
    if not (binary or (len(terms) == 1 and abs(weights[0]) == 1)):
        allowed += (units @ abs(weights) + column.unit) * 0.501
    holds = abs(left - constant) <= allowed + 1e-9 * column.unit
    if holds.mean() < 1 - ENTRY_ERRORS or left[holds].std() > _TIGHT * np.diff(target).std():
        return None
    if binary and constant == 1 and (weights == -1).all():
        return OneHot(column.name, names)
    return Sum(column.name, dict(zip(names, weights.tolist(), strict=True)), constant)
