import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import lfilter

import tsgen_lightning as tsgen
from tsgen_lightning.diffusion.fitted import Fitted
from tsgen_lightning.diffusion.kernels import GaussianProcess, OrnsteinUhlenbeck, White
from tsgen_lightning.diffusion.samplers import Ancestral, Multistep
from tsgen_lightning.diffusion.schedules import Discrete, Straight
from tsgen_lightning.networks.gru import GRU
from tsgen_lightning.networks.mixer import Mixer


def persistent(rows, memory=0.9, seed=0):
    steps = np.random.default_rng(seed).normal(size=rows)
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], steps)


@pytest.fixture(scope="module")
def trained(_weather, _stations, quiet_trainer):
    data = tsgen.Table(
        _weather,
        time="time",
        id="station",
        metadata=_stations,
        window=12,
        circular={"wind_direction": 360},
    )
    model = tsgen.Diffusion(data.spec, Mixer(width=48, depth=2))
    quiet_trainer(max_steps=500, limit_val_batches=0).fit(model, data)
    return model


def test_a_new_site_gets_its_climate_its_day_and_its_dry_hours(trained, weather):
    site = pd.DataFrame({"latitude": [46.6], "altitude": [1300]})
    drawn = trained.generate(site, start="2021-03-01", length=960, samples=10)
    by_hour = drawn.groupby(drawn.time.dt.hour)
    assert drawn.temperature.mean() == pytest.approx(12 - 0.0065 * 1300, abs=0.7)
    assert by_hour.temperature.mean().idxmax() in (14, 15, 16)
    assert by_hour.humidity.mean().idxmin() in (14, 15, 16)
    assert (drawn.rain == 0).mean() == pytest.approx((weather.rain == 0).mean(), abs=0.06)
    assert drawn.humidity.max() == 100


def test_a_known_site_is_shown_as_it_is_and_a_remote_one_nearer_the_centre(trained):
    sites = trained.augmentation.sites
    remote = sites.amax(0, keepdim=True) + 1
    shown = trained.augmentation.for_drawing(torch.cat([sites, remote]))[:, :2]
    torch.testing.assert_close(shown, torch.cat([sites, (remote + sites.mean(0)) / 2]))


def test_a_rollout_has_no_seams(trained, stations):
    drawn = trained.generate(stations, length=601, samples=5).temperature.to_numpy()
    steps = np.abs(np.diff(drawn.reshape(-1, 601))).reshape(-1, 6).mean(0)
    assert steps.max() < 1.15 * steps.min()


def test_filling_beats_linear_interpolation(trained, weather, stations):
    table = weather.merge(stations)
    gap = table.index % 37 >= 29
    gaps = table.assign(temperature=table.temperature.mask(gap))
    filled = trained.fill(gaps, samples=5).temperature.to_numpy().reshape(5, -1).mean(0)
    linear = gaps.temperature.interpolate()
    assert (filled - table.temperature).abs().mean() < 0.8 * (
        linear - table.temperature
    ).abs().mean()


def test_the_network_learns_what_no_gaussian_can(quiet_trainer):
    cause = persistent(6000)
    data = tsgen.Table(pd.DataFrame({"cause": cause, "effect": np.abs(cause)}), window=8)
    model = tsgen.Diffusion(data.spec, Mixer(width=32, depth=2))
    quiet_trainer(max_steps=400, limit_val_batches=0).fit(model, data)
    drawn = model.generate(samples=300)
    assert drawn.effect.corr(drawn.cause.abs()) > 0.8


def test_tsdiff_learns_a_level_from_its_condition_and_can_continue(quiet_trainer):
    table = pd.DataFrame({"kind": np.repeat(["low", "high"], 500)})
    table["value"] = 0.3 * persistent(1000) + np.where(table.kind == "low", 10, 14)
    data = tsgen.Table(table, id="kind", static=["kind"], window=6, split="none")
    parts = (GRU(width=16, depth=1), GaussianProcess(), Discrete(), Ancestral())
    model = tsgen.Diffusion(data.spec, *parts, "standard", "adam", 1e-2, blur=False, guard=False)
    quiet_trainer(max_steps=400, limit_val_batches=0).fit(model, data)
    drawn = model.generate(pd.DataFrame({"kind": ["low", "high"]}), length=9, samples=50)
    assert drawn.groupby("kind").value.median().tolist() == pytest.approx([14, 10], abs=0.7)


