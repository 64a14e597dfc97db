"""Conditional diffusion. The default model and the paper's TSDiff are two configurations of it."""

import copy
import math
import warnings
from dataclasses import asdict
from typing import Any, Literal

import torch
from torch import Tensor

from tsgen_lightning.batch import Batch, usual_batch_size
from tsgen_lightning.diffusion.fitted import Fitted
from tsgen_lightning.diffusion.kernels import Kernel  # noqa: F401 (so that checkpoints find it)
from tsgen_lightning.diffusion.masks import shared_masks, training_mask
from tsgen_lightning.diffusion.noise import Noise
from tsgen_lightning.diffusion.samplers import Multistep, Sampler
from tsgen_lightning.diffusion.schedules import Schedule, Straight
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.models.base import SeriesModel
from tsgen_lightning.models.blur import Blur
from tsgen_lightning.models.calibration import calibrate
from tsgen_lightning.models.guard import (
    Check,
    Guard,
    can_be_memorised,
    copies_among,
    natural_copies,
    probe,
)
from tsgen_lightning.models.matching import Matching
from tsgen_lightning.models.muon import Muon
from tsgen_lightning.models.replay import Replays
from tsgen_lightning.networks.denoiser import Network
from tsgen_lightning.networks.gru import GRU  # noqa: F401 (so that checkpoints find it)
from tsgen_lightning.networks.mixer import Mixer
from tsgen_lightning.networks.precision import training_dtype
from tsgen_lightning.seeding import KeyedNoise, generator, seed_of
from tsgen_lightning.tables.codecs import Continuous
from tsgen_lightning.tables.column import features_of_kind
from tsgen_lightning.tables.spec import Scaling, SeriesSpec

_CALIBRATED_FROM = 200
"""Steps. Before them the model is still close to the Gaussian, whose chains are right."""


