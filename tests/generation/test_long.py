"""Long series keep their memory, their cycles and each series' own ways."""

import numpy as np
import pandas as pd
import pytest

from tsgen_lightning import Table

HOURS = pd.date_range("2015", periods=1000, freq="h")


def correlation(paths, lag):
    return np.corrcoef(paths[:, lag:].ravel(), paths[:, :-lag].ravel())[0, 1]


def test_memory_reaches_far_beyond_the_window_and_the_end_is_like_the_start(fit, smooth):
    real = smooth(40_000, 0.998) + smooth(40_000, 0.5)
    model = fit(pd.DataFrame({"x": real}))
    paths = model.generate(start=0, length=2000, samples=150).x.to_numpy().reshape(150, -1)
    for lag in (1, 20, 300):
        assert correlation(paths, lag) == pytest.approx(correlation(real[None], lag), abs=0.07)
    assert paths[:, -100:].std() == pytest.approx(paths[:, :100].std(), rel=0.12)
    assert paths.std() == pytest.approx(real.std(), rel=0.08)


def test_a_slow_feature_does_not_leap_between_windows(fit, smooth):
    slow = smooth(30_000, 0.997)
    real = pd.DataFrame({"slow": slow, "fast": 0.3 * slow + smooth(30_000, 0.3)})
    paths = fit(real).generate(length=500, samples=60).slow.to_numpy().reshape(60, -1)
    changes = (paths[:, 8:] - paths[:, :-8]).std(0)
    assert changes.mean() == pytest.approx((slow[8:] - slow[:-8]).std(), rel=0.1)
    assert changes.max() < 1.4 * changes.mean()


def test_steady_cycles_keep_their_period_and_size(fit, smooth):
    steps = np.arange(4000)
    real = pd.DataFrame(
        {
            name: np.sin(2 * np.pi * steps / period)
            for name, period in [("tide", 12.42), ("slow", 264)]
        }
    )
    real = (real + 0.05 * smooth(8000, 0).reshape(-1, 2)).round(3)
    model = fit(real)
    assert 1 / np.array(model.spec.steady_cycles) == pytest.approx([12.42, 264], rel=1e-3)
    later = model.generate(start=40_000, length=1056)
    for name, period in ("tide", 12.42), ("slow", 264):
        wave = 2 * (later[name] * np.exp(2j * np.pi * later.step / period)).mean()
        assert abs(wave) == pytest.approx(1, abs=0.03)


def test_a_wandering_cycle_that_is_longer_than_the_window_comes_back(fit):
    phase = np.random.default_rng(0).normal(2 * np.pi / 60, 0.06, 6000).cumsum()
    real = np.sin(phase) + np.random.default_rng(1).normal(0, 0.3, 6000)
    paths = fit(pd.DataFrame({"x": real})).generate(length=1000, samples=20).x.to_numpy()
    for lag in (30, 60):
        found = correlation(paths.reshape(20, -1), lag) / correlation(real[None], lag)
        assert 0.5 < found < 1.2


