"""Conditional diffusion. The default model and the paper's TSDiff are two configurations of it."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import lightning as L
import torch
from torch import Tensor, nn

from tsgen_lightning.batch import Batch
from tsgen_lightning.diffusion.augmentation import ConditioningAugmentation
from tsgen_lightning.diffusion.eigenbasis import Eigenbasis
from tsgen_lightning.diffusion.fitted import Fitted
from tsgen_lightning.diffusion.kernels import Kernel
from tsgen_lightning.diffusion.masks import shared_masks, training_mask
from tsgen_lightning.diffusion.noise import Coordinates, Noise
from tsgen_lightning.diffusion.samplers import Ancestral, Multistep, Sampler, leap
from tsgen_lightning.diffusion.schedules import Discrete, Schedule, Straight
from tsgen_lightning.encoding.channels import channels_of
from tsgen_lightning.encoding.scaling import Scaling, with_scaling
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.errors import InputError
from tsgen_lightning.generation.readings import autoregression_for
from tsgen_lightning.internals.torch_ops import training_dtype
from tsgen_lightning.models.base import SeriesModel
from tsgen_lightning.models.fine_tuning import take_over
from tsgen_lightning.networks.backbone import Backbone
from tsgen_lightning.networks.cuda_graphs import CudaGraphs
from tsgen_lightning.networks.denoiser import Network
from tsgen_lightning.networks.gru import GRU
from tsgen_lightning.networks.mixer import Mixer
from tsgen_lightning.networks.student import Student
from tsgen_lightning.seeding import KeyedNoise, generator, seed_of
from tsgen_lightning.series.levels import SlowLevels
from tsgen_lightning.training.averaging import Averaging
from tsgen_lightning.training.budget import LearningRate, default_budget, growth_for
from tsgen_lightning.training.closed_form import Corrections, NoiseFit
from tsgen_lightning.training.distillation import FEWEST_CALLS, Distillation
from tsgen_lightning.training.early_stopping import EarlyStopping
from tsgen_lightning.training.muon import Muon
from tsgen_lightning.training.quantile_mapping import QuantileMapping
from tsgen_lightning.training.reading_fit import ReadingFit
from tsgen_lightning.training.wiring import callback_of

_OUTLIER = 10
"""The mean square of a window's latent, which is 1 on average."""


