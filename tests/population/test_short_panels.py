"""Many series that are each a few windows long, and differ mostly in their levels."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tsgen_lightning as tsgen
from tsgen_lightning.encoding.codecs import Continuous
from tsgen_lightning.generation.plan import Plan

MONTHS = pd.date_range("2015-01-01", periods=60, freq="MS")
OPTIONS = {"time": "time", "id": "shop", "window": 12}


def shops(count=60, seed=0):
    """Sales and revenue go with a shop's size. Revenue doubles over the five years."""
    random = np.random.default_rng(seed)
    table = pd.MultiIndex.from_product([range(count), MONTHS], names=["shop", "time"])
    table = table.to_frame(index=False)
    size, age = random.lognormal(4, 0.8, count)[table.shop], np.tile(np.arange(60), count)
    table["sales"] = (size * random.lognormal(0, 0.1, len(table))).round().astype(int)
    table["revenue"] = (size * 2 ** (age / 60) * random.lognormal(3, 0.1, len(table))).round(2)
    return table


@pytest.fixture(scope="module")
def chain(fitted):
    return fitted(shops(), **OPTIONS)


def test_new_series_keep_their_levels_and_the_ties_between_them(chain):
    drawn = chain.generate(series=200)
    logs = np.log(drawn[["sales", "revenue"]])
    means = logs.groupby(drawn.shop).mean()
    assert means.sales.corr(means.revenue) > 0.95
    assert means.sales.std() > 0.5
    assert logs.sales.groupby(drawn.shop).std().median() == pytest.approx(0.1, abs=0.03)


def test_series_that_share_their_dates_follow_the_period_and_stay_level_after_it(chain):
    def level(start):
        drawn = chain.generate(series=100, start=start, length=12)
        return np.log2(drawn.revenue / drawn.sales).mean()

    first = level("2015-01-01")
    assert level("2019-01-01") - first == pytest.approx(0.8, abs=0.15)
    assert level("2030-01-01") - first == pytest.approx(0.9, abs=0.15)


def test_series_that_lie_together_have_no_life():
    table = shops()
    table[["sales", "revenue"]] = np.random.default_rng(0).normal(size=(len(table), 2))
    assert tsgen.Table(table, **OPTIONS).spec.life is None


def test_a_gap_is_filled_at_the_level_of_its_series(chain):
    given = shops(4, seed=1)
    hidden = given.time.dt.year.isin([2016, 2017])
    filled = chain.fill(given.assign(revenue=given.revenue.mask(hidden)))
    ratios = (filled.revenue / given.revenue)[hidden].groupby(given.shop).mean()
    assert ratios.to_numpy() == pytest.approx(1, abs=0.15)


