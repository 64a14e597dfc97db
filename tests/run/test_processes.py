"""Two real processes, over gloo on loopback."""

import json
import signal
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml

from tsgen_lightning import load

MODELS = ["Diffusion", "TimeGAN"]
BUDGET = ["--trainer.max_steps", 30]
UNTRAINED = ["mdd", "acd", "correlation", "crps", "mae", "copies"]


@pytest.fixture(scope="module")
def requests(files, _trained):
    (files / "targets.csv").write_text("start,end,rain_sum\n2021-03-01,2021-03-01 11:00,7\n")
    generate = ["generate", "--ckpt_path", _trained, "--length", 20, "--conditions"]
    return {
        "one.csv": [*generate, files / "site.csv"],
        "aimed.csv": [*generate, files / "stations.csv", "--targets", files / "targets.csv"],
        "seven.csv": [*generate, files / "site.csv", "--samples", 7],
        "many.parquet": [*generate, files / "stations.csv", "--samples", 3, "--batch_size", 2],
        "filled.csv": ["fill", "--ckpt_path", _trained, "--input", files / "gaps.csv"],
    }


@pytest.fixture(scope="module")
def scoring(_trained):
    return [
        *("test", "--ckpt_path", _trained, "--trainer.logger", "false"),
        *("--evaluation.report", "false", "--evaluation.metrics", ",".join(UNTRAINED)),
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("two")


@pytest.fixture(scope="module")
def stopped(python, folder, fits):
    """Only the second process gets SIGTERM."""
    callback = {"class_path": "probes.SignalAt", "init_args": {"step": 13, "rank": 1}}
    return python(
        "-m tsgen_lightning",
        [*fits["Diffusion"], *BUDGET, "--trainer.callbacks", json.dumps([callback])],
        "--run resumed --trainer.devices 2",
        cwd=folder,
    )


@pytest.fixture(scope="module")
def together(on_two_ranks, folder, stopped, fits, requests, scoring):
    witness = ["--trainer.callbacks+", "probes.Witness"]
    commands = [
        *([*fits[model], *BUDGET, *witness, "--run", model] for model in MODELS),
        [*fits["Diffusion"], *BUDGET, "--run", "resumed"],
        *([*request, "--output", f"out/{name}"] for name, request in requests.items()),
        [*scoring, "--evaluation.output", "scored"],
        [*scoring, "--evaluation.output", "scored-1", "--data.test_windows", 1],
    ]
    return on_two_ranks(*commands, cwd=folder)


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ("", (1, 1)),
        ("TORCHELASTIC_RUN_ID=a WORLD_SIZE=6 LOCAL_WORLD_SIZE=3", (2, 3)),
        ("SLURM_NTASKS=8 SLURM_NTASKS_PER_NODE=4 SLURM_NNODES=2 SLURM_STEP_ID=0", (2, 4)),
        ("SLURM_NTASKS=8 SLURM_NTASKS_PER_NODE=4 SLURM_NNODES=2", (1, 1)),
    ],
)
def test_nodes_and_devices_follow_the_launcher(tsgen, monkeypatch, environment, expected):
    for setting in environment.split():
        monkeypatch.setenv(*setting.split("="))
    trainer = yaml.safe_load(tsgen("fit --print_config").out)["trainer"]
    assert (trainer["num_nodes"], trainer["devices"]) == expected


@pytest.mark.parametrize("model", MODELS)
def test_ranks_draw_their_own_batches_and_noise_and_end_with_equal_weights(together, folder, model):
    first, second = (torch.load(folder / model / f"witness-{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)
    assert repr(first["spec"]) == repr(second["spec"])
    assert not torch.equal(first["batch"], second["batch"])
    assert not torch.equal(first["noise"], second["noise"])


def test_a_signal_to_one_rank_saves_and_stops_both_and_they_resume_exactly(
    stopped, together, folder
):
    assert stopped.status == 128 + signal.SIGTERM
    assert stopped.refuses("SIGTERM", "step 20")
    assert "from step 20" in together.out
    whole, resumed = (load(folder / run / "model.ckpt") for run in ("Diffusion", "resumed"))
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_the_tables_are_those_of_one_process_and_written_once(together, folder, tsgen, requests):
    for name, request in requests.items():
        tsgen(request, "--output", name)
        read = pd.read_parquet if name.endswith("parquet") else pd.read_csv
        # A value may round the other way in its last decimal.
        pd.testing.assert_frame_equal(read(folder / "out" / name), read(name), atol=0.11, rtol=0)
        assert together.out.count(f"to out/{name}") == 1
    assert {file.name for file in (folder / "out").iterdir()} == set(requests)


@pytest.mark.parametrize(("name", "windows"), [("scored", 21), ("scored-1", 1)])
def test_the_scores_are_those_of_one_process(together, folder, tsgen, scoring, name, windows):
    tsgen(scoring, f"--evaluation.output . --data.test_windows {windows}")
    alone, shared = (
        json.loads(Path(at, "metrics.json").read_text()) for at in (".", folder / name)
    )
    computed = [score for score in UNTRAINED if score in alone]
    assert "crps" in computed
    for score in computed:
        assert shared[score] == pytest.approx(alone[score], rel=1e-3)
