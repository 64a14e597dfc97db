"""Noise fitted to the data, under which an untrained network already draws the best Gaussian.

Each group of features has a mean and a covariance K over the window and its history. Known cells
are conditioned on exactly, and what stays uncertain is diffused with noise of covariance K^(1/2).
"""

import torch
from torch import Tensor, nn

from tsgen_lightning.batch import HISTORY_SPANS, Shape, overlap
from tsgen_lightning.diffusion.conditioning import Posterior, condition, estimate_covariance
from tsgen_lightning.diffusion.noise import Noise

CACHE_CELLS = 2**24
"""Window² times features, summed over the masks whose posteriors are kept."""


class _Blocks(nn.Module):
    """The groups of one size. A block's entries are its cells, feature by feature, then history."""

    features: Tensor
    mean: Tensor
    covariance: Tensor

    def __init__(self, groups: list[list[int]], time: int, wandering: list[bool]) -> None:
        super().__init__()
        self.count, self.size = len(groups), len(groups[0])
        self.time, self.cells = time, self.size * time
        self.order = [feature for group in groups for feature in group]
        self.wandering = torch.tensor([wandering[group[0]] for group in groups])
        entries = self.size * (time + len(HISTORY_SPANS))
        self.register_buffer("features", torch.tensor(self.order), persistent=False)
        self.register_buffer("mean", torch.zeros(self.count, entries))
        # Stored as integers, since the small eigenvalues need float64, which casting a model
        # would lose and some devices lack.
        identity = torch.eye(entries, dtype=torch.float64).repeat(self.count, 1, 1)
        self.register_buffer("covariance", identity.view(torch.int64))

    def entries(self, values: Tensor, history: Tensor) -> Tensor:
        """(batch, time, feature) and (batch, span, feature) to (batch, block, entry)."""
        features = self.features if values.device == self.features.device else self.order
        parts = (
            part.mT[:, features].reshape(len(part), self.count, -1) for part in (values, history)
        )
        return torch.cat(list(parts), -1)

    def fit(self, values: Tensor, history: Tensor) -> None:
        entries = self.entries(values, history).transpose(0, 1).double()
        mean = entries.mean(1, keepdim=True)
        covariance = estimate_covariance(entries - mean, self.time, self.cells)
        self.mean.copy_(mean[:, 0])
        self.covariance.copy_(covariance.view(torch.int64))

    def posterior(self, mask: Tensor) -> Posterior:
        # History ends where the overlap does, so it is known only if all of that is.
        remembered = mask[: overlap(self.time)].all(0).expand(len(HISTORY_SPANS), -1)
        known = self.entries(mask[None], remembered[None])[0]
        known[self.wandering, self.cells :] = False
        covariance = self.covariance.cpu().view(torch.float64)
        level = covariance.diagonal(dim1=1, dim2=2)[:, : self.cells]
        level = level.view(self.count, self.size, -1).mean(2).sqrt().repeat_interleave(self.time, 1)
        level = nn.functional.pad(level, (0, known.shape[1] - self.cells)) * self.wandering[:, None]
        parts = condition(covariance, known, self.time, self.cells, level)
        return Posterior(*(part.to(self.mean.device) for part in parts))


