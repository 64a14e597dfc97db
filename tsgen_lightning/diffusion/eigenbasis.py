"""The coordinates of fitted noise: the eigendirections of what the known cells leave uncertain."""

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from tsgen_lightning.diffusion.conditioning import Posterior

if TYPE_CHECKING:
    from tsgen_lightning.diffusion.fitted import Fitted


class Axes(NamedTuple):
    """All that depends on the masks alone. The lists have an entry for each size of group, as in
    `Posterior` but with a leading axis of masks. The rest is (mask, 1, direction or cell)."""

    gains: list[Tensor]
    bases: list[Tensor]
    surprises: list[Tensor]
    deviation: Tensor
    root: Tensor
    """The ratio of signal to noise, as standard deviations."""
    slowness: Tensor
    """The variance, as a share of the largest in its group."""
    doubt: Tensor

    @classmethod
    def of(cls, posteriors: list[Posterior], power: float) -> "Axes":
        """For one mask, and noise of the posterior's covariance to this `power`."""
        rows = []
        for posterior in posteriors:
            variance, active = posterior.variance, posterior.variance > 0
            ratio = variance ** (1 - power) * active
            mean = ratio.sum(-1, keepdim=True) / active.sum(-1, keepdim=True).clamp(min=1)
            root = torch.where(active, ratio / mean, 1).sqrt()
            slowness = variance / variance.amax(-1, keepdim=True).clamp(min=1e-12)
            rows.append(torch.stack([variance.sqrt(), root, slowness, posterior.doubt]).flatten(1))
        return cls(
            [posterior.gain[None] for posterior in posteriors],
            [posterior.basis[None] for posterior in posteriors],
            [posterior.surprises[None] for posterior in posteriors],
            *torch.cat(rows, 1)[:, None, None],
        )

    @classmethod
    def joined(cls, each: list["Axes"]) -> "Axes":
        if len(each) == 1:
            return each[0]
        tensors = [torch.cat(parts) for parts in zip(*map(cls.tensors, each), strict=True)]
        kinds = len(each[0].gains)
        gains, bases, surprises = (tensors[i * kinds : (i + 1) * kinds] for i in range(3))
        return cls(gains, bases, surprises, *tensors[3 * kinds :])

    def tensors(self) -> list[Tensor]:
        return [*self.gains, *self.bases, *self.surprises, *self[3:]]


class Eigenbasis:
    """Latents are (mask, window, direction), with unit variance in each direction."""

    def __init__(self, noise: "Fitted", axes: Axes, values: Tensor, history: Tensor) -> None:
        self.noise, self.axes, self.parts = noise, axes, len(axes.root)
        self.batch, self.time, self.features = values.shape
        shifts = []
        for blocks, gain in zip(noise.kinds, axes.gains, strict=True):
            known = (blocks.entries(values, history) - blocks.mean).unflatten(0, (self.parts, -1))
            shifts.append((known.transpose(1, 2) @ gain).transpose(1, 2).flatten(2))
        shifted = self._windows(torch.cat(shifts, -1))
        center = torch.cat([blocks.mean[:, : blocks.cells].flatten() for blocks in noise.kinds])
        self.mean = shifted + self._windows(center)
        self.doubt = self._windows(axes.doubt)

        # Once it is known, the level of a wandering feature is hidden from the network, which
        # then treats a price the same wherever it has gone.
        self.seen_mean = self.mean - shifted.mean(1, keepdim=True) * noise.hidden
        steps = shifted.diff(dim=1, prepend=shifted[:, :1]) / noise.step_size
        doubt = self.doubt.repeat_interleave(self.batch // self.parts, 0)
        self.hints = torch.cat([doubt, steps.asinh()], -1)

    def latent(self, values: Tensor) -> Tensor:
        axes = self.axes
        return self._rotated(values - self.mean, axes.bases) / axes.deviation.clamp(min=1e-9)

    def values(self, latent: Tensor) -> Tensor:
        widening, drift = self._adjustments()
        spread = self.axes.deviation * widening
        values = self.mean + self._unrotated(latent * spread, self.axes.bases)
        return (values.unflatten(0, (self.parts, -1)) + drift[:, None]).flatten(0, 1)

    def white(self, draw: Tensor) -> Tensor:
        # Drawn over time and then rotated, so that the signs of eigenvectors do not matter.
        return self._rotated(draw, self.axes.bases)

    def angle(self, signal: Tensor, noise: Tensor) -> Tensor:
        shape = (self.parts if len(signal) > 1 else 1, -1, 1)
        return torch.atan2(signal.view(shape) * self.axes.root, noise.view(shape))

    def inputs(self, state: Tensor, angle: Tensor) -> Tensor:
        axes = self.axes
        estimate = self._unrotated(state * (angle.sin() * axes.deviation), axes.bases)
        return torch.cat([self._unrotated(state, axes.surprises), self.seen_mean + estimate], -1)

    def velocity(self, output: Tensor, state: Tensor, angle: Tensor) -> Tensor:
        return self._rotated(output, self.axes.surprises)

    def error(self, output: Tensor, data: Tensor, noise: Tensor, angle: Tensor) -> Tensor:
        sin, cos = angle.sin(), angle.cos()
        miss = self._rotated(output, self.axes.surprises) - (cos * data - sin * noise)
        return self._unrotated(miss * (sin + cos * self.axes.root), self.axes.bases)

    def _adjustments(self) -> tuple[Tensor, Tensor]:
        """From `Noise.gains`: a factor for each direction, and (mask, time, feature) to add."""
        assert self.noise.gains is not None
        unknown = self.doubt > 0
        continued = (unknown[:, -1] & ~unknown[:, 0])[:, None]
        gains = self.noise.gains[:2].where(continued, 1)[..., self.noise.leaders]
        quick, slow = gains.repeat_interleave(self.time, -1).chunk(2, 1)
        return quick * slow**self.axes.slowness, unknown.cumsum(1) * continued * self.noise.gains[2]

    def _windows(self, flat: Tensor) -> Tensor:
        ordered = flat.reshape(-1, self.features, self.time)
        return (ordered.index_select(1, self.noise.restore) if self.noise.grouped else ordered).mT

    def _rotated(self, windows: Tensor, bases: list[Tensor]) -> Tensor:
        ordered = windows.mT.index_select(1, self.noise.order) if self.noise.grouped else windows.mT
        return self._product(ordered.reshape(self.parts, self.batch // self.parts, -1), bases)

    def _unrotated(self, latent: Tensor, bases: list[Tensor]) -> Tensor:
        return self._windows(self._product(latent, [basis.mT for basis in bases]))

    def _product(self, flat: Tensor, bases: list[Tensor]) -> Tensor:
        pieces = flat.split([blocks.count * blocks.cells for blocks in self.noise.kinds], -1)
        rotated = [
            (piece.unflatten(-1, basis.shape[1:3]).transpose(1, 2) @ basis)
            .transpose(1, 2)
            .flatten(2)
            for piece, basis in zip(pieces, bases, strict=True)
        ]
        return rotated[0] if len(rotated) == 1 else torch.cat(rotated, -1)
