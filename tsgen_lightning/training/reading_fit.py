"""Feeds the network that draws readings, and keeps its weights from before it overfits."""

import math
from typing import Any

import lightning as L
import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.batch import Turns
from tsgen_lightning.training.budget import Budget
from tsgen_lightning.training.wiring import callback_of, dataset_of

_PASSES, _ROWS = 20, (64, 1024)
"""Over the data in a default budget, and the fewest and the most rows in a batch."""
_CHECKS, _CHECKED_ROWS = 20, 8192


class ReadingFit(L.Callback):
    """Unless `guarded`, or without held-out rows, the last weights are kept."""

    def __init__(self, guarded: bool) -> None:
        self.guarded, self.best_loss = guarded, math.inf
        self.kept: dict[str, Tensor] = {}

    def on_train_start(self, trainer: L.Trainer, model: Any) -> None:
        data, self.steps = dataset_of(trainer), callback_of(trainer, Budget).default
        self.readings, self.held_out = data.readings("train"), None
        self.size = int(np.clip(_PASSES * len(self.readings) / self.steps, *_ROWS))
        if self.guarded and data.holds_out("val"):
            self.held_out = _spaced(data.readings("val")).to(model.device)
        if not trainer.global_step:
            model.autoregression.start_at(_spaced(self.readings))

    def batch(self, random: torch.Generator) -> Turns:
        chosen = torch.randint(
            len(self.readings), (self.size,), generator=random, device=random.device
        )
        return self.readings.batch(chosen).to(random.device)

    def on_train_batch_end(self, trainer: L.Trainer, model: Any, *_: Any) -> None:
        if trainer.global_step % max(1, self.steps // _CHECKS) == 0:
            self._check(trainer, model)

    def on_train_end(self, trainer: L.Trainer, model: Any) -> None:
        self._check(trainer, model)
        if self.kept:
            model.autoregression.load_state_dict(self.kept)

    @torch.no_grad()
    def _check(self, trainer: L.Trainer, model: Any) -> None:
        if self.held_out is None:
            return
        loss = trainer.strategy.broadcast(model.autoregression.loss(self.held_out).item())
        if trainer.logger is not None:
            trainer.logger.log_metrics({"check/reading_loss": loss}, trainer.global_step)
        if loss < self.best_loss:
            weights = model.autoregression.state_dict()
            self.best_loss, self.kept = loss, {name: w.clone() for name, w in weights.items()}

    def state_dict(self) -> dict[str, Any]:
        return {"best_loss": self.best_loss, "kept": self.kept}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)


def _spaced(readings: Any) -> Turns:
    return readings.batch(torch.arange(0, len(readings), -(-len(readings) // _CHECKED_ROWS)))
