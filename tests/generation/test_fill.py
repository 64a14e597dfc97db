import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.generation.gaps import place_windows, tile
from tsgen_lightning.generation.plan import Sampling
from tsgen_lightning.generation.tasks import plan_fill

pytestmark = pytest.mark.filterwarnings("error::tsgen_lightning.errors.InputWarning")
VALUES = ["temperature", "rain", "humidity", "wind_direction"]


@pytest.fixture
def record(weather, stations):
    return weather[weather.time < "2021-03-04"].merge(stations.head(2))


@pytest.fixture
def gaps(record):
    blank = np.random.default_rng(0).random((len(record), 4)) < 0.1
    return record.assign(**record[VALUES].mask(blank)).drop([*range(20, 50), 90])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    window=st.integers(2, 33),
    extra=st.integers(0, 150),
    holes=st.lists(st.tuples(st.integers(0, 180), st.integers(1, 90), st.integers(0, 1))),
)
def test_windows_close_every_gap_and_wait_for_those_they_read(window, extra, holes):
    blank = np.zeros((window + extra, 2), bool)
    for begin, size, feature in holes:
        blank[begin : begin + size, feature] = True
    closed_in = np.where(blank.any(1), np.inf, -1)
    for start, kept, turn in place_windows(blank, window, window // 2):
        assert 0 <= start < kept <= start + window <= len(blank)
        seen = closed_in[start : start + window]
        assert (seen[np.isfinite(seen)] < turn).all()
        assert np.isinf(closed_in[start:kept]).any()
        closed_in[start:kept] = np.where(np.isinf(closed_in), turn, closed_in)[start:kept]
    assert np.isfinite(closed_in).all()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    window=st.integers(2, 33),
    extra=st.integers(0, 400),
    holes=st.lists(st.tuples(st.integers(0, 300), st.integers(1, 400), st.integers(0, 1))),
)
def test_anchors_and_the_windows_after_them_close_every_gap(window, extra, holes):
    blank = np.zeros((window + extra, 2), bool)
    for begin, size, feature in holes:
        blank[begin : begin + size, feature] = True
    tiling, left, last = tile(blank, window, window // 2, False), blank.copy(), 0
    for start, begin, end in tiling.anchors:
        assert 0 <= start <= begin < end <= start + window <= len(blank)
        assert begin >= last
        left[begin:end], last = False, end
    left[tiling.unsettled] = True
    assert not (left & ~blank).any()
    for start, kept, _ in tiling.windows:
        left[start:kept] = False
    assert not left.any()


def test_the_table_comes_back_complete_sorted_and_otherwise_unchanged(model, record, gaps):
    gaps.loc[gaps.index[:3], ["temperature", "rain", "humidity"]] = [1.23456789, -1, 150]
    out = model.fill(gaps.sample(frac=1, random_state=0), samples=2)
    assert out.notna().all(axis=None)
    assert out.dtypes[list(record)].equals(record.dtypes)
    for _, draw in out.groupby("sample"):
        draw = draw.reset_index(drop=True)
        assert draw[["station", "time", "altitude"]].equals(record[["station", "time", "altitude"]])
        assert ((draw.loc[gaps.index, VALUES] == gaps[VALUES]) | gaps[VALUES].isna()).all(axis=None)
    assert (out.temperature[20:50].to_numpy() != out.temperature[164:194]).mean() > 0.8


def test_batch_size_and_parts_change_nothing_and_progress_adds_up(model, gaps):
    out = model.fill(gaps, horizon=5, samples=2)
    plan, steps = plan_fill(model, Sampling(2, batch_size=3), gaps, horizon=5), []
    shares = [frame for part in range(3) for frame in plan.frames(part, 3, steps.append)]
    assert (pd.concat(shares, ignore_index=True) != out).to_numpy().mean() < 0.002
    assert sum(steps) == plan.steps == plan.rows == len(out) == 2 * 2 * 77


def test_a_complete_table_is_returned_as_it_is(model, record):
    plan, steps = plan_fill(model, Sampling(), record), []
    assert len(pd.concat(plan.frames(advance=steps.append))) == sum(steps) == plan.steps
    assert plan.table()[list(record)].equals(record)


@pytest.mark.parametrize("absent", [[], ["rain"]])
@pytest.mark.parametrize(
    ("begin", "end"), [(0, 5), (0, 33), (20, 25), (10, 41), (21, 60), (40, 72)]
)
def test_no_jump_at_either_side_of_a_gap(model, record, begin, end, absent):
    table = record.head(72).drop(columns=absent)
    table.loc[end:, "temperature"] += 4
    table.loc[begin : end - 1, "temperature"] = np.nan
    paths = model.fill(table, samples=30).temperature.to_numpy().reshape(30, -1)
    assert np.abs(np.diff(paths))[:, max(0, begin - 1) : end].mean(0).max() < 2


def test_an_absent_column_keeps_its_point_mass_beside_a_gap(model, record):
    table = record.head(72).drop(columns="humidity").assign(rain=0.0)
    table.loc[10:60, "rain"] = np.nan
    out = model.fill(table, samples=10)
    assert out.humidity.between(0, 100).all()
    assert (out.rain == 0).mean() > 0.6


def test_short_series_go_on_from_their_own_last_rows(model, record):
    out = model.fill(record.iloc[[0, 80, 81, 82]], horizon=3)
    assert out.groupby("station").time.agg(["size", "max"]).astype(str).to_numpy().tolist() == [
        ["4", "2021-03-01 03:00:00"],
        ["6", "2021-03-01 13:00:00"],
    ]
    assert out.notna().all(axis=None)


def test_static_conditions_may_come_from_another_table(model, gaps, stations):
    expected = model.fill(gaps)
    assert model.fill(gaps.drop(columns=["latitude", "altitude"]), stations).equals(expected)
    assert model.fill(gaps.assign(altitude=np.nan), stations).equals(expected)


def test_unknown_columns_pass_through_as_they_are(model, record, tmp_path):
    table = record.head(9).assign(sample=range(9), step=1.5, code="007", note=[*"12345678", "hm"])
    table.drop(4).to_csv(tmp_path / "gaps.csv", index=False)
    out = model.fill(tmp_path / "gaps.csv", horizon=1)
    assert list(out)[-4:] == ["sample", "step", "code", "note"]
    assert (out.columns[0], set(out.code), set(out.step)) == ("sample_", {"007"}, {1.5})
    assert out["sample"].dropna().tolist() == [0, 1, 2, 3, 5, 6, 7, 8]
    assert out.note.dropna().tolist() == [*"1234678", "hm"]


def test_our_own_output_can_be_continued(model, stations):
    first = model.generate(stations.head(1))
    assert model.fill(first, horizon=4).head(16).equals(first)


def test_an_empty_row_of_an_undated_file_is_a_gap(fit, shop, tmp_path):
    (tmp_path / "gaps.csv").write_text("price,sales\n6.5,15.0\n,\n,\n7.5,5.0\n")
    with pytest.warns(InputWarning, match="2 empty rows"):
        out = fit(shop[["price", "sales"]]).fill(tmp_path / "gaps.csv")
    assert out.step.tolist() == [0, 1, 2, 3]
    assert out.price[3] == 7.5


def test_prices_go_on_from_the_last_close_even_far_above_the_training_range(price_model, prices):
    names = ["Open", "High", "Low", "Close"]
    table = prices.tail(40).assign(**(prices.tail(40)[names] * 20).round(2))
    out = price_model.fill(table, horizon=100, samples=30)
    paths = out.Close.to_numpy().reshape(30, -1)[:, 39:]
    assert np.abs(np.diff(np.log(paths))).max() < 0.06
    assert np.median(paths[:, -1]) == pytest.approx(paths[0, 0], rel=0.1)
    assert paths[:, -1].std() > 5 * paths[:, 1].std()
    assert out.Date.dt.day_of_week.max() == 4


def test_order_holds_around_the_observed_cells(price_model, prices):
    table = prices.head(60).set_index("Date")
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.4)
    for out in price_model.fill(table, samples=4), price_model.generate(length=60, samples=4):
        assert (out.Open.between(out.Low, out.High) & out.Close.between(out.Low, out.High)).all()


