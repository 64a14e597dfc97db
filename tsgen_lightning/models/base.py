"""What every model of a table can do, whatever draws its windows."""

from typing import Any, ClassVar

import lightning as L
import pandas as pd
import torch
from torch import Tensor

from tsgen_lightning.batch import Batch
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.errors import InputError
from tsgen_lightning.formats import FORMAT, migrate
from tsgen_lightning.generation.plan import Sampling
from tsgen_lightning.generation.request import Moment
from tsgen_lightning.generation.tasks import plan_fill, plan_generate
from tsgen_lightning.internals.lightning_hooks import batch_within_step, ignore_idle_warnings
from tsgen_lightning.io.sources import Source
from tsgen_lightning.memory import keep_freed_memory
from tsgen_lightning.networks.autoregression import Autoregression
from tsgen_lightning.parts import Part
from tsgen_lightning.seeding import KeyedNoise, generator, seed_of, subkeys
from tsgen_lightning.series.levels import SlowLevels
from tsgen_lightning.training.budget import Budget
from tsgen_lightning.training.losses import LossMonitor
from tsgen_lightning.training.wiring import Feed


class SeriesModel(Part, L.LightningModule):
    """A subclass trains itself and implements `draw` and `default_steps`."""

    can_complete: ClassVar[bool] = True
    """Whether `draw` uses known cells, as filling and series longer than the window need."""

    slow_levels: SlowLevels
    """Needed if it `can_complete`."""

    def __init__(self, spec: SeriesSpec | dict[str, Any], seed: int = 0) -> None:
        super().__init__()
        self.spec = SeriesSpec.from_dict(spec) if isinstance(spec, dict) else spec
        self.seed = seed
        self.test_draws = 8
        self.autoregression: Autoregression | None = None
        ignore_idle_warnings()

    def draw(self, batch: Batch, noise: KeyedNoise) -> Tensor:
        """Encoded windows for the batch's conditions, given the cells that it marks observed."""
        raise NotImplementedError

    def default_steps(self) -> int:
        """The budget, if the trainer sets none."""
        raise NotImplementedError

    def start_from(self, other: "SeriesModel") -> None:
        """Take over what can be used of the weights of a model of another table."""
        raise InputError(f"{type(self).__name__} cannot be fine-tuned.")

    def generate(
        self,
        conditions: Source | None = None,
        start: Moment | None = None,
        length: int | None = None,
        end: Moment | None = None,
        samples: int = 1,
        seed: int = 0,
        batch_size: int | None = None,
        targets: Source | None = None,
        independent: bool = False,
        series: int | None = None,
        blanks: bool | None = None,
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
            targets: Rows of start, end, perhaps the id, and <column>_mean or <column>_sum to meet.
            independent: Draw the series of a sample without what they share.
            series: So many new series, for each one in `conditions`. What is not given is drawn.
            blanks: Leave cells and rows out as the real data does. Default: true with `series`.
        """
        sampling = Sampling(samples, seed, batch_size, independent)
        span = start, length, end
        return plan_generate(self, sampling, conditions, *span, targets, series, blanks).table()

    def fill(
        self,
        table: Source,
        conditions: Source | None = None,
        horizon: int = 0,
        samples: int = 1,
        seed: int = 0,
        batch_size: int | None = None,
        targets: Source | None = None,
        independent: bool = False,
    ) -> pd.DataFrame:
        """Complete a table that is shaped like the training data. Observed cells do not change.

        Args:
            table: It may have blank cells, absent rows and absent columns.
            conditions: Static conditions or covariates that the table does not hold.
            horizon: Further steps after each series' last row.
            samples: Draws of each series.
            seed: The same seed gives the same table.
            batch_size: Windows drawn at once. It affects only speed and memory.
            targets: Rows of start, end, perhaps the id, and <column>_mean or <column>_sum to meet.
            independent: Draw the series of a sample without what they share.
        """
        sampling = Sampling(samples, seed, batch_size, independent)
        return plan_fill(self, sampling, table, conditions, horizon, targets).table()

    def configure_callbacks(self) -> list[L.Callback]:
        if self.trainer.state.fn == "fit":
            return [Feed(), *self.training_callbacks()]
        return [] if any(isinstance(c, Feed) for c in self.trainer.callbacks) else [Feed()]  # type: ignore[attr-defined]

    def training_callbacks(self) -> list[L.Callback]:
        return [Budget(self.trainer, self.default_steps()), LossMonitor()]

    def setup(self, stage: str) -> None:
        keep_freed_memory()
        if self.trainer.precision not in ("32-true", "bf16-mixed"):
            raise InputError(
                f"{type(self).__name__} keeps its weights in 32 bits, and cannot run in "
                f"{self.trainer.precision}. Leave out --trainer.precision."
            )

    def training_generator(self) -> torch.Generator:
        """Randomness for this batch and rank, the same after a restart."""
        batch = batch_within_step(self.trainer)
        return generator(
            self.seed, "noise", self.global_step, batch, self.global_rank, device=self.device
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

    def validation_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor] | None:
        return {"draws": self.draw_afresh(batch, 1)}

    def test_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor] | None:
        if self.spec.layout.events:
            return None
        return {"draws": self.draw_afresh(batch, self.test_draws)}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["tsgen"] = {
            "format": FORMAT,
            "model": self.describe(),
            "spec": self.spec.to_dict(),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        migrate(checkpoint)
        if SeriesSpec.from_dict(checkpoint["tsgen"]["spec"]).columns != self.spec.columns:
            raise InputError(
                "The checkpoint encodes its columns otherwise than this model. "
                "Give the Trainer the model that tsgen.load finds in it."
            )
