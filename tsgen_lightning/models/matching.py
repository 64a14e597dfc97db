"""Give fresh windows the tails of the data.

A small network draws too few extremes: too few spikes, and too few windows that are very calm or
very rough. So after training, windows are drawn for the conditions of real ones, and each feature
gets two increasing maps that carry their quantiles onto the real ones.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor, nn

from tsgen_lightning.batch import Batch
from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.tables.codecs import Continuous, Ranked
from tsgen_lightning.tables.column import features_of_kind

_REACH = 8.0
_GRID = np.linspace(-_REACH, _REACH, 513)
"""Where a map is tabulated. Beyond, it goes on with slope 1."""
_COARSE, _FINE = ndtr(np.linspace(-3, 3, 13)), ndtr(np.linspace(-3.5, 3.5, 281))
_FEWEST = 300
"""Windows that do not overlap. The quantiles of fewer are too uncertain to aim at."""
_CELLS = 2**22
_PARTS = 8


def _swings(windows: Tensor) -> Tensor:
    return windows - windows.mean(1, keepdim=True)


def _jitter(windows: Tensor) -> Tensor:
    """What an average with the two neighbours takes away."""
    return nn.functional.pad(windows.diff(2, 1) / -4, (0, 0, 1, 1))


_BANDS = (_swings, _jitter)


class Matching(nn.Module):
    """Maps for the size of each band of a window, and then for its values. Each is a table of
    what to add."""

    to_sizes: Tensor
    to_values: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("to_sizes", torch.zeros(len(_BANDS), features, len(_GRID)))
        self.register_buffer("to_values", torch.zeros(features, len(_GRID)))

    def forward(self, windows: Tensor) -> Tensor:
        windows = self._resized(windows, len(_BANDS))
        return windows + _look_up(self.to_values, windows)

    def _resized(self, windows: Tensor, bands: int) -> Tensor:
        for band, table in zip(_BANDS[:bands], self.to_sizes, strict=False):
            part = band(windows)
            windows = windows.addcmul(_look_up(table, _size(part)).expm1(), part)
        return windows

    def fit(self, draw: Callable[[Batch], Tensor], windows: Windows) -> None:
        """`draw` gives fresh windows for a batch's conditions, and may apply this module."""
        spec, device = windows.spec, self.to_values.device
        self.to_sizes.zero_()
        self.to_values.zero_()
        # A map would pull apart features that move as one.
        free = np.isin(range(spec.shape.features), [g[0] for g in spec.groups if len(g) == 1])
        smooth, ranked = (free & features_of_kind(spec.columns, k) for k in (Continuous, Ranked))
        if spec.rows < _FEWEST * spec.window or not (smooth | ranked).any():
            return
        count = int(np.clip(_CELLS // (spec.window * spec.shape.features), 512, 8192))
        chosen = np.random.default_rng(0).permutation(np.resize(windows.spaced(count), count))
        keys = torch.arange(count)
        batches = (windows.batch(torch.from_numpy(chosen)[part], part) for part in keys.split(256))
        drawn = torch.cat([draw(batch.to(device)) for batch in batches])
        batch = windows.batch(torch.from_numpy(chosen))
        real = batch.values.masked_fill(~batch.observed, torch.nan).cpu()

        for number, band in [*enumerate(_BANDS)] * (2 if spec.window >= 8 else 0):
            raw = _size(band(self._resized(drawn, number))).cpu()
            # Rounding and interpolation change the size too, so it is taken after them.
            written = windows.as_written(chosen, self._resized(drawn, len(_BANDS)).cpu().numpy())
            seen, wanted = _size(band(torch.from_numpy(written))), _size(band(real))
            # They can also leave nothing at all, which no factor would explain.
            floor = wanted.nanmean(0).maximum(wanted.nanmedian(0).values) - 1.5
            seen, wanted = (torch.logaddexp(2 * size, 2 * floor) / 2 for size in (seen, wanted))
            for feature in np.flatnonzero(smooth):
                parts = (part[..., feature].numpy() for part in (raw, seen, wanted))
                self.to_sizes[number, feature] += _shifts(*parts, _COARSE[1:-1]).to(device)
            self.to_sizes.clamp_(-1.5, 1)
        drawn = self._resized(drawn, len(_BANDS)).cpu()
        for feature in np.flatnonzero(smooth | ranked):
            ours, theirs = drawn[..., feature].numpy(), real[..., feature].numpy()
            shares = _COARSE if smooth[feature] else _FINE
            self.to_values[feature] = _shifts(ours, ours, theirs, shares)


def _size(band: Tensor) -> Tensor:
    """(window, 1, feature): the logarithm of its root mean square."""
    return (band.square().mean(1, keepdim=True) + 1e-7).log() / 2


def _look_up(table: Tensor, values: Tensor) -> Tensor:
    """Interpolate (feature, grid) at (..., feature)."""
    last = table.shape[1] - 1
    place = ((values + _REACH) * (last / (2 * _REACH))).nan_to_num().clamp(0, last - 1e-3)
    index = place.long() + torch.arange(0, table.numel(), last + 1, device=table.device)
    return table.take(index).lerp(table.take(index + 1), place.frac())


def _shifts(raw: np.ndarray, seen: np.ndarray, wanted: np.ndarray, shares: np.ndarray) -> Tensor:
    """What to add to `raw` so that `seen`, which follows from it, has the quantiles of `wanted`.

    Each is (window, any). A gap that parts of the windows do not agree on is left alone.
    """
    counted = ~np.isnan(seen + wanted)
    if counted.any(1).sum() < _FEWEST:
        return torch.zeros(len(_GRID))

    def gaps(part: np.ndarray | slice) -> np.ndarray:
        theirs, ours = (np.quantile(x[part][counted[part]], shares) for x in (wanted, seen))
        return theirs - ours

    gap, parts = gaps(slice(None)), np.array_split(np.flatnonzero(counted.any(1)), _PARTS)
    doubt = np.var([gaps(part) for part in parts], axis=0, ddof=1) / _PARTS
    gap *= np.maximum(1 - doubt / (gap**2 + 1e-12), 0)
    places = np.quantile(raw[counted], shares)
    gap = np.maximum.accumulate(places + gap) - places
    return torch.from_numpy(np.interp(_GRID, places, gap)).float()
