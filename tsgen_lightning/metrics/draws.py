"""Generated windows, gathered from every rank with each window counted once."""

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.metrics.base import Collector


class Draws(Collector):
    """Keeps (window, draw, time, column) by key. `compute` must be called on every rank."""

    def __init__(self) -> None:
        super().__init__(("keys", "draws"))

    def update(self, keys: Tensor, draws: Tensor) -> None:
        self.keep("keys", keys)
        self.keep("draws", draws.double().nan_to_num(torch.nan, torch.nan, torch.nan))

    def compute(self) -> tuple[Tensor, Tensor]:
        """The distinct keys in order, and their draws."""
        keys, first = np.unique(self.kept("keys").numpy(), return_index=True)
        return torch.from_numpy(keys), self.kept("draws")[first]
