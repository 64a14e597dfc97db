"""Give long chains the variability of the data.

A network draws each window a few percent too calm, and each link inherits the calm of the one
before. So after training, chains are drawn from real beginnings and compared with what really
followed, and the draws that continue a series are widened by the shortfall.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.batch import HISTORY_SPANS, Batch, overlap
from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.models.matching import group_means, resizable
from tsgen_lightning.seeding import KeyedNoise, generator, seed_of, subkeys

_LINKS = (20, 10, 6)
"""The most that the data allows. In the first half of them a chain forgets its beginning."""
_ROUNDS = 4
_FEWEST_WHOLE = 150
_LIMITS = (-0.1, 0.3)
"""Of a gain's logarithm."""


def calibrate(draw: Callable[[Batch, KeyedNoise], Tensor], gains: Tensor, windows: Windows) -> None:
    """Set `Noise.gains` in place."""
    spec = windows.spec
    gains[:2], gains[2] = 1, 0
    links = _real_chains(windows, gains.device)
    if not links:
        return
    taken = overlap(spec.window)
    real = torch.stack([link.values[:, taken:] for link in links[len(links) // 2 :]], 1)
    whole = torch.stack([link.observed[:, taken:].all(1) for link in links[len(links) // 2 :]], 1)
    wandering = torch.tensor(spec.wandering, device=gains.device)
    # A wandering feature forgets where its chain began, so it is compared with all of the data.
    anywhere = windows.batch(torch.from_numpy(windows.spaced(2**22 // links[0].values[0].numel())))
    halves, seen = (
        part[:, : 2 * taken].unflatten(1, (2, taken)).to(gains.device) for part in anywhere[:2]
    )
    rise = _rise(halves, seen.all(2))
    wanted = _variability(halves, seen.all(2), wandering).where(
        wandering, _variability(real, whole, wandering)
    )
    free = resizable(real) & (whole.sum((0, 1)) >= _FEWEST_WHOLE)
    pooling = group_means(spec).to(gains.device)

    # Calm feeds on itself, so the effect of a gain is several times its size. It is found by the
    # secant method, in logarithms: for single steps, and for slow variation.
    logs, response = torch.zeros_like(wanted), torch.full_like(wanted, 2.0)
    move = before = torch.zeros_like(wanted)
    for _ in range(_ROUNDS):
        drawn = _drawn_chains(draw, links)
        shortfall = (wanted / _variability(drawn, whole, wandering)).log().nan_to_num(0, 0, 0)
        drift = (rise - _rise(drawn, whole)).nan_to_num() * (wandering & free)
        shortfall, drift = shortfall * free @ pooling, drift @ pooling
        response = ((before - shortfall) / move).clamp(1, 8).where(move.abs() > 0.01, response)
        move, before = (logs + shortfall / response).clamp(*_LIMITS) - logs, shortfall
        logs += move
        gains[:2] = torch.stack([logs[0], logs[1] - logs[0]]).exp()
        gains[2] += drift


def _rise(chains: Tensor, whole: Tensor) -> Tensor:
    """(feature,): the mean change per step."""
    means = chains.mean(2).masked_fill(~whole, torch.nan)
    return means.diff(dim=1).nanmean((0, 1)) / chains.shape[2]


def _real_chains(windows: Windows, device: torch.device) -> list[Batch]:
    """A batch for each link; none if the series are too short for a chain."""
    spec, starts = windows.spec, windows.starts
    stride = spec.window - overlap(spec.window)
    for links in _LINKS:
        reach = stride * (links - 1)
        first = np.flatnonzero(starts[reach:] - starts[:-reach] == reach)
        if len(first) >= max(20 * spec.window, len(starts) // 3) and stride > 1:
            break
    else:
        return []
    count = int(np.clip(3 * 2**20 // (links * spec.window * spec.shape.features), 32, 512))
    chosen = torch.from_numpy(first)[
        torch.randint(len(first), (count,), generator=generator("chains"))
    ]
    keys = subkeys(torch.arange(count), seed_of("chains"))
    return [windows.batch(chosen + stride * i, subkeys(keys, i)).to(device) for i in range(links)]


def _drawn_chains(draw: Callable[[Batch, KeyedNoise], Tensor], links: list[Batch]) -> Tensor:
    """(chain, link, time, feature): the new steps of the settled links."""
    window = links[0].values.shape[1]
    taken = overlap(window)
    known = torch.zeros_like(links[0].observed)
    known[:, :taken] = True
    strayed, pieces = torch.zeros_like(links[0].values[:, :taken]), []
    for link in links:
        values = link.values.clone()
        values[:, :taken] += strayed[:, -taken:]
        lags = [strayed[:, -span * window :].sum(1) / (span * window) for span in HISTORY_SPANS]
        given = link._replace(
            values=values, observed=known, history=link.history + torch.stack(lags, 1)
        )
        pieces.append(draw(given, KeyedNoise(link.key))[:, taken:])
        strayed = torch.cat([strayed, pieces[-1] - link.values[:, taken:]], 1)
    return torch.stack(pieces[len(links) // 2 :], 1)


def _variability(chains: Tensor, whole: Tensor, wandering: Tensor) -> Tensor:
    """(2, feature): the size of single steps, and the spread of the links' means or, for a
    wandering feature, of their changes. Only links that are `whole` count."""
    chains = chains.masked_fill(~whole[:, :, None], torch.nan)
    means = chains.mean(2)
    slow = torch.where(wandering, _size(means.diff(dim=1), wandering), _size(means, wandering))
    return torch.stack([_size(chains.diff(dim=2), wandering), slow])


def _size(values: Tensor, wandering: Tensor) -> Tensor:
    """Between the standard and the mean absolute deviation, since heavy tails part the two.
    Steps that wander add up by their variance, so there it is the standard deviation."""
    values = values.flatten(0, -2)
    values = values - values.nanmean(0)
    standard = values.square().nanmean(0).sqrt()
    return torch.where(wandering, standard, (standard * values.abs().nanmean(0)).sqrt())
