"""Which rows are absent and which cells blank, in a table that is mostly filled.

A track is the rows as a whole, or one column. It may lack in a whole series, in long gaps and in
short ones. Gaps begin and end as a Markov chain whose chances are logistic in the attributes, the
calendar, the values and the tracks before it. Apart from those, a track may be blank at certain
steps in all series: before its sensor was installed, or between the years of a survey.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.special import expit, ndtri

from tsgen_lightning.population.protection import CROWD
from tsgen_lightning.seeding import keyed_uniforms, subkeys

_LONG = 12
"""Steps. One chance of ending cannot give both dropped readings and outages."""
MOST_TERMS = 32
"""Of each kind. The time of a regression grows with their square."""
_BY_CHANCE = 1e-3
"""That all series lack a track at any one of the steps, by gaps of their own."""
_MOST_ROWS = 20_000
"""Of each outcome in a regression."""


class Setting(NamedTuple):
    """Consecutive steps of one series after another."""

    begins: np.ndarray
    static: np.ndarray
    """(row, width), encoded."""
    timeline: np.ndarray
    features: np.ndarray
    """(row, feature)"""
    owner: np.ndarray
    """(feature,): its track."""

    def terms(self, track: int, ending: bool) -> np.ndarray:
        """A track's own values are known only until its gap begins."""
        own = (self.owner == track) | (track == 0)
        before = np.roll(self.features, 1, 0) * ~self.begins[:, None] * (not ending)
        values = np.where(own, before, self.features).clip(-4, 4)
        return np.c_[self.static.clip(-4, 4), self.timeline.clip(-4, 4), values]


@dataclass(frozen=True)
class Gaps:
    track: int
    """0 for the rows, and then each column."""
    onset: list[float]
    ending: list[float]
    """Weights, with the constant last. Without any for the ending, a gap is a whole series."""
    share: float
    """Of the series that begin in a gap."""
    variety: float
    """The standard deviation between series, of the log odds of an onset."""


