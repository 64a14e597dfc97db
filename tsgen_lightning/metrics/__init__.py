"""Scores for generated windows and series. Each is a function and a `torchmetrics.Metric`.

The classes are imported on first use, so that a model which needs one score does not load them all.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tsgen_lightning.metrics.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name == "__all__" or name[:1].isupper():
            return getattr(import_module(f"{__name__}.public"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")
