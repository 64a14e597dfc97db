"""The known cells of a batch. Training pretends to have some, so that one model generates,
continues and fills."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.batch import overlap


def shared_masks(known: Tensor) -> Tensor:
    """The fewest masks that stand for equal parts of the batch `known`."""
    rows = known.numpy().reshape(len(known), -1)
    changes = np.flatnonzero((rows[1:] != rows[:-1]).any(1)) + 1
    return known[:: int(np.gcd.reduce(changes, initial=len(known)))]


def training_masks(
    time: int, widths: tuple[int, ...], batch: int, turn: int, variety: int
) -> Tensor:
    """(mask, time, feature) for equal parts of a batch, true where known: none in half of it, a
    chain's overlap in a quarter, and in the rest two of `variety` patterns, which come round in
    turn. A batch that does not divide by 8 gets the parts in turn too.

    `widths` are the features of each column, which are known or unknown together.
    """
    rounds = 8 // math.gcd(batch, 8)
    number, phase = divmod(turn, rounds)
    masks = torch.zeros(8, time, sum(widths), dtype=torch.bool)
    masks[4:6, : overlap(time)] = True
    for place in (0, 1):
        masks[6 + place] = _pattern(time, widths, (2 * number + place) % variety)
    return masks[phase::rounds]


@lru_cache(maxsize=512)
def _pattern(time: int, widths: tuple[int, ...], number: int) -> Tensor:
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
            known[overlap(time) :, some] = False
        case 5:
            known[:, some] = False
        case 6:
            known[random.random(known.shape) < random.uniform(0.1, 0.7)] = False
        case _:
            known[slice(length) if random.random() < 0.3 else slice(length, None)] = False
    return torch.from_numpy(known.repeat(widths, 1))
