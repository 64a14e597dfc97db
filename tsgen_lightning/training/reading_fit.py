"""Feeds the network that draws readings, and keeps its weights from before it overfits."""

import math
from typing import Any

import lightning as L
import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.batch import Turns
from tsgen_lightning.datamodules.readings import Readings
from tsgen_lightning.training.budget import Budget
from tsgen_lightning.training.wiring import callback_of, dataset_of

_PASSES, _ROWS = 11, (64, 1024)
"""Over the data in a default budget, and the fewest and the most rows in a batch."""
_NOISE, _DROPOUT, _FADING, _MASKS = 0.3, 0.25, 0.2, 64
_CHECKS, _CHECKED_ROWS = 10, 8192
_OVERFIT = 1.01
"""Times the best held-out loss. Within it the last weights are better: the rate has settled."""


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

    def loss(self, model: Any, random: torch.Generator) -> Tensor:
        """Of a random batch. A network soon knows a series by its attributes and history, so it
        gets noise and dropout. They fade at the end, where they would bias the odds."""
        device, network = random.device, model.autoregression
        strength = min(1, (1 - callback_of(model.trainer, Budget).spent) / _FADING)
        chosen = torch.randint(len(self.readings), (self.size,), generator=random, device=device)
        turns = self.readings.batch(chosen).to(device)
        static = turns.inputs[:, self.readings.inputs.shape[1] :]
        static += strength * _NOISE * torch.randn(static.shape, generator=random, device=device)
        share, shape = 1 - strength * _DROPOUT, (_MASKS, network.first.out_features)
        masks = (torch.rand(shape, generator=random, device=device) < share) / share
        return network.loss(turns, masks[torch.arange(self.size, device=device) % _MASKS])

    def on_train_batch_end(self, trainer: L.Trainer, model: Any, *_: Any) -> None:
        if trainer.global_step % max(1, self.steps // _CHECKS) == 0:
            self._check(trainer, model)

    def on_train_end(self, trainer: L.Trainer, model: Any) -> None:
        if self._check(trainer, model) > _OVERFIT * self.best_loss:
            model.autoregression.load_state_dict(self.kept)

    @torch.no_grad()
    def _check(self, trainer: L.Trainer, model: Any) -> float:
        if self.held_out is None:
            return 0.0
        loss = trainer.strategy.broadcast(model.autoregression.loss(self.held_out).item())
        if trainer.logger is not None:
            trainer.logger.log_metrics({"check/reading_loss": loss}, trainer.global_step)
        if loss < self.best_loss:
            weights = model.autoregression.state_dict()
            self.best_loss, self.kept = loss, {name: w.clone() for name, w in weights.items()}
        return loss

    def state_dict(self) -> dict[str, Any]:
        return {"best_loss": self.best_loss, "kept": self.kept}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)


def _spaced(readings: Readings) -> Turns:
    return readings.batch(torch.arange(0, len(readings), -(-len(readings) // _CHECKED_ROWS)))
