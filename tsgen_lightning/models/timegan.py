"""TimeGAN (Yoon et al. 2019), the paper's baseline."""

import math
import warnings
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import softplus

from tsgen_lightning.batch import Batch
from tsgen_lightning.encoding.scaling import with_scaling
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.models.base import SeriesModel
from tsgen_lightning.networks.timegan import TimeGANNetworks
from tsgen_lightning.seeding import KeyedNoise, generator
from tsgen_lightning.training.budget import Budget
from tsgen_lightning.training.wiring import callback_of

ITERATIONS = 50_000
"""Of each phase in the original."""
JOINT_BATCHES = 3
"""Of a joint iteration: two for the generator and the autoencoder, one for the discriminator."""
PHASE_SHARE = 1 / (2 + JOINT_BATCHES)
"""Of the budget, for each of the first two phases: all three then get as many iterations."""
DISCRIMINATOR_FLOOR = 0.15
"""At or below this loss the discriminator is too far ahead, and waits."""
TRAINED_BY = {
    "autoencoder": ("embedder", "recovery"),
    "supervisor": ("supervisor",),
    "generator": ("generator", "supervisor"),
    "embedder": ("embedder", "recovery"),
    "discriminator": ("discriminator",),
}
"""The networks that each loss trains. As in the original, each loss has its own Adam."""


