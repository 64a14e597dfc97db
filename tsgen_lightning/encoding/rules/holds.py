"""Values that are held until they are changed, as a salary, a list price or a setting is."""

from dataclasses import dataclass

import numpy as np

from tsgen_lightning.encoding.rules.rule import Draft, Rule, changes_of

_HELD, _FEWEST_CHANGES = 0.5, 20
_MASS = 0.03
"""The share of all changes that must lead to one value, for it to be a point mass."""
_OVER_CHANCE = 4
"""How many times more often a value must stay than its coarseness explains."""


@dataclass(frozen=True)
class Hold(Rule):
    """No network draws the same number twice. So whether the value changes is a further feature,
    and each stretch without a change gets the mean of what is drawn for it."""

    kind = "hold"
    share: float
    """Of the steps in which it stays."""
    reach: int
    """The most rows of a stretch that count. A block of rows is decoded with such a margin."""

    def describe(self) -> str:
        return f"{self.column} keeps its value in {self.share:.0%} of the steps"

    def encoded(self, values: np.ndarray, step: np.ndarray, path: np.ndarray) -> np.ndarray:
        """The further feature, for rows that are sorted by path and step."""
        return self._standard(has_changed(values, step, path))

    def keep(self, draft: Draft, drawn: np.ndarray) -> None:
        """By the further feature as it was `drawn`. A stretch without a change takes a given cell,
        if it has one. So does a whole gap between two that are equal."""
        place, rows = draft.place(self.column), draft.rows
        given = draft.given[:, place]
        known, values = ~np.isnan(given), draft.values[:, place]
        changed = drawn > self._standard(0.5)
        before, after = rows.nearest(known)
        ends = (before >= 0) & (after >= 0) & (given[before] == given[after])
        begins = (changed & ~ends) | (rows.position == 0)
        begins[:1] = True
        firsts, piece = np.flatnonzero(begins | known), (begins | known).cumsum() - 1
        counted = np.arange(len(piece)) - firsts[piece] < self.reach
        means = np.bincount(piece, values * counted) / np.bincount(piece, counted)
        own, changes = given[firsts[piece]], changed.cumsum()
        ahead = np.where((after >= 0) & (changes[after] == changes), given[after], means[piece])
        draft.values[:, place] = np.where(np.isnan(own), ahead, own)

    def _standard(self, flags: np.ndarray | float) -> np.ndarray:
        return (np.asarray(flags) + self.share - 1) / (self.share * (1 - self.share)) ** 0.5


def has_changed(values: np.ndarray, step: np.ndarray, path: np.ndarray) -> np.ndarray:
    """1 or 0, and NaN where the step before is not known."""
    return np.sign(abs(changes_of(values, step, path)))


def find_hold(
    name: str, values: np.ndarray, step: np.ndarray, path: np.ndarray, reach: int = 1
) -> Hold | None:
    """Point masses do not count: zero, and what the column often comes back to, such as a ceiling.
    Coarse values stay by chance about as often as two that lie within a usual change are equal."""
    changes = abs(changes_of(values, step, path))
    if (changes == 0).sum() < _HELD * np.count_nonzero(~np.isnan(changes)):
        return None
    arrivals = np.sort(values[changes > 0])
    distinct, visits = np.unique(arrivals, return_counts=True)
    masses = np.r_[0, distinct[visits > max(_MASS * len(arrivals), 2)]]
    counted = changes[~np.isnan(changes) & ~np.isin(values, masses)]
    if (counted > 0).sum() < _FEWEST_CHANGES or (held := (counted == 0).mean()) < _HELD:
        return None
    usual = np.median(counted[counted > 0])

    def pairs(distance: float) -> int:
        ends = np.searchsorted(arrivals, arrivals + distance, "right")
        return int((ends - 1 - np.arange(len(arrivals))).sum())

    if _OVER_CHANCE * pairs(0) > held * pairs(usual):
        return None
    return Hold(name, float((changes[~np.isnan(changes)] == 0).mean()), reach)
