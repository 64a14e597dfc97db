import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from rich.console import Console

from tsgen_lightning import Table
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.errors import InputError
from tsgen_lightning.models.diffusion import Diffusion

SPLITS = ["blocks", "days", "series", "tail"]
PARTS = ["train", "val", "test"]


def table(frame, **options):
    return Table(frame, **{"time": "time", "id": "station", "window": 12} | options)


def summary(data):
    console = Console(file=io.StringIO(), width=300)
    console.print(data.summary())
    return console.file.getvalue()


def rows_of(data, part, weather):
    wanted = pd.MultiIndex.from_frame(data.dataset.frame(part)[["station", "time"]])
    return weather.index[pd.MultiIndex.from_frame(weather[["station", "time"]]).isin(wanted)]


@pytest.mark.parametrize("split", SPLITS)
def test_windows_stay_inside_one_series_and_one_part(weather, split):
    numbered = weather.assign(row=weather.index).sample(frac=0.97, random_state=0)
    data = table(numbered, values=["row"], split=split)
    seen = []
    for part in PARTS:
        windows = data.dataset.excerpt(part, 10**6).values[..., 0]
        first, last = np.nanmin(windows, 1), np.nanmax(windows, 1)
        assert (last - first < 12).all()
        assert (first // 960 == last // 960).all()
        seen.append(set(windows[~np.isnan(windows)]))
    assert sum(map(len, seen)) == len(set.union(*seen)) > 0.98 * len(numbered)
    assert 0.08 < len(seen[2]) / len(numbered) < 0.2


@pytest.mark.parametrize("split", SPLITS)
def test_held_out_rows_do_not_shape_the_spec(weather, stations, split):
    options = {"split": split, "metadata": stations, "trend": True, "statistics": ["mean"]}
    data = table(weather, **options)
    changed = weather.copy()
    changed.loc[weather.index.difference(rows_of(data, "train", weather)), "temperature"] += 3.25
    assert table(changed, **options).spec == data.spec
    assert SeriesSpec.from_dict(data.spec.to_dict()) == data.spec


def test_days_are_whole_and_hold_a_window_whatever_the_step():
    hours = pd.date_range("2020-01-01", periods=24 * 200, freq="h")
    for times in hours[hours.hour < 6], pd.date_range("1950", periods=600, freq="MS"):
        frame = pd.DataFrame({"time": times, "x": np.sin(np.arange(len(times)))})
        data = table(frame, id=None, split="days")
        assert data.dataset.holds_out("test")
        assert not np.isnan(data.dataset.excerpt("test").values).any()
        assert set(data.dataset.frame("test").time.dt.date).isdisjoint(
            data.dataset.frame("train").time.dt.date
        )


@pytest.mark.parametrize("part", PARTS)
def test_one_outlier_spoils_nothing_wherever_it_lies(weather, part):
    clean = table(weather)
    weather.loc[rows_of(clean, part, weather)[30], "temperature"] = 1e9
    data = table(weather)
    assert data.spec.columns[0].deviation == pytest.approx(clean.spec.columns[0].deviation, 0.01)
    assert data.dataset.windows(part).tensors["values"].abs().max() < 10
    assert "1 extreme episode beyond that range, reaching 1e+09" in summary(data)


@pytest.mark.parametrize("split", SPLITS)
def test_no_part_is_all_blank(weather, split):
    frame = weather[["station", "time", "temperature"]].assign(unit=1)
    frame.loc[rows_of(table(frame, split=split), "val", frame), "temperature"] = np.nan
    data = table(frame, split=split)
    assert data.dataset.holds_out("val")
    assert next(iter(data.val_dataloader())).observed.any()


@pytest.mark.parametrize("split", ["blocks", "tail"])
def test_blank_rows_before_a_series_begins_are_not_all_held_out(split):
    frame = pd.DataFrame({"id": np.arange(6).repeat(1000), "t": np.tile(range(1000), 6)})
    values = np.random.default_rng(0).normal(size=len(frame))
    frame["x"] = np.where((frame.t >= 600) | (frame.id == 0), values, np.nan)
    data = Table(frame, time="t", id="id", split=split)
    assert (data.dataset.subsets == 0).mean() > 0.75


@pytest.mark.parametrize("rows", [150, 500, 1300, 5000])
def test_the_ends_of_a_record_are_trained_on_but_a_stored_model_keeps_its_split(rows):
    data = Table(pd.DataFrame({"x": np.random.default_rng(0).normal(size=rows)}))
    assert not data.dataset.subsets[[0, -1]].any()
    assert data.dataset.holds_out("test")
    if rows == 500:
        stored = data.dataset_for(replace(data.spec, trained_on_ends=False))
        assert stored.subsets[::50].tolist() == [0, 0, 0, 0, 2, 0, 0, 0, 0, 1]


def test_one_clean_stretch_does_not_push_out_the_patchy_rest():
    random = np.random.default_rng(0)
    values = np.where(
        (random.random(3000) < 0.5) | (np.arange(3000) < 30), random.random(3000), None
    )
    data = Table(pd.DataFrame({"x": values.astype(float)}), window=24, split="none")
    assert len(data.dataset.windows("train")) > 2000


def test_thousands_of_short_series_are_used_through_the_mask():
    random = np.random.default_rng(0)
    ids = np.repeat(np.arange(3000), random.integers(1, 20, 3000))
    data = Table(pd.DataFrame({"id": ids, "x": random.random(len(ids))}), id="id", window=16)
    series = [set(data.dataset.excerpt(part, 10**6).series) for part in PARTS]
    assert sum(map(len, series)) == len(set.union(*series)) == 3000
    batch = next(iter(data.train_dataloader()))
    assert batch.values.isfinite().all()
    assert 0.3 < batch.observed.float().mean() < 0.95


def test_padding_and_gaps_do_not_make_the_typical_window_smooth():
    random = np.random.default_rng(0)
    ids = np.repeat(np.arange(500), np.r_[24, random.integers(4, 12, 499)])
    short = Table(pd.DataFrame({"id": ids, "x": random.normal(size=len(ids))}), id="id", window=24)
    patchy = pd.DataFrame(random.normal(size=(4000, 2)), columns=["x", "y"])
    patchy.loc[patchy.index % 1000 > 300, "y"] = np.nan
    for data in short, Table(patchy, window=24):
        values = data.dataset.windows("train").typical()
        assert values.diff(dim=1).std(0).min() > 1.2


def test_a_gap_of_years_costs_no_memory_and_gives_no_season(weather):
    frame = weather[weather.time < "2021-03-25"]
    frame = frame.assign(
        time=frame.time.mask(frame.time > "2021-03-12", frame.time + pd.DateOffset(years=90))
    )
    data = table(frame)
    assert data.dataset.windows("train").segments.size < len(frame)
    assert "day_of_year" not in data.spec.calendar


def test_a_season_that_the_data_barely_covers_is_not_stretched(weather):
    spec = table(weather[weather.time < "2021-03-11"], calendar=["day_of_year"]).spec
    assert np.abs(spec.mean.on_dynamic).max() < 3


def test_the_same_step_gives_the_same_batch_and_ranks_share_out_every_window(weather):
    first, second = (next(iter(table(weather).train_dataloader())) for _ in range(2))
    assert all(map(torch.equal, first, second))
    data = table(weather, test_windows=50, batch_size=16)
    assert torch.cat([batch.key for batch in data.test_dataloader()]).tolist() == [*range(50)]


def test_the_summary_names_kinds_and_counts_what_is_set_aside(weather, stations):
    weather = weather.assign(copy=weather.temperature, one=1, none=np.nan, wet=weather.rain > 0)
    weather.loc[::1000, "humidity"] = 101
    weather = weather.assign(top=weather.rain + 1 - 2 * (weather.index % 1000 == 5))
    metadata = pd.concat([stations, stations.head(1).assign(station="Total")]).assign(remark=None)
    text = summary(
        table(
            weather.drop([7, 8]),
            metadata=metadata,
            circular={"wind_direction": 360},
            bounds={"humidity": [0, 100]},
            order=[["rain", "top"]],
        )
    )
    for words in (
        *("5,758 rows in 6 series, 2 rows absent", "point masses", "angle, integer", "constant"),
        *("same as temperature", "category (2 labels)", "empty", "Left out 1 row of the metadata"),
        *("bounds of humidity are broken in 6 rows", "rain <= top is broken in 6 rows", "'remark'"),
    ):
        assert words in text


def test_one_name_may_stand_for_a_list(weather):
    spec = table(weather, values="rain", covariates="humidity", statistics="max").spec
    assert (spec.names, spec.covariates[0].name, spec.statistics) == (["rain"], "humidity", ["max"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"values": ["temprature"]}, "no column 'temprature'.*'temperature'"),
        ({"values": ["time", "rain"]}, "'time' has two roles"),
        ({"values": ["rain"], "covariates": ["rain"]}, "'rain' has two roles"),
        ({"values": []}, "no column left"),
        ({"id": None}, "duplicate"),
        ({"window": 2000}, "no series is as long as the window of 2000.*960"),
        ({"window": 10**9}, "limit is 2,048"),
        ({"window": 1}, "at least 2"),
        ({"split": "random"}, "'random'"),
        ({"static": ["rain"]}, "row .*'rain' changes"),
        ({"static": ["station"], "split": "series"}, "at least 3 series"),
        ({"calendar": ["month"]}, "'month'; choose from"),
        ({"statistics": ["mode"]}, "'mode'; choose from"),
        ({"values": ["humidity"], "circular": {"humidity": 9}, "statistics": ["max"]}, "numeric"),
        ({"circular": {"wind_direction": 0}}, "must be positive"),
        ({"categorical": ["temperature"]}, "categories in 'temperature'.*limit is 64"),
        ({"bounds": {"rain": [5, 1]}}, "low one is above"),
        ({"bounds": {"rain": 5}}, r"\[low, high\]"),
        ({"bounds": {"rain": [500, None]}}, "No training value of 'rain'"),
        ({"bounds": {"rain": [0, 9]}, "covariates": ["rain"]}, "'rain' is a condition"),
        ({"order": ["rain", "humidity"]}, "list of lists"),
        ({"order": [["humidity", "rain"]]}, "humidity <= rain holds in no row"),
        ({"metadata": pd.DataFrame({"station": [*"ABCDE"], "z": 1})}, "no row for station 'F'"),
        ({"metadata": pd.DataFrame({"station": [*"ABCDEFF"], "z": range(7)})}, "'F' has several"),
        (
            {"metadata": pd.DataFrame({"station": [*"ABCDEF"], "lon": 1, "lat": [1] * 5 + [None]})},
            "'lat'.*'F'",
        ),
        ({"metadata": pd.DataFrame({"name": [*"ABCDEF"]})}, "no column 'station'"),
        ({"metadata": "absent.csv"}, "absent.csv does not exist"),
    ],
)
def test_bad_options_are_refused_with_the_cause(weather, options, words):
    with pytest.raises(InputError, match=words):
        table(weather, **options).summary()


