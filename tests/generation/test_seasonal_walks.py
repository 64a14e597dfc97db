"""Series without a fixed level keep their own seasons, and go on growing or shrinking."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from tsgen_lightning import Table

MONTHS = pd.date_range("1990", periods=300, freq="MS")
OPTIONS = {"time": "month", "id": "shop"}


def shops(count, season=1.0, momentum=0.0):
    random = np.random.default_rng(0)
    size = 0.01 * random.lognormal(0, 0.5, (count, 1))
    walks = lfilter([1], [1, -momentum], random.normal(size=(count, 300))).cumsum(1)
    seasons = np.tile(random.normal(0, season, (count, 12)), 25)
    logs = random.normal(6, 1, (count, 1)) + size * (walks * (1 - momentum) + seasons)
    names = [f"s{number:02}" for number in range(count)]
    return pd.DataFrame(
        {
            "shop": np.repeat(names, 300),
            "month": np.tile(MONTHS, count),
            "sales": np.exp(logs).ravel(),
        }
    )


def logs_of(table):
    return np.log(table.sales.to_numpy()).reshape(table.shop.nunique(), -1)


def correlation(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


def test_new_series_keep_a_season_and_a_size_of_their_own(fit):
    model = fit(real := shops(60), protect=False, **OPTIONS)
    assert model.spec.unit_root == [True]
    found = []
    for logs in logs_of(real), logs_of(model.generate(series=200)):
        steps = np.diff(logs)
        sizes = np.log([steps[:, :100].std(1), steps[:, -100:].std(1)])
        steps /= steps.std(1, keepdims=True)
        found.append(
            [correlation(steps[:, 120:], steps[:, :-120]), correlation(*sizes), logs.std()]
        )
    assert found[1] == pytest.approx(found[0], rel=0.2)


def test_a_continuation_goes_on_with_the_season_of_its_history(fit):
    real = shops(31)
    model, history = fit(real[real.shop != "s30"], **OPTIONS), real[real.shop == "s30"]
    drawn = logs_of(model.fill(history.head(240), horizon=60))
    steps, wanted = np.diff(drawn)[:, 239:], np.diff(logs_of(history))[:, 239:]
    assert correlation(steps, wanted) > 0.6
    assert abs(steps).max() < 2 * abs(wanted).max()


def test_walks_without_seasons_get_no_profile():
    assert Table(shops(30, season=0), **OPTIONS).spec.profiles is None


@pytest.mark.parametrize(("momentum", "least", "most"), [(0, -0.15, 0.15), (0.98, 0.45, 0.8)])
def test_growth_lasts_beyond_the_window_only_if_the_real_one_does(fit, momentum, least, most):
    model = fit(shops(60, season=0, momentum=momentum), **OPTIONS)
    logs = logs_of(model.generate(series=200, start="2030-01-01", length=200))
    changes = np.diff(logs[:, ::32])
    assert least < correlation(changes[:, 1:], changes[:, :-1]) < most


@pytest.mark.parametrize(("step", "period"), [("MS", 12), ("D", 7)])
def test_one_short_series_keeps_the_phase_of_its_cycle(fit, step, period):
    random, times = np.random.default_rng(1), pd.date_range("1990", periods=308, freq=step)
    x = random.normal(0.5, 1, 140).cumsum() + np.resize(random.normal(0, 2, period), 140)
    model = fit(pd.DataFrame({"time": times[:140], "x": x}), time="time")
    assert model.spec.unit_root == [True]
    drawn = model.generate(start=times[168], length=140)
    assert correlation(np.diff(x), np.diff(drawn.x)) > 0.7


def test_a_continuation_of_a_short_series_keeps_its_season_beyond_the_window(fit):
    random, real = np.random.default_rng(0), shops(40).query("month < '2002'")
    logs = np.tile(random.normal(size=(40, 12)), 12) + 0.5 * random.normal(size=(40, 144))
    history = real.assign(sales=np.exp(logs / 10).ravel()).query("month < '1998'")
    model = fit(history, **OPTIONS)
    assert model.spec.profiles is None
    drawn = model.fill(history, horizon=48, samples=3).query("sample == 2")
    assert correlation(logs_of(drawn)[:, -24:], logs[:, -24:]) > 0.5
