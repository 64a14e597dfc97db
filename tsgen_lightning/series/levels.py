"""What a model knows of the time scales beyond its window, and of how series go together."""

import numpy as np
import torch
from torch import Tensor, nn

from tsgen_lightning.series.pyramid import LEVELS

BAND_OF_LEVEL = np.array([0, 1, 2, 2, 3, 3] + [4] * (LEVELS - 6))
"""Series share the levels of one band to the same degree."""
BANDS = BAND_OF_LEVEL[-1] + 1
MOST_FACTORS = 128


class SlowLevels(nn.Module):
    """Until it is fitted, it is white noise that no two series share."""

    variances: Tensor
    """(level, feature)"""
    mixing: Tensor
    """(feature, feature): how far a window's features follow each feature of the sketch."""
    center: Tensor
    """(1 + per-step condition, feature): the features' mean."""
    drift: Tensor
    """(feature,): a unit root's mean step."""
    loadings: Tensor
    """(band, feature, series, factor): of the named series or, without any, of every series."""

    def __init__(self, features: int, dynamic: int, named: int) -> None:
        super().__init__()
        series = max(named, 1)
        self.register_buffer("variances", torch.eye(LEVELS, 1).repeat(1, features))
        self.register_buffer("mixing", torch.eye(features))
        self.register_buffer("center", torch.zeros(1 + dynamic, features))
        self.register_buffer("drift", torch.zeros(features))
        self.register_buffer(
            "loadings", torch.zeros(BANDS, features, series, min(series, MOST_FACTORS))
        )

    def array(self, name: str) -> np.ndarray:
        return self.get_buffer(name).cpu().double().numpy()

    def assign(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            self.get_buffer(name).copy_(torch.from_numpy(array))
