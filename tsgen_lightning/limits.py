"""Sizes above real needs that are refused at once, instead of by running out of memory."""

from tsgen_lightning.errors import InputError

WINDOW = 2048
COLUMNS = 1024
CATEGORIES = 64
"""Of a generated column or a covariate."""
STATIC_CATEGORIES = 4096
COVARIANCE_CELLS = 2**27
"""Window squared times encoded columns."""
OUTPUT_CELLS = 10**10
"""Rows times columns, streamed to a file."""
FRAME_CELLS = 10**9
"""Rows times columns, held in memory."""


def check(what: str, size: int, limit: int, remedy: str) -> None:
    if size > limit:
        raise InputError(f"{what} is {size:,}, and the limit is {limit:,}. {remedy}")
