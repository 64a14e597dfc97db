"""Moves what was drawn for a gap towards what other series measured at the same time.

Kriging gives a mean, and the share of the variation that is left, by which the draw is scaled. That
would smear a category or a large point mass, so those follow one neighbour at a time instead, each
as often as its weight says.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
import torch
from scipy.signal import lfilter

from tsgen_lightning.encoding.codecs import QuantileTransform
from tsgen_lightning.encoding.paths import discrete_features
from tsgen_lightning.generation.guidance import anomalies
from tsgen_lightning.generation.plan import Plan
from tsgen_lightning.seeding import keyed_normals, seed_of, subkeys
from tsgen_lightning.series.levels import BAND_COUNT, BAND_OF_LEVEL
from tsgen_lightning.series.pyramid import CONSTANT, autocovariance, level_correlation, top_level
from tsgen_lightning.timeaxis.calendar import DAY_SECONDS
from tsgen_lightning.timeaxis.segments import Segments

_NEIGHBOURS = 10
_LEAST_CORRELATION = 0.15
"""A neighbour below it would explain a fiftieth of the variance."""
_RIDGE, _FAR = 0.03, 512
_EVIDENCE = 20
"""So many separate stretches of observed rows count as much as the model."""
_DAYS = 15
_BLUR = 0.5
"""Of what kriging leaves open: the noise on an amount that follows a neighbour's."""
_OFFSET_WINDOWS = 2
"""Over about so many on each side, a series' own offset from its neighbours is measured."""


