"""What the callbacks that score draws share."""

from typing import Any

import lightning as L
import numpy as np
from lightning.pytorch.loggers import TensorBoardLogger

from tsgen_lightning.datamodules.table import Table
from tsgen_lightning.errors import InputError
from tsgen_lightning.metrics.draws import Draws
from tsgen_lightning.report.windows import take
from tsgen_lightning.tables.excerpt import Excerpt
from tsgen_lightning.tables.splits import Part


def table_of(trainer: L.Trainer) -> Table:
    data = getattr(trainer, "datamodule", None)
    if not isinstance(data, Table):
        raise InputError("Scores need the real windows: give the Trainer a Table as `datamodule`.")
    return data


def collected(trainer: L.Trainer, draws: Draws, part: Part) -> tuple[Excerpt, np.ndarray]:
    """The real windows that were drawn for, and their draws. Call it on every rank."""
    keys, values = draws.compute()
    draws.reset()
    return take(table_of(trainer).excerpt(part), keys.reshape(-1)), values.numpy()


def board_of(trainer: L.Trainer) -> Any:
    """The TensorBoard writer, if there is one."""
    boards = (logger for logger in trainer.loggers if isinstance(logger, TensorBoardLogger))
    return next((board.experiment for board in boards), None)
