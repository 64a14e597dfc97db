"""The paper's weather: MeteoSwiss stations, downloaded or read from local files."""

import re
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from tsgen_lightning.datamodules import swiss_files
from tsgen_lightning.datamodules.preset import Preset
from tsgen_lightning.datamodules.splits import Split
from tsgen_lightning.datamodules.swiss_downloads import STATION_TABLE, OpenData
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.io.sources import Source

PARAMETERS = {
    "temperature": "tre200h0",
    "ground_temperature": "tre005h0",
    "radiation": "gre000h0",
    "pressure": "prestah0",
    "precipitation": "rre150h0",
    "humidity": "ure200h0",
    "sunshine": "sre000h0",
    "wind_speed": "fu3010h0",
    "wind_direction": "dkl010h0",
}
STATIONS = (
    "ABO AIG ALT ANT BAS BER BUS CDF CGI CHU COM DAV DIS ENG FAH GLA GUT GVE INT KLO LUG LUZ MAG "
    "NAP NEU PAY SAM SCU SHA SIO SMA STG ZER"
)
"""The paper does not name its 33. These cover the country, and have all nine since 2020."""
YEARS = (2020, 2022)
FIRST_YEAR = 1980
ORDER_SUFFIXES = (".zip", ".txt")


class MeteoSwiss(Preset):
    """Hourly Swiss weather in UTC. By default 33 stations, 2020 to 2022, and nine variables.

    Args:
        path: Instead of downloading: an open-data file, an IDAweb order, or a folder of either.
        stations: Station codes. With `path`, the default is all that are there.
        years: The first and the last year. With `path`, the default is all that are there.
        position: Make longitude, latitude and altitude conditions.
        values: Any of the nine variables' names, or MeteoSwiss's parameter codes.
    """

    address: ClassVar[str] = "https://data.geo.admin.ch/ch.meteoschweiz.ogd-smn"
    known: ClassVar[dict[str, Any]] = {
        "time": "time",
        "id": "station",
        "calendar": ["hour", "day_of_year"],
        "circular": {"wind_direction": 360},
        "bounds": {"humidity": [0, 100], "sunshine": [0, 60]},
    }

    def __init__(
        self,
        path: str | Path | None = None,
        stations: list[str] | None = None,
        years: tuple[int, int] | None = None,
        position: bool = True,
        values: list[str] | None = None,
        window: int = 24,
        calendar: list[str] | None = None,
        trend: bool = False,
        statistics: list[str] | None = None,
        bounds: dict[str, list[float | None]] | None = None,
        split: Split = "blocks",
        batch_size: int | None = None,
        test_windows: int = 2000,
        ignore_rules: list[str] | None = None,
    ) -> None:
        super().__init__(path, values, window, calendar, trend, statistics, bounds, None, split)
        self.batch_size, self.test_windows = batch_size, test_windows
        self.ignore_rules = ignore_rules
        for code in stations or ():
            if not re.fullmatch("[A-Za-z0-9]+", code):
                raise InputError(f"{code!r} is not a station code, such as BAS.")
        if years and years[0] > years[1]:
            raise InputError(f"years is [first, last], and {years[0]} is after {years[1]}.")
        self.stations = list(dict.fromkeys(map(str.upper, stations))) if stations else None
        self.years = years or (YEARS if path is None else None)
        self.position = position

    def sources(self) -> tuple[Source, Source | None]:
        server = OpenData(self.address)
        files = (
            self._downloads(server)
            if self.path is None
            else self._local_files(Path(self.path).expanduser())
        )
        orders = [swiss_files.read_order(file) for file in files if file.suffix in ORDER_SUFFIXES]
        wanted = self.values or list(PARAMETERS)
        codes = [PARAMETERS.get(name, name) for name in wanted]
        open_data = [
            swiss_files.read_open_data(f, codes) for f in files if f.suffix not in ORDER_SUFFIXES
        ]
        rows = swiss_files.merge(
            [self._within(part) for part in open_data + [o[0] for o in orders]]
        )
        self._check_coverage(rows)
        names = {code: name for name, code in PARAMETERS.items() if code not in wanted}
        rows = rows.rename(columns=names)
        self.keep_known_for(self.values or list(rows))
        if not self.position:
            return rows, None
        tables = [positions for _, positions in orders]
        if open_data:
            table = (
                server.station_table(rows["station"].unique())
                if self.path is None
                else self._station_table(files[0].parent)
            )
            tables.insert(0, swiss_files.read_positions(table))
        return rows, pd.concat(tables).drop_duplicates("station", ignore_index=True)

    def _downloads(self, server: OpenData) -> list[Path]:
        first, last = self.years or YEARS
        if first < FIRST_YEAR or last >= datetime.now(UTC).year:
            raise InputError(
                f"MeteoSwiss downloads cover {FIRST_YEAR} to last year, not {first} to {last}.\n"
                "For this year, put the stations' _h_recent.csv files in a folder for --data.path."
            )
        return server.measurements(self.stations or STATIONS.split(), first, last)

    def _local_files(self, path: Path) -> list[Path]:
        if path.is_file():
            return [path]
        if not path.is_dir():
            raise InputError(f"{path} does not exist.")
        patterns = ("*_h_*.csv*", "order*.zip", "order*_data.txt")
        if files := [file for pattern in patterns for file in sorted(path.glob(pattern))]:
            return files
        raise InputError(f"{path} holds no MeteoSwiss files: nothing like {', '.join(patterns)}.")

    def _station_table(self, folder: Path) -> Path:
        if tables := sorted(folder.glob("*meta_stations.csv")):
            return tables[0]
        raise InputError(
            f"The stations' positions are missing. Save {self.address}/{STATION_TABLE} "
            f"in {folder}, or pass --data.position false."
        )

    def _within(self, rows: pd.DataFrame) -> pd.DataFrame:
        if self.stations:
            rows = rows[rows["station"].isin(self.stations)]
        return rows[rows["time"].dt.year.between(*self.years)] if self.years else rows

    def _check_coverage(self, rows: pd.DataFrame) -> None:
        where = self.path or "The download"
        when = f" from {self.years[0]} to {self.years[1]}" if self.years else ""
        absent: Sequence[str] = sorted(set(self.stations or ()) - set(rows["station"].unique()))
        if absent or rows.empty:
            raise InputError(f"{where} has no rows of {', '.join(absent) or 'any station'}{when}.")
        if not self.years:
            return
        spans = rows["time"].dt.year.groupby(rows["station"]).agg(["min", "max"])
        short = spans[(spans["min"] > self.years[0]) | (spans["max"] < self.years[1])]
        gaps = [
            f"only {first} to {last} at {', '.join(stations.index)}"
            for (first, last), stations in short.groupby(["min", "max"])
        ]
        if self.path is None and (
            unseen := set(self.stations or STATIONS.split()) - {*spans.index}
        ):
            gaps.append(f"nothing at {', '.join(sorted(unseen))}")
        if gaps:
            warnings.warn(
                f"Of the years{when}, {self.path or 'the download'} covers {'; '.join(gaps)}.",
                InputWarning,
                stacklevel=2,
            )
