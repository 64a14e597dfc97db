"""A shift, a season or a trend is no random walk, and a cycle must be in the data."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from tsgen_lightning.datamodules.table import Table
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.models.diffusion import Diffusion


def test_a_level_shift_stays_near_the_real_range_and_continues_at_the_last_level(case):
    real, model = case("step")
    drawn = model.generate(length=2200, samples=10)
    assert drawn.visits.between(70, 650).all()
    assert drawn.visits[drawn.time < "2016-12"].mean() == pytest.approx(100, rel=0.03)
    for past, level in (real, 500), (real[:400], 100), (real[-50:].assign(visits=300), 300):
        last = model.fill(past, horizon=730, samples=4).groupby("sample").visits.last()
        assert last.between(0.8 * level, 1.2 * level).all()


def test_series_keep_their_own_shifts(fit, smooth):
    dates = {"a": 200, "b": 400, "c": 600}
    frame = pd.concat(
        pd.DataFrame(
            {"id": name, "t": range(800), "x": smooth(800) + 30 * (np.arange(800) >= date)}
        )
        for name, date in dates.items()
    )
    model = fit(frame, time="t", id="id", static=["id"], split="none")
    drawn = model.generate(pd.DataFrame({"id": [*dates]}), length=800)
    assert drawn[drawn.x > 15].groupby("id").t.min().to_dict() == dates


@pytest.mark.parametrize("seed", [10, 15, 25])
def test_a_rise_is_kept_even_if_it_is_only_just_a_shift(fit, seed):
    month, noise = np.arange(480), np.random.default_rng(seed).normal(size=480)
    price = (
        20 + (month >= 120) * (6 + 2 * np.sin(month * np.pi / 6)) + lfilter([0.6], [1, -0.9], noise)
    )
    table = pd.DataFrame({"t": pd.date_range("1980", periods=480, freq="MS"), "x": price.round(2)})
    drawn = fit(table, time="t", window=24).generate(length=480, samples=10)
    assert drawn.x[drawn.t >= "2000"].mean() - drawn.x[drawn.t < "1985"].mean() > 4


def test_the_seasons_go_on(case):
    real, model = case("weekly_temperature", "week", id="shop")
    later = model.fill(real, horizon=156).query("week > @real.week.max()")
    assert not any(model.spec.unit_root)
    assert later.temp_f.between(5, 112).all()
    months = [table.groupby(table.week.dt.month).temp_f.mean() for table in (real, later)]
    assert (months[0] - months[1]).abs().max() < 7


def test_growth_goes_on_and_what_a_column_cannot_hold_is_refused(case):
    real, model = case("growth")
    drawn = model.generate(length=2000)
    assert drawn.users[1400:1460].mean() == pytest.approx(real.users[1400:].mean(), rel=0.15)
    assert drawn.users.iloc[-1] > 4 * real.users.max()
    with (
        pytest.warns(InputWarning, match="extrapolation"),
        pytest.raises(InputError, match="users reaches"),
    ):
        model.generate(start="2055", length=16)
    floats = real.assign(users=real.users + 0.5)
    with pytest.warns(InputWarning), pytest.raises(InputError, match="users grows beyond"):
        Diffusion(Table(floats, time="time").spec).generate(start="2900")


def test_a_price_begins_at_the_level_of_its_date_and_keeps_near_its_range(price_model, prices):
    drawn = price_model.generate(length=len(prices), samples=30)
    assert drawn.Close.between(0.6 * prices.Close.min(), 1.5 * prices.Close.max()).all()
    assert drawn.groupby("sample").Close.last().std() > 10
    for row in (0, len(prices) - 1):
        first = price_model.generate(start=prices.Date[row], length=1).Close[0]
        assert first == pytest.approx(prices.Close[row], rel=0.1)


@pytest.mark.parametrize("seed", range(8))
def test_random_walks_stay_random_walks_with_no_calendar(seed):
    random = np.random.default_rng(seed)
    returns = random.standard_t(4, 1500) * np.exp(0.3 * random.normal(size=30)).repeat(50) / 100
    frame = pd.DataFrame(
        {"day": pd.bdate_range("2015", periods=1500), "price": 50 * np.exp(returns.cumsum())}
    )
    spec = Table(frame, time="day").spec
    assert (spec.unit_root[0], spec.shifted, spec.trending, spec.calendar) == (True, [], [], [])


@pytest.mark.parametrize(
    ("shape", "cycles"),
    [
        (lambda t: 0 * t.hour, []),
        (lambda t: 0.3 * np.cos(t.hour / 24 * 2 * np.pi), ["hour"]),
        (lambda t: 0.7 * (t.day_of_week > 4), ["weekday"]),
        (lambda t: 0.5 * np.cos(t.day_of_year / 365 * 2 * np.pi), ["day_of_year"]),
        (lambda t: 1.5 * (t.month == 12), ["day_of_year"]),
    ],
)
def test_a_cycle_is_a_condition_if_the_data_shows_it(smooth, shape, cycles):
    time = pd.date_range("2020", "2022-12-31", freq="2h")
    rain = (smooth(len(time)) + np.asarray(shape(time)) - 0.5).clip(0).round(1)
    assert Table(pd.DataFrame({"time": time, "rain": rain}), time="time").spec.calendar == cycles


@pytest.mark.parametrize("length", [20, 40, 100])
def test_short_named_series_keep_their_own_levels(fit, smooth, length):
    levels, days = {"a": 500, "b": 100, "c": 300}, pd.date_range("2020", periods=length)
    frame = pd.concat(
        pd.DataFrame({"id": name, "day": days, "x": level + 10 * smooth(length, 0.3)})
        for name, level in levels.items()
    )
    model = fit(frame, time="day", id="id")
    drawn = model.generate(pd.DataFrame({"id": list(levels)}), length=length, samples=20)
    real, own = frame.groupby("id").x, drawn.groupby("id").x
    np.testing.assert_allclose(own.mean(), real.mean(), atol=5)
    np.testing.assert_allclose(own.std(), 10, rtol=0.35)
