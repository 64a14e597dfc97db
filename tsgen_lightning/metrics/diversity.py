"""Whether generated windows differ from each other as much as real ones do."""

import torch
from torch import Tensor

from tsgen_lightning.metrics.base import Comparison, NotScorable
from tsgen_lightning.metrics.cells import carried, share_gaps, standardise, thinned
from tsgen_lightning.metrics.places import apart, overlap


def diversity(
    real: Tensor, generated: Tensor, places: tuple[Tensor, Tensor] | None = None
) -> Tensor:
    """Mean distance from a window to the nearest separate one of its set, generated over real.

    A model that has collapsed onto a few windows, or onto the average, scores near 0.
    """
    count = min(len(real), len(generated), 1000)
    sets = share_gaps(*standardise(real, generated))
    distances = []
    for windows, where in zip(sets, places or apart(len(real), len(generated)), strict=True):
        kept = thinned(len(windows), count)
        points = carried(windows[kept]).flatten(1).double()
        shared = overlap(where[kept], where[kept], real.shape[1])
        nearest = torch.cdist(points, points).masked_fill(shared, torch.inf).amin(1)
        distances.append(nearest[nearest.isfinite()].mean())
    if not distances[0] > 1e-4 or distances[1].isnan():
        raise NotScorable("there are no two separate windows that differ")
    return distances[1] / distances[0]


class Diversity(Comparison):
    """`diversity`. 1 is best."""

    higher_is_better = None

    def parts(self) -> Tensor:
        return diversity(*self.sets(), self.places())[None]
