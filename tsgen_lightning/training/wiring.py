"""The one link between a model and a table: the spec goes to the table, and batches come back."""

from typing import Any, TypeVar

import lightning as L

from tsgen_lightning.datamodules.dataset import Dataset
from tsgen_lightning.datamodules.table import Table
from tsgen_lightning.errors import InputError

_Kind = TypeVar("_Kind")


class Feed(L.Callback):
    """Tells the table which spec to encode its batches by, and which seed orders them."""

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if isinstance(trainer.datamodule, Table):
            trainer.datamodule.serve(pl_module.spec, pl_module.seed)


def dataset_of(trainer: Any) -> Dataset:
    if not isinstance(trainer.datamodule, Table):
        raise InputError(
            "The model needs the real windows: give the Trainer a Table as `datamodule`."
        )
    return trainer.datamodule.dataset_for(trainer.lightning_module.spec)


def callback_of(trainer: Any, kind: type[_Kind]) -> _Kind:
    return next(callback for callback in trainer.callbacks if isinstance(callback, kind))
