"""Logs the training loss, and stops a fit in which it is no longer finite."""

import math
from typing import Any

import lightning as L
import torch
from torch import Tensor

from tsgen_lightning.errors import InputError

_CHECK_EVERY = 50
"""Steps. Reading a loss makes the host wait for the device."""


def is_logged(trainer: Any, done: int) -> bool:
    """Whether figures are wanted after `done` steps. Logging takes a twentieth of a small step."""
    return done <= 1 or done % math.gcd(trainer.log_every_n_steps, _CHECK_EVERY) == 0


class LossMonitor(L.Callback):
    def __init__(self) -> None:
        self._recent: list[Tensor] = []

    def on_train_batch_end(self, trainer: L.Trainer, model: Any, outputs: Any, *_: Any) -> None:
        if outputs:  # Lightning has divided the loss among the batches of a step
            self._recent.append(outputs["loss"] * trainer.accumulate_grad_batches)
            if is_logged(trainer, trainer.global_step):
                model.log("train/loss", torch.stack(self._recent).mean(), prog_bar=True)
        if trainer.global_step % _CHECK_EVERY == 0:
            self.check(trainer)

    def on_train_end(self, trainer: L.Trainer, *_: Any) -> None:
        self.check(trainer)

    def check(self, trainer: L.Trainer) -> None:
        recent, self._recent = self._recent, []
        if recent and not trainer.strategy.reduce(torch.stack(recent).sum()).isfinite():
            raise InputError(
                f"The loss turned NaN by step {trainer.global_step}, so training stopped. "
                "Try a lower --model.learning_rate."
            )
