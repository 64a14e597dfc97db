"""The coordinates of fitted noise: the eigendirections of what the known cells leave uncertain.

Given the known cells, a window x has the mean m and the covariance U diag(v) U'. Its latent is

    z = diag(v)^(-1/2) U' (x - m)

which has unit variance in each direction. Noise has the variances v^power, so a direction's ratio
of signal to noise is r² = v^(1 - power), scaled to a mean of 1, and its angle on the path is

    angle = atan2(r * signal, noise)

The network reads and writes innovations R z, where R is the rotation in `Posterior.innovations`.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from tsgen_lightning.diffusion.blocks import Blocks
from tsgen_lightning.diffusion.conditioning import Posterior


class Prior:
    """What the coordinates need of the fitted Gaussians. The tensors are (feature,)."""

    kinds: list[Blocks]
    grouped: bool
    order: Tensor
    """Features as the blocks hold them. `restore` undoes it."""
    restore: Tensor
    hidden: Tensor
    step_size: Tensor


class Axes(NamedTuple):
    """All that depends on the masks alone. The lists have an entry for each size of group, as in
    `Posterior` but with a leading axis of masks. The rest is (mask, 1, direction or cell)."""

    gains: list[Tensor]
    bases: list[Tensor]
    innovations: list[Tensor]
    deviation: Tensor
    root: Tensor
    """r. `deviation` is the root of v."""
    posterior_std: Tensor

    @classmethod
    def of(cls, posteriors: list[Posterior], power: float) -> "Axes":
        """For one mask, and noise of the posterior's covariance to this `power`."""
        rows = []
        for posterior in posteriors:
            variance, active = posterior.variance, posterior.variance > 0
            ratio = variance ** (1 - power) * active
            mean = ratio.sum(-1, keepdim=True) / active.sum(-1, keepdim=True).clamp(min=1)
            root = torch.where(active, ratio / mean, 1).sqrt()
            rows.append(torch.stack([variance.sqrt(), root, posterior.posterior_std]).flatten(1))
        return cls(
            [posterior.gain[None] for posterior in posteriors],
            [posterior.basis[None] for posterior in posteriors],
            [posterior.innovations[None] for posterior in posteriors],
            *torch.cat(rows, 1)[:, None, None],
        )

    @classmethod
    def joined(cls, each: list["Axes"]) -> "Axes":
        if len(each) == 1:
            return each[0]
        tensors = [torch.cat(parts) for parts in zip(*map(cls.tensors, each), strict=True)]
        kinds = len(each[0].gains)
        gains, bases, innovations = (tensors[i * kinds : (i + 1) * kinds] for i in range(3))
        return cls(gains, bases, innovations, *tensors[3 * kinds :])

    def tensors(self) -> list[Tensor]:
        return [*self.gains, *self.bases, *self.innovations, *self[3:]]


