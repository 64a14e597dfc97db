"""What is fitted without gradients: the noise and the slow levels before training, and after it
the quantile maps, the drift of prices and the strength of the shared noise."""

from typing import Any

import lightning as L
import torch

from tsgen_lightning.diffusion.masks import joining_mask
from tsgen_lightning.seeding import KeyedNoise
from tsgen_lightning.training.budget import Budget
from tsgen_lightning.training.dependence import fit_dependence
from tsgen_lightning.training.drift import fit_drift
from tsgen_lightning.training.early_stopping import EarlyStopping
from tsgen_lightning.training.memory_fitting import fit_memory
from tsgen_lightning.training.wiring import callback_of, dataset_of

_CORRECTED_FROM = 200
"""Steps. A shorter budget is a trial, which stays quick."""
_DRAWS_PER_STEP, _FEWEST_DRAWS = 6, 4096
"""Windows to fit the maps by, so that a short fit stays short."""


class NoiseFit(L.Callback):
    def on_train_start(self, trainer: L.Trainer, model: Any) -> None:
        if not trainer.global_step:
            windows = dataset_of(trainer).windows("train")
            model.noise.fit(windows.typical())
            fit_memory(model.slow_levels, windows)
            # A network that never saw known cells cannot bridge a gap.
            model.slow_levels.chained |= not (
                model.noise.mask_channels or any(model.spec.unit_root)
            )


class Corrections(L.Callback):
    @torch.no_grad()
    def on_train_end(self, trainer: L.Trainer, model: Any) -> None:
        windows = dataset_of(trainer).windows("train")
        steps = callback_of(trainer, EarlyStopping).kept_step
        trial = callback_of(trainer, Budget).is_given and trainer.global_step < _CORRECTED_FROM
        if trained := not trial and model.quantile_mapping is not None:
            most = max(_FEWEST_DRAWS, _DRAWS_PER_STEP * steps)
            model.quantile_mapping.fit(lambda b: model.draw_afresh(b, 1)[:, 0], windows, most)
            model.quantile_mapping.fit_completions(
                lambda batch: model.draw(batch, KeyedNoise(batch.key)),
                windows,
                joining_mask(model.spec.shape, bool(model.slow_levels.chained)),
                most,
            )
            fit_drift(model, windows)
        fit_dependence(model, windows, trained)
