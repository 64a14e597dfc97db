"""Swappable parts, described by plain values so that a checkpoint can rebuild them."""

import inspect
from collections.abc import Iterator
from typing import Any

from torch import nn

from tsgen_lightning.errors import InputError


class Part:
    """A class that keeps each constructor argument in an attribute of the same name."""

    def describe(self) -> dict[str, Any]:
        """The class and its arguments, in the form that a YAML config uses."""
        return _described(self)


def _described(part: Any) -> Any:
    if not isinstance(part, Part | nn.Module):
        return part
    found = inspect.signature(type(part)).parameters.values()
    names = [
        p.name
        for p in found
        if p.name != "spec" and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    for name in (name for name in names if not hasattr(part, name)):
        raise InputError(
            f"{type(part).__name__} must keep its argument as self.{name}, so that a "
            "checkpoint can rebuild it."
        )
    arguments = {name: _described(getattr(part, name)) for name in names}
    return {"class_path": stored_name(type(part)), "init_args": arguments}


def rebuild(description: dict[str, Any], given: dict[str, Any] | None = None) -> Any:
    """Invert `describe`. Only parts that are already imported are found: nothing else runs."""
    path = description["class_path"]
    part = find_class(path, Part) or (None if given else find_class(path, nn.Module))
    if part is None:
        raise InputError(f"The model uses {path}, which is not imported. Import it first.")
    arguments = {
        name: rebuild(value) if isinstance(value, dict) and "class_path" in value else value
        for name, value in description.get("init_args", {}).items()
    }
    return part(**arguments, **(given or {}))


def stored_name(part: type) -> str:
    """Our own classes go by their names, so that their modules may move; a user's by its path."""
    own = part.__module__.startswith(f"{__package__}.")
    return part.__name__ if own else f"{part.__module__}.{part.__qualname__}"


def find_class(name: str, base: type) -> type | None:
    """The imported class with this `stored_name`: `base`, or the newest that derives from it."""
    return {stored_name(part): part for part in (base, *_descendants(base))}.get(name)


def _descendants(base: type) -> Iterator[type]:
    child: type
    for child in base.__subclasses__():
        yield child
        yield from _descendants(child)
