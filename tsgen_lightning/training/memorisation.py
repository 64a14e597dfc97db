"""The memorisation check: how many draws repeat a training window."""

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.batch import Batch
from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.encoding.codecs import Category
from tsgen_lightning.encoding.column import features_of_kind
from tsgen_lightning.metrics.copies import find_neighbours
from tsgen_lightning.metrics.places import as_places
from tsgen_lightning.seeding import generator

_SEARCHED_CELLS = 2**24
"""Training windows times their values. More are far beyond what a small network can memorise."""
_PLENTY = 2000
"""Windows that do not overlap. Among fewer, a close match is no coincidence."""


def probe(windows: Windows, device: torch.device) -> Batch:
    """Always the same few hundred windows, each with its own key. Half of them are shared equally
    among the static categories, since a rare one is the first to be memorised."""
    spec = windows.spec
    count = int(np.clip(2**18 // (spec.window * spec.shape.features), 64, 512)) // 8 * 8
    labels = windows.tensors["static"].cpu().numpy()[:, features_of_kind(spec.static, Category)]
    of_series = np.unique(labels, axis=0, return_inverse=True)[1]
    numbers = windows.spaced(2**16)
    classes = of_series[
        windows.segments.series[windows.segments.locate(windows.starts[numbers])[0]]
    ]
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
    segment, start = windows.segments.locate(windows.starts)
    places = as_places(torch.from_numpy(windows.segments.series[segment]), torch.from_numpy(start))
    return real.values.masked_fill(~real.observed, torch.nan).cpu(), places
