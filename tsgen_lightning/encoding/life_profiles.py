"""Each series' own course through its life: where it begins, and how far it wears.

    feature = mean curve + terms of life @ coefficients + residual

A profile is (feature, term). New ones come from a factor model, given attributes and length.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.special import ndtr

from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.population.life import LIFE_WIDTH
from tsgen_lightning.population.marginal import fit_marginal
from tsgen_lightning.population.protection import CROWD
from tsgen_lightning.seeding import keyed_normals, seed_of, subkeys

_TERMS = LIFE_WIDTH - 1
"""The conditions of life that change along it. The last is its length."""
_MOST_SERIES, _MOST_FACTORS = 2000, 24
_DIFFERENT = 0.05
"""The variance between series' courses, in that around them, beyond what chance gives."""


@dataclass(frozen=True)
class LifeProfiles:
    features: list[int]
    first: int
    """Where the conditions of life begin in the timeline."""
    basis: list[list[float]]
    """Makes a constant and those conditions orthonormal over the training rows."""
    noise: list[float]
    """(feature,): the deviation around a series' course, which is the unit of its profile."""
    prior: list[list[float]]
    """(feature, term): the variance between series."""
    table: list[Any]
    """Of the named series, or only a mean."""
    effects: list[list[float]]
    """(2 + static width, entry): of a constant, the length and the static conditions."""
    loadings: list[list[float]]
    factors: list[dict[str, Any]]
    """(factor, entry), and each factor's quantile function."""
    rest: list[float]
    """(entry,): the deviation that the factors leave."""

    @cached_property
    def known(self) -> np.ndarray:
        return np.array(self.table)

    def normalised(self, features: np.ndarray, rows: Rows) -> None:
        features[:, self.features] -= self._course(rows)

    def restored(self, features: np.ndarray, rows: Rows) -> None:
        features[:, self.features] += self._course(rows)

    def estimated(self, features: np.ndarray, timeline: np.ndarray) -> np.ndarray:
        """The posterior mean for one series' rows; NaN for a feature that it lacks."""
        terms, values = self._terms(timeline), features[:, self.features] / self.noise
        seen = ~np.isnan(values)
        grams = np.einsum("rf,rst->fst", seen, terms[:, :, None] * terms[:, None], optimize=True)
        grams += np.eye(terms.shape[1]) / np.array(self.prior)[:, None]
        found = np.linalg.solve(grams, (np.nan_to_num(values).T @ terms)[..., None])[..., 0]
        return np.where(seen.any(0)[:, None], found, np.nan)

    def drawn(self, static: np.ndarray, keys: np.ndarray, timeline: np.ndarray) -> np.ndarray:
        """A new profile for each row of conditions, key, and any row of that series' timeline."""
        count, keys_ = len(self.factors), subkeys(torch.tensor(keys), seed_of("profile"))
        draws = keyed_normals(keys_, count + len(self.rest)).double().numpy()
        entries = self._design(static, timeline)[:, : len(self.effects)] @ np.array(self.effects)
        for stored, loading, own in zip(self.factors, self.loadings, draws.T, strict=False):
            entries += np.interp(ndtr(own), stored["shares"], stored["values"])[:, None] * loading
        return (entries + draws[:, count:] * self.rest).reshape(len(keys), *np.shape(self.prior))

    def _terms(self, timeline: np.ndarray) -> np.ndarray:
        conditions = timeline[:, self.first : self.first + _TERMS]
        return np.c_[np.ones(len(timeline)), conditions] @ np.array(self.basis)

    def _design(self, static: np.ndarray, timeline: np.ndarray) -> np.ndarray:
        return np.c_[np.ones(len(static)), timeline[:, self.first + _TERMS], static]

    def _course(self, rows: Rows) -> np.ndarray:
        assert rows.profiles is not None
        course = np.zeros((len(rows.step), len(self.features)))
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
    vague = np.ones((len(places), basis.shape[1])).tolist()
    profiles = LifeProfiles(
        places.tolist(), first, basis.tolist(), [1.0] * len(places), vague, *5 * [[]]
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
    prior = (table**2).mean(0) / noise[:, None] ** 2
    chance = basis.shape[1] * len(some) / np.isfinite(left[:, places]).sum(0).clip(1)
    if not (kept := prior.sum(1) > _DIFFERENT + 1.5 * chance).any():
        return None
    profiles = replace(
        profiles,
        features=places[kept].tolist(),
        noise=noise[kept].tolist(),
        prior=(4 * prior[kept] + 1e-9).tolist(),
    )
    own = estimated(profiles, np.arange(len(rows.static)))
    design = profiles._design(rows.static[some], rows.timeline[bounds[some]])  # noqa: SLF001
    table = own[named] if len(named) else own[some].mean(0, keepdims=True)
    found = _factor_model(own[some].reshape(len(some), -1), design, protected)
    return replace(profiles, table=table.tolist(), **found), own


def _factor_model(entries: np.ndarray, design: np.ndarray, protected: bool) -> dict[str, Any]:
    """There is a factor for each crowd of series at most, so none is one series' own."""
    centre = np.r_[0, design[:, 1:].mean(0)]
    design = design - centre
    ridge = np.diag(np.r_[1e-9, CROWD * design[:, 1:].var(0) + 1e-3])
    effects = np.linalg.solve(design.T @ design + ridge, design.T @ entries)
    entries = entries - design @ effects
    effects[0] -= centre @ effects
    count = min(_MOST_FACTORS, len(entries) // (CROWD if protected else 1))
    loadings = np.linalg.svd(entries, full_matrices=False)[2][:count]
    scores, series = entries @ loadings.T, np.arange(len(entries))
    factors, even = [], (series + 0.5) / len(series)
    for own in scores.T:
        found = fit_marginal(own, series, 4, protected)
        # Without its extremes, a factor would vary too little.
        kept = np.interp(even, found.shares, found.values)
        values = (found.values - kept.mean()) * min(own.std() / (kept.std() + 1e-12), 1.5)
        factors.append({"shares": found.shares, "values": values.tolist()})
    return {
        "effects": effects.tolist(),
        "loadings": loadings.tolist(),
        "factors": factors,
        "rest": (entries - scores @ loadings).std(0).tolist(),
    }
