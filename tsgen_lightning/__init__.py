"""Synthetic time series from your own table.

Names are imported on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tsgen_lightning.checkpoint import load as load
    from tsgen_lightning.datamodules import Energy as Energy
    from tsgen_lightning.datamodules import MeteoSwiss as MeteoSwiss
    from tsgen_lightning.datamodules import Sine as Sine
    from tsgen_lightning.datamodules import Stocks as Stocks
    from tsgen_lightning.datamodules import Table as Table
    from tsgen_lightning.datamodules import Weather as Weather
    from tsgen_lightning.errors import InputError as InputError
    from tsgen_lightning.errors import InputWarning as InputWarning
    from tsgen_lightning.models.diffusion import Diffusion as Diffusion
    from tsgen_lightning.models.timegan import TimeGAN as TimeGAN
    from tsgen_lightning.report.score import score as score
    from tsgen_lightning.run.synthesis import synthesize as synthesize

_EXPORTS = {
    "checkpoint": ["load"],
    "datamodules": ["Energy", "MeteoSwiss", "Sine", "Stocks", "Table", "Weather"],
    "errors": ["InputError", "InputWarning"],
    "models.diffusion": ["Diffusion"],
    "models.timegan": ["TimeGAN"],
    "report.score": ["score"],
    "run.synthesis": ["synthesize"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
