"""Saves last.ckpt on a timer, and before stopping on a signal."""

import signal
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import lightning as L
import torch
from lightning.pytorch.plugins.io import TorchCheckpointIO

from tsgen_lightning import checkpoint as checkpoints
from tsgen_lightning.errors import InputError
from tsgen_lightning.run import signals
from tsgen_lightning.run.console import complain
from tsgen_lightning.training.losses import LossMonitor
from tsgen_lightning.training.wiring import callback_of

VOTE_EVERY = 10
"""Steps between the moments at which several processes agree on whether to save or stop."""


class CheckpointFiles(TorchCheckpointIO):
    """Has the Trainer write atomically, with the run's record, and read safely."""

    def __init__(self, record: dict[str, Any]) -> None:
        self.record = record

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        checkpoints.write({**checkpoint, "run": self.record}, path)

    def load_checkpoint(
        self, path: str | Path, map_location: Any = None, weights_only: bool | None = None
    ) -> dict[str, Any]:
        return checkpoints.read(path)


class Saver(L.Callback, ExitStack):
    """From the first step until the `with` block ends, a signal waits for the next save.

    Args:
        path: The file to resume from.
        seconds: The time between saves.
        fingerprint: The digest of this process's data, which all processes must share.
        resumable: Whether the same command finds the same run folder again.
    """

    def __init__(self, path: Path, seconds: float, fingerprint: str, resumable: bool) -> None:
        ExitStack.__init__(self)
        self.path = path
        self.seconds = seconds
        self.fingerprint = fingerprint
        self.resumable = resumable
        self.signal = signals.Deferred()
        self.saved_at = time.monotonic()

    def setup(self, trainer: L.Trainer, pl_module: L.LightningModule, stage: str) -> None:
        same = trainer.strategy.broadcast(self.fingerprint) == self.fingerprint
        if not trainer.strategy.reduce_boolean_decision(same):
            raise InputError("The processes read different data. Give every node the same files.")

    def on_train_start(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        self.enter_context(self.signal.noting())
        self.saved_at = time.monotonic()

    def between_steps(self, trainer: L.Trainer) -> None:
        number, due = self.signal.number, time.monotonic() - self.saved_at >= self.seconds
        if trainer.world_size > 1:
            if trainer.global_step % VOTE_EVERY:
                return
            votes = torch.tensor([number, due], device=trainer.strategy.root_device)
            torch.distributed.all_reduce(votes, torch.distributed.ReduceOp.MAX)
            number, due = votes.tolist()
        if number or due:
            # Weights that went NaN must not replace the last good ones.
            callback_of(trainer, LossMonitor).check(trainer)
            trainer.save_checkpoint(self.path, weights_only=False)
            self.saved_at = time.monotonic()
        if number:
            self._stop(trainer, number)

    def _stop(self, trainer: L.Trainer, number: int) -> None:
        if trainer.is_global_zero:
            how = "Run the same command" if self.resumable else f"Add --run {self.path.parent}"
            complain(
                f"stopped by {signal.Signals(number).name} at step {trainer.global_step:,}, "
                f"and saved {self.path}. {how} to resume."
            )
            if number == signals.REQUEUE and self.resumable:
                signals.requeue()
        trainer.strategy.barrier()  # a launcher may end the job as soon as one process exits
        raise SystemExit(signals.exit_status(number))
