"""The known cells that training pretends to have, so that one model generates, continues and
fills."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.batch import overlap


def training_masks(time: int, widths: tuple[int, ...], step: int, variety: int) -> Tensor:
    """(8, time, feature), true where known: none in half of the batch, a chain's overlap in a
    quarter, and in the rest two of `variety` patterns, which come round in turn.

    `widths` are the features of each column, which are known or unknown together.
    """
    masks = torch.zeros(8, time, sum(widths), dtype=torch.bool)
    masks[4:6, : overlap(time)] = True
    for place in (0, 1):
        masks[6 + place] = _pattern(time, widths, (2 * step + place) % variety)
    return masks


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