class Eigenbasis:
    """Latents are (mask, window, direction), with unit variance in each direction."""

    def __init__(self, prior: Prior, axes: Axes, values: Tensor, any_known: bool) -> None:
        self.prior, self.axes, self.parts, self.any_known = prior, axes, len(axes.root), any_known
        self.batch, self.time, self.features = values.shape
        center = self._windows(torch.cat([blocks.mean.flatten() for blocks in prior.kinds]))
        shifted = self._predicted(values - center)
        self.mean = shifted + center
        posterior_std = self._windows(axes.posterior_std)
        posterior_std = posterior_std.repeat_interleave(len(shifted) // self.parts, 0)

        # Once it is known, the level of a unit-root feature is hidden from the network, which
        # then treats a price the same wherever it has gone.
        self.hidden_level = shifted.mean(1, keepdim=True) * prior.hidden
        self.seen_mean = self.mean - self.hidden_level
        steps = shifted.diff(dim=1, prepend=shifted[:, :1]) / prior.step_size
        self.mask_conditioning = torch.cat([posterior_std, steps.asinh()], -1).expand(
            self.batch, -1, -1
        )

    def latent(self, values: Tensor) -> Tensor:
        """z of windows (batch, time, feature)."""
        axes = self.axes
        return self._rotated(values - self.mean, axes.bases) / axes.deviation.clamp(min=1e-9)

    def values(self, latent: Tensor) -> Tensor:
        """x = m + U diag(v)^(1/2) z"""
        return self.mean + self._unrotated(latent * self.axes.deviation, self.axes.bases)

    def mapped(self, values: Tensor, mapping: Callable[[Tensor], Tensor]) -> Tensor:
        """Windows changed by `mapping`, less what its change of the known cells predicts. So those
        cells stay, and the others still join them."""
        seen = values - self.hidden_level
        change = mapping(seen) - seen
        return values + change - self._predicted(change)

    def white(self, draw: Tensor) -> Tensor:
        # Drawn over time and then rotated, so that the signs of eigenvectors do not matter.
        return self._rotated(draw, self.axes.bases)

    def angle(self, signal: Tensor, noise: Tensor) -> Tensor:
        shape = (self.parts if len(signal) > 1 else 1, -1, 1)
        return torch.atan2(signal.view(shape) * self.axes.root, noise.view(shape))

    def inputs(self, state: Tensor, angle: Tensor) -> Tensor:
        """The state's innovations, and the Gaussian's estimate of x, whose z is sin * state."""
        axes = self.axes
        estimate = self._unrotated(state * (angle.sin() * axes.deviation), axes.bases)
        return torch.cat([self._unrotated(state, axes.innovations), self.seen_mean + estimate], -1)

    def velocity(self, output: Tensor, state: Tensor, angle: Tensor) -> Tensor:
        return self._rotated(output, self.axes.innovations)

    def error(self, output: Tensor, data: Tensor, noise: Tensor, angle: Tensor) -> Tensor:
        """The velocity's miss, weighted as on the straight path, and by cell for the mask."""
        sin, cos = angle.sin(), angle.cos()
        miss = self._rotated(output, self.axes.innovations) - (cos * data - sin * noise)
        return self._unrotated(miss * (sin + cos * self.axes.root), self.axes.bases)

    def _predicted(self, deviations: Tensor) -> Tensor:
        """The deviations from the mean that those of the known cells lead to expect. Without any
        known cells, one window of zeros stands for all."""
        if not self.any_known:
            return torch.zeros_like(deviations[:1])
        shifts = []
        for blocks, gain in zip(self.prior.kinds, self.axes.gains, strict=True):
            known = blocks.entries(deviations).unflatten(0, (self.parts, -1))
            shifts.append((known.transpose(1, 2) @ gain).transpose(1, 2).flatten(2))
        return self._windows(torch.cat(shifts, -1))

    def _windows(self, flat: Tensor) -> Tensor:
        ordered = flat.reshape(-1, self.features, self.time)
        return (ordered.index_select(1, self.prior.restore) if self.prior.grouped else ordered).mT

    def _rotated(self, windows: Tensor, bases: list[Tensor]) -> Tensor:
        ordered = windows.mT.index_select(1, self.prior.order) if self.prior.grouped else windows.mT
        return self._product(ordered.reshape(self.parts, self.batch // self.parts, -1), bases)

    def _unrotated(self, latent: Tensor, bases: list[Tensor]) -> Tensor:
        return self._windows(self._product(latent, [basis.mT for basis in bases]))

    def _product(self, flat: Tensor, bases: list[Tensor]) -> Tensor:
        pieces = flat.split([blocks.count * blocks.cells for blocks in self.prior.kinds], -1)
        rotated = [
            (piece.unflatten(-1, basis.shape[1:3]).transpose(1, 2) @ basis)
            .transpose(1, 2)
            .flatten(2)
            for piece, basis in zip(pieces, bases, strict=True)
        ]
        return rotated[0] if len(rotated) == 1 else torch.cat(rotated, -1)