def test_a_table_with_nothing_to_learn_or_too_much_is_refused():
    with pytest.raises(InputError, match="constant or empty"):
        Table(pd.DataFrame({"a": [1] * 300, "b": np.nan})).summary()
    with pytest.raises(InputError, match="covariate 'b' is empty"):
        Table(pd.DataFrame({"a": range(300), "b": np.nan}), covariates=["b"]).summary()
    with pytest.raises(InputError, match="limit is 1,024"):
        Table(pd.DataFrame(np.eye(30, 1025))).summary()


@pytest.mark.parametrize(("window", "per_batch", "tested"), [(24, 128, 2000), (512, 16, 375)])
def test_long_windows_come_fewer_at_a_time_and_are_not_tested_over_and_over(
    window, per_batch, tested
):
    frame = pd.DataFrame({"value": np.random.default_rng(0).normal(size=4000)})
    data = Table(frame, window=window, split="none")
    assert len(next(iter(data.train_dataloader())).values) == per_batch
    assert len(data.dataset.chosen("test")) == tested


@pytest.mark.parametrize(
    "before", [lambda _: None, summary, lambda data: data.dataset.frame("val")]
)
def test_a_model_of_another_period_sees_the_true_times_whatever_was_asked_before(
    weather, quiet_trainer, before
):
    model = Diffusion(table(weather).spec)
    later = weather.assign(time=weather.time + pd.Timedelta(days=365, hours=12))
    data = table(later, split="none", test_windows=4)
    before(data)
    quiet_trainer().test(model, data, verbose=False)
    for dataset in data.dataset_for(model.spec), data.dataset:
        excerpt = dataset.excerpt("train")
        assert excerpt.axis.times(excerpt.start)[0] == pd.Timestamp("2022-03-01 12:00")
    assert data.spec == table(later, split="none").spec


