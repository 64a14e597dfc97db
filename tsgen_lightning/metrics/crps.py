"""The continuous ranked probability score (CRPS) of an ensemble."""

from torch import Tensor

from tsgen_lightning.metrics.ensemble import PLAIN, EnsembleMetric, Ruler, gap_between_draws
from tsgen_lightning.metrics.mae import mean_absolute_error


def crps(truth: Tensor, draws: Tensor, ruler: Ruler = PLAIN) -> Tensor:
    """Per feature, E|draw - truth| - E|draw - other draw| / 2: unbiased for any number of draws."""
    return mean_absolute_error(truth, draws, ruler) - gap_between_draws(truth, draws, ruler) / 2


class CRPS(EnsembleMetric):
    """`crps`."""

    higher_is_better = False

    def parts(self) -> Tensor:
        return crps(*self.arguments())
