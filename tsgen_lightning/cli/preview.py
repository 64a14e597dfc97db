"""The few options that decide how the parser is set up, read before there is one."""

import argparse
import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from tsgen_lightning.errors import InputError


class Preview:
    def __init__(self, arguments: list[str]) -> None:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        for flags in (["--config", "-c"], ["--ckpt_path"], ["--run"], ["--imports"], ["--init"]):
            parser.add_argument(*flags, action=_InOrder, nargs="?")
        known, others = parser.parse_known_args(arguments, argparse.Namespace(layers=[]))
        options = {name: value for layer in _layers(known.layers) for name, value in layer}

        self.changes_model = "model" in options or any(a.startswith("--model") for a in others)
        self.asks_help = any(a in ("-h", "--help") or a.endswith(".help") for a in others)
        self.imports = str(options.get("imports") or "")
        self.init, self.ckpt_path = options.get("init"), options.get("ckpt_path")
        if self.ckpt_path is None and "run" in options:
            self.ckpt_path = str(Path(str(options["run"]), "model.ckpt"))

    def import_modules(self) -> None:
        for name in filter(None, self.imports.split(",")):
            try:
                importlib.import_module(name)
            except ImportError as error:
                raise InputError(f"--imports {name}: {error}.") from error


class _InOrder(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        namespace.layers.append((self.dest, values))


def _layers(given: list[tuple[str, str | None]]) -> Iterator[list[tuple[str, Any]]]:
    """Each flag and config as (name, value) pairs. A null erases nothing."""
    for name, value in given:
        layer = _read_config(value) if name == "config" and value else {name: value}
        yield [(key.split(".")[0], item) for key, item in layer.items() if item is not None]


def _read_config(path: str) -> dict[str, Any]:
    if "{" in path or Path(path).is_fifo():  # inline, or readable only once: left to the parser
        return {}
    try:
        options = yaml.safe_load(Path(path).expanduser().read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(options, dict | None):
        raise InputError(f"{path} is not a config: it must map option names to values.")
    return {str(name): value for name, value in (options or {}).items()}
