"""Lightning's Trainer, made to stop only between steps and to lend its devices to generation."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightning as L
import torch
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.environments import SLURMEnvironment, TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from tsgen_lightning.callbacks.progress import Progress
from tsgen_lightning.errors import InputError
from tsgen_lightning.internals.lightning_hooks import (
    call_between_steps,
    leave_buffers_unsynced,
    leave_signals_alone,
    spawns,
)
from tsgen_lightning.models.base import SeriesModel

VALIDATIONS = 5


def defaults() -> dict[str, Any]:
    """Where `tsgen` differs from Lightning: one device, unless a launcher started more."""
    devices = nodes = 1
    if TorchElasticEnvironment.detect():
        devices = int(os.environ["LOCAL_WORLD_SIZE"])
        nodes = int(os.environ["WORLD_SIZE"]) // devices
    elif SLURMEnvironment.detect() and "SLURM_STEP_ID" in os.environ:  # srun, not only sbatch
        nodes = int(os.environ.get("SLURM_NNODES", 1))
        devices = max(1, int(os.environ["SLURM_NTASKS"]) // nodes)
    return {
        "devices": devices,
        "num_nodes": nodes,
        "check_val_every_n_epoch": None,
        "num_sanity_val_steps": 0,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "enable_autolog_hparams": False,
    }


def build(options: dict[str, Any], folder: Path | None, callbacks: list[L.Callback]) -> L.Trainer:
    """A Trainer that logs to `folder`. `callbacks` join the user's, unless those have the like."""
    options = dict(options)
    given = options["callbacks"] or []
    given = given if isinstance(given, list) else [given]
    callbacks = [
        *(ours for ours in callbacks if not any(isinstance(c, type(ours)) for c in given)),
        *given,
    ]
    has_bar = any(isinstance(c, L.pytorch.callbacks.ProgressBar) for c in given)
    if options["enable_progress_bar"] is not False and not has_bar:
        callbacks.append(Progress())
    options["callbacks"] = callbacks
    if any(isinstance(c, L.pytorch.callbacks.Checkpoint) for c in given):
        options["enable_checkpointing"] = True
    if options["logger"] in (None, True):
        options["logger"] = _Events(folder, "", "", default_hp_metric=False) if folder else False
    options["default_root_dir"] = options["default_root_dir"] or folder
    if options["accelerator"] == "auto" and not torch.cuda.is_available():
        options["accelerator"] = "cpu"  # Apple's GPUs lack the 64-bit floats that decoding uses
    try:
        trainer = L.Trainer(**options)
    except (MisconfigurationException, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"--trainer: {' '.join(str(error).split())}") from error
    if not isinstance(trainer.strategy, SingleDeviceStrategy | DDPStrategy) or spawns(trainer):
        raise InputError("tsgen runs on one device or under ddp: leave out --trainer.strategy.")
    leave_signals_alone(trainer)
    return trainer


def without_validation(max_steps: int, quiet: bool) -> L.Trainer:
    """For one process, which logs nothing."""
    options = dict.fromkeys(["callbacks", "default_root_dir"]) | defaults()
    options |= {"devices": 1, "num_nodes": 1, "accelerator": "auto", "logger": False}
    options |= {"max_steps": max_steps, "limit_val_batches": 0, "enable_progress_bar": not quiet}
    return build(options, None, [])


def prepare_fit(
    trainer: L.Trainer,
    model: SeriesModel,
    options: dict[str, Any],
    between_steps: Callable[[L.Trainer], None],
) -> None:
    """Fit the Trainer to the model, and have it call `between_steps` when it is safe to save."""
    call_between_steps(trainer, between_steps)
    leave_buffers_unsynced(trainer)  # they are constants, equal on every rank
    if options["val_check_interval"] is None and options["check_val_every_n_epoch"] is None:
        budget = trainer.max_steps if trainer.max_steps > 0 else min(model.default_steps(), 10_000)
        steps = max(math.ceil(budget / VALIDATIONS), min(budget, 200))
        trainer.val_check_interval = steps * trainer.accumulate_grad_batches


class _Events(TensorBoardLogger):
    def save(self) -> None:
        """Write no hparams.yaml: the run's options are in config.yaml."""
