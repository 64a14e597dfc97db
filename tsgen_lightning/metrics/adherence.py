"""Whether a condition moves the generated values as it moves the real ones."""

from typing import NamedTuple

import torch
from torch import Tensor

from tsgen_lightning.metrics.collector import Collector
from tsgen_lightning.metrics.missing import group_means, standardise


class Response(NamedTuple):
    """How values respond to a condition, in real standard deviations."""

    gap: Tensor
    """Between the real and the generated effect. It equals `effect` if the condition is ignored."""
    effect: Tensor
    """The size of the real effect."""
    by_group: Tensor
    """(group,): the gap in each group, or NaN where either set has none of it."""
    by_feature: Tensor
    """(feature,): the real effect."""


def adherence(
    real: Tensor, generated: Tensor, real_groups: Tensor, generated_groups: Tensor
) -> Response:
    """Compare the two sets' means in each group, less their overall means.

    Groups are numbers from 0, or -1 for none, per window or per (window, time): a station, an
    hour, a band of altitude. Features count by how much the condition really moves them.
    """
    count = max(int(real_groups.max()), int(generated_groups.max()), 0) + 1
    real, generated = standardise(real, generated)
    usual, size = group_means(real, real_groups, count)
    seen, other_size = group_means(generated, generated_groups, count)
    weight = size.minimum(other_size)
    weight = (weight / weight.sum(0)).nan_to_num()
    usual, seen = ((means - (means * weight).nansum(0)) for means in (usual, seen))
    effect = (usual.square() * weight).nansum(0)
    effect = effect.where(effect > 1e-12, 0)
    share = effect / effect.sum()
    squares = (usual - seen).square()
    by_group = (squares * share).nansum(1).where(weight.sum(1) > 0, torch.nan)
    gap = ((squares * weight).nansum(0) * share).sum()
    return Response(gap.sqrt(), (effect * share).sum().sqrt(), by_group.sqrt(), effect.sqrt())


class Adherence(Collector):
    """The gap of `adherence`, for one condition. 0 is best."""

    higher_is_better = False
    _STATES = ("real", "generated", "real_groups", "generated_groups")

    def __init__(self, sync_on_compute: bool = True) -> None:
        super().__init__(self._STATES, sync_on_compute)

    def update(
        self, real: Tensor, generated: Tensor, real_groups: Tensor, generated_groups: Tensor
    ) -> None:
        given = (real, generated, real_groups, generated_groups)
        for name, values in zip(self._STATES, given, strict=True):
            self.keep(name, values, torch.long if name.endswith("groups") else torch.float64)

    def response(self) -> Response:
        return adherence(*(self.kept(name) for name in self._STATES))

    def parts(self) -> Tensor:
        return self.response().gap[None]
