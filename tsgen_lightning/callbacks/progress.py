"""One progress bar on a terminal, and an occasional line in a log."""

import sys
from datetime import timedelta
from time import monotonic
from typing import Any

import lightning as L
from lightning.pytorch.callbacks import ProgressBar
from rich import progress as bars
from rich.console import Console

REDRAW_SECONDS = 0.25
LINE_SECONDS = (5, 300)
"""In a log: the shortest and the longest time between lines. Otherwise, one for each tenth."""


class Meter:
    """Shows how much of one task is done, from 0 to 1."""

    def __init__(self, label: str, done: float = 0.0) -> None:
        self.label = label
        self.first = self.shown = done
        self.started = self.shown_at = monotonic()
        console = Console()
        self.bar = bars.Progress(
            bars.TextColumn(label),
            bars.BarColumn(),
            bars.TextColumn("{task.description}", markup=False),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stderr=sys.stderr.isatty(),
            disable=not console.is_interactive,
        )
        self.task = self.bar.add_task("", total=1)
        self.bar.start()

    def due(self, done: float) -> bool:
        """Whether it is time to `show`. Cheap enough to ask at every step."""
        waited = monotonic() - self.shown_at
        if not self.bar.disable:
            return waited >= REDRAW_SECONDS
        shortest, longest = LINE_SECONDS
        return waited >= (shortest if int(done * 10) > int(self.shown * 10) else longest)

    def show(self, done: float, detail: str = "") -> None:
        self.shown, self.shown_at = done, monotonic()
        parts = [f"{done:4.0%}", detail]
        if self.first < done < 1:
            left = (self.shown_at - self.started) * (1 - done) / (done - self.first)
            parts.append(f"{timedelta(seconds=round(left))} left")
        text = "  ".join(filter(None, parts))
        if self.bar.disable:
            print(self.label, text, flush=True)
        else:
            self.bar.update(self.task, completed=done, description=text, refresh=True)

    def close(self) -> None:
        if not self.bar.disable:
            self.bar.stop()


class Progress(ProgressBar):
    """Follows the model's whole budget, in steps or in time, instead of epochs."""

    def __init__(self) -> None:
        super().__init__()
        self.enabled = True
        self.meter: Meter | None = None

    def disable(self) -> None:
        self.enabled = False

    def enable(self) -> None:
        self.enabled = True

    def on_train_batch_end(self, trainer: L.Trainer, pl_module: Any, *_: Any) -> None:
        done = pl_module.progress
        meter = self._meter("Training", done)
        if meter and meter.due(done):
            loss = trainer.callback_metrics.get("train/loss")
            detail = "" if loss is None else f"  loss {float(loss):.4f}"
            meter.show(done, f"step {trainer.global_step:,}{detail}")

    def on_train_end(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        self._close()

    def on_test_batch_end(
        self,
        trainer: L.Trainer,
        pl_module: L.LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        done = (batch_idx + 1) / trainer.num_test_batches[dataloader_idx]
        meter = self._meter("Sampling", done)
        if done >= 1:
            self._close()
        elif meter and meter.due(done):
            meter.show(done)

    def on_exception(
        self, trainer: L.Trainer, pl_module: L.LightningModule, exception: BaseException
    ) -> None:
        self._close()

    def _meter(self, label: str, done: float) -> Meter | None:
        if self.meter is None and self.enabled:
            self.meter = Meter(label, done)
        return self.meter

    def _close(self) -> None:
        if self.meter:
            self.meter.close()
        self.meter = None
