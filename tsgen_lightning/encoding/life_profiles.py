"""Each series' own course through its life: where it begins, and how far it wears.

    feature = mean curve + terms of life @ coefficients + residual

A profile is (feature, term). New ones come from a factor model, given attributes and length.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.population.factors import Factors, draw_factors, fit_factors, ridge_effects
from tsgen_lightning.population.life import LIFE_WIDTH, lagged_correlation
from tsgen_lightning.population.protection import CROWD

_TERMS = LIFE_WIDTH - 1
"""The conditions of life that change along it. The last is its length."""
_MOST_SERIES = 2000
_ROUNDS, _WIDER = 10, 4
"""The prior is this much wider than the series are, so that their profiles keep their variety."""
_DIFFERENT = 0.01
"""The variance between series' courses, in that around them, beyond what chance gives."""


@dataclass(frozen=True)
class LifeProfiles:
    features: list[int]
    first: int
    """Where the conditions of life begin in the timeline."""
    basis: list[list[float]]
    """Makes a constant and those conditions orthonormal over the training rows."""
    noise: list[float]
    """(feature,): the deviation around a series' course, enlarged for its memory. It is the unit
    of a profile."""
    precision: list[Any]
    """(feature, term, term): the inverse of the covariance between series."""
    table: list[Any]
    """Of the named series, or only a mean."""
    factors: Factors
    """Given the length and the static conditions."""

    @cached_property
    def known(self) -> np.ndarray:
        return np.array(self.table)

    def normalised(self, features: np.ndarray, rows: Rows) -> None:
        features[:, self.features] -= self.means(rows)

    def restored(self, features: np.ndarray, rows: Rows) -> None:
        features[:, self.features] += self.means(rows)

    def estimated(self, features: np.ndarray, timeline: np.ndarray) -> np.ndarray:
        """The posterior mean for one series' rows; NaN for a feature that it lacks."""
        grams, sums = self.evidence(features, timeline)
        found = np.linalg.solve(grams + self.precision, sums)[..., 0]
        return np.where(grams[:, 0, :1] > 0, found, np.nan)

    def evidence(self, features: np.ndarray, timeline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The two sides of one series' normal equations: (feature, term, term and 1)."""
        terms, values = self._terms(timeline), features[:, self.features] / self.noise
        products = terms[:, :, None] * terms[:, None]
        grams = np.einsum("rf,rst->fst", ~np.isnan(values), products, optimize=True)
        return grams, (np.nan_to_num(values).T @ terms)[..., None]

    def drawn(self, static: np.ndarray, keys: np.ndarray, timeline: np.ndarray) -> np.ndarray:
        """A new profile for each row of conditions, key, and any row of that series' timeline."""
        entries = draw_factors(self.factors, _conditions(static, timeline, self.first), keys)
        return entries.reshape(len(keys), *np.shape(self.precision)[:2])

    def _terms(self, timeline: np.ndarray) -> np.ndarray:
        conditions = timeline[:, self.first : self.first + _TERMS]
        return np.c_[np.ones(len(timeline)), conditions] @ np.array(self.basis)

    def means(self, rows: Rows) -> np.ndarray:
        """(row, feature): how far each one's course departs from the mean curve."""
        assert rows.profiles is not None
        course = np.zeros((len(rows.profile), len(self.features)))
        for term, own in zip(self._terms(rows.timeline).T, rows.profiles.T, strict=True):
            course += term[:, None] * own.T[rows.profile]
        return course * self.noise


def fit_life_profiles(
    features: np.ndarray,
    eligible: np.ndarray,
    rows: Rows,
    first: int,
    named: np.ndarray,
    protected: bool,
) -> tuple[LifeProfiles, np.ndarray] | None:
    """For the `eligible` features whose course differs between series, and each series' profile.
    `first` is where the conditions of life begin, and `named` are the series of the roster."""
    terms = np.c_[np.ones(len(features)), rows.timeline[:, first : first + _TERMS]]
    sizes, directions = np.linalg.eigh(terms.T @ terms / len(terms))
    basis = (directions / np.sqrt(sizes.clip(1e-12)))[:, sizes > 1e-6 * sizes.max()]
    bounds = np.searchsorted(rows.series, np.arange(len(rows.static) + 1))
    long = np.flatnonzero(np.diff(bounds) >= 4 * basis.shape[1])
    if len(long) < max(2, CROWD * protected, np.count_nonzero(np.diff(bounds)) / 2):
        return None
    some = long[:: -(-len(long) // _MOST_SERIES)]

    def estimated(profiles: LifeProfiles, chosen: np.ndarray) -> np.ndarray:
        parts = (slice(bounds[own], bounds[own + 1]) for own in chosen)
        return np.nan_to_num([profiles.estimated(features[p], rows.timeline[p]) for p in parts])

    places = np.flatnonzero(eligible)
    vague = [np.eye(basis.shape[1]).tolist()] * len(places)
    profiles = LifeProfiles(
        places.tolist(), first, basis.tolist(), [1.0] * len(places), vague, [], {}
    )
    table, inside = estimated(profiles, some), np.flatnonzero(np.isin(rows.series, some))
    part = rows._replace(
        step=rows.step[inside], series=rows.series[inside], timeline=rows.timeline[inside]
    )
    left = features[inside].copy()
    profiles.normalised(
        left, part._replace(profiles=table, profile=np.searchsorted(some, part.series))
    )
    noise = np.nan_to_num(np.nanstd(left[:, places], 0), nan=1).clip(1e-3)
    memory = np.clip([lagged_correlation(own, part.series, 1) for own in left.T[places]], 0, 0.95)
    noise *= np.sqrt((1 + memory) / (1 - memory))
    prior = (table**2).mean(0) / noise[:, None] ** 2
    chance = basis.shape[1] * len(some) / np.isfinite(left[:, places]).sum(0).clip(1)
    if not (kept := prior.sum(1) > _DIFFERENT + 1.5 * chance).any():
        return None
    profiles = replace(profiles, features=places[kept].tolist(), noise=noise[kept].tolist())
    parts = (slice(bounds[own], bounds[own + 1]) for own in some)
    grams, sums = zip(
        *(profiles.evidence(features[p], rows.timeline[p]) for p in parts), strict=True
    )
    precision = _precision(np.array(grams), np.array(sums), prior[kept])
    profiles = replace(profiles, precision=(precision / _WIDER).tolist())
    own = estimated(profiles, np.arange(len(rows.static)))
    conditions = _conditions(rows.static[some], rows.timeline[bounds[some]], first)
    table = own[named] if len(named) else own[some].mean(0, keepdims=True)
    factors = fit_factors(_completed(own[some]), conditions, protected)
    return replace(profiles, table=table.tolist(), factors=factors), own


def _precision(grams: np.ndarray, sums: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The likeliest for the series' `evidence`, by expectation-maximisation from the `variances`
    (feature, term). So where a series is blank, its course goes on as those of the others do."""
    precision = np.eye(grams.shape[-1]) / (variances[:, None] + 1e-9)
    for _ in range(_ROUNDS):
        doubt = np.linalg.inv(grams + precision)
        means = doubt @ sums
        precision = np.linalg.inv((means @ means.mT + doubt).mean(0))
    return precision


def _completed(table: np.ndarray) -> np.ndarray:
    """(series, entry) of (series, feature, term). Where a series lacks a feature, it gets the
    course that its other features predict. The mean course would loosen the ties between them."""
    completed, lacking = table.copy(), abs(table).sum(2) == 0
    for feature in np.flatnonzero(lacking.any(0) & ~lacking.all(0)):
        others, lacks = np.delete(table, feature, 1).reshape(len(table), -1), lacking[:, feature]
        effects = ridge_effects(others[~lacks], table[~lacks, feature])
        completed[lacks, feature] = effects[0] + others[lacks] @ effects[1:]
    return completed.reshape(len(table), -1)


def _conditions(static: np.ndarray, timeline: np.ndarray, first: int) -> np.ndarray:
    return np.c_[timeline[:, first + _TERMS], static]
