"""Station time series in NetCDF, in any of the layouts of the CF conventions (appendix H.2)."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsgen_lightning import limits
from tsgen_lightning.errors import InputError
from tsgen_lightning.io.frames import from_frame
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import RawTable, match_column

NETCDF_SUFFIXES = (".nc", ".nc4")


def import_xarray(path: Path) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            import netCDF4  # noqa: F401
            import xarray
    except ImportError:
        raise InputError(
            f"{path} is NetCDF, which needs an extra: pip install 'tsgen-lightning[netcdf]'"
        ) from None
    return xarray


def read_netcdf(path: Path, layout: Layout, wanted: Sequence[str]) -> RawTable:
    """One row per station and time. What is given per station is repeated on its rows."""
    xarray = import_xarray(path)
    times = xarray.coders.CFDatetimeCoder(time_unit="us")
    with (
        warnings.catch_warnings(action="ignore", category=xarray.SerializationWarning),
        xarray.open_dataset(
            path, engine="netcdf4", decode_timedelta=False, decode_times=times
        ) as stored,
    ):
        limits.check_cells(str(path), sum(array.size for array in stored.variables.values()))
        time = _find_time(stored, layout, path)
        data, stations = _unpack_ragged(stored)
        station = (
            _named(data, layout.id_columns) or _marked(data, "cf_role", "timeseries_id") or stations
        )
        own = list(data[time].dims)
        others = {
            dim
            for array in data.data_vars.values()
            if set(own) <= set(array.dims) and array.name != data[time].attrs.get("bounds")
            for dim in array.dims
            if dim not in own and data.sizes[dim] > 1
        }
        if station is None and len(others) == 1:
            station = str(*others)
        asked = [dim for dim in data.dims if dim in others and dim in wanted]
        dims = list(dict.fromkeys([*asked, *(data[station].dims if station else ()), *own]))
        dims = [dim for dim in dims if dim not in own] + own
        data = data.squeeze([dim for dim in data.dims if dim not in dims and data.sizes[dim] == 1])
        keys = [*dict.fromkeys([*asked, *([station] if station else []), time])]
        used = [*keys, *dims, stations]
        names = [
            name
            for name, array in data.variables.items()
            if array.dims and set(array.dims) <= set(dims) and name not in used
        ]
        if not any(set(own) <= set(data[name].dims) for name in names):
            raise InputError(
                f"{path} has no variable by station and time alone; its dimensions are "
                f"{', '.join(map(str, data.dims))}. Select points or levels first."
            )
        sizes = {dim: data.sizes[dim] for dim in dims}
        limits.check_cells(str(path), math.prod(sizes.values()) * len(names + keys))
        frame = pd.DataFrame({str(name): _column(data[name], sizes) for name in keys + names})
        unread = [str(name) for name in data.variables if name not in [*used, *names]]

    frame = frame[frame[time].notna()]  # the padding of stations with fewer times
    raw = from_frame(frame, str(path), layout)
    raw.time_name, raw.id_name = time, None if layout.id else station
    if unread:
        raw.notes.append(f"Left out what is not by station or time in {path}: {', '.join(unread)}.")
    return raw


def _named(data: Any, names: Sequence[str | None]) -> str | None:
    known = [*dict.fromkeys(map(str, [*data.variables, *data.dims]))]
    return next(filter(None, (match_column(name, known) for name in names if name)), None)


def _marked(data: Any, attribute: str, value: str | None = None) -> str | None:
    """The first variable that has the attribute, with this value if one is given."""
    marks = {name: array.attrs.get(attribute) for name, array in data.variables.items()}
    return next((n for n, m in marks.items() if isinstance(m, str) and value in (None, m)), None)


def _find_time(data: Any, layout: Layout, path: Path) -> str:
    dated = [name for name, array in data.coords.items() if array.dtype.kind == "M" and array.dims]
    time = (
        _named(data, layout.time_columns)
        or _marked(data, "standard_name", "time")
        or _marked(data, "axis", "T")
        or _named(data, ["time", *dated, "step"])
    )
    if time is None or not data[time].dims:
        raise InputError(f"{path} has no time coordinate. Name its variable as `time`.")
    return time


def _unpack_ragged(data: Any) -> tuple[Any, str | None]:
    """Where stations share one dimension of observations, put their own variables on it.

    Also gives the name of the variable that then tells them apart.
    """
    import xarray

    if name := _marked(data, "sample_dimension"):
        (stations,), rows = data[name].dims, data[name].attrs["sample_dimension"]
        counts = data[name].fillna(0).to_numpy().astype(np.int64)
        if counts.sum() != data.sizes[rows]:
            raise ValueError(f"{name} does not add up to the length of {rows}")
        index = np.repeat(np.arange(len(counts)), counts)
    elif name := _marked(data, "instance_dimension"):
        (rows,), stations = data[name].dims, data[name].attrs["instance_dimension"]
        data = data.isel({rows: data[name].notnull().to_numpy()})
        index = data[name].to_numpy().astype(np.int64)
    else:
        return data, None
    data = data.drop_vars(name).assign_coords({stations: data[stations]})
    return data.isel({stations: xarray.Variable(rows, index)}), stations


def _column(array: Any, sizes: dict[Any, int]) -> pd.Series:
    """A variable's value on every row, as precise as it was stored."""
    values = array.variable.set_dims(sizes).transpose(*sizes).to_numpy().ravel()
    packing = [array.encoding[k] for k in ("scale_factor", "add_offset") if k in array.encoding]
    if values.dtype.kind == "M":
        return pd.Series(values).dt.round("us").dt.tz_localize("UTC")  # as CF defines them
    if values.dtype.kind in "SO":
        return pd.Series(values, dtype=object).map(_spell_cell, na_action="ignore")
    if packing:
        digits = [np.format_float_positional(np.ravel(n)[0] * np.float32(1)) for n in packing]
        return pd.Series(values.astype(float).round(max(len(d.split(".")[1]) for d in digits)))
    whole = np.dtype(array.encoding.get("dtype", values.dtype)).kind in "iu"
    return pd.Series(values, dtype="Int64" if whole and values.dtype.kind == "f" else None)


def _spell_cell(cell: object) -> str:
    """Text, or a date of a climate model's calendar."""
    if isinstance(cell, bytes):
        return cell.decode()
    return f"{cell}Z" if hasattr(cell, "calendar") else str(cell)