def test_a_loss_that_turns_nan_stops_the_run(quiet_trainer):
    data = tsgen.Table(pd.DataFrame({"value": persistent(500)}), window=8)
    model = tsgen.Diffusion(data.spec, Mixer(width=8), learning_rate=1e30)
    with pytest.raises(tsgen.InputError, match="turned NaN"):
        quiet_trainer(max_steps=200, limit_val_batches=0).fit(model, data)


def test_a_barely_trained_tsdiff_stays_finite_along_a_rollout(quiet_trainer):
    data = tsgen.Table(pd.DataFrame({"value": persistent(500)}), window=6)
    model = tsgen.Diffusion(data.spec, GRU(width=4, depth=1), GaussianProcess(), scaling="standard")
    quiet_trainer(max_steps=1, limit_val_batches=0).fit(model, data)
    assert np.isfinite(model.generate(length=300).value).all()


def test_weights_in_another_precision_are_refused(quiet_trainer):
    data = tsgen.Table(pd.DataFrame({"value": persistent(500)}), window=6)
    with pytest.raises(tsgen.InputError, match="cannot run in 64-true"):
        quiet_trainer(max_steps=1, precision="64-true").fit(tsgen.Diffusion(data.spec), data)


def test_a_long_record_gets_the_finer_shape_of_its_year():
    time = pd.date_range("2000-01-01", "2007-12-31")
    shape = 3 * np.cos(2 * np.pi * 5 * (time.day_of_year.to_numpy() - 1) / 365.25)
    table = pd.DataFrame({"time": time, "flag": persistent(len(time), seed=1)})
    table["value"] = shape + table.flag + 0.3 * persistent(len(time))
    spec = tsgen.Table(table, time="time", covariates=["flag"]).spec
    drawn = tsgen.Diffusion(spec, Mixer(width=8)).generate(table.head(365)).value
    assert np.corrcoef(drawn, table.value.head(365))[0, 1] > 0.95


def test_uniform_noise_keeps_to_its_edges():
    table = pd.DataFrame({"value": np.random.default_rng(0).uniform(10, 50, 5000)})
    drawn = tsgen.Diffusion(tsgen.Table(table).spec, Mixer(width=8)).generate(samples=200).value
    assert drawn.between(9.5, 50.5).all()
    assert drawn.std() == pytest.approx(table.value.std(), rel=0.05)


@pytest.mark.parametrize("noise", [GaussianProcess, OrnsteinUhlenbeck, White, Fitted])
@pytest.mark.parametrize(
    ("schedule", "sampler"),
    [(Straight, Multistep), (Straight, Ancestral), (Discrete, Multistep), (Discrete, Ancestral)],
)
def test_every_combination_of_parts_draws_on_the_scale_of_the_data(
    quiet_trainer, noise, schedule, sampler
):
    data = tsgen.Table(pd.DataFrame({"value": persistent(500)}), window=12, batch_size=16)
    model = tsgen.Diffusion(
        data.spec, Mixer(8, 1), noise(), schedule(), sampler(), "standard", guard=False
    )
    quiet_trainer(max_steps=10, limit_val_batches=0).fit(model, data)
    assert 0.4 < model.generate(length=24, samples=20).value.std() < 2.5


def test_a_sampler_that_diverges_writes_nothing(monkeypatch):
    model = tsgen.Diffusion(tsgen.Table(pd.DataFrame({"value": persistent(500)})).spec)
    monkeypatch.setattr(model, "draw", lambda batch, noise: 1e6 * noise(24, 1))
    with pytest.raises(tsgen.InputError, match="diverged"):
        model.generate()


@pytest.mark.parametrize("walks", [False, True])
def test_a_window_that_runs_away_is_drawn_as_a_gaussian_one(quiet_trainer, monkeypatch, walks):
    values = np.random.default_rng(0).normal(0, 0.05, 500).cumsum() if walks else persistent(500)
    data = tsgen.Table(pd.DataFrame({"value": values}), window=12)
    assert data.spec.unit_root == [walks]
    model = tsgen.Diffusion(data.spec, Mixer(8, 1))
    quiet_trainer(max_steps=1, limit_val_batches=0).fit(model, data)
    expected, landing = model.generate(samples=5), model.landing
    blown = torch.tensor([1, 1e7, 1, torch.nan, 1])[:, None]
    monkeypatch.setattr(model, "landing", lambda *parts: blown * landing(*parts))
    drawn = model.generate(samples=5)
    assert drawn.query("sample in (0, 2, 4)").equals(expected.query("sample in (0, 2, 4)"))
    assert drawn.value.abs().max() < 5
