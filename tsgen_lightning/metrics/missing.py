"""Arithmetic on windows that have missing cells."""

import torch
from torch import Tensor


def moments(values: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and standard deviation along the last axis. A constant has deviation 0."""
    flat = values.reshape(-1, values.shape[-1])
    mean = flat.nanmean(0).nan_to_num()
    deviation = (flat - mean).square().nanmean(0).sqrt().nan_to_num()
    return mean, deviation.where(deviation > 1e-12 * mean.abs(), 0)


def standardise(real: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Both sets in standard deviations of the first, or as they are where that is constant."""
    mean, deviation = moments(real)
    unit = deviation.where(deviation > 0, 1)
    return (real - mean) / unit, (other - mean) / unit


def evenly(count: int, wanted: int) -> Tensor:
    """`wanted` positions spread evenly over `count`; they repeat if there are too few."""
    return (2 * torch.arange(wanted) + 1) * count // max(2 * wanted, 1)


def thinned(count: int, limit: int) -> Tensor:
    """At most `limit` distinct positions, spread evenly."""
    return evenly(count, min(count, limit))


def share_gaps(real: Tensor, generated: Tensor) -> tuple[Tensor, Tensor]:
    """Blank in each set what its counterpart lacks, so that gaps cannot tell the two apart."""

    def blanked(values: Tensor, other: Tensor) -> Tensor:
        if not (gaps := other.isnan()).any():
            return values
        return values.masked_fill(gaps[_counterparts(values, other)], torch.nan)

    return blanked(real, generated), blanked(generated, real)


def _counterparts(values: Tensor, other: Tensor) -> Tensor:
    """For each window, the one in `other` whose gaps it takes.

    If a station lacks a sensor, its other columns tell where the gaps belong, and gaps anywhere
    else would give a window away. A tree learns that, and the counterpart is from the same leaf.
    """
    absent = other.isnan().all(1)
    present = (absent.double().mean(0) < 0.01) & (values.isnan().all(1).double().mean(0) < 0.01)
    if not present.any() or absent.double().mean(0).max() < 0.05:
        return evenly(len(other), len(values))
    from sklearn.tree import DecisionTreeRegressor

    parts = standardise(other[..., present], values[..., present])
    theirs, ours = (part.nanmean(1).nan_to_num().clamp(-30, 30).numpy() for part in parts)
    tree = DecisionTreeRegressor(min_samples_leaf=10, max_leaf_nodes=32, random_state=0)
    tree.fit(theirs, absent.double().numpy())
    offered, wanted = (torch.from_numpy(tree.apply(means)) for means in (theirs, ours))
    chosen = torch.empty(len(values), dtype=torch.long)
    for leaf in wanted.unique():
        pool = (offered == leaf).nonzero()[:, 0]
        chosen[wanted == leaf] = pool[evenly(len(pool), int((wanted == leaf).sum()))]
    return chosen


def carried(values: Tensor) -> Tensor:
    """Standardised windows as a network's input: a gap repeats the last reading, or is 0."""
    if (gaps := values.isnan()).any():
        steps = torch.arange(values.shape[1])[:, None]
        values = values.gather(1, torch.where(gaps, 0, steps).cummax(1).values).nan_to_num()
    return values.clamp(-30, 30).float()


def quantiles(windows: Tensor, levels: Tensor) -> Tensor:
    """(level, feature), over all windows and steps."""
    rows = windows.flatten(0, -2).double()
    return torch.nanquantile(rows[thinned(len(rows), 1_000_003)], levels.double(), dim=0)


def extent(windows: Tensor) -> tuple[Tensor, Tensor]:
    """Each feature's least value and its range. A constant gets a sliver of a range."""
    low = windows.nan_to_num(torch.inf).amin((0, 1)).nan_to_num(posinf=0)
    high = windows.nan_to_num(-torch.inf).amax((0, 1))
    return low, (high - low).where(high > low, 1e-3 * low.abs().clamp(min=1))


def group_means(windows: Tensor, groups: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Mean and number of observed values, (group, feature).

    `groups` numbers each window, or each (window, time); -1 belongs to none.
    """
    member = groups.reshape(len(windows), -1).expand(windows.shape[:2]).flatten() + 1
    rows = windows.flatten(0, 1)
    total, size = (
        rows.new_zeros(count + 1, rows.shape[1]).index_add_(0, member, part)[1:]
        for part in (rows.nan_to_num(), (~rows.isnan()).to(rows.dtype))
    )
    return total / size, size
