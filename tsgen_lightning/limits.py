"""Sizes above real needs that are refused at once, instead of by running out of memory."""

from pathlib import Path

from tsgen_lightning.errors import InputError

WINDOW = 2048
COLUMNS = 1024
CATEGORIES = 64
"""Of a generated column or a covariate."""
MANY_CATEGORIES = 4096
"""Of a static condition, or a column of events."""
COVARIANCE_CELLS = 2**27
"""Window squared times encoded columns."""
BATCH_CELLS = 2**28
"""Windows times steps times encoded columns."""
OUTPUT_CELLS = 10**10
"""Rows times columns, streamed to a file."""
FRAME_CELLS = 10**9
"""Rows times columns, held in memory."""
UNPACKED_BYTES, EXPANSION = 2**28, 200
"""A packed file may exceed either of these, but not both. Real tables expand 3 to 30 times."""


def check(what: str, size: int, limit: int, remedy: str) -> None:
    if size > limit:
        raise InputError(f"{what} is {size:,}, and the limit is {limit:,}. {remedy}")


def check_cells(source: str, cells: int) -> None:
    """For formats that state their size, which may be far above the file's."""
    check(f"The number of cells in {source}", cells, FRAME_CELLS, "Use a part of it.")


def check_unpacked(path: Path, size: int) -> None:
    if size > max(UNPACKED_BYTES, EXPANSION * path.stat().st_size):
        raise InputError(
            f"{path} expands to over {UNPACKED_BYTES >> 20} MiB and over {EXPANSION} times its "
            "size, which is the limit. If it is a real table, give it as an unpacked CSV file."
        )
