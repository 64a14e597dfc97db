"""The marginal distribution difference (MDD)."""

import torch
from torch import Tensor

from tsgen_lightning.metrics.base import Comparison
from tsgen_lightning.metrics.cells import extent

BINS = 50


def marginal_difference(real: Tensor, generated: Tensor) -> Tensor:
    """Per feature, the mean gap in density over 50 bins at each step, from 0 to 2.

    The real range counts as [0, 1]. Generated values outside it fall into a bin on either side.
    """
    low, span = extent(real)

    def shares(windows: Tensor) -> Tensor:
        position = (windows - low) / span
        outside = (position > 1 + 1e-6).long() - (position < -1e-6).long()
        # The nudge keeps rounded readings that lie on an edge in one bin, however they are stored.
        inside = (position.nan_to_num() * BINS + 1e-3).clamp(0, BINS - 1).long()
        counts = torch.zeros(BINS + 2, *windows.shape[1:], dtype=torch.float64)
        counts.scatter_add_(0, inside + outside + 1, (~windows.isnan()).double())
        return counts / counts.sum(0)

    return (shares(real) - shares(generated)).abs().sum(0).nanmean(0)


class MarginalDifference(Comparison):
    """`marginal_difference`, averaged over features."""

    def parts(self) -> Tensor:
        return marginal_difference(*self.sets())
