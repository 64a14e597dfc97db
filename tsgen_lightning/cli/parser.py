"""Lightning's argument parser, with plain results and short errors."""

import inspect
import json
import pkgutil
import re
from collections.abc import Callable
from typing import Any, NoReturn

import pandas as pd
from jsonargparse import Namespace
from jsonargparse.typing import register_type
from lightning.pytorch.cli import LightningArgumentParser

from tsgen_lightning.cli.record import Options
from tsgen_lightning.errors import InputError

_KINDS = {
    "int": "a whole number",
    "PositiveInt": "a whole number above 0",
    "float": "a number",
    "PositiveFloat": "a number above 0",
    "bool": "true or false",
    "str": "text",
    "list": "a list such as [a, b]",
    "dict": "a mapping such as {a: 1}",
}


def _no_frame(value: object) -> NoReturn:
    raise ValueError("a DataFrame can be passed only from Python")


# Otherwise the parser takes DataFrame for a configurable class, and reads tables as YAML.
register_type(pd.DataFrame, deserializer=_no_frame)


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
            if str(parameter.annotation).startswith("list[")
        )

    def completed(self, arguments: list[str]) -> list[str]:
        """The user's arguments after the assumed ones, with bare lists in brackets."""

        def bracket(flag: str, value: str) -> str:
            bare = not re.match(r"\s*\[|--|null$", value)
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
        """Parsed options as plain values, with each class named by the module that defines it."""
        options = json.loads(self.dump(config, format="json", skip_unset=False))
        return {
            name: _full_paths(value) if name in ("data", "model") else value
            for name, value in options.items()
        }

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        if self.exit_on_error:
            raise InputError(_condense(" ".join(message.split())))
        super().error(message, ex)  # an inner parser's error, on its way to the outer one


def _full_paths(options: Any) -> Any:
    if not (isinstance(options, dict) and "class_path" in options):
        return options
    part = pkgutil.resolve_name(options["class_path"])
    return {
        "class_path": f"{part.__module__}.{part.__qualname__}",
        "init_args": {k: _full_paths(v) for k, v in options.get("init_args", {}).items()},
    }


def _condense(message: str) -> str:
    """The point of a message that lists every type that was tried. Other messages stay whole."""
    message = re.sub(r"<class '(?:[\w.]+\.)?(\w+)'>", r"\1", message)
    flag = "--" + ".".join(re.findall(r'Parser key "([^"]+)"', message))
    owners = re.findall(r"given class_path '(?:[\w.]+\.)?(\w+)'", message)
    if found := re.search(r"arguments are required: (.+)", message):
        return "Missing " + re.sub(r"\b\w+\.", "--", found[1]) + "."
    if found := re.search(r"unrecognized arguments: (.+)", message):
        return f"Not understood: {found[1]}. Add --help for the options."
    if owners and (found := re.search(r"Option '([^']+)' is not accepted", message)):
        return f"{owners[-1]} has no option {found[1]!r}. See {flag}.help {owners[-1]}."
    if found := re.search(r"Expected a dot import path string: (\S+)", message):
        return f"{flag}: there is no class named {found[1]}."
    value = re.search(
        r"(?:(?:Got|Given) value|of type \w+): (.*?)(?: - Expected| does not|$)", message
    )
    kinds = re.findall(r"(?:Expected an?|Not of type) (?:typing\.)?(Literal\[.*?\]|\w+)", message)
    wanted = [
        _KINDS.get(kind) or kind.replace("Literal[", "one of ").rstrip("]")
        for kind in dict.fromkeys(kinds)
        if kind in _KINDS or kind.startswith("Literal")
    ]
    if flag != "--" and value and wanted:
        return f"{flag} takes {' or '.join(wanted)}, not {value[1]}."
    return message
