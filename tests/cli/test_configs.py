"""Every shipped config goes through the real command, on small files in its data's format."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from tsgen_lightning import load
from tsgen_lightning.datamodules.meteoswiss import PARAMETERS

ROOT = Path(__file__).parents[2] / "configs"
CONFIGS = sorted(str(path.relative_to(ROOT)) for path in ROOT.rglob("*.yaml"))
ROWS = 24 * 12
HOURS = pd.date_range("2009-12-27", periods=ROWS, freq="h")
DAYS = pd.bdate_range("2005-01-03", periods=ROWS)


def numbers(*names, rows=ROWS):
    """Columns that rise from left to right, as `order` may ask."""
    values = np.random.default_rng(0).uniform(1, 50, (rows, len(names)))
    return pd.DataFrame(np.sort(values).round(1), columns=names)


def air_quality(path):
    table = numbers("CO(GT)", "T")
    table.iloc[::17, 0] = -200
    table = table.assign(Date=HOURS.strftime("%d/%m/%Y"), Time=HOURS.strftime("%H.%M.%S"))
    table.to_csv(path, sep=";", decimal=",", index=False)


def basel(path):
    days = pd.date_range("2001-01-01", periods=4 * 365).strftime("%d.%m.%Y %H:%M")
    table = numbers("ths200dn", "ths200d0", "ths200dx", rows=len(days))
    table.assign(station_abbr="BAS", reference_timestamp=days).to_csv(path, sep=";", index=False)


def bike_sharing(path):
    table = numbers("temp", "hum", "windspeed", "casual", "registered", "cnt")
    table = table.assign(dteday=HOURS.date, hr=HOURS.hour, weathersit=1 + HOURS.day % 3)
    table.assign(workingday=(HOURS.day_of_week < 5) * 1).to_csv(path, index=False)


def heartbeats(path):
    np.savetxt(path, np.c_[np.arange(40) % 2, numbers(*range(16), rows=40)])


def prices(path):
    numbers("Low", "Open", "Close", "High", "Volume").assign(Date=DAYS).to_csv(path, index=False)


def stocks(path):
    numbers("Low", "Open", "Close", "Adj_Close", "High", "Volume").to_csv(path, index=False)


def meteoswiss(folder):
    folder.mkdir()
    codes = ["BAS", "BER", "DAV", "LUG", "SIO"]
    times = HOURS.strftime("%d.%m.%Y %H:%M")
    for code in codes:
        table = numbers(*PARAMETERS.values()).assign(station_abbr=code, reference_timestamp=times)
        table.to_csv(folder / f"ogd-smn_{code.lower()}_h_recent.csv", sep=";", index=False)
    places = ["height_masl", "coordinates_wgs84_lat", "coordinates_wgs84_lon"]
    stations = numbers(*(f"station_{name}" for name in places), rows=len(codes))
    stations.assign(station_abbr=codes).to_csv(
        folder / "ogd-smn_meta_stations.csv", sep=";", index=False
    )


WRITERS = {
    "data/AirQualityUCI.csv": air_quality,
    "data/ogd-nbcn_bas_d_historical.csv": basel,
    "data/hour.csv": bike_sharing,
    "data/ECG5000_TRAIN.txt": heartbeats,
    "data/GOOG.csv": prices,
    "Stocks": stocks,
    "MeteoSwiss": meteoswiss,
    "Weather": None,
}
"""By the file that a config reads, or the preset that it names."""


def data_flags(data):
    """Write the config's data, and return the flags that point to it."""
    source = data.get("path") or data["class_path"]
    if WRITERS[source] is None:
        return []
    Path(source).parent.mkdir(exist_ok=True)
    WRITERS[source](Path(source))
    return ["--data.path", source]


@pytest.mark.parametrize("name", CONFIGS)
def test_the_config_trains_a_model(tsgen, name):
    config = yaml.safe_load((ROOT / name).read_text(encoding="utf-8"))
    if {"path", "class_path"} & set(config.get("data", {})):
        flags = data_flags(config["data"])
    else:
        flags = ["--data.window", 4, *data_flags({"path": "data/GOOG.csv"}), "--data.time", "Date"]
    if "model" not in config:
        flags += ["--model.network.width", 8, "--model.guard", "false"]
    if config.get("trainer", {}).get("accelerator") == "cuda":
        assert "accelerator: cuda" in tsgen("fit --print_config --config", ROOT / name).out
    tiny = "--trainer.max_steps 2 --trainer.limit_val_batches 0 --data.batch_size 4"
    cpu = "--trainer.accelerator cpu --trainer.devices 1"

    tsgen("fit --run run --config", ROOT / name, flags, tiny, cpu)
    expected = config.get("model", {}).get("class_path", "Diffusion")
    assert type(load("run/model.ckpt")).__name__ == expected


def test_the_commands_of_the_guide_to_generating_run(tsgen):
    guide = (ROOT.parent / "docs/generating.md").read_text(encoding="utf-8")
    for name, content in re.findall(r"`(\w+\.csv)`:\n\n```csv\n(.*?)```", guide, re.DOTALL):
        Path(name).write_text(content, encoding="utf-8")
    tiny = (
        "--trainer.max_steps 1 --trainer.limit_val_batches 0 --trainer.accelerator cpu "
        "--model.network.width 8 --model.guard false --model.sampler.steps 2"
    )
    for command in re.findall(r"^tsgen (\w+ .*)", guide, re.MULTILINE):
        if found := re.match(r"fit --config (\S+) (.*)", command):
            config = ROOT.parent / found[1]
            flags = data_flags(yaml.safe_load(config.read_text(encoding="utf-8"))["data"])
            tsgen("fit --config", config, found[2], flags, tiny)
        else:
            result = tsgen(command)
            assert pd.read_csv(command.split()[-1]).notna().all(axis=None)
    assert re.findall(r"^tsgen: warning.*", guide, re.MULTILINE) == result.err.splitlines()


def test_a_preset_takes_a_switch_under_the_name_of_a_list(tsgen):
    meteoswiss(Path("swiss"))
    tsgen(
        f"fit --config {ROOT}/paper/unconditional.yaml --data MeteoSwiss --data.position false",
        "--data.path swiss --run run --trainer.max_steps 1",
    )
    assert load("run/model.ckpt").spec.static == []
