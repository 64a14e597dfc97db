import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgen_lightning.encoding.codecs import Continuous
from tsgen_lightning.encoding.column import Column
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.generation.totals import Totals

pytestmark = pytest.mark.filterwarnings("error::tsgen_lightning.errors.InputWarning")
WEEK = {"start": "2030-01-01", "end": "2030-01-07"}
DAYS = pd.date_range("2030-01-01", periods=7)


def rows(*lines):
    return pd.DataFrame([WEEK | line for line in lines])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 59), st.integers(1, 60)), min_size=1, max_size=6),
    st.integers(0, 99),
)
def test_any_totals_that_some_values_have_are_met_within_the_bounds(periods, seed):
    random, column = (
        np.random.default_rng(seed),
        Column("x", Continuous(0, 1), decimals=1, low=0, high=5),
    )
    truth, drawn = random.normal(0, 2, (2, 60)).clip(0, 5).round(1)
    begin, end = np.array([(b, min(b + n, 60)) for b, n in periods]).T
    sums = np.array([truth[b:e].sum() for b, e in zip(begin, end, strict=True)])
    given = np.where(random.random(60) < 0.2, truth, np.nan)
    totals = Totals(column, begin, end, sums, np.zeros(len(sums), bool), np.ones(60, bool), given)
    assert not totals.are_contradictory()
    assert not totals.out_of_bounds().any()
    drawn = np.where(np.isnan(given), drawn, given)
    met = totals.met(drawn, np.zeros(60), np.full(60, 5.0), random.random(60))
    assert [met[b:e].sum() for b, e in zip(begin, end, strict=True)] == pytest.approx(
        sums, abs=0.101
    )
    assert ((met >= 0) & (met <= 5) & (met == met.round(1))).all()
    assert np.array_equal(met[~totals.free], drawn[~totals.free])


def test_days_and_their_week_are_met_to_the_rounding_and_dry_hours_stay_dry(model, stations):
    days = pd.DataFrame(
        {"start": DAYS, "end": DAYS, "rain_sum": [0, 12.3, np.nan, 0, 4, np.nan, 1]}
    )
    week = {"start": DAYS[0], "end": DAYS[-1], "rain_sum": 30, "temperature_mean": 5.55}
    out = model.generate(
        stations.head(2), **WEEK, samples=3, targets=pd.concat([days, pd.DataFrame([week])])
    )
    daily = out.groupby(["sample", "station", out.time.dt.day]).rain.sum().to_numpy().reshape(6, 7)
    np.testing.assert_allclose(daily[:, [0, 1, 3, 4, 6]], [[0, 12.3, 0, 4, 1]] * 6, atol=1e-9)
    np.testing.assert_allclose(daily.sum(1), 30)
    np.testing.assert_allclose(
        out.groupby(["sample", "station"]).temperature.mean(), 5.55, atol=1e-3
    )
    assert (out.rain == 0).mean() > 0.6
    assert (out[["rain", "temperature"]] == out[["rain", "temperature"]].round(1)).all(axis=None)
    assert out.temperature.diff().abs().median() < 2


def test_targets_go_to_their_own_series_and_do_not_depend_on_the_batch(model, stations):
    targets = rows(
        {"STATION": "b", "Temperature_Mean": 12}, {"STATION": "Z", "Temperature_Mean": 0}
    )
    with pytest.warns(InputWarning, match="left out 1 row"):
        out = model.generate(stations.head(2), **WEEK, targets=targets)
    assert (out.groupby("station").temperature.mean().round(2) == 12).tolist() == [False, True]
    alone = model.generate(stations[1:2], **WEEK, targets=targets.head(1), batch_size=2)
    np.testing.assert_allclose(alone.temperature, out.temperature[168:], atol=0.11)


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("2030-01", "2030-01"),
        ("01.01.2030", "31.01.2030"),
        ("2030-01-01 00:00", "2030-01-31 23:00"),
    ],
)
def test_a_period_may_be_spelled_in_several_ways(model, stations, tmp_path, start, end):
    (path := tmp_path / "bills.csv").write_text(f"Bills\nStart;End;rain_sum\n{start};{end};80,5\n")
    with pytest.warns(InputWarning, match="1 line above"):
        out = model.generate(stations.head(1), "2029-12-30", end="2030-02-02", targets=path)
    assert out.rain[out.time.dt.month == 1].sum() == pytest.approx(80.5)


