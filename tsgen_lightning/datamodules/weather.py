"""Real weather that ships with the package."""

from pathlib import Path
from typing import Any, ClassVar

from tsgen_lightning.datamodules.preset import Preset
from tsgen_lightning.io.sources import Source

BUNDLED = Path(__file__).with_name("bundled")


class Weather(Preset):
    """A typical hourly year at 15 German stations (Deutscher Wetterdienst), with positions."""

    known: ClassVar[dict[str, Any]] = {
        "time": "time",
        "id": "station",
        "calendar": ["hour", "day_of_year"],
        "circular": {"wind_direction": 360},
        "bounds": {"humidity": [0, 100], "cloud_cover": [0, 8]},
    }

    def sources(self) -> tuple[Source, Source | None]:
        return self.path or BUNDLED / "hourly.parquet", BUNDLED / "stations.csv"
