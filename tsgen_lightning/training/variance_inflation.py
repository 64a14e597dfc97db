"""Variance inflation: give long rollouts the variability of the data.

A network draws each window a few percent too calm, and each inherits the calm of the one
before. So after training, rollouts are drawn from real beginnings and compared with what really
followed, and the draws that continue a series are widened by the shortfall.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.batch import Batch
from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.seeding import KeyedNoise, generator, seed_of, subkeys
from tsgen_lightning.training.quantile_mapping import resizable

_LENGTHS = (20, 10, 6)
"""In windows: the most that the data allows. In its first half a rollout forgets its start."""
_ROUNDS = 4
"""Of the secant method."""
_FEWEST_WHOLE = 150
"""Windows without a blank. The variability of fewer is too uncertain to aim at."""
_LIMITS = (-0.1, 0.3)
"""Of a gain's logarithm."""


def fit_inflation(
    draw: Callable[[Batch, KeyedNoise], Tensor], gains: Tensor, windows: Windows
) -> None:
    """Set `Noise.inflation` in place."""
    spec = windows.spec
    gains[:2], gains[2] = 1, 0
    batches = _real_rollouts(windows, gains.device)
    if not batches:
        return
    taken = spec.overlap
    real = torch.stack([batch.values[:, taken:] for batch in batches[len(batches) // 2 :]], 1)
    whole = torch.stack(
        [batch.observed[:, taken:].all(1) for batch in batches[len(batches) // 2 :]], 1
    )
    unit_root = torch.tensor(spec.unit_root, device=gains.device)
    # A unit-root feature forgets where its rollout began, so it is compared with all of the data.
    anywhere = windows.batch(
        torch.from_numpy(windows.spaced(2**22 // batches[0].values[0].numel()))
    )
    halves, seen = (
        part[:, : 2 * taken].unflatten(1, (2, taken)).to(gains.device) for part in anywhere[:2]
    )
    rise = _rise(halves, seen.all(2))
    wanted = _variability(halves, seen.all(2), unit_root).where(
        unit_root, _variability(real, whole, unit_root)
    )
    free = resizable(real) & (whole.sum((0, 1)) >= _FEWEST_WHOLE)
    pooling = torch.from_numpy(spec.pooling).to(gains.device)

    # Calm feeds on itself, so the effect of a gain is several times its size. It is found by the
    # secant method, in logarithms: for single steps, and for slow variation.
    logs, response = torch.zeros_like(wanted), torch.full_like(wanted, 2.0)
    move = before = torch.zeros_like(wanted)
    for _ in range(_ROUNDS):
        drawn = _drawn_rollouts(draw, batches, spec)
        shortfall = (wanted / _variability(drawn, whole, unit_root)).log().nan_to_num(0, 0, 0)
        drift = (rise - _rise(drawn, whole)).nan_to_num() * (unit_root & free)
        shortfall, drift = shortfall * free @ pooling, drift @ pooling
        response = ((before - shortfall) / move).clamp(1, 8).where(move.abs() > 0.01, response)
        move, before = (logs + shortfall / response).clamp(*_LIMITS) - logs, shortfall
        logs += move
        gains[:2] = torch.stack([logs[0], logs[1] - logs[0]]).exp()
        gains[2] += drift


def _rise(rollouts: Tensor, whole: Tensor) -> Tensor:
    """(feature,): the mean change per step."""
    means = rollouts.mean(2).masked_fill(~whole, torch.nan)
    return means.diff(dim=1).nanmean((0, 1)) / rollouts.shape[2]


def _real_rollouts(windows: Windows, device: torch.device) -> list[Batch]:
    """A batch for each window; none if the series are too short for a rollout."""
    spec, starts = windows.spec, windows.starts
    stride = spec.window - spec.overlap
    for length in _LENGTHS:
        reach = stride * (length - 1)
        first = np.flatnonzero(starts[reach:] - starts[:-reach] == reach)
        if len(first) >= max(20 * spec.window, len(starts) // 3) and stride > 1:
            break
    else:
        return []
    count = int(np.clip(3 * 2**20 // (length * spec.window * spec.shape.features), 32, 512))
    chosen = torch.from_numpy(first)[
        torch.randint(len(first), (count,), generator=generator("chains"))
    ]
    keys = subkeys(torch.arange(count), seed_of("chains"))
    return [windows.batch(chosen + stride * i, subkeys(keys, i)).to(device) for i in range(length)]


def _drawn_rollouts(
    draw: Callable[[Batch, KeyedNoise], Tensor], batches: list[Batch], spec: SeriesSpec
) -> Tensor:
    """(rollout, window, time, feature): the new steps of the settled windows."""
    window, taken, spans = spec.window, spec.overlap, spec.history_spans
    known = torch.zeros_like(batches[0].observed)
    known[:, :taken] = True
    strayed, pieces = torch.zeros_like(batches[0].values[:, :taken]), []
    for batch in batches:
        values = batch.values.clone()
        values[:, :taken] += strayed[:, -taken:]
        lags = [strayed[:, -span * window :].sum(1) / (span * window) for span in spans]
        given = batch._replace(
            values=values, observed=known, history=batch.history + torch.stack(lags, 1)
        )
        pieces.append(draw(given, KeyedNoise(batch.key))[:, taken:])
        strayed = torch.cat([strayed, pieces[-1] - batch.values[:, taken:]], 1)
    return torch.stack(pieces[len(batches) // 2 :], 1)


def _variability(rollouts: Tensor, whole: Tensor, unit_root: Tensor) -> Tensor:
    """(2, feature): the size of single steps, and the spread of the windows' means or, for a
    unit-root feature, of their changes. Only windows that are `whole` count."""
    rollouts = rollouts.masked_fill(~whole[:, :, None], torch.nan)
    means = rollouts.mean(2)
    slow = torch.where(unit_root, _size(means.diff(dim=1), unit_root), _size(means, unit_root))
    return torch.stack([_size(rollouts.diff(dim=2), unit_root), slow])


def _size(values: Tensor, unit_root: Tensor) -> Tensor:
    """Between the standard and the mean absolute deviation, since heavy tails part the two.
    Steps that wander add up by their variance, so there it is the standard deviation."""
    values = values.flatten(0, -2)
    values = values - values.nanmean(0)
    standard = values.square().nanmean(0).sqrt()
    return torch.where(unit_root, standard, (standard * values.abs().nanmean(0)).sqrt())
