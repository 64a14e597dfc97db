"""The examples of the manual run as they are written, at a smaller size."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from tsgen_lightning import load

ROOT = Path(__file__).parents[2]
SMALLER = {
    "8760": "60",
    "own_metrics=[": "judge_steps=2, own_metrics=[",
    "max_steps=3000": "max_steps=2",
    'Evaluation("runs/mine")': 'Evaluation("runs/mine", judge_steps=2, report=False)',
    'score(real_frame, synthetic_frame, time="time"': (
        'score(real_frame, synthetic_frame, judge_steps=2, time="time"'
    ),
}
QUICK = {
    "fit": "--trainer.max_steps 2 --trainer.limit_val_batches 0 --model.network.width 8 "
    "--model.sampler.steps 2",
    "test": "--evaluation.judge_steps 2 --evaluation.report false",
    "score": "--judge_steps 2",
}
QUICK["synthesize"] = f"{QUICK['fit']} {QUICK['test']}"


def listed(language, *pages):
    text = "".join((ROOT / page).read_text(encoding="utf-8") for page in pages)
    for written, smaller in SMALLER.items():
        text = text.replace(written, smaller)
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def blocks(language, *pages):
    return "".join(listed(language, *pages))


@pytest.fixture
def gaps(weather, stations):
    table = weather[:100].merge(stations)
    return table.assign(temperature=table.temperature.mask(table.index % 9 == 4))


@pytest.mark.parametrize("pages", [["README.md"], ["docs/cli.md", "docs/metrics.md"]])
def test_the_commands_run(tsgen, weather, stations, gaps, pages):
    tables = {"hourly": weather, "stations": stations, "sites": stations[:1], "gaps": gaps}
    tables |= {"real": weather[:960], "other": weather[960:1920], "other_tool": weather[-960:]}
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    script = blocks("bash", *pages).replace("\\\n", "").replace("'", "")
    for verb, options in re.findall(r"^tsgen (\w+) (.*)", script, re.MULTILINE):
        tsgen(verb, options, QUICK.get(verb, ""))
    assert len(pd.read_csv("weather.csv")) == 30 * 60
    assert pd.read_csv("filled.csv").temperature.notna().all()
    assert Path("runs/mine/metrics.json").exists()


def test_the_python_examples_run(tmp_path, monkeypatch, weather, stations, gaps):
    monkeypatch.chdir(tmp_path)
    names = {"frame": weather, "stations": stations, "sites": stations[:1], "gaps": gaps}
    names |= {"real_frame": weather[:960], "synthetic_frame": weather[960:1920]}
    names |= {"real": torch.randn(200, 12, 2), "generated": torch.randn(200, 12, 2)}
    exec(blocks("python", "docs/cli.md", "docs/metrics.md"), names)
    assert len(names["year"]) == 30 * 60
    assert len(names["filled"]) == 20 * 148
    assert names["summary"]["mdd"] > 0


def test_the_examples_of_stand_ins_run(tsgen):
    random = np.random.default_rng(0)
    stays = pd.DataFrame({"patient": np.arange(40).repeat(12), "pulse": random.normal(size=480)})
    stays["time"] = np.tile(pd.date_range("2030", periods=12, freq="h"), 40)
    stays["ward"] = np.where(stays.patient % 2, "surgical", "medical")
    stays["age"] = 50 + stays.patient
    stays.to_csv("stays.csv", index=False)
    stays.sample(300, replace=True, random_state=0).to_csv("orders.csv", index=False)
    page = "docs/stand-ins.md"
    Path("wards.csv").write_text(blocks("csv", page))
    for verb, options in re.findall(r"^tsgen (\w+) (.*)", blocks("bash", page), re.MULTILINE):
        tsgen(verb, options, QUICK.get(verb, ""))
    assert pd.read_csv("examples.csv").patient.nunique() == 100
    assert pd.read_csv("new_orders.csv").patient.nunique() == stays.patient.nunique()

    names = {"stays": stays}
    exec(blocks("python", page).replace("run=", "max_steps=2, metrics=['mdd'], run="), names)
    assert list(names["stand_in"]) == list(stays)


@pytest.fixture
def mine(tmp_path, monkeypatch):
    Path("mine.py").write_text(listed("python", "docs/extending.md")[0])
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.usefixtures("mine")
def test_own_classes_work_from_yaml(tsgen, weather):
    tables = {"hourly": weather, "real": weather[:960], "other": weather[960:1920]}
    for name, table in (tables | {"month": weather[-700:].drop(columns="station")}).items():
        table.to_csv(f"{name}.csv", index=False)
    Path("mine.yaml").write_text(blocks("yaml", "docs/extending.md"))
    quick = QUICK | {"fit": "--trainer.max_steps 2 --trainer.limit_val_batches 0"}
    commands = re.findall(r"^tsgen (\w+) (.*)", blocks("bash", "docs/extending.md"), re.MULTILINE)
    printed = {verb: tsgen(verb, options, quick[verb]).out for verb, options in commands}
    assert "peak_gap" in printed["score"]
    scores = json.loads(Path("runs/own/metrics.json").read_text())
    assert scores["peak_gap"] > 0
    assert scores["reference"]["peak_gap"] > 0
    first, tuned = (load(f"runs/{name}/model.ckpt").network.module for name in ("own", "tuned"))
    assert torch.allclose(first.lstm.weight_hh_l0, tuned.lstm.weight_hh_l0, atol=0.01)
    tsgen("generate --run runs/tuned --imports mine --length 100 --output out.csv")
    assert pd.read_csv("out.csv").temperature.mean() < 3  # the new station is the highest


@pytest.mark.usefixtures("mine")
def test_own_classes_work_from_python_without_a_warning(weather):
    windows = np.random.default_rng(0).normal(size=(2, 200, 12, 2))
    names = {"frame": weather, "month": weather[-700:].drop(columns="station")}
    names |= {"real_windows": windows[0], "other_windows": windows[1] + 5}
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("default")
        exec("".join(listed("python", "docs/extending.md")[1:]), names)
    assert [str(warning.message) for warning in seen] == []
    assert names["summary"]["peak_gap"] == pytest.approx(5, abs=0.2)
    assert len(load(names["best"].best_model_path).generate()) == 48
    assert len(names["tuned"].generate()) == 48


def test_the_files_that_the_manual_names_exist():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")):
        text = page.read_text(encoding="utf-8")
        links = [page.parent / name for name in re.findall(r"\]\((?!http)([^)#]+)", text)]
        paths = [ROOT / name for name in re.findall(r"`((?:tsgen_lightning|tests)/[^`]+)`", text)]
        assert [path for path in links + paths if not path.exists()] == []
