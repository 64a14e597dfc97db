import gc
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import lightning as L
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from tsgen_lightning.cli import main


def pytest_collection_finish():
    """Searching the libraries' objects for garbage would take a fortieth of the time."""
    gc.freeze()


@pytest.fixture(scope="session")
def _stations():
    return pd.DataFrame(
        {
            "station": ["A", "B", "C", "D", "E", "F"],
            "latitude": [46.1, 47.3, 46.8, 45.9, 47.0, 46.4],
            "altitude": [200, 450, 800, 1100, 1500, 1900],
        }
    )


@pytest.fixture(scope="session")
def _weather(_stations):
    """Forty days of hourly weather: colder higher up, warmest at 15:00, mostly dry."""
    random = np.random.default_rng(0)
    time = pd.date_range("2021-03-01", periods=40 * 24, freq="h")

    def slow(memory):
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=len(time)))

    def at(station, altitude):
        day = np.cos(2 * np.pi * (time.hour.to_numpy() - 15) / 24)
        return pd.DataFrame(
            {
                "station": station,
                "time": time,
                "temperature": (12 - 0.0065 * altitude + 4 * day + 2 * slow(0.95)).round(1),
                "rain": (2 * np.maximum(slow(0.8) - 1, 0)).round(1),
                "humidity": np.clip(78 - 12 * day + 12 * slow(0.9), 5, 100).round().astype(int),
                "wind_direction": (50 * slow(0.9)).round().astype(int) % 360,
            }
        )

    return pd.concat(map(at, _stations.station, _stations.altitude), ignore_index=True)


@pytest.fixture
def stations(_stations):
    return _stations.copy()


@pytest.fixture
def weather(_weather):
    return _weather.copy()


@pytest.fixture(scope="session")
def quiet_trainer():
    def make(**options):
        quiet = {
            "accelerator": "cpu",
            "logger": False,
            "enable_checkpointing": False,
            "enable_progress_bar": False,
            "enable_model_summary": False,
            "num_sanity_val_steps": 0,
        }
        return L.Trainer(**quiet | options)

    return make


SUPPORT = Path(__file__).with_name("support")


@dataclass
class Result:
    status: int
    out: str
    err: str

    def refuses(self, *words):
        assert self.status != 0
        assert 1 <= len(self.err.splitlines()) <= 2, self.err
        assert all(word in self.err for word in words), self.err
        return True


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(SUPPORT)


@pytest.fixture
def tsgen(capsys):
    """Runs a command in this process. Text is split at spaces, and lists are spliced in."""

    def run(*parts, ok=True):
        capsys.readouterr()
        status = 0
        try:
            main(words(parts))
        except SystemExit as stop:
            status = stop.code
        result = Result(status, *capsys.readouterr())
        assert not ok or status == 0, result.err
        return result

    return run


@pytest.fixture(scope="session")
def python():
    """Starts Python as a process of its own, whose peers talk over loopback."""
    paths = [str(SUPPORT), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(paths),
        "OMP_NUM_THREADS": "1",
        "MASTER_ADDR": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }

    def run(*parts, cwd=None):
        command = [sys.executable, *words(parts)]
        done = subprocess.run(
            command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600
        )
        return Result(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture(scope="session")
def on_two_ranks(python):
    """Runs commands one after another, in one pair of processes."""

    def run(*commands, cwd=None):
        Path(cwd or ".", "commands.json").write_text(json.dumps([*map(words, commands)]))
        result = python(SUPPORT / "two_processes.py", "commands.json", cwd=cwd)
        assert result.status == 0, result.err
        return result

    return run


@pytest.fixture(scope="session")
def files(tmp_path_factory, _weather, _stations):
    folder = tmp_path_factory.mktemp("files")
    table = _weather[_weather.time < "2021-03-13"][["station", "time", "temperature", "rain"]]
    table.to_csv(folder / "hourly.csv", index=False)
    _stations.to_csv(folder / "stations.csv", index=False)
    _stations.head(1).assign(station="new").to_csv(folder / "site.csv", index=False)
    gaps = table.groupby("station").head(20).merge(_stations).head(60)
    gaps.assign(temperature=gaps.temperature.mask(gaps.index % 5 == 2)).to_csv(
        folder / "gaps.csv", index=False
    )
    return folder


@pytest.fixture(scope="session")
def fits(files):
    """The command that fits a tiny model of each kind, without budget and folder."""
    data = [
        *("fit", "--data.path", files / "hourly.csv", "--data.time", "time"),
        *("--data.id", "station", "--data.window", 8, "--data.batch_size", 16),
        *("--data.test_windows", 21, "--trainer.accelerator", "cpu"),
        # The plots of each validation would take longer than the training.
        *("--trainer.logger", "false"),
    ]
    return {
        "Diffusion": [
            *(*data, "--data.metadata", files / "stations.csv"),
            *("--model.network.width", 8, "--model.network.depth", 1, "--model.sampler.steps", 3),
        ],
        "TimeGAN": [
            *(*data, "--data.calendar", "[]"),
            *("--model", "TimeGAN", "--model.width", 4, "--model.layers", 2),
        ],
    }


@pytest.fixture
def fit(fits):
    return fits["Diffusion"]


@pytest.fixture(scope="session")
def _trained(tmp_path_factory, fits):
    run = tmp_path_factory.mktemp("trained")
    main([*fits["Diffusion"], "--trainer.max_steps", 12, "--run", run])
    return run / "model.ckpt"


@pytest.fixture
def trained(_trained):
    """A checkpoint that the test may alter or write beside."""
    copy = Path("trained/model.ckpt").absolute()
    copy.parent.mkdir()
    copy.write_bytes(_trained.read_bytes())
    return copy


def words(parts):
    lists = (p.split() if isinstance(p, str) else p if isinstance(p, list) else [p] for p in parts)
    return [str(word) for part in lists for word in part]


@pytest.fixture(scope="session")
def climate():
    """Hourly readings of three sites. Another seed is a fresh sample of the same process."""

    def draw(seed=0, hours=1500):
        random = np.random.default_rng(seed)
        weather = random.normal(size=(hours, 3, 2))
        for hour in range(1, hours):
            weather[hour] = 0.85 * weather[hour - 1] + 0.53 * weather[hour]
        warmth, wet = weather.transpose(2, 1, 0).reshape(2, -1)
        site, hour = np.divmod(np.arange(3 * hours), hours)
        day = np.sin(2 * np.pi * hour / 24)
        return pd.DataFrame(
            {
                "site": np.array(["coast", "hill", "peak"])[site],
                "time": pd.Timestamp("2021-03-01") + pd.to_timedelta(hour, "h"),
                "temperature": (15 - 5 * site + 3 * day + 2 * warmth).round(1),
                "humidity": (60 - 8 * day - 4 * warmth + 6 * wet).round(),
                "rain": np.maximum(wet - 1, 0).round(1),
            }
        )

    return draw
