"""How long a model trains, and the learning rate along the way."""

import math
from typing import Any

import lightning as L
import numpy as np
from lightning.pytorch.callbacks import Timer

from tsgen_lightning.batch import usual_batch_size
from tsgen_lightning.datamodules.loaders import EPOCH
from tsgen_lightning.encoding.column import width
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.training.losses import is_logged
from tsgen_lightning.training.wiring import callback_of

_UNSET_EPOCHS = (None, -1, 1000)
"""Lightning puts 1000 where no limit is given."""
_STEPS_PER_ROOT, FEWEST_STEPS = 12, 600
"""Steps for each square root of a training value: on the benchmarks, more gain little."""
_MOST_PER_ROOT, _MOST_STEPS = 340, (3200, 6500)
"""The limit, a few minutes of a CPU. A window of few values has less to learn, and gets less."""
_BATCH_VALUES = 42_000
"""A batch of more values takes so long that the limit falls."""
_STEPS_PER_READING, _READING_STEPS = 4, (FEWEST_STEPS, 2400)
"""The same for each root of a row of events or of sparse readings, which are learned sooner."""
_USUAL_WINDOWS, _MOST_GROWTH = 2000, 2.5
"""Windows that do not overlap. On fewer, a larger network only learns them by heart."""
_WARMUP_STEPS, _WARMUP_SHARE, _DECAY_SHARE = 50, 0.05, 0.7
"""The rate peaks after those steps or that share, and falls to zero over the last share."""


def default_budget(spec: SeriesSpec) -> int:
    """Steps of a diffusion model. They depend on the data alone, never on the hardware."""
    if spec.is_sparse:
        return int(round(np.clip(_STEPS_PER_READING * spec.rows**0.5, *_READING_STEPS), -2))
    window, features = spec.window, spec.shape.features
    most = np.clip(_MOST_PER_ROOT * (window * features) ** 0.5, *_MOST_STEPS)
    most *= min(1, _BATCH_VALUES / (usual_batch_size(spec.shape) * window * features)) ** 0.5
    # The sizes of prices slow a step down, but add little to learn.
    most *= ((columns := width(spec.columns)) / features) ** 0.5
    steps = max(_STEPS_PER_ROOT * (spec.rows * columns) ** 0.5, FEWEST_STEPS)
    return int(round(min(steps, float(most)), -2))


def growth_for(spec: SeriesSpec) -> float:
    """How many times the usual width the table can feed. Its square is that for the steps."""
    return float(np.clip((spec.rows / spec.window / _USUAL_WINDOWS) ** 0.5, 1, _MOST_GROWTH))


def falling(spent: float, warmth: float = 0.0) -> float:
    """The share of the peak rate once so much is `spent`. A `warmth` of 1 ends the warm-up."""
    return min(1, max(warmth, spent / _WARMUP_SHARE), (1 - spent) / _DECAY_SHARE)


class Budget(L.Callback):
    """Ends a fit after the Trainer's steps, epochs or time or, without those, `default` steps."""

    def __init__(self, trainer: Any, default: int) -> None:
        self.trainer, self.default, self._time_used = trainer, default, 0.0
        self.limit: int | None = None
        """Cuts the default short, also after a resume."""
        timers = (callback for callback in trainer.callbacks if isinstance(callback, Timer))
        self._timer = next((timer for timer in timers if timer.time_remaining() is not None), None)

    @property
    def is_given(self) -> bool:
        return bool(self._given_steps() or self._timer)

    @property
    def spent(self) -> float:
        """From 0 to 1, by steps or by time, whichever is further."""
        steps = self._given_steps() if self.is_given else min(self.default, self.limit or math.inf)
        return min(1.0, max(self._time_used, self.trainer.global_step / steps if steps else 0.0))

    def _given_steps(self) -> int | None:
        trainer = self.trainer
        budgets = [trainer.max_steps] if trainer.max_steps > 0 else []
        if trainer.max_epochs and trainer.max_epochs not in _UNSET_EPOCHS:
            batches = int(min(trainer.num_training_batches, EPOCH))
            budgets.append(trainer.max_epochs * -(-batches // trainer.accumulate_grad_batches))
        return min(budgets, default=None)

    def on_train_batch_start(self, trainer: L.Trainer, *_: Any) -> None:
        if self._timer is not None:
            used, left = self._timer.time_elapsed(), self._timer.time_remaining() or 0.0
            self._time_used = trainer.strategy.broadcast(used / max(used + left, 1e-9))

    def on_train_batch_end(self, trainer: L.Trainer, *_: Any) -> None:
        trainer.should_stop |= self.spent >= 1

    def state_dict(self) -> dict[str, Any]:
        return {"limit": self.limit}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.limit = state_dict["limit"]


class LearningRate(L.Callback):
    """Constant at `peak` or, if `scheduled`, a linear warm-up and decay over the budget."""

    def __init__(self, peak: float, scheduled: bool) -> None:
        self.peak, self.scheduled = peak, scheduled

    def on_train_batch_start(self, trainer: L.Trainer, model: L.LightningModule, *_: Any) -> None:
        rate, step, spent = self.peak, trainer.global_step, callback_of(trainer, Budget).spent
        if self.scheduled:
            rate *= falling(spent, (step + 1) / _WARMUP_STEPS)
        for group in trainer.optimizers[0].param_groups:
            group["lr"] = rate
        if is_logged(trainer, step + 1):
            model.log("train/learning_rate", rate)