def test_a_horizon_takes_covariates_from_the_conditions(shop_model, shop):
    with pytest.raises(InputError, match="covariate 'price' is not given for 2020-01-21"):
        shop_model.fill(shop.head(20), horizon=5)
    out = shop_model.fill(shop.head(20), shop.iloc[20:40, :5], horizon=5)
    assert out.iloc[:20, 1:].equals(shop.head(20))
    assert out.iloc[:, 1:6].equals(shop.iloc[:25, :5])
    assert (out.sales - shop.sales.head(25)).abs().max() < 12


def test_an_absent_row_takes_the_covariates_before_it(shop_model, shop):
    with pytest.warns(InputWarning, match="blank in 1 row"):
        out = shop_model.fill(shop.head(9).drop(4))
    assert out.price[4] == shop.price[3]
    assert out.mood[4] in set(shop.mood)


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda t: t.drop(columns=VALUES), {}, "none of the model's columns"),
        (lambda t: t.drop(columns="altitude"), {}, "needs the conditions 'altitude'"),
        (lambda t: t.drop(columns="time"), {}, "no column 'time'"),
        (lambda t: t.assign(rain="wet"), {}, "'rain': 'wet' is not a number"),
        (lambda t: pd.concat([t, t]), {}, "duplicate"),
        (lambda t: t, {"horizon": -1}, "horizon is -1"),
        (lambda t: t, {"horizon": 10**8}, "limit"),
        (lambda t: t, {"conditions": pd.DataFrame({"station": ["A"]})}, "no row for station 'B'"),
    ],
)
def test_a_table_that_cannot_be_filled_is_refused(model, record, change, options, words):
    with pytest.raises(InputError, match=words):
        model.fill(change(record), **options)
