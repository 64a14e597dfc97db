"""Predictive scores: does a GRU trained on generated windows work on real ones? It forecasts the
next step (PS), or reads the conditions back (CPS)."""

from collections.abc import Callable

import torch
from torch import Tensor

from tsgen_lightning.metrics.collector import Collector, Comparison
from tsgen_lightning.metrics.grus import (
    BATCH,
    WIDTH,
    answers,
    cropped,
    in_turns,
    pick,
    require_windows,
    stride_for,
    trained,
)
from tsgen_lightning.metrics.missing import carried, moments, share_gaps, standardise
from tsgen_lightning.networks.scoring import ScoringGRUs
from tsgen_lightning.seeding import generator

_STEPS = 300
_RUNS = 2
"""Runs differ by about 1% here, far less than those of a discriminator."""


def predictive_score(real: Tensor, generated: Tensor, steps: int = _STEPS, seed: int = 0) -> Tensor:
    """Mean absolute next-step error on `real`, in its standard deviations, for each of 2 runs.

    The 2-layer GRU predicts the change, so that it starts level with "same as before".
    """
    require_windows(real, generated)
    real, generated = (cropped(part) for part in standardise(real, generated))
    unit = moments(generated.diff(dim=1))[1].float()
    inputs, changes = carried(generated)[:, :-1], generated.diff(dim=1).float()
    random, stride = generator(seed, "predictive"), stride_for(inputs)
    pools = [torch.arange(len(generated))] * _RUNS

    def loss(grus: ScoringGRUs, step: int) -> Tensor:
        batch, phase = pick(pools, BATCH, random), step % stride
        wanted = changes[:, phase::stride][batch]
        error = grus(in_turns(inputs[batch], stride, phase)) * unit.clone() - wanted.nan_to_num()
        return (error.abs() * ~wanted.isnan()).mean()

    grus = _fitted(loss, inputs, real.shape[2], steps, random)
    predicted = answers(grus, carried(real)[:, :-1].expand(_RUNS, -1, -1, -1), stride) * unit
    return (predicted - real.diff(dim=1)).abs().flatten(1).nanmean(1)


def _fitted(
    loss: Callable[[ScoringGRUs, int], Tensor],
    inputs: Tensor,
    outputs: int,
    steps: int,
    random: torch.Generator,
) -> ScoringGRUs:
    size = stride_for(inputs) * inputs.shape[2]
    return trained(lambda: ScoringGRUs(_RUNS, size, outputs, WIDTH, 2, random), loss, steps)


class PredictiveScore(Comparison):
    """Mean of `predictive_score`. Compare it with the score of other real windows."""

    def __init__(self, steps: int | None = None, seed: int = 0, sync_on_compute: bool = True):
        super().__init__(sync_on_compute)
        self.steps, self.seed = steps, seed

    def parts(self) -> Tensor:
        return predictive_score(*self.sets(), self.steps or _STEPS, self.seed)


def condition_errors(
    real: Tensor,
    generated: Tensor,
    real_conditions: Tensor,
    generated_conditions: Tensor,
    steps: int = _STEPS,
    seed: int = 0,
) -> Tensor:
    """Train a 2-layer GRU to tell generated windows' conditions, and try it on the real ones.

    Conditions are (window, condition). Returns the signed errors, (run, real window, condition),
    in the conditions' own units.
    """
    require_windows(real, generated)
    tested, inputs = (cropped(carried(part)) for part in share_gaps(*standardise(real, generated)))
    mean, unit = moments(generated_conditions)
    targets = ((generated_conditions - mean) / unit.where(unit > 0, 1)).float()
    random, stride = generator(seed, "cps"), stride_for(inputs)
    pools = [torch.arange(len(generated))] * _RUNS

    def loss(grus: ScoringGRUs, step: int) -> Tensor:
        batch = pick(pools, BATCH, random)
        wanted = targets[batch]
        error = grus(in_turns(inputs[batch], stride, step % stride)).mean(2) - wanted.nan_to_num()
        return (error.square() * ~wanted.isnan()).mean()

    grus = _fitted(loss, inputs, len(mean), steps, random)
    told = [answers(grus, p.expand(_RUNS, *p.shape), stride).mean(2) for p in tested.split(512)]
    return torch.cat(told, 1) * unit + mean - real_conditions


class ConditionalPredictiveScore(Collector):
    """Mean absolute `condition_errors`, per condition."""

    higher_is_better = False
    _STATES = ("real", "generated", "real_conditions", "generated_conditions")

    def __init__(self, steps: int | None = None, seed: int = 0, sync_on_compute: bool = True):
        super().__init__(self._STATES, sync_on_compute)
        self.steps, self.seed = steps, seed

    def update(
        self, real: Tensor, generated: Tensor, real_conditions: Tensor, generated_conditions: Tensor
    ) -> None:
        given = (real, generated, real_conditions, generated_conditions)
        for name, values in zip(self._STATES, given, strict=True):
            self.keep(name, values)

    def parts(self) -> Tensor:
        real, generated, wanted, given = (self.kept(name) for name in self._STATES)
        return condition_errors(real, generated, wanted, given, self.steps or _STEPS, self.seed)

    def compute(self) -> Tensor:
        return self.parts().abs().nanmean((0, 1))
