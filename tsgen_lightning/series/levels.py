"""What a model knows of the time scales beyond its window, and of how series go together."""

import numpy as np
import torch
from torch import Tensor, nn

from tsgen_lightning.series.pyramid import DEPTH

BAND_OF_LEVEL = np.array([0, 1, 2, 2, 3, 3] + [4] * (DEPTH - 6))
"""Series share the levels of one band to the same degree."""
BAND_COUNT = BAND_OF_LEVEL[-1] + 1
MOST_FACTORS, MOST_HARMONICS = 128, 11
_RIDGE = 0.05


class SlowLevels(nn.Module):
    """Until it is fitted, it is white noise that no two series share."""

    variances: Tensor
    """(level, feature)"""
    period: Tensor
    """The steps in the shortest cycle."""
    seasonal: Tensor
    """(level, harmonic, feature): the variances of that cycle's amplitudes."""
    mixing: Tensor
    """(feature, feature): how far a window's features follow each feature of the sketch."""
    blends: Tensor
    """(level, feature, feature): each level's noise is blended by this, from `against_mixing`."""
    center: Tensor
    """(series, 1 + per-step condition, feature): the mean of each named series, then of all."""
    constants: Tensor
    """(named series, feature): the noise of each one's constant level."""
    chained: Tensor
    """Whether each window must continue the one before, since anchors would not agree."""
    drift: Tensor
    """(feature,): a unit root's mean step."""
    loadings: Tensor
    """(band, feature, series, factor): of the named series or, without any, of every series."""

    def __init__(self, features: int, dynamic: int, named: int) -> None:
        super().__init__()
        series = max(named, 1)
        self.register_buffer("variances", torch.eye(DEPTH, 1).repeat(1, features))
        self.register_buffer("period", torch.tensor(1))
        self.register_buffer("seasonal", torch.zeros(DEPTH, MOST_HARMONICS, features))
        self.register_buffer("mixing", torch.eye(features))
        self.register_buffer("blends", torch.eye(features).repeat(DEPTH, 1, 1))
        self.register_buffer("center", torch.zeros(named + 1, 1 + dynamic, features))
        self.register_buffer("constants", torch.zeros(named, features))
        self.register_buffer("chained", torch.tensor(False))
        self.register_buffer("drift", torch.zeros(features))
        self.register_buffer(
            "loadings", torch.zeros(BAND_COUNT, features, series, min(series, MOST_FACTORS))
        )

    def array(self, name: str) -> np.ndarray:
        return self.get_buffer(name).cpu().double().numpy()

    def assign(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            self.get_buffer(name).copy_(torch.from_numpy(array))


def against_mixing(
    variances: np.ndarray, root: np.ndarray, sizes: np.ndarray, slow: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Variances and blends that give the features their `variances` after the mixing. Otherwise
    rain would inherit the slow drift of a thermometer.

    Args:
        root: (feature, feature): the mixing, for features in units of their `sizes`.
        slow: (level, feature): where that mixing holds.
    """
    identity, found = np.eye(len(root)), variances.copy()
    blends = np.tile(identity, (DEPTH, 1, 1))
    inverse = np.linalg.solve(root.T @ root + _RIDGE * identity, root.T)
    for level in np.flatnonzero((variances * slow).any(1)):
        own = np.sqrt(variances[level]) / sizes * slow[level]
        matrix = np.diag(own) + inverse @ (own[:, None] * root - root * own)
        norms = np.linalg.norm(matrix, axis=1) * slow[level]
        blends[level, norms > 0] = matrix[norms > 0] / norms[norms > 0, None]
        found[level, norms > 0] = (norms * sizes)[norms > 0] ** 2
    return found, blends
