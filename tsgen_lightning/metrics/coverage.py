"""How often the truth lies within an ensemble."""

import torch
from torch import Tensor

from tsgen_lightning.metrics.ensemble import PLAIN, EnsembleMetric, Ruler, require_draws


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
