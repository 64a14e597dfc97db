import numpy as np
import pandas as pd
import pytest
import torch

import tsgen_lightning as package
from tsgen_lightning.population.history import PER_COLUMN


@pytest.fixture(scope="module")
def visits():
    """On working days from 9 to 17, some at the same minute. Half of the customers come once."""
    random = np.random.default_rng(0)
    counts = np.where(random.random(500) < 0.5, 1, random.integers(2, 12, 500))
    table = pd.DataFrame({"customer": np.arange(500).repeat(counts)})
    days = pd.bdate_range("2023-01-02", "2023-06-30")
    minutes = pd.to_timedelta(random.integers(540, 1020, len(table)), "min")
    table["time"] = days[random.integers(0, len(days), len(table))] + minutes
    table = pd.concat([table, table.sample(200, random_state=0)]).sort_values(["customer", "time"])
    table["item"] = random.choice(["tea", "cake"], len(table))
    table["price"] = np.where(
        table["item"] == "tea", 2.5, random.uniform(4, 9, len(table)).round(2)
    )
    table["time"] = table.time.dt.tz_localize("Europe/Zurich")
    table["day"] = table.time.dt.day_name()
    return table.reset_index(drop=True)


@pytest.fixture(scope="module")
def shop(fitted, visits):
    return fitted(visits, 150, time="time", id="customer", events=True)


def test_events_keep_their_order_hours_weekdays_and_period(shop, visits):
    drawn = shop.generate(series=1500)
    waits = drawn.groupby("customer").time.diff().dropna()
    assert waits.min() == pd.Timedelta(0)
    assert (waits == pd.Timedelta(0)).mean() == pytest.approx(0.14, abs=0.05)
    assert drawn.time.dt.hour.between(9, 16).all()
    assert (drawn.time.dt.day_of_week < 5).all()
    assert (drawn.day == drawn.time.dt.day_name()).all()
    assert visits.time.min() <= drawn.time.min() < drawn.time.max() <= visits.time.max()
    ours, theirs = (table.groupby("customer").size() for table in (drawn, visits))
    assert (ours == 1).mean() == pytest.approx((theirs == 1).mean(), abs=0.06)
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.15)
    assert (drawn.price == 2.5).groupby(drawn["item"]).mean().tolist() == pytest.approx(
        [0, 1], abs=0.1
    )


def test_events_are_the_same_in_any_batches_and_keep_to_a_given_period(shop):
    pd.testing.assert_frame_equal(shop.generate(series=30, batch_size=7), shop.generate(series=30))
    later = shop.generate(series=200, start="2030-03-02", end="2030-04-30")
    assert later.time.dt.strftime("%Y-%m").isin(["2030-03", "2030-04"]).all()
    assert (later.time.dt.day_of_week < 5).all()
    assert later.time.dt.hour.between(9, 16).all()


def test_drawing_slot_by_slot_uses_the_odds_that_training_fits(shop, visits):
    data = package.Table(visits, time="time", id="customer", events=True)
    turns = data.dataset_for(shop.spec).readings("train").batch(torch.arange(200))
    with torch.no_grad():
        drawing = torch.cat([*shop.autoregression.in_turn(turns)], 1)
        torch.testing.assert_close(drawing, shop.autoregression.outputs(turns))


def test_what_events_cannot_do_is_refused(shop, visits):
    with pytest.raises(package.InputError, match="start and end"):
        shop.generate(length=5)
    with pytest.raises(package.InputError, match="no steps to fill"):
        shop.fill(visits)
    with pytest.raises(package.InputError, match="no covariates"):
        package.Table(visits, time="time", id="customer", events=True, covariates="price").summary()


def test_a_log_of_nothing_but_times_can_be_drawn(fitted, visits):
    drawn = fitted(visits[["time"]], 20, time="time", events=True).generate(samples=2)
    assert list(drawn) == ["sample", "time"]
    assert len(drawn) / 2 == pytest.approx(len(visits), rel=0.3)


