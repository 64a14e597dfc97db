"""Which features give generated windows away: too smooth, too rough, too flat."""

import torch
from torch import Tensor

from tsgen_lightning.metrics.base import Comparison
from tsgen_lightning.metrics.cells import carried, share_gaps, standardise


def textures(real: Tensor, generated: Tensor) -> list[Tensor]:
    """For both sets, (window, summary, feature): summaries of the values, of the sizes of their
    changes, and of the bends in those."""
    described = []
    for windows in map(carried, share_gaps(*standardise(real, generated))):
        found = [windows.mean(1), windows.amin(1), windows[:, -1] - windows[:, 0]]
        for order in range(min(3, windows.shape[1])):
            series = windows.diff(n=order, dim=1).abs() if order else windows
            found += [series.amax(1), series.median(1).values, series.std(1, correction=0)]
        # Rounding hides how the numbers were stored, which is no property of the series.
        described.append(torch.stack(found, 1).double().round(decimals=5))
    return described


def texture_gap(real: Tensor, generated: Tensor) -> Tensor:
    """Per feature, |balanced accuracy - 0.5| of the best threshold on any one of its summaries:
    half the largest Kolmogorov-Smirnov distance."""
    sets = [part.permute(2, 1, 0).contiguous().sort().values for part in textures(real, generated)]
    # Just above each value, so that two values that rounding may have split count as one.
    thresholds = torch.cat(sets, 2) + 1.5e-5
    usual, seen = (torch.searchsorted(part, thresholds) / part.shape[2] for part in sets)
    return (usual - seen).abs().amax((1, 2)).double() / 2


class TextureGap(Comparison):
    """`texture_gap`, averaged over features."""

    def parts(self) -> Tensor:
        return texture_gap(*self.sets())
