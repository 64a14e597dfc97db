"""Which windows share rows. A place is a window's series and first step."""

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.seeding import generator


def as_places(series: np.ndarray | Tensor, start: np.ndarray | Tensor) -> Tensor:
    return torch.from_numpy(np.column_stack([series, start]).astype(np.int64))


def apart(first: int, second: int) -> tuple[Tensor, Tensor]:
    """Places for two sets in which no windows overlap: each is a series of its own."""
    places = as_places(-1 - np.arange(first + second), np.zeros(first + second))
    return places[:first], places[first:]


def share_rows(some: Tensor, others: Tensor, time: int) -> Tensor:
    """(some, others): whether two windows of `time` steps share a row."""
    same_series = some[:, None, 0] == others[:, 0]
    return (
        same_series
        & (some[:, None, 1] < others[:, 1] + time)
        & (others[:, 1] < some[:, None, 1] + time)
    )


def touches(some: Tensor, others: Tensor, time: int, ahead: bool = False) -> Tensor:
    """`share_rows(...).any(1)`, by sorting instead of by comparing every pair.

    With `ahead`, only others that begin no earlier count.
    """
    line = _on_one_line(torch.cat([some, others]), time)
    mine, theirs = line[: len(some)], line[len(some) :].sort().values
    earliest = mine if ahead else mine - time + 1
    return torch.searchsorted(theirs, mine + time) > torch.searchsorted(theirs, earliest)


def separate_windows(places: Tensor, time: int) -> int:
    """How many windows' worth of distinct rows there are."""
    if not len(places):
        return 0
    return 1 + int(_on_one_line(places, time).sort().values.diff().clamp(max=time).sum()) // time


def deal(sets: list[Tensor], time: int, hands: int, seed: int = 0) -> list[Tensor]:
    """Deal blocks of neighbouring windows out to `hands`, evenly along each set.

    Returns each window's hand. A block that occurs in several sets has the same hand in all.
    Windows at a block's edge still overlap the next block: remove them with `touches`.
    """
    fewest = min(separate_windows(places, time) for places in sets)
    span = time * min(max(fewest // (4 * hands), 2), 4)
    places = torch.cat(sets)
    line = _on_one_line(torch.stack([places[:, 0], places[:, 1] // span], 1), 1)
    blocks, block = line.unique(return_inverse=True)
    hand = torch.full((len(blocks),), -1)
    random = generator(seed, "deal")
    members = block.split([len(places) for places in sets])
    for member in members:
        new = member[hand[member] < 0].unique()
        rounds = torch.rand(len(new) // hands + 1, hands, generator=random).argsort(1)
        hand[new] = rounds.flatten()[: len(new)]
    return [hand[member] for member in members]


def _on_one_line(places: Tensor, time: int) -> Tensor:
    """One number per window, such that different series lie at least `time` apart."""
    series = places[:, 0].unique(return_inverse=True)[1]
    start = places[:, 1] - places[:, 1].min()
    return series * (start.max() + time + 1) + start
