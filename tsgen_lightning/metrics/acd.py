"""The autocorrelation difference (ACD)."""

import torch
from torch import Tensor

from tsgen_lightning.metrics.base import Comparison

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
