"""Any `nn.Module` over sequences as the denoiser."""

import torch
from torch import Tensor, nn

from tsgen_lightning.batch import Shape
from tsgen_lightning.errors import InputError
from tsgen_lightning.networks.denoiser import Network, sinusoids

_LEVEL_WIDTH, _LEVEL_FREQUENCY = 32, 50


class Backbone(Network):
    """Puts a linear layer before and after a module that maps (batch, time, width) to the same.
    Each token holds its step's state and conditions, its position and the noise level.

    Args:
        module: It must keep each argument of its constructor in an attribute of the same name.
        width: Of a token. Default: the module's attribute `width`, or 64.
    """

    def __init__(self, module: nn.Module, width: int | None = None) -> None:
        super().__init__()
        self.module, self.width = module, width or getattr(module, "width", 64)
        self.describe()  # refuses now what a checkpoint could not rebuild

    def build(self, shape: Shape, inputs: int) -> None:
        self.embed = nn.Linear(inputs + shape.static + shape.dynamic, self.width)
        self.embed_level = nn.Linear(_LEVEL_WIDTH, self.width)
        self.position = nn.Parameter(0.02 * torch.randn(shape.time, self.width))
        self.head = nn.Linear(self.width, shape.features)
        nn.init.zeros_(self.head.weight)  # so that it begins as the noise process alone
        nn.init.zeros_(self.head.bias)

    def hidden_matrices(self) -> list[Tensor]:
        return [weight for weight in self.module.parameters() if weight.ndim == 2]

    def forward(self, inputs: Tensor, noise_level: Tensor, prepared: Tensor) -> Tensor:
        level = self.embed_level(sinusoids(noise_level[:, None], _LEVEL_WIDTH, _LEVEL_FREQUENCY))
        tokens = self.embed(torch.cat([inputs, prepared], -1)) + self.position + level
        # Dropout and the like must be off in any draw, also between two steps of training.
        output = self.module.train(torch.is_grad_enabled())(tokens)
        if not isinstance(output, Tensor) or output.shape != tokens.shape:
            raise InputError(
                f"{type(self.module).__name__} must return one tensor of its input's shape, "
                f"{tuple(tokens.shape)}."
            )
        return self.head(output)
