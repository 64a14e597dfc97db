"""Statistics with the margin that chance gives them, and the one rule that finds a fault."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

GROUPS = 24
"""Of series, and of stretches of time. More would cut time too fine for slow swings."""
_LEVEL, _COLUMNS = 3e-4, 3
"""One-sided, for each statistic of a table of so many columns: it has about a hundred, and most
real tables must pass them all."""
_FEWEST_DEGREES = 4
"""Below it, Student's quantile would excuse any gap at all."""
_ALIKE = 0.7
"""The most correlation between neighbouring groups that so few of them can show."""
_WILDEST = 3
"""Generated data is granted at most this many real margins, or practical sizes, as its own:
disorder is no excuse."""

Formula = Callable[..., np.ndarray]
Form = Literal["number", "share", "log"]


class Estimate(NamedTuple):
    value: np.ndarray
    """(item,)."""
    moves: np.ndarray
    """(partition, group, item): how it changes without each group; 0 for an empty one."""
    used: np.ndarray
    """(partition, group): those that are not empty."""
    units: tuple[str, ...]
    """(partition,): what it groups, "series" or "time"."""
    size: int
    """The observations that it rests on."""
    aligned: bool = True
    """Whether its stretches of time lie as the other table's do."""

    @property
    def margin(self) -> np.ndarray:
        """(item,): how far chance moves it only rarely. The partitions' variances add. Where
        neighbouring stretches of time are alike, they count for fewer."""
        variance = np.zeros(len(self.value))
        for moves, used, unit in zip(self.moves, self.used, self.units, strict=True):
            if (count := int(used.sum())) > 1:
                with np.errstate(all="ignore"):
                    moves = moves[used] - moves[used].mean(0)
                    squares = np.square(moves).sum(0)
                    alike = np.nan_to_num((moves[1:] * moves[:-1]).sum(0) / squares)
                alike = alike.clip(0, _ALIKE * (unit == "time"))
                quantile = stdtrit(max(count - 1, _FEWEST_DEGREES), 1 - _LEVEL)
                variance += quantile**2 * (count - 1) / count * squares * (1 + alike) / (1 - alike)
        return np.sqrt(variance)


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
    partitions: dict[str, np.ndarray],
    terms: Sequence[np.ndarray],
    formula: Formula = ratio,
    item: np.ndarray | None = None,
    items: int = 1,
) -> Estimate:
    """`formula(*sums of the terms, count)` by item, and again without each group in turn.

    Each partition puts every observation in one of `GROUPS` groups. The sums are (..., item).
    """
    moves, used = [], []
    with np.errstate(all="ignore"):
        for groups in partitions.values():
            cell = groups if item is None else groups.astype(np.intp) * items + item
            tallies = [
                np.bincount(cell, term, GROUPS * items).reshape(GROUPS, items)
                for term in (*terms, None)
            ]
            value = formula(*(tally.sum(0) for tally in tallies))
            moves.append(formula(*(tally.sum(0) - tally for tally in tallies)) - value)
            used.append(tallies[-1].any(1))
    return Estimate(value, np.array(moves), np.array(used), tuple(partitions), len(terms[0]))


def chance_between(
    real: Estimate, generated: Estimate, practical: float | np.ndarray
) -> np.ndarray:
    """(item,): the margin of their gap. What moves both alike, such as a season, does not count."""
    margin, fewer = real.margin, max((real.size / max(generated.size, 1)) ** 0.5, 1 / _WILDEST)
    granted = np.fmin(generated.margin, fewer * _WILDEST * np.maximum(margin, practical))
    chance = np.hypot(margin, granted)
    if real.aligned and np.array_equal(real.used, generated.used):
        with np.errstate(invalid="ignore"):
            gap = real._replace(moves=generated.moves - real.moves)
        return np.minimum(chance, np.nan_to_num(gap.margin, nan=np.inf))
    return chance


def contrasted(
    column: str,
    what: str,
    real: Estimate,
    generated: Estimate,
    practical: float,
    form: Form = "number",
) -> list[Contrast]:
    """None if it cannot be measured. Logarithms are shown without."""
    one, other = float(real.value[0]), float(generated.value[0])
    chance = float(chance_between(real, generated, practical)[0])
    if not (np.isfinite([one, other, chance]).all() and practical > 0):
        return []
    gap = abs(other - one)
    if form == "log":
        one, other = float(np.exp(one)), float(np.exp(other))
    return [Contrast(column, what, one, other, gap, chance, float(practical), form == "share")]


def itemised(
    column: str, whats: Sequence[str], found: Sequence[Estimate], practical: np.ndarray
) -> list[Contrast]:
    """For each item that can be measured. One item's margin comes from a few groups only, so the
    others' back it up."""
    real, generated = found
    gaps, chances = abs(generated.value - real.value), chance_between(real, generated, practical)
    known = np.flatnonzero(np.isfinite(gaps + chances) & (practical > 0)).tolist()
    usual = np.sqrt(np.square(chances[known]).mean()) if known else 0
    return [
        Contrast(
            column,
            whats[at],
            real.value[at],
            generated.value[at],
            gaps[at],
            max(chances[at], usual),
            practical[at],
        )
        for at in known
    ]


def among(columns: int, contrasts: list[Contrast]) -> list[Contrast]:
    """With the wider margins that so many columns need, for as few false alarms in all."""
    wider = stdtrit(GROUPS - 1, _LEVEL / max(columns / _COLUMNS, 1)) / stdtrit(GROUPS - 1, _LEVEL)
    return [contrast._replace(chance=contrast.chance * wider) for contrast in contrasts]


def worst(contrasts: list[Contrast]) -> list[Contrast]:
    return sorted(contrasts, key=lambda contrast: -contrast.strain)[:1]
