import json
import os
import signal
from pathlib import Path

import pandas as pd
import pytest

from tsgen_lightning import load
from tsgen_lightning.generation.plan import Plan

QUICK = "--evaluation.metrics mdd,crps --evaluation.report false"


@pytest.fixture
def generate(trained, files):
    return ["generate", "--ckpt_path", trained, "--conditions", files / "site.csv"]


def scores(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def test_generate_and_fill_write_what_python_returns(tsgen, generate, trained, files):
    model = load(trained)
    tsgen(generate, "--start 2030-01-01 --end 2030-01-02 --samples 3 --seed 4 --output a.parquet")
    tsgen(
        "fill --run trained --horizon 3 --samples 2 --output b.parquet --input", files / "gaps.csv"
    )

    expected = {
        "a.parquet": model.generate(files / "site.csv", "2030-01-01", 48, samples=3, seed=4),
        "b.parquet": model.fill(files / "gaps.csv", horizon=3, samples=2),
    }
    for name, table in expected.items():
        pd.testing.assert_frame_equal(pd.read_parquet(name).astype(table.dtypes), table)


def test_options_come_from_yaml_and_later_flags_win(tsgen, trained, files):
    Path("job.yaml").write_text(
        f"ckpt_path: {trained}\nconditions: {files / 'site.csv'}\n"
        "start: 2030-05-01\nlength: 5\nsamples: 9\noutput: out.csv\n"
    )
    tsgen("generate --config job.yaml --samples 2")
    table = pd.read_csv("out.csv", parse_dates=["time"])
    assert (len(table), table.time[0]) == (10, pd.Timestamp("2030-05-01"))


def test_test_needs_only_the_checkpoint_and_generate_not_even_the_data(
    tsgen, fit, files, monkeypatch
):
    table = Path("hourly.csv").absolute()
    table.write_bytes((files / "hourly.csv").read_bytes())
    tsgen(fit, "--data.path hourly.csv --trainer.max_steps 2 --run run", QUICK)
    Path("run/config.yaml").rename("fit.yaml")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")

    assert tsgen("test --ckpt_path ../run/model.ckpt").err == ""
    alone = scores("../run")
    assert {"mdd", "crps"} <= set(alone)
    assert "acd" not in alone
    # The saved config has `ckpt_path: null`, which must not lead to scoring random weights.
    tsgen("test --ckpt_path ../run/model.ckpt --config ../fit.yaml --evaluation.output again")
    assert scores("again")["crps"] == alone["crps"]

    table.unlink()
    tsgen("generate --run ../run --output out.csv --conditions", files / "site.csv")
    assert tsgen("test --run ../run", ok=False).refuses("hourly.csv")


@pytest.mark.parametrize(
    "flags", ["--data.test_windows 5", "--model.sampler.steps 1", "--seed_everything 1"]
)
def test_flags_beat_the_options_in_the_checkpoint(tsgen, trained, flags):
    tsgen("test --run trained", QUICK)
    tsgen("test --run trained --evaluation.output other", QUICK, flags)
    assert scores("other")["crps"] != scores("trained")["crps"]


def test_scoring_on_other_data_warns_in_one_line(tsgen, trained, files):
    pd.read_csv(files / "hourly.csv").iloc[:-1].to_csv("other.csv", index=False)
    result = tsgen("validate --run trained --data.path other.csv")
    assert result.err.startswith("tsgen: warning: The data differs")
    assert result.err.count("\n") == 1


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--model.network.width 16", ["do not fit", "width was 8 and is now 16"]),
        ("--model TimeGAN", ["holds a Diffusion"]),
        ("--samples 0", ["samples"]),
        ("--conditions absent.csv", ["absent.csv"]),
        ("--output out.txt", ["out.txt", ".csv"]),
    ],
)
def test_a_bad_request_leaves_the_previous_output(tsgen, generate, flags, words):
    Path("out.csv").write_text("earlier")
    assert tsgen(generate, "--output out.csv", flags, ok=False).refuses(*words)
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.parametrize(
    "command",
    [
        "generate --conditions in/gaps.csv",
        "generate --conditions link.csv",
        "fill --input in/gaps.csv",
        "fill --input in/*.csv",
        "fill --input in",
    ],
)
def test_an_output_may_not_replace_an_input(tsgen, trained, files, command):
    Path("in").mkdir()
    content = (files / "gaps.csv").read_bytes()
    Path("in/gaps.csv").write_bytes(content)
    Path("link.csv").symlink_to("in/gaps.csv")
    result = tsgen(command, "--run trained --output in/../in/gaps.csv", ok=False)
    assert result.refuses("would overwrite")
    assert Path("in/gaps.csv").read_bytes() == content


def test_an_output_may_not_replace_the_training_data(tsgen, generate, files):
    assert tsgen(generate, "--output", files / "hourly.csv", ok=False).refuses("training data")


def test_a_signal_while_writing_leaves_no_file(tsgen, generate, monkeypatch):
    frames = Plan.frames

    def interrupted(*arguments):
        yield from frames(*arguments)
        os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(Plan, "frames", interrupted)
    assert tsgen(generate, "--output out/table.csv", ok=False).refuses("SIGTERM")
    assert list(Path("out").iterdir()) == []


def test_score_takes_the_functions_arguments(tsgen, files):
    table = files / "hourly.csv"
    options = "--time time --id station --window 8 --metrics mdd,copies --report false"
    tsgen("score --real", table, "--synthetic", table, options, "--output scored")
    assert scores("scored")["copies"] > 0.5


def test_generate_runs_as_a_module_without_the_libraries_for_scoring(python, generate):
    result = python("-X importtime -m tsgen_lightning", generate, "--output out.csv")
    assert (result.status, result.out) == (0, "Wrote 8 rows to out.csv.\n")
    lines = result.err.splitlines()
    assert all(line.startswith("import time:") for line in lines)
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert not imported & {"sklearn", "pooch", "openpyxl", "tensorboard", "tsgen_lightning.report"}
