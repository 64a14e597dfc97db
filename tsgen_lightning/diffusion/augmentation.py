"""Noise on the conditions, so that the network cannot use them as names for what it has seen."""

import torch
from torch import Tensor, nn

from tsgen_lightning.batch import Batch
from tsgen_lightning.encoding.spec import SeriesSpec

_SEASON_JITTER = 10 / 365
"""Standard deviation, in years."""
_HIDING = 0.2
"""Standard deviations of noise on a protected series' attributes, lest they name it."""
_FORMULA = (2.0, 3.0, 2.0, 4.0)
"""The network is told the amount times the first, and an indicator times the second. A new site's
amount is the least of 1 and the others times its distance to the third nearest and nearest site."""


class ConditioningAugmentation(nn.Module):
    """Given exact coordinates, a network reads them as a station's name and is confidently wrong
    elsewhere. So training adds a random amount of noise and says how much; a known site is then
    drawn with none, and a new one with as much as its distance to the known ones.

    The amount is appended to the static conditions. So is, if the sites have long records, an
    indicator for each that is on only when there is no noise.
    """

    numeric: Tensor
    sites: Tensor
    formula: Tensor

    def __init__(self, spec: SeriesSpec, enabled: bool) -> None:
        super().__init__()
        named = len(spec.sites) * spec.long_records
        self.width = 1 + named if enabled and spec.sites else 0
        self.hides = enabled and spec.protected and len(spec.numeric_static) > 0
        self.season = spec.season if enabled else slice(0, 0)
        self.register_buffer("formula", torch.tensor(_FORMULA))
        self.register_buffer("numeric", torch.tensor(spec.numeric_static), persistent=False)
        self.register_buffer("sites", torch.tensor(spec.sites), persistent=False)

    def for_training(self, batch: Batch, random: torch.Generator) -> tuple[Tensor, Tensor]:
        """Static and per-step conditions."""
        static, dynamic = batch.static, batch.dynamic

        def normal(width: int) -> Tensor:
            return torch.randn(len(static), width, generator=random, device=static.device)

        if self.width:
            uniform = torch.rand(len(static), 1, generator=random, device=static.device)
            amount = (2 * uniform - 1).clamp(min=0)
            static = static.index_add(1, self.numeric, amount * normal(len(self.numeric)))
            static = torch.cat([static, self._told(self._gaps(batch.static), amount)], 1)
        elif self.hides:
            static = static.index_add(1, self.numeric, _HIDING * normal(len(self.numeric)))
        if harmonics := (self.season.stop - self.season.start) // 2:
            orders = torch.arange(1, harmonics + 1, device=static.device)
            turn = (2 * torch.pi * _SEASON_JITTER * normal(1) * orders)[:, None]
            sin, cos = dynamic[..., self.season].chunk(2, -1)
            dynamic = dynamic.clone()
            dynamic[..., self.season] = torch.cat(
                [sin * turn.cos() + cos * turn.sin(), cos * turn.cos() - sin * turn.sin()], -1
            )
        return static, dynamic

    def for_drawing(self, static: Tensor) -> Tensor:
        if not self.width:
            return static
        gaps = self._gaps(static)
        nearest = gaps.topk(min(3, len(self.sites)), largest=False).values

        amount = torch.minimum(
            self.formula[2] * nearest[:, -1:], self.formula[3] * nearest[:, :1]
        ).clamp(max=1)
        # Far from every site the network has seen nothing; the linear mean extrapolates instead.
        inside = static[:, self.numeric].clamp(self.sites.amin(0) - 1, self.sites.amax(0) + 1)
        # What the network says of a remote site is mostly error, so that is made ordinary.
        inside = inside.lerp(self.sites.mean(0), amount**2 / (1 + amount**2))
        return torch.cat([static.index_copy(1, self.numeric, inside), self._told(gaps, amount)], 1)

    def _gaps(self, static: Tensor) -> Tensor:
        """(batch, site): how far each window lies from each known site."""
        return (static[:, None, self.numeric] - self.sites).square().mean(-1).sqrt()

    def _told(self, gaps: Tensor, amount: Tensor) -> Tensor:
        names = (gaps[:, : self.width - 1] < 1e-4) & (amount < 1e-3)
        return torch.cat([self.formula[0] * amount, self.formula[1] * names], 1)