class TimeGAN(SeriesModel):
    """An unconditional GAN in the latent space of a recurrent autoencoder, on values in [0, 1].

    A step is one batch. The first fifth of the budget trains the autoencoder, the second fifth
    the supervisor, and the rest all five networks.

    Args:
        spec: The data's description.
        width: Size of every GRU's state, and of the latent space.
        layers: Layers of each GRU. The supervisor has one fewer.
        learning_rate: Adam's, constant.
        gamma: Weight of the adversarial terms on the generator's raw latents.
        ignore_conditions: Accept data with static conditions, covariates, statistics or a trend,
            and leave them unused.
        seed: Fixes the weights, the batches and the noise.
    """

    can_complete: ClassVar[bool] = False

    def __init__(
        self,
        spec: SeriesSpec | dict[str, Any],
        width: int = 24,
        layers: int = 3,
        learning_rate: float = 1e-3,
        gamma: float = 1.0,
        ignore_conditions: bool = False,
        seed: int = 0,
    ) -> None:
        spec = SeriesSpec.from_dict(spec) if isinstance(spec, dict) else spec
        super().__init__(with_scaling(spec, "minmax"), seed)
        if width < 1 or layers < 2 or spec.window < 2:
            raise InputError(
                "TimeGAN needs a width of at least 1, 2 layers and a window of 2, "
                f"not {width}, {layers} and {spec.window}."
            )
        if not (0 < learning_rate < math.inf and 0 <= gamma < math.inf):
            raise InputError(
                "TimeGAN needs a positive learning_rate and a gamma of 0 or more, "
                f"not {learning_rate} and {gamma}."
            )
        _check_conditions(self.spec, ignore_conditions)
        self.width, self.layers, self.learning_rate = width, layers, learning_rate
        self.gamma, self.ignore_conditions = gamma, ignore_conditions
        self.networks = TimeGANNetworks(
            self.spec.shape.features, width, layers, generator(seed, "weights")
        )
        self.automatic_optimization = False

    def default_steps(self) -> int:
        return (2 + JOINT_BATCHES) * ITERATIONS

    @property
    def phase(self) -> str:
        if (spent := callback_of(self.trainer, Budget).spent) < PHASE_SHARE:
            return "autoencoder"
        return "supervisor" if spent < 2 * PHASE_SHARE else "joint"

    def draw(self, batch: Batch, noise: KeyedNoise) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):
            return self.networks(torch.special.ndtr(noise(*batch.values.shape[1:])))

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        return [
            torch.optim.Adam(self._weights(loss), self.learning_rate, fused=True)
            for loss in TRAINED_BY
        ]

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):
            if (phase := self.phase) == "autoencoder":
                error = self._reconstruction_error(self.networks.embedder(batch.values), batch)
                return self._descend("autoencoder", 10 * error.sqrt())
            if phase == "supervisor":
                with torch.no_grad():
                    latent = self.networks.embedder(batch.values)
                return self._descend("supervisor", self._next_step_error(latent))
            if self.global_step % JOINT_BATCHES < JOINT_BATCHES - 1:
                return self._train_generator_and_embedder(batch)
            return self._train_discriminator(batch)

    def _train_generator_and_embedder(self, batch: Batch) -> Tensor:
        networks = self.networks
        # The generator's update leaves the embedder alone, so one embedding serves both.
        latent = networks.embedder(batch.values)
        raw, supervised = self._fake_latents(batch)
        logits = networks.discriminator(torch.cat([supervised, raw]), frozen=True)
        on_supervised, on_raw = softplus(-logits).view(2, -1).mean(1)
        moments = moment_gap(networks.recovery(supervised, frozen=True), batch)
        next_step = self._next_step_error(latent.detach()).sqrt()
        adversarial = on_supervised + self.gamma * on_raw
        self._descend("generator", adversarial + 100 * next_step + 100 * moments, last=False)

        error = self._reconstruction_error(latent, batch)
        next_step = self._next_step_error(latent, frozen=True)
        return self._descend("embedder", 10 * error.sqrt() + 0.1 * next_step)

    def _train_discriminator(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            latents = torch.cat([self.networks.embedder(batch.values), *self._fake_latents(batch)])
        real, raw, supervised = self.networks.discriminator(latents).chunk(3)
        loss = (softplus(-real) + softplus(supervised) + self.gamma * softplus(raw)).mean()
        ahead = self.trainer.strategy.reduce(loss.detach().clone()) <= DISCRIMINATOR_FLOOR
        return self._descend("discriminator", loss, skip=bool(ahead))

    def _fake_latents(self, batch: Batch) -> tuple[Tensor, Tensor]:
        noise = torch.rand(
            batch.values.shape, generator=self.training_generator(), device=self.device
        )
        raw = self.networks.generator(noise)
        return raw, self.networks.supervisor(raw)

    def _reconstruction_error(self, latent: Tensor, batch: Batch) -> Tensor:
        squares = (self.networks.recovery(latent) - batch.values).square()
        return (squares * batch.observed).sum() / batch.observed.sum().clamp(min=1)

    def _next_step_error(self, latent: Tensor, frozen: bool = False) -> Tensor:
        return (self.networks.supervisor(latent[:, :-1], frozen) - latent[:, 1:]).square().mean()

    def _weights(self, loss: str) -> list[Tensor]:
        networks = (self.networks.get_submodule(name) for name in TRAINED_BY[loss])
        return [weight for network in networks for weight in network.parameters()]

    def _descend(self, name: str, loss: Tensor, last: bool = True, skip: bool = False) -> Tensor:
        """One update on the loss of that name, with its gradients averaged over ranks.

        DDP's own averaging expects one backward pass through all weights per batch, so it is not
        used. Only a batch's `last` update goes through Lightning, which counts it as the step.
        """
        counted = self.optimizers()[list(TRAINED_BY).index(name)]  # type: ignore[index]
        weights = counted.optimizer.param_groups[0]["params"]
        if not skip:
            flat = torch.cat([part.flatten() for part in torch.autograd.grad(loss, weights)])
            parts = self.trainer.strategy.reduce(flat).split([w.numel() for w in weights])
            for weight, part in zip(weights, parts, strict=True):
                weight.grad = part.view_as(weight)
        (counted if last else counted.optimizer).step()
        counted.optimizer.zero_grad()
        self.log(f"train/{name}", loss.detach())
        return loss.detach()


def moment_gap(generated: Tensor, real: Batch) -> Tensor:
    """Mean absolute gap in mean plus that in standard deviation, per step and feature."""
    count = real.observed.sum(0)
    share = real.observed / count.clamp(min=1)
    mean = (share * real.values).sum(0)
    variance = (share * (real.values - mean).square()).sum(0)
    their_mean = generated.mean(0)
    their_variance = (generated - their_mean).square().mean(0)
    spread = (their_variance + 1e-6).sqrt() - (variance + 1e-6).sqrt()
    return (((their_mean - mean).abs() + spread.abs()) * (count > 0)).mean()


def _check_conditions(spec: SeriesSpec, ignore: bool) -> None:
    if spec.layout.events:
        raise InputError("TimeGAN cannot draw events. Use --model Diffusion.")
    conditional = spec.conditional or spec.trend
    if conditional and not ignore:
        raise InputError(
            "TimeGAN cannot use this data's conditions. Use --model Diffusion, "
            "or pass --model.ignore_conditions true to train without them."
        )
    if conditional or spec.calendar or spec.attributes:
        warnings.warn(
            "TimeGAN ignores every condition, the calendar too: its values do not depend on "
            "the series or the times that they are written beside.",
            InputWarning,
            stacklevel=3,
        )
