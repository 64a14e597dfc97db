"""How the trained scores split their windows and train their GRUs."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from tsgen_lightning.errors import InputError
from tsgen_lightning.memory import keep_freed_memory
from tsgen_lightning.metrics.collector import NotScorable
from tsgen_lightning.metrics.places import apart, deal, separate_windows, touches
from tsgen_lightning.networks.scoring import ScoringGRUs

RUNS = 4
WIDTH = 32
BATCH = 32
REACH = 48
"""A GRU reads at most this many steps of a window, so that long windows cost no more."""
_TURNS, _LONGEST_STRIDE = 8, 4
FEWEST = 8
"""Separate windows below which a trained score is only noise."""


class Fold(NamedTuple):
    """Positions in one set of windows."""

    train: Tensor
    test: Tensor


def blocked_splits(
    real: Tensor, generated: Tensor, places: tuple[Tensor, Tensor] | None, seed: int
) -> list[tuple[Fold, Fold]]:
    """For each run, a different quarter of both sets to test on, sharing no row with the rest."""
    time = real.shape[1]
    sets = list(places or apart(len(real), len(generated)))
    fewest = min(separate_windows(where, time) for where in sets)
    hands = deal(sets, time, RUNS, seed)
    splits = []
    for run in range(RUNS):
        tested = torch.cat([where[hand == run] for where, hand in zip(sets, hands, strict=True)])
        first, second = (
            Fold((~touches(where, tested, time)).nonzero()[:, 0], (hand == run).nonzero()[:, 0])
            for where, hand in zip(sets, hands, strict=True)
        )
        if fewest < FEWEST or not all(len(part) for part in (*first, *second)):
            raise NotScorable(
                f"{fewest} separate windows are too few to train and test a GRU without overlap"
            )
        splits.append((first, second))
    return splits


def require_windows(*sets: Tensor) -> None:
    if min(len(windows) for windows in sets) < FEWEST:
        raise NotScorable(f"a network needs at least {FEWEST} windows to train or test on")


def pick(pools: list[Tensor], count: int, random: torch.Generator) -> Tensor:
    """(run, count): random members of each run's pool."""
    return torch.stack(
        [pool[torch.randint(len(pool), (count,), generator=random)] for pool in pools]
    )


def cropped(windows: Tensor) -> Tensor:
    """At most `REACH` steps of each window, from offsets that vary with its position."""
    spare = windows.shape[1] - REACH
    if spare <= 0:
        return windows
    order = torch.arange(len(windows))[:, None]
    return windows[order, order * 7919 % (spare + 1) + torch.arange(REACH)]


def stride_for(windows: Tensor) -> int:
    """How many steps a GRU reads in one turn. Its cost lies mostly in the number of turns."""
    return min(max(-(-windows.shape[1] // _TURNS), 1), _LONGEST_STRIDE)


def in_turns(windows: Tensor, stride: int, phase: int, gain: float = 1) -> Tensor:
    """(..., time, feature) as (..., turn, stride * feature): the values at `phase::stride`, each
    with `gain` times the changes that led to it within its turn, and nothing that comes later."""
    time = windows.shape[-2]
    ends = torch.arange(phase, time, stride)
    steps = (ends[:, None] + torch.arange(1 - stride, 1)).clamp(min=0)
    spans = windows.index_select(-2, steps.flatten()).unflatten(-2, steps.shape)
    return torch.cat([spans[..., -1:, :], gain * spans.diff(dim=-2)], -2).flatten(-2)


def trained(
    build: Callable[[], ScoringGRUs],
    loss: Callable[[ScoringGRUs, int], Tensor],
    steps: int,
    rate: float = 1e-2,
    decay: bool = True,
) -> ScoringGRUs:
    """Train with Adam, even inside Lightning's test loop, where gradients are off.
    `loss` also gets the number of the step."""
    if steps < 1:
        raise InputError(f"A GRU needs at least one training step, not {steps}.")
    keep_freed_memory()
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
        grus = build()
        optimizer = torch.optim.Adam(grus.parameters(), rate, fused=True)
        for step in range(steps):
            if decay:
                optimizer.param_groups[0]["lr"] = rate * min(1, 2 * (1 - step / steps))
            optimizer.zero_grad()
            loss(grus, step).backward()
            optimizer.step()
    return grus.requires_grad_(False)


def answers(grus: ScoringGRUs, windows: Tensor, stride: int, gain: float = 1) -> Tensor:
    """(run, window, time, feature) to (run, window, time, output), by reading in every phase."""
    found = windows.new_empty(*windows.shape[:3], grus.head.bias.shape[1])
    for part, answer in zip(windows.split(256, 1), found.split(256, 1), strict=True):
        for phase in range(stride):
            answer[:, :, phase::stride] = grus(in_turns(part, stride, phase, gain))
    return found
