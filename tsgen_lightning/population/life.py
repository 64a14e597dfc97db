"""A series' life: how its values follow its age, and the time that it has left."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

_EVIDENT = 36
"""The squared t-value from which a bend is kept: far beyond the best of some hundred by chance."""
_NOTICEABLE = 0.02
"""The share of a feature's variance that its curve must explain."""
_LAGS = (1, 4, 16)
_MOST_BENDS, _MOST_ROWS = 12, 30_000
LIFE_WIDTH = 5
Group = tuple[int, bool] | None
"""The series in which a static indicator is on, or off. None stands for all."""
Curve = tuple[int, Group, int, list[float], list[float]]
"""The feature; its group; 0 for age or 1 for time left; and the knots with their levels."""


@dataclass(frozen=True)
class Life:
    """Piecewise linear curves are the mean, and the network is told the position in life."""

    shortest: int
    usual: int
    longest: int
    """Spans, from the first step to the last."""
    origin: int | None
    """The step at which every series begins, if there is one."""
    ends: bool
    """Whether the time that is left matters."""
    curves: list[Curve]
    by_date: bool = False
    """Whether the series share one life, which is the table's period, whenever each one begins."""

    def conditions(self, steps: np.ndarray, lives: np.ndarray) -> np.ndarray:
        """(..., LIFE_WIDTH), for the first and last step (..., 2) of each one's series: log age,
        log time left, the share of life, a wear that grows towards the end, and the length."""
        if self.by_date:
            lives = 0 * lives + self.origin + [0, self.longest]
        age = (steps - lives[..., 0]).clip(0, self.longest)
        left = (lives[..., 1] - steps if self.ends else self.longest - age).clip(0, self.longest)
        logs = 4 * np.log1p(np.stack([age, left], -1)) / np.log1p(self.longest) - 3
        share = 3 * age / (age + left).clip(1) - 1.5
        wear = 3 * np.exp(-4 * left / max(self.usual, 1)) - 1
        length = np.log(
            ((lives[..., 1] - lives[..., 0]).clip(self.shortest, self.longest) + 1)
            / (self.usual + 1)
        )
        rest = np.stack([share, wear, 2 * length * self.ends], -1)
        return np.concatenate([logs, rest], -1).astype(np.float32)

    def around(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """(series, 2): the lives that such stretches belong to. One that is shorter than any real
        life is taken as the beginning of a usual one."""
        born = first if self.origin is None else np.minimum(first, self.origin)
        return np.c_[born, np.where(last - born < self.shortest, born + self.usual, last)]

    def mean(
        self, conditions: np.ndarray, static: np.ndarray, series: np.ndarray, features: int
    ) -> np.ndarray:
        """(row, feature), for the rows' `conditions` and their series' encoded static ones."""
        times = np.rint(
            np.expm1((conditions[:, :2].astype(float) + 3) / 4 * np.log1p(self.longest))
        )
        mean = np.zeros((len(times), features), np.float32)
        for feature, group, side, knots, levels in self.curves:
            rows = slice(None) if group is None else members(group, static)[series]
            mean[rows, feature] += np.interp(times[rows, side], knots, levels)
        return mean


def members(group: Group, static: np.ndarray) -> np.ndarray:
    """(series,): whether each is in the group."""
    return np.ones(len(static), bool) if group is None else (static[:, group[0]] > 1) == group[1]


class Aged(NamedTuple):
    """Rows in the order of series and time."""

    series: np.ndarray
    times: np.ndarray
    """(row, side): the age and, if lives differ in length, the time left."""
    others: np.ndarray
    """(row, width): what else the values may follow."""


def fit_curves(
    features: np.ndarray, rows: Aged, groups: dict[Group, np.ndarray], crowd: int
) -> list[Curve]:
    """For each of the `groups` of rows in turn. Curves reach only as far as a
    `crowd` of series does. Features that are NaN throughout get none."""
    curves, features = [], features.astype(float)
    for group, inside in groups.items():
        series = rows.series[inside]
        some = np.flatnonzero(inside)[
            series * (5**0.5 - 1) / 2 % 1 <= _MOST_ROWS / max(len(series), 1)
        ]
        some = (some if len(some) else np.flatnonzero(inside))[: 4 * _MOST_ROWS]
        own = Aged(*(part[some] for part in rows))
        spans = np.sort(pd.Series(own.times[:, 0]).groupby(own.series).max())
        if len(spans) < crowd or spans[-crowd] < 2:
            continue
        search = _Search(own, spans[-crowd])
        for feature in np.flatnonzero((~np.isnan(features[some])).sum(0) > _EVIDENT):
            for side, knots, levels in search.curves(features[some, feature]):
                features[inside, feature] -= np.interp(rows.times[inside, side], knots, levels)
                curves.append((int(feature), group, side, knots.tolist(), levels.tolist()))
    return curves


class _Search:
    """Forward selection among ramps (side, knot, width), which are 0 from their knot on. The noise
    is taken as a first-order autoregression, so that a slow swing is no evidence."""

    def __init__(self, rows: Aged, reach: float) -> None:
        self.rows, self.reach = rows, reach
        knots = np.unique(np.r_[np.geomspace(1, reach, 24), np.linspace(1, reach, 16)].round())
        sides = range(rows.times.shape[1])
        self.ramps = np.array([(side, knot, knot) for side in sides for knot in knots])
        self.follows = np.flatnonzero(
            (np.diff(rows.series) == 0) & (np.diff(rows.times[:, 0]) == 1)
        )

    def curves(self, values: np.ndarray) -> list[tuple[int, np.ndarray, np.ndarray]]:
        before = self.follows[np.isfinite(values[self.follows] + values[self.follows + 1])]
        if len(before) < _EVIDENT or not np.nanvar(values):
            return []
        ramps = np.r_[self.ramps, self._jumps(values, before)]
        terms = _ramped(self.rows.times[:, ramps[:, 0].astype(int)], ramps)
        # The changes of an autoregression tell its memory, whatever smooth curve lies beneath.
        changes = np.where(np.diff(self.rows.series) == 0, np.diff(values), np.nan)
        memory = 1 + 2 * lagged_correlation(changes, self.rows.series[1:], 1)
        for _ in range(2):
            kept, weights = self._selected(values, terms, before, float(np.clip(memory, 0, 1)))
            if not kept:
                return []
            fitted = terms[:, kept] @ weights
            memory = lagged_correlation(values - fitted, self.rows.series, 1)
        # Slow swings beneath fast noise hardly show at a lag of one step.
        chance = 3 / np.sqrt(len(before))
        slow = (
            lagged_correlation(values - fitted, self.rows.series, lag) - chance for lag in _LAGS
        )
        memory = max(max(found, 0) ** (1 / lag) for found, lag in zip(slow, _LAGS, strict=True))
        if not self._selected(values, terms, before, min(memory, 1))[0]:
            return []
        if fitted.var() < _NOTICEABLE * np.nanvar(values):
            return []
        found = []
        for side in np.unique(ramps[kept, 0]):
            own = ramps[kept, 0] == side
            chosen = ramps[kept][own]
            knots = np.unique(np.r_[chosen[:, 1], chosen[:, 1] - chosen[:, 2]])
            levels = _ramped(knots[:, None], chosen) @ weights[own]
            usual = np.interp(self.rows.times[:, int(side)], knots, levels).mean()
            found.append((int(side), knots, levels - usual))
        return found

    def _jumps(self, values: np.ndarray, before: np.ndarray) -> np.ndarray:
        """Ramps of one step, at the ages with the most evident changes."""
        age = self.rows.times[before + 1, 0].astype(int)
        change = (
            np.bincount(age, values[before + 1] - values[before]) / np.bincount(age).clip(1) ** 0.5
        )
        ages = (-abs(change[: int(self.reach) + 1])).argsort()[:4]
        return np.c_[0 * ages, ages.clip(1), 0 * ages + 1]

    def _selected(
        self, values: np.ndarray, terms: np.ndarray, before: np.ndarray, memory: float
    ) -> tuple[list[int], np.ndarray]:
        table = np.c_[self.rows.others, terms, values]
        table = pd.DataFrame(table[before + 1] - memory * table[before])
        table = (table - table.groupby(self.rows.series[before]).transform("mean")).to_numpy()
        gram, skipped = table.T @ table, self.rows.others.shape[1]
        gram += np.diag(1e-9 * gram.diagonal() + 1e-12)
        left, kept = gram.copy(), list(range(skipped))
        for turn in range(skipped + _MOST_BENDS):
            best = turn
            if turn >= skipped:
                gains = left[-1, :-1] ** 2 / (abs(left.diagonal()) + 1e-7 * gram.diagonal())[:-1]
                best = int(gains.argmax())
                if gains[best] * len(table) <= _EVIDENT * (left[-1, -1] - gains[best]):
                    break
                kept.append(best)
            left -= np.outer(left[best], left[best]) / left[best, best]
        weights = np.linalg.lstsq(gram[np.ix_(kept, kept)], gram[kept, -1])[0]
        return [place - skipped for place in kept[skipped:]], weights[skipped:]


def lagged_correlation(values: np.ndarray, series: np.ndarray, lag: int) -> float:
    """Within series."""
    values = values - pd.Series(values).groupby(series).transform("mean").to_numpy()
    products = (values[lag:] * values[:-lag])[series[lag:] == series[:-lag]]
    products = products[~np.isnan(products)]
    return float(products.mean() / (np.nanmean(values**2) + 1e-12)) if len(products) else 0.0


def _ramped(times: np.ndarray, ramps: np.ndarray) -> np.ndarray:
    return ((ramps[:, 1] - times) / ramps[:, 2]).clip(0, 1)
