"""Every config of the paper through the command line, and the page that is made from the runs."""

import importlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tsgen_lightning import checkpoint
from tsgen_lightning.cli import main

ROOT = Path(__file__).parents[1]
CONFIGS = ROOT / "configs" / "paper"
STEPS = 5


def write_open_data(path, station, times):
    random = np.random.default_rng(len(times) + ord(station[0]))
    cycles = np.sin(times.hour / 24 * 2 * np.pi) - np.cos(times.day_of_year / 365 * 2 * np.pi)
    pd.DataFrame(
        {
            "station_abbr": station,
            "reference_timestamp": times.strftime("%d.%m.%Y %H:%M"),
            "tre200h0": (10 + 5 * cycles + random.normal(size=len(times))).to_numpy().round(1),
        }
    ).to_csv(path, sep=";", index=False)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, root = tmp_path_factory.mktemp("swiss"), tmp_path_factory.mktemp("runs")
    positions = [
        "station_abbr;station_height_masl;"
        "station_coordinates_wgs84_lat;station_coordinates_wgs84_lon"
    ]
    for number, station in enumerate(["AAA", "BBB", "CCC", "DDD"]):
        hours = pd.date_range("2021-01-01", periods=24 * 30, freq="h")
        write_open_data(folder / f"ogd-smn_{station}_h_recent.csv", station, hours)
        positions.append(f"{station};{300 * number};46.{number};7.{number**2}")
    (folder / "ogd-smn_meta_stations.csv").write_text("\n".join(positions))
    write_open_data(folder / "daily.csv", "BAS", pd.date_range("1975-01-01", "2020-12-31"))

    swiss = ["--data.path", folder, "--data.values", "[temperature]", "--data.test_windows", 40]
    sine = ["--data", "Sine", "--data.windows", 60, "--data.features", 2]
    daily = ["--data.path", folder / "daily.csv", "--data.calendar", "[day_of_year]"]
    timegan = ["--config", CONFIGS / "timegan.yaml"]
    for name, config, options, metrics in [
        ("timegan_sine", "unconditional", sine + timegan, "[discriminative,mdd]"),
        ("timegan_days", "days", swiss + timegan, None),
        ("default_statistics", "statistics", swiss, "[statistics]"),
        ("default_days", "days", swiss, "[cps,mae,crps,spread]"),
        ("default_stations_swiss", "stations", swiss, "[mae]"),
        ("default_conditioned", "conditioned", swiss, None),
        ("default_future_basel", "future", daily, None),
        ("default_bundled", "../weather", [], None),
    ]:
        run = ["--run", root / name, "--trainer.accelerator", "cpu"]
        budget = ["--trainer.max_steps", STEPS, "--trainer.limit_val_batches", 0]
        command = ["fit", "--config", CONFIGS / f"{config}.yaml", *options, *budget, *run]
        main(list(map(str, command)))
        if metrics:
            quick = ["--evaluation.judge_steps", 3, "--evaluation.report", name == "timegan_sine"]
            main(list(map(str, ["test", *run, "--evaluation.metrics", metrics, *quick])))
    return root


