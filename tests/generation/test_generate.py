import numpy as np
import pandas as pd
import pytest

from tsgen_lightning import Table, TimeGAN
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.generation.plan import Sampling
from tsgen_lightning.generation.tasks import plan_generate
from tsgen_lightning.io import delimited

pytestmark = pytest.mark.filterwarnings("error::tsgen_lightning.errors.InputWarning")
VALUES = ["temperature", "rain", "humidity", "wind_direction"]


def assert_same(first, second):
    """Equal, but for a few cells that were rounded the other way."""
    assert first.shape == second.shape
    assert (first.reset_index(drop=True) != second.reset_index(drop=True)).to_numpy().mean() < 0.002


@pytest.mark.parametrize("length", [1, 2, 15, 16, 17, 24, 25, 100])
def test_output_has_exact_rows_in_order_with_the_types_of_the_data(
    model, weather, stations, length
):
    out = model.generate(stations[::-1], start="2030-01-01", length=length, samples=2)
    assert list(out) == ["sample", "station", "time", "latitude", "altitude", *VALUES]
    times = pd.date_range("2030-01-01", periods=length, freq="h")
    expected = pd.MultiIndex.from_product([[0, 1], stations.station, times])
    assert pd.MultiIndex.from_frame(out.iloc[:, :3]).equals(expected)
    assert out.dtypes[1:].equals(weather.merge(stations).dtypes[out.columns[1:]])
    assert out.notna().all(axis=None)
    assert (out.temperature == out.temperature.round(1)).all()
    assert (out.rain >= 0).all()
    assert out.humidity.between(0, 100).all()
    assert out.wind_direction.between(0, 359).all()


def test_start_end_and_their_defaults(model, stations):
    site = stations.head(1)
    assert model.generate(site).time.tolist() == [
        *pd.date_range("2021-03-01", periods=16, freq="h")
    ]
    out = model.generate(site, start="1999-12-31 05:30", end="2000-01-01")
    assert out.time.iloc[[0, -1]].astype(str).tolist() == [
        "1999-12-31 06:00:00",
        "2000-01-01 23:00:00",
    ]


def test_values_depend_on_the_seed_and_on_nothing_else(model, stations):
    out = model.generate(stations, length=30, samples=2)
    assert_same(out, model.generate(stations, length=30, samples=2, batch_size=5))
    plan, steps = plan_generate(model, Sampling(2), stations, length=30), []
    shares = [frame for part in range(13) for frame in plan.frames(part, 13, steps.append)]
    assert_same(out, pd.concat(shares))
    assert sum(steps) == plan.steps
    alone = model.generate(stations.tail(1), length=20)
    assert_same(out[out.station == "F"].head(20), alone)
    assert (
        alone.temperature != model.generate(stations.tail(1), length=20, seed=1).temperature
    ).any()
    assert (out.temperature[:180].to_numpy() != out.temperature[180:]).mean() > 0.9


def test_output_that_waits_on_disk_is_the_same(model, stations, monkeypatch):
    out = model.generate(stations, length=70)
    monkeypatch.setattr("tsgen_lightning.generation.rollout.BLOCK_CELLS", 500)
    assert_same(out, model.generate(stations, length=70))


def test_a_rollout_has_no_seams_and_follows_the_conditions(model, stations):
    out = model.generate(stations.iloc[[0, -1]], length=240, samples=20)
    paths = out.temperature.to_numpy().reshape(20, 2, -1)
    steps = np.abs(np.diff(paths - paths.mean(0))).mean((0, 1))
    assert steps[15::8].mean() < 1.15 * steps.mean()
    assert np.diff(paths.mean((0, 2))) == pytest.approx(-0.0065 * 1700, abs=1.5)


def test_conditions_per_step_give_exactly_those_rows(model, weather, stations):
    rows = weather[weather.time < "2021-03-06"].merge(stations).sample(60, random_state=0)
    rows.loc[rows.index[0], "time"] += pd.DateOffset(years=50)
    out = model.generate(rows.assign(temperature=["?!", *range(59)]), samples=2)
    expected = rows.sort_values(["station", "time"])[["station", "time", "altitude"]]
    assert out[list(expected)].equals(pd.concat([expected] * 2, ignore_index=True))


