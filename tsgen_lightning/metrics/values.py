"""Scores of the values, whatever their order: distribution (MDD), tails, zeros, correlation."""

import torch
from torch import Tensor

from tsgen_lightning.metrics.collector import Comparison, NotScorable
from tsgen_lightning.metrics.missing import extent, quantiles, standardise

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


def zero_share(windows: Tensor) -> Tensor:
    return (windows == 0).sum((0, 1)).double() / (~windows.isnan()).sum((0, 1))


def zero_gap(real: Tensor, generated: Tensor) -> Tensor:
    """Per feature, the absolute gap in the share of observed values that are exactly 0."""
    return (zero_share(real) - zero_share(generated)).abs()


class ZeroGap(Comparison):
    """`zero_gap`, averaged over features."""

    def parts(self) -> Tensor:
        return zero_gap(*self.sets())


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
