"""Statistics with the margin that chance gives them, and the one rule that finds a fault."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

GROUPS = 24
"""Of series, and of stretches of time. More would cut time too fine for slow swings."""
_LEVEL = 2e-4
"""One-sided, for each statistic: a table has a few hundred, and most tables must pass them all."""
_FEWEST_DEGREES = 4
"""Below it, Student's quantile would excuse any gap at all."""
_ALIKE = 0.7
"""The most correlation between neighbouring groups that so few of them can show."""
_WILDEST = 3
"""Generated data is granted at most this many times the real margin: disorder is no excuse."""

Formula = Callable[..., np.ndarray]
Form = Literal["number", "share", "log"]


class Estimate(NamedTuple):
    """(item,) each."""

    value: np.ndarray
    margin: np.ndarray
    """How far chance can move it, but rarely."""
    size: int
    """The observations that it rests on."""

    def item(self, at: int) -> "Estimate":
        return Estimate(self.value[at : at + 1], self.margin[at : at + 1], self.size)


class Contrast(NamedTuple):
    """One statistic of both tables. It is a fault if `strain` exceeds 1."""

    column: str
    what: str
    """The statistic and its time scale, as the subject of a sentence."""
    real: float
    generated: float
    gap: float
    chance: float
    """The largest gap that two real samples would show."""
    practical: float
    """The smallest gap that matters."""
    is_share: bool = False
    serious: bool = True

    @property
    def strain(self) -> float:
        return self.gap / max(self.chance, self.practical)


def ratio(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return total / count


def jackknife(
    partitions: Sequence[np.ndarray],
    terms: Sequence[np.ndarray],
    formula: Formula = ratio,
    item: np.ndarray | None = None,
    items: int = 1,
) -> Estimate:
    """`formula(*sums of the terms, count)` by item, with a delete-a-group margin (Kott, 2001).

    Each partition puts every observation in one of `GROUPS` groups, and their variances add.
    Where neighbouring groups are alike, as stretches of a slow series are, they count for fewer.
    The sums are (..., item).
    """
    variance, value = np.zeros(items), np.full(items, np.nan)
    with np.errstate(all="ignore"):
        for groups in partitions:
            cell = groups if item is None else groups.astype(np.intp) * items + item
            tallies = [
                np.bincount(cell, term, GROUPS * items).reshape(GROUPS, items)
                for term in (*terms, None)
            ]
            value = formula(*(tally.sum(0) for tally in tallies))
            used = tallies[-1].any(1)
            count = int(used.sum())
            if count > 1:
                others = formula(*(tally.sum(0) - tally[used] for tally in tallies))
                quantile = stdtrit(max(count - 1, _FEWEST_DEGREES), 1 - _LEVEL)
                others = others - others.mean(0)
                squares = np.square(others).sum(0)
                alike = np.nan_to_num((others[1:] * others[:-1]).sum(0) / squares).clip(0, _ALIKE)
                variance += quantile**2 * (count - 1) / count * squares * (1 + alike) / (1 - alike)
    return Estimate(value, np.sqrt(variance), len(terms[0]))


def contrasted(
    column: str,
    what: str,
    real: Estimate,
    generated: Estimate,
    practical: float,
    form: Form = "number",
) -> list[Contrast]:
    """Of the first item, or none if it cannot be measured. Logarithms are shown without."""
    one, other, margin = float(real.value[0]), float(generated.value[0]), float(real.margin[0])
    if not (np.isfinite([one, other, margin]).all() and practical > 0):
        return []
    fewer = max(1, real.size / generated.size) ** 0.5
    granted = np.fmin(generated.margin[0], fewer * max(_WILDEST * margin, 2 * practical))
    gap, chance = abs(other - one), float(np.hypot(margin, granted))
    if form == "log":
        one, other = float(np.exp(one)), float(np.exp(other))
    return [Contrast(column, what, one, other, gap, chance, float(practical), form == "share")]


def worst(contrasts: list[Contrast]) -> list[Contrast]:
    return sorted(contrasts, key=lambda contrast: -contrast.strain)[:1]
