import numpy as np
import pandas as pd
import pytest
import torch

import tsgen_lightning as tsgen
from tsgen_lightning.diffusion.samplers import Multistep
from tsgen_lightning.networks.mixer import Mixer
from tsgen_lightning.training import distillation


@pytest.fixture(scope="module")
def fitted(quiet_trainer, tmp_path_factory):
    """One column is the size of the other, which no Gaussian can express."""
    cause = np.random.default_rng(0).normal(size=6000)
    table = pd.DataFrame({"cause": cause, "effect": np.abs(cause) + 0.2 * np.roll(cause, 1)})
    data, path = tsgen.Table(table, window=8), tmp_path_factory.mktemp("student") / "model.ckpt"
    trainer = quiet_trainer(max_steps=600, limit_val_batches=0)
    trainer.fit(tsgen.Diffusion(data.spec, Mixer(32, 2)), data)
    trainer.save_checkpoint(path)
    return path, data, table


def drawn(model):
    return model.generate(samples=200)[["cause", "effect"]]


def test_a_stored_student_draws_what_its_teacher_does_in_fewer_calls(fitted):
    model, calls = tsgen.load(fitted[0]), []
    for network in (model.network, model.student.network):
        network.register_forward_hook(lambda module, *_: calls.append(module))
    quick = drawn(model)
    assert calls == [model.student.network] * model.student.calls
    assert len(calls) <= 4
    model.distill = False
    assert (quick.corrwith(slow := drawn(model)) > 0.98).all()
    assert calls.count(model.network) == 10
    assert quick.std().tolist() == pytest.approx(slow.std().tolist(), rel=0.05)


def test_a_student_fills_like_its_teacher(fitted):
    model, gaps = tsgen.load(fitted[0]), fitted[2].head(400).copy()
    blank = np.random.default_rng(1).random(400) < 0.3
    gaps.loc[blank, "effect"] = np.nan
    quick = model.fill(gaps).effect[blank]
    model.distill = False
    assert quick.corr(model.fill(gaps).effect[blank]) > 0.95


def test_another_sampler_is_not_replaced_by_the_student(fitted):
    model = tsgen.load(fitted[0])
    model.sampler = Multistep(12)
    found = drawn(model)
    model.student = None
    pd.testing.assert_frame_equal(found, drawn(model))


def test_more_training_discards_the_student(fitted, quiet_trainer):
    model = tsgen.load(fitted[0])
    quiet_trainer(max_steps=2, limit_val_batches=0).fit(model, fitted[1])
    assert model.student is None
    assert not any(name.startswith("student") for name in model.state_dict())


def test_a_student_that_misses_is_not_kept(fitted, monkeypatch):
    model, windows = tsgen.load(fitted[0]), fitted[1].dataset.windows("train")
    monkeypatch.setattr(distillation, "_RATE", 0.5)
    before = [weight.clone() for weight in model.network.parameters()]
    assert distillation.distilled(model, windows, 1) is None
    torch.testing.assert_close(before, list(model.network.parameters()), rtol=0, atol=0)
