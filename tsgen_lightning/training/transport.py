"""Maps that carry one sample onto another. Each is stored as what to add, and leaves alone any
gap that parts of the samples do not agree on."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

KNOTS = 513
FEWEST_MAPPED = 100
"""Windows. The quantiles of fewer are too uncertain to aim at."""
_REACH = 8.0
"""A table spans this far either way. Beyond, its map goes on with slope 1."""
_PARTS = 8


def quantile_map(raw: Tensor, seen: Tensor, wanted: Tensor, shares: np.ndarray) -> Tensor:
    """A table of what to add to `raw`, so that `seen`, which follows from it, has the quantiles
    of `wanted`. Each is (window, any), and may hold NaN."""
    ours, theirs = seen.cpu().numpy(), wanted.cpu().numpy()
    counted = ~np.isnan(ours + theirs)
    rows = np.flatnonzero(counted.any(1))
    if len(rows) < FEWEST_MAPPED:
        return torch.zeros(KNOTS)

    def quantiles(values: np.ndarray, part: np.ndarray) -> np.ndarray:
        ordered = np.sort(values[part][counted[part]])
        return ordered[(shares * len(ordered)).astype(int)]

    gap, *gaps = (
        quantiles(theirs, part) - quantiles(ours, part)
        for part in (rows, *np.array_split(rows, _PARTS))
    )
    gap *= np.maximum(1 - np.var(gaps, axis=0, ddof=1) / _PARTS / (gap**2 + 1e-12), 0)
    places = quantiles(raw.cpu().numpy(), rows)
    gap = np.maximum.accumulate(places + gap) - places
    return torch.from_numpy(np.interp(np.linspace(-_REACH, _REACH, KNOTS), places, gap)).float()


def smooth_map(ours: Tensor, wanted: Tensor, shares: np.ndarray) -> Tensor:
    """A `quantile_map` without corners, for (window, time). Rounding them off carries the shift of
    a thin tail into a crowded edge, so only as much of the map is kept as brings each step's
    quantiles closer, in that step's own deviations."""
    rough = quantile_map(ours, ours, wanted, shares)
    table = torch.from_numpy(gaussian_filter1d(rough.numpy(), 6, mode="nearest"))
    seen = ours.where(~wanted.isnan(), torch.nan)
    own, other = (torch.from_numpy(np.sort(x.cpu().numpy(), 0)) for x in (seen, wanted))
    shift = look_up(table[None], own[..., None])[..., 0]
    weighted = shift * ~own.isnan() / (ours.var(0).cpu() + 1e-6)
    share = (weighted * (other - own)).nansum() / ((weighted * shift).sum() + 1e-12)
    return table * share.clamp(0, 1)


def look_up(tables: Tensor, values: Tensor) -> Tensor:
    """Interpolate (feature, knot) at (..., feature)."""
    last = KNOTS - 1
    place = ((values + _REACH) * (last / (2 * _REACH))).nan_to_num().clamp(0, last - 1e-3)
    index = place.long() + torch.arange(0, tables.numel(), KNOTS, device=tables.device)
    below, above = (
        tables.flatten().gather(0, at.flatten()).view_as(at) for at in (index, index + 1)
    )
    return below.lerp(above, place.frac())


def linear_map(ours: Tensor, theirs: Tensor) -> Tensor:
    """(1 + feature, feature): an offset and a matrix. They give the least shift that lends `ours`
    the mean and covariance of `theirs`. Both are (window, feature)."""
    count, features = ours.shape
    if count < max(FEWEST_MAPPED, 20 * features):
        return torch.zeros(1 + features, features)
    ours, theirs = ours.cpu().double(), theirs.cpu().double()
    identity = torch.eye(features).double()

    def fitted(part: slice) -> Tensor:
        own, other = (x[part].T.cov() + 1e-6 * identity for x in (ours, theirs))
        root, inverse = _power(own, 0.5), _power(own, -0.5)
        matrix = inverse @ _power(root @ other @ root, 0.5) @ inverse - identity
        offset = theirs[part].mean(0) - ours[part].mean(0) @ (identity + matrix)
        return torch.cat([offset[None], matrix])

    whole, even, odd = map(fitted, (slice(None), slice(0, None, 2), slice(1, None, 2)))
    design = torch.nn.functional.pad(ours, (1, 0), value=1)
    doubt = (design @ (even - odd)).square().mean(0) / 4
    return (whole * (1 - doubt / ((design @ whole).square().mean(0) + 1e-12)).clamp(min=0)).float()


def _power(matrix: Tensor, exponent: float) -> Tensor:
    values, vectors = torch.linalg.eigh(matrix)
    return vectors * values.clamp(min=1e-18) ** exponent @ vectors.T
