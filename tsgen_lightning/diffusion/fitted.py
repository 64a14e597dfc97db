"""Noise fitted to the data, under which an untrained network already draws the best Gaussian.

Each group of features has a mean and a covariance over the window. Known cells are
conditioned on exactly, which leaves a covariance S. Noise has the covariance S^power.
"""

from functools import partial

import torch
from torch import Tensor, nn

from tsgen_lightning.batch import Shape
from tsgen_lightning.diffusion.blocks import Blocks
from tsgen_lightning.diffusion.eigenbasis import Axes, Eigenbasis, Prior
from tsgen_lightning.diffusion.masks import USUAL_MASKS
from tsgen_lightning.diffusion.noise import Noise
from tsgen_lightning.memory import recalled

CACHE_CELLS = 2**24
"""Window² times features, summed over the masks whose posteriors are kept, roughly."""
_FEWEST_PATTERNS, _MOST_PATTERNS = 8, 256
_MARGIN = 5
"""Standard deviations beyond the training values, past which a known cell is clamped. As far
again, a drawn one has run away."""
_LEAP = 100
"""Usual steps. A unit root may lie anywhere, but has run away if it moves so far at once."""


class Fitted(Noise, Prior):
    """Noise with the data's own covariance over time, raised to a power.

    Args:
        power: 0 gives white noise, and 1 noise as smooth as the data.
    """

    inputs, mask_channels = 2, 2
    unit_root: Tensor
    reach: Tensor

    def __init__(self, power: float = 0.5) -> None:
        super().__init__()
        self.power = power

    def build(self, shape: Shape, groups: list[list[int]], unit_root: list[bool]) -> None:
        sizes = sorted({len(group) for group in groups})
        self.kinds = [
            Blocks([group for group in groups if len(group) == size], shape, unit_root)
            for size in sizes
        ]
        self.blocks = nn.ModuleList(self.kinds)
        order = torch.tensor([feature for blocks in self.kinds for feature in blocks.order])
        self.register_buffer("order", order, persistent=False)
        self.register_buffer("restore", order.argsort(), persistent=False)
        self.register_buffer("unit_root", torch.tensor(unit_root), persistent=False)
        self.register_buffer("reach", torch.full((shape.features,), torch.inf))
        self.register_buffer("step_size", torch.ones(shape.features))
        # Beside prices, the level of a slow companion such as volume names the era.
        hidden = self.unit_root | (self.unit_root.float().mean() > 0.5)
        self.register_buffer("hidden", hidden, persistent=False)
        self.grouped = sizes != [1]
        capacity = CACHE_CELLS // sum(b.count * b.cells**2 for b in self.kinds)
        self.patterns = min(max(_FEWEST_PATTERNS, capacity - 2), _MOST_PATTERNS)
        self._kept: dict[tuple[bytes, torch.device], Axes] = {}
        self.register_load_state_dict_post_hook(partial(Fitted.forget))

    def fit(self, values: Tensor) -> None:
        for blocks in self.kinds:
            blocks.fit(values)
        self.reach.copy_(values.abs().amax((0, 1)) + _MARGIN)
        self.step_size.copy_(values.diff(dim=1).square().mean((0, 1)).sqrt() + 1e-6)
        self.forget()

    def forget(self, *_: object) -> None:
        self._kept.clear()

    def given(self, values: Tensor, masks: Tensor) -> Eigenbasis:
        axes, limit = Axes.joined([self._axes(mask) for mask in masks]), self._limit()
        return Eigenbasis(self, axes, values.clamp(-limit, limit), bool(masks.any()))

    def runaways(self, values: Tensor) -> Tensor:
        leaps = (values.diff(dim=1).abs().amax(1) > _LEAP * self.step_size) & self.unit_root
        return ~((values.abs().amax(1) <= self._limit() + _MARGIN) & ~leaps).all(1)

    def _limit(self) -> Tensor:
        return self.reach.masked_fill(self.unit_root, torch.inf)

    def prepared(self, mask: Tensor) -> list[Tensor]:
        return self._axes(mask).tensors()

    def _axes(self, mask: Tensor) -> Axes:
        """The most recently used are kept. Training takes its masks in turn, so with room for one
        too few it would compute each anew."""

        @torch.inference_mode(False)
        def make() -> Axes:
            return Axes.of([blocks.posterior(mask.clone()) for blocks in self.kinds], self.power)

        key = (mask.numpy().tobytes(), self.reach.device)
        return recalled(self._kept, key, make, self.patterns + USUAL_MASKS)