@pytest.mark.parametrize("ids", [["007", "7", "NA"], [2, 10, 33], ["2", "10", "33"]])
def test_ids_come_back_as_they_were_given(model, stations, ids):
    out = model.generate(stations.head(3).assign(station=ids[::-1]), length=1)
    assert out.station.tolist() == ids


def test_series_without_ids_are_numbered(model, stations):
    sites = stations.drop(columns="station")
    assert model.generate(sites, length=1).station.tolist() == [*range(6)]
    assert "station" not in model.generate(sites.head(1))


def test_rows_dropped_from_conditions_are_reported(model, tmp_path):
    path = tmp_path / "sites.csv"
    path.write_text("Sites\nSTATION;Latitude;Altitude\na;46,5;300\n;;\nb;46,7;400\nTotal;;700\n")
    with pytest.warns(InputWarning) as caught:
        assert model.generate(path, length=1).station.tolist() == ["a", "b"]
    text = " ".join(str(warning.message) for warning in caught)
    assert all(words in text for words in ("1 line above", "1 empty row", "the row 'Total'"))


def test_a_series_may_be_called_total(model, stations):
    assert len(model.generate(stations.tail(3).assign(station=["a", "b", "Total"]), length=1)) == 3


@pytest.mark.parametrize("altitude", [5000, 1e30])
def test_a_far_condition_warns_with_the_range_and_still_gives_values(model, stations, altitude):
    with pytest.warns(InputWarning, match="altitude is .* training range of 200 to 1900"):
        out = model.generate(stations.head(1).assign(altitude=altitude))
    assert np.isfinite(out[VALUES]).all(axis=None)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"conditions": None}, "needs the conditions 'latitude', 'altitude'"),
        ({"length": 0}, "length is 0"),
        ({"length": 2.5}, "length is 2.5"),
        ({"samples": 0}, "samples is 0"),
        ({"batch_size": -1}, "batch_size is -1"),
        ({"seed": None}, "seed is None"),
        ({"start": "soon"}, "'soon' is no date"),
        ({"start": "2030-01-02", "end": "2030-01-01"}, "before the start"),
        ({"length": 5, "end": "2030-01-01"}, "not both"),
        ({"length": 10**9}, "9999"),
        ({"length": 10**30}, "limit"),
        ({"samples": 10**30}, "limit"),
        ({"samples": 10**7}, "Stream it"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(model, stations, options, words):
    with pytest.raises(InputError, match=words):
        model.generate(**{"conditions": stations} | options)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t.drop(columns="altitude"), "'altitude'"),
        (lambda t: t.assign(altitude="high"), "'altitude': 'high' is not a number"),
        (lambda t: t.assign(altitude=np.inf), "'altitude'.* not a finite"),
        (lambda t: t.assign(altitude=t.altitude.shift()), "'altitude' is blank for station 'A'"),
        (lambda t: t.assign(station="A"), "'A' has several rows"),
        (lambda t: t.assign(time="2030-01-01 00:30"), "off the regular steps"),
        (lambda t: t.head(0), "no rows"),
    ],
)
def test_bad_conditions_are_refused(model, stations, change, words):
    with pytest.raises(InputError, match=words):
        model.generate(change(stations))


def test_covariates_drive_the_values_and_categories_keep_their_types(shop_model, shop):
    out = shop_model.generate(shop.head(200)[["day", "price", "kind", "holiday", "open"]])
    assert out.dtypes[1:].equals(shop.dtypes)
    assert (out.sales - shop.sales.head(200)).abs().max() < 12
    for name in ("mood", "till", "queue"):
        assert set(out[name]) == set(shop[name])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: None, "needs the covariates price, kind"),
        (lambda t: t.drop(columns="price"), "'price'"),
        (lambda t: t.assign(price=t.price.shift()), "row 0: the covariate 'price' is blank"),
        (lambda t: t.assign(kind="odd"), "'kind' has the unknown category 'odd'.*busy, fair"),
    ],
)
def test_bad_covariates_are_refused(shop_model, shop, change, words):
    with pytest.raises(InputError, match=words):
        shop_model.generate(change(shop.head(5)))


def test_a_flag_that_was_constant_in_training_warns(shop_model, shop):
    with pytest.warns(InputWarning, match="open is 0, far outside the training range of 1 to 1"):
        shop_model.generate(shop.head(5).assign(open=0))


