import errno
import os
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tsgen_lightning import Diffusion, InputError, Table, checkpoint, load


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def edit(path, change):
    saved = torch.load(path)
    change(saved)
    torch.save(saved, path)


def test_what_a_plain_trainer_saves_loads_and_serves_the_command(tsgen, weather, quiet_trainer):
    data = Table(weather, time="time", id="station", values=["rain"], window=4, batch_size=8)
    model, trainer = Diffusion(data.spec), quiet_trainer(max_steps=2, limit_val_batches=0)
    trainer.fit(model, data)
    trainer.save_checkpoint("plain.ckpt")

    assert load("plain.ckpt").generate(samples=2).equals(model.generate(samples=2))
    assert "Wrote 4 rows" in tsgen("generate --ckpt_path plain.ckpt --output out.csv").out
    assert tsgen("test --ckpt_path plain.ckpt", ok=False).refuses("--data.path")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: saved.pop("tsgen"), "not a tsgen checkpoint"),
        (lambda saved: saved["tsgen"].update(format=999), "format 999.*Upgrade"),
        (lambda saved: saved["tsgen"].pop("spec"), "damaged"),
        (lambda saved: saved["state_dict"].popitem(), "damaged"),
        (lambda saved: saved["tsgen"]["model"].update(class_path="os.mkdir"), "not imported"),
        (lambda saved: saved.update(extra=Trap()), "could run code"),
    ],
)
def test_foreign_newer_and_unsafe_files_are_refused(trained, change, message):
    edit(trained, change)
    with pytest.raises(InputError, match=f"model.ckpt.*{message}"):
        load(trained)
    assert not Path("sprung").exists()


@settings(derandomize=True, max_examples=25, deadline=None, suppress_health_check=list(HealthCheck))
@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_a_damaged_file_is_refused_or_gives_the_same_weights(trained, place, cut):
    content = bytearray(trained.read_bytes())
    index = int(place * len(content))
    content[index] ^= 0xFF
    Path("damaged.ckpt").write_bytes(content[:index] if cut else content)
    try:
        weights = load("damaged.ckpt").state_dict()
    except InputError:
        return
    torch.testing.assert_close(weights, load(trained).state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("path", ["absent.ckpt", "trained"])
def test_a_path_that_is_no_file_is_named(tsgen, trained, path):
    assert tsgen("generate --output out.csv --ckpt_path", path, ok=False).refuses(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.update(class_path="tabnanny.NannyNag"),
        lambda data: data["init_args"].update(metadata={"class_path": "tabnanny.NannyNag"}),
    ],
)
def test_stored_options_import_nothing(tsgen, trained, change):
    edit(trained, lambda saved: change(saved["run"]["options"]["data"]))
    assert tsgen("test --ckpt_path", trained, ok=False).refuses("model.ckpt")
    assert "tabnanny" not in sys.modules


def test_a_users_own_class_is_imported_only_on_request(tsgen, fit, monkeypatch):
    tsgen(fit, "--data probes.OwnTable --trainer.max_steps 1 --run run")
    monkeypatch.delitem(sys.modules, "probes")
    assert tsgen("validate --run run", ok=False).refuses("--imports probes")
    assert "val/mdd" in tsgen("validate --run run --imports probes").out


def test_a_full_disk_leaves_the_previous_checkpoint_whole(trained, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = trained.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"model\.ckpt.*No space"):
        checkpoint.write({"weights": torch.ones(9)}, trained)
    assert trained.read_bytes() == before
    assert list(trained.parent.iterdir()) == [trained]


def test_loading_leaves_the_callers_random_state_alone(trained):
    before = torch.get_rng_state()
    load(trained)
    assert torch.equal(torch.get_rng_state(), before)
