"""The noise that the series of one sample share. It is keyed by sample and time, so a series is
the same whichever others are drawn.

A named series has its own loadings on common factors. A new site takes them from the named ones
by kriging, and what that leaves open from random plane waves. Any other series has their mean.
"""

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor

from tsgen_lightning.seeding import keyed_normals, subkeys

_WAVES = 4
"""For each number. With fewer, distant sites would share the size of their noise."""
_OWN = 0.01
"""The share of a new site's variance that it has alone, even at another's place."""
_NEIGHBOURS = 24
"""The named sites that a new one is kriged from."""
_LONE_SPACING = 10.0
"""Kilometres, where no two named sites tell how far apart sites are."""


class Sharing:
    """For the series of a request.

    Args:
        loadings: `SlowLevels.loadings`.
        named: (series,): each one's place among the named series, or -1.
        points: (series, 3) and `sites` (named series, 3), in space; None without positions.
    """

    def __init__(
        self,
        loadings: np.ndarray,
        named: np.ndarray,
        points: np.ndarray | None,
        sites: np.ndarray | None,
    ) -> None:
        self.named, self.points = named, points
        self.known = np.concatenate([loadings, loadings.mean(2, keepdims=True)], 2)
        self.factors = [int(np.flatnonzero(b.any((0, 1))).max(initial=-1)) + 1 for b in loadings]
        self.kriging = None
        if points is not None and sites is not None and (named < 0).any():
            self.kriging = _Kriging(loadings, sites)
            self.points = points - sites.mean(0)
        self.is_active = any(self.factors) or self.kriging is not None
        self._last: tuple[bytes, Tensor] = b"", torch.empty(0)

    def loadings(self, series: np.ndarray) -> Tensor:
        """(band, feature, series, factor)"""
        if self._last[0] != series.tobytes():
            found, new = self.known[:, :, self.named[series]], self.named[series] < 0
            if self.kriging is not None and self.points is not None and new.any():
                found[:, :, new] = self.kriging.loadings(self.points[series[new]])
            self._last = series.tobytes(), torch.from_numpy(found).float()
        return self._last[1]

    def white(
        self, own: Tensor, band: int, series: np.ndarray, keys: Tensor, group: np.ndarray
    ) -> Tensor:
        """Standard normal (path, knot, feature), from the paths' `own`. The paths of each `group`
        are of one sample and time, and share a row of the `keys` (group, knot)."""
        present, series = np.unique(series, return_inverse=True)
        rank, features = self.factors[band], own.shape[2]
        loadings = self.loadings(present)[band, :, :, :rank]
        left = (1 - loadings.square().sum(-1)).clamp(min=0).sqrt().T[series, None]
        new = np.flatnonzero(self.named[present[series]] < 0)
        if self.kriging is not None and self.points is not None and len(new):
            points = torch.from_numpy(self.points[present[series[new]]]).float()
            waves = _waves(subkeys(keys, 1), group[new], points, self.kriging.reach[band])
            own[new] = own[new] * _OWN**0.5 + waves * (1 - _OWN) ** 0.5
        own *= left
        if rank:
            factors = keyed_normals(keys, features * rank).unflatten(-1, (features, rank))
            if len(keys) * len(present) <= 4 * len(series):
                own += torch.einsum("gkfr,fsr->gskf", factors, loadings)[group, series]
            else:
                own += torch.einsum("pkfr,fpr->pkf", factors[group], loadings[:, series])
        return own


def _waves(keys: Tensor, group: np.ndarray, points: Tensor, reach: Tensor) -> Tensor:
    """(path, knot, feature): standard normal at each point, and correlated as exp(-distance /
    reach) over many knots, since each knot has waves of its own, with Cauchy wave numbers."""
    draws = keyed_normals(keys, 6 * _WAVES * len(reach)).unflatten(-1, (6, _WAVES, -1))
    numbers = draws[:, :, :3] / (draws[:, :, 3:4].abs() * reach)
    height, shift = draws[:, :, 4].hypot(draws[:, :, 5]), draws[:, :, 4].atan2(draws[:, :, 5])
    phase = shift[group]
    for axis in range(3):
        phase.addcmul_(numbers[:, :, axis][group], points[:, axis, None, None, None])
    return (phase.cos_() * height[group]).sum(2) / _WAVES**0.5


class _Kriging:
    """Correlation falls with distance as share * exp(-distance / range), and the rest of it at
    once. Each band and feature has the share and range that fit the named sites best."""

    def __init__(self, loadings: np.ndarray, sites: np.ndarray) -> None:
        self.known, self.sites = loadings, sites - sites.mean(0)
        self.distance = cdist(sites, sites)
        nearest = np.where(self.distance > 0, self.distance, np.inf).min(1)
        self.spacing = float(np.median(nearest)) if np.isfinite(nearest).all() else _LONE_SPACING
        some = slice(None, None, 1 + len(sites) // 200)
        pairs = np.triu_indices(len(sites[some]), 1)
        correlation = (loadings[:, :, some] @ loadings[:, :, some].mT)[..., *pairs]
        ranges = self.spacing * np.geomspace(0.25, 1000, 40)
        shapes = np.exp(-self.distance[some, some][pairs][:, None] / ranges)
        products, squares = correlation @ shapes, (shapes**2).sum(0) + 1e-12
        shares = (products / squares).clip(0, 1)
        best = (shares * (2 * products - shares * squares)).argmax(-1)
        self.share = np.take_along_axis(shares, best[..., None], -1)[..., 0]
        self.range = ranges[best]
        # What kriging leaves open reaches less than halfway to the next named site.
        reach = 1 / (1 / self.range + (2.5 + 10 * (1 - self.share)) / self.spacing)
        self.reach = torch.from_numpy(reach).float()

    def loadings(self, points: np.ndarray) -> np.ndarray:
        found = []
        for distance in cdist(points, self.sites):
            near = distance.argsort(kind="stable")[:_NEIGHBOURS]
            among = self._correlation(self.distance[np.ix_(near, near)]) + _OWN * np.eye(len(near))
            weights = np.linalg.solve(among, self._correlation(distance[near, None]))
            found.append(weights.mT @ self.known[:, :, near])
        loadings = np.concatenate(found, 2)
        return loadings / np.linalg.norm(loadings, axis=-1, keepdims=True).clip(1)

    def _correlation(self, distance: np.ndarray) -> np.ndarray:
        share, reach = self.share[..., None, None], self.range[..., None, None]
        return share * np.exp(-distance / reach) + (1 - share) * np.exp(
            -10 * distance / self.spacing
        )
