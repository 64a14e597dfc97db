"""Judge a model during training, so that one that overfits or copies is never handed over."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.batch import Batch
from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.metrics.copies import find_neighbours
from tsgen_lightning.metrics.places import as_places
from tsgen_lightning.seeding import generator
from tsgen_lightning.tables.codecs import Category
from tsgen_lightning.tables.column import features_of_kind

_SEARCHED_CELLS = 2**24
"""Training windows times their values. More are far beyond what a small network can memorise."""
_PLENTY = 2000
"""Windows that do not overlap."""
_PATIENCE = 3


class Check(NamedTuple):
    held_out_loss: float | None
    copies: float


@dataclass
class Guard:
    """Weights pass if their held-out loss is near the best so far, and if they repeat training
    windows hardly more often than happens by `chance`."""

    started: bool = False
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
        if self.reason:
            self.failures += 1
            return False
        self.best_loss = min(self.best_loss, self.best_loss if loss is None else loss)
        self.kept_step, self.failures = step, 0
        return True

    def is_due(self, step: int, budget: int) -> bool:
        """Often at first, when little data is learned by heart within a few dozen steps."""
        return step - self.checked_step >= min(max(30, self.checked_step // 2), budget // 10)

    @property
    def gives_up(self) -> bool:
        return self.failures >= _PATIENCE


def probe(windows: Windows, device: torch.device) -> Batch:
    """Always the same few hundred windows, each with its own key. Half of them are shared equally
    among the static categories, since a rare one is the first to be memorised."""
    spec = windows.spec
    count = int(np.clip(2**18 // (spec.window * spec.shape.features), 64, 512)) // 8 * 8
    labels = windows.tensors["static"].cpu().numpy()[:, features_of_kind(spec.static, Category)]
    of_series = np.unique(labels, axis=0, return_inverse=True)[1]
    numbers = windows.spaced(2**16)
    classes = of_series[windows.runs.series[windows.runs.locate(windows.starts[numbers])[0]]]
    rarity = 1 / np.bincount(classes)[classes]
    weights = torch.from_numpy(rarity / rarity.sum() + 1 / len(rarity))
    chosen = numbers[torch.multinomial(weights, count, True, generator=generator("guard"))]
    return windows.batch(torch.from_numpy(chosen), torch.arange(count)).to(device)


def can_be_memorised(windows: Windows) -> bool:
    return len(windows) * windows.spec.window * windows.spec.shape.features <= _SEARCHED_CELLS


def copies_among(windows: Windows, drawn: Tensor) -> float:
    """The share of encoded windows that replay a training window."""
    real, places = _searched(windows)
    return find_neighbours(real, places, drawn.cpu()).copied.double().mean().item()


def natural_copies(windows: Windows) -> float:
    """The share of training windows that look like copies of others. Plenty of smooth data with
    few degrees of freedom has such matches, and so does a faithful model of it."""
    if windows.spec.rows < _PLENTY * windows.spec.window or not can_be_memorised(windows):
        return 0.0
    real, places = _searched(windows)
    chosen = torch.from_numpy(windows.spaced(1024))
    return find_neighbours(real, places, real[chosen], places[chosen]).copied.double().mean().item()


def _searched(windows: Windows) -> tuple[Tensor, Tensor]:
    real = windows.batch(torch.arange(len(windows)))
    run, start = windows.runs.locate(windows.starts)
    places = as_places(torch.from_numpy(windows.runs.series[run]), torch.from_numpy(start))
    return real.values.masked_fill(~real.observed, torch.nan).cpu(), places
