"""What every model of a table can do, whatever draws its windows."""

import math
from typing import Any, ClassVar

import lightning as L
import pandas as pd
import torch
from lightning.pytorch.callbacks import Timer
from torch import Tensor

from tsgen_lightning.batch import Batch
from tsgen_lightning.datamodules.loaders import EPOCH
from tsgen_lightning.errors import InputError
from tsgen_lightning.generation.chaining import Chaining
from tsgen_lightning.generation.filling import Filling
from tsgen_lightning.generation.incomplete import read_incomplete
from tsgen_lightning.generation.plan import Plan
from tsgen_lightning.generation.request import Moment, read_request
from tsgen_lightning.memory import keep_freed_memory
from tsgen_lightning.parts import Part
from tsgen_lightning.seeding import KeyedNoise, generator, seed_of, subkeys
from tsgen_lightning.tables.panel import Source
from tsgen_lightning.tables.spec import SeriesSpec
from tsgen_lightning.tables.splits import Part as DataPart

FORMAT = 1
"""The version of what a checkpoint holds."""
_UNSET_EPOCHS = (None, -1, 1000)
"""Lightning puts 1000 where no limit is given."""
_WATCH_EVERY = 50


class SeriesModel(Part, L.LightningModule):
    """A subclass trains itself and implements `draw` and `default_steps`."""

    can_complete: ClassVar[bool] = True
    """Whether `draw` uses known cells, as filling and series longer than the window need."""

    def __init__(self, spec: SeriesSpec | dict[str, Any], seed: int = 0) -> None:
        super().__init__()
        self.spec = SeriesSpec.from_dict(spec) if isinstance(spec, dict) else spec
        self.seed = seed
        self.test_draws = 8
        self._watched: list[Tensor] = []
        self._time_used = 0.0

    def draw(self, batch: Batch, noise: KeyedNoise) -> Tensor:
        """Encoded windows for the batch's conditions, given the cells that it marks observed."""
        raise NotImplementedError

    def default_steps(self) -> int:
        """The budget, if the trainer sets none."""
        raise NotImplementedError

    def generate(
        self,
        conditions: Source | None = None,
        start: Moment | None = None,
        length: int | None = None,
        end: Moment | None = None,
        samples: int = 1,
        seed: int = 0,
        batch_size: int | None = None,
    ) -> pd.DataFrame:
        """Draw a long table, sorted by sample, series and time.

        Args:
            conditions: One row per series, or one row per step with the time column.
            start: The first time. Default: that of the training data.
            length: Steps in each series. Default: the window.
            end: The last time, instead of `length`.
            samples: Draws of each series.
            seed: The same seed gives the same table.
            batch_size: Windows drawn at once. It affects only speed and memory.
        """
        return self.plan_generate(conditions, start, length, end, samples, seed, batch_size).table()

    def fill(
        self,
        table: Source,
        conditions: Source | None = None,
        horizon: int = 0,
        samples: int = 1,
        seed: int = 0,
        batch_size: int | None = None,
    ) -> pd.DataFrame:
        """Complete a table that is shaped like the training data. Observed cells do not change.

        Args:
            table: It may have blank cells, absent rows and absent columns.
            conditions: Static conditions or covariates that the table does not hold.
            horizon: Further steps after each series' last row.
            samples: Draws of each series.
            seed: The same seed gives the same table.
            batch_size: Windows drawn at once. It affects only speed and memory.
        """
        return self.plan_fill(table, conditions, horizon, samples, seed, batch_size).table()

    def plan_generate(
        self,
        conditions: Source | None = None,
        start: Moment | None = None,
        length: int | None = None,
        end: Moment | None = None,
        samples: int = 1,
        seed: int = 0,
        batch_size: int | None = None,
    ) -> Plan:
        """`generate`, checked but not yet drawn: its `frames()` stream the table."""
        request = read_request(self.spec, conditions, start, length, end)
        if request.runs.lengths.max() > self.spec.window:
            self._require_completion(f"draw more than its window of {self.spec.window} steps")
        return Chaining(self, request, samples, seed, batch_size)

    def plan_fill(
        self,
        table: Source,
        conditions: Source | None = None,
        horizon: int = 0,
        samples: int = 1,
        seed: int = 0,
        batch_size: int | None = None,
    ) -> Plan:
        """`fill`, checked but not yet drawn: its `frames()` stream the table."""
        self._require_completion("fill or continue a table")
        incomplete = read_incomplete(self.spec, table, conditions, horizon)
        return Filling(self, incomplete, samples, seed, batch_size)

    def _require_completion(self, task: str) -> None:
        if not self.can_complete:
            raise InputError(f"{type(self).__name__} cannot {task}. Train --model Diffusion.")

    @property
    def progress(self) -> float:
        """The share of the budget that is spent, by steps or by time, whichever is further."""
        steps = self._given_steps() if self.has_given_budget else self.default_steps()
        return min(1.0, max(self._time_used, self.global_step / steps if steps else 0.0))

    @property
    def has_given_budget(self) -> bool:
        return bool(self._given_steps()) or self._timer() is not None

    def _given_steps(self) -> int | None:
        trainer = self.trainer
        budgets = [trainer.max_steps] if trainer.max_steps > 0 else []
        if trainer.max_epochs and trainer.max_epochs not in _UNSET_EPOCHS:
            batches = int(min(trainer.num_training_batches, EPOCH))
            budgets.append(trainer.max_epochs * -(-batches // trainer.accumulate_grad_batches))
        return min(budgets, default=None)

    def _timer(self) -> Timer | None:
        timers = (c for c in self.trainer.callbacks if isinstance(c, Timer))  # type: ignore[attr-defined]
        return next((timer for timer in timers if timer.time_remaining() is not None), None)

    def setup(self, stage: str) -> None:
        keep_freed_memory()
        if self.trainer.precision not in ("32-true", "bf16-mixed"):
            raise InputError(
                f"{type(self).__name__} keeps its weights in 32 bits, and cannot run in "
                f"{self.trainer.precision}. Leave out --trainer.precision."
            )

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        if (timer := self._timer()) is not None:
            used, left = timer.time_elapsed(), timer.time_remaining() or 0.0
            self._time_used = self.trainer.strategy.broadcast(used / max(used + left, 1e-9))

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        if self.progress >= 1:
            self.trainer.should_stop = True

    def on_train_end(self) -> None:
        self.check_losses()

    def training_generator(self) -> torch.Generator:
        """Randomness for this batch and rank, the same after a restart."""
        batch = self.trainer.fit_loop.batch_idx % self.trainer.accumulate_grad_batches
        return generator(
            self.seed, "noise", self.global_step, batch, self.global_rank, device=self.device
        )

    @property
    def is_logged(self) -> bool:
        """Whether this step's figures are wanted. Logging takes a twentieth of a small step."""
        every = math.gcd(self.trainer.log_every_n_steps, _WATCH_EVERY)  # type: ignore[attr-defined]
        return not self.global_step or (self.global_step + 1) % every == 0

    def watch(self, loss: Tensor) -> None:
        """Log the mean of the recent losses, and stop if one is not finite. The host looks only
        now and then."""
        self._watched.append(loss.detach())
        if self.is_logged:
            self.log("train/loss", torch.stack(self._watched).mean(), prog_bar=True)
        if self.global_step % _WATCH_EVERY == 0:
            self.check_losses()

    def check_losses(self) -> None:
        watched, self._watched = self._watched, []
        if watched and not self.trainer.strategy.reduce(torch.stack(watched).sum()).isfinite():
            raise InputError(
                f"The loss turned NaN by step {self.global_step}, so training stopped. "
                "Try a lower --model.learning_rate."
            )

    def draw_afresh(self, batch: Batch, draws: int) -> Tensor:
        """(window, draw, time, feature) for the batch's conditions alone, keyed by `batch.key`."""
        unknown = batch._replace(observed=torch.zeros_like(batch.observed))
        keys = subkeys(batch.key, seed_of(self.seed, "evaluation"))
        if not len(keys):
            return batch.values[:, None].expand(-1, draws, -1, -1)
        return torch.stack(
            [self.draw(unknown, KeyedNoise(subkeys(keys, i))) for i in range(draws)], 1
        )

    def validation_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        return {"draws": self._decoded_draws(batch, "val", 1)}

    def test_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        return {"draws": self._decoded_draws(batch, "test", self.test_draws)}

    def _decoded_draws(self, batch: Batch, part: DataPart, draws: int) -> Tensor:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        chosen = data.chosen(part)[batch.key.cpu().numpy()]
        drawn = self.draw_afresh(batch, draws).float().cpu().numpy()
        return torch.from_numpy(data.windows(part).decode(chosen, drawn)).contiguous()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["tsgen"] = {
            "format": FORMAT,
            "model": self.describe(),
            "spec": self.spec.to_dict(),
        }
