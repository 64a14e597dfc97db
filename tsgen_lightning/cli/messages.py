"""What reaches the terminal: short errors and warnings, and none of the libraries' chatter."""

import io
import logging
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.run.console import complain, process_rank

_NO_MEMORY = re.compile(
    r"out of memory|can't allocate memory|not enough memory|bad_alloc|Invalid buffer size"
    r"|size calculation overflowed|array is too big|ALLOC_FAILED"
)
"""How torch and NumPy word it, in errors of the same types as bugs."""


def tolerate_encoding() -> None:
    """Print ? for what stdout cannot encode, as when it is redirected on Windows."""
    if isinstance(sys.stdout, io.TextIOWrapper) and "utf" not in sys.stdout.encoding.lower():
        sys.stdout.reconfigure(errors="replace")


@contextmanager
def brief() -> Iterator[None]:
    """Turn faults of the input or the system into a line on stderr. Bugs keep their traceback."""
    with warnings.catch_warnings(), _brief_threads():
        show_others = warnings.showwarning
        seen: set[str] = set()

        def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
            if not issubclass(category, InputWarning):
                show_others(message, category, *where)
            elif process_rank() == 0 and str(message) not in seen:
                seen.add(str(message))
                complain("warning: " + " ".join(str(message).splitlines()))

        warnings.showwarning = show  # type: ignore[assignment]
        warnings.simplefilter("always", InputWarning)
        try:
            yield
        except Exception as error:
            if (reason := _explain(error)) is None:
                raise
            complain(f"error: {reason}")
            raise SystemExit(1) from error


@contextmanager
def _brief_threads() -> Iterator[None]:
    """TensorBoard's thread meets a full disk first, and raises the error again in the main one."""
    show_others = threading.excepthook

    def show(failure: threading.ExceptHookArgs) -> None:
        writer = type(failure.thread).__module__.startswith("tensorboard")
        if not (writer and isinstance(failure.exc_value, OSError)):
            show_others(failure)

    threading.excepthook = show
    try:
        yield
    finally:
        threading.excepthook = show_others


def quieten_lightning() -> None:
    from lightning.pytorch.utilities.warnings import PossibleUserWarning

    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")
    warnings.filterwarnings("ignore", message=r"\s*(Changing class_path|By default only one Json)")


def _explain(error: Exception) -> str | None:
    """None for a bug."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        return "Out of memory. Use a smaller batch size, window or table."
    if isinstance(error, OSError) and error.strerror:
        name = error.filename2 or error.filename
        return f"{name}: {error.strerror}." if name else f"{error.strerror}."
    return str(error) if isinstance(error, OSError) else None