def test_the_end_at_which_protection_cuts_a_count_is_no_floor():
    table = shops().assign(sales=lambda table: table.sales // 2)
    assert isinstance(tsgen.Table(table, **OPTIONS).spec.columns[0].codec, Continuous)


def test_a_course_does_not_stray_where_its_series_is_blank(fitted):
    table, random = shops()[["shop", "time"]], np.random.default_rng(0)
    swings = random.normal(0, 0.02, (60, 60)).cumsum(1).cumsum(1) / 10
    table["x"] = (random.normal(size=(60, 1)) + swings).ravel()
    table["x"] = table.x.mask((table.shop % 2 == 0) & (table.time < "2017-06"))
    drawn = fitted(table, **OPTIONS).generate(series=200, blanks=False)
    paths = drawn.pivot(index="time", columns="shop", values="x")
    assert (paths.iloc[6] - paths.iloc[0]).std() < 2 * (swings[:, 6] - swings[:, 0]).std() + 0.02


def test_columns_that_are_blank_together_are_blank_as_often_as_in_the_data(fitted):
    table = shops(300)
    small = table.groupby("shop").sales.transform("mean") < 35
    table = table.astype({"sales": float})
    table.loc[small & (table.time < "2016-03"), ["sales", "revenue"]] = np.nan
    drawn = fitted(table, **OPTIONS).generate(series=500)
    assert drawn.sales.isna().mean() == pytest.approx(table.sales.isna().mean(), rel=0.25)


def test_counters_start_where_the_attributes_and_the_date_put_them(fitted):
    random = np.random.default_rng(0)
    who = pd.DataFrame({"born": random.integers(1950, 1980, 300), "person": range(300)})
    who["year"], who["saved"] = random.integers(2000, 2020, 300), random.uniform(10, 50, 300)
    table = who.loc[who.index.repeat(8)].reset_index(drop=True)
    table["year"] += table.groupby("person").cumcount()
    table["age"] = table.year - table.born + random.uniform(0, 0.5, len(table)).round(2)
    table["saved"] += pd.Series(random.uniform(0, 2, len(table))).groupby(table.person).cumsum()
    model = fitted(table, time="year", id="person")
    later = model.generate(pd.DataFrame({"born": [1960]}), start=2015, length=1, samples=20)
    assert later.age.to_numpy() == pytest.approx(55, abs=2.5)
    first = model.generate(series=500).groupby("person").first()
    assert (first.age - (first.year - first.born)).abs().quantile(0.9) < 1.5
    assert first.saved.std() == pytest.approx(who.saved.std(), rel=0.2)


def test_many_short_price_series_stay_random_walks():
    table, random = shops()[["shop", "time"]], np.random.default_rng(0)
    walks = random.normal(4, 1, (60, 1)) + random.normal(0, 0.02, (60, 60)).cumsum(1)
    spec = tsgen.Table(table.assign(close=np.exp(walks.ravel())), **OPTIONS).spec
    assert (spec.life, spec.unit_root) == (None, [True])


def test_a_course_does_not_stray_in_a_tail_that_was_held_out(fitted):
    table, random = shops()[["shop", "time"]], np.random.default_rng(0)
    swings = lfilter([0.05], [1, -0.7], random.normal(size=(60, 60)))
    table["x"] = (random.normal(size=(60, 1)) + swings).ravel()
    drawn = fitted(table, split="tail", **OPTIONS).generate(series=200)
    paths = drawn.pivot(index="time", columns="shop", values="x")
    assert (paths.iloc[-1] - paths.iloc[30]).std() < 1.5 * (swings[:, -1] - swings[:, 30]).std()


@pytest.fixture(scope="module")
def workers():
    """Pay goes with age. They enter at any age, in one of three years."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"person": np.arange(600).repeat(5), "year": np.tile(np.arange(5), 600)})
    table["age"] = random.integers(25, 60, 600)[table.person] + table.year
    table["year"] += random.integers(2000, 2003, 600)[table.person]
    return table.assign(pay=(table.age + random.normal(0, 3, len(table))).round(1))


def test_other_columns_go_with_the_level_of_a_counter(fitted, workers):
    model = fitted(workers, time="year", id="person")
    drawn = model.generate(series=500)
    assert list(drawn) == ["sample", "person", "year", "age", "pay"]
    assert drawn.age.corr(drawn.pay) > 0.9
    assert drawn.groupby("person").age.first().between(25, 59).all()

    given = workers[workers.person < 100]
    filled = model.fill(given.drop(columns="pay"))
    assert list(filled) == list(drawn)
    assert filled.age.tolist() == given.age.tolist()
    assert filled.age.corr(filled.pay) > 0.9


def test_series_that_enter_later_have_the_level_of_their_time(fitted):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"person": np.arange(600).repeat(4), "year": np.tile(np.arange(4), 600)})
    table["year"] += random.integers(2000, 2012, 600)[table.person]
    table["pay"] = table.year - 2000 + random.normal(size=len(table))
    model = fitted(table, time="year", id="person")
    drawn = model.generate(series=500)
    assert list(drawn) == ["sample", "person", "year", "pay"]
    assert drawn.year.corr(drawn.pay) > 0.85
    early, late = (model.generate(samples=200, start=year).pay.mean() for year in (2000, 2050))
    assert (early, late) == pytest.approx((1.5, 12.5), abs=1)


def test_the_last_rows_of_a_life_come_from_a_window_that_ends_with_it(fitted, monkeypatch):
    random = np.random.default_rng(0)
    lengths = random.integers(20, 60, 80)
    table = pd.DataFrame({"unit": np.arange(80).repeat(lengths)})
    left = table.groupby("unit").cumcount(ascending=False)
    table = table.assign(cycle=table.groupby("unit").cumcount(), wear=3 * np.exp(-left / 5))
    table["wear"] += random.normal(0, 0.2, len(table))
    model = fitted(table, time="cycle", id="unit", window=12)
    ends, draw = [], Plan.draw

    def noted(plan, sample, segment, start, *rest):
        ends.extend(start + 12)
        return draw(plan, sample, segment, start, *rest)

    monkeypatch.setattr(Plan, "draw", noted)
    for length in (13, 30, 41, 95):
        alone, together = (model.generate(length=length, batch_size=size) for size in (1, 64))
        assert ends[-1] == length
        pd.testing.assert_frame_equal(alone, together, atol=1e-3)
