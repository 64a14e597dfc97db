import lightning as L
import numpy as np
import pandas as pd
import pytest
import torch

import tsgen_lightning as tsgen
from tsgen_lightning.networks.mixer import Mixer


class Rates(L.Callback):
    def __init__(self):
        self.seen = []

    def on_before_optimizer_step(self, trainer, model, optimizer):
        self.seen.append(optimizer.param_groups[0]["lr"] / model.learning_rate)


def noise(rows, columns=1, **options):
    values = np.random.default_rng(0).normal(size=(rows, columns))
    return tsgen.Table(pd.DataFrame(values).add_prefix("x"), **options)


@pytest.mark.parametrize(("budget", "steps"), [({}, 60), ({"max_epochs": 8}, 40)])
def test_the_rate_rises_holds_and_falls_over_any_budget(quiet_trainer, monkeypatch, budget, steps):
    monkeypatch.setattr(tsgen.Diffusion, "default_steps", lambda _: 60)
    data, rates = noise(500, window=8), Rates()
    model = tsgen.Diffusion(data.spec, Mixer(width=8), guard=False)
    quiet_trainer(limit_train_batches=5, callbacks=[rates], **budget).fit(model, data)
    assert len(rates.seen) == steps
    assert max(rates.seen[0], rates.seen[-1]) < 0.05
    assert rates.seen[steps // 5] == max(rates.seen) == 1
    assert (np.diff(rates.seen[steps // 3 :]) < 0).all()


@pytest.mark.parametrize("native", [torch.float32, torch.bfloat16])
def test_the_default_budget_is_the_same_on_any_hardware(monkeypatch, native):
    monkeypatch.setattr("tsgen_lightning.models.diffusion.training_dtype", lambda _: native)
    tables = (noise(rows, 6, split="none") for rows in (50, 3685, 50_000))
    assert [tsgen.Diffusion(data.spec).default_steps() for data in tables] == [600, 1800, 4100]


def test_a_large_model_grows_only_with_the_rows_to_feed_it():
    def sizes(data, large):
        model = tsgen.Diffusion(data.spec, large=large)
        return model.network.width, model.default_steps()

    small, long = (noise(rows, window=8, split="none") for rows in (10_000, 64_000))
    assert sizes(small, large=True) == sizes(small, large=False)
    assert (sizes(long, large=False), sizes(long, large=True)) == ((64, 3000), (128, 12_000))


def test_a_default_budget_winds_down_once_the_held_out_loss_stalls(quiet_trainer, monkeypatch):
    monkeypatch.setattr(tsgen.Diffusion, "default_steps", lambda _: 3000)
    data, rates = noise(3000, window=8, batch_size=16), Rates()
    model = tsgen.Diffusion(data.spec, Mixer(8, 1), distill=False)
    quiet_trainer(limit_val_batches=0, callbacks=[rates]).fit(model, data)
    assert 600 <= len(rates.seen) < 1500
    assert rates.seen[-1] < 0.01
