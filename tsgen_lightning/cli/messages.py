"""What reaches the terminal: short errors and warnings, and none of the libraries' chatter."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.run.console import complain, process_rank


@contextmanager
def brief() -> Iterator[None]:
    """Turn faults of the input or the system into a line on stderr. Bugs keep their traceback."""
    with warnings.catch_warnings():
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
        except (InputError, OSError, MemoryError) as error:
            complain(f"error: {_explain(error)}")
            raise SystemExit(1) from error


def quieten_lightning() -> None:
    from lightning.pytorch.utilities.warnings import PossibleUserWarning

    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")
    warnings.filterwarnings("ignore", message=r"\s*(Changing class_path|By default only one Json)")


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Use a smaller batch size, window or table."
    if isinstance(error, OSError) and error.strerror:
        name = error.filename2 or error.filename
        return f"{name}: {error.strerror}." if name else f"{error.strerror}."
    return str(error)
