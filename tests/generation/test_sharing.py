"""The series of one sample go together as the real ones do."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from tsgen_lightning import Table
from tsgen_lightning.errors import InputError
from tsgen_lightning.series.levels import SlowLevels
from tsgen_lightning.training.dependence import _causing, fit_dependence

DAYS = pd.date_range("2000", periods=3000)
SITES = pd.DataFrame({"site": [*"abcdefgh"], "Lon": np.arange(8) % 4, "Lat": np.arange(8) // 4})
IDS = SITES[["site"]]


def network(correlation, ids=SITES.site):
    noise = np.random.default_rng(0).multivariate_normal(0 * correlation[0], correlation, 3000)
    wide = pd.DataFrame(lfilter([0.8], [1, -0.6], noise, axis=0), DAYS, ids).round(2)
    return wide.rename_axis(index="time", columns="site").stack().rename("x").reset_index()


def correlation_of(table):
    return table.pivot(index=["sample", "time"], columns="site", values="x").corr().to_numpy()


def by_distance(sites):
    points = sites[["Lon", "Lat"]].to_numpy()
    return np.exp(-np.linalg.norm(points[:, None] - points, axis=2) / 4)


@pytest.fixture(scope="module")
def field(fit):
    real = network(by_distance(SITES))
    return real, fit(real, time="time", id="site", metadata=SITES)


def test_known_sites_keep_their_dependence_unless_asked_not_to(field):
    drawn = field[1].generate(SITES, length=3000, samples=2)
    np.testing.assert_allclose(correlation_of(drawn), by_distance(SITES), atol=0.09)
    months = drawn.groupby(["sample", "site", drawn.time.dt.to_period("M")]).x.mean()
    assert correlation_of(months.reset_index())[0, 1] > 0.6
    apart = field[1].generate(SITES, length=3000, independent=True)
    np.testing.assert_allclose(correlation_of(apart), np.eye(8), atol=0.1)


@pytest.mark.filterwarnings("ignore:Lon is")
def test_new_sites_take_theirs_from_their_position(field):
    new = {"site": [*"wxyz"], "Lon": [1.5, 1.5, 0.001, 60], "Lat": [0.5, 0.5, 0, 0]}
    sites = pd.concat([SITES, pd.DataFrame(new)])
    found = correlation_of(field[1].generate(sites, length=3000))
    np.testing.assert_allclose(found, by_distance(sites), atol=0.1)


def test_a_series_is_the_same_whichever_others_are_drawn(field):
    sites = pd.concat([SITES, pd.DataFrame({"site": [*"xy"], "Lon": [0.3, 2.5], "Lat": 0.4})])
    together = field[1].generate(sites, length=100, samples=2)
    for name in "cy":
        alone = field[1].generate(sites[sites.site == name], length=100, samples=2, batch_size=3)
        np.testing.assert_allclose(alone.x, together.x[together.site == name], atol=0.011)


def test_without_positions_only_those_that_went_together_do(fit):
    correlation = np.eye(8)
    correlation[:3, :3] = 0.7 + 0.3 * np.eye(3)
    correlation[3, 4] = correlation[4, 3] = -0.5
    model = fit(network(correlation), time="time", id="site")
    np.testing.assert_allclose(
        correlation_of(model.generate(IDS, length=4000)), correlation, atol=0.08
    )


def test_noise_and_records_that_never_overlap_couple_nothing(fit):
    model = fit(network(np.eye(8)).query("time < '2001'"), time="time", id="site")
    loadings = model.slow_levels.array("loadings")
    assert abs((loadings @ loadings.mT) * (1 - np.eye(8))).mean() < 0.01
    real = network(np.full((2, 2), 1.0), ["a", "b"])
    real.loc[real.site == "b", "time"] += pd.Timedelta(days=3000)
    assert not fit(real, time="time", id="site").slow_levels.loadings.any()


def test_anonymous_series_share_what_the_real_ones_do(fit):
    model = fit(network(0.3 + 0.7 * np.eye(24), range(24)), time="time", id="site")
    assert model.spec.roster is None
    found = correlation_of(model.generate(pd.DataFrame({"site": [*"uvwxyz"]}), length=4000))
    assert found[np.triu_indices(6, 1)].mean() == pytest.approx(0.3, abs=0.06)


def test_a_few_twins_do_not_make_all_anonymous_series_go_together(fit):
    correlation = 0.02 + 0.98 * np.eye(36)
    correlation[:6, :6] = 0.9 + 0.1 * np.eye(6)
    real = network(correlation, range(36))
    model = fit(real, time="time", id="site")
    windows = Table(real, time="time", id="site").dataset_for(model.spec).windows("train")
    fit_dependence(model, windows, trained=True)
    pairs, drawn = np.triu_indices(36, 1), model.generate(series=36, blanks=False)
    assert correlation_of(drawn)[pairs].mean() == pytest.approx(correlation[pairs].mean(), abs=0.03)


def test_a_gap_is_filled_from_the_neighbours_and_a_new_site_is_drawn_for_the_past(field):
    real, model = field
    real = real[real.time < "2001"].assign(x=lambda t: t.x + 2 * (t.site == "b"))
    hidden = (real.site == "b") & real.time.between("2000-03", "2000-08")
    new = pd.DataFrame({"site": "new", "time": DAYS[[0, 365]]})
    table = pd.concat([real.assign(x=real.x.mask(hidden)), new])
    sites = pd.concat([SITES, pd.DataFrame({"site": ["new"], "Lon": 3.02, "Lat": 1})])
    errors = []
    for independent in False, True:
        drawn = model.fill(table, sites, samples=12, independent=independent)
        means = drawn.groupby(["site", "time"]).x.mean()
        errors.append((means["b"] - real[hidden].set_index("time").x).std())
        assert (means["new"].corr(means["h"]) > 0.95) != independent
    assert errors[0] < 0.65 * errors[1]


def test_neighbours_that_share_only_slow_weather_do_not_spoil_a_short_gap(fit):
    random, hours = np.random.default_rng(0), pd.date_range("2020", periods=6000, freq="h")
    slow = lfilter([1], [1, -0.995], lfilter([0.02], [1, -0.95], random.normal(size=6000)))
    own = lfilter([0.3], [1, -0.7], random.normal(size=(6000, 4)), axis=0)
    day = np.sin(hours.hour.to_numpy() * np.pi / 12)
    wide = pd.DataFrame(slow[:, None] + own + day[:, None], hours, [*"abcd"])
    real = wide.round(2).rename_axis(index="time", columns="site").stack().rename("x").reset_index()
    model, gap = fit(real, time="time", id="site"), np.arange(6000) % 50 >= 46
    hidden = (real.site == "a") & gap.repeat(4)
    misses, spreads = [], []
    for independent in False, True:
        drawn = model.fill(real.assign(x=real.x.mask(hidden)), samples=12, independent=independent)
        drawn = drawn.query("site == 'a'").pivot(index="time", columns="sample", values="x")[gap]
        misses.append((drawn.mean(axis=1) - wide.a[gap]).std())
        spreads.append(drawn.var(axis=1).mean() ** 0.5)
    assert misses[0] < 1.03 * misses[1]
    assert spreads[0] == pytest.approx(misses[0], rel=0.2)


def test_rain_follows_the_neighbours_as_far_as_its_observed_rows_do(fit):
    real = network(0.95 + 0.05 * np.eye(4), [*"abcd"]).assign(
        x=lambda t: (5 * t.x - 2).clip(0).round(1)
    )
    model, past = fit(real, time="time", id="site"), real[real.time < "2001"]
    drawn = model.fill(past.assign(x=past.x.mask(past.site == "a"))).query("site == 'a'").x
    truth = past.query("site == 'a'").x.to_numpy()
    assert ((drawn == 0) == (truth == 0)).mean() > 0.8

    # Where its observed rows are unlike theirs, its gaps are not filled with their rain.
    apart, own = real.copy(), real.site == "a"
    apart.loc[own, "x"] = np.roll(real.x[own], 500)
    hidden = own & real.time.dt.day.between(10, 12)
    filled = (
        model.fill(apart.assign(x=apart.x.mask(hidden)))
        .query("site == 'a'")
        .x[hidden[own].to_numpy()]
    )
    assert abs(np.corrcoef(filled, real.x[hidden])[0, 1]) < 0.3


@pytest.mark.parametrize(
    ("position", "words"), [(["Lon"], "two numeric"), (["Lon", "height"], "no column 'height'")]
)
def test_a_position_is_two_numeric_conditions(field, position, words):
    renamed = SITES.rename(columns={"Lat": "north"})
    options = {"time": "time", "id": "site", "metadata": renamed}
    assert Table(field[0], position=["lon", "north"], **options).spec.roster.position == [
        "Lon",
        "north",
    ]
    with pytest.raises(InputError, match=words):
        Table(field[0], position=position, **options).summary()


def test_named_series_beyond_those_measured_go_with_their_neighbours(fit, field, monkeypatch):
    monkeypatch.setattr("tsgen_lightning.training.dependence._PAIR_CELLS", 25)
    model = fit(field[0], time="time", id="site", metadata=SITES)
    found = correlation_of(model.generate(SITES, length=3000))
    assert abs(found - by_distance(SITES)).mean() < 0.08


def test_fast_levels_do_not_chase_a_gap_in_bands_that_are_hardly_measured():
    levels, pairs = SlowLevels(1, 0, 0), np.ones((5, 1, 3, 3))
    precision, slow = np.array([[1000], [750], [190], [45], [15]]), np.arange(5) >= 3
    chased, needed = (
        _causing(levels, 0.2 * pairs * bands[:, None, None, None], 0 * pairs, 0 * pairs, precision)
        for bands in (slow, slow | True)
    )
    assert chased[0].max() < 0.02
    assert needed[0].min() > 0.15
