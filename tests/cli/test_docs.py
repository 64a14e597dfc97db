"""The examples of the manual run as they are written, at a smaller size."""

import re
from pathlib import Path

import pandas as pd
import pytest
import torch

ROOT = Path(__file__).parents[2]
SMALLER = {
    "8760": "60",
    "max_steps=3000": "max_steps=2",
    'Evaluation("runs/mine")': 'Evaluation("runs/mine", judge_steps=2, report=False)',
    'score(real_frame, synthetic_frame, time="time"': (
        'score(real_frame, synthetic_frame, judge_steps=2, time="time"'
    ),
}
QUICK = {
    "fit": "--trainer.max_steps 2 --trainer.limit_val_batches 0 --model.network.width 8",
    "test": "--evaluation.judge_steps 2 --evaluation.report false",
    "score": "--judge_steps 2",
}


def blocks(language, *pages):
    text = "".join((ROOT / page).read_text(encoding="utf-8") for page in pages)
    for written, smaller in SMALLER.items():
        text = text.replace(written, smaller)
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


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
