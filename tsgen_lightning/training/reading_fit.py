"""Feeds the network that draws readings, and keeps its weights from before it overfits."""

import math
from typing import Any

import lightning as L
import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.batch import Turns
from tsgen_lightning.datamodules.readings import Readings
from tsgen_lightning.networks.autoregression import Autoregression
from tsgen_lightning.training.averaging import Averaging
from tsgen_lightning.training.budget import Budget
from tsgen_lightning.training.wiring import callback_of, dataset_of

_PASSES, _ROWS = 11, (64, 1024)
"""Over the data in a default budget, and the fewest and the most rows in a batch."""
_NOISE, _DROPOUT, _FADING, _MASKS = 0.3, 0.25, 0.2, 64
_CHECKS, _CHECKED_ROWS = 10, 8192
_OVERFIT = 1.01
"""Times the best held-out loss. Within it later weights are better: the rate has settled."""
_SETTLING_STEPS, _SETTLING_RATE = 25, 0.03


class ReadingFit(L.Callback):
    """If `guarded`, it checks and keeps a moving average of the weights."""

    def __init__(self, network: Autoregression, guarded: bool) -> None:
        self.network, self.guarded, self.best_loss = network, guarded, math.inf
        self.averaging = Averaging(network, guarded)

    def on_train_start(self, trainer: L.Trainer, model: Any) -> None:
        data, self.steps = dataset_of(trainer), callback_of(trainer, Budget).default
        self.readings, self.held_out = data.readings("train"), None
        self.size = int(np.clip(_PASSES * len(self.readings) / self.steps, *_ROWS))
        if self.guarded and data.holds_out("val"):
            self.held_out = _spaced(data.readings("val")).to(model.device)
        if not trainer.global_step:
            self.network.start_at(_spaced(self.readings))
        self.averaging.on_train_start(trainer)

    def loss(self, model: Any, random: torch.Generator) -> Tensor:
        """Of a random batch. A network soon knows a series by its attributes and history, so it
        gets noise and dropout. They fade at the end, where they would bias the odds."""
        device, network = random.device, self.network
        strength = min(1, (1 - callback_of(model.trainer, Budget).spent) / _FADING)
        chosen = torch.randint(len(self.readings), (self.size,), generator=random, device=device)
        turns = self.readings.batch(chosen).to(device)
        static = turns.inputs[:, self.readings.inputs.shape[1] :]
        static += strength * _NOISE * torch.randn(static.shape, generator=random, device=device)
        share, shape = 1 - strength * _DROPOUT, (_MASKS, network.first.out_features)
        masks = (torch.rand(shape, generator=random, device=device) < share) / share
        return network.loss(turns, masks[torch.arange(self.size, device=device) % _MASKS])

    def on_train_batch_end(self, trainer: L.Trainer, *_: Any) -> None:
        self.averaging.on_train_batch_end(trainer)
        if trainer.global_step % max(1, self.steps // _CHECKS) == 0:
            self._check(trainer)

    def on_train_end(self, trainer: L.Trainer, model: Any) -> None:
        overfits = not self._check(trainer)
        self.averaging.on_train_end()
        if overfits:
            self._settle(_spaced(self.readings).to(model.device))

    def on_exception(self, *_: Any) -> None:
        self.averaging.on_exception()

    @torch.no_grad()
    def _check(self, trainer: L.Trainer) -> bool:
        """Whether the average is kept."""
        loss = 0.0
        if self.held_out is not None:
            self.averaging.use_average()
            loss = trainer.strategy.broadcast(self.network.loss(self.held_out).item())
            self.averaging.restore()
            self.best_loss = min(self.best_loss, loss)
            if trainer.logger is not None:
                trainer.logger.log_metrics({"check/reading_loss": loss}, trainer.global_step)
        if kept := loss <= _OVERFIT * self.best_loss:
            self.averaging.keep()
        return kept

    @torch.enable_grad()
    def _settle(self, turns: Turns) -> None:
        """Weights from before the end still hold the bias of dropout, and of a high rate. The last
        layer's constants are too few to overfit, so they are fitted without either."""
        bias = self.network.output.bias
        optimizer = torch.optim.Adam([bias], _SETTLING_RATE)
        for _ in range(_SETTLING_STEPS):
            (bias.grad,) = torch.autograd.grad(self.network.loss(turns), bias)
            optimizer.step()
        optimizer.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"best_loss": self.best_loss, "averaging": self.averaging.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best_loss = state_dict["best_loss"]
        if state_dict["averaging"]:
            self.averaging.load_state_dict(state_dict["averaging"])


def _spaced(readings: Readings) -> Turns:
    return readings.batch(torch.arange(0, len(readings), -(-len(readings) // _CHECKED_ROWS)))
