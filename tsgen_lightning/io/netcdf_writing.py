"""Output as CF station time series: every variable by sample, station and time."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsgen_lightning import limits
from tsgen_lightning.errors import InputError
from tsgen_lightning.io.netcdf import import_xarray
from tsgen_lightning.io.raw import free_name
from tsgen_lightning.io.writing import writing

_NAME = re.compile(r"\w[^/\x00-\x1f\x7f]*(?<!\s)")
_POSITIONS = {
    "lat(itude)?": ("latitude", "degrees_north"),
    "lon(gitude)?": ("longitude", "degrees_east"),
}


def check_names(names: Sequence[str], path: Path) -> None:
    if wrong := [name for name in names if not _NAME.fullmatch(name)]:
        raise InputError(f"NetCDF cannot name a variable {wrong[0]!r}. Write {path.stem}.parquet.")


def write_netcdf(
    table: pd.DataFrame, path: Path, ids: Sequence[str], time: str, static: Sequence[str]
) -> None:
    """The table's first column numbers the samples. Times that a station lacks are blank."""
    xarray, sample = import_xarray(path), table.columns[0]
    station = ids[0] if len(ids) == 1 else free_name("station", list(table))
    stations = table.groupby(list(ids), sort=False).ngroup() if ids else np.zeros(len(table), int)
    axes = [pd.factorize(cells, sort=True) for cells in (table[sample], stations, table[time])]
    shape, where = [len(labels) for _, labels in axes], tuple(codes for codes, _ in axes)
    names = [name for name in table if name not in (sample, time, *ids, *static)]
    cells = int(np.prod(shape)) * len(names)
    limits.check("The NetCDF file, in cells,", cells, limits.FRAME_CELLS, "Write Parquet.")

    def gridded(column: pd.Series) -> np.ndarray:
        values = _plain(column)
        if len(values) < np.prod(shape) and values.dtype.kind in "iub":
            values = values.astype(float)
        blank = {"O": "", "M": "NaT", "f": np.nan}.get(values.dtype.kind, 0)
        grid = np.full(shape, blank, values.dtype)
        grid[where] = values
        return grid

    firsts = table.iloc[np.unique(where[1], return_index=True)[1]]
    coordinates: dict[str, Any] = {
        sample: (sample, _plain(axes[0][1]), {"standard_name": "realization"}),
        time: (time, _plain(axes[2][1]), {"axis": "T"}),
        station: (station, np.arange(shape[1])),
    }
    coordinates |= {n: (station, _plain(firsts[n]), _position(n)) for n in (*ids, *static)}
    data = xarray.Dataset(
        {name: ((sample, station, time), gridded(table[name])) for name in names},
        coordinates,
        {"Conventions": "CF-1.11", "featureType": "timeSeries", "source": "synthetic, by tsgen"},
    )
    data[station].attrs["cf_role"] = "timeseries_id"
    if table[time].dtype.kind == "M":
        data[time].attrs["standard_name"] = "time"
    with writing(path) as draft:
        try:
            data.to_netcdf(draft, engine="netcdf4")
        except RuntimeError as error:  # as the library reports a full disk
            raise OSError(str(error)) from error


def _plain(cells: pd.Series | pd.Index) -> np.ndarray:
    """Times with a zone become UTC, as CF defines them."""
    column = pd.Series(cells)
    if column.dtype.kind == "M":
        return (column.dt.tz_convert(None) if column.dt.tz else column).to_numpy()
    if column.dtype.kind not in "iufb":
        return column.astype("str").fillna("").to_numpy(object)
    return column.to_numpy(float, na_value=np.nan) if column.hasnans else np.asarray(column)


def _position(name: str) -> dict[str, str]:
    for pattern, (standard_name, units) in _POSITIONS.items():
        if re.fullmatch(pattern, name, re.IGNORECASE):
            return {"standard_name": standard_name, "units": units}
    return {}
