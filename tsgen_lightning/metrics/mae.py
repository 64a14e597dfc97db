"""The mean absolute error of single draws."""

from torch import Tensor

from tsgen_lightning.metrics.ensemble import PLAIN, EnsembleMetric, Ruler


def mean_absolute_error(truth: Tensor, draws: Tensor, ruler: Ruler = PLAIN) -> Tensor:
    """Per feature, in its units. A model that always draws the average scores better than a
    truthful one, so read it beside CRPS and spread."""
    return ruler(draws, truth[:, None]).nanmean((0, 1, 2))


class MeanAbsoluteError(EnsembleMetric):
    """`mean_absolute_error`."""

    higher_is_better = False

    def parts(self) -> Tensor:
        return mean_absolute_error(*self.arguments())
