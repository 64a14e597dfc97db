import copy
import os
import subprocess
import sys

import lightning as L
import numpy as np
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

import tsgen_lightning as tsgen
from tsgen_lightning.datamodules import Sine, Table
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.models import timegan
from tsgen_lightning.models.timegan import TimeGAN, moment_gap
from tsgen_lightning.seeding import generator


def sines():
    return Sine(windows=60, features=2, window=6, phase=(0, 3), batch_size=16, split="none")


def small(data, **options):
    return TimeGAN(data.spec, width=6, layers=2, **options)


def flat(module):
    return torch.nn.utils.parameters_to_vector(module.parameters()).detach()


class Changes(L.Callback):
    """For each batch: the networks before it, the batch, and the networks that it changed."""

    def __init__(self):
        self.before, self.batches, self.changed = [], [], []

    def on_train_batch_start(self, trainer, model, batch, index):
        self.before.append(copy.deepcopy(model.networks))
        self.batches.append(batch)

    def on_train_batch_end(self, trainer, model, outputs, batch, index):
        pairs = zip(self.before[-1].named_children(), model.networks.children(), strict=True)
        self.changed.append({name for (name, old), new in pairs if not flat(old).equal(flat(new))})


def test_the_budget_is_shared_so_that_each_phase_has_as_many_iterations(quiet_trainer):
    data, changes = sines(), Changes()
    trainer = quiet_trainer(max_steps=15, callbacks=[changes])
    trainer.fit(small(data), data)
    autoencoder = {"embedder", "recovery"}
    joint = [autoencoder | {"generator", "supervisor"}] * 2 + [{"discriminator"}]
    assert changes.changed == [autoencoder] * 3 + [{"supervisor"}] * 3 + joint * 3
    assert trainer.global_step == 15


def test_a_discriminator_that_is_ahead_waits_and_its_batch_still_counts(quiet_trainer, monkeypatch):
    monkeypatch.setattr(timegan, "DISCRIMINATOR_FLOOR", 100)
    data, changes = sines(), Changes()
    trainer = quiet_trainer(max_steps=15, callbacks=[changes])
    trainer.fit(small(data), data)
    assert changes.changed[8::3] == [set()] * 3
    assert (trainer.global_step, len(changes.changed)) == (15, 15)


def test_the_joint_gradients_are_those_of_the_published_losses(quiet_trainer, monkeypatch):
    data, changes, gradients, noises = sines(), Changes(), [], []
    model = small(data, gamma=0.5)
    model.networks.generator.register_forward_pre_hook(lambda _, given: noises.append(given[0]))
    step = torch.optim.Adam.step

    def recording(optimizer, closure=None):
        gradients.append([weight.grad for weight in optimizer.param_groups[0]["params"]])
        return step(optimizer, closure)

    monkeypatch.setattr(torch.optim.Adam, "step", recording)
    quiet_trainer(max_steps=15, callbacks=[changes], limit_val_batches=0).fit(model, data)

    def plain(network, inputs):
        outputs = network.head(network.gru(inputs)[0])
        return outputs if network.logits else outputs.sigmoid()

    def judged(latent, label):
        logits = plain(nets.discriminator, latent)
        return binary_cross_entropy_with_logits(logits, torch.full_like(logits, label))

    def check(loss, trained, found):
        weights = [weight for network in trained for weight in network.parameters()]
        torch.testing.assert_close(
            list(torch.autograd.grad(loss, weights)), found, atol=1e-4, rtol=1e-3
        )

    nets, real = changes.before[6], changes.batches[6].values
    latent, raw = plain(nets.embedder, real), plain(nets.generator, noises[0])
    fake = plain(nets.recovery, supervised := plain(nets.supervisor, raw))
    deviations = [(x.var(0, correction=0) + 1e-6).sqrt() for x in (fake, real)]
    gaps = (fake.mean(0) - real.mean(0)).abs().mean() + torch.sub(*deviations).abs().mean()
    next_step = mse_loss(plain(nets.supervisor, latent)[:, :-1], latent[:, 1:])
    loss = judged(supervised, 1) + 0.5 * judged(raw, 1) + 100 * next_step.sqrt() + 100 * gaps
    check(loss, [nets.generator, nets.supervisor], gradients[6])

    latent = plain(nets.embedder, real)
    next_step = mse_loss(plain(changes.before[7].supervisor, latent)[:, :-1], latent[:, 1:])
    loss = 10 * mse_loss(plain(nets.recovery, latent), real).sqrt() + 0.1 * next_step
    check(loss, [nets.embedder, nets.recovery], gradients[7])

    nets, real = changes.before[8], changes.batches[8].values
    raw = plain(nets.generator, noises[2])
    loss = judged(plain(nets.embedder, real), 1) + judged(plain(nets.supervisor, raw), 0)
    check(loss + 0.5 * judged(raw, 0), [nets.discriminator], gradients[10])


