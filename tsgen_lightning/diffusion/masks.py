"""The known cells of a batch. Training pretends to have some, so that one model generates,
continues and fills."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.batch import Shape, bridge

USUAL_MASKS = 3
"""Those of training that are no pattern: nothing known, a bridge and a continuation."""


def shared_masks(known: Tensor) -> Tensor:
    """The fewest masks that stand for equal parts of the batch `known`."""
    rows = known.numpy().reshape(len(known), -1)
    changes = np.flatnonzero((rows[1:] != rows[:-1]).any(1)) + 1
    return known[:: int(np.gcd.reduce(changes, initial=len(known)))]


def training_mask(shape: Shape, widths: tuple[int, ...], turn: int, variety: int) -> Tensor:
    """(time, feature), true where known. Of every four turns, two know nothing, one bridges a gap
    or continues a series, and one has the next of `variety` patterns.

    `widths` are the features of each column, which are known or unknown together.
    """
    number, phase = divmod(turn, 4)
    if phase == 3:
        return _pattern(shape.time, shape.overlap, widths, number % variety)
    return joining_mask(shape, bool(number % 2)) & (phase == 1)


def joining_mask(shape: Shape, chained: bool) -> Tensor:
    """(time, feature): what is known of a bridge, or of a window that is `chained` to another."""
    known = torch.ones(shape.time, shape.features, dtype=torch.bool)
    known[slice(shape.overlap, None) if chained else bridge(shape.time)] = False
    return known


@lru_cache(maxsize=512)
def _pattern(time: int, overlap: int, widths: tuple[int, ...], number: int) -> Tensor:
    random = np.random.default_rng(number)
    known = np.ones((time, len(widths)), bool)
    some = random.permutation(len(widths))[: random.integers(1, max(2, len(widths) // 2 + 1))]
    length = random.integers(1, max(2, time * 3 // 4))
    centred = slice((time - length) // 2, (time + length) // 2)
    match number % 8:
        case 0 | 1 | 2:
            known[centred] = False
        case 3:
            known[centred, some] = False
        case 4:
            known[overlap:, some] = False
        case 5:
            known[:, some] = False
        case 6:
            known[random.random(known.shape) < random.uniform(0.1, 0.7)] = False
        case _:
            known[slice(length) if random.random() < 0.3 else slice(length, None)] = False
    return torch.from_numpy(known.repeat(widths, 1))
