"""Extremes are data, and only evident error codes are not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tsgen_lightning.datamodules.table import Table
from tsgen_lightning.encoding.error_codes import find_error_codes
from tsgen_lightning.errors import InputWarning


def hourly(**columns):
    rows = len(next(iter(columns.values())))
    return pd.DataFrame({"time": pd.date_range("2021", periods=rows, freq="h"), **columns})


@pytest.mark.parametrize("bounds", [None, {"price": [-500, 15_000]}])
def test_spikes_come_about_as_often_and_leave_ordinary_hours_alone(case, fit, bounds):
    real = case("spikes")[0]
    price = fit(real, time="time", bounds=bounds).generate(length=2190, samples=200).price
    assert (price > 1000).mean() == pytest.approx((real.price > 1000).mean(), rel=0.3)
    assert 8000 < price.max() < 9500
    assert not price.between(150, 3000).any()
    assert price[price < 150].std() == pytest.approx(real.price[real.price < 150].std(), rel=0.05)


def test_a_gap_inside_a_spike_is_filled_near_its_neighbours(case, model):
    gap = pd.read_csv(Path(__file__).with_name("cases") / "spike_gap.csv.xz")
    assert (case("spikes")[1].fill(gap, samples=5).price.to_numpy()[25::48] == 5000).all()
    # Also for a model that has never seen one.
    gap = gap.rename(columns={"price": "temperature"}).assign(latitude=46.5, altitude=900)
    gap["temperature"] = gap.temperature.replace(40, 8)
    assert model.fill(gap).temperature[25] == 5000


def test_a_flood_is_kept_and_rare_spikes_keep_their_rate_and_size(case):
    real, model = case("flood")
    drawn = model.generate(length=1460, samples=60)
    assert (drawn.flow > 300).sum() == pytest.approx(60, rel=0.4)
    assert (drawn.spike > 0).mean() == pytest.approx((real.spike > 0).mean(), rel=0.15)
    assert drawn.spike[drawn.spike > 0].between(53, 95).all()


def test_one_wild_entry_spoils_nothing(fit, smooth):
    values = (50 + 10 * smooth(30_000)).round(1)
    values[12_345] = 5000
    drawn = fit(hourly(x=values), time="time").generate(length=500, samples=100).x
    assert drawn.quantile(0.99) == pytest.approx(np.quantile(values, 0.99), rel=0.03)
    assert drawn.diff().abs().median() == pytest.approx(np.median(abs(np.diff(values))), rel=0.05)


def test_outages_keep_their_length_their_columns_and_their_hour(fit, smooth):
    frame = hourly(a=100 + 3 * smooth(9600), b=200 + 3 * smooth(9600)).round({"a": 1, "b": 1})
    frame.loc[(frame.index // 24 % 40 == 7) & frame.time.dt.hour.between(2, 6), ["a", "b"]] = 0
    drawn = fit(frame, time="time").generate(length=2400, samples=40)
    assert ((drawn.a == 0) == (drawn.b == 0)).all()
    hours = drawn.time.dt.hour[drawn.a == 0].value_counts()
    assert (sorted(hours.index), hours.nunique()) == ([2, 3, 4, 5, 6], 1)
    assert (drawn.a == 0).mean() == pytest.approx((frame.a == 0).mean(), rel=0.25)


def test_an_episode_stays_with_its_named_series_at_any_batch_size(fit, smooth):
    frame = pd.concat(
        [hourly(flow=(20 + smooth(600)).round(1), gauge=name) for name in "ab"], ignore_index=True
    )
    frame.loc[[100, 300], "flow"] = [300, 400]
    model = fit(frame, time="time", id="gauge", static=["gauge"])
    gauges = pd.DataFrame({"gauge": ["a", "b"]})
    drawn, other = (model.generate(gauges, length=600, samples=8, batch_size=n) for n in (None, 3))
    assert set(drawn.gauge[drawn.flow > 100]) == {"a"}
    assert ((drawn.flow > 100) == (other.flow > 100)).all()


def test_extremes_that_a_covariate_causes_follow_it(fit, smooth):
    sale = (np.arange(3000) % 500 == 250) * 1
    frame = hourly(sold=(100 + 5 * smooth(3000) + 900 * sale).round(), sale=sale)
    drawn = fit(frame, time="time", covariates=["sale"]).generate(frame)
    assert ((drawn.sold > 500) == sale).all()


def test_a_wild_covariate_does_not_hide_its_effect(fit, smooth):
    frame = hourly(cause=smooth(3000).round(2))
    frame["effect"] = (3 * frame.cause + 0.3 * smooth(3000)).round(2)
    frame.loc[1000, "cause"] = 500
    drawn = fit(frame, time="time", covariates=["cause"]).generate(frame[:900])
    assert (drawn.effect - frame.effect[:900]).abs().mean() < 0.6


def test_tails_end_near_the_datas_even_if_the_network_overshoots(fit, smooth, monkeypatch):
    frame = hourly(x=np.exp(smooth(2000)).round(2), y=(smooth(2000) ** 3).clip(None, 1).round(1))
    model = fit(frame, time="time")
    draw = model.draw
    monkeypatch.setattr(model, "draw", lambda *arguments: 5 * draw(*arguments))
    drawn = model.generate(samples=300)
    assert frame.x.max() < drawn.x.max() < 1.2 * frame.x.max()
    assert 1.3 * frame.y.min() < drawn.y.min() < frame.y.min()


def test_an_error_code_is_reported_never_drawn_and_filled(case):
    real, model = case("sentinel")
    assert model.generate(length=600, samples=20).temp.between(10, 32).all()
    with pytest.warns(InputWarning, match="error code -9999 in 4 rows"):
        assert model.fill(real).temp.between(10, 32).all()
    with pytest.warns(InputWarning, match="error code 999.9 in 4 rows"):
        assert model.fill(real.replace(-9999, 999.9)).temp.between(10, 32).all()


@pytest.mark.parametrize(
    ("usual", "odd", "codes"),
    [
        ((-5, 30), [-9999, 999.9], [-9999, 999.9]),
        ((0, 2000), [-99] * 500, [-99]),
        ((0, 100), [65535, 9.96921e36], [65535, 9.96921e36]),
        ((950, 999), [999.9], []),
        ((0, 90), [99], []),
        ((20, 80), [5000] * 9, []),
    ],
)
def test_only_evident_codes_are_codes(usual, odd, codes):
    assert find_error_codes(np.r_[np.linspace(*usual, 300), odd, np.nan]) == codes


def test_a_wild_entry_that_is_its_series_only_measurement_is_an_episode():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"stay": np.arange(400).repeat(30), "pulse": random.normal(size=12_000)})
    table["ph"] = np.where(random.random(12_000) < 0.2, random.normal(7.4, 0.08, 12_000), np.nan)
    table.loc[table.stay < 5, "ph"] = np.nan
    table.loc[[5, 40, 70, 100, 130], "ph"] = 735
    data = Table(table.round(2), id="stay", window=8, split="none")
    assert data.spec.columns[1].most < 8
    assert data.spec.episodes.columns == ["ph"]
    assert data.dataset.windows("train").tensors["values"].abs().max() < 6
