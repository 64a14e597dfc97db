"""The GRUs behind the trained scores. Independent runs share each matrix product, for speed."""

import torch
from torch import Tensor, nn

from tsgen_lightning.networks.narrow_gru import Layer


class _Linears(nn.Module):
    """The weights of one linear map per run."""

    def __init__(self, runs: int, inputs: int, outputs: int, random: torch.Generator) -> None:
        super().__init__()
        self.weight, self.bias = (
            nn.Parameter((torch.rand(runs, *shape, generator=random) * 2 - 1) / inputs**0.5)
            for shape in ((outputs, inputs), (outputs,))
        )


class _Layer(nn.Module):
    def __init__(self, runs: int, inputs: int, width: int, random: torch.Generator) -> None:
        super().__init__()
        self.from_input = _Linears(runs, inputs, 3 * width, random)
        self.from_state = _Linears(runs, width, 3 * width, random)

    def forward(self, steps: Tensor) -> Tensor:
        first, second = self.from_input, self.from_state
        return Layer.apply(steps, first.weight, second.weight, first.bias, second.bias)


class ScoringGRUs(nn.Module):
    """`runs` GRUs, each with a linear head, on (run, batch, time, feature)."""

    def __init__(
        self, runs: int, inputs: int, outputs: int, width: int, layers: int, random: torch.Generator
    ) -> None:
        super().__init__()
        sizes = [inputs] + [width] * (layers - 1)
        self.layers = nn.Sequential(*(_Layer(runs, size, width, random) for size in sizes))
        self.head = _Linears(runs, width, outputs, random)

    def forward(self, windows: Tensor) -> Tensor:
        states = self.layers(windows.permute(2, 0, 3, 1).contiguous())
        return (self.head.weight @ states + self.head.bias[..., None]).permute(1, 3, 0, 2)