def test_fill_meets_a_total_around_the_observed_cells(model, weather, stations):
    table = weather.head(72).merge(stations)
    table.loc[30:60, "temperature"] = np.nan
    targets = pd.DataFrame({"start": ["2021-03-02"], "end": "2021-03-02", "temperature_mean": 11})
    out = model.fill(table, targets=targets)
    assert out.temperature[24:48].mean() == pytest.approx(11, abs=0.01)
    assert out.temperature[table.temperature.notna()].equals(table.temperature.dropna())
    with pytest.raises(InputError, match="observed cells do not change"):
        model.fill(table, targets=targets.assign(start="2021-03-01", end="2021-03-01"))


def test_a_chosen_return_is_reached_without_a_leap_and_in_order(price_model, prices):
    last, day = prices.Close.iloc[-1], prices.Date.iloc[-1] + pd.offsets.BDay(120)
    targets = pd.DataFrame({"start": [day], "end": day, "Close_mean": round(0.8 * last, 2)})
    out = price_model.fill(prices.tail(30), horizon=150, samples=8, targets=targets)
    assert (out.Close[out.Date == day] == targets.Close_mean[0]).all()
    assert np.abs(np.diff(np.log(out.Close.to_numpy().reshape(8, -1)))).max() < 0.06
    assert out.Close.between(out.Low, out.High).all()


def test_a_far_target_warns_and_is_met(model, stations):
    with pytest.warns(InputWarning, match="temperature is 60, far outside"):
        out = model.generate(stations.head(1), **WEEK, targets=rows({"temperature_mean": 60}))
    assert out.temperature.mean() == pytest.approx(60, abs=0.01)


@pytest.mark.parametrize(
    ("targets", "words"),
    [
        (rows({"rain_sum": -1}), "rain_sum is -1 in row 1, which cannot be met"),
        (rows({"humidity_mean": -1}), "lies from 0 to"),
        (rows({"rain_sum": 5}, {"end": "2030-01-02", "rain_sum": 6}), "contradict each other"),
        (rows({"rain_sum": 5, "rain_mean": 5}), "contradict each other"),
        (rows({"snow_sum": 5}), "'snow_sum' names no column"),
        (rows({"rain": 5}), "needs the columns start and end, and one such as"),
        (rows({"rain_sum": "wet"}), "'wet' is not a number"),
        (rows({"wind_direction_mean": 5}), "cannot have a target; it is angle"),
        (rows({"end": "2030-01-09", "rain_sum": 5}), "only partly"),
        (rows({"end": "2029-01-09", "rain_sum": 5}), "ends before"),
        (rows({"end": None, "rain_sum": 5}), "'end' is blank in row 1"),
        (rows({"end": "soon", "rain_sum": 5}), "'soon' is no date"),
        (rows({"start": "01/02/2030", "end": "01/03/2030", "rain_sum": 5}), "day or the month"),
        (rows({"start": "2031", "end": "2031", "rain_sum": 5}), "no row is for"),
    ],
)
def test_targets_that_cannot_be_met_are_refused(model, stations, targets, words):
    with pytest.raises(InputError, match=words):
        model.generate(stations.head(1), **WEEK, targets=targets)


def test_targets_against_the_order_of_the_columns_are_refused(price_model):
    targets = pd.DataFrame(
        {"start": ["2020-03"], "end": "2020-03", "Low_mean": 90, "High_mean": 80}
    )
    with pytest.raises(InputError, match="cannot be met in the order"):
        price_model.generate(start="2020-03", end="2020-03", targets=targets)
