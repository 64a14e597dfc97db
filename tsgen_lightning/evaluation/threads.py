"""Sharing the cores between a score and its reference."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor


def side_by_side(
    first: Callable[[], Tensor], second: Callable[[], Tensor]
) -> tuple[Tensor, Tensor]:
    """Each gets half of the threads. A GRU's operations are too small to share among them all."""
    threads = torch.get_num_threads()
    if threads < 2:
        return first(), second()
    torch.set_num_threads(threads // 2)
    try:
        with ThreadPoolExecutor(1) as pool:
            pending = pool.submit(second)
            return first(), pending.result()
    finally:
        torch.set_num_threads(threads)
