"""What is fitted without gradients: the noise before training, and two corrections after it."""

from typing import Any

import lightning as L
import torch

from tsgen_lightning.training.early_stopping import EarlyStopping
from tsgen_lightning.training.variance_inflation import fit_inflation
from tsgen_lightning.training.wiring import callback_of, dataset_of

_CORRECTED_FROM = 200
"""Steps. Before them the model is still close to the Gaussian, whose rollouts are right."""


class NoiseFit(L.Callback):
    def on_train_start(self, trainer: L.Trainer, model: Any) -> None:
        if not trainer.global_step:
            model.noise.fit(*dataset_of(trainer).windows("train").typical())


class Corrections(L.Callback):
    @torch.no_grad()
    def on_train_end(self, trainer: L.Trainer, model: Any) -> None:
        trained = callback_of(trainer, EarlyStopping).kept_step >= _CORRECTED_FROM
        if trained and model.quantile_mapping is not None:
            windows = dataset_of(trainer).windows("train")
            model.quantile_mapping.fit(lambda batch: model.draw_afresh(batch, 1)[:, 0], windows)
            fit_inflation(model.draw, model.noise.inflation, windows)
