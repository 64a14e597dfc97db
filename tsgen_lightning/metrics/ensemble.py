"""Scores of several draws against one truth: MAE, CRPS, spread and coverage."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from tsgen_lightning.errors import InputError
from tsgen_lightning.metrics.collector import Collector, NotScorable


@dataclass(frozen=True)
class Ruler:
    """How far apart two values of each feature are. Features are given by position."""

    periods: Mapping[int, float] = field(default_factory=dict)
    """Angles, with their full turn: they are measured the short way round."""
    categorical: tuple[int, ...] = ()
    """Two different categories are 1 apart."""

    def __call__(self, some: Tensor, others: Tensor) -> Tensor:
        gaps = (some - others).abs()
        for feature, period in self.periods.items():
            gaps[..., feature] = ((gaps[..., feature] + period / 2) % period - period / 2).abs()
        for feature in self.categorical:
            gaps[..., feature] = gaps[..., feature].clamp(max=1)
        return gaps


PLAIN = Ruler()


def require_draws(draws: Tensor) -> None:
    if draws.shape[1] < 2:
        raise NotScorable("it needs at least 2 draws of each window")


def gap_between_draws(truth: Tensor, draws: Tensor, ruler: Ruler) -> Tensor:
    """Per feature, the mean gap between two different draws, where the truth is known."""
    require_draws(draws)
    draws = draws.masked_fill(truth.isnan()[:, None], torch.nan)
    total = count = torch.zeros(truth.shape[2], dtype=torch.float64)
    for shift in range(1, draws.shape[1]):
        gaps = ruler(draws[:, shift:], draws[:, :-shift])
        total, count = total + gaps.nansum((0, 1, 2)), count + (~gaps.isnan()).sum((0, 1, 2))
    return total / count


class EnsembleMetric(Collector):
    """Scores (window, draw, time, feature) against (window, time, feature), per feature."""

    def __init__(self, ruler: Ruler = PLAIN, sync_on_compute: bool = True) -> None:
        super().__init__(("truth", "draws"), sync_on_compute)
        self.ruler = ruler

    def update(self, truth: Tensor, draws: Tensor) -> None:
        if draws.ndim != 4 or truth.shape != (len(draws), *draws.shape[2:]):
            raise InputError(
                "Give (window, time, feature) and (window, draw, time, feature), "
                f"not {tuple(truth.shape)} and {tuple(draws.shape)}."
            )
        self.keep("truth", truth)
        self.keep("draws", draws)

    def arguments(self) -> tuple[Tensor, Tensor, Ruler]:
        return self.kept("truth"), self.kept("draws"), self.ruler

    def compute(self) -> Tensor:
        return self.parts()


def mean_absolute_error(truth: Tensor, draws: Tensor, ruler: Ruler = PLAIN) -> Tensor:
    """Per feature, in its units. A model that always draws the average scores better than a
    truthful one, so read it beside CRPS and spread."""
    return ruler(draws, truth[:, None]).nanmean((0, 1, 2))


class MeanAbsoluteError(EnsembleMetric):
    """`mean_absolute_error`."""

    higher_is_better = False

    def parts(self) -> Tensor:
        return mean_absolute_error(*self.arguments())


def crps(truth: Tensor, draws: Tensor, ruler: Ruler = PLAIN) -> Tensor:
    """Per feature, E|draw - truth| - E|draw - other draw| / 2: unbiased for any number of draws.
    Both terms are over the same pairs of draws, so blanks cannot make it negative."""
    require_draws(draws)
    errors = ruler(draws, truth[:, None])
    total = count = torch.zeros(truth.shape[2], dtype=torch.float64)
    for shift in range(1, draws.shape[1]):
        pairs = errors[:, shift:] + errors[:, :-shift] - ruler(draws[:, shift:], draws[:, :-shift])
        total, count = total + pairs.nansum((0, 1, 2)), count + (~pairs.isnan()).sum((0, 1, 2))
    return total / count / 2


class CRPS(EnsembleMetric):
    """`crps`."""

    higher_is_better = False

    def parts(self) -> Tensor:
        return crps(*self.arguments())


def spread(truth: Tensor, draws: Tensor, ruler: Ruler = PLAIN) -> Tensor:
    """Per feature, E|draw - other draw| / E|draw - truth|. 1 is right; less is overconfident."""
    return gap_between_draws(truth, draws, ruler) / mean_absolute_error(truth, draws, ruler)


class Spread(EnsembleMetric):
    """`spread`."""

    def parts(self) -> Tensor:
        return spread(*self.arguments())


def coverage(truth: Tensor, draws: Tensor, ruler: Ruler = PLAIN) -> Tensor:
    """Per feature, the share of true values between the lowest and the highest of m draws.

    (m - 1) / (m + 1) is right. Ties, such as dry hours, count as if broken at random. Angles and
    categories have no order and get NaN.
    """
    require_draws(draws)
    below, above = (draws < truth[:, None]).sum(1), (draws > truth[:, None]).sum(1)
    ranks = draws.shape[1] - below - above + 1
    inside = 1 - ((below == 0).double() + (above == 0).double()) / ranks
    known = ~(truth.isnan() | draws.isnan().any(1))
    shares = inside.where(known, torch.nan).nanmean((0, 1))
    shares[[*ruler.periods, *ruler.categorical]] = torch.nan
    return shares


class Coverage(EnsembleMetric):
    """`coverage`."""

    def parts(self) -> Tensor:
        return coverage(*self.arguments())
