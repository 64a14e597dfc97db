"""Checks the averaged weights, so that a model that overfits or copies is never handed over."""

import math
import warnings
from dataclasses import asdict, dataclass
from typing import Any

import lightning as L
import torch

from tsgen_lightning.errors import InputWarning
from tsgen_lightning.seeding import generator
from tsgen_lightning.training.averaging import Averaging
from tsgen_lightning.training.budget import FEWEST_STEPS, Budget
from tsgen_lightning.training.losses import LossMonitor
from tsgen_lightning.training.memorisation import (
    can_be_memorised,
    copies_among,
    natural_copies,
    probe,
)
from tsgen_lightning.training.wiring import callback_of, dataset_of

_OVERFIT = 1.03
"""Times the best held-out loss. Less is within the noise of a few hundred windows."""
_COPY_FACTOR, _COPY_MARGIN = 1.5, 0.004
"""Over the share of copies by chance. The margin is two of the windows that are drawn."""
_PATIENCE = 3
"""Failed checks in a row that end a default budget."""
_STALLS, _WIND_DOWN = 2, 1.25
"""After so many checks without a better held-out loss, a default budget shrinks to this many times
the steps so far, in which the learning rate falls to zero."""
_FIRST_CHECK, _CHECKS = 30, 10
"""Little data is learned by heart within a few dozen steps. Later, ten checks a budget do."""


@dataclass(eq=False)
class EarlyStopping(L.Callback):
    """Weights pass if their held-out loss is near the best so far, and if they repeat training
    windows hardly more often than happens by `chance`. Unless `enabled`, all pass."""

    enabled: bool = True
    chance: float = 0.0
    best_loss: float = math.inf
    kept_step: int = 0
    checked_step: int = 0
    failures: int = 0
    reason: str = ""
    stalls: int = 0

    def passes(self, loss: float | None, copies: float, step: int) -> bool:
        self.checked_step, self.reason = step, ""
        self.stalls = self.stalls + 1 if loss is not None and loss >= self.best_loss else 0
        if copies > _COPY_FACTOR * self.chance + _COPY_MARGIN:
            self.reason = "began to copy its training windows"
        elif loss is not None and loss > _OVERFIT * self.best_loss:
            self.reason = "began to overfit"
        if self.reason:
            self.failures += 1
            return False
        self.best_loss = min(self.best_loss, self.best_loss if loss is None else loss)
        self.kept_step, self.failures = step, 0
        return True

    def on_train_start(self, trainer: L.Trainer, model: Any) -> None:
        if self.enabled and not trainer.global_step:
            natural = natural_copies(dataset_of(trainer).windows("train"))
            self.chance = max(_measure(trainer, model)[1], natural)

    def on_train_batch_start(self, trainer: L.Trainer, model: Any, *_: Any) -> None:
        budget = callback_of(trainer, Budget)
        interval = min(max(_FIRST_CHECK, self.checked_step // 2), budget.default // _CHECKS)
        if trainer.global_step - self.checked_step >= interval:
            self._check(trainer, model)
            free = not (budget.is_given or model.spec.is_sparse)  # readings train on beside it
            trainer.should_stop |= self.failures >= _PATIENCE and free
            if self.stalls >= _STALLS and free and budget.limit is None:
                budget.limit = max(FEWEST_STEPS, round(_WIND_DOWN * self.checked_step))

    def on_train_end(self, trainer: L.Trainer, model: Any) -> None:
        self._check(trainer, model)
        if self.reason:
            warnings.warn(
                f"There is too little data for more training: the model {self.reason}, "
                f"so it keeps the weights of step {self.kept_step:,}.",
                InputWarning,
                stacklevel=1,
            )

    def _check(self, trainer: L.Trainer, model: Any) -> None:
        callback_of(trainer, LossMonitor).check(trainer)
        averaging = callback_of(trainer, Averaging)
        averaging.use_average()
        loss, copies = _measure(trainer, model) if self.enabled else (None, 0.0)
        averaging.restore()
        if self.enabled and trainer.logger is not None:
            scores = {"check/copies": copies} | ({} if loss is None else {"check/loss": loss})
            trainer.logger.log_metrics(scores, trainer.global_step)
        if self.passes(loss, copies, trainer.global_step):
            averaging.keep()

    def state_dict(self) -> dict[str, Any]:
        return asdict(self)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)


@torch.no_grad()
def _measure(trainer: L.Trainer, model: Any) -> tuple[float | None, float]:
    """The held-out loss, if rows are held out, and the share of copies, as rank 0 finds them."""
    data, loss, copies = dataset_of(trainer), None, 0.0
    if data.holds_out("val"):
        batch = probe(data.windows("val"), model.device)
        random = generator("guard", device=model.device)
        loss = sum(model.loss(batch, turn, random, robust=True).item() for turn in range(4)) / 4
    if can_be_memorised(training := data.windows("train")):
        copies = copies_among(training, model.draw_afresh(probe(training, model.device), 1)[:, 0])
    return trainer.strategy.broadcast((loss, copies))
