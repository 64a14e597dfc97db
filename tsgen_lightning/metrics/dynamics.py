"""Scores of the movement: autocorrelation (ACD), texture, and drift beyond the window."""

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.metrics.collector import Comparison, NotScorable
from tsgen_lightning.metrics.missing import carried, share_gaps, standardise

LAGS = 64


def autocorrelation(windows: Tensor) -> Tensor:
    """(lag, feature) from lag 1: the mean autocorrelation of the windows that are not constant.

    Each window is centred on its own mean. Otherwise the level of a slow series would hide
    everything that happens inside a window.
    """
    time = windows.shape[1]
    centred = (windows - windows.nanmean(1, keepdim=True)).nan_to_num()
    power = torch.fft.rfft(centred, 2 * time, dim=1).abs().square()
    products = torch.fft.irfft(power, 2 * time, dim=1)[:, : min(time, LAGS + 1)]
    varies = products[:, :1] > 1e-20 * windows.square().nansum(1, keepdim=True)
    return (products[:, 1:] / products[:, :1]).where(varies, torch.nan).nanmean(0).nan_to_num()


def autocorrelation_difference(real: Tensor, generated: Tensor) -> Tensor:
    """Per feature, the Euclidean norm of the gap between autocorrelations at up to 64 lags."""
    return (autocorrelation(real) - autocorrelation(generated)).norm(dim=0)


class AutocorrelationDifference(Comparison):
    """`autocorrelation_difference`, averaged over features."""

    def parts(self) -> Tensor:
        return autocorrelation_difference(*self.sets())


def textures(real: Tensor, generated: Tensor) -> list[Tensor]:
    """For both sets, (window, summary, feature): summaries of the values, of the sizes of their
    changes, and of the bends in those."""
    described = []
    for windows in map(carried, share_gaps(*standardise(real, generated))):
        found = [windows.mean(1), windows.amin(1), windows[:, -1] - windows[:, 0]]
        for order in range(min(3, windows.shape[1])):
            series = windows.diff(n=order, dim=1).abs() if order else windows
            # NumPy sorts short rows several times as fast as torch finds their median.
            ordered = torch.from_numpy(np.sort(series.mT.contiguous().cpu().numpy())).to(series)
            middle = ordered[..., (series.shape[1] - 1) // 2]
            found += [ordered[..., -1], middle, series.std(1, correction=0)]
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
    drift too fast, and a series that cannot leave its start too slowly.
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
