"""The `tsgen` command."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from tsgen_lightning.cli import messages
from tsgen_lightning.cli.overview import require_command
from tsgen_lightning.run import signals


def main(args: Sequence[str] | None = None) -> None:
    """Run one command, by default the process's own. Any failure raises `SystemExit`."""
    arguments = [str(argument) for argument in (sys.argv[1:] if args is None else args)]
    messages.tolerate_encoding()
    with messages.brief(), signals.stopping():
        require_command(arguments[0] if arguments else "")
        # Imported here, so that Ctrl-C is already handled during the seconds that this takes.
        with _uncollected() if args is None else nullcontext():
            from tsgen_lightning.cli.commands import CommandLine

        messages.quieten_lightning()
        CommandLine(arguments)


@contextmanager
def _uncollected() -> Iterator[None]:
    """What is made here lives as long as the process. Searching the libraries' millions of objects
    for garbage, while they load and again at the exit, would take a quarter of a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
