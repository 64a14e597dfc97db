"""Rebuild the bundled weather from the DWD's files: bundle_weather.py FOLDER_OF_TRY2010_FILES."""

import re
import sys
from pathlib import Path

import pandas as pd

from tsgen_lightning.datamodules.weather import BUNDLED

POSITION = re.compile(r"Station: (.+?)\s+WMO.*\nLage: (\d+)°(\d+)'N.*?(\d+)°(\d+)'O.*?(\d+) Meter")
HEADER_LINES = 36
NO_DIRECTION = (0, 99, 999)
"""Calm, then variable: the files' legend says 999, and their rows say 99."""
SKY_NOT_VISIBLE = 9


def without_spikes(values: pd.Series, limit: float) -> pd.Series:
    """Blank what is further than `limit` from the median of the seven hours around it."""
    return values.mask((values - values.rolling(7, center=True).median()).abs() > limit)


def read_station(path: Path) -> tuple[dict[str, object], pd.DataFrame]:
    header = POSITION.search(path.read_text(encoding="utf-8"))
    if header is None:
        raise SystemExit(f"{path} is not a test reference year of the 2010 edition.")
    name, *numbers = header.groups()
    north, north_minutes, east, east_minutes, altitude = map(int, numbers)
    position = {
        "station": name,
        "longitude": round(east + east_minutes / 60, 3),
        "latitude": round(north + north_minutes / 60, 3),
        "altitude": altitude,
    }
    rows = pd.read_csv(path, sep=r"\s+", skiprows=[*range(HEADER_LINES), HEADER_LINES + 1])
    days = pd.to_datetime(pd.DataFrame({"year": 2010, "month": rows.MM, "day": rows.DD}))
    return position, pd.DataFrame(
        {
            "station": name,
            "time": days + pd.to_timedelta(rows.HH, unit="h"),
            "temperature": rows.t,
            "humidity": rows.RF,
            "pressure": without_spikes(rows.p, 20),
            "wind_speed": without_spikes(rows.WG, 15),
            "wind_direction": (rows.WR.mask(rows.WR.isin(NO_DIRECTION)) % 360).astype("Int64"),
            "radiation": rows.B + rows.D,
            "cloud_cover": rows.N.mask(rows.N == SKY_NOT_VISIBLE).astype("Int64"),
        }
    )


def main(folder: Path) -> None:
    stations = [read_station(path) for path in sorted(folder.glob("TRY2010_*_Jahr.dat"))]
    pd.DataFrame(position for position, _ in stations).to_csv(BUNDLED / "stations.csv", index=False)
    hourly = pd.concat((rows for _, rows in stations), ignore_index=True)
    hourly.to_parquet(
        BUNDLED / "hourly.parquet",
        compression="zstd",
        compression_level=19,
        use_dictionary=[name for name in hourly if name != "time"],
        column_encoding={"time": "DELTA_BINARY_PACKED"},
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