@dataclass(frozen=True)
class Blanks:
    gaps: list[Gaps]
    dated: list[list[int]]
    """For each track, the steps at which all series begin and cease to lack it, in turn."""

    def drawn(
        self, setting: Setting, keys: np.ndarray, steps: np.ndarray, last: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """(row, track), and the state (gap,) of the last row. `keys` are those of the rows' series.
        Unless the first row begins one, it repeats the row whose state is `last`."""
        blank, state = _within(self.dated, steps), np.zeros(len(self.gaps), bool)
        places = np.arange(len(steps))
        heads = np.flatnonzero(setting.begins | (places == 0))
        path = np.searchsorted(heads, places, "right") - 1
        for number, gaps in enumerate(self.gaps):
            own = subkeys(torch.from_numpy(keys[heads]), number)
            first, level = keyed_uniforms(own, 2).T
            if not gaps.ending:
                terms = np.c_[setting.static[heads].clip(-4, 4), _earlier(blank, gaps.track)[heads]]
                blank[:, gaps.track] |= (first < expit(_odds(gaps.onset, terms)))[path]
                continue
            onset, ending = (
                _odds(weights, np.c_[setting.terms(gaps.track, ends), _earlier(blank, gaps.track)])
                for weights, ends in ((gaps.onset, False), (gaps.ending, True))
            )
            onset += (gaps.variety * ndtri(level).clip(-2.5, 2.5) - gaps.variety**2 / 2)[path]
            uniform = keyed_uniforms(subkeys(own[path], torch.from_numpy(steps)), 1)[:, 0]
            after_filled, after_blank = uniform < expit(onset), uniform >= expit(ending)
            after_filled[heads] = np.where(setting.begins[heads], first < gaps.share, last[number])
            after_blank[heads] = after_filled[heads]
            found = _chain(after_filled, after_blank)
            state[number] = found[-1]
            blank[:, gaps.track] |= found
        return blank, state

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Blanks":
        return cls([Gaps(**gaps) for gaps in stored["gaps"]], stored["dated"])


def _within(edges: list[list[int]], steps: np.ndarray) -> np.ndarray:
    """(row, track)"""
    return np.stack([np.searchsorted(own, steps, "right") % 2 == 1 for own in edges], 1)


def _earlier(blank: np.ndarray, track: int) -> np.ndarray:
    return blank[:, max(0, track - MOST_TERMS) : track]


def _odds(weights: list[float], terms: np.ndarray) -> np.ndarray:
    return terms @ np.array(weights[:-1]) + weights[-1]


def _chain(after_filled: np.ndarray, after_blank: np.ndarray) -> np.ndarray:
    """Each row's state, from what it would be after either. Between rows where that is the same,
    the state only stays or flips."""
    places, flips = np.arange(len(after_filled)), (after_filled & ~after_blank).cumsum()
    settled = np.maximum.accumulate(places * (after_filled == after_blank))
    return after_filled[settled] ^ ((flips - flips[settled]) % 2 == 1)


def fit_blanks(blank: np.ndarray, setting: Setting, steps: np.ndarray, crowd: int) -> Blanks | None:
    """From (row, track). A kind of gap counts if a `crowd` of series has it."""
    tracks = range(blank.shape[1])
    counted = [~blank[:, 0] | (track == 0) for track in tracks]
    dated = [_dated(blank[rows, t], steps[rows], crowd) for t, rows in enumerate(counted)]
    others = np.stack(counted, 1) & ~_within(dated, steps)
    found = [gaps for t in tracks for gaps in _gaps(t, blank, others[:, t], setting, crowd)]
    return Blanks(found, dated) if found or any(dated) else None


def _dated(blank: np.ndarray, steps: np.ndarray, crowd: int) -> list[int]:
    """The edges of the steps at which all series are blank, as far as that is no chance: there are
    too many of them, or it is a long gap at an end of the record."""
    if not blank.any():
        return []
    distinct, places = np.unique(steps, return_inverse=True)
    counts, blanks = np.bincount(places), np.bincount(places, blank)
    if (lacking := (blanks == counts)).all():
        return []
    chance = (blanks[~lacking].sum() + 1) / (counts[~lacking].sum() + 1)
    run = np.r_[0, np.diff(lacking).cumsum()]
    at_end = np.isin(run, run[[0, -1]]) & (np.bincount(run)[run] >= _LONG)
    unlikely = (counts >= CROWD) & (chance**counts * len(counts) < _BY_CHANCE)
    flags = lacking & (counts >= crowd) & (at_end | unlikely)
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return (distinct[edges - np.arange(len(edges)) % 2] + np.arange(len(edges)) % 2).tolist()


def _gaps(
    track: int, blank: np.ndarray, counted: np.ndarray, setting: Setting, crowd: int
) -> Iterator[Gaps]:
    rows = np.flatnonzero(counted)
    heads = np.diff(setting.begins.cumsum()[rows], prepend=0) != 0
    own, owner = blank[rows, track], heads.cumsum() - 1
    if not own.any():
        return
    lacks = np.bincount(owner, ~own) == 0
    if lacks.sum() >= crowd:
        terms = np.c_[setting.static[rows[heads]].clip(-4, 4), _earlier(blank, track)[rows[heads]]]
        yield Gaps(track, _logistic(terms, lacks), [], 0.0, 0.0)
    run = (heads | (own != np.roll(own, 1))).cumsum() - 1
    long, free = np.bincount(run)[run] >= _LONG, ~lacks[owner]
    for kind in (own & long & free, own & ~long & free):
        if len(np.unique(owner[kind])) >= crowd:
            terms = [
                np.c_[setting.terms(track, ends), _earlier(blank, track)][rows]
                for ends in (False, True)
            ]
            filled, during = (free & ~heads & (np.roll(kind, 1) == state) for state in (0, 1))
            onset = _logistic(terms[0][filled], kind[filled])
            ending = _logistic(terms[1][during], ~kind[during])
            variety = _variety(owner[filled], kind[filled], expit(_odds(onset, terms[0][filled])))
            yield Gaps(
                track,
                onset,
                ending,
                float(kind[heads].sum() / max((heads & free).sum(), 1)),
                variety,
            )
        free = free & ~kind


def _logistic(terms: np.ndarray, outcome: np.ndarray) -> list[float]:
    """Terms count only as far as they predict left-out rows."""
    counts = np.bincount(outcome, minlength=2)
    plain = [0.0] * terms.shape[1] + [float(np.log((counts[1] + 0.01) / (counts[0] + 0.01)))]
    if counts.min() < 10 or not terms.shape[1]:
        return plain
    from sklearn.linear_model import LogisticRegression

    weight = np.maximum(counts / _MOST_ROWS, 1)[outcome.astype(int)]
    some = np.random.default_rng(0).random(len(outcome)) * weight < 1
    data = terms[some].astype(float), outcome[some], weight[some]
    model = LogisticRegression(solver="newton-cholesky").fit(*data)
    weights = [*model.coef_[0].tolist(), float(model.intercept_[0])]
    sign = 1 - 2.0 * data[1]
    gain = np.diff([np.logaddexp(0, sign * _odds(w, data[0])) @ data[2] for w in (weights, plain)])
    return weights if gain[0] > terms.shape[1] else plain


def _variety(series: np.ndarray, outcome: np.ndarray, chance: np.ndarray) -> float:
    """By the moments of each series' count, which would otherwise be about Poisson."""
    found, expected = pd.DataFrame({"a": outcome, "b": chance}).groupby(series).sum().to_numpy().T
    excess = ((found - expected) ** 2 - found).sum() / ((expected**2).sum() + 1e-9)
    return float(np.sqrt(np.log1p(np.clip(excess, 0, 10)))) if len(found) > 1 else 0.0