class Diffusion(SeriesModel):
    """A network learns what the noise process cannot express, and a sampler draws with it.

    Args:
        spec: The data's description, `Table.spec`.
        network: The denoiser. Default: Mixer, sized by the data.
        noise: The noise process. Default: Fitted.
        schedule: Signal and noise at each level. Default: Straight.
        sampler: Default: Multistep, in 5 steps if every column is continuous and otherwise 10.
        scaling: fitted uses the column codecs and the linear mean; standard only standardises.
        optimizer: muon, whose rate warms up and then falls to zero at the end of the budget;
            or adam, at a constant rate.
        learning_rate: Its peak.
        blur: Add noise to numeric static conditions and to the season in training.
        guard: Keep an average of the weights, from before the model overfits or copies.
        seed: Fixes the weights, the batches and the noise of training.
    """

    def __init__(
        self,
        spec: SeriesSpec | dict[str, Any],
        network: Network | None = None,
        noise: Noise | None = None,
        schedule: Schedule | None = None,
        sampler: Sampler | None = None,
        scaling: Scaling = "fitted",
        optimizer: Literal["muon", "adam"] = "muon",
        learning_rate: float = 2.5e-3,
        blur: bool = True,
        guard: bool = True,
        seed: int = 0,
    ) -> None:
        super().__init__(spec, seed)
        if not 0 < learning_rate < math.inf:
            raise InputError(f"learning_rate is {learning_rate}; it must be positive.")
        self.spec = spec = self.spec.with_scaling(scaling)
        self.scaling, self.optimizer, self.learning_rate = scaling, optimizer, learning_rate
        self.blur, self.guard = blur, guard
        calls = 5 if features_of_kind(spec.columns, Continuous).all() else 10
        self.schedule, self.sampler = schedule or Straight(), sampler or Multistep(calls)
        self.noise = copy.deepcopy(noise or Fitted())
        self.noise.build(spec.shape, spec.groups, spec.wandering)
        self.blurring = Blur(spec, blur)
        self.matching = Matching(spec) if self.noise.gains is not None else None
        self.network = copy.deepcopy(network or Mixer())
        """The weights that are used. Training changes `learner`, and hands them on."""
        shape = spec.shape._replace(
            static=spec.shape.static + self.blurring.width,
            dynamic=spec.shape.dynamic + self.noise.hints * spec.shape.features,
        )
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed_of(seed, "weights"))
            self.network.build(shape, self.noise.inputs * shape.features)
        self.learner = copy.deepcopy(self.network)
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        self.network.requires_grad_(False)
        self._guard, self._replays = Guard(), Replays()

    def default_steps(self) -> int:
        """By the square root of the number of values, up to what takes a CPU a few minutes."""
        window, features = self.spec.window, self.spec.shape.features
        # A window of few values has less to learn, and a batch of very many takes too long.
        most = min(max(410 * (window * features) ** 0.5, 6000), 9000)
        most *= min(1, 70_000 / (usual_batch_size(window) * window * features)) ** 0.5
        most *= 1.5 if training_dtype(self.device) == torch.bfloat16 else 1
        return int(round(min(max(25 * (self.spec.rows * features) ** 0.5, 600), most), -2))

    def draw(self, batch: Batch, noise: KeyedNoise) -> Tensor:
        network = self.average if self._is_fitting else self.network
        masks = shared_masks(batch.observed.cpu())
        recurs = self.device.type == "cuda" and network.replayable and len(masks) == 1
        with torch.autocast(self.device.type, enabled=False):
            if not recurs or (prepared := self.noise.prepared(masks[0])) is None:
                return self._sample(network, masks, batch, noise)
            return self._replays(
                lambda keys, *parts: self._sample(network, masks, Batch(*parts), KeyedNoise(keys)),
                inputs=(noise.keys, *batch),
                reads=[*prepared, *network.parameters(), *self.buffers()],
                settings=(self.schedule, self.sampler, self.sampler.steps),
            )

    @torch.no_grad()
    def _sample(self, network: Network, masks: Tensor, batch: Batch, noise: KeyedNoise) -> Tensor:
        space = self.noise.given(batch.values, batch.history, masks)
        static = self.blurring.for_drawing(batch.static)
        prepared = network.prepare(static, torch.cat([batch.dynamic, space.hints], -1))
        with self.device:
            levels = self.schedule.sampling_levels(self.sampler.steps)[:, None]
        angles = [space.angle(*self.schedule.scales(level)) for level in levels]

        def velocity(state: Tensor, index: int) -> Tensor:
            output = network(space.inputs(state, angles[index]), levels[index], prepared)
            return space.velocity(output, state, angles[index])

        def white() -> Tensor:
            return space.white(noise(*batch.values.shape[1:]))

        values = space.values(self.sampler(velocity, angles, white))
        if self.matching is None or masks.flatten(1).any(1).all():
            return values
        return values.where(batch.observed.any((1, 2), keepdim=True), self.matching(values))

    @property
    def _is_fitting(self) -> bool:
        state = self._trainer and self._trainer.state
        return bool(state and state.fn == "fit" and not state.stopped)

    def loss(self, network: Network, batch: Batch, turn: int, random: torch.Generator) -> Tensor:
        """The mean squared error over the observed cells, at one noise level for each window.

        `turn` chooses the cells that the network is given.
        """
        count, device = len(batch.values), self.device
        # Levels are spread evenly over the batch, which steadies the gradient.
        offset = torch.rand(1, generator=random, device=device)
        uniform = (offset + torch.arange(count, device=device) * (5**0.5 - 1) / 2) % 1
        level = self.schedule.training_levels(uniform)
        with torch.autocast(device.type, enabled=False):
            space = self.noise.given(batch.values, batch.history, self._mask(turn)[None])
            data, angle = space.latent(batch.values), space.angle(*self.schedule.scales(level))
            noise = torch.randn(data.shape, generator=random, device=device)
            inputs = space.inputs(angle.sin() * data + angle.cos() * noise, angle)
            static, dynamic = self.blurring.for_training(batch, random)
            dtype = training_dtype(device) if network.tolerates_bfloat16 else torch.float32
            with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
                prepared = network.prepare(static, torch.cat([dynamic, space.hints], -1))
                output = network(inputs, level, prepared)
            error = space.error(output.float(), data, noise, angle)
        return (error.square() * batch.observed).sum() / batch.observed.sum().clamp(min=1)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        turn = self.global_step * self.trainer.world_size + self.global_rank
        loss = self.loss(self.learner, batch, turn, self.training_generator())
        self.watch(loss)
        return loss

    def _mask(self, turn: int) -> Tensor:
        """One for the whole batch, so that its windows share each matrix product."""
        widths = tuple(column.codec.width for column in self.spec.columns if column.codec.width)
        known = training_mask(self.spec.window, widths, turn, self.noise.capacity - 2)
        return known & bool(self.noise.hints)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        weights: list[Tensor] = list(self.learner.parameters())
        if self.optimizer == "adam":
            return torch.optim.Adam(weights, self.learning_rate, fused=True)
        hidden = self.learner.hidden_matrices()
        others = [weight for weight in weights if not any(weight is matrix for matrix in hidden)]
        return Muon(hidden, others, self.learning_rate, training_dtype(self.device))

    def optimizer_step(
        self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Any = None
    ) -> None:
        rate, step = self.learning_rate, self.global_step
        if self.optimizer == "muon":
            rate *= min(1, max((step + 1) / 50, self.progress / 0.05), (1 - self.progress) / 0.7)
        for group in optimizer.param_groups:
            group["lr"] = rate
        if self.is_logged:
            self.log("train/learning_rate", rate)
        optimizer.step(closure=optimizer_closure)
        with torch.no_grad():
            weight = max(0.01, 10 / (step + 10)) if self.guard else 1.0
            torch._foreach_lerp_(*self._averaged, weight)

    def on_train_start(self) -> None:
        self._averaged: tuple[list[Tensor], list[Tensor]]
        self._averaged = list(self.average.parameters()), list(self.learner.parameters())
        if not self._guard.started:
            self._guard.started = True
            windows = self.trainer.datamodule.windows("train")  # type: ignore[attr-defined]
            self.noise.fit(*windows.typical())
            if self.guard:
                self._guard.chance = max(self._check().copies, natural_copies(windows))

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        super().on_train_batch_start(batch, batch_idx)
        if self._guard.is_due(self.global_step, self.default_steps()):
            self._hand_on()
            self.trainer.should_stop |= self._guard.gives_up and not self.has_given_budget

    def on_train_end(self) -> None:
        self._hand_on()
        self.average.load_state_dict(self.network.state_dict())
        if self.matching is not None and self._guard.kept_step >= _CALIBRATED_FROM:
            assert self.noise.gains is not None
            with torch.no_grad():
                windows = self.trainer.datamodule.windows("train")  # type: ignore[attr-defined]
                self.matching.fit(lambda batch: self.draw_afresh(batch, 1)[:, 0], windows)
                calibrate(self.draw, self.noise.gains, windows)
        if self._guard.reason:
            warnings.warn(
                f"There is too little data for more training: the model {self._guard.reason}, "
                f"so it keeps the weights of step {self._guard.kept_step:,}.",
                InputWarning,
                stacklevel=1,
            )

    def _hand_on(self) -> None:
        """Use the average from now on, if it passes."""
        self.check_losses()
        check = self._check() if self.guard else Check(None, 0.0)
        if self.guard and self.logger is not None:
            scores = {"guard/copies": check.copies, "val/loss": check.held_out_loss}
            self.logger.log_metrics(
                {k: v for k, v in scores.items() if v is not None}, self.global_step
            )
        if self._guard.passes(check, self.global_step):
            self.network.load_state_dict(self.average.state_dict())

    @torch.no_grad()
    def _check(self) -> Check:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        loss, copies = None, 0.0
        if data.holds_out("val"):
            batch = probe(data.windows("val"), self.device)
            random = generator("guard", device=self.device)
            loss = sum(self.loss(self.average, batch, turn, random).item() for turn in range(4)) / 4
        if can_be_memorised(training := data.windows("train")):
            copies = copies_among(training, self.draw_afresh(probe(training, self.device), 1)[:, 0])
        return self.trainer.strategy.broadcast(Check(loss, copies))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["tsgen"]["guard"] = asdict(self._guard)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._guard = Guard(**checkpoint["tsgen"]["guard"])
