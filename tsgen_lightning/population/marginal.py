"""One variable's distribution, cut into bins that a tree or a network can choose among."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from tsgen_lightning.population.protection import CROWD, common_range, owners

_MOST_MASSES, _KNOTS = 512, 64


@dataclass(frozen=True)
class Marginal:
    """A quantile function through (`shares`, `values`), which is flat along a point mass."""

    shares: list[float]
    values: list[float]
    edges: list[float]
    """The value at which each bin but the first begins."""

    def __len__(self) -> int:
        """The number of bins. That is also the code of a blank."""
        return len(self.edges) + 1

    @cached_property
    def borders(self) -> np.ndarray:
        """(bin + 1,): the share of values below each bin."""
        return np.r_[0, self.share_below(np.array(self.edges)), 1]

    def share_below(self, at: np.ndarray) -> np.ndarray:
        """Without a mass that lies exactly there."""
        return np.interp(-at, -np.array(self.values[::-1]), self.shares[::-1], right=0)

    @cached_property
    def scores(self) -> np.ndarray:
        """(bin + 1,): each bin's normal score, and 0 for a blank."""
        return np.r_[ndtri(((self.borders[:-1] + self.borders[1:]) / 2).clip(1e-6, 1 - 1e-6)), 0]

    def bins(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), len(self), np.searchsorted(self.edges, values, "right"))

    def drawn(self, bins: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        """A value in each bin."""
        low, high = (self.borders.take(bins + up, mode="clip") for up in (0, 1))
        found = np.interp(low + uniform * (high - low), self.shares, self.values)
        return np.where(bins == len(self), np.nan, found)


def of_labels(count: int) -> Marginal:
    """A bin for each label's number."""
    shares = (np.arange(1, 2 * count + 1) // 2 / count).tolist()
    return Marginal(
        shares, np.arange(count, dtype=float).repeat(2).tolist(), list(map(float, range(1, count)))
    )


def fit_marginal(values: np.ndarray, series: np.ndarray, bins: int, protected: bool) -> Marginal:
    """Values that recur are point masses; the rest is smooth, through means of several values.
    If `protected`, a mass or an end must be a crowd's."""
    seen = ~np.isnan(values)
    values, series = values[seen], series[seen]
    ends = common_range(values, series) if protected else (-np.inf, np.inf)
    if not len(values) or np.isnan(ends).any():
        return Marginal([0.0, 1.0], [0.0, 0.0], [])
    codes, distinct = pd.factorize(values, sort=True)
    counts = np.bincount(codes)
    recurs = owners(codes, series, len(distinct)) >= CROWD if protected else counts >= 2
    masses = np.sort((-counts * recurs).argsort(kind="stable")[: min(recurs.sum(), _MOST_MASSES)])
    rest = np.sort(values[~np.isin(codes, masses)]).clip(*ends)
    rest = rest[:0] if protected and len(masses) and len(rest) < CROWD else rest
    knots, below = _smooth(rest, CROWD if protected else 1, ends if protected else None)

    points = np.union1d(distinct[masses], knots)
    steps = np.zeros(len(points))
    steps[np.searchsorted(points, distinct[masses])] = counts[masses]
    upto = steps.cumsum() + (np.interp(points, knots, below) if len(knots) else 0)
    shares, points = np.c_[upto - steps, upto].ravel() / upto[-1], points.repeat(2)
    shares[0] = 0

    wanted = np.r_[np.linspace(0, 1, 3 * bins // 4), ndtr(np.linspace(-3.5, 3.5, bins // 4))]
    cuts = np.interp(wanted, shares, points)
    edges = np.union1d(cuts, np.nextafter(cuts[np.isin(cuts, distinct[masses])], np.inf))
    filled = np.unique(np.searchsorted(edges, distinct.clip(points[0], points[-1]), "right"))
    return Marginal(shares.tolist(), points.tolist(), edges[filled[1:] - 1].tolist())


def _smooth(
    ordered: np.ndarray, least: int, ends: tuple[float, float] | None
) -> tuple[np.ndarray, np.ndarray]:
    """Knots, each the mean of at `least` so many values, and how many lie below each. The outer
    ones go on to `ends`, or to the outermost values."""
    if not (count := len(ordered)):
        return ordered, ordered
    cuts = np.unique((ndtr(np.linspace(-4, 4, _KNOTS)) * (count // least)).astype(int)) * least
    cuts = np.r_[cuts[cuts <= max(count - least, 0)], count]
    means = np.add.reduceat(ordered, cuts[:-1]) / np.diff(cuts)
    low, high = ordered[0], ordered[-1]
    if ends is not None:
        reach = np.diff(means)[[0, -1]] / 2 if len(means) > 1 else np.full(2, np.ptp(ends) / 4)
        low, high = max(means[0] - reach[0], ends[0]), min(means[-1] + reach[1], ends[1])
    knots = np.maximum.accumulate(np.r_[low, means, high])
    return knots, np.r_[0, (cuts[:-1] + cuts[1:]) / 2, count]


def chosen(weights: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """An index for each row of `weights`, in proportion to them."""
    total = weights.cumsum(-1)
    return (total < uniform[..., None] * total[..., -1:]).sum(-1)
