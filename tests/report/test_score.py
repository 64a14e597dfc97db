import json

import numpy as np
import pandas as pd
import pytest
import torch

from tsgen_lightning.errors import InputError
from tsgen_lightning.evaluation.pair import read_pair
from tsgen_lightning.evaluation.pairing import match
from tsgen_lightning.evaluation.sliding import SlidingWindows, places_of
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.metrics.places import as_places, share_rows
from tsgen_lightning.report.score import score

QUICK = {"metrics": ["mdd", "acd", "copies"], "report": False, "quiet": True}


def trial_of(real, synthetic):
    pair = read_pair(real, synthetic, Layout("time", "site"), None, [], {})
    return match(pair, 24, 500, seed=0).trial


def test_windows_bridge_short_gaps_but_not_long_ones_or_series():
    steps = np.array([0, 1, 3, 4, 50, 51, 52, 53, 0, 1, 2])
    windows = SlidingWindows(
        steps[:, None].astype(float), (np.arange(11) > 7).astype(int), steps, 4
    )
    assert windows.places.tolist() == [[0, 0], [0, 1], [0, 50]]
    np.testing.assert_array_equal(windows[torch.tensor([1])].flatten(), [1, np.nan, 3, 4])
    assert windows.find(as_places([0, 1], [50, 0])).tolist() == [2, -1]


def test_the_reference_has_the_same_size_and_its_halves_share_no_row(climate):
    trial = trial_of(climate(), climate(seed=1))
    assert len({part.values.shape for part in (trial.real, trial.generated, *trial.reference)}) == 1
    assert not share_rows(*map(places_of, trial.reference), 24).any()


def test_whole_synthetic_days_meet_real_days_of_the_same_site(climate):
    days = climate(seed=1).query("site == 'hill'").head(1440)
    days = days.assign(sample=np.arange(1440) // 24, time=np.tile(days["time"][:24], 60))
    trial = trial_of(climate(), days)
    for part in (trial.real, *trial.reference):
        assert set(part.series) == {1}
        assert set(part.start % 24) == {0}


def test_metrics_json_is_strict_json_with_numbers_on_top_and_says_what_was_skipped(
    climate, tmp_path, capsys
):
    real, synthetic = (climate(seed, hours=30).assign(level=1.0) for seed in (0, 1))
    summary = score(real, synthetic, "time", "site", output=tmp_path, judge_steps=1)
    assert summary == json.loads(
        (tmp_path / "metrics.json").read_text(), parse_constant=pytest.fail
    )
    assert all(isinstance(summary[name], float) for name in ("mdd", "acd", "copies"))
    assert "discriminative" not in summary
    assert "too few" in summary["skipped"]["discriminative"]
    assert summary["verdict"]["grade"] == "unknown"
    assert "Skipped discriminative" in capsys.readouterr().out
    assert (tmp_path / "report.html").exists()


def test_undated_output_with_sample_and_step_columns_is_accepted(climate, tmp_path):
    columns = ["temperature", "humidity"]
    climate()[columns].head(1500).to_csv(tmp_path / "real.csv", index=False)
    drawn = climate(seed=1)[columns].head(1440)
    drawn = drawn.assign(sample=drawn.index // 24, step=drawn.index % 24)
    drawn.to_csv(tmp_path / "drawn.csv", index=False)
    summary = score(tmp_path / "real.csv", tmp_path / "drawn.csv", **QUICK)
    assert summary["data"]["columns"] == columns
    assert summary["data"]["windows"] == 60
    assert summary["verdict"]["grade"] == "good"


def test_labels_are_matched_by_name_and_unshared_columns_are_noted(climate):
    real, synthetic = (climate(seed).assign(sky="clear") for seed in (0, 1))
    for table in (real, synthetic):
        table.loc[table["rain"] > 0, "sky"] = "wet"
    synthetic.loc[0, "sky"] = "ash"
    summary = score(real, synthetic.drop(columns=["rain", "time"]), "time", "site", **QUICK)
    assert summary["details"]["mdd"]["parts"]["sky"]["value"] < 0.1
    notes = " ".join(summary["data"]["notes"])
    assert "'rain' (only in the real table)" in notes
    assert "no time column" in notes


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t[["site", "time"]].assign(other=1.0), {}, "share no column"),
        (lambda t: t.head(26), {}, "has 3 windows of 24 steps"),
        (lambda t: t.assign(rain="wet"), {}, "rain"),
        (lambda t: t, {"window": 1}, "at least 2"),
        (lambda t: t, {"metrics": ["fid"]}, "'fid'; choose from"),
        (lambda t: t, {"circular": {"wind": 360}}, "wind"),
    ],
)
def test_what_cannot_be_compared_is_refused_and_leaves_no_files(
    climate, tmp_path, change, options, message
):
    with pytest.raises(InputError, match=message):
        score(climate(), change(climate(1)), "time", "site", output=tmp_path / "out", **options)
    assert not [*tmp_path.iterdir()]


def test_an_output_that_is_a_file_is_refused_before_anything_is_read(tmp_path):
    (tmp_path / "data.csv").write_text("kept")
    with pytest.raises(InputError, match="is a file"):
        score(pd.DataFrame(), pd.DataFrame(), output=tmp_path / "data.csv")
    assert (tmp_path / "data.csv").read_text() == "kept"


def test_a_short_undated_series_is_compared_with_all_of_the_real_one():
    real = pd.DataFrame({"x": np.arange(2000.0)})
    pair = read_pair(real, real.head(400), Layout(), None, [], {})
    assert match(pair, 24, 500, seed=0).trial.real.start.max() > 1500
