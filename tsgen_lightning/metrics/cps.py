"""The conditional predictive score (CPS): can the conditions be read back from the windows?"""

import torch
from torch import Tensor

from tsgen_lightning.metrics import training
from tsgen_lightning.metrics.base import Collector
from tsgen_lightning.metrics.cells import carried, moments, share_gaps, standardise
from tsgen_lightning.metrics.training import RUNS
from tsgen_lightning.networks.judge import Judges
from tsgen_lightning.seeding import generator

STEPS = 300


def condition_errors(
    real: Tensor,
    generated: Tensor,
    real_conditions: Tensor,
    generated_conditions: Tensor,
    steps: int = STEPS,
    seed: int = 0,
) -> Tensor:
    """Train a 2-layer GRU to tell generated windows' conditions, and try it on the real ones.

    Conditions are (window, condition). Returns the signed errors, (run, real window, condition),
    in the conditions' own units.
    """
    training.require_windows(real, generated)
    tested, inputs = (
        training.cropped(carried(part)) for part in share_gaps(*standardise(real, generated))
    )
    mean, unit = moments(generated_conditions)
    targets = ((generated_conditions - mean) / unit.where(unit > 0, 1)).float()
    random = generator(seed, "cps")
    pools = [torch.arange(len(generated))] * RUNS

    def loss(judges: Judges) -> Tensor:
        batch = training.pick(pools, training.BATCH, random)
        wanted = targets[batch]
        error = judges(inputs[batch])[:, :, -1] - wanted.nan_to_num()
        return (error.square() * ~wanted.isnan()).mean()

    judges = training.trained(
        lambda: Judges(RUNS, real.shape[2], len(mean), training.WIDTH, 2, random), loss, steps
    )
    told = [training.answers(judges, part)[:, :, -1].clone() for part in tested.split(512)]
    return torch.cat(told, 1) * unit + mean - real_conditions


class ConditionalPredictiveScore(Collector):
    """Mean absolute `condition_errors`, per condition."""

    higher_is_better = False
    _STATES = ("real", "generated", "real_conditions", "generated_conditions")

    def __init__(
        self, steps: int | None = None, seed: int = 0, sync_on_compute: bool = True
    ) -> None:
        super().__init__(self._STATES, sync_on_compute)
        self.steps, self.seed = steps, seed

    def update(
        self, real: Tensor, generated: Tensor, real_conditions: Tensor, generated_conditions: Tensor
    ) -> None:
        given = (real, generated, real_conditions, generated_conditions)
        for name, values in zip(self._STATES, given, strict=True):
            self.keep(name, values.double())

    def parts(self) -> Tensor:
        real, generated, wanted, given = (self.kept(name) for name in self._STATES)
        return condition_errors(real, generated, wanted, given, self.steps or STEPS, self.seed)

    def compute(self) -> Tensor:
        return self.parts().abs().nanmean((0, 1))
