"""The gap in extreme quantiles."""

import torch
from torch import Tensor

from tsgen_lightning.metrics.base import Comparison
from tsgen_lightning.metrics.cells import quantiles, standardise

LEVELS = (0.005, 0.01, 0.02, 0.05, 0.95, 0.98, 0.99, 0.995)


def tail_gap(real: Tensor, generated: Tensor) -> Tensor:
    """Per feature, the mean gap between the quantiles at `LEVELS`, in real standard deviations."""
    levels = torch.tensor(LEVELS, dtype=torch.float64)
    usual, seen = (quantiles(part, levels) for part in standardise(real, generated))
    return (usual - seen).abs().mean(0)


class TailGap(Comparison):
    """`tail_gap`, averaged over features."""

    def parts(self) -> Tensor:
        return tail_gap(*self.sets())
