"""What the callbacks that score draws share."""

from typing import Any

import lightning as L
import numpy as np
import torch
from lightning.pytorch.loggers import TensorBoardLogger

from tsgen_lightning.batch import Batch
from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.datamodules.splits import Subset
from tsgen_lightning.evaluation.sliding import take
from tsgen_lightning.metrics.collector import Draws
from tsgen_lightning.training.wiring import dataset_of


class Collecting(L.Callback):
    """Gathers what the model draws for the windows of `subset`, in the user's units."""

    def __init__(self, subset: Subset) -> None:
        self._subset, self._draws = subset, Draws()

    def collect(self, trainer: L.Trainer, outputs: Any, batch: Batch) -> None:
        if outputs is None:  # a model of events draws no windows
            return
        self._draws.update(batch.key, self.decoded(trainer, outputs["draws"], batch.key))

    def decoded(self, trainer: L.Trainer, draws: torch.Tensor, keys: torch.Tensor) -> torch.Tensor:
        data, drawn = dataset_of(trainer), draws.float().cpu().numpy()
        chosen = data.chosen(self._subset)[keys.cpu().numpy()]
        return torch.from_numpy(data.windows(self._subset).decode(chosen, drawn)).contiguous()

    def collected(self, trainer: L.Trainer) -> tuple[Excerpt, np.ndarray, torch.Tensor] | None:
        """The real windows that were drawn for, their draws and keys. Call it on every rank."""
        if dataset_of(trainer).spec.layout.events:
            return None
        keys, values = self._draws.compute()
        self._draws.reset()
        keys = keys.reshape(-1)
        return take(dataset_of(trainer).excerpt(self._subset), keys), values.numpy(), keys


def board_of(trainer: L.Trainer) -> Any:
    """The TensorBoard writer, if there is one."""
    boards = (logger for logger in trainer.loggers if isinstance(logger, TensorBoardLogger))
    return next((board.experiment for board in boards), None)
