"""Cheap scores and plots while a model trains."""

from typing import Any

import lightning as L

from tsgen_lightning.batch import Batch
from tsgen_lightning.callbacks.collecting import board_of, collected
from tsgen_lightning.metrics.acd import autocorrelation_difference
from tsgen_lightning.metrics.cells import share_gaps
from tsgen_lightning.metrics.draws import Draws
from tsgen_lightning.metrics.mdd import marginal_difference
from tsgen_lightning.report.evidence import drawn_for
from tsgen_lightning.report.features import Features

_PLOTTED = 8


class Monitor(L.Callback):
    """After each validation, logs `val/mdd` and `val/acd`, and plots real against generated."""

    def __init__(self) -> None:
        self._draws = Draws()

    def on_validation_epoch_start(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        self._draws.reset()

    def on_validation_batch_end(
        self,
        trainer: L.Trainer,
        pl_module: L.LightningModule,
        outputs: Any,
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        self._draws.update(batch.key, outputs["draws"])

    def on_validation_epoch_end(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        if trainer.sanity_checking:
            return
        real, draws = collected(trainer, self._draws, "val")
        features = Features(real)
        sets = share_gaps(features(real.values), features(draws[:, 0]))
        for name, measure in (("mdd", marginal_difference), ("acd", autocorrelation_difference)):
            score = features.by_column(measure(*sets)).nanmean().item()
            pl_module.log(f"val/{name}", score, sync_dist=True)
        if trainer.is_global_zero and (board := board_of(trainer)):
            from tsgen_lightning.report import drawing
            from tsgen_lightning.report.column_figures import ColumnFigures

            figures = ColumnFigures(real, drawn_for(real, draws[:, 0]), real.names[:_PLOTTED])
            with drawing.style():
                drawing.show(board, "val/samples", figures.samples(), trainer.global_step)
                drawing.show(board, "val/values", figures.distributions(), trainer.global_step)
