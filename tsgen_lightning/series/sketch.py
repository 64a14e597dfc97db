"""The sketch: a Gaussian series with the data's memory, from which every window takes its noise.

Whitened by its own covariance, any one window of the sketch is plain white noise, so the model
draws that window exactly as it would draw one alone. But the noise of two windows is correlated,
and since the sampler is deterministic, so are the windows.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.memory import recalled
from tsgen_lightning.seeding import keyed_normals, subkeys
from tsgen_lightning.series.levels import BAND_OF_LEVEL, SlowLevels
from tsgen_lightning.series.pyramid import (
    CONSTANT,
    DEPTH,
    autocovariance,
    level_correlation,
    superpose,
)
from tsgen_lightning.series.seasonal import draw_seasonal, seasonal_autocovariance
from tsgen_lightning.series.sharing import Sharing

_LEAST = 0.05
_APART = 5
"""Standard deviations of the sketch."""
_KEPT_CELLS = 2**23
"""Of the whitening matrices that are kept for masks that recur."""


class Sketcher:
    """`keys` (series,) decide each series' own noise, and `shared_key` what they share. `named` is
    each one's place among the named series, or -1."""

    def __init__(
        self,
        levels: SlowLevels,
        unit_root: list[bool],
        window: int,
        named: np.ndarray,
        keys: Tensor,
        shared_key: int,
        sharing: Sharing | None,
    ) -> None:
        self.variances, self.mixing = levels.array("variances"), levels.array("mixing")
        self.center, self.drift = levels.array("center"), levels.array("drift")
        self.keys, self.shared_key = keys, torch.tensor(shared_key)
        self.sharing, self.named, self._constants = sharing, named, levels.constants.cpu()
        lags = abs(np.arange(window) - np.arange(window)[:, None])
        self.period, seasonal = int(levels.period), levels.array("seasonal")
        self.seasonal = seasonal[:, : np.flatnonzero(seasonal.any((0, 2))).max(initial=-1) + 1]
        by_lag = autocovariance(self.variances, window)
        by_lag += seasonal_autocovariance(seasonal, self.period, window)
        covariance = torch.from_numpy(by_lag[lags])
        # Each window takes a unit root at a level of its own. At one level throughout, a path would
        # repeat what the real series did when it was there.
        self._levels = _APART * covariance[0, 0].sqrt() * torch.tensor(unit_root)
        # A plain inverse is not symmetric enough for a smooth walk, and has negative eigenvalues.
        root = torch.linalg.cholesky((covariance + self._levels**2).permute(2, 0, 1))
        self._precision = torch.cholesky_inverse(root)
        self._whitening: dict[bytes, tuple[Tensor, ...]] = {}
        blends = levels.array("blends")
        blended = np.flatnonzero((blends != np.eye(len(unit_root))).any((1, 2))).tolist()
        self._blends = {level: torch.from_numpy(blends[level]).float() for level in blended}
        across = np.zeros_like(self.mixing)
        for level in blended:
            scaled = np.sqrt(self.variances[level, :, None]) * blends[level]
            across += scaled @ scaled.T * level_correlation(level, window)[lags].mean()
        self._blended = torch.from_numpy(across).fill_diagonal_(0)

    def draw(
        self, series: np.ndarray, sample: np.ndarray, first: np.ndarray, length: int
    ) -> np.ndarray:
        """(path, length, feature), from the steps `first`."""
        own = subkeys(self.keys[series], torch.from_numpy(sample))[:, None]
        _, leaders, group = np.unique(
            np.c_[sample, first], axis=0, return_index=True, return_inverse=True
        )
        shared = subkeys(self.shared_key, torch.from_numpy(sample[leaders]))[:, None]

        def correlated(branch: int, level: int, knots: Tensor) -> Tensor:
            noise = keyed_normals(subkeys(subkeys(own, branch), knots), len(self.drift))
            if self.sharing is None or level >= CONSTANT:
                return noise
            keys = subkeys(subkeys(shared, branch), knots[leaders])
            return self.sharing.white(noise, BAND_OF_LEVEL[level], series, keys, group)

        def white(level: int, knots: Tensor) -> Tensor:
            noise = correlated(level, level, knots)
            if level == CONSTANT:
                named = self.named[series]
                noise[named >= 0, 0] = self._constants[named[named >= 0]]
            return noise @ self._blends[level].T if level in self._blends else noise

        def amplitudes(level: int, knots: Tensor) -> Tensor:
            return correlated(DEPTH + level, level + self.period.bit_length() - 1, knots)

        where = torch.from_numpy(first), length
        sketch = superpose(self.variances, white, *where)
        if self.seasonal.size:
            sketch += draw_seasonal(self.seasonal, self.period, amplitudes, *where)
        return sketch.numpy()

    def noise(self, sketch: np.ndarray, known: np.ndarray, keys: Tensor) -> Tensor:
        """White noise for the cells of windows (window, time, feature) that are not `known`: what
        the sketch's known cells do not predict of them. With the precision Q, that is
        (Q_uu)^(-1/2) (Q g)_u, whose symmetric root keeps each step's noise at that step."""
        changes = np.flatnonzero((known[1:] != known[:-1]).any((1, 2))) + 1
        levels = keyed_normals(keys, len(self._levels))[:, None] * self._levels
        parts = (torch.from_numpy(sketch) + levels).tensor_split(changes.tolist())
        whitened, most = [], max(4, _KEPT_CELLS // self._precision.numel())
        for begin, part in zip([0, *changes], parts, strict=True):
            make = partial(self._whitening_for, known[begin])
            matrix, level, across = recalled(self._whitening, known[begin].tobytes(), make, most)
            white = torch.einsum("fst,wtf->wsf", matrix, part)
            whitened.append(white + ((white * level).sum(1) @ across)[:, None] * level)
        return torch.cat(whitened).float()

    def _whitening_for(self, known: np.ndarray) -> tuple[Tensor, ...]:
        """The matrices (feature, time, time). Blended levels correlate the features' noise in one
        direction (time, feature), so that follows, and what must be added to undo it."""
        unknown = torch.from_numpy(~known.T).double()
        rows = self._precision * unknown[:, :, None]
        among = rows * unknown[:, None] + torch.diag_embed(1 - unknown)
        matrix = _inverse_root(among) @ rows
        sizes, identity = matrix.sum(2).norm(dim=1), torch.eye(len(matrix))
        across = _inverse_root(identity + self._blended * sizes * sizes[:, None], _LEAST)
        return matrix, matrix.sum(2).T / sizes.clamp(min=1e-12), across - identity


def _inverse_root(matrix: Tensor, least: float = 0.0) -> Tensor:
    values, vectors = torch.linalg.eigh(matrix)
    return vectors * values.clamp(min=least).rsqrt()[..., None, :] @ vectors.mT