def measurements():
    """A pulse at most hours, and two laboratory values that are always taken together."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"stay": np.arange(150).repeat(20), "hour": np.tile(np.arange(20), 150)})
    own = random.normal(size=(150, 3))[table.stay] + 0.2 * random.normal(size=(len(table), 3))
    table[["pulse", "urea", "salt"]] = (own * [10, 3, 4] + [80, 20, 140]).round(1)
    table.loc[random.random(len(table)) < 0.8, ["urea", "salt"]] = np.nan
    return table


def test_sparse_readings_keep_who_is_measured_when_and_each_one_s_level(fitted):
    table = measurements()
    model = fitted(table, 200, time="hour", id="stay", window=8)
    drawn = model.generate(series=300)
    assert model.spec.is_sparse
    assert drawn.urea.isna().mean() == pytest.approx(0.8, abs=0.03)
    assert (drawn.urea.isna() == drawn.salt.isna()).mean() > 0.97
    assert drawn.groupby("stay").pulse.std().mean() < 0.4 * drawn.pulse.std()
    assert model.fill(table.head(40)).notna().all(axis=None)


def test_measurements_come_back_in_their_long_layout():
    long = measurements().melt(["stay", "hour"], var_name="what").dropna()
    long = long.assign(hour=long.hour * 60 + long.stay % 7).sort_values(["stay", "hour"])
    options = {"time": "hour", "id": "stay", "variable": "what", "events": True}
    drawn = package.synthesize(long, max_steps=20, quiet=True, **options)
    assert list(drawn) == list(long)
    assert drawn.stay.nunique() == 150
    assert drawn.value.notna().all()
    assert drawn.what.value_counts().to_dict() == pytest.approx(
        long.what.value_counts().to_dict(), rel=0.25
    )
    assert drawn.attrs["metrics"]["verdict"]["grade"] != "copies"


def test_a_small_table_keeps_its_rates_although_the_network_overfits(quiet_trainer):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"patient": np.arange(150).repeat(4)})
    table["day"] = random.integers(1, 90, (150, 4)).cumsum(1).ravel()
    signs = [f"sign {number}" for number in range(6)]
    table[signs] = 1 * (random.random((600, 6)) < 0.3)
    data = package.Table(table, time="day", id="patient", events=True)
    model = package.Diffusion(data.spec)
    quiet_trainer(max_steps=240).fit(model, data)
    rates = model.generate(series=1500)[signs].mean()
    assert rates.to_numpy() == pytest.approx(table[signs].mean().to_numpy(), abs=0.03)


def test_series_of_a_few_short_sessions_get_as_many_rows(fitted):
    random = np.random.default_rng(0)
    sessions = random.integers(0, 10**7, (400, 2, 1))
    clicks = sessions + random.integers(5, 60, (400, 2, 8)).cumsum(2)
    table = pd.DataFrame({"user": np.arange(400).repeat(16), "second": clicks.ravel()})
    drawn = fitted(table, 200, time="second", id="user", events=True).generate(series=300)
    assert len(drawn) / 300 == pytest.approx(16, rel=0.3)


def test_a_counter_rises_through_the_waves_that_a_panel_skips(fitted):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"id": range(400), "born": random.integers(20, 40, 400)})
    frame = frame.merge(pd.DataFrame({"wave": range(16)}), "cross").sample(frac=0.4, random_state=0)
    frame["age"], frame["x"] = frame.pop("born") + frame.wave, random.normal(size=len(frame))
    model = fitted(frame, 300, time="wave", id="id")
    assert model.spec.is_sparse
    rises = model.generate(series=300).groupby("id")[["wave", "age"]].diff().dropna()
    assert rises.age.mean() == pytest.approx(rises.wave.mean(), rel=0.1)
    assert rises.age.corr(rises.wave) > 0.8


def log_of_orders(count=6000, seed=0):
    """One shop. Orders have two rows on average, and come from 9 to 17."""
    random = np.random.default_rng(seed)
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 200, count // 2), "D")
    times = days + pd.to_timedelta(random.integers(9 * 3600, 17 * 3600, len(days)), "s")
    table = pd.DataFrame({"time": times.repeat(random.geometric(0.5, len(times))).sort_values()})
    return table.assign(amount=random.lognormal(2, 0.5, len(table)).round(2))


def test_a_long_log_is_drawn_in_strands_that_leave_no_trace(fitted):
    real = log_of_orders()
    model = fitted(real, 100, time="time", events=True)
    assert model.spec.census.forks
    drawn, both = model.generate(), model.generate(samples=2, batch_size=1)
    pd.testing.assert_frame_equal(drawn, both[both["sample"] == 0])
    assert drawn.time.is_monotonic_increasing
    assert drawn.time.dt.hour.between(9, 16).all()
    assert (drawn.time.min(), drawn.time.max()) == (real.time.min(), real.time.max())
    assert drawn.time.duplicated().mean() == pytest.approx(0.5, abs=0.05)
    assert (drawn.time == drawn.time.max()).sum() < 20
    weeks = drawn.resample("7D", on="time").size()[:-1]
    assert weeks.to_numpy() == pytest.approx(len(real) * 7 / 200, rel=0.45)
    assert len(drawn) == pytest.approx(len(real), rel=0.1)


def test_products_keep_their_prices_and_customers_their_favourites(fitted):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"customer": np.arange(400).repeat(20)})
    table["day"] = np.sort(random.integers(0, 365, (400, 20))).ravel()
    liked = random.integers(0, 150, (400, 3))[table.customer, random.integers(0, 3, len(table))]
    liked[:3] = 150
    prices = random.uniform(1, 90, 151).round(2)
    table = table.assign(product=[f"P{n}" for n in liked], price=prices[liked])
    table["weight"] = ((1 + liked % 2 * 9) * random.lognormal(0, 0.1, len(table))).round(1)
    drawn = fitted(table, 300, time="day", id="customer", events=True).generate(series=300)
    number = drawn["product"].str[1:].astype(int)
    assert 150 not in set(number)
    assert number.nunique() > 100
    assert drawn.price.tolist() == prices[number].tolist()
    assert ((drawn.weight > 4) == number % 2).mean() > 0.8
    assert number.groupby(drawn.customer).nunique().mean() < 6


def test_training_sees_all_of_a_long_log():
    table = log_of_orders(30_000)
    readings = package.Table(table, time="time", events=True, split="none").dataset.readings(
        "train"
    )
    taught = readings.steps[readings.taught]
    assert np.histogram(taught, 10, (0, readings.steps[-1]))[0].min() > 0.08 * len(table)
    rows = readings.inputs[readings.taught, PER_COLUMN + 6]
    assert rows == pytest.approx(np.log1p(readings.taught) - 1, abs=1e-4)


def test_the_price_of_trades_keeps_its_ticks_and_its_course(fitted):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"second": random.integers(1, 60, 6000).cumsum()})
    table["price"] = (50 + random.choice([-0.01, 0, 0, 0.01], 6000).cumsum()).round(2)
    table["size"] = random.integers(1, 500, 6000)
    table["value"] = (table.price * table["size"]).round(2)
    model = fitted(table, 30, time="second", events=True)
    assert model.spec.census.forks
    drawn = model.generate()
    ticks = drawn.price.diff().abs().round(2)
    assert (ticks == 0).mean() == pytest.approx(0.5, abs=0.06)
    assert ticks.max() <= 0.02
    assert drawn.price.mean() == pytest.approx(table.price.mean(), abs=0.15)
    assert drawn.value.tolist() == pytest.approx((drawn.price * drawn["size"]).tolist())
    quotes = table.assign(ask=table.price + random.choice([0.01, 0.02], 6000))
    spec = package.Table(quotes, time="second", events=True).spec
    assert "walk" not in [rule.kind for rule in spec.rules]
    assert not spec.census.forks
