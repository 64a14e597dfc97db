"""Each series' own distribution and habits, so that the network sees all series alike.

    normal score of the feature, by the series' quantiles = timeline @ habits + scale * residual

A profile is (feature, entry): the quantiles, then the habits with a constant first, the scale, and
last the residual's dynamics, which the network is told. For a unit root, the quantiles are a
straight line through its mean, whose slope is the size of its steps.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from tsgen_lightning.encoding.habits import DYNAMICS, dynamics_of, habit_terms, habits_of_walk
from tsgen_lightning.encoding.quantiles import (
    NORMAL_SCORES,
    QUANTILES,
    as_offsets,
    from_edge,
    from_offsets,
    level_and_log_scale,
    quantiles_of,
)
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.sites import MOST_SITES, interpolate, kernels
from tsgen_lightning.population.factors import Factors, draw_factors, fit_factors
from tsgen_lightning.population.protection import CROWD, crowd_means
from tsgen_lightning.seeding import keyed_normals, seed_of, subkeys

ENOUGH_WINDOWS = 10
"""A shorter record is mostly its passing weather."""
_FEWEST_VALUES, _ROWS = 4, 2048
_BY_CHANCE = 0.03
"""About the error of a measure of dynamics."""
_RANKED_WEIGHT = 0.1
"""In a factor model, so that all the quantiles weigh about as much as all the habits."""


@dataclass(frozen=True)
class Profiles:
    features: list[int]
    edges: list[float]
    """Up to its edge, a feature is a large point mass, which stays where it is. The rest is then
    mapped to the `references`, and has no habits. Without such a mass, the edge is -inf."""
    references: list[list[float]]
    """(feature, knot): where the quantiles go."""
    window: int
    table: list[Any]
    """(series, feature, entry): of the named series, or of some training series."""
    static: list[list[float]]
    """(series, width): the encoded conditions of those that `sampled` chooses."""
    detailed: list[str] = field(default_factory=list)
    """The calendar, if habits have the `habit_terms` of a daily routine."""
    factors: Factors = field(default_factory=dict)
    """From `in_crowds`."""
    walks: list[int] = field(default_factory=list)
    """The features that are unit roots."""

    @cached_property
    def known(self) -> np.ndarray:
        return np.array(self.table)

    def normalised(self, features: np.ndarray, rows: Rows) -> None:
        """Replace the profiled features (row, feature) by their residuals."""
        assert rows.profiles is not None
        # Many short paths may be those of a few series.
        levels = rows.profiles[..., :QUANTILES].reshape(len(rows.profiles), -1)
        kind = pd.factorize(pd.Series(map(np.ndarray.tobytes, levels)))[0][rows.profile]
        order = kind.argsort(kind="stable")
        alike = np.split(order, np.flatnonzero(np.diff(kind[order])) + 1)
        for place, (mean, scale) in enumerate(self._habits(rows)):
            feature = self.features[place]
            values, ties = (
                features[:, feature].astype(float),
                rows.uniform(f"ties {place}", rows.step),
            )
            for own in alike:
                quantiles = rows.profiles[rows.profile[own[0]], place, :QUANTILES]
                values[own] = self._scores(place, quantiles, values[own], ties[own])
            features[:, feature] = (values - mean) / scale

    def restored(self, features: np.ndarray, rows: Rows) -> None:
        """Invert `normalised`."""
        assert rows.profiles is not None
        for place, (mean, scale) in enumerate(self._habits(rows)):
            feature = self.features[place]
            scores, edge = features[:, feature] * scale + mean, self.edges[place]
            reference = np.array(self.references[place])
            knot = (np.searchsorted(reference, scores) - 1).clip(0, QUANTILES - 2)
            low, high = (rows.profiles[rows.profile, place, at] for at in (knot, knot + 1))
            share = (scores - reference[knot]) / np.diff(reference)[knot]
            features[:, feature] = np.where(scores <= edge, scores, low + share * (high - low))

    def _scores(
        self, place: int, quantiles: np.ndarray, values: np.ndarray, ties: np.ndarray
    ) -> np.ndarray:
        """A value that several quantiles share lies among their scores as `ties` (0 to 1) says."""
        reference = np.array(self.references[place])
        last = ndtr(np.interp(values, quantiles, NORMAL_SCORES))
        first = ndtr(np.interp(-values, -quantiles[::-1], NORMAL_SCORES[::-1]))
        scores = np.interp(ndtri(first + ties * (last - first)), NORMAL_SCORES, reference)
        least = 0.1 * np.ptp(quantiles) / QUANTILES + 1e-12
        for end, inner, beyond in ((0, 1, np.minimum), (-1, -2, np.maximum)):
            run = max(abs(quantiles[end] - quantiles[inner]), least)
            scores += (
                abs(reference[end] - reference[inner]) / run * beyond(values - quantiles[end], 0)
            )
        return np.where(values <= self.edges[place], values, scores)

    def estimated(self, features: np.ndarray, timeline: np.ndarray) -> np.ndarray:
        """The profile of one series' rows; NaN for a feature with too few values. A short record
        is drawn towards the usual profile, as far as the known series resemble each other."""
        design = habit_terms(timeline, self.detailed)
        profile = np.full((len(self.features), QUANTILES + design.shape[1] + 1 + DYNAMICS), np.nan)
        for place, feature in enumerate(self.features):
            seen = features[:, feature] > self.edges[place]
            values, terms = features[seen, feature].astype(float), design[seen]
            if len(values) < _FEWEST_VALUES:
                continue
            if feature in self.walks:
                profile[place] = self._of_walk(place, values, terms, timeline[seen, -1])
                continue
            profile[place] = np.r_[
                self._quantiles(place, values), np.zeros(terms.shape[1]), 1, np.zeros(DYNAMICS)
            ]
            if np.isinf(self.edges[place]):
                usual = self.known[:, place].mean(0) if self.table else profile[place]
                profile[place, QUANTILES:] = self._own(
                    place, profile[place, :QUANTILES], values, terms, usual[QUANTILES:]
                )
        return profile

    def _of_walk(
        self, place: int, values: np.ndarray, terms: np.ndarray, elapsed: np.ndarray
    ) -> np.ndarray:
        habits, rest = habits_of_walk(values, terms, elapsed)
        log = np.log(np.mean(rest**2) + 1e-12) / 2
        if self.table:
            usual = np.median(level_and_log_scale(self.known[:, place, :QUANTILES])[1])
            log += (usual - log).clip(-3, 3) * _FEWEST_VALUES / (len(rest) + 1)
        quantiles = values.mean() + np.exp(log) * NORMAL_SCORES
        return np.r_[quantiles, habits / np.exp(log), 1, dynamics_of(rest, self.window)]

    def _own(
        self,
        place: int,
        quantiles: np.ndarray,
        values: np.ndarray,
        terms: np.ndarray,
        usual: np.ndarray,
    ) -> np.ndarray:
        """Habits, scale and dynamics, each drawn towards the `usual` ones by a window's weight."""
        habits, (scale,), dynamics = np.split(usual, [-1 - DYNAMICS, -DYNAMICS])
        scores = self._scores(
            place, quantiles, values, np.random.default_rng(0).random(len(values))
        )
        penalty = np.diag([1e-6] + [self.window] * (terms.shape[1] - 1))
        excess = terms.T @ (scores - terms @ habits)
        habits = habits + np.linalg.solve(terms.T @ terms + penalty, excess)
        rest = scores - terms @ habits
        scale = np.sqrt((rest @ rest + self.window * scale**2) / (len(rest) + self.window))
        trust = len(rest) / (len(rest) + ENOUGH_WINDOWS * self.window * bool(self.table))
        return np.r_[habits, scale, dynamics + trust * (dynamics_of(rest, self.window) - dynamics)]

    def told(self, profiles: np.ndarray) -> np.ndarray:
        """(profile, feature * DYNAMICS), as static conditions of the network."""
        known = self.known[..., -DYNAMICS:]
        found = (profiles[..., -DYNAMICS:] - known.mean(0)) / (known.std(0) + _BY_CHANCE)
        return np.nan_to_num(found).reshape(len(profiles), -1).astype(np.float32)

    def _quantiles(self, place: int, values: np.ndarray) -> np.ndarray:
        quantiles = quantiles_of(values)
        lacking = 1 - len(values) / (ENOUGH_WINDOWS * self.window)
        if self.table and lacking > 0 and np.isinf(self.edges[place]):
            levels, logs = level_and_log_scale(self.known[:, place, :QUANTILES])
            level, log = level_and_log_scale(quantiles)
            variety = levels.var() / np.exp(2 * logs.mean()) + 4 * logs.var()
            doubt = lacking * self.window / (self.window + variety * len(values))
            scale = np.exp(log + doubt * (logs.mean() - log))
            shape = (quantiles - level) / np.exp(log)
            shape += (NORMAL_SCORES - shape) * lacking**2
            quantiles = level + doubt * np.clip(levels.mean() - level, -2 * scale, 2 * scale)
            quantiles = quantiles + scale * shape
        return from_edge(quantiles, self.edges[place])

    def drawn(self, static: np.ndarray, keys: np.ndarray, timeline: np.ndarray) -> np.ndarray:
        """A new profile for each row of conditions and key, from a Gaussian copula. Its mean is
        kriged from the conditions, and its covariance is that of the known series' errors."""
        entries = self._ranked[0]
        if self.factors:
            found = draw_factors(self.factors, static, keys)
            ranked = _are_ranked(self.known.shape[1:])
            found[:, ranked] = _at_scores(entries[:, ranked], found[:, ranked] / _RANKED_WEIGHT)
        else:
            sites, weights, errors = self._copula
            draws = keyed_normals(subkeys(torch.tensor(keys), seed_of("profile")), len(errors))
            scores = draws.double().numpy() @ errors / np.sqrt(len(errors))
            if sites.size:
                scores += np.tensordot(kernels(static[:, : sites.shape[1]], sites), weights, 2)
            found = _at_scores(entries, scores)
        profiles = from_offsets(found.reshape(len(keys), *self.known.shape[1:]))
        for place, edge in enumerate(self.edges):
            quantiles = from_edge(np.sort(profiles[:, place, :QUANTILES]), edge)
            if self.features[place] in self.walks:
                level, log = level_and_log_scale(quantiles)
                quantiles = level[:, None] + np.exp(log)[:, None] * NORMAL_SCORES
            profiles[:, place, :QUANTILES] = quantiles
        return profiles

    def in_crowds(self) -> "Profiles":
        """Without any one series' profile or conditions: only each entry's distribution, in means
        of crowds, and a factor model. That takes habits as they are, and the rest by rank."""
        entries, scores = self._ranked
        ranked, static = (
            _are_ranked(self.known.shape[1:]),
            np.reshape(self.static, (len(entries), -1)),
        )
        factors = fit_factors(
            np.where(ranked, _RANKED_WEIGHT * scores, entries), static, True, ~ranked
        )
        ordered = np.sort(entries, 0)
        ordered = crowd_means(ordered.clip(ordered[:CROWD][-1], ordered[-CROWD:][0]))
        table = from_offsets(ordered.reshape(-1, *self.known.shape[1:])).tolist()
        return replace(self, table=table, static=[], factors=factors)

    @cached_property
    def _ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """(series, entry) of those that new profiles are drawn from, and their normal scores."""
        entries = as_offsets(self.known[sampled(len(self.table))]).reshape(-1, self.known[0].size)
        return entries, ndtri((rankdata(entries, axis=0) - 0.5) / len(entries))

    @cached_property
    def _copula(self) -> tuple[np.ndarray, ...]:
        scores = self._ranked[1]
        sites = np.array(self.static).reshape(len(scores), -1)
        return sites, *(interpolate(sites, scores) if sites.size else (sites, scores))

    def _habits(self, rows: Rows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each feature, the rows' means and scales."""
        assert rows.profiles is not None
        return zip(
            self.means(rows).T, rows.profiles[..., -1 - DYNAMICS][rows.profile].T, strict=True
        )

    def means(self, rows: Rows) -> np.ndarray:
        """(row, feature): the normal scores that the habits predict."""
        assert rows.profiles is not None
        own = rows.profiles[..., QUANTILES : -1 - DYNAMICS].astype(np.float32)
        means = np.empty((len(rows.profile), len(self.features)), np.float32)
        for begin in range(0, len(means), _ROWS):
            part = slice(begin, begin + _ROWS)
            terms = habit_terms(rows.timeline[part], self.detailed)
            means[part] = np.einsum("rfw,rw->rf", own[rows.profile[part]], terms)
        return means


def _are_ranked(shape: tuple[int, ...]) -> np.ndarray:
    """(feature * entry,): all but the habits."""
    entry = np.arange(shape[1])
    return np.tile((entry < QUANTILES) | (entry >= entry[-1 - DYNAMICS]), shape[0])


def _at_scores(entries: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each entry's quantile at these normal scores."""
    ordered = np.sort(entries, 0)
    place = (ndtr(scores) * len(ordered) - 0.5).clip(0, len(ordered) - 1 - 1e-9)
    low, high = (np.take_along_axis(ordered, place.astype(int) + up, 0) for up in (0, 1))
    return low + place % 1 * (high - low)


def sampled(count: int) -> slice:
    """The series that new profiles are drawn from."""
    return slice(None, None, -(-count // MOST_SITES))
