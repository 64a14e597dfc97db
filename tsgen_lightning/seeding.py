"""Randomness that depends on what is drawn, not on batch size, device count or restarts."""

import hashlib
import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64
_STOCK = 2**19


def seed_of(*parts: int | str) -> int:
    """A 63-bit seed for a tuple such as (seed, "noise", step, rank)."""
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def generator(*parts: int | str, device: torch.device | str = "cpu") -> torch.Generator:
    return torch.Generator(device).manual_seed(seed_of(*parts))


def _scramble(bits: Tensor) -> Tensor:
    """The output function of SplitMix64 (Steele et al. 2014), on signed integers."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ ((bits >> shift) & (2 ** (64 - shift) - 1))) * (factor - 2**64)
    return bits


def subkeys(keys: Tensor, branch: Tensor | int) -> Tensor:
    """Independent keys, one for each pair of key and branch."""
    return _scramble(_scramble(keys + _GOLDEN) + branch)


class KeyedNoise:
    """A stream of standard normal draws in which each row depends only on its own key.
    The `first` draw may be given instead."""

    def __init__(self, keys: Tensor, first: Tensor | None = None) -> None:
        self.keys, self.first = keys, first
        self.calls = 0

    def __call__(self, *shape: int) -> Tensor:
        """The next draw, of shape (len(keys), *shape)."""
        self.calls += 1
        if self.calls == 1 and self.first is not None:
            return self.first
        counter = torch.arange(math.prod(shape), device=self.keys.device) * _GOLDEN
        bits = _scramble(subkeys(self.keys, self.calls)[:, None] + counter)
        uniform = ((bits >> 40).float() + 0.5) / 2**23
        return (uniform.erfinv() * math.sqrt(2)).view(-1, *shape)


def keyed_uniforms(keys: Tensor, count: int) -> np.ndarray:
    """(*keys.shape, count), between 0 and 1."""
    return ((subkeys(keys[..., None], torch.arange(count)) >> 12).numpy() + 0.5) / 2.0**52 + 0.5


def keyed_normals(keys: Tensor, count: int) -> Tensor:
    """(*keys.shape, count) standard normals on the CPU, for when many are needed: each key copies
    its own stretch of a fixed stock, which is 20 times as fast as hashing every number."""
    stock = _stock(-(-count // _STOCK))
    starts = keys.flatten() & (_STOCK - 1)
    return stock.unfold(0, count, 1).index_select(0, starts).view(*keys.shape, count)


@cache
def _stock(extra: int) -> Tensor:
    """A ring of the normal's quantiles in a random order, and `extra` more turns of it."""
    order = subkeys(torch.arange(_STOCK), 0).argsort()
    return torch.special.ndtri((order.double() + 0.5) / _STOCK).float().repeat(1 + extra)
