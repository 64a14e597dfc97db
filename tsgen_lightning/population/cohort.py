"""Who the series are: their attributes, starts and lengths, jointly."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from tsgen_lightning.population.marginal import Marginal, chosen, fit_marginal, of_labels
from tsgen_lightning.population.protection import CROWD
from tsgen_lightning.population.rhythm import Rhythm
from tsgen_lightning.population.seasons import Season
from tsgen_lightning.population.trees import Tree, fit_trees, walk_trees
from tsgen_lightning.seeding import keyed_uniforms, subkeys

_BINS = 32
_CANDIDATES = 64
"""Drawn for each series with given cells. One is taken, by how likely it makes them."""
_ROWS = 2**14


class Members(NamedTuple):
    """Series, NaN where something is blank or still to be drawn."""

    first: np.ndarray
    last: np.ndarray
    static: np.ndarray
    """(series, column), in the user's units."""

    @classmethod
    def of(cls, lives: Any, static: np.ndarray) -> "Members":
        """`lives` are the first steps, and the last."""
        first, last = np.asarray(lives, float)
        return cls(first, last, static)

    def take(self, rows: np.ndarray | slice) -> "Members":
        return Members(*(part[rows] for part in self))


@dataclass(frozen=True)
class Cohort:
    """Its variables are the start, the span and the static columns. Start and span are in
    operational time. A blank start or span reaches to that end of the period."""

    first: int
    last: int
    rhythm: Rhythm
    grain: int
    """Series begin a multiple of this many steps apart, such as at midnight."""
    marginals: list[Marginal]
    ordered: list[bool]
    paces: list[float]
    """For a date or an age that is kept less what it gains until the series' start: that gain in
    a step."""
    trees: list[Tree]
    seasons: list[Season] = field(default_factory=list)
    """The start is kept on their clocks."""

    def drawn(self, given: Members, keys: Tensor, blanks: bool) -> Members:
        """Whatever is NaN in `given`. Unless `blanks`, no static cell stays so."""
        values = self.variables(given)
        values[(given.first < self.first) | (given.first > self.last), 0] = np.nan
        pairs = zip(self.marginals, values.T, strict=True)
        bins = np.stack([np.where(np.isnan(own), -1, m.bins(own)) for m, own in pairs], 1)
        # What is given before anything is drawn needs no choice among candidates.
        varies = np.array([np.count_nonzero(tree.counts[0]) != 1 for tree in self.trees])
        late = ((bins >= 0) & (((bins < 0) & varies).cumsum(1) > 0)).any(1)
        filled = (np.arange(len(self.trees)) >= 2) & (not blanks)
        for rows, tries in ((np.flatnonzero(~late), 1), (np.flatnonzero(late), _CANDIDATES)):
            for part in np.array_split(rows, 1 + len(rows) * tries // _ROWS):
                bins[part] = self._likely(bins[part], keys[part], tries, filled)
        uniform = keyed_uniforms(subkeys(keys, 1), len(self.trees))
        each = zip(self.marginals, bins.T, uniform.T, strict=True)
        return self._members(np.stack([m.drawn(own, u) for m, own, u in each], 1), given)

    def moved(self, members: Members, first: np.ndarray, last: np.ndarray) -> Members:
        """Into other periods, of which one end may be NaN. Lives keep their places in them."""
        old = self.rhythm.elapsed(np.array([self.first, self.last + 1]))
        begin, end = (
            self.rhythm.elapsed(np.nan_to_num(own)) + 0 * own for own in (first, last + 1)
        )
        begin = np.where(np.isnan(begin), end - np.ptp(old), begin)
        scale = np.nan_to_num((end - begin) / np.ptp(old), nan=1)
        lives = [
            self.rhythm.steps(begin + scale * (self.rhythm.middle(own) - old[0]))
            for own in members[:2]
        ]
        return Members.of(lives, self.static_at(members, lives[0]))

    def static_at(self, members: Members, first: np.ndarray) -> np.ndarray:
        """Their static columns, had they begun at these steps."""
        return members.static + self._since(first - members.first)

    def has_blanks(self, column: int) -> bool:
        return any(row[-1] for row in self.trees[2 + column].counts if row)

    def _likely(self, bins: np.ndarray, keys: Tensor, tries: int, filled: np.ndarray) -> np.ndarray:
        count, width = bins.shape
        uniform = keyed_uniforms(keys, tries * width + 1)
        parts = bins.repeat(tries, 0), filled, uniform[:, 1:].reshape(-1, width)
        found, likelihood = walk_trees(self.trees, self.marginals, self.ordered, *parts)
        likelihood = likelihood.reshape(count, tries)
        best = chosen(np.exp(likelihood - likelihood.max(1, keepdims=True)), uniform[:, 0])
        return found[np.arange(count) * tries + best]

    def variables(self, members: Members) -> np.ndarray:
        """(series, variable)"""
        first, last = (
            self.rhythm.middle(np.nan_to_num(steps)) + 0 * steps for steps in members[:2]
        )
        start = first
        for season in self.seasons:
            start = season.warped(start)
        return np.c_[start, last - first, members.static - self._since(members.first)]

    def _since(self, first: np.ndarray) -> np.ndarray:
        return np.where(self.paces, first[:, None] * self.paces, 0)

    def _members(self, values: np.ndarray, given: Members) -> Members:
        rhythm, (start, span) = self.rhythm, values.T[:2]
        for season in reversed(self.seasons):
            start = season.warped(start, back=True)
        first = rhythm.steps(np.nan_to_num(start))
        first = self.first + self.grain * np.rint((first - self.first) / self.grain).clip(
            0, (self.last - self.first) // self.grain
        )
        first = np.where(np.isnan(start), self.first, first)
        last, end = given.last, np.full(len(first), float(self.last))
        # A given start takes the period's end along, and a given end leaves room for the span.
        end += np.where(given.first > self.last, given.first - self.first, 0)
        back = rhythm.steps(rhythm.middle(np.nan_to_num(last)) - np.nan_to_num(span))
        whole = np.where(last >= first, first, last - (self.last - first))
        first = np.where(np.isnan(last), first, np.where(np.isnan(span), whole, back))
        first = np.where(np.isnan(given.first), first, given.first)

        begin, span_or_0 = rhythm.middle(first), np.nan_to_num(span)
        # A span that is too long for the period is folded back, so as to make no heap at its end.
        room = np.where(np.isnan(given.first), rhythm.elapsed(end + 1) - begin, np.inf)
        reached = rhythm.steps(begin + span_or_0 % room).clip(first)
        last = np.where(np.isnan(last), np.where(np.isnan(span), end, reached), last)
        static = values[:, 2:] + self._since(first)
        return Members(first, last, np.where(np.isnan(given.static), static, given.static))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Cohort":
        parts: dict[str, Any] = {
            "rhythm": Rhythm(**stored["rhythm"]),
            "marginals": [Marginal(**marginal) for marginal in stored["marginals"]],
            "seasons": [Season(**season) for season in stored["seasons"]],
            "trees": [Tree(**tree) for tree in stored["trees"]],
        }
        return cls(**stored | parts)


def fit_cohort(
    members: Members,
    period: tuple[int, int],
    rhythm: Rhythm,
    seasons: list[Season],
    labels: list[int],
    paces: list[float],
    protected: bool,
) -> Cohort:
    """`labels` is the number of each static column's labels, or 0. Of the `paces`, those
    that explain anything are kept."""
    # A series beyond the period is moved into it.
    spans = (members.last - members.first).clip(max=period[1] - period[0])
    first = members.first.clip(period[0], period[1] - spans)
    last, apart = first + spans, (members.first - period[0]).astype(int)
    grain = 1 if rhythm.shares else int(np.gcd.reduce(apart)) or 1
    paces = [
        pace if pace and np.nanvar(cells - pace * first) < 0.99 * np.nanvar(cells) else 0.0
        for pace, cells in zip(paces, members.static.T, strict=True)
    ]
    ordered, sizes = [True, True, *(not count for count in labels)], [0, 0, *labels]
    values = Cohort(*period, rhythm, grain, [], [], paces, [], seasons).variables(
        Members(first, last, members.static + (first - members.first)[:, None] * paces)
    )
    for side, (steps, end) in enumerate(zip((first, last), period, strict=True)):
        if (members[side] == end).sum() >= min(CROWD, len(steps) / 2):
            values[steps == end, side] = np.nan
    series = np.arange(len(values))
    marginals = [
        of_labels(size) if size else fit_marginal(own, series, _BINS, protected)
        for size, own in zip(sizes, values.T, strict=True)
    ]
    bins = np.stack([m.bins(own) for m, own in zip(marginals, values.T, strict=True)], 1)
    trees = fit_trees(bins, marginals, ordered)
    return Cohort(*period, rhythm, grain, marginals, ordered, paces, trees, seasons)
