"""Cheap scores and plots while a model trains."""

from typing import Any

import lightning as L

from tsgen_lightning.callbacks.collecting import Collecting, board_of
from tsgen_lightning.evaluation.evidence import drawn_for
from tsgen_lightning.evaluation.features import Features
from tsgen_lightning.evaluation.veiling import can_be_veiled
from tsgen_lightning.metrics.dynamics import autocorrelation_difference
from tsgen_lightning.metrics.missing import share_gaps
from tsgen_lightning.metrics.values import marginal_difference
from tsgen_lightning.training.wiring import dataset_of

_PLOTTED = 8


class Monitor(Collecting):
    """After each validation, logs `val/mdd` and `val/acd`, and plots real against generated."""

    def __init__(self) -> None:
        super().__init__("val")

    def on_validation_epoch_start(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        self._draws.reset()

    def on_validation_batch_end(self, trainer: L.Trainer, *results: Any) -> None:
        self.collect(trainer, *results[1:3])

    def on_validation_epoch_end(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        if trainer.sanity_checking or (drawn := self.collected(trainer)) is None:
            return
        real, draws, _ = drawn
        features = Features(real)
        sets = share_gaps(features(real.values), features(draws[:, 0]))
        for name, measure in (("mdd", marginal_difference), ("acd", autocorrelation_difference)):
            score = features.by_column(measure(*sets)).nanmean().item()
            pl_module.log(f"val/{name}", score, sync_dist=True)
        protected = dataset_of(trainer).spec.protected
        if protected and not can_be_veiled(real):
            return
        if trainer.is_global_zero and (board := board_of(trainer)):
            from tsgen_lightning.report import drawing
            from tsgen_lightning.report.column_figures import ColumnFigures

            generated = drawn_for(real, draws[:, 0])
            figures = ColumnFigures(real, generated, real.names[:_PLOTTED], protected)
            with drawing.style():
                drawing.show(board, "val/samples", figures.samples(), trainer.global_step)
                drawing.show(board, "val/values", figures.distributions(), trainer.global_step)
