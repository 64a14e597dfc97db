"""Lightning's argument parser, with plain results and short errors."""

import inspect
import json
import pkgutil
import re
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from jsonargparse import Namespace
from jsonargparse.typing import register_type
from lightning.pytorch.cli import LightningArgumentParser

from tsgen_lightning.errors import InputError
from tsgen_lightning.parts import stored_name
from tsgen_lightning.run.record import Options


def _python_only(value: object) -> NoReturn:
    raise ValueError("a DataFrame or an array can be passed only from Python")


# Otherwise the parser takes these for configurable classes, and reads tables as YAML.
register_type(pd.DataFrame, deserializer=_python_only)
register_type(np.ndarray, deserializer=_python_only)


class Parser(LightningArgumentParser):
    """The flags of one command."""

    list_flags: tuple[str, ...] = ()
    assumed: tuple[str, ...] = ()
    """Flags that go before the user's. Were a class a parser default instead, its own defaults
    would carry over to the class that replaces it: Diffusion's learning rate to TimeGAN."""

    def accept_bare_lists(self, function: Callable[..., Any], prefix: str) -> None:
        """Let `a,b` stand for `[a,b]` in those of the function's flags that take only a list."""
        parameters = inspect.signature(function).parameters.values()
        self.list_flags += tuple(
            prefix + parameter.name
            for parameter in parameters
            if str(parameter.annotation).startswith("list[") and parameter.name != "own_metrics"
        )

    def completed(self, arguments: list[str]) -> list[str]:
        """The user's arguments after the assumed ones, with bare lists in brackets."""

        def bracket(flag: str, value: str) -> str:
            # A preset may take a switch under the name of one of Table's lists.
            bare = not re.match(r"\s*\[|--|null$|(?i:true|false)$", value)
            return f"[{value}]" if flag in self.list_flags and bare else value

        result = list(self.assumed)
        for previous, argument in zip(["", *arguments], arguments, strict=False):
            flag, equals, value = argument.partition("=")
            joined = equals and flag in self.list_flags
            result.append(
                f"{flag}={bracket(flag, value)}" if joined else bracket(previous, argument)
            )
        return result

    def plain(self, config: Namespace) -> Options:
        """Parsed options as plain values, with each class under its `stored_name`."""
        options = json.loads(self.dump(config, format="json", skip_unset=False))
        return {
            name: _stored_names(value) if name in ("data", "model") else value
            for name, value in options.items()
        }

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        if self.exit_on_error:
            raise InputError(" ".join(message.split()))
        super().error(message, ex)  # an inner parser's error, on its way to the outer one


def _stored_names(options: Any) -> Any:
    if not (isinstance(options, dict) and "class_path" in options):
        return options
    part = pkgutil.resolve_name(options["class_path"])
    return {
        "class_path": stored_name(part),
        "init_args": {k: _stored_names(v) for k, v in options.get("init_args", {}).items()},
    }