def test_undated_covariates_need_no_step_column(fit, shop):
    out = fit(shop[["price", "sales"]], covariates=["price"]).generate(shop[["price"]].head(20))
    assert out.step.tolist() == [*range(20)]
    assert out.price.equals(shop.price.head(20))


def test_the_id_may_be_the_condition(fit, weather):
    numbered = weather.assign(station=weather.station.map(ord))
    model = fit(numbered, time="time", id="station", static=["station"], values=["temperature"])
    out = model.generate(pd.DataFrame({"station": [70, 65]}), samples=20)
    assert list(out) == ["sample", "station", "time", "temperature"]
    means = out.groupby("station").temperature.mean()
    assert means[65] > means[70] + 8
    with pytest.raises(InputError, match="unknown category '1'"):
        model.generate(pd.DataFrame({"station": [1]}))


def test_a_trend_goes_on_and_warns_when_it_goes_far(fit):
    noise = np.random.default_rng(0).normal(size=360)
    months = pd.date_range("1990", periods=360, freq="MS")
    frame = pd.DataFrame({"month": months, "x": (np.arange(360) / 120 + noise).round(2)})
    model = fit(frame, time="month", trend=True)
    out = model.generate(start="2040", end="2040", samples=50)
    assert out.x.mean() == pytest.approx(
        np.polyval(np.polyfit(range(360), frame.x, 1), 606), abs=0.3
    )
    with pytest.warns(InputWarning, match="training range of 1990-01-01 to 201"):
        model.generate(start="2100")


def test_a_window_has_the_statistics_asked_for(fit, weather):
    names = ["mean", "std", "min", "max"]
    model = fit(weather, time="time", id="station", values=["temperature"], statistics=names)
    wanted = pd.DataFrame([[8, 2.5, 4, 12]], columns=[f"temperature_{name}" for name in names])
    windows = model.generate(wanted, samples=5).temperature.to_numpy().reshape(5, 16)
    for name in names:
        np.testing.assert_allclose(
            getattr(windows, name)(1), wanted[f"temperature_{name}"][0], atol=0.1
        )
    assert len(model.generate(wanted, length=40)) == 40
    with pytest.raises(InputError, match="temperature_mean is 13, above temperature_max of 12"):
        model.generate(wanted.assign(temperature_mean=13))
    with pytest.raises(InputError, match="temperature_std is -1"):
        model.generate(wanted.assign(temperature_std=-1))


def test_awkward_columns_come_back_as_they_were(fit):
    random = np.random.default_rng(0)
    noise = random.normal(size=600)
    frame = pd.DataFrame(
        {
            "sample": noise.round(1),
            "step": pd.array(np.where(noise > 1, None, random.integers(0, 90, 600)), "Int64"),
            "huge": random.lognormal(size=600) * 1e30,
            "tiny": random.normal(size=600) * 1e-30,
            "same": noise.round(1),
            "constant": 7,
            "word": "only",
            "empty": np.nan,
        }
    )
    model = fit(frame)
    out = model.generate(length=40, samples=5)
    assert list(out) == ["sample_", "step_", *frame]
    assert out.step.dtype == out.constant.dtype == np.int64
    assert out["same"].equals(out["sample"])
    assert (set(out.constant), set(out.word), out["empty"].count()) == ({7}, {"only"}, 0)
    assert 0.3e30 < out.huge.median() < 3e30
    assert 0.5e-30 < out.tiny.std() < 2e-30
    assert model.fill(out.head(40)).equals(out.head(40))


def test_timegan_refuses_what_it_cannot_do(weather):
    model = TimeGAN(Table(weather, time="time", id="station", window=8, calendar=[]).spec)
    assert len(model.generate(length=5, samples=3)) == 15
    with pytest.raises(InputError, match="TimeGAN cannot draw more than its window of 8"):
        model.generate(length=9)
    with pytest.raises(InputError, match="TimeGAN cannot fill"):
        model.fill(weather)


@pytest.mark.parametrize("per_step", [False, True])
def test_a_conditions_file_is_read_once(model, stations, tmp_path, monkeypatch, per_step):
    rows = stations.assign(time="2030-01-01 05:00") if per_step else stations
    rows.to_csv(path := tmp_path / "sites.csv", index=False)
    reads, read = [], delimited.read_text
    monkeypatch.setattr(delimited, "read_text", lambda path: reads.append(path) or read(path))
    assert set(model.generate(path).station) == set(stations.station)
    assert reads == [path]
