"""Whether an ensemble is as uncertain as it should be."""

from torch import Tensor

from tsgen_lightning.metrics.ensemble import PLAIN, EnsembleMetric, Ruler, gap_between_draws
from tsgen_lightning.metrics.mae import mean_absolute_error


def spread(truth: Tensor, draws: Tensor, ruler: Ruler = PLAIN) -> Tensor:
    """Per feature, E|draw - other draw| / E|draw - truth|. 1 is right; less is overconfident."""
    return gap_between_draws(truth, draws, ruler) / mean_absolute_error(truth, draws, ruler)


class Spread(EnsembleMetric):
    """`spread`."""

    def parts(self) -> Tensor:
        return spread(*self.arguments())
