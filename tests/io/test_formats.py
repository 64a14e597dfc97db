"""Parquet, NetCDF, workbooks and archives as other programs write them."""

import gzip
import sys
import tracemalloc
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from openpyxl.styles import PatternFill
from pyarrow import parquet

from tsgen_lightning import limits
from tsgen_lightning.errors import InputError
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.timeaxis.panel import read_panel

HOURS = pd.date_range("2021-01-01", periods=3, freq="h")
LAYOUT = Layout(time="time", id="site")
X = [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]
TABLE = pd.DataFrame({"site": np.repeat(["007", "008"], 3), "time": [*HOURS] * 2, "x": X})


def times_of(panel):
    return list(panel.axis.times(panel.steps))


@pytest.mark.parametrize("indexed", [False, True])
def test_periods_in_parquet_are_their_starts(indexed):
    months = pd.period_range("2000-01", periods=6, freq="M")
    table = pd.DataFrame({"month": months, "x": X})
    (table.set_index("month") if indexed else table).to_parquet("table.parquet")
    assert times_of(read_panel("table.parquet", Layout(time="month"))) == [*months.to_timestamp()]


def test_a_named_range_index_is_a_column():
    pd.DataFrame({"x": X}, pd.RangeIndex(10, 40, 5, name="cycle")).to_parquet("table.parquet")
    assert times_of(read_panel("table.parquet", Layout(time="cycle"))) == [*range(10, 40, 5)]


@pytest.mark.parametrize("index", [None, "time"])
def test_a_partitioned_folder_is_one_table_and_its_keys_stay_text(index):
    table = TABLE.assign(year=2021)
    (table.set_index(index) if index else table).to_parquet("t", partition_cols=["year", "site"])
    panel = read_panel("t", LAYOUT)
    assert panel.keys.site.tolist() == ["007", "008"]
    assert panel.frame.to_dict("list") == {"x": X, "year": [2021] * 6}


def test_the_parts_that_spark_writes_are_one_series():
    Path("t").mkdir()
    Path("t/_SUCCESS").touch()
    Path("t/.part-00000-ab.snappy.parquet.crc").write_text("crc")
    TABLE[["time", "x"]][:2].to_parquet("t/part-00000-ab.snappy.parquet")
    TABLE[["time", "x"]][2:3].assign(y=7.5).to_parquet("t/part-00001-ab.snappy.parquet")
    panel = read_panel("t", Layout(time="time"))
    assert (panel.id_name, times_of(panel)) == (None, list(HOURS))
    np.testing.assert_array_equal(panel.frame.y, [np.nan, np.nan, 7.5])


def test_parquet_files_with_names_of_their_own_are_a_series_each(tmp_path):
    for site, rows in TABLE.groupby("site"):
        rows[["time", "x"]].to_parquet(f"{site}.parquet")
    assert read_panel(tmp_path, Layout(time="time")).keys.series.tolist() == ["007", "008"]


@pytest.mark.parametrize("cell", [[1, 2], {"a": 1}, b"\xff\x01"])
def test_a_column_of_lists_is_left_out_unless_it_is_asked_for(cell):
    TABLE.assign(tags=[cell] * 6).to_parquet("table.parquet")
    panel = read_panel("table.parquet", LAYOUT)
    assert panel.frame.to_dict("list") == {"x": X}
    assert "'tags'" in panel.notes[0]
    with pytest.raises(InputError, match=r"'tags'.*holds lists"):
        read_panel("table.parquet", LAYOUT, columns=["tags"])


def test_decimals_are_numbers_whatever_the_decimal_mark():
    table = pa.table({"rate": [Decimal("1.126"), Decimal("2.250")], "other": ["1,5", "2,5"]})
    parquet.write_table(table, "table.parquet")
    assert read_panel("table.parquet", Layout(decimal=",")).frame.rate.tolist() == [1.126, 2.25]


def stations(layout):
    site = ("station", np.array(["007", "008"], "S3"), {"cf_role": "timeseries_id"})
    own = {"site": site, "altitude": ("station", [300, 900])}
    grid, long = np.reshape(X, (2, 3)), {"x": ("obs", X), "time": ("obs", TABLE.time)}
    padded = np.tile([*HOURS.to_numpy(), np.datetime64("NaT", "us")], (2, 1))
    variables = {
        "orthogonal": {"x": (("time", "station"), grid.T), "time": HOURS},
        "incomplete": {
            "x": (("station", "obs"), np.pad(grid, ((0, 0), (0, 1)))),
            "time": (("station", "obs"), padded),
        },
        "contiguous": long | {"size": ("station", [3, 3], {"sample_dimension": "obs"})},
        "indexed": long | {"of": ("obs", [0, 0, 0, 1, 1, 1], {"instance_dimension": "station"})},
    }
    return xr.Dataset(variables[layout], own)