class Fitted(Noise):
    """Noise with the data's own covariance over time, raised to a power.

    Args:
        power: 0 gives white noise, and 1 noise as smooth as the data.
    """

    inputs, hints = 2, 2
    wandering: Tensor
    hidden: Tensor
    reach: Tensor
    step_size: Tensor
    order: Tensor
    restore: Tensor

    def __init__(self, power: float = 0.5) -> None:
        super().__init__()
        self.power = power

    def build(self, shape: Shape, groups: list[list[int]], wandering: list[bool]) -> None:
        sizes = sorted({len(group) for group in groups})
        self.kinds = [
            _Blocks([group for group in groups if len(group) == size], shape.time, wandering)
            for size in sizes
        ]
        self.blocks = nn.ModuleList(self.kinds)
        order = torch.tensor([feature for blocks in self.kinds for feature in blocks.order])
        self.register_buffer("order", order, persistent=False)
        self.register_buffer("restore", order.argsort(), persistent=False)
        self.register_buffer("wandering", torch.tensor(wandering), persistent=False)
        self.register_buffer("reach", torch.full((shape.features,), torch.inf))
        self.register_buffer("step_size", torch.ones(shape.features))
        # Beside wandering prices, the level of a slow companion such as volume names the era.
        hidden = self.wandering | (self.wandering.float().mean() > 0.5)
        self.register_buffer("hidden", hidden, persistent=False)
        self.gains = torch.tensor([[1.0], [1.0], [0.0]]).repeat(1, shape.features)
        self.grouped = sizes != [1]
        self.capacity = min(
            max(10, CACHE_CELLS // sum(b.count * b.cells**2 for b in self.kinds)), 258
        )
        self._posteriors: dict[tuple[bytes, torch.device], list[Posterior]] = {}
        self.register_load_state_dict_post_hook(_forget)

    def fit(self, values: Tensor, history: Tensor) -> None:
        for blocks in self.kinds:
            blocks.fit(values, history)
        self.reach.copy_(values.abs().amax((0, 1)) + 5)
        self.step_size.copy_(values.diff(dim=1).square().mean((0, 1)).sqrt() + 1e-6)
        _forget(self)

    def given(self, values: Tensor, history: Tensor, masks: Tensor) -> "_Eigenbasis":
        # Whatever is given, a series that has a level cannot run away along a chain.
        reach = self.reach.masked_fill(self.wandering, torch.inf)
        return _Eigenbasis(self, values.clamp(-reach, reach), history.clamp(-reach, reach), masks)

    def prepared(self, mask: Tensor) -> list[Tensor]:
        return [part for posterior in self.posteriors(mask) for part in posterior]

    def posteriors(self, mask: Tensor) -> list[Posterior]:
        """One for each size of group. The most recently used are kept."""
        key = (mask.numpy().tobytes(), self.reach.device)
        found = self._posteriors.pop(key, None)
        if found is None:
            with torch.inference_mode(False):
                found = [blocks.posterior(mask.clone()) for blocks in self.kinds]
        self._posteriors[key] = found
        if len(self._posteriors) > self.capacity:
            del self._posteriors[next(iter(self._posteriors))]
        return found


def _forget(noise: Fitted, _: object = None) -> None:
    noise._posteriors.clear()


class _Eigenbasis:
    """Latents are (mask, window, direction), with unit variance in each eigendirection of that
    mask's posterior."""

    def __init__(self, noise: Fitted, values: Tensor, history: Tensor, masks: Tensor) -> None:
        self.noise, self.parts = noise, len(masks)
        self.batch, self.time, self.features = values.shape
        per_mask = [noise.posteriors(mask) for mask in masks]
        stacked = [
            Posterior(*(torch.stack(field) for field in zip(*posteriors, strict=True)))
            for posteriors in zip(*per_mask, strict=True)
        ]
        self.variances = [posterior.variance for posterior in stacked]
        self.bases = [posterior.basis for posterior in stacked]
        self.surprises = [posterior.surprises for posterior in stacked]

        shifts, centers, ratios = [], [], []
        for blocks, posterior in zip(noise.kinds, stacked, strict=True):
            deviations = (blocks.entries(values, history) - blocks.mean).unflatten(
                0, (self.parts, -1)
            )
            shifts.append((deviations.transpose(1, 2) @ posterior.gain).transpose(1, 2).flatten(2))
            centers.append(blocks.mean[:, : blocks.cells].flatten())
            active = posterior.variance > 0
            ratio = posterior.variance ** (1 - noise.power) * active
            mean = ratio.sum(-1, keepdim=True) / active.sum(-1, keepdim=True).clamp(min=1)
            ratios.append(torch.where(active, ratio / mean, 1))
        self.root = self._joined(ratios).sqrt()
        self.deviation = self._joined([posterior.variance for posterior in stacked]).sqrt()
        shift = torch.cat(shifts, -1)
        self.mean = self._window(shift + torch.cat(centers))

        # Once it is known, the level of a wandering feature is hidden from the network, which
        # then treats a price the same wherever it has gone.
        doubt = self._joined([posterior.doubt for posterior in stacked]).expand_as(shift)
        shifted = self._window(shift)
        self.seen_mean = self.mean - shifted.mean(1, keepdim=True) * noise.hidden
        steps = shifted.diff(dim=1, prepend=shifted[:, :1]) / noise.step_size
        self.hints = torch.cat([self._window(doubt), steps.asinh()], -1)

    def latent(self, values: Tensor) -> Tensor:
        return self._rotated(values - self.mean, self.bases) / self.deviation.clamp(min=1e-9)

    def values(self, latent: Tensor) -> Tensor:
        widening, drift = self._adjustments()
        values = self.mean + self._unrotated(latent * (self.deviation * widening), self.bases)
        return (values.unflatten(0, (self.parts, -1)) + drift[:, None]).flatten(0, 1)

    def white(self, draw: Tensor) -> Tensor:
        # Drawn over time and then rotated, so that the signs of eigenvectors do not matter.
        return self._rotated(draw, self.bases)

    def angle(self, signal: Tensor, noise: Tensor) -> Tensor:
        shape = (self.parts if len(signal) > 1 else 1, -1, 1)
        return torch.atan2(signal.view(shape) * self.root, noise.view(shape))

    def inputs(self, state: Tensor, angle: Tensor) -> Tensor:
        estimate = self._unrotated(state * (angle.sin() * self.deviation), self.bases)
        return torch.cat([self._unrotated(state, self.surprises), self.seen_mean + estimate], -1)

    def velocity(self, output: Tensor, state: Tensor, angle: Tensor) -> Tensor:
        return self._rotated(output, self.surprises)

    def error(self, output: Tensor, data: Tensor, noise: Tensor, angle: Tensor) -> Tensor:
        sin, cos = angle.sin(), angle.cos()
        miss = self._rotated(output, self.surprises) - (cos * data - sin * noise)
        return self._unrotated(miss * (sin + cos * self.root), self.bases)

    def _adjustments(self) -> tuple[Tensor, Tensor]:
        """From `Noise.gains`: a factor for each direction, and (mask, time, feature) to add."""
        assert self.noise.gains is not None
        unknown = self.hints[:: self.batch // self.parts, :, : self.features] > 0
        continued = (unknown[:, -1] & ~unknown[:, 0])[:, None]
        gains = self.noise.gains[:2].where(continued, 1)
        factors = []
        for blocks, variance in zip(self.noise.kinds, self.variances, strict=True):
            quick, slow = gains[..., blocks.features[:: blocks.size], None].unbind(1)
            factors.append(quick * slow ** (variance / variance.amax(-1, True).clamp(min=1e-12)))
        return self._joined(factors), unknown.cumsum(1) * continued * self.noise.gains[2]

    def _joined(self, per_kind: list[Tensor]) -> Tensor:
        return torch.cat([part.flatten(1) for part in per_kind], 1)[:, None]

    def _flat(self, window: Tensor) -> Tensor:
        ordered = window.mT[:, self.noise.order] if self.noise.grouped else window.mT
        return ordered.reshape(self.parts, self.batch // self.parts, -1)

    def _window(self, flat: Tensor) -> Tensor:
        ordered = flat.reshape(self.batch, self.features, self.time)
        return (ordered[:, self.noise.restore] if self.noise.grouped else ordered).mT

    def _rotated(self, window: Tensor, bases: list[Tensor]) -> Tensor:
        return self._product(self._flat(window), bases)

    def _unrotated(self, latent: Tensor, bases: list[Tensor]) -> Tensor:
        return self._window(self._product(latent, [basis.mT for basis in bases]))

    def _product(self, flat: Tensor, bases: list[Tensor]) -> Tensor:
        pieces = flat.split([blocks.count * blocks.cells for blocks in self.noise.kinds], -1)
        rotated = [
            (piece.unflatten(-1, basis.shape[1:3]).transpose(1, 2) @ basis)
            .transpose(1, 2)
            .flatten(2)
            for piece, basis in zip(pieces, bases, strict=True)
        ]
        return rotated[0] if len(rotated) == 1 else torch.cat(rotated, -1)
