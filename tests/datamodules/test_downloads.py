import hashlib
import io
import socket
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tsgen_lightning.datamodules import Energy, MeteoSwiss, Stocks
from tsgen_lightning.datamodules.downloads import Download
from tsgen_lightning.errors import InputError, InputWarning

CONTENT = b"Open,Close\n" + b"".join(b"%d.5,%d.25\n" % (n, n % 17) for n in range(400))
DIGEST = hashlib.sha256(CONTENT).hexdigest()
BUSY = b"503"
PAGE = b"\n<!DOCTYPE html><html>Down for maintenance</html>"


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = self.server.files.get(self.path)
        if body is None or body is BUSY or len(self.server.asked) <= self.server.busy:
            self.send_error(503 if body else 404)
            return
        version = f'"{hashlib.sha256(body).hexdigest()}"'
        if self.headers["If-None-Match"] == version:
            self.send_response(304)
            self.end_headers()
            return
        self.server.sent.append(self.path)
        self.send_response(200)
        self.send_header("ETag", version)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.cut])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TSGEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("tsgen_lightning.datamodules.downloads.PAUSE_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.files, server.asked, server.cut = {"/a.csv": CONTENT}, [], None
        server.busy, server.sent = 0, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def zipped(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, CONTENT)
    return buffer.getvalue()


def assert_fails_cleanly(download, reason, cache):
    with pytest.raises(InputError, match=reason) as failure:
        download.fetch()
    message = str(failure.value)
    assert download.url in message
    assert str(cache / download.name) in message
    assert message.count("\n") == 1
    assert [file.name for file in cache.iterdir() if file.suffix != ".lock"] == []


def test_a_file_is_downloaded_once_by_many_who_ask_together(server):
    download = Download(f"{server.url}/a.csv", "a.csv", DIGEST)
    with ThreadPoolExecutor(6) as pool:
        contents = list(pool.map(lambda _: download.fetch().read_bytes(), range(6)))
    assert contents == [CONTENT] * 6
    assert download.fetch().read_bytes() == CONTENT
    assert server.asked == ["/a.csv"]


def test_a_busy_server_is_asked_again(server):
    server.busy = 2
    assert Download(f"{server.url}/a.csv", "a.csv", DIGEST).fetch().read_bytes() == CONTENT
    assert len(server.asked) == 3


def test_a_missing_file_is_reported_with_its_status(server, cache):
    assert_fails_cleanly(Download(f"{server.url}/b.csv", "b.csv", DIGEST), "404", cache)


def test_a_cut_off_transfer_is_not_kept_even_without_a_checksum(server, cache):
    download = Download(f"{server.url}/a.csv", "a.csv")
    server.cut = 100
    assert_fails_cleanly(download, "Connection broken", cache)
    server.cut = None
    assert download.fetch().read_bytes() == CONTENT


def test_a_wrong_checksum_is_not_kept(server, cache):
    assert_fails_cleanly(
        Download(f"{server.url}/a.csv", "a.csv", "0" * 64), "does not match", cache
    )


def test_with_no_connection_the_error_says_where_to_put_the_file_and_that_works(cache):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        download = Download(f"http://127.0.0.1:{closed.getsockname()[1]}/a.csv", "a.csv", DIGEST)
        assert_fails_cleanly(download, "Failed to establish", cache)
        (cache / "a.csv").write_bytes(CONTENT)
        assert download.fetch() == cache / "a.csv"


def test_a_changed_file_in_the_cache_is_refused_and_left_alone(server, cache):
    download = Download(f"{server.url}/a.csv", "a.csv", DIGEST)
    download.fetch().write_text("edited")
    with pytest.raises(InputError, match="wrong checksum"):
        download.fetch()
    assert (cache / "a.csv").read_text() == "edited"


def test_a_cache_that_cannot_be_made_is_named(server, cache):
    cache.write_text("a file")
    with pytest.raises(InputError, match="TSGEN_CACHE"):
        Download(f"{server.url}/a.csv", "a.csv").fetch()


@pytest.mark.parametrize("body", [b"<html>", zipped("other.csv")], ids=["no zip", "other zip"])
def test_an_archive_without_the_file_is_refused(server, cache, body):
    server.files["/a.zip"] = body
    download = Download(f"{server.url}/a.zip", "a.csv", DIGEST, zipped=True)
    assert_fails_cleanly(download, "not a zip|no item named", cache)


@pytest.mark.parametrize("preset", [Stocks, Energy])
def test_a_preset_downloads_only_when_it_is_read(server, monkeypatch, preset):
    download = replace(preset.download, url=f"{server.url}/file", sha256=DIGEST)
    server.files["/file"] = zipped(download.name) if download.zipped else CONTENT
    monkeypatch.setattr(preset, "download", download)
    data = preset()
    assert server.asked == []
    assert data.sources()[0].read_bytes() == CONTENT


def test_meteoswiss_downloads_the_decades_of_its_years_and_the_positions(server, monkeypatch):
    header = "station_abbr;reference_timestamp;tre200h0\n"
    server.files = {
        "/bas/ogd-smn_bas_h_historical_2010-2019.csv": (
            f"{header}BAS;31.12.2018 23:00;0.5\nBAS;31.12.2019 23:00;1.5\n".encode()
        ),
        "/bas/ogd-smn_bas_h_historical_2020-2029.csv": (
            f"{header}BAS;01.01.2020 00:00;2.5\nBAS;01.01.2021 00:00;3.5\n".encode()
        ),
        "/ogd-smn_meta_stations.csv": b"station_abbr;station_height_masl;"
        b"station_coordinates_wgs84_lat;station_coordinates_wgs84_lon\nBAS;316.0;47.5;7.6\n",
    }
    monkeypatch.setattr(MeteoSwiss, "address", server.url)
    for _ in range(2):
        data = MeteoSwiss(stations=["bas"], years=(2019, 2020), values=["temperature"])
        rows, positions = data.sources()
    assert rows["temperature"].tolist() == [1.5, 2.5]
    assert positions.to_numpy().tolist() == [["BAS", 7.6, 47.5, 316.0]]
    assert server.asked == list(server.files)
    with pytest.raises(InputError, match="1980 to last year"):
        MeteoSwiss(years=(1970, 1990)).sources()


def decade(station, *years):
    start = years[0] // 10 * 10
    place = f"/{station}/ogd-smn_{station}_h_historical_{start}-{start + 9}.csv"
    rows = "".join(f"{station.upper()};31.12.{year} 23:00;1.5\n" for year in years)
    return {place: f"station_abbr;reference_timestamp;tre200h0\n{rows}".encode()}


def positions(*stations):
    names = "station_abbr;station_height_masl;station_coordinates_wgs84_lat;"
    rows = "".join(f"{station};316;47.5;7.6\n" for station in stations)
    return {"/ogd-smn_meta_stations.csv": f"{names}station_coordinates_wgs84_lon\n{rows}".encode()}


@pytest.fixture
def swiss(server, monkeypatch):
    """Gives each station's years, as a download has them."""
    monkeypatch.setattr(MeteoSwiss, "address", server.url)
    server.files = positions("BAS", "NEW") | decade("bas", 2019) | decade("bas", 2020, 2021)
    server.files |= decade("new", 2020, 2021)

    def load(first, last, stations=("BAS", "NEW")):
        data = MeteoSwiss(stations=stations, years=(first, last), values=["temperature"])
        rows, places = data.sources()
        assert set(rows.station) <= set(places.station)
        return rows.time.dt.year.groupby(rows.station).agg(list).to_dict()

    return load


def test_a_station_may_lack_a_decade_also_when_the_server_is_down_later(server, swiss):
    for _ in range(2):
        with pytest.warns(InputWarning, match="covers only 2020 to 2021 at NEW"):
            assert swiss(2019, 2021) == {"BAS": [2019, 2020, 2021], "NEW": [2020, 2021]}
        server.files = dict.fromkeys([*server.files, *decade("new", 2019)], BUSY)


def test_a_station_without_any_file_is_named(swiss):
    with pytest.raises(InputError, match="no rows of NEW"):
        swiss(2019, 2019)
    with pytest.raises(InputError, match="no file of XYZ from 2019 to 2021"):
        swiss(2019, 2021, ["XYZ"])
    with pytest.warns(InputWarning, match="nothing at ABO, AIG"):
        assert swiss(2020, 2021, None) == {"BAS": [2020, 2021]}


@pytest.mark.parametrize("answer", [BUSY, PAGE, b"Too many requests", b""])
def test_a_file_that_fails_is_never_left_out_and_alone_is_fetched_again(server, swiss, answer):
    (place,) = good = decade("bas", 2020, 2021)
    server.files[place] = answer
    with pytest.raises(InputError, match=r"(?s)smn_bas_h_historical_2020.*1 file failed"):
        swiss(2020, 2021)
    server.files, server.asked = server.files | good, []
    assert swiss(2020, 2021) == {"BAS": [2020, 2021], "NEW": [2020, 2021]}
    assert server.asked == [place, *positions()]


def test_a_server_that_is_down_is_not_asked_for_every_file(server, swiss):
    stations = [f"s{number}" for number in range(20)]
    server.files = {place: BUSY for code in stations for place in decade(code, 2020)}
    with pytest.raises(InputError, match=r"(?s)503.*20 files failed"):
        swiss(2020, 2021, stations)
    assert len(set(server.asked)) == 3


def test_a_page_in_the_cache_is_replaced(server, swiss, cache):
    (cache / "meteoswiss").mkdir(parents=True)
    (cache / "meteoswiss/ogd-smn_bas_h_historical_2020-2029.csv").write_bytes(PAGE)
    assert swiss(2020, 2021, ["BAS"]) == {"BAS": [2020, 2021]}


def test_files_that_end_too_early_are_refreshed_once_they_have_changed(server, swiss):
    swiss(2020, 2021, ["BAS"])
    server.sent.clear()
    with pytest.warns(InputWarning, match="only 2020 to 2021 at BAS"):
        swiss(2020, 2022, ["BAS"])
    assert server.sent == []

    years = [2020, 2021, 2022]
    server.files |= decade("bas", *years) | decade("add", *years) | positions("BAS", "ADD")
    assert swiss(2020, 2022, ["BAS", "ADD"]) == {"ADD": years, "BAS": years}


def test_a_failed_refresh_keeps_the_cached_file_and_says_so(server, swiss):
    swiss(2020, 2021, ["BAS"])
    server.files = dict.fromkeys(server.files, PAGE)
    with pytest.warns(InputWarning) as caught:
        assert swiss(2020, 2022, ["BAS"]) == {"BAS": [2020, 2021]}
    assert "cached ones are used" in str(caught[0].message)
