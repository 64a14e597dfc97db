"""`tsgen --help` and `--version`, which need none of the libraries that take seconds to load."""

import argparse
from importlib.metadata import version

from tsgen_lightning.errors import InputError

COMMANDS = {
    "synthesize": "Make a stand-in for a table, and the report on it, in one go.",
    "fit": "Train a model on a table, or resume an unfinished run.",
    "validate": "Score a model quickly on the validation split.",
    "test": "Score a model on the test split, and write metrics.json and report.html.",
    "generate": "Write new series to a table.",
    "fill": "Fill the gaps in a table, and extend it.",
    "score": "Score any synthetic table against a real one.",
}


def require_command(first: str) -> None:
    """Return if the first argument is a command. Otherwise answer it, and exit."""
    if first in ("-h", "--help", "--version"):
        parser = argparse.ArgumentParser(
            "tsgen",
            description="Synthetic time series from a table.",
            epilog="`tsgen COMMAND --help` lists a command's options.",
        )
        parser.add_argument("--version", action="version", version=version("tsgen-lightning"))
        commands = parser.add_subparsers(title="commands", metavar="COMMAND")
        for name, description in COMMANDS.items():
            commands.add_parser(name, help=description)
        parser.parse_args([first])
    if first not in COMMANDS:
        raise InputError(f"Start with a command: {', '.join(COMMANDS)}. See `tsgen --help`.")