class Neighbourhood:
    """`observed` has each segment's (row, feature), NaN where blank."""

    def __init__(self, plan: Plan, observed: list[np.ndarray], loadings: np.ndarray) -> None:
        self.plan, self.observed, self.loadings, spec = plan, observed, loadings, plan.spec
        self.informed = np.array([not np.isnan(rows).all() for rows in observed])
        self.unit_root, variances = np.array(spec.unit_root), plan.sketcher.variances
        first, second = autocovariance(variances, 2)
        self.memory = np.where(self.unit_root, 1 - 1e-9, (second / first).clip(1e-6, 1 - 1e-9))
        self.shares = cache(partial(_shares, variances, self.unit_root))
        self.discrete = discrete_features(spec)

    def follow(self, segment: int, state: np.ndarray, keys: torch.Tensor) -> None:
        """Change the drawn cells of the segment's (path, row, feature). `keys` are the paths'."""
        plan, blank = self.plan, np.isnan(self.observed[segment])
        near, correlation = self._nearest(segment)
        if not (len(near) and blank.any()):
            return
        first, length = plan.request.segments.first, len(blank)
        values, theirs = np.full((2, len(near), *blank.shape), np.nan, np.float32)
        for place, other in enumerate(near):
            lag, own = first[other] - first[segment], self.observed[other]
            rows = np.arange(max(0, lag), min(length, lag + len(own)))
            values[place, rows] = own[rows - lag]
            theirs[place, rows] = anomalies(plan, other, own)[rows - lag]
        ours, ranked = anomalies(plan, segment, state), plan.spec.features_of(QuantileTransform)
        if "hour" in plan.spec.calendar:
            self._without_own_days(ours, theirs, blank)
        for part in theirs, ours:
            part[..., self.unit_root] = np.diff(part[..., self.unit_root], axis=1, prepend=np.nan)
        whole = {f: part for part in self.discrete for f in range(part.start, part.stop)}
        for feature in np.flatnonzero(blank.any(0)).tolist():
            leader = whole[feature].start if feature in whole else feature
            reaches = _reaches(blank[:, feature])
            for reach in np.unique(reaches[blank[:, feature]]).tolist():
                shared = np.tensordot(self.shares(reach)[:, leader], correlation[:, leader], 1)
                weights, left = _kriged(shared, ~np.isnan(theirs[..., leader]))
                mean = (weights * np.nan_to_num(theirs[..., leader].T)).sum(1)
                own_rows = np.where(blank[:, leader], np.nan, ours[0, :, leader])
                factor, left = _as_observed(own_rows, mean, left, reach)
                drawn = state[..., feature]
                if feature in whole:
                    own = subkeys(keys, seed_of("neighbours", int(leader)))[:, None]
                    steps = torch.arange(length) + int(first[segment])
                    blur = _BLUR * left * ranked[feature]
                    weights *= min(factor, 1)
                    moved = self._taken(drawn, values[..., feature], weights, blur, own, steps)
                else:
                    moved = drawn + self._change(
                        feature, ours[..., feature], factor * mean, left, blank[:, feature]
                    )
                np.copyto(drawn, moved, where=blank[:, feature] & (reaches == reach))

    def _without_own_days(self, ours: np.ndarray, theirs: np.ndarray, blank: np.ndarray) -> None:
        """Where a series' own rows show its daily cycle, the neighbours' must not replace it."""
        day = max(1, round(DAY_SECONDS / (self.plan.spec.axis.seconds or DAY_SECONDS)))
        kriged = blank.any(0) & ~self.unit_root
        for part in self.discrete:
            kriged[part] = False
        own = _usual_day(np.where(blank, np.nan, ours[0])[:, kriged], day)
        if np.isnan(own).all():
            return
        ours[..., kriged] -= np.nan_to_num(own)
        for rows in theirs:
            rows[:, kriged] -= np.nan_to_num(_usual_day(rows[:, kriged], day)) * ~np.isnan(own)

    def _taken(
        self,
        drawn: np.ndarray,
        values: np.ndarray,
        weights: np.ndarray,
        blur: np.ndarray,
        keys: torch.Tensor,
        steps: torch.Tensor,
    ) -> np.ndarray:
        """(path, row): one of the neighbours' `values` at a time, or else what was `drawn`."""
        turns = subkeys(keys, steps // max(1, self.plan.spec.window // 12))
        chance = torch.special.ndtr(keyed_normals(turns, 1)).numpy()
        noise = keyed_normals(subkeys(turns, steps), 1)[..., 0].numpy()
        shares = weights.clip(0)
        shares *= (weights.sum(1).clip(0, 1) / shares.sum(1).clip(1e-9))[:, None]
        chosen = (chance >= shares.cumsum(1)).sum(2)
        taken = values[chosen.clip(max=len(values) - 1), range(len(steps))] + blur * noise
        return np.where(chosen < len(values), taken, drawn)

    def _change(
        self, feature: int, ours: np.ndarray, mean: np.ndarray, left: np.ndarray, blank: np.ndarray
    ) -> np.ndarray:
        """(path, row), which is 0 in observed rows and has no jump beside them."""
        informed, ours = left < 1, np.nan_to_num(ours)
        change = mean + (left - 1) * ours
        if self.unit_root[feature]:
            change = change.cumsum(1)
        else:
            seen, span = informed & ~blank, _OFFSET_WINDOWS * self.plan.spec.window
            terms = np.stack([(ours[0] - mean) * seen, seen])
            onwards, back = (lfilter([1], [1, 1 / span - 1], x) for x in (terms, terms[:, ::-1]))
            total, count = onwards + back[:, ::-1]
            change += (1 - left) * total / (count + span / 4)
        memory = self.memory[feature]
        change -= _extended(change, ~blank, memory)
        return _extended(change, informed | ~blank, memory)

    def _nearest(self, segment: int) -> tuple[np.ndarray, np.ndarray]:
        """The observed segments that go most with this one, and the correlations (band, feature,
        series, series) among it and them."""
        segments = self.plan.request.segments
        first, ends = segments.first, segments.first + segments.lengths
        overlapping = (first < ends[segment]) & (ends > first[segment]) & self.informed
        others = np.flatnonzero(overlapping & (segments.series != segments.series[segment]))

        def among(one: np.ndarray, other: np.ndarray) -> np.ndarray:
            own, theirs = (self.loadings[:, :, segments.series[part]] for part in (one, other))
            return own @ theirs.mT

        bands = among(np.array([segment]), others)[:, :, 0]
        strength = abs(np.einsum("bf,bfs->fs", self.shares(0), bands))
        best = (-strength.mean(0)).argsort(kind="stable")[:_NEIGHBOURS]
        chosen = np.r_[segment, others[best[strength.max(0)[best] > _LEAST_CORRELATION]]]
        return chosen[1:], among(chosen, chosen)


def _reaches(blank: np.ndarray) -> np.ndarray:
    """(row,): about how far the middle of its gap lies from an observed row, as a power of 2. It
    is 0 where there is none near enough to matter."""
    gap = np.diff(blank, prepend=False).cumsum()
    reach = 2 ** np.log2((np.bincount(gap)[gap] + 1) / 2).round().astype(int)
    return reach * ((reach <= _FAR) & ~blank.all())


def _shares(variances: np.ndarray, unit_root: np.ndarray, reach: int) -> np.ndarray:
    """(band, feature) of what is open at that `reach`. The ends of a short gap already tell the
    slow levels, which series share most."""
    shares = variances[:CONSTANT].copy()
    shares[:, unit_root] /= 4.0 ** np.arange(CONSTANT)[:, None]  # of their steps
    for level in range(top_level(variances) + 1 if reach else 0):
        near, far = level_correlation(level, 2 * reach + 1)[reach::reach]
        shares[level, ~unit_root] *= 1 - 2 * near**2 / (1 + far)
    return np.eye(BAND_COUNT)[BAND_OF_LEVEL[:CONSTANT]].T @ (shares / shares.sum(0))


def _kriged(correlation: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights (row, neighbour) for those that are `seen` (neighbour, row), and the share (row,) of
    the standard deviation that is left."""
    bits = np.arange(len(seen))
    codes, pattern = np.unique(2**bits @ seen, return_inverse=True)
    used = codes[:, None] >> bits & 1
    among = np.where(
        np.eye(len(seen)), 1 + _RIDGE, correlation[1:, 1:] * used[:, None] * used[..., None]
    )
    weights = np.linalg.solve(among, (correlation[0, 1:] * used)[..., None])[..., 0]
    return weights[pattern], np.sqrt((1 - weights @ correlation[0, 1:]).clip(0))[pattern]


def _usual_day(rows: np.ndarray, day: int) -> np.ndarray:
    """(row, feature): the daily cycle of the days around, or NaN where too few are observed."""
    table = pd.DataFrame(rows)
    swings = table - table.rolling(day, day * 3 // 4, center=True).mean()
    days = swings.groupby(table.index % day).rolling(_DAYS, _DAYS // 4, center=True).mean()
    return days.droplevel(0).sort_index().to_numpy(np.float32)


def _as_observed(
    ours: np.ndarray, mean: np.ndarray, left: np.ndarray, reach: int
) -> tuple[float, np.ndarray]:
    """A factor for the kriged `mean`, and what that leaves, by how well it bridges the series'
    observed rows at this `reach`. The shared noise behind them correlates more than the data."""
    if not reach:
        return 1.0, left
    rows = np.stack([ours, np.where(left < 1, mean, np.nan)])
    bends = rows[:, reach:-reach] - (rows[:, : -2 * reach] + rows[:, 2 * reach :]) / 2
    seen = ~np.isnan(bends).any(0)
    (own, both), (_, theirs) = bends[:, seen] @ bends[:, seen].T
    if not own * theirs:
        return 1.0, left
    trust, explained = seen.sum() / (seen.sum() + _EVIDENCE * reach), 1 - left**2
    slope = max(both, 0) / theirs
    share = slope * both / own / explained[reach:-reach][seen].mean()
    explained = (explained * (1 + trust * (share - 1))).clip(max=1)
    return 1 + trust * (slope - 1), np.sqrt(1 - explained)


def _extended(values: np.ndarray, known: np.ndarray, memory: float) -> np.ndarray:
    """(path, row), with the rows that are not `known` as an autoregression expects them."""
    whole = Segments.of_lengths(np.zeros(1, int), np.zeros(1, int), np.array([len(known)]))
    values = values.copy()
    whole.regress(values.T, ~known, memory)
    return values
