"""File formats, folders, and the ways of telling series apart."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.panel import read_panel

LAYOUT = Layout(time="time", id="site")


@pytest.fixture
def table():
    times = pd.date_range("2021-01-01", periods=3, freq="h").repeat(2)
    return pd.DataFrame({"site": ["NA", "007"] * 3, "time": times, "x": np.arange(6) + 0.5})


def assert_is_the_table(panel):
    assert panel.keys.site.tolist() == ["NA", "007"]
    assert panel.series.tolist() == [0, 0, 0, 1, 1, 1]
    assert panel.steps.tolist() == [0, 1, 2, 0, 1, 2]
    assert panel.frame.to_dict("list") == {"x": [0.5, 2.5, 4.5, 1.5, 3.5, 5.5]}


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "csv.bz2", "csv.xz", "zip", "xlsx", "parquet"])
def test_every_format_gives_the_same_panel(table, tmp_path, suffix):
    path = tmp_path / f"table.{suffix}"
    {"xlsx": table.to_excel, "parquet": table.to_parquet}.get(suffix, table.to_csv)(path)
    assert_is_the_table(read_panel(path, LAYOUT))


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.xz", "zip", "xlsx", "parquet", "npy", "nc"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    path = tmp_path / f"table.{suffix}"
    path.write_text("not what it says")
    with pytest.raises(InputError, match=f"table.{suffix} cannot be read"):
        read_panel(path, LAYOUT)


def test_index_levels_are_columns(table, tmp_path):
    indexed = table.set_index(["site", "time"])
    indexed.to_parquet(tmp_path / "table.parquet")
    assert_is_the_table(read_panel(indexed, LAYOUT))
    assert_is_the_table(read_panel(tmp_path / "table.parquet", LAYOUT))


def test_a_workbook_may_have_a_cover_sheet_and_a_title(table, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("Data")
    for row in [["Readings"], [], list(table), *table.to_numpy().tolist()]:
        sheet.append(row)
    book.save(path := tmp_path / "table.xlsx")
    panel = read_panel(path, LAYOUT)
    assert_is_the_table(panel)
    assert panel.where(1).endswith("sheet 'Data', row 6")
    with pytest.raises(InputError, match="no sheet 'Other'"):
        read_panel(path, Layout(sheet="Other"))


def test_a_row_of_units_is_dropped_and_counted(table, tmp_path):
    header, rows = table.to_csv(index=False).split("\n", 1)
    (path := tmp_path / "table.csv").write_text(f"{header}\n,UTC,m/s\n{rows}")
    panel = read_panel(path, LAYOUT)
    assert_is_the_table(panel)
    assert panel.notes == [f"Skipped 1 line above the table in {path}: ',UTC,m/s'."]


@pytest.mark.parametrize("pattern", ["", "*.csv"])
def test_each_file_of_a_folder_is_a_series(table, tmp_path, pattern):
    for site, rows in table.groupby("site"):
        rows[["x", "time"]].to_csv(tmp_path / f"{site}.csv", index=False)
    (tmp_path / "README.txt").write_text("Two sites")
    panel = read_panel(tmp_path / pattern, Layout(time="time"))
    assert panel.keys.to_dict("list") == {"series": ["007", "NA"]}
    assert panel.where(4).endswith("NA.csv, line 3")


def test_files_with_an_id_column_are_parts_of_one_table(table, tmp_path):
    table[:3].to_csv(tmp_path / "a.csv", index=False)
    table[3:].rename(columns=str.upper).to_parquet(tmp_path / "b.parquet")
    assert_is_the_table(read_panel(tmp_path, LAYOUT))
    table[["site", "time"]].to_csv(tmp_path / "c.csv", index=False)
    with pytest.raises(InputError, match=r"c\.csv has no column 'x'"):
        read_panel(tmp_path, LAYOUT)


def test_ready_cut_windows_are_series(tmp_path):
    windows = (np.arange(24).reshape(4, 3, 2) / 10).astype("float32")
    np.save(tmp_path / "windows.npy", windows)
    panel = read_panel(tmp_path / "windows.npy", Layout())
    assert (panel.window, len(panel.keys)) == (3, 4)
    assert panel.frame.to_numpy().ravel().tolist() == (np.arange(24) / 10).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "  1.0000000e+00   5.0e-01  -1.5e+00   2.0e+00\n  2.0000000e+00   3.0e+00   4.0e+00  NaN\n",
        "1\t0.5\t-1.5\t2\n2\t3\t4\n",
        "class,a,b,c\n1,0.5,-1.5,2\n2,3,4,\n",
    ],
)
def test_a_row_may_be_a_labelled_series(tmp_path, text):
    (path := tmp_path / "beats.txt").write_text(text)
    panel = read_panel(path, Layout(series_per_row=True))
    assert panel.window == 3
    assert panel.frame.label.tolist() == list("111222")
    np.testing.assert_array_equal(panel.frame.value, [0.5, -1.5, 2, 3, 4, np.nan])


def test_columns_called_sample_and_step_are_not_lost():
    panel = read_panel(pd.DataFrame({"sample": [4, 4], "step": [7, 9]}), Layout())
    assert panel.frame.to_dict("list") == {"sample": [4, 4], "step": [7, 9]}
    assert panel.axis.name == "step_"


def test_samples_tell_generated_series_apart():
    output = pd.DataFrame({"sample": [0, 0, 1], "site": "a", "step": [0, 2, 0], "x": 1.5})
    panel = read_panel(output, Layout(id="site"), axis=TimeAxis(), samples=True)
    assert panel.keys.to_dict("list") == {"site": ["a", "a"], "sample": [0, 1]}
    assert (panel.steps.tolist(), list(panel.frame)) == ([0, 2, 0], ["x"])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv does not exist"):
        read_panel(tmp_path / "absent.csv", LAYOUT)
