"""Generators with a known fault must be caught, and the fault named."""

import numpy as np
import pandas as pd
import pytest

from tsgen_lightning.evaluation.catalogue import choose
from tsgen_lightning.report.score import score

VALUES = ["temperature", "humidity", "rain"]
TRAINED = ("discriminative", "tree", "predictive", "cps")


@pytest.fixture
def judged(climate):
    def run(synthetic, trained=False):
        names = [name for name in choose(None) if trained or name not in TRAINED]
        options = {"metrics": names, "windows": 800, "judge_steps": 25, "quiet": True}
        return score(climate(), synthetic, "time", "site", 12, **options)

    return run


def findings(summary):
    return {finding["problem"]: finding["text"] for finding in summary["verdict"]["findings"]}


def test_a_fresh_sample_scores_near_its_reference(judged, climate):
    summary = judged(climate(seed=1), trained=True)
    assert summary["verdict"]["grade"] == "good"
    assert summary["copies"] < 0.01
    for name in (*TRAINED, "mdd", "acd", "correlation", "zeros", "nearest", "diversity"):
        assert summary[name] == pytest.approx(summary["reference"][name], rel=0.2, abs=0.06), name
    assert summary["tails"] < 0.3


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_replay_is_called_a_copy(judged, climate, noise):
    replay = climate()
    replay["time"] += pd.Timedelta(days=7)
    jitter = np.random.default_rng(0).normal(size=(len(replay), 3))
    replay[VALUES] += noise * replay[VALUES].std().to_numpy() * jitter
    summary = judged(replay)
    assert summary["verdict"]["grade"] == "copies"
    assert summary["copies"] > 0.95
    assert summary["nearest"] < summary["reference"]["nearest"] / 4


def test_shuffled_time_is_named(judged, climate):
    table = climate(seed=1)
    order = np.argsort(table.index // 48 + np.random.default_rng(0).random(len(table)))
    table[VALUES] = table[VALUES].to_numpy()[order]
    summary = judged(table)
    assert summary["verdict"]["grade"] == "poor"
    assert "temperature" in findings(summary)["time order"]


def test_a_collapsed_model_is_named(judged, climate):
    table = climate(seed=1)
    table[VALUES] = table.groupby(["site", table["time"].dt.hour])[VALUES].transform("first")
    summary = judged(table)
    assert summary["verdict"]["grade"] == "poor"
    assert "collapsed" in findings(summary)["collapse"]


def test_an_ignored_condition_is_named(judged, climate):
    table = climate(seed=1)
    table["site"] = table["site"].map({"coast": "hill", "hill": "peak", "peak": "coast"})
    summary = judged(table)
    assert summary["verdict"]["grade"] == "poor"
    assert "follow site as" in findings(summary)["conditions"]


def test_an_ignored_clock_is_named(judged, climate):
    table = climate(seed=1)
    table["time"] += pd.Timedelta(hours=9)
    assert "hour of day" in findings(judged(table))["conditions"]


def test_the_one_bad_column_is_the_weakest(judged, climate):
    table = climate(seed=1)
    table["rain"] += 0.1
    summary = judged(table)
    assert summary["verdict"]["summary"].endswith("Weakest columns: rain.")
    assert "rain" in findings(summary)["zeros"]


def test_samples_are_scored_as_an_ensemble_and_identical_ones_are_overconfident(judged, climate):
    def samples(*seeds):
        return pd.concat(climate(seed).assign(sample=at) for at, seed in enumerate(seeds))

    honest = judged(samples(1, 2, 3))
    assert honest["data"]["draws"] == 3
    assert honest["spread"] == pytest.approx(1, abs=0.1)
    assert honest["crps"] < honest["reference"]["crps"]
    assert honest["verdict"]["grade"] == "good"
    assert "overconfidence" in findings(judged(samples(1, 1, 1)))


def test_a_few_scores_can_condemn_but_never_approve(climate):
    def grade(shift):
        samples = pd.concat(climate(seed).assign(sample=seed) for seed in (1, 2))
        samples["temperature"] += shift
        summary = score(climate(), samples, "time", "site", metrics=["crps"], quiet=True)
        return summary["verdict"]["grade"]

    assert grade(0) == "partial"
    assert grade(50) == "poor"


def test_a_column_too_sparse_to_check_for_copies_says_so(climate):
    rare = climate().assign(rain=lambda table: table["rain"].where(table.index % 10 == 0, 0))
    summary = score(rare, rare, "time", "site", values=["rain"], metrics=["copies"], quiet=True)
    assert "vary enough to be checked" in summary["verdict"]["summary"]


@pytest.mark.parametrize(("windows", "grade"), [(10, "unknown"), (30, "good")])
def test_a_handful_of_windows_cannot_approve(climate, windows, grade):
    options = {"metrics": ["copies", "mdd", "acd"], "windows": windows, "quiet": True}
    verdict = score(climate(), climate(1), "time", "site", **options)["verdict"]
    assert verdict["grade"] == grade
    assert ("only large faults" in verdict["summary"]) == (grade == "good")
