"""How the process holds its memory."""

import numpy as np


def keep_freed_memory() -> None:
    """Once it has seen a large block freed, glibc keeps a network's memory between calls instead
    of returning it to the system, which takes up to half of the time."""
    np.empty(30 * 2**20, np.uint8)
