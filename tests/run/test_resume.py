import os
import signal
from pathlib import Path

import pandas as pd
import pytest
import torch

from tsgen_lightning import load

RUN = "--trainer.max_steps 30 --run run"


def signalled(step, name="SIGTERM"):
    return (
        "--trainer.callbacks+ probes.SignalAt "
        f"--trainer.callbacks.step {step} --trainer.callbacks.name {name}"
    )


def assert_same_model(first, second):
    weights = (load(Path(run, "model.ckpt")).state_dict() for run in (first, second))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize("model", ["Diffusion", "TimeGAN"])
def test_an_interrupted_fit_ends_exactly_like_an_uninterrupted_one(tsgen, fits, files, model):
    fit = [*fits[model], "--trainer.max_steps", 215, "--trainer.val_check_interval", 70]
    tsgen(fit, "--run whole")
    # In each of TimeGAN's phases, just before a validation, and on the last batch of an epoch.
    stops = [(10, "SIGTERM", 11), (69, "SIGINT", 70), (100, "SIGUSR1", 101), (199, "SIGTERM", 201)]
    for step, name, saved in stops:
        result = tsgen(fit, "--run parts", signalled(step, name), ok=False)
        assert result.status == 128 + signal.Signals[name]
        assert result.refuses(name, f"step {saved}", "same command")
        assert not Path("parts/model.ckpt").exists()
    result = tsgen(fit, "--run parts --trainer.callbacks+ probes.Witness")

    assert "Resuming parts/last.ckpt from step 201" in result.out
    assert torch.load("parts/witness-0.pt")["validations"] == [210, 215]
    assert_same_model("whole", "parts")
    for run in ("whole", "parts"):
        tsgen(f"generate --run {run} --output {run}.csv --conditions", files / "site.csv")
    assert Path("parts.csv").read_text() == Path("whole.csv").read_text()


def test_a_crash_loses_only_the_steps_since_the_last_timed_save(tsgen, fit):
    crash = "--trainer.callbacks+ probes.CrashAt --trainer.callbacks.step 4"
    with pytest.raises(RuntimeError, match="crash"):
        tsgen(fit, RUN, "--save_every 1e-9", crash)
    draft = Path("run/.last.ckpt.0123abcd.part")
    draft.write_bytes(b"half a checkpoint")

    assert "from step 4" in tsgen(fit, RUN).out
    assert not draft.exists()
    tsgen(fit, RUN, "--run whole")
    assert_same_model("whole", "run")


@pytest.mark.parametrize(
    ("flags", "difference"),
    [
        ("--data.window 6", "data.window was 8 and is now 6"),
        ("--model.network.depth 2", "model.network.depth was 1 and is now 2"),
        ("--seed_everything 1", "seed_everything was 0 and is now 1"),
        ("--trainer.max_steps 31", "trainer.max_steps was 30 and is now 31"),
        ("--data.path edited.csv", "edited.csv has changed"),
    ],
)
def test_resuming_something_else_is_refused_by_name(tsgen, fit, files, flags, difference):
    table = pd.read_csv(files / "hourly.csv")
    table.loc[100, "temperature"] += 0.1
    table.to_csv("edited.csv", index=False)
    tsgen(fit, RUN, signalled(1), ok=False)
    before = [Path("run", name).read_bytes() for name in ("last.ckpt", "config.yaml")]

    assert tsgen(fit, RUN, flags, ok=False).refuses(difference)
    assert [Path("run", name).read_bytes() for name in ("last.ckpt", "config.yaml")] == before


def test_using_an_unfinished_model_warns(tsgen, fit):
    tsgen(fit, RUN, signalled(1), ok=False)
    assert "step 2 of an unfinished run" in tsgen("validate --ckpt_path run/last.ckpt").err


def test_a_run_resumes_with_its_data_moved_and_in_another_folder(tsgen, fit, files):
    tsgen(fit, RUN, signalled(25), ok=False)
    Path("moved.csv").write_bytes((files / "hourly.csv").read_bytes())
    result = tsgen(fit, RUN, "--data.path moved.csv --ckpt_path run/last.ckpt --run elsewhere")
    assert "from step 26" in result.out


@pytest.mark.parametrize(
    ("name", "folder", "calls"),
    [("SIGUSR1", "--run run", "requeue 40_2\n"), ("SIGTERM", "--run run", ""), ("SIGUSR1", "", "")],
)
def test_slurms_warning_requeues_a_job_that_can_resume(
    tsgen, fit, monkeypatch, name, folder, calls
):
    Path("calls").touch()
    Path("scontrol").write_text('#!/bin/sh\ntest -f run/last.ckpt && echo "$@" >> calls\n')
    Path("scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    job = {"JOB_ID": 41, "ARRAY_JOB_ID": 40, "ARRAY_TASK_ID": 2, "NTASKS": 1, "NNODES": 1}
    for variable, value in (job | dict.fromkeys(["PROCID", "LOCALID", "NODEID"], 0)).items():
        monkeypatch.setenv(f"SLURM_{variable}", str(value))

    assert tsgen(fit, "--trainer.max_steps 30", folder, signalled(1, name), ok=False).refuses(name)
    assert Path("calls").read_text() == calls