def test_a_flag_can_have_a_steady_cycle():
    working = 1 * (np.arange(4000) // 24 % 7 < 5)
    cycles = Table(pd.DataFrame({"working": working})).spec.steady_cycles
    assert 1 / cycles[0] == pytest.approx(168, rel=1e-3)


@pytest.mark.parametrize(("step", "period"), [("h", 24), ("D", 7)])
def test_a_shape_that_lasts_for_some_cycles_comes_back_and_drifts_away(fit, smooth, step, period):
    cycles = 1500
    shapes = np.stack([smooth(cycles, 0.9) for _ in range(period)], 1)
    real = (shapes - shapes.mean(1, keepdims=True)).ravel() + smooth(cycles * period, 0.3)
    usual = 3 * np.sin(2 * np.pi * np.arange(len(real)) / period)
    table = pd.DataFrame({"time": pd.date_range("1990", periods=len(real), freq=step)})
    model = fit(table.assign(x=real + usual), time="time")
    drawn = model.generate(start="1990-01-01", length=60 * period, samples=30)
    paths = drawn.x.to_numpy().reshape(30, -1) - usual[: 60 * period]
    for lag in (3 * period, 3 * period + 3, 8 * period, 40 * period):
        assert correlation(paths, lag) == pytest.approx(correlation(real[None], lag), abs=0.07)
    assert paths.std() == pytest.approx(real.std(), rel=0.06)

    steady = fit(table.assign(x=smooth(len(real)) + usual), time="time")
    assert steady.slow_levels.seasonal.sum() < 0.01 * steady.slow_levels.variances.sum()


@pytest.mark.parametrize("seed", range(4))
def test_a_cycle_that_wanders_is_not_taken_for_a_steady_one(seed):
    phase = np.random.default_rng(seed).normal(0.3, 0.1, 6000).cumsum()
    assert Table(pd.DataFrame({"x": np.sin(phase)})).spec.steady_cycles == []


@pytest.fixture
def scales(smooth):
    def series(name, size, peak):
        day = np.cos(2 * np.pi * (HOURS.hour - peak) / 24)
        wet = (smooth(1000) - 0.3).clip(0)
        columns = {"net": size * (day + 0.4 * smooth(1000)), "sales": (100 * size * wet).round()}
        return pd.DataFrame({"id": name, "time": HOURS, **columns})

    return pd.concat([series(name, 10**i, 6 * i) for i, name in enumerate("abcd")])


@pytest.mark.parametrize("static", [["id"], []])
def test_each_named_series_keeps_its_own_scale_and_habits(fit, scales, static):
    model = fit(scales, time="time", id="id", static=static)
    drawn = model.generate(pd.DataFrame({"id": [*"abcD"]}), length=1000, samples=3)
    drawn["id"] = drawn.id.str.lower()
    ratio = drawn.groupby("id").net.std() / scales.groupby("id").net.std()
    assert ratio.between(0.9, 1.1).all()
    amounts = [table[table.sales > 0].groupby("id").sales.median() for table in (drawn, scales)]
    assert (amounts[0] / amounts[1]).between(0.5, 2).all()
    peaks = drawn.groupby(["id", drawn.time.dt.hour]).net.mean().unstack().idxmax(axis=1)
    assert (abs((peaks - [0, 6, 12, 18] + 12) % 24 - 12) <= 1).all()


def test_fill_takes_a_profile_from_its_input_and_other_series_draw_one(fit, scales):
    model, small = fit(scales, time="time", id="id"), scales[scales.id == "a"]
    for rows, share in (1000, 0.15), (100, 0.5):
        past = small.head(rows).assign(id="new", net=small.net.head(rows) / 5)
        later = model.fill(past, horizon=500).net[rows:]
        assert later.std() == pytest.approx(past.net.std(), rel=share)
    sizes = model.generate(length=200, samples=60).groupby("sample").net.std()
    assert (sizes.min() < 5, sizes.max() > 300, sizes.round(1).nunique() > 40) == (True,) * 3


def test_a_price_keeps_its_drift_its_tails_and_the_memory_of_its_size(fit, smooth):
    shocks = np.random.default_rng(1).standard_t(6, 8000)
    returns = 0.001 + 0.006 * np.exp(0.5 * smooth(8000, 0.99)) * shocks
    real = pd.DataFrame(
        {"day": pd.bdate_range("1990", periods=8000), "price": np.exp(returns.cumsum())}
    )
    paths = fit(real, time="day").fill(real.tail(50), horizon=1500, samples=100).price.to_numpy()
    drawn = np.diff(np.log(paths.reshape(100, -1)))[:, 50:]
    assert drawn.mean() == pytest.approx(returns.mean(), abs=2e-4)
    assert drawn.std() == pytest.approx(returns.std(), rel=0.12)
    assert drawn.sum(1).std() == pytest.approx(returns.std() * 1500**0.5, rel=0.3)
    assert pd.Series(drawn.ravel()).kurt() > 0.4 * pd.Series(returns).kurt()
    for lag in (1, 50):
        assert correlation(abs(drawn), lag) > 0.55 * correlation(abs(returns[None]), lag)


def test_states_that_last_are_continued_window_by_window(fit, smooth):
    states = (np.random.default_rng(0).random(20_000) < 1 / 300).cumsum() % 3
    model = fit(pd.DataFrame({"power": 5 * states + 0.3 * smooth(20_000, 0)}))
    assert model.slow_levels.chained
    assert not fit(pd.DataFrame({"x": smooth(5000, 0.99)})).slow_levels.chained
    drawn = model.generate(length=300, samples=20)
    assert drawn.equals(model.generate(length=300, samples=20))
    np.testing.assert_allclose(
        model.generate(length=200, batch_size=1).power, drawn.power[:200], atol=1e-3
    )
    steps = abs(np.diff(drawn.power.to_numpy().reshape(20, -1))).mean(0)
    assert steps[15::8].mean() < 1.15 * steps.mean()
    assert model.fill(drawn.head(9).drop(columns="sample"), horizon=99).power.notna().all()


def test_short_series_without_profiles_come_back_at_their_own_levels(fit, smooth):
    real = pd.DataFrame({"id": np.repeat(range(8), 100), "t": np.tile(range(100), 8)})
    model = fit(
        real.assign(x=real.id + 0.5 * smooth(800)), time="t", id="id", split="none", trend=True
    )
    assert model.spec.profiles is None
    drawn = model.generate(pd.DataFrame({"id": range(8)}), length=100, samples=5)
    np.testing.assert_allclose(drawn.groupby("id").x.mean(), range(8), atol=0.6)


def test_labels_that_outlast_a_window_are_continued_and_rain_is_not(fit):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.arange(200).repeat(48), "t": np.tile(range(48), 200)})
    switches = (random.random(len(table)) < 0.05) | (table.t == 0)
    plans = pd.Series(random.choice(["a", "b", "c"], len(table))).where(switches).ffill()
    rain = random.exponential(3, len(table)).round(1) * (random.random(len(table)) < 0.02)
    assert fit(table.assign(plan=plans), time="t", id="id").slow_levels.chained
    assert not fit(table.assign(rain=rain), time="t", id="id").slow_levels.chained


def test_a_state_that_the_season_decides_needs_no_chain(fit):
    days = pd.date_range("1990", periods=6000)
    frame = pd.DataFrame({"day": days, "open": 1 * days.month.isin([5, 6, 7, 8, 9])})
    model = fit(frame, time="day", ignore_rules=["time"], window=8)
    assert not model.slow_levels.chained
