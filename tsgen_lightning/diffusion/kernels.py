"""Noise from a fixed kernel over time, as in TSDiff (Biloš et al. 2023)."""

import torch
from torch import Tensor

from tsgen_lightning.batch import Shape
from tsgen_lightning.diffusion.noise import Noise


class Kernel(Noise):
    """Noise L @ e, where L @ L.T is the kernel on times in [0, 1]. The network predicts e."""

    inputs, hints = 1, 0
    factor: Tensor
    inverse: Tensor

    def covariance(self, distance: Tensor) -> Tensor:
        raise NotImplementedError

    def build(self, shape: Shape, groups: list[list[int]], wandering: list[bool]) -> None:
        times = torch.linspace(0, 1, shape.time, dtype=torch.float64)
        kernel = self.covariance((times[:, None] - times).abs()) + 1e-4 * torch.eye(shape.time)
        factor = torch.linalg.cholesky(kernel)
        self.register_buffer("factor", factor.float().contiguous(), persistent=False)
        self.register_buffer("inverse", factor.inverse().float().contiguous(), persistent=False)

    def given(self, values: Tensor, history: Tensor, masks: Tensor) -> "_Whitened":
        # A barely trained network draws wild values, which a chain must not compound.
        return _Whitened(self, values.clamp(-20, 20), masks)


class GaussianProcess(Kernel):
    """exp(-(distance / sigma)²)"""

    def __init__(self, sigma: float = 0.1) -> None:
        super().__init__()
        self.sigma = sigma

    def covariance(self, distance: Tensor) -> Tensor:
        return torch.exp(-((distance / self.sigma) ** 2))


class OrnsteinUhlenbeck(Kernel):
    """exp(-theta * distance)"""

    def __init__(self, theta: float = 0.5) -> None:
        super().__init__()
        self.theta = theta

    def covariance(self, distance: Tensor) -> Tensor:
        return torch.exp(-self.theta * distance)


class White(Kernel):
    """Independent at every step."""

    def __init__(self) -> None:
        super().__init__()

    def covariance(self, distance: Tensor) -> Tensor:
        return (distance == 0).double()


class _Whitened:
    """The network is not told of known cells. Each estimate is bent through them instead, by
    the smallest change that the kernel allows."""

    def __init__(self, kernel: Kernel, values: Tensor, masks: Tensor) -> None:
        self.factor, self.inverse, self.given = kernel.factor, kernel.inverse, values
        self.hints = values[..., :0]
        self.gain = None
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
        # Predicting the noise says nothing about the data where there is no signal at all.
        return torch.atan2(signal, noise).clamp(min=4e-3)[:, None, None]

    def inputs(self, state: Tensor, angle: Tensor) -> Tensor:
        return self.values(state)

    def velocity(self, output: Tensor, state: Tensor, angle: Tensor) -> Tensor:
        sin, cos = angle.sin(), angle.cos()
        velocity = (cos * state - output) / sin
        if self.gain is None:
            return velocity
        miss = (self.given - self.values(sin * state + cos * velocity)).unflatten(
            0, (len(self.gain), -1)
        )
        return velocity + torch.einsum("mbtf,mftk->mbkf", miss, self.gain).flatten(0, 1) / cos

    def error(self, output: Tensor, data: Tensor, noise: Tensor, angle: Tensor) -> Tensor:
        return output - noise
