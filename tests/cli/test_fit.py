import shlex
from pathlib import Path

import filelock
import pytest
import torch
import yaml
from lightning.pytorch.callbacks import Timer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tsgen_lightning import Diffusion, load
from tsgen_lightning.cli.options import USUAL_PARTS

BRIEF = "--trainer.max_steps 3 --run run"


def test_fit_says_what_it_read_fills_the_run_folder_and_names_the_next_commands(tsgen, fit):
    result = tsgen(fit, BRIEF, "--trainer.logger true --trainer.log_every_n_steps 1")

    assert result.err == ""
    assert result.out.index("temperature") < result.out.index("Training Diffusion in run")
    names = {file.name.split(".out.")[0] for file in Path("run").glob("[!.]*")}
    assert names == {"config.yaml", "model.ckpt", "last.ckpt", "events"}
    tags = EventAccumulator("run").Reload().Tags()
    assert {"train/loss", "train/learning_rate", "val/mdd"} <= set(tags["scalars"])
    assert tags["images"]
    assert "tsgen test --ckpt_path run/model.ckpt" in result.out


def test_the_suggested_command_runs_as_printed(tsgen, fits):
    result = tsgen(fits["TimeGAN"], "--trainer.max_steps 3", ["--run", "my run"])
    tsgen(shlex.split(result.out.splitlines()[-1])[1:])
    assert Path("my run/generated.csv").exists()


def test_without_a_folder_each_fit_gets_a_new_one(tsgen, fit):
    for _ in range(2):
        tsgen(fit, "--trainer.max_steps 1")
    assert len(list(Path("runs").glob("*/model.ckpt"))) == 2


def test_the_saved_config_repeats_the_run_from_another_folder(tsgen, fit, files, monkeypatch):
    Path("hourly.csv").write_bytes((files / "hourly.csv").read_bytes())
    tsgen(fit, BRIEF, "--data.path hourly.csv --seed_everything 5")
    monkeypatch.chdir("run")
    tsgen("fit --config config.yaml --run again")
    tsgen("fit --config config.yaml --run other --seed_everything 6")

    first, again, other = (load(Path(run, "model.ckpt")) for run in (".", "again", "other"))
    assert (first.seed, other.seed) == (5, 6)
    torch.testing.assert_close(again.state_dict(), first.state_dict(), rtol=0, atol=0)
    assert not all(map(torch.equal, first.parameters(), other.parameters()))


def test_a_finished_run_is_never_overwritten(tsgen, fit):
    tsgen(fit, BRIEF)
    before = {file: file.read_bytes() for file in Path("run").glob("[!.]*")}

    assert "finished already" in tsgen(fit, BRIEF).out
    assert tsgen(fit, BRIEF, "--trainer.max_steps 4", ok=False).refuses("max_steps was 3")
    assert {file: file.read_bytes() for file in Path("run").glob("[!.]*")} == before


def test_a_users_own_config_in_the_folder_is_kept(tsgen, fit):
    Path("config.yaml").write_text("trainer: {max_steps: 3} # mine\n")
    assert tsgen(fit, "--config config.yaml --run .", ok=False).refuses("config.yaml")
    assert "mine" in Path("config.yaml").read_text()


def test_a_second_process_in_the_folder_is_refused(tsgen, fit):
    Path("run").mkdir()
    with filelock.FileLock("run/.lock"):
        assert tsgen(fit, BRIEF, ok=False).refuses("Another process", "run")
    assert not Path("run/config.yaml").exists()


def test_a_users_callbacks_join_the_usual_ones_and_there_are_five_validations(tsgen, fits):
    Path("mine.yaml").write_text("trainer: {callbacks: [{class_path: probes.Witness}]}")
    tsgen(fits["TimeGAN"], "--config mine.yaml --trainer.max_steps 1000 --run run --data.window 2")

    seen = torch.load("run/witness-0.pt")
    assert {"Monitor", "Progress", "Witness"} <= set(seen["callbacks"])
    assert seen["validations"] == [200, 400, 600, 800, 1000]


def test_time_alone_sets_the_budget_and_the_rate_follows_it(tsgen, fit, monkeypatch):
    monkeypatch.setattr(Diffusion, "default_steps", lambda _: 20)
    monkeypatch.setattr(Timer, "time_elapsed", lambda self, *_: steps[0] / 5)
    steps, loss = [0], Diffusion.training_step

    def counted(model, batch, index):
        steps[0] += 1
        return loss(model, batch, index)

    monkeypatch.setattr(Diffusion, "training_step", counted)
    tsgen(fit, "--run run --trainer.max_time", ["{seconds: 10}"])
    saved = torch.load("run/last.ckpt")
    assert saved["global_step"] == 50
    assert 0 < saved["optimizer_states"][0]["param_groups"][0]["lr"] < 1e-4


def test_one_class_does_not_inherit_the_defaults_of_another(tsgen):
    config = yaml.safe_load(tsgen("fit --model TimeGAN --print_config").out)
    assert config["model"]["init_args"]["learning_rate"] == 1e-3


def test_nested_flags_assume_the_parts_that_diffusion_does(trained):
    model = Diffusion(load(trained).spec)
    assert {part: type(getattr(model, part)).__name__ for part in USUAL_PARTS} == USUAL_PARTS


def test_lists_need_no_brackets(tsgen):
    result = tsgen("fit --data.values a,b --data.static=c --data.time d --print_config")
    data = yaml.safe_load(result.out)["data"]["init_args"]
    assert (data["values"], data["static"], data["time"]) == (["a", "b"], ["c"], "d")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--data.path absent.csv", ["absent.csv"]),
        ("--data.time when", ["hourly.csv", "when"]),
        ("--data.window many", ["window", "int", "many"]),
        ("--data.windw 3", ["windw", "not accepted"]),
        ("--data.split half", ["split", "'blocks'", "half"]),
        ("--model Oracle", ["model", "Oracle"]),
        ("--colour red", ["--colour red"]),
        ("--config absent.yaml", ["absent.yaml"]),
        ("--config broken.yaml", ["broken.yaml", "line 2"]),
        ("--trainer.max_time 60", ["DD:HH:MM:SS"]),
        ("--trainer.max_steps 0", ["untrained"]),
        ("--trainer.strategy ddp_spawn", ["--trainer.strategy"]),
        ("--seed_everything -1", ["-1"]),
        ("--run broken.yaml", ["broken.yaml is a file"]),
    ],
)
def test_bad_input_gets_a_short_message_and_leaves_no_folder(tsgen, fit, flags, words):
    Path("broken.yaml").write_text("data: [\n")
    assert tsgen(fit, flags, ok=False).refuses(*words)
    assert not Path("runs").exists()


@pytest.mark.parametrize("command", ["fit", "validate", "test", "generate", "fill", "score"])
def test_every_command_has_help(tsgen, command):
    assert command in tsgen("--help").out
    assert f"usage: tsgen {command}" in tsgen(command, "--help").out


def test_the_overview_does_not_wait_for_torch(python):
    result = python("-X importtime -m tsgen_lightning --help")
    assert "generate" in result.out
    assert "torch" not in result.err
