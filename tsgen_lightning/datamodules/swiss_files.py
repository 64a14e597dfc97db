"""The two formats in which MeteoSwiss hands out measurements: open data and IDAweb orders."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.reading import read_table

KEYS = ["station", "time"]
_POSITION = {
    "station_abbr": "station",
    "station_coordinates_wgs84_lon": "longitude",
    "station_coordinates_wgs84_lat": "latitude",
    "station_height_masl": "altitude",
}
_LEGEND_ROW = re.compile(r"^(\S+) .* (\d+)°(\d+)'/(\d+)°(\d+)' +\S+ +(\d+)\s*$", re.MULTILINE)
_LEGEND_PARAMETER = re.compile(r"^([a-z][a-z0-9]{7}) ", re.MULTILINE)
_ORDER_TIMES = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M"}


def read_open_data(path: Path, parameters: Sequence[str]) -> pd.DataFrame:
    """Station, time and `parameters` of one open-data file."""
    keys = ["station_abbr", "reference_timestamp"]
    rows = read_table(path, columns=[*keys, *parameters], text=keys, numeric=parameters)
    return _keyed(rows[[*keys, *parameters]], keys, "%d.%m.%Y %H:%M", path.name)


def read_positions(path: Path) -> pd.DataFrame:
    """Station, longitude, latitude and altitude from the open data's station table."""
    table = read_table(path, columns=list(_POSITION), text=["station_abbr"])
    return table[list(_POSITION)].rename(columns=_POSITION).astype({"station": str})


def read_order(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Measurements and positions of an IDAweb order: its zip, or its data file by its legend."""
    data, legend = _order_texts(path)
    positions = pd.DataFrame(
        [
            (station, _degrees(east, east_minutes), _degrees(north, north_minutes), int(altitude))
            for station, east, east_minutes, north, north_minutes, altitude in _LEGEND_ROW.findall(
                legend
            )
        ],
        columns=list(_POSITION.values()),
    )
    blocks = list(_order_blocks(data, _LEGEND_PARAMETER.findall(legend), path.name))
    if not blocks:
        raise InputError(f"{path} has no rows under a 'stn;time;...' header. Order it as CSV.")
    return pd.concat(blocks, ignore_index=True), positions


def merge(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One row per station and time, from parts that may overlap or hold different parameters."""
    rows = pd.concat(parts, ignore_index=True)
    repeated = rows[rows.duplicated(KEYS, keep=False)]
    clashes = (repeated.groupby(KEYS).nunique() > 1).stack()
    if clashes.any():
        station, time, parameter = clashes.idxmax()
        raise InputError(
            f"The files give different values of {parameter} for {station} at {time}. "
            "Remove the older file."
        )
    return rows.groupby(KEYS, as_index=False).first()


def _order_texts(path: Path) -> tuple[str, str]:
    try:
        if path.suffix != ".zip":
            legend = path.with_name(path.name.replace("_data.txt", "_legend.txt"))
            return path.read_text("latin-1"), legend.read_text("latin-1")
        with zipfile.ZipFile(path) as archive:
            data_text, legend_text = (
                "\n".join(
                    archive.read(name).decode("latin-1")
                    for name in archive.namelist()
                    if name.endswith(ending)
                )
                for ending in ("_data.txt", "_legend.txt")
            )
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read the IDAweb order {path}: {error}") from error
    if not legend_text:
        raise InputError(f"{path} is not an IDAweb order: it holds no order_N_legend.txt.")
    return data_text, legend_text


def _order_blocks(data: str, parameters: list[str], source: str) -> Iterator[pd.DataFrame]:
    """Each station repeats the header, with its own parameters. Quality flags are left out."""
    keys = ["stn", "time"]
    for block in re.split(r"^(?=stn;time;)", data, flags=re.MULTILINE)[1:]:
        try:
            rows = pd.read_csv(
                io.StringIO(block.strip()),
                sep=";",
                index_col=False,
                usecols=lambda name: name in keys or name in parameters,
                dtype=dict.fromkeys(keys, str) | dict.fromkeys(parameters, float),
                na_values="-",
                keep_default_na=False,
            )
        except ValueError as error:
            raise InputError(f"Cannot read the IDAweb order {source}: {error}") from error
        if len(rows):
            form = _ORDER_TIMES.get(len(rows["time"].iloc[0]), _ORDER_TIMES[10])
            yield _keyed(rows, keys, form, source)


def _keyed(rows: pd.DataFrame, keys: list[str], time_format: str, source: str) -> pd.DataFrame:
    station, text = (rows[key].astype(str) for key in keys)
    time = pd.to_datetime(text, format=time_format, utc=True, errors="coerce")
    if time.isna().any():
        raise InputError(
            f"{source}: {text[time.isna()].iloc[0]!r} in column {keys[1]} is not a time "
            f"of the form {time_format}."
        )
    return rows.drop(columns=keys).astype(float).assign(station=station, time=time)


def _degrees(whole: str, minutes: str) -> float:
    return round(int(whole) + int(minutes) / 60, 3)
