"""Batches as Lightning iterates over them. Cutting one takes microseconds, so there are no
worker processes and the data stays on the device."""

from collections.abc import Callable, Iterator

import numpy as np
import torch

from tsgen_lightning.batch import Batch
from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.seeding import generator

EPOCH = 200
"""Batches."""


class RandomBatches:
    """Each batch depends only on seed, step and rank, so a resumed run sees the same data."""

    def __init__(
        self, windows: Windows, size: int, seed: int, rank: int, step: Callable[[], int]
    ) -> None:
        self.windows, self.size, self.seed, self.rank, self.step = windows, size, seed, rank, step

    def __len__(self) -> int:
        return EPOCH

    def __iter__(self) -> Iterator[Batch]:
        device, last, repeat = self.windows.tensors["starts"].device, -1, 0
        for _ in range(EPOCH):
            # With accumulated gradients, several batches share an optimiser step.
            step = self.step()
            repeat, last = repeat + 1 if step == last else 0, step
            random = generator(self.seed, "batch", step, repeat, self.rank, device=device)
            count = len(self.windows)
            yield self.windows.batch(
                torch.randint(count, (self.size,), generator=random, device=device)
            )


class OrderedBatches:
    """This rank's share of the chosen windows, keyed by their place among them. No window is
    repeated: a rank with none gets one empty batch."""

    def __init__(
        self, windows: Windows, chosen: np.ndarray, size: int, rank: int, ranks: int
    ) -> None:
        self.windows, self.chosen = windows, torch.from_numpy(chosen)
        count = max(1, -(-len(chosen) // (size * ranks)))
        self.keys = torch.arange(len(chosen)).tensor_split(ranks)[rank].tensor_split(count)

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[Batch]:
        return (self.windows.batch(self.chosen[key], key) for key in self.keys)
