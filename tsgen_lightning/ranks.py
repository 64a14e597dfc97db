"""Waiting for another process, however long it works."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from torch import distributed


@contextmanager
def waiting_for_all() -> Iterator[None]:
    """Every rank leaves the block together. They wait in a group of their own, since the default
    one gives up after 30 minutes, which training needs to notice a rank that has died."""
    if not (distributed.is_available() and distributed.is_initialized()):
        yield
        return
    group = distributed.new_group(timeout=timedelta(days=20))
    distributed.barrier(group)  # NCCL connects on first use, under the default time-out
    yield
    distributed.barrier(group)
    distributed.destroy_process_group(group)
