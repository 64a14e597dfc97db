"""The gap in correlation between features."""

import torch
from torch import Tensor

from tsgen_lightning.metrics.base import Comparison, NotScorable
from tsgen_lightning.metrics.cells import standardise


def correlations(windows: Tensor) -> Tensor:
    """(feature, feature): Pearson correlations on the rows that have both; 0 for a constant."""
    rows = standardise(windows, windows)[0].flatten(0, 1)
    present, rows = (~rows.isnan()).to(rows.dtype), rows.nan_to_num()
    count = present.T @ present
    mean = rows.T @ present / count
    variance = (rows.square().T @ present / count - mean.square()).clamp(min=1e-9)
    return ((rows.T @ rows / count - mean * mean.T) / (variance * variance.T).sqrt()).clamp(-1, 1)


def correlation_gap(real: Tensor, generated: Tensor) -> Tensor:
    """Per feature, the mean absolute gap in its correlations with the other features."""
    if real.shape[2] < 2:
        raise NotScorable("there is only one column")
    gaps = (correlations(real) - correlations(generated)).abs()
    return gaps.fill_diagonal_(torch.nan).nanmean(1)


class CorrelationGap(Comparison):
    """`correlation_gap`, averaged over features."""

    def parts(self) -> Tensor:
        return correlation_gap(*self.sets())