def test_missing_cells_do_not_count_in_the_moments():
    batch = next(iter(sines().train_dataloader()))
    observed = torch.rand(batch.values.shape, generator=generator(0)) < 0.7
    observed[:, 0] = False
    generated = torch.rand(batch.values.shape, generator=generator(1))
    gaps = [
        moment_gap(
            generated, batch._replace(values=batch.values.where(observed, x), observed=observed)
        )
        for x in (0.0, 9.0)
    ]
    assert 0 < gaps[0] == gaps[1]


def test_training_brings_generated_windows_near_the_real_ones(quiet_trainer):
    data = Sine(
        windows=200, features=1, window=6, frequency=(0.7, 0.8), batch_size=32, split="none"
    )
    model = TimeGAN(data.spec, width=8, layers=2, learning_rate=0.01)
    real = data.dataset.excerpt("train").values.mean(0).ravel()

    def gap():
        return np.abs(model.generate(samples=200).groupby("step")["sine_1"].mean() - real).mean()

    untrained = gap()
    quiet_trainer(max_steps=500).fit(model, data)
    assert gap() < min(0.05, untrained / 4)


@pytest.mark.parametrize("stop", [2, 5, 13])
def test_a_run_resumes_exactly_in_every_phase(quiet_trainer, tmp_path, stop):
    class Save(L.Callback):
        def on_train_batch_end(self, trainer, *_):
            if trainer.global_step == stop:
                trainer.save_checkpoint(tmp_path / "last.ckpt")

    whole, resumed = small(sines()), small(sines())
    quiet_trainer(max_steps=20, callbacks=[Save()]).fit(whole, sines())
    quiet_trainer(max_steps=20).fit(resumed, sines(), ckpt_path=tmp_path / "last.ckpt")
    assert flat(whole).equal(flat(resumed))


def test_mixed_precision_changes_nothing(quiet_trainer):
    plain, mixed = small(sines()), small(sines())
    quiet_trainer(max_steps=10).fit(plain, sines())
    trainer = quiet_trainer(max_steps=10, precision="bf16-mixed")
    trainer.fit(mixed, sines())
    trainer.validate(mixed, sines(), verbose=False)
    assert flat(plain).equal(flat(mixed))


def test_a_saved_model_draws_the_same_table_at_any_batch_size(quiet_trainer, tmp_path):
    data, trainer = sines(), quiet_trainer(max_steps=10)
    trainer.fit(model := small(data), data)
    trainer.save_checkpoint(tmp_path / "model.ckpt")
    table = model.generate(samples=5, length=4)
    again = tsgen.load(tmp_path / "model.ckpt").generate(samples=5, length=4, batch_size=2)
    np.testing.assert_allclose(table[data.spec.names], again[data.spec.names], atol=1e-5)
    assert len(table) == 20
    assert table.groupby("sample")["sine_1"].last().nunique() == 5


class AgreeOnWeights(L.Callback):
    def on_train_batch_start(self, trainer, model, batch, index):
        first, second = model.all_gather(batch.values)
        assert not first.equal(second)

    def on_train_batch_end(self, trainer, model, *_):
        assert torch.equal(*model.all_gather(flat(model)))


def test_two_processes_under_plain_ddp_keep_equal_weights_through_all_phases(tmp_path):
    environment = os.environ | {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(
        [sys.executable, __file__], cwd=tmp_path, env=environment, check=True, timeout=300
    )


def test_conditions_are_refused_unless_they_are_waived(weather, stations):
    spec = Table(weather, time="time", id="station", metadata=stations, window=8).spec
    with pytest.raises(InputError, match="ignore_conditions"):
        TimeGAN(spec)
    with pytest.warns(InputWarning, match="ignores every condition"):
        model = TimeGAN(spec, ignore_conditions=True)
    assert len(model.generate(stations)) == 8 * len(stations)


def test_an_unused_calendar_is_pointed_out(weather):
    with pytest.warns(InputWarning, match="calendar"):
        TimeGAN(Table(weather, time="time", id="station", calendar=["hour"]).spec)


def test_what_it_cannot_do_is_refused(quiet_trainer):
    data = sines()
    with pytest.raises(InputError, match="more than its window"):
        small(data).generate(length=7)
    with pytest.raises(InputError, match="cannot fill"):
        small(data).fill(data.dataset.frame("train"))
    with pytest.raises(InputError, match="2 layers"):
        TimeGAN(data.spec, layers=1)
    with pytest.raises(InputError, match="32 bits"):
        quiet_trainer(max_steps=1, precision="64-true").fit(small(data), data)


if __name__ == "__main__":
    changes = Changes()
    L.Trainer(
        accelerator="cpu",
        devices=2,
        max_steps=15,
        barebones=True,
        callbacks=[AgreeOnWeights(), changes],
    ).fit(small(sines()), sines())
    assert len(set().union(*changes.changed)) == 5
