"""The GRUs behind the trained scores. Independent runs share each matrix product, for speed."""

import torch
from torch import Tensor, nn


class _Linears(nn.Module):
    """One linear map per run, on (run, width, example)."""

    def __init__(self, runs: int, inputs: int, outputs: int, random: torch.Generator) -> None:
        super().__init__()
        self.weight, self.bias = (
            nn.Parameter((torch.rand(runs, outputs, width, generator=random) * 2 - 1) / inputs**0.5)
            for width in (inputs, 1)
        )

    def forward(self, values: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, self.weight, values)


class _Layer(nn.Module):
    """The equations of `nn.GRU`. Examples lie on the last axis, so each gate is contiguous."""

    def __init__(self, runs: int, inputs: int, width: int, random: torch.Generator) -> None:
        super().__init__()
        self.sizes = [2 * width, width]
        self.from_input = _Linears(runs, inputs, 3 * width, random)
        self.from_state = _Linears(runs, width, 3 * width, random)

    def forward(self, steps: list[Tensor]) -> list[Tensor]:
        runs, _, examples = steps[0].shape
        state = steps[0].new_zeros(runs, self.sizes[1], examples)
        states = []
        for step in steps:
            gates, news = self.from_input(step).split(self.sizes, 1)
            held_gates, held = self.from_state(state).split(self.sizes, 1)
            reset, keep = (gates + held_gates).sigmoid().chunk(2, 1)
            state = torch.addcmul(news, reset, held).tanh().lerp(state, keep)
            states.append(state)
        return states


class Judges(nn.Module):
    """`runs` GRUs, each with a linear head, on (run, batch, time, feature)."""

    def __init__(
        self, runs: int, inputs: int, outputs: int, width: int, layers: int, random: torch.Generator
    ) -> None:
        super().__init__()
        sizes = [inputs] + [width] * (layers - 1)
        self.layers = nn.Sequential(*(_Layer(runs, size, width, random) for size in sizes))
        self.head = _Linears(runs, width, outputs, random)

    def forward(self, windows: Tensor) -> Tensor:
        states = self.layers(list(windows.permute(2, 0, 3, 1).contiguous()))
        answers = self.head(torch.cat(states, 2))
        return answers.unflatten(2, (len(states), -1)).permute(0, 3, 2, 1)
