"""How closely windows hit the statistics that they were conditioned on."""

import torch
from torch import Tensor

from tsgen_lightning.encoding.summaries import STATISTICS, measure
from tsgen_lightning.errors import InputError
from tsgen_lightning.metrics.collector import Collector


def statistic_error(generated: Tensor, wanted: Tensor, statistic: str) -> Tensor:
    """Per feature and in its units, the mean absolute miss of `wanted`, (window, feature)."""
    if statistic not in STATISTICS:
        raise InputError(f"{statistic!r} is not one of the statistics {', '.join(STATISTICS)}.")
    found = torch.from_numpy(measure(generated.numpy(), [statistic])[..., 0])
    return (found - wanted).abs().nanmean(0)


class StatisticError(Collector):
    """`statistic_error`, per feature."""

    higher_is_better = False

    def __init__(self, statistic: str, sync_on_compute: bool = True) -> None:
        super().__init__(("generated", "wanted"), sync_on_compute)
        self.statistic = statistic

    def update(self, generated: Tensor, wanted: Tensor) -> None:
        self.keep("generated", generated)
        self.keep("wanted", wanted)

    def parts(self) -> Tensor:
        return statistic_error(self.kept("generated"), self.kept("wanted"), self.statistic)

    def compute(self) -> Tensor:
        return self.parts()