class Diffusion(SeriesModel):
    """A network learns what the noise process cannot express, and a sampler draws with it.

    Args:
        spec: The data's description, `Table.spec`.
        network: The denoiser, or any module from (batch, time, width) to the same.
            Default: Mixer, sized by the data.
        noise: The noise process. Default: Fitted.
        schedule: Signal and noise at each level. Default: Straight.
        sampler: Default: Multistep, in 10 steps.
        scaling: fitted uses the column codecs and the linear mean; standard only standardises.
        optimizer: muon, whose rate warms up and then falls to zero at the end of the budget;
            or adam, at a constant rate.
        learning_rate: Its peak.
        blur: Conditioning augmentation: noise on numeric static conditions and on the season.
        guard: Early stopping: keep averaged weights from before the model overfits or copies.
        seed: Fixes the weights, the batches and the noise of training.
        distill: After training, tune a copy of the network to draw as the sampler does, in about
            a quarter of its steps.
        large: For a GPU: a wider default network and a longer default budget, as far as the table
            has the rows for them.
    """

    def __init__(
        self,
        spec: SeriesSpec | dict[str, Any],
        network: Network | nn.Module | None = None,
        noise: Noise | None = None,
        schedule: Schedule | None = None,
        sampler: Sampler | None = None,
        scaling: Scaling = "fitted",
        optimizer: Literal["muon", "adam"] = "muon",
        learning_rate: float = 3e-3,
        blur: bool = True,
        guard: bool = True,
        seed: int = 0,
        distill: bool = True,
        large: bool = False,
    ) -> None:
        super().__init__(spec, seed)
        if not 0 < learning_rate < math.inf:
            raise InputError(f"learning_rate is {learning_rate}; it must be positive.")
        self.spec = spec = with_scaling(self.spec, scaling)
        self.scaling, self.optimizer, self.learning_rate = scaling, optimizer, learning_rate
        self.blur, self.guard, self.distill, self.large = blur, guard, distill, large
        self.student: Student | None = None
        self.register_load_state_dict_pre_hook(Diffusion._expect_student)
        self.schedule, self.sampler = schedule or Straight(), sampler or Multistep()
        self.noise = copy.deepcopy(noise or Fitted())
        if isinstance(self.noise, Kernel) and self.noise.predicts is None:
            parts = (type(network), type(self.schedule), type(self.sampler))
            self.noise.predicts = "noise" if parts == (GRU, Discrete, Ancestral) else "velocity"
        network = Mixer() if network is None else network
        self.network = copy.deepcopy(network if isinstance(network, Network) else Backbone(network))
        self.network.growth = growth_for(spec) if large and not spec.is_sparse else 1.0
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed_of(seed, "weights"))
            if not spec.layout.events:
                self._build_for_windows(spec)
            self.autoregression = autoregression_for(spec) if spec.is_sparse else None

    def _build_for_windows(self, spec: SeriesSpec) -> None:
        self.noise.build(spec.shape, spec.groups, spec.unit_root)
        self.augmentation = ConditioningAugmentation(spec, self.blur)
        self.quantile_mapping = QuantileMapping(spec) if isinstance(self.noise, Fitted) else None
        named = len(spec.roster.ids) if spec.roster else 0
        self.slow_levels = SlowLevels(spec.shape.features, spec.shape.dynamic, named)
        shape = spec.shape._replace(
            static=spec.shape.static + self.augmentation.width,
            dynamic=len(channels_of(spec)[2]) + self.noise.mask_channels * spec.shape.features,
        )
        self.network.build(shape, self.noise.inputs * shape.features)
        self._graphs = CudaGraphs()

    def start_from(self, other: SeriesModel) -> None:
        if not isinstance(other, Diffusion) or self.noise.inputs != other.noise.inputs:
            raise InputError("Only a Diffusion can be fine-tuned, and with the same kind of noise.")
        take_over(self, other)

    def validation_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor] | None:
        if self.spec.layout.events:
            return None
        random, count = generator("validation", batch_idx, device=self.device), len(batch.key)
        losses = [
            self.loss(batch, turn, random) if count else batch.values.sum() for turn in range(2)
        ]
        self.log("val/loss", torch.stack(losses).mean(), batch_size=count, sync_dist=True)
        return super().validation_step(batch, batch_idx)

    def default_steps(self) -> int:
        return int(round(default_budget(self.spec) * self.network.growth**2, -2))

    def training_callbacks(self) -> list[L.Callback]:
        """In this order: the last check decides which weights the corrections are fitted to."""
        rate = LearningRate(self.learning_rate, scheduled=self.optimizer == "muon")
        callbacks = [*super().training_callbacks(), rate]
        if self.autoregression is not None:
            callbacks.append(ReadingFit(self.autoregression, self.guard))
        if not self.spec.layout.events:
            averaging = Averaging(self.network, self.guard)
            callbacks += [NoiseFit(), EarlyStopping(self.guard), averaging]
            callbacks += [Distillation(), Corrections()]
        return callbacks

    @property
    def can_be_distilled(self) -> bool:
        parts = isinstance(self.noise, Fitted) and isinstance(self.sampler, Multistep)
        return parts and self.sampler.steps // 2 >= FEWEST_CALLS

    @property
    def teacher(self) -> int:
        """Identifies the sampler and the schedule. A student stands in only for its own."""
        return seed_of(repr([self.sampler.describe(), self.schedule.describe()]))

    def draw(self, batch: Batch, noise: KeyedNoise) -> Tensor:
        """A window that runs away, as it may under the rarest conditions, is drawn as the fitted
        Gaussian would draw it."""
        masks = shared_masks(batch.observed.cpu())
        with torch.autocast(self.device.type, enabled=False):
            values = self._drawn(masks, batch, noise)
            if (lost := self.noise.runaways(values)).any():
                space = self.noise.given(batch.values, masks)
                values[lost] = space.values(space.white(noise(*values.shape[1:])))[lost]
        return values

    def _drawn(self, masks: Tensor, batch: Batch, noise: KeyedNoise) -> Tensor:
        student = self.student
        if student is not None and not (self.distill and student.teacher == self.teacher):
            student = None
        network = (student or self).network
        recurs = self.device.type == "cuda" and network.replayable and len(masks) == 1
        if not recurs or (prepared := self.noise.prepared(masks[0])) is None:
            return self._sample(student, masks, batch, noise)
        return self._graphs(
            lambda keys, first, *parts: self._sample(
                student, masks, Batch(*parts), KeyedNoise(keys, first)
            ),
            inputs=(noise.keys, noise(*batch.values.shape[1:]), *batch),
            reads=[*prepared, *network.parameters(), *self.buffers()],
            settings=(self.schedule, self.sampler, self.sampler.steps),
        )

    @torch.no_grad()
    def _sample(
        self, student: Student | None, masks: Tensor, batch: Batch, noise: KeyedNoise
    ) -> Tensor:
        space = self.noise.given(batch.values, masks)
        conditions = self.augmentation.for_drawing(batch.static), batch.dynamic
        draw = partial(noise, *batch.values.shape[1:])
        values = space.values(self.landing(student, space, *conditions, draw))
        if self.quantile_mapping is None or not isinstance(space, Eigenbasis):
            return values
        return self.quantile_mapping.applied(values, space, batch.observed)

    def landing(
        self,
        student: Student | None,
        space: Coordinates,
        static: Tensor,
        dynamic: Tensor,
        draw: Callable[[], Tensor],
    ) -> Tensor:
        """The latent to which the student, or else the sampler, carries a standard normal draw."""
        network = (student or self).network
        prepared = network.prepare(static, torch.cat([dynamic, space.mask_conditioning], -1))
        steps = self.sampler.steps if student is None else 2 * student.calls
        with self.device:
            levels = self.schedule.sampling_levels(steps)[:, None]
        angles = [space.angle(*self.schedule.scales(level)) for level in levels]

        def velocity(state: Tensor, index: int) -> Tensor:
            output = network(space.inputs(state, angles[index]), levels[index], prepared)
            return space.velocity(output, state, angles[index])

        sampler = self.sampler if student is None else leap
        return sampler(velocity, angles, lambda: space.white(draw()))

    def _expect_student(self, state: dict[str, Any], prefix: str, *_: Any) -> None:
        stored = any(name.startswith(prefix + "student.") for name in state)
        self.student = Student(self.network) if stored else None

    def loss(
        self, batch: Batch, turn: int, random: torch.Generator, robust: bool = False
    ) -> Tensor:
        """The mean squared error over the observed cells, at one noise level for each window.

        `turn` chooses the cells that the network is given. An outlier does not count if it has
        imputed cells, which may be all that makes it one, nor at all in a `robust` loss.
        """
        count, device = len(batch.values), self.device
        # Levels are spread evenly over the batch, which steadies the gradient.
        offset = torch.rand(1, generator=random, device=device)
        uniform = (offset + torch.arange(count, device=device) * (5**0.5 - 1) / 2) % 1
        level = self.schedule.training_levels(uniform)
        with torch.autocast(device.type, enabled=False):
            space = self.noise.given(batch.values, self.training_mask(turn)[None])
            data, angle = space.latent(batch.values), space.angle(*self.schedule.scales(level))
            noise = torch.randn(data.shape, generator=random, device=device)
            inputs = space.inputs(angle.sin() * data + angle.cos() * noise, angle)
            static, dynamic = self.augmentation.for_training(batch, random)
            dtype = training_dtype(device) if self.network.tolerates_bfloat16 else torch.float32
            with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
                prepared = self.network.prepare(
                    static, torch.cat([dynamic, space.mask_conditioning], -1)
                )
                output = self.network(inputs, level, prepared)
            error = space.error(output.float(), data, noise, angle)
        usual = data.reshape(count, -1).square().mean(1) <= _OUTLIER
        whole = batch.observed.flatten(1).all(1) & (not robust)
        counted = batch.observed & (usual | whole)[:, None, None]
        return (error.square() * counted).sum() / counted.sum().clamp(min=1)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        turn = self.global_step * self.trainer.world_size + self.global_rank
        random = self.training_generator()
        losses = [] if self.spec.layout.events else [self.loss(batch, turn, random)]
        if self.autoregression is not None:
            with torch.autocast(self.device.type, enabled=False):
                losses.append(callback_of(self.trainer, ReadingFit).loss(self, random))
        return sum(losses[1:], losses[0])

    def training_mask(self, turn: int) -> Tensor:
        """One for the whole batch, so that its windows share each matrix product."""
        widths = tuple(column.codec.width for column in self.spec.columns if column.codec.width)
        widths += (1,) * (self.spec.shape.features - sum(widths))
        known = training_mask(self.spec.shape, widths, turn, self.noise.patterns)
        return known & bool(self.noise.mask_channels)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        if self.optimizer == "adam":
            return torch.optim.Adam(weights, self.learning_rate, fused=True)
        hidden = [] if self.spec.layout.events else self.network.hidden_matrices()
        hidden = [*hidden, *(self.autoregression.hidden_matrices() if self.autoregression else ())]
        last = [w for name, w in self.network.named_parameters() if name in self.network.outputs]
        return Muon(hidden, weights, self.learning_rate, self.device, last)
