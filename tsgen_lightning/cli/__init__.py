"""The `tsgen` command."""

import sys
from collections.abc import Sequence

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
        from tsgen_lightning.cli.commands import CommandLine

        messages.quieten_lightning()
        CommandLine(arguments)
