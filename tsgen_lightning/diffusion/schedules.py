"""Schedules: how much signal and noise there is at each noise level, from 1 (noise) to 0."""

import torch
from torch import Tensor

from tsgen_lightning.parts import Part


class Schedule(Part):
    """A noisy window is signal * data + noise * draw."""

    def scales(self, noise_level: Tensor) -> tuple[Tensor, Tensor]:
        """The factors (signal, noise)."""
        raise NotImplementedError

    def training_levels(self, uniform: Tensor) -> Tensor:
        """Noise levels to train at, from draws in [0, 1)."""
        raise NotImplementedError

    def sampling_levels(self, steps: int) -> Tensor:
        """`steps` + 1 noise levels from 1 down to 0."""
        raise NotImplementedError


class Straight(Schedule):
    """The straight path of flow matching (Lipman et al. 2023).

    Args:
        bias: Above 1, more of the sampling levels are noisy ones, where the level is decided.
        sharpness: Above 1, they lie closer together at both ends.
    """

    def __init__(self, bias: float = 1.5, sharpness: float = 1.3) -> None:
        self.bias, self.sharpness = bias, sharpness

    def scales(self, noise_level: Tensor) -> tuple[Tensor, Tensor]:
        return 1 - noise_level, noise_level

    def training_levels(self, uniform: Tensor) -> Tensor:
        return 1 - uniform

    def sampling_levels(self, steps: int) -> Tensor:
        even = torch.linspace(1, 0, steps + 1)
        left = self.bias * even**self.sharpness
        return left / (left + (1 - even) ** self.sharpness)


class Discrete(Schedule):
    """The variance-preserving chain of Ho et al. (2020), with betas that rise linearly."""

    def __init__(self, steps: int = 100, first_beta: float = 1e-4, last_beta: float = 0.2) -> None:
        self.steps, self.first_beta, self.last_beta = steps, first_beta, last_beta
        betas = torch.linspace(first_beta, last_beta, steps, dtype=torch.float64)
        kept = torch.cat([torch.ones(1), (1 - betas).cumprod(0)])
        self._scales = torch.stack([kept, 1 - kept]).sqrt().float()

    def scales(self, noise_level: Tensor) -> tuple[Tensor, Tensor]:
        self._scales = self._scales.to(noise_level.device)
        signal, noise = self._scales[:, (noise_level * self.steps).round().long()]
        return signal, noise

    def training_levels(self, uniform: Tensor) -> Tensor:
        return ((uniform * self.steps).floor() + 1) / self.steps

    def sampling_levels(self, steps: int) -> Tensor:
        return torch.linspace(self.steps, 0, min(steps, self.steps) + 1).round() / self.steps
