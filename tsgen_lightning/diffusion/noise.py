"""The contract of a noise process: coordinates in which its noise is white."""

from typing import ClassVar, Protocol

import torch
from torch import Tensor, nn

from tsgen_lightning.batch import Shape
from tsgen_lightning.parts import Part


class Coordinates(Protocol):
    """Latent coordinates for one batch, given the cells that are known in it.

    Windows are (batch, time, feature). The layout of latents is the process's own.
    """

    mask_conditioning: Tensor
    """(batch, time, mask_channels * feature): what the network is told about the known cells."""

    def latent(self, values: Tensor) -> Tensor: ...

    def values(self, latent: Tensor) -> Tensor: ...

    def white(self, draw: Tensor) -> Tensor:
        """Latent noise from a standard normal window."""

    def angle(self, signal: Tensor, noise: Tensor) -> Tensor:
        """The angle of each latent direction, for scales of shape (batch,) or (1,)."""

    def inputs(self, state: Tensor, angle: Tensor) -> Tensor:
        """(batch, time, inputs * feature): what the network sees of a noisy state."""

    def velocity(self, output: Tensor, state: Tensor, angle: Tensor) -> Tensor:
        """The velocity that the network's output stands for."""

    def error(self, output: Tensor, data: Tensor, noise: Tensor, angle: Tensor) -> Tensor:
        """(batch, time, feature): the error whose square is the loss."""


class Noise(Part, nn.Module):
    """A noise process over the window."""

    inputs: ClassVar[int]
    mask_channels: ClassVar[int]
    """Network inputs per feature that change with the state, and that do not."""

    patterns: int = 2
    """How many masks it can keep ready for training, beside the usual ones."""

    def build(self, shape: Shape, groups: list[list[int]], unit_root: list[bool]) -> None:
        """Allocate what the process needs for windows of this shape."""
        raise NotImplementedError

    def fit(self, values: Tensor) -> None:
        """Adapt to training windows. A fixed process has nothing to do."""

    def runaways(self, values: Tensor) -> Tensor:
        """(window,): whether a drawn one lies further out than the data could."""
        return torch.zeros(len(values), dtype=torch.bool, device=values.device)

    def prepared(self, mask: Tensor) -> list[Tensor] | None:
        """The tensors that `given` reads for this mask, if it then needs nothing from the host."""
        return None

    def given(self, values: Tensor, masks: Tensor) -> Coordinates:
        """`masks` is (mask, time, feature) on the CPU, true where known. The batch is as many
        equal parts, and each has one of them."""
        raise NotImplementedError
