"""Judge a model during training, so that one that overfits or copies is never handed over."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from tsgen_lightning.batch import Batch
from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.seeding import generator

_SEARCHED_CELLS = 2**24
"""Training windows times their values: the most that copies are searched in."""
_PATIENCE = 3


class Check(NamedTuple):
    held_out_loss: float | None
    copies: float


@dataclass
class Guard:
    """Weights pass if their held-out loss is near the best so far, and if they repeat training
    windows no more than the untrained Gaussian does by chance."""

    chance: float = 0.0
    best_loss: float = float("inf")
    kept_step: int = 0
    checked_step: int = 0
    failures: int = 0
    reason: str = ""

    def passes(self, check: Check, step: int) -> bool:
        loss = check.held_out_loss
        self.checked_step, self.reason = step, ""
        if check.copies > 1.5 * self.chance + 0.004:
            self.reason = "began to copy its training windows"
        elif loss is not None and loss > 1.03 * self.best_loss:
            self.reason = "began to overfit"
        if self.reason and self.kept_step:
            self.failures += 1
            return False
        self.best_loss = min(self.best_loss, self.best_loss if loss is None else loss)
        self.kept_step, self.failures = step, 0
        return True

    @property
    def gives_up(self) -> bool:
        return self.failures >= _PATIENCE


def some_windows(windows: Windows, count: int, device: torch.device) -> Batch:
    """Always the same `count` windows, with repeats if there are few, and a key for each."""
    chosen = torch.randint(len(windows), (count,), generator=generator("guard"))
    return Batch(*(part.to(device) for part in windows.batch(chosen, torch.arange(count))))


def copies_among(windows: Windows, batch: Batch, drawn: Tensor) -> float:
    """The share of encoded windows that replay a training window. In a table too large to search,
    only the windows whose conditions were used, and those near them, are compared."""
    from tsgen_lightning.metrics.copies import copy_share

    chosen = torch.arange(min(len(windows), max(1, _SEARCHED_CELLS // drawn[0].numel())))
    real = windows.batch(chosen)
    run, start = windows.runs.locate(windows.starts[: len(chosen)])
    series = torch.from_numpy(windows.runs.series[run])
    values = real.values.masked_fill(~real.observed, torch.nan)
    return copy_share(values, drawn, series, torch.from_numpy(start))
