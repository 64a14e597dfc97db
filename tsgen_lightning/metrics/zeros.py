"""The gap in the share of exact zeros: dry hours, darkness, no sales."""

from torch import Tensor

from tsgen_lightning.metrics.base import Comparison


def zero_share(windows: Tensor) -> Tensor:
    return (windows == 0).sum((0, 1)).double() / (~windows.isnan()).sum((0, 1))


def zero_gap(real: Tensor, generated: Tensor) -> Tensor:
    """Per feature, the absolute gap in the share of observed values that are exactly 0."""
    return (zero_share(real) - zero_share(generated)).abs()


class ZeroGap(Comparison):
    """`zero_gap`, averaged over features."""

    def parts(self) -> Tensor:
        return zero_gap(*self.sets())