def test_the_summary_names_the_typo_that_keeps_a_column_from_being_an_attribute():
    stays = pd.DataFrame({"patient": np.arange(30).repeat(10), "pulse": np.arange(300) % 7})
    stays["ward"] = np.where(stays.patient % 2, "surgical", "medical")
    stays["alarm"] = stays.index == 55  # rare, but alike in all other series
    assert "no attribute" not in summary(Table(stays, id="patient"))
    stays.loc[[11, 12], "ward"] = None, "Surgical"
    note = "ward is no attribute, because it changes in 1 series: from surgical to Surgical at"
    assert f"{note} the DataFrame, row 12." in summary(Table(stays, id="patient"))


def test_a_column_that_all_series_share_is_pointed_out():
    random = np.random.default_rng(0)
    loans = pd.DataFrame({"loan": np.arange(30).repeat(40), "paid": random.normal(size=1200)})
    text = summary(Table(loans.assign(rate=np.tile(random.normal(size=40), 30)), id="loan"))
    assert "rate is the same in every series" in text
    assert "paid is the same" not in text


@pytest.mark.parametrize(
    ("lengths", "window"),
    [([10] * 20 + [30] * 5, 10), ([3] * 20 + [300], 24), ([3] * 50 + [30], 8), ([5] * 30, 5)],
)
def test_the_default_window_fits_the_series_that_hold_most_rows(lengths, window):
    ids = np.arange(len(lengths)).repeat(lengths)
    frame = pd.DataFrame({"id": ids, "x": np.random.default_rng(0).normal(size=len(ids))})
    assert Table(frame, id="id").spec.window == window


def test_a_stored_model_keeps_the_split_of_its_own_window():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=900)})
    fitted = Table(frame, window=10)
    assert (Table(frame).dataset_for(fitted.spec).subsets == fitted.dataset.subsets).all()


def test_short_named_series_are_all_trained_on():
    frame = pd.DataFrame({"id": np.arange(8).repeat(60), "t": np.tile(np.arange(60), 8)})
    frame["x"] = np.random.default_rng(0).normal(10 * frame.id)
    assert len(Table(frame, time="t", id="id").spec.roster.ids) == 8


def test_twelfths_of_a_year_stay_on_their_grid():
    years = 1949 + np.arange(144) / 12
    frame = pd.DataFrame({"t": years.round(11), "x": np.random.default_rng(0).normal(size=144)})
    times = Table(frame, time="t").spec.axis.times(np.arange(144))
    np.testing.assert_allclose(times, years, atol=1e-8, rtol=0)
