"""One progress bar on a terminal, and an occasional line in a log."""

import sys
from datetime import timedelta
from time import monotonic
from typing import Any

import lightning as L
from lightning.pytorch.callbacks import ProgressBar
from rich import progress as bars
from rich.console import Console

from tsgen_lightning.training.budget import Budget
from tsgen_lightning.training.wiring import callback_of

LINE_SECONDS = (5, 300)
"""In a log: the shortest and the longest time between lines. Otherwise, one for each tenth."""


class Meter(bars.Progress):
    """Shows how much of one task is done, from 0 to 1."""

    def __init__(self, label: str, done: float = 0.0) -> None:
        super().__init__(
            *bars.Progress.get_default_columns(),
            "{task.fields[detail]}",
            console=(console := Console()),
            refresh_per_second=2,
            transient=True,
            redirect_stderr=sys.stderr.isatty(),
            get_time=monotonic,
            disable=not console.is_interactive,
        )
        self.task = self.add_task(label, total=1, completed=done, detail="")  # type: ignore[arg-type]
        self.logged = done, monotonic()
        self.start()

    def show(self, done: float, detail: str = "") -> None:
        self.update(self.task, completed=done, detail=detail)
        wait = LINE_SECONDS[int(done * 10) <= int(self.logged[0] * 10)]
        if self.disable and monotonic() - self.logged[1] >= wait:
            self.logged, (task,) = (done, monotonic()), self.tasks
            left = task.time_remaining and f"{timedelta(seconds=task.time_remaining)} left"
            print(
                task.description,
                "  ".join(filter(None, [f"{done:4.0%}", detail, left or ""])),
                flush=True,
            )


class Progress(ProgressBar):
    """Follows the model's whole budget, in steps or in time, instead of epochs."""

    def __init__(self) -> None:
        super().__init__()
        self.meter: Meter | None = None

    def disable(self) -> None:
        """Lightning calls this on all ranks but the first, which `_show` checks for itself."""

    def on_train_batch_end(self, trainer: L.Trainer, *_: Any) -> None:
        detail = f"step {trainer.global_step:,}"
        if (loss := trainer.progress_bar_metrics.get("train/loss")) is not None:
            detail += f"  loss {loss:.4f}"
        self._show(trainer, "Training", callback_of(trainer, Budget).spent, detail)

    def on_test_batch_end(self, trainer: L.Trainer, _: Any, __: Any, ___: Any, index: int) -> None:  # type: ignore[override]
        self._show(trainer, "Sampling", done := (index + 1) / trainer.num_test_batches[0])
        if done >= 1:
            self.on_train_end()

    def _show(self, trainer: L.Trainer, label: str, done: float, detail: str = "") -> None:
        if trainer.is_global_zero:
            self.meter = self.meter or Meter(label, done)
            self.meter.show(done, detail)

    def on_train_end(self, *_: Any) -> None:
        if self.meter:
            self.meter.stop()
        self.meter = None

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