@pytest.mark.parametrize("options", [Layout(), LAYOUT])
@pytest.mark.parametrize("layout", ["orthogonal", "incomplete", "contiguous", "indexed"])
def test_every_layout_of_stations_in_netcdf_gives_the_same_panel(layout, options):
    stations(layout).to_netcdf("table.nc")
    panel = read_panel("table.nc", options)
    assert panel.keys.to_dict("list") == {"site": ["007", "008"]}
    assert panel.frame.to_dict("list") == {"x": X, "altitude": [300] * 3 + [900] * 3}
    assert (times_of(panel), panel.notes) == (list(HOURS.tz_localize("UTC")) * 2, [])


def test_netcdf_values_are_unpacked_and_what_has_no_row_is_noted():
    data = xr.Dataset(
        {"x": ("time", [21.3, np.nan, 0.7]), "n": ("time", [1, np.nan, 3]), "crs": 0},
        {"time": HOURS},
    )
    whole = {"dtype": "int16", "_FillValue": -999}
    data.to_netcdf("one.nc", encoding={"x": whole | {"scale_factor": np.float32(0.1)}, "n": whole})
    panel = read_panel("one.nc", Layout())
    np.testing.assert_array_equal(panel.frame.x, [21.3, np.nan, 0.7])
    assert panel.frame.n.tolist() == [1, pd.NA, 3]
    assert panel.notes[0].endswith("one.nc: crs.")


def test_a_grid_and_a_missing_extra_are_named(monkeypatch):
    grid = xr.Dataset({"x": (("time", "lat", "lon"), np.ones((3, 2, 2)))}, {"time": HOURS})
    grid.to_netcdf("grid.nc")
    with pytest.raises(InputError, match="time, lat, lon"):
        read_panel("grid.nc", Layout())
    monkeypatch.setitem(sys.modules, "xarray", None)
    with pytest.raises(InputError, match=r"\[netcdf\]"):
        read_panel("grid.nc", Layout())


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in [list(TABLE), *TABLE.to_numpy().tolist()]:
        book.active.append(row)
    return book


def test_a_far_coloured_cell_costs_no_memory(book):
    book.active["XFD5000"].fill = PatternFill("solid", "FFFF00")
    book.save("table.xlsx")
    tracemalloc.start()
    panel = read_panel("table.xlsx", LAYOUT)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (panel.frame.to_dict("list"), panel.notes) == ({"x": X}, [])
    assert peak < 2**25


def test_a_formula_without_a_value_is_named_where_it_matters(book):
    book.active.append(["Total", None, "=SUM(C2:C7)"])
    book.save("table.xlsx")
    assert read_panel("table.xlsx", LAYOUT).frame.x.tolist() == X
    book.active["D1"], book.active["D3"] = "twice", "=2*C3"
    book.save("table.xlsx")
    with pytest.raises(InputError, match="row 3, column 'twice' holds a formula with no stored"):
        read_panel("table.xlsx", LAYOUT)
    assert read_panel("table.xlsx", LAYOUT, columns=["x"]).frame.x.tolist() == X


@pytest.mark.parametrize("name", ["bomb.csv.gz", "bomb.zip", "bomb.xlsx"])
def test_an_archive_that_expands_beyond_the_limit_is_refused(monkeypatch, name):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2**20)
    content = b"x\n" + b"0\n" * 2**21
    Path("bomb.csv.gz").write_bytes(gzip.compress(content))
    if not name.endswith(".gz"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("table.csv", content)
    with pytest.raises(InputError, match="over 1 MiB and over 200 times"):
        read_panel(name, Layout())


def test_a_large_archive_of_real_numbers_is_read(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100)
    pd.DataFrame({"x": np.arange(1000)}).to_csv("table.csv.gz", index=False)
    assert len(read_panel("table.csv.gz", Layout()).frame) == 1000


def test_a_stated_size_is_refused_before_it_is_read(monkeypatch):
    monkeypatch.setattr(limits, "FRAME_CELLS", 10)
    TABLE.to_parquet("table.parquet")
    stations("orthogonal").to_netcdf("table.nc")
    for name in ("table.parquet", "table.nc"):
        with pytest.raises(InputError, match=f"number of cells in {name}"):
            read_panel(name, LAYOUT)


@pytest.mark.parametrize("calendar", ["proleptic_gregorian", "noleap"])
def test_netcdf_times_may_lie_far_ahead_in_a_models_calendar(calendar):
    time = ("time", [0, 1, 2], {"units": "days since 2300-01-01", "calendar": calendar})
    xr.Dataset({"x": ("time", X[:3])}, {"time": time}).to_netcdf("one.nc")
    expected = pd.date_range("2300-01-01", periods=3, tz="UTC")
    assert times_of(read_panel("one.nc", Layout())) == list(expected)


def test_a_stored_time_that_no_calendar_holds_is_named():
    times = pa.array([0, 2**62, 2**62], pa.timestamp("us"))
    parquet.write_table(pa.table({"time": times, "x": X[:3]}), "table.parquet")
    with pytest.raises(InputError, match=r"row 2, column 'time'.*outside the years"):
        read_panel("table.parquet", Layout(time="time"))
