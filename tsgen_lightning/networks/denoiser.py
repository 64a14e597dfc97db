"""The contract of a denoising network."""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from tsgen_lightning.batch import Shape
from tsgen_lightning.parts import Part


class Network(Part, nn.Module):
    """Its layers are made in `build`, once the data's shape is known."""

    tolerates_bfloat16: ClassVar[bool] = False
    replayable: ClassVar[bool] = False
    """Whether a CUDA graph can record it: it never copies to or from the host."""

    def hidden_matrices(self) -> list[Tensor]:
        """The weights that Muon trains."""
        return [w for w in self.parameters() if w.ndim == 2]

    def build(self, shape: Shape, inputs: int) -> None:
        """`inputs` is the width of `forward`'s first argument."""
        raise NotImplementedError

    def prepare(self, static: Tensor, dynamic: Tensor) -> Any:
        """Whatever depends only on the conditions, computed once for all noise levels."""
        raise NotImplementedError

    def forward(self, inputs: Tensor, noise_level: Tensor, prepared: Any) -> Tensor:
        """(batch, time, inputs) at noise levels (batch,) or (1,) to (batch, time, feature)."""
        raise NotImplementedError


def sinusoids(position: Tensor, width: int, highest: float) -> Tensor:
    """Positions in [0, 1] as sines and cosines, at frequencies from 1 to `highest`."""
    exponents = torch.linspace(0, math.log(highest), width // 2, device=position.device)
    radians = position[..., None] * exponents.exp()
    return torch.cat([radians.sin(), radians.cos()], -1)
