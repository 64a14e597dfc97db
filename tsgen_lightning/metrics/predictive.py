"""The predictive score (PS): does a forecaster trained on generated windows work on real ones?"""

import torch
from torch import Tensor

from tsgen_lightning.metrics import training
from tsgen_lightning.metrics.base import Comparison
from tsgen_lightning.metrics.cells import carried, moments, standardise
from tsgen_lightning.metrics.training import RUNS
from tsgen_lightning.networks.judge import Judges
from tsgen_lightning.seeding import generator

STEPS = 300


def predictive_score(real: Tensor, generated: Tensor, steps: int = STEPS, seed: int = 0) -> Tensor:
    """Mean absolute next-step error on `real`, in its standard deviations, for each of 4 runs.

    The 2-layer GRU predicts the change, so that it starts level with "same as before".
    """
    training.require_windows(real, generated)
    real, generated = (training.cropped(part) for part in standardise(real, generated))
    unit = moments(generated.diff(dim=1))[1].float()
    inputs, changes = carried(generated)[:, :-1], generated.diff(dim=1).float()
    random = generator(seed, "predictive")
    pools = [torch.arange(len(generated))] * RUNS

    def loss(judges: Judges) -> Tensor:
        batch = training.pick(pools, training.BATCH, random)
        wanted = changes[batch]
        error = judges(inputs[batch]) * unit.clone() - wanted.nan_to_num()
        return (error.abs() * ~wanted.isnan()).mean()

    features = real.shape[2]
    judges = training.trained(
        lambda: Judges(RUNS, features, features, training.WIDTH, 2, random), loss, steps
    )
    predicted = training.answers(judges, carried(real)[:, :-1]) * unit
    return (predicted - real.diff(dim=1)).abs().flatten(1).nanmean(1)


class PredictiveScore(Comparison):
    """Mean of `predictive_score`. Compare it with the score of other real windows."""

    def __init__(
        self, steps: int | None = None, seed: int = 0, sync_on_compute: bool = True
    ) -> None:
        super().__init__(sync_on_compute)
        self.steps, self.seed = steps, seed

    def parts(self) -> Tensor:
        return predictive_score(*self.sets(), self.steps or STEPS, self.seed)
