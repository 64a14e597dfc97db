"""Noise from a fixed kernel over time, as in TSDiff (Biloš et al. 2023)."""

from typing import Literal

import torch
from torch import Tensor

from tsgen_lightning.batch import Shape
from tsgen_lightning.diffusion.noise import Noise

Target = Literal["noise", "velocity"]
_JITTER = 1e-4
"""Added to the kernel's diagonal, since a smooth kernel is singular without it."""
_REACH = 20
"""Standard deviations. A barely trained network draws wild values, which must not compound."""
_SMALLEST_ANGLE = 4e-3
"""Predicting the noise says nothing about the data where there is no signal at all."""


class Kernel(Noise):
    """Noise L @ e, where L @ L.T is the kernel on times in [0, 1].

    Args:
        predicts: noise, which is e, as in TSDiff; or the velocity. An error in the noise is
            magnified where there is little signal, which only many small steps survive. Default:
            noise with all of TSDiff's other parts (GRU, Discrete, Ancestral), else the velocity.
    """

    inputs, mask_channels = 1, 0
    factor: Tensor
    inverse: Tensor

    def __init__(self, predicts: Target | None = None) -> None:
        super().__init__()
        self.predicts = predicts

    def covariance(self, distance: Tensor) -> Tensor:
        raise NotImplementedError

    def build(self, shape: Shape, groups: list[list[int]], unit_root: list[bool]) -> None:
        times = torch.linspace(0, 1, shape.time, dtype=torch.float64)
        kernel = self.covariance((times[:, None] - times).abs()) + _JITTER * torch.eye(shape.time)
        factor = torch.linalg.cholesky(kernel)
        self.register_buffer("factor", factor.float().contiguous(), persistent=False)
        self.register_buffer("inverse", factor.inverse().float().contiguous(), persistent=False)

    def given(self, values: Tensor, masks: Tensor) -> "_Whitened":
        return _Whitened(self, values.clamp(-_REACH, _REACH), masks)


class GaussianProcess(Kernel):
    """exp(-(distance / sigma)²)"""

    def __init__(self, sigma: float = 0.1, predicts: Target | None = None) -> None:
        super().__init__(predicts)
        self.sigma = sigma

    def covariance(self, distance: Tensor) -> Tensor:
        return torch.exp(-((distance / self.sigma) ** 2))


class OrnsteinUhlenbeck(Kernel):
    """exp(-theta * distance)"""

    def __init__(self, theta: float = 0.5, predicts: Target | None = None) -> None:
        super().__init__(predicts)
        self.theta = theta

    def covariance(self, distance: Tensor) -> Tensor:
        return torch.exp(-self.theta * distance)


class White(Kernel):
    """Independent at every step."""

    def covariance(self, distance: Tensor) -> Tensor:
        return (distance == 0).double()


class _Whitened:
    """The network is not told of known cells. Each estimate is bent through them instead, by
    the smallest change that the kernel allows."""

    def __init__(self, kernel: Kernel, values: Tensor, masks: Tensor) -> None:
        self.factor, self.inverse, self.given = kernel.factor, kernel.inverse, values
        self.mask_conditioning = values[..., :0]
        self.gain, self.of_noise = None, kernel.predicts == "noise"
        if masks.any():
            rows = masks.mT[..., None].to(values) * self.factor
            gram = rows @ rows.mT + 1e-2 * torch.eye(len(self.factor), device=values.device)
            self.gain = torch.linalg.solve(gram, rows)

    def latent(self, values: Tensor) -> Tensor:
        return self.inverse @ values

    def values(self, latent: Tensor) -> Tensor:
        return self.factor @ latent

    def white(self, draw: Tensor) -> Tensor:
        return draw

    def angle(self, signal: Tensor, noise: Tensor) -> Tensor:
        return torch.atan2(signal, noise).clamp(min=_SMALLEST_ANGLE)[:, None, None]

    def inputs(self, state: Tensor, angle: Tensor) -> Tensor:
        return self.values(state)

    def velocity(self, output: Tensor, state: Tensor, angle: Tensor) -> Tensor:
        sin, cos = angle.sin(), angle.cos()
        velocity = (cos * state - output) / sin if self.of_noise else self.inverse @ output
        if self.gain is None:
            return velocity
        miss = (self.given - self.values(sin * state + cos * velocity)).unflatten(
            0, (len(self.gain), -1)
        )
        return velocity + torch.einsum("mbtf,mftk->mbkf", miss, self.gain).flatten(0, 1) / cos

    def error(self, output: Tensor, data: Tensor, noise: Tensor, angle: Tensor) -> Tensor:
        if self.of_noise:
            return output - noise
        return output - self.values(angle.cos() * data - angle.sin() * noise)
