"""Is it useful, and is it safe to share."""

import numpy as np
import pandas as pd
import pytest

from tsgen_lightning.errors import InputError
from tsgen_lightning.report.score import score

PRIVACY = ["series_copies", "closer_to_train", "membership"]
NAMING = ["real_ids", "real_attributes", "rare_labels"]


@pytest.fixture
def stays():
    from made_up import stays

    return stays


@pytest.fixture
def judged(stays):
    def run(synthetic, metrics, real=None, **options):
        real = stays(0) if real is None else real
        return score(real, synthetic, "time", "id", metrics=metrics, quiet=True, **options)

    return run


def findings(summary):
    return {finding["score"]: finding["text"] for finding in summary["verdict"]["findings"]}


def answer(summary, question):
    return summary["verdict"]["answers"][question]


def test_training_series_with_a_little_noise_are_copies(judged, stays):
    table = stays(0).assign(id=lambda t: "new" + t["id"])
    table["pulse"] += np.random.default_rng(0).normal(0, 1, len(table))
    summary = judged(table, PRIVACY + NAMING, holdout=stays(2))
    assert summary["verdict"]["grade"] == "copies"
    assert set(findings(summary)) == {*PRIVACY, "real_attributes"}
    assert min(summary[name] for name in PRIVACY) > 0.95
    assert answer(summary, "safe")["answer"] == "no"


def test_a_few_copies_among_fresh_series_are_found_without_a_holdout(judged, stays):
    table = pd.concat([stays(1), stays(0).query("id < '0-11'").assign(id=lambda t: "x" + t["id"])])
    assert "are copies of real ones" in findings(judged(table, PRIVACY))["series_copies"]


def test_fresh_series_leak_nothing_and_the_limits_are_stated(judged, stays):
    summary = judged(stays(1), PRIVACY + NAMING, holdout=stays(2, 100))
    assert summary["reference"]["closer_to_train"] == 0.75
    assert summary["closer_to_train"] == pytest.approx(0.75, abs=0.1)
    assert summary["membership"] == pytest.approx(0.5, abs=0.1)
    assert answer(summary, "safe")["answer"] == "no leak found"
    assert "no guarantee" in answer(summary, "safe")["text"]


@pytest.mark.parametrize(("held_out", "words"), [(0, "give --holdout"), (8, "only a gross leak")])
def test_without_enough_held_out_series_nothing_is_cleared(judged, stays, held_out, words):
    safe = answer(
        judged(stays(1), PRIVACY, holdout=stays(2, held_out) if held_out else None), "safe"
    )
    assert safe["answer"] == "unknown"
    assert words in safe["text"]


def test_real_ids_and_rare_labels_are_named_but_running_numbers_are_not(judged, stays):
    def numbered(table, factor):
        return table.assign(id=factor * table["id"].str[2:].astype(int))

    real, synthetic = stays(0), stays(1)
    assert judged(numbered(synthetic, 1), NAMING, numbered(real, 1))["real_ids"] == 0
    for table, name in ((real, "0-7"), (synthetic, "1-9")):
        table.loc[table["id"] == name, "ward"] = "royal"
    summary = judged(numbered(synthetic, 7), NAMING, numbered(real, 7))
    assert "100% of generated series carry the id" in findings(summary)["real_ids"]
    assert "1 of ward" in findings(summary)["rare_labels"]
    assert "royal" not in str(summary)


def test_a_label_that_the_series_no_longer_explain_is_useless(judged, stays):
    kept = judged(stays(1), ["blanks"], label="Died", holdout=stays(2))
    assert kept["usefulness"] == pytest.approx(kept["reference"]["usefulness"], abs=0.04)
    assert answer(kept, "useful")["answer"] == "yes"
    lost = judged(stays(1).assign(died=lambda t: t["age"] % 2), ["blanks"], label="died")
    assert lost["usefulness"] < 0.7 < 0.85 < lost["reference"]["usefulness"]
    assert (lost["verdict"]["grade"], answer(lost, "useful")["answer"]) == ("poor", "no")


def test_a_label_must_be_an_attribute(judged, stays):
    with pytest.raises(InputError, match=r"label is 'pulse'.*'age'"):
        judged(stays(1), ["blanks"], label="pulse")
