"""A copy of a trained network that is tuned to draw in fewer calls."""

import copy

import torch
from torch import Tensor, nn

from tsgen_lightning.networks.denoiser import Network


class Student(nn.Module):
    """`teacher` identifies the sampler and schedule that it imitates in so many `calls`."""

    def __init__(self, network: Network, teacher: int = 0, calls: int = 0) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).requires_grad_(False)
        self.teacher, self.calls = teacher, calls

    def get_extra_state(self) -> Tensor:
        return torch.tensor([self.teacher, self.calls])

    def set_extra_state(self, state: Tensor) -> None:
        self.teacher, self.calls = state.tolist()
