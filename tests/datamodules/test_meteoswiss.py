import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgen_lightning.datamodules import MeteoSwiss
from tsgen_lightning.datamodules.meteoswiss import PARAMETERS, STATIONS
from tsgen_lightning.errors import InputError, InputWarning

POSITIONS = """station_abbr;station_name;station_height_masl;station_coordinates_wgs84_lat;\
station_coordinates_wgs84_lon
AAA;Höhe;1500.0;46.5;7.5
BBB;Prés;400.0;47.25;8.75
"""
LEGEND = """Missing values are marked with '-'

Stations
--------
stn  Name          Parameter  Data source   Longitude/Latitude  Coordinates [km] Elevation [m]
AAA  Höhe / Süd    {code}   MeteoSchweiz  7°30'/46°45'        600000/150000    1500
BBB  Prés          {code}   MeteoSchweiz  8°06'/47°03'        690000/230000    400

Parameter
---------
          Unit   Description
{code}  °C     Something; hourly mean
"""
ORDER = """ \n
stn;time;tre200h0;qtre200h0
AAA;2021030100;1.5;4
AAA;2021030101;-;4

stn;time;tre200h0;qtre200h0
BBB;2021030100;-2.5;4
"""


def write_order(path, data=ORDER, code="tre200h0"):
    with zipfile.ZipFile(path, "w") as archive:
        legend = LEGEND.format(code=code).replace("\n", "\r\n")
        archive.writestr("order_1_legend.txt", legend.encode("latin-1"))
        archive.writestr("order_1_data.txt", data.replace("\n", "\r\n"))
    return path


@pytest.fixture
def folder(tmp_path):
    random = np.random.default_rng(0)
    times = pd.date_range("2020-12-20", periods=24 * 30, freq="h").strftime("%d.%m.%Y %H:%M")
    for station in ("AAA", "BBB"):
        codes = ["unused00", *reversed(PARAMETERS.values())]
        rows = pd.DataFrame(random.uniform(0, 60, (len(times), 10)).round(1), columns=codes)
        rows.insert(0, "reference_timestamp", times)
        rows.insert(0, "station_abbr", station)
        if station == "AAA":
            rows["tre005h0"] = np.nan
        rows.to_csv(tmp_path / f"ogd-smn_{station.lower()}_h_recent.csv", sep=";", index=False)
    (tmp_path / "ogd-smn_meta_stations.csv").write_text(POSITIONS, encoding="cp1252")
    return tmp_path


def test_the_default_is_the_papers_size():
    assert len(set(STATIONS.split())) == 33
    assert MeteoSwiss().years == (2020, 2022)


def test_a_folder_of_open_data_gives_the_nine_variables_and_positions(folder):
    data = MeteoSwiss(folder)
    rows, positions = data.sources()
    assert data.spec.names == list(PARAMETERS)
    assert data.spec.conditional
    assert rows["time"].iloc[-1] == pd.Timestamp("2021-01-18 23:00", tz="UTC")
    assert rows.groupby("station")["ground_temperature"].count().tolist() == [0, 720]
    assert positions.iloc[1].tolist() == ["BBB", 8.75, 47.25, 400]


def test_stations_years_and_variables_can_be_chosen_by_name_or_code(folder):
    data = MeteoSwiss(folder, ["bbb"], (2021, 2021), False, ["temperature", "ure200h0"])
    rows, positions = data.sources()
    assert (len(rows), set(rows["station"]), positions) == (18 * 24, {"BBB"}, None)
    assert data.spec.names == ["temperature", "ure200h0"]
    assert not data.spec.conditional


def test_years_that_are_only_partly_there_are_pointed_out(folder):
    with pytest.warns(InputWarning, match="only 2020 to 2021"):
        MeteoSwiss(folder, years=(2020, 2022)).sources()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stations": ["AAA", "CCC"]}, "no rows of CCC"),
        ({"stations": ["A B"]}, "not a station code"),
        ({"years": (1990, 1991)}, "1990 to 1991"),
        ({"years": (2021, 2020)}, "2021 is after 2020"),
        ({"values": ["snow"]}, "snow"),
    ],
)
def test_what_is_not_in_the_files_is_named(folder, options, message):
    with pytest.raises(InputError, match=message):
        MeteoSwiss(folder, **options).sources()


def test_a_missing_station_table_says_which_file_to_put_where(folder):
    (folder / "ogd-smn_meta_stations.csv").unlink()
    with pytest.raises(InputError, match=r"ogd-smn_meta_stations\.csv in "):
        MeteoSwiss(folder).sources()


def test_a_folder_without_such_files_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no MeteoSwiss files"):
        MeteoSwiss(tmp_path).sources()
    (tmp_path / "order1.zip").write_text("damaged")
    with pytest.raises(InputError, match=r"order1\.zip"):
        MeteoSwiss(tmp_path).sources()


@pytest.mark.parametrize("unpacked", [False, True])
def test_an_idaweb_order_gives_values_without_flags_and_positions(tmp_path, unpacked):
    path = write_order(tmp_path / "order1.zip")
    if unpacked:
        zipfile.ZipFile(path).extractall(path := tmp_path / "unpacked")
    rows, positions = MeteoSwiss(path).sources()
    assert list(rows) == ["station", "time", "temperature"]
    np.testing.assert_array_equal(rows["temperature"], [1.5, np.nan, -2.5])
    assert positions.to_numpy().tolist() == [["AAA", 7.5, 46.75, 1500], ["BBB", 8.1, 47.05, 400]]


def test_orders_of_different_parameters_are_joined_and_contradictions_refused(tmp_path):
    write_order(tmp_path / "order1.zip")
    write_order(tmp_path / "order2.zip", "stn;time;fkl010h0\nAAA;202103010000;3.0\n", "fkl010h0")
    rows, _ = MeteoSwiss(tmp_path).sources()
    assert rows.iloc[0][["temperature", "fkl010h0"]].tolist() == [1.5, 3.0]
    assert len(rows) == 3
    write_order(tmp_path / "order3.zip", ORDER.replace("-2.5", "-3.5"))
    with pytest.raises(InputError, match="tre200h0 for BBB at 2021-03-01"):
        MeteoSwiss(tmp_path).sources()


@pytest.mark.parametrize(("good", "bad"), [("1.5", "warm"), ("2021030101", "2021133101")])
def test_a_bad_cell_of_an_order_is_quoted(tmp_path, good, bad):
    with pytest.raises(InputError, match=bad):
        MeteoSwiss(write_order(tmp_path / "order1.zip", ORDER.replace(good, bad))).sources()


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(st.none() | st.integers(-999, 9999), min_size=1, max_size=24))
def test_any_readings_of_an_order_come_back(tmp_path_factory, tenths):
    values = [np.nan if tenth is None else tenth / 10 for tenth in tenths]
    lines = [f"AAA;20210301{hour:02};{value}\n" for hour, value in enumerate(values)]
    data = "stn;time;tre200h0\n" + "".join(lines).replace("nan", "-")
    rows, _ = MeteoSwiss(write_order(tmp_path_factory.mktemp("o") / "order.zip", data)).sources()
    np.testing.assert_array_equal(rows["temperature"], values)
    assert rows["time"].dt.hour.tolist() == list(range(len(values)))
