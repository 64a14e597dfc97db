"""What `test` and `score` both hand to the scores: which windows are compared with which."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.evaluation.sliding import (
    SlidingWindows,
    in_phase,
    phases,
    places_of,
    some,
    take,
)
from tsgen_lightning.metrics.places import deal, touches
from tsgen_lightning.seeding import generator, seed_of

Cut = Callable[[Tensor], Excerpt]
Unit = Literal["blocks", "stretches", "series"]
"""What is dealt to two halves: a few windows, a long stretch of time in all series, or a series."""
_STRETCHES = 12
_CELLS = 6_000_000


def affordable(cells: int) -> int:
    """How many windows of this many cells one set may hold. It bounds time and memory."""
    return max(_CELLS // cells, 32)


@dataclass(frozen=True)
class Trial:
    """Real against generated, and as a reference real against other real, all of one size."""

    real: Excerpt
    generated: Excerpt
    reference: tuple[Excerpt, Excerpt] | None
    """Two real samples that share no row. The first is `real` itself if that was held out."""
    dealt_again: Callable[[int], tuple[Excerpt, Excerpt]] | None = None
    """Further references, by number."""

    def again(self, turn: int) -> "Trial":
        return replace(self, reference=self.dealt_again(turn)) if self.dealt_again else self


@dataclass(frozen=True)
class Ensemble:
    """Several draws of exactly the windows in `truth`."""

    truth: Excerpt
    draws: np.ndarray
    """(window, draw, time, column)."""
    baseline: np.ndarray | None
    """As many other real windows for each, from the same hour, picked blind to conditions."""


@dataclass(frozen=True)
class Evidence:
    setting: str
    """What was compared with what, in a sentence."""
    trial: Trial
    source: SlidingWindows
    """Everything that could have been copied."""
    calendar: list[str]
    """The cycles that the generated data is meant to follow, and "year" for a trend."""
    ensemble: Ensemble | None = None
    long: Trial | None = None
    """Stretches of several windows."""
    statistics: list[str] = field(default_factory=list)
    covariates: Callable[[Excerpt], dict[str, np.ndarray]] | None = None
    """Each covariate's (window, time) values for some windows."""
    absent: dict[str, str] = field(default_factory=dict)
    """Why there is no "ensemble" or "long"."""
    notes: list[str] = field(default_factory=list)


def against_held_out(real: Excerpt, generated: Excerpt, pool: Tensor, cut: Cut, seed: int) -> Trial:
    """`generated` was drawn for the places of `real`. `pool` places the training windows."""
    if not len(pool):
        return Trial(real, generated, None)
    wanted = phases(places_of(real), real.axis)
    other = in_phase(phases(pool, real.axis), wanted, seed, "other").sort().values
    return Trial(real, generated, (real, cut(other)))


def against_halves(
    real: Excerpt, generated: Excerpt, pool: Tensor, cut: Cut, seed: int, unit: Unit = "blocks"
) -> Trial:
    """Nothing was held out, so the reference is one half of `pool` against the other."""
    time = real.values.shape[1]
    halves = _halves(pool, time, unit, seed)
    count = min(len(real.values), *(len(half) for half in halves))
    if count < max(2, min(len(real.values) // 8, 16)):
        return Trial(real, generated, None)
    kept = some(len(real.values), count, seed, "kept")
    real, generated = take(real, kept), take(generated, kept)
    wanted = phases(places_of(real), real.axis)

    def reference(seed: int, dealt: list[Tensor] | None = None) -> tuple[Excerpt, Excerpt]:
        dealt = dealt or _halves(pool, time, unit, seed)
        one, other = (
            cut(half[in_phase(phases(pool[half], real.axis), wanted, seed, "half", at)].sort()[0])
            for at, half in enumerate(dealt if all(map(len, dealt)) else halves)
        )
        return one, other

    first = reference(seed, halves)
    return Trial(real, generated, first, lambda turn: reference(seed_of(seed, turn)))


def _halves(pool: Tensor, time: int, unit: Unit, seed: int) -> list[Tensor]:
    """Positions in `pool`, of windows that share no row with the other half's."""
    if unit == "blocks":
        first = deal([pool], time, 2, seed)[0] == 0
    else:
        distinct, which = pool[:, int(unit == "stretches")].unique(return_inverse=True)
        if unit == "stretches":
            which = which * _STRETCHES // len(distinct)
        first = (
            torch.randperm(int(which.max()) + 1, generator=generator(seed, unit))[which] % 2 == 0
        )
    if unit == "series":
        return [half.nonzero()[:, 0] for half in (first, ~first)]
    return [
        (half & ~touches(pool, pool[~half], time, ahead=True)).nonzero()[:, 0]
        for half in (first, ~first)
    ]


def ensemble_of(truth: Excerpt, draws: np.ndarray, source: SlidingWindows, seed: int) -> Ensemble:
    kept = some(len(draws), affordable(draws[0].size), seed, "ensemble")
    truth, draws = take(truth, kept), draws[kept.numpy()]
    if not len(source):
        return Ensemble(truth, draws, None)
    wanted = phases(places_of(truth), truth.axis).repeat_interleave(draws.shape[1])
    picked = in_phase(phases(source.places, truth.axis), wanted, seed, "baseline")
    return Ensemble(truth, draws, source[picked].numpy().reshape(draws.shape))


def drawn_for(real: Excerpt, values: Tensor | np.ndarray) -> Excerpt:
    """Generated values with the places and conditions of the windows that they were drawn for."""
    return replace(real, values=torch.as_tensor(values).double().numpy())
