"""How the process holds its memory."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

_Value = TypeVar("_Value")


def keep_freed_memory() -> None:
    """Once it has seen a large block freed, glibc keeps a network's memory between calls instead
    of returning it to the system, which takes up to half of the time."""
    np.empty(30 * 2**20, np.uint8)


def recalled(kept: dict[Any, _Value], key: Any, make: Callable[[], _Value], most: int) -> _Value:
    """From a cache of the `most` recently used."""
    kept[key] = found = kept.pop(key) if key in kept else make()
    if len(kept) > most:
        del kept[next(iter(kept))]
    return found
