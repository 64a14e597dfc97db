"""Whether slow swings outlast the model's window, as a warm spell outlasts a day."""

import torch
from torch import Tensor

from tsgen_lightning.metrics.base import Comparison, NotScorable


def drift(stretches: Tensor, window: int) -> Tensor:
    """(lag, feature): how far the mean of a window moves, on average, in 1, 2, ... windows."""
    count = stretches.shape[1] // window
    if count < 2:
        raise NotScorable("no series is two windows long")
    means = stretches[:, : count * window].unflatten(1, (count, window)).nanmean(2)
    moves = [(means[:, lag:] - means[:, :-lag]).abs() for lag in range(1, max(count // 2, 1) + 1)]
    return torch.stack([move.nanmean((0, 1)) for move in moves])


def persistence_gap(real: Tensor, generated: Tensor, window: int) -> Tensor:
    """Per feature, the gap in `drift` as a share of the larger one, from 0 to 1.

    Both sets are (stretch, time, feature), several windows long. Windows drawn independently
    drift too fast, and a chain that cannot leave its start too slowly.
    """
    usual, seen = drift(real, window), drift(generated, window)
    return ((usual - seen).abs() / usual.maximum(seen).clamp(min=1e-12)).nanmean(0)


class PersistenceGap(Comparison):
    """`persistence_gap`, averaged over features."""

    def __init__(self, window: int, sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute)
        self.window = window

    def parts(self) -> Tensor:
        return persistence_gap(*self.sets(), self.window)
