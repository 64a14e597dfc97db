"""Nothing that one anonymous series has on its own may reach the report."""

import base64
import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest

from tsgen_lightning.report import figures
from tsgen_lightning.report.score import score

METRICS = ["totals", "extremes", "attributes", "lengths", "spells", "copies", "mdd", "tails"]


@pytest.fixture
def tables():
    from made_up import stays

    real, synthetic = (stays(seed, 60).drop(columns=["lactate", "age", "died"]) for seed in (0, 1))
    for table in (real, synthetic):
        table["rhythm"] = np.where(table["pulse"] > 85, "fast", "slow")
    planted = real[real["id"] == "0-0"].head(1).loc[[0] * 777]
    planted = planted.assign(
        id="MrX", time=range(777), weight=54321, ward="royal", rhythm="unheard"
    )
    planted["pulse"] = 98765 + np.random.default_rng(0).normal(0, 100, 777).round()
    return pd.concat([real, planted]), synthetic


def drawn_numbers(drawn):
    for figure in drawn.values():
        for panel in figure.axes:
            yield from map(abs, [*panel.get_xlim(), *panel.get_ylim()])


def test_a_planted_series_leaves_no_trace(tables, tmp_path, capsys, monkeypatch):
    kept, draw_all = {}, figures.draw_all
    monkeypatch.setattr(figures, "draw_all", lambda *a: kept.update(draw_all(*a)) or kept)
    summary = score(*tables, "time", "id", 8, tmp_path, metrics=METRICS, windows=150)
    assert summary["data"]["protected"]
    assert {"series", "durations", "lives", "samples", "distributions", "pca"} <= set(kept)
    assert "closest" not in kept
    assert max(drawn_numbers(kept)) < 500

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    pictures = [base64.b64decode(text).decode() for text in re.findall(r'base64,([^"]+)', page)]
    words = re.findall(r">([^<]+)</text>", "".join(pictures))
    text = " ".join(
        [re.sub(r'base64,[^"]+', "", page), *words, json.dumps(summary), capsys.readouterr().out]
    )
    assert "fast" in text
    assert not re.findall(r"MrX|royal|unheard|\b(?:9[89],?\d{3}|54,?321|777)\b", text)


def test_without_protection_the_planted_series_is_compared(tables):
    summary = score(*tables, "time", "id", metrics=["totals"], protect=False, quiet=True)
    assert summary["details"]["totals"]["parts"]["The mean of pulse"]["reference"] > 10_000


def test_a_notebook_shows_the_report_though_nothing_was_written(climate, tmp_path):
    real, synthetic = (climate(seed, 300)[["site", "time", "rain"]] for seed in (0, 1))
    summary = score(real, synthetic, "time", "site", metrics=["totals"], windows=20, quiet=True)
    shown = summary._repr_html_()
    assert shown.startswith("<iframe sandbox")
    assert "Is it realistic?" in shown
    assert "data:image/svg+xml" in shown
    assert not [*tmp_path.iterdir()]
    assert pickle.loads(pickle.dumps(summary)) == summary