@pytest.fixture
def paper(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("paper")


@pytest.fixture
def page(tmp_path):
    return Path(shutil.copy(ROOT / "docs" / "paper.md", tmp_path))


@pytest.fixture
def empty(tmp_path_factory):
    return tmp_path_factory.mktemp("empty")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def regions(page):
    found = re.findall(r"<!-- begin (\w+) -->(.*?)<!-- end", page.read_text("utf-8"), re.DOTALL)
    return dict(found)


def test_each_config_gives_the_conditions_of_its_experiment(runs):
    def conditions(name):
        spec = checkpoint.load(runs / name / "model.ckpt").spec
        return [column.name for column in spec.static], spec.calendar, spec.statistics, spec.trend

    place = (["longitude", "latitude", "altitude"], ["hour", "day_of_year"], [], False)
    for name in ("days", "stations_swiss", "conditioned", "bundled"):
        assert conditions(f"default_{name}") == place
    five = ["mean", "std", "min", "max", "median"]
    assert conditions("default_statistics") == ([], ["hour"], five, False)
    assert conditions("default_future_basel") == ([], ["day_of_year"], [], True)
    assert conditions("timegan_sine") == ([], [], [], False)


def test_the_page_shows_the_runs_and_is_rebuilt_from_what_is_kept_of_them(
    runs, paper, page, empty, monkeypatch
):
    monkeypatch.setattr(paper.figures, "SAMPLES", 2)
    monkeypatch.setattr(paper.figures, "LAST_YEAR", 2020)
    paper.main(["--page", str(page), "--runs", str(runs), "--results", str(empty), "--keep"])
    shown = regions(page)
    score = json.loads((runs / "timegan_sine" / "metrics.json").read_text())["discriminative"]
    assert f"| Sine | TimeGAN | {STEPS} | {score:.3f} ± " in shown["unconditional"]
    assert "| Sine | TSDiff | not run | not run |" in shown["unconditional"]
    assert re.search(rf"\| Default \| {STEPS} \| [\d.]+% ", shown["statistics"])
    assert re.search(r"\| altitude \| 41.56 ± 37.32 \| not run \| \d", shown["cps"])
    assert re.search(
        rf"Basel \| {STEPS} \| 1981 to 2010 \| 2011 to 2020 \| (9.9|10.0)", shown["future"]
    )
    assert "| Fresno | not run |" in shown["future"]
    pictures = re.findall(r"\]\((paper/.*)\)", page.read_text("utf-8"))
    assert len(pictures) == 3
    assert all((page.parent / picture).read_bytes().startswith(b"\x89PNG") for picture in pictures)

    page.write_text(paper.REGION.sub(r"\1\3", text := page.read_text("utf-8")), "utf-8")
    paper.rewrite(page, paper.Runs(empty / "absent", empty))
    assert page.read_text("utf-8") == text


def test_without_run_folders_the_committed_results_give_the_committed_page(paper, page, empty):
    pictures = shutil.copytree(ROOT / "docs" / "paper", page.parent / "paper")
    page.write_text(paper.REGION.sub(r"\1\3", page.read_text("utf-8")), "utf-8")
    paper.main(["--page", str(page), "--runs", str(empty)])
    assert page.read_text("utf-8") == (ROOT / "docs" / "paper.md").read_text("utf-8")
    assert contents(pictures) == contents(ROOT / "docs" / "paper")


def test_a_run_folder_replaces_its_own_figures_and_no_others(runs, paper, page, empty):
    pictures = shutil.copytree(ROOT / "docs" / "paper", page.parent / "paper")
    shutil.copytree(runs / "timegan_sine", empty / "timegan_sine")
    before = set(page.read_text("utf-8").splitlines())
    paper.main(["--page", str(page), "--runs", str(empty)])
    new = [line for line in page.read_text("utf-8").splitlines() if line not in before]
    sources = regions(page)["sources"].splitlines()
    source = next(row for row in sources if "`timegan_sine`" in row or "The others" in row)
    assert "Read from the run folder" in source
    (row,) = (line for line in new if line.startswith(("| Sine", "| Stocks", "| Energy")))
    assert re.match(rf"\| Sine \| TimeGAN \| {STEPS} \| [\d. ±]+ \| not run \|", row)
    assert contents(pictures) == contents(ROOT / "docs" / "paper")


def test_without_runs_or_results_every_region_says_so_and_the_prose_stays(paper, page, empty):
    prose = paper.REGION.sub("", page.read_text("utf-8"))
    paper.rewrite(page, paper.Runs(empty, empty))
    assert set(regions(page)) == {*paper.TABLES, *paper.FIGURES}
    assert all("not run" in text for text in regions(page).values())
    assert paper.REGION.sub("", page.read_text("utf-8")) == prose


def test_a_misspelt_folder_leaves_the_page_alone(paper, page, tmp_path):
    before = page.read_bytes()
    with pytest.raises(SystemExit, match="does not exist"):
        paper.main(["--page", str(page), "--runs", str(tmp_path / "absent")])
    assert page.read_bytes() == before


def test_the_page_says_where_tsdiff_does_not_beat_timegan(paper, tmp_path):
    scores = {"tsdiff_sine": 0.1, "timegan_sine": 0.2, "tsdiff_stocks": 0.4, "timegan_stocks": 0.3}
    for name, value in scores.items():
        (tmp_path / name).mkdir()
        details = {"details": {"discriminative": {"value": value}}}
        (tmp_path / name / "metrics.json").write_text(json.dumps(details))
    assert paper.tables.ranking(paper.Runs(tmp_path, tmp_path)).splitlines()[0] == (
        "- By DS: TSDiff **does not win** on Stocks; not run on Energy, MeteoSwiss; "
        "TSDiff wins on Sine."
    )
