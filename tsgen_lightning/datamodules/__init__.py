"""`Table`, and presets of it for known datasets."""

from tsgen_lightning.datamodules.meteoswiss import MeteoSwiss
from tsgen_lightning.datamodules.published import Energy, Stocks
from tsgen_lightning.datamodules.sine import Sine
from tsgen_lightning.datamodules.table import Table
from tsgen_lightning.datamodules.weather import Weather

__all__ = ["Energy", "MeteoSwiss", "Sine", "Stocks", "Table", "Weather"]
