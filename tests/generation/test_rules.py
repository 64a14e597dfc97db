"""Rules that hold in the training rows hold in every row of `generate` and `fill`."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from rich.console import Console

from tsgen_lightning.datamodules.table import Table
from tsgen_lightning.diffusion.samplers import Multistep
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.errors import InputError
from tsgen_lightning.generation import plan
from tsgen_lightning.models.diffusion import Diffusion
from tsgen_lightning.networks.mixer import Mixer

seeded = settings(derandomize=True, deadline=None, max_examples=8, phases=[Phase.generate])
seeds = given(seed=st.integers(0, 10**6))


def untrained(frame, **options):
    """It draws every feature on its own, so only the rules can tie them together."""
    return Diffusion(Table(frame, window=8, **options).spec, Mixer(8, 1), sampler=Multistep(1))


def rules(frame, **options):
    return [rule.describe() for rule in Table(frame, window=8, **options).spec.rules]


def both(model, frame, random, **options):
    """Generated rows, and a part of `frame` with a third of its cells filled in again."""
    part = frame[:60]
    gaps = part.mask((random.random(part.shape) < 0.35) & part.columns.isin(model.spec.names))
    filled = model.fill(gaps, horizon=10 * (not model.spec.covariates))
    assert ((filled[list(part)][:60] == gaps) | gaps.isna()).all(axis=None)
    return model.generate(**options or {"length": 100}), filled


def with_errors(frame, random, count=3):
    spoilt = frame.copy()
    for row in random.choice(np.arange(70, len(frame)), count, replace=False):
        spoilt.iloc[row, random.integers(frame.shape[1])] *= random.choice([0, 3, 10])
    return spoilt


def test_registers_never_fall_and_their_increments_are_real(case, monkeypatch):
    real, model = case("meter")
    whole = model.generate(length=1000, samples=4)
    monkeypatch.setattr(plan, "BLOCK_CELLS", 2000)
    pd.testing.assert_frame_equal(model.generate(length=1000, samples=4), whole)
    rises = whole.groupby("sample")[["kwh", "count"]].diff()
    assert rises.min(axis=None) >= 0
    assert rises.mean().tolist() == pytest.approx([1.18, 0.30], abs=0.07)
    assert rises.kwh.std() == pytest.approx(real.kwh.diff().std(), rel=0.15)
    assert model.generate(start=real.time[3000]).kwh[0] == pytest.approx(real.kwh[3000], rel=0.01)
    filled = model.fill(real[:900].drop(range(100, 800)))
    assert filled.kwh.diff().min() > 0
    assert filled.kwh[800:].tolist() == real.kwh[800:900].tolist()


@seeded
@seeds
def test_counters_survive_resets_errors_and_blanks(seed):
    random = np.random.default_rng(seed)
    rises = random.poisson(random.uniform(1, 50, 2), (1200, 2))
    frame = pd.DataFrame((rises.cumsum(0) + 500) / [1, 10], columns=["a", "b"])
    spoilt = with_errors(frame, random)
    spoilt.loc[700:, "a"] -= frame.a[700]
    model = untrained(spoilt.mask(random.random(frame.shape) < 0.03))
    for table in both(model, frame, random):
        assert table[["a", "b"]].diff().min(axis=None) >= 0
        assert table.a.diff().max() <= 2 * rises[:, 0].max()


def test_a_total_is_the_sum_of_its_parts(case):
    real, model = case("sum")
    for table in both(model, real, np.random.default_rng(0)):
        assert (table.total == table.casual + table.registered).all()


@seeded
@seeds
def test_sums_differences_and_nested_totals_hold(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        random.gamma(2, random.uniform(5, 90, 7), (900, 7)).round(1), columns=[*"abcdefg"]
    )
    frame = frame.assign(north=frame.a + frame.b, total=frame.a + frame.b + frame.c + frame.d)
    frame = frame.assign(net=frame.e - frame.f, fahrenheit=1.8 * frame.g + 32).round(2)
    frame = frame[random.permutation(list(frame))]
    for t in both(untrained(with_errors(frame, random)), frame, random):
        misses = (t.north - t.a - t.b, t.total - t.north - t.c - t.d, t.net - t.e + t.f)
        assert np.abs(misses).max() < 1e-6
        assert (t.fahrenheit - 1.8 * t.g - 32).abs().max() < 0.1
        assert t[[*"abcdefg"]].min(axis=None) >= 0


@seeded
@seeds
def test_shares_and_one_hot_columns_add_up(seed):
    random = np.random.default_rng(seed)
    shares = pd.DataFrame((100 * random.dirichlet([0.5, 2, 3, 1], 600)).round(1), columns=[*"wxyz"])
    hot = pd.get_dummies(
        random.choice([*"abc"], 600, p=[0.7, 0.25, 0.05]), dtype=[int, bool][seed % 2]
    )
    for table in both(untrained(frame := shares.join(hot)), frame, random):
        assert (table[[*"abc"]].sum(axis=1) == 1).all()
        assert table[[*"wxyz"]].min(axis=None) >= 0
        assert (table[[*"wxyz"]].sum(axis=1) - 100).abs().max() < 0.21


def test_crossed_totals_hold_around_any_blanks():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.poisson(40, (600, 4)), columns=[*"abcd"])
    sums = {"north": "a + b", "south": "c + d", "food": "a + c", "other": "b + d"}
    frame = frame.assign(**{name: frame.eval(terms) for name, terms in sums.items()})
    for table in both(untrained(frame), frame, random):
        assert all((table[name] == table.eval(terms)).all() for name, terms in sums.items())


def test_rules_bind_values_to_covariates():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.poisson(20, (600, 3)), columns=["a", "b", "stock"])
    frame = frame.assign(
        total=frame.a + frame.b, sold=np.minimum(random.poisson(20, 600), frame.stock)
    )
    model = untrained(frame, covariates=["total", "stock"])
    for table in both(model, frame, random, conditions=frame):
        assert (table.a + table.b == table.total).all()
        assert (table.sold <= table.stock).all()


@seeded
@seeds
def test_an_order_between_columns_holds(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        np.sort(random.normal(50, 5, (1500, 3))).round(1), columns=["low", "mid", "high"]
    )
    for table in both(untrained(with_errors(frame, random)), frame, random):
        assert ((table.low <= table.mid) & (table.mid <= table.high)).all()


def test_a_rare_flag_is_not_below_every_count():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"flag": random.random(15_000) < 0.006, "n": random.poisson(0.8, 15_000)})
    assert not Table(frame.astype(int)).spec.rules


@settings(derandomize=True, deadline=None, max_examples=60, phases=[Phase.generate])
@given(seed=st.integers(0, 10**6), rows=st.sampled_from([10, 20, 40, 100, 400]), walk=st.booleans())
def test_no_rule_is_found_by_chance(seed, rows, walk):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 12)).cumsum(0) if walk else random.normal(size=(rows, 12))
    frame = pd.DataFrame((values + random.uniform(-1, 3, 12)).clip(0).round(seed % 3)).add_prefix(
        "x"
    )
    frame["time"] = pd.date_range("2021-01-20", periods=rows, freq=["h", "D"][seed // 3 % 2])
    assert rules(frame, time="time") == []


def test_month_and_hour_follow_the_time(case):
    drawn = case("calendar_columns")[1].generate(start="2030-08-31", length=60)
    assert (drawn.month == drawn.time.dt.month).all()
    assert (drawn.hour == drawn.time.dt.hour).all()


def test_names_flags_and_dates_follow_the_time_beyond_the_training_months():
    def columns(time):
        return pd.DataFrame(
            {
                "time": time,
                "year": time.year - 2000,
                "month": time.strftime("%b").str.upper(),
                "day": time.day_name(),
                "weekend": time.day_of_week > 4,
                "peak": ((time.day_of_week < 5) & (time.hour > 7) & (time.hour < 20)) * 1,
                "date": time.tz_localize(None).normalize(),
            }
        )

    random = np.random.default_rng(0)
    frame = columns(pd.date_range("2020-12-01", periods=1700, freq="h", tz="Europe/Zurich"))
    model = untrained(frame.assign(x=random.normal(size=1700)), time="time")
    assert model.spec.shape.features == 1
    for table in model.generate(start="2031-05-28", length=200), model.fill(frame[:9], horizon=99):
        expected = columns(pd.DatetimeIndex(table.time))
        assert (table[list(expected)] == expected).all(axis=None)


@pytest.mark.parametrize("zone", ["America/Chicago", "Australia/Sydney", "Asia/Kolkata"])
def test_local_columns_beside_utc_follow_the_local_clock(zone):
    def columns(time):
        local = time.tz_convert(zone).tz_localize(None)
        return pd.DataFrame({"time": time, "local": local, "day": local.day, "hour": local.hour})

    table = columns(pd.date_range("2021-02-01", periods=3000, freq="h", tz="UTC"))
    table = pd.concat([table.assign(site=site) for site in "abcde"], ignore_index=True)
    table["x"] = np.random.default_rng(0).normal(size=len(table))
    model = untrained(table, time="time", id="site", static=["site"])
    assert model.spec.shape.features == 1
    drawn = model.generate(pd.DataFrame({"site": ["a"]}), start="2023-03-05", length=900)
    expected = columns(pd.DatetimeIndex(drawn.time))
    assert (drawn[list(expected)] == expected).all(axis=None)


def test_a_second_timestamp_moves_with_the_rows_time(case, tsgen):
    real, model = case("peak_time", "day")
    for table in model.generate(start="2030-06-01", length=99), model.fill(real, horizon=30):
        assert (table.tmax_at.dt.normalize() == table.day).all()
        assert set(table.tmax_at.dt.minute) == {15}
    real.assign(tmax_at=pd.to_datetime(real.tmax_at).dt.strftime("%m/%d/%Y %H:%M")).to_csv(
        "t.csv", index=False
    )
    assert (
        "time:tmax_at"
        in tsgen("fit --data.path t.csv --data.time day --trainer.max_steps 1 --run run").out
    )
    tsgen("generate --run run --start 2030-06-01 --output out.csv")
    assert re.fullmatch(
        r"0,2030-06-01,[\d.]+,2030-06-01 1\d:15:00", Path("out.csv").read_text().split("\n")[1]
    )


def test_nights_and_closed_days_stay_zero():
    random, time = np.random.default_rng(0), pd.date_range("2021", periods=24 * 365, freq="h")

    def closed(time):
        night = abs(time.hour - 12) > np.where((time.month > 3) & (time.month < 10), 7, 4)
        return {"sun": night, "sales": (time.day_of_week == 6) | (time.hour < 8)}

    frame = pd.DataFrame(
        {n: random.gamma(3, 9, len(time)).round() * ~c for n, c in closed(time).items()}
    )
    for table in both(
        untrained(frame := frame.assign(time=time), time="time"),
        frame,
        random,
        start="2030-03-25",
        length=400,
    ):
        for name, zero in closed(pd.DatetimeIndex(table.time)).items():
            assert (table[name][zero] == 0).all()
            assert (table[name][~zero] > 0).mean() > 0.3


@pytest.mark.parametrize("calendar", [[], ["hour"]])
def test_zeros_are_not_doubled_in_a_cycle_that_the_calendar_leaves_out(calendar):
    random, time = np.random.default_rng(0), pd.date_range("2021", periods=24 * 365, freq="h")
    closed = (time.day_of_week > 4) | (time.hour < 8)
    frame = pd.DataFrame({"time": time, "sales": random.gamma(3, 9, len(time)).round() * ~closed})
    model = untrained(frame, time="time", calendar=calendar)
    drawn = model.generate(start="2030-03-25", length=24 * 14, samples=20)
    assert (drawn.sales[drawn.time.dt.day_of_week > 4] > 0).mean() > 0.25
    assert (drawn.sales[drawn.time.dt.hour < 8] == 0).all() == bool(calendar)


def test_a_blank_in_a_mostly_blank_text_column_is_a_label(case, fit):
    real, model = case("blank_event", "date")
    assert model.generate(length=700).event.isna().mean() > 0.85
    gaps = real.assign(sales=real.sales.mask(real.index % 7 == 0))
    assert model.fill(gaps).event.equals(real.event)

    model = fit(real, time="date", covariates=["event"])
    for table in model.generate(real, samples=5), model.fill(real.assign(sales=np.nan), samples=5):
        assert table.event[: len(real)].equals(real.event)
        means = table.groupby(table.event.isna()).sales.mean()
        assert means.tolist() == pytest.approx(
            real.groupby(real.event.isna()).sales.mean().tolist(), rel=0.08
        )


@pytest.mark.parametrize(
    ("ignored", "left"),
    [
        ("sum", 1),
        ("Total", 1),
        ("sum:total", 1),
        ("order:total", 2),
        (["counter", "a"], 0),
        ("all", 0),
    ],
)
def test_rules_are_printed_and_can_be_turned_off(ignored, left):
    frame = pd.DataFrame(np.random.default_rng(0).poisson(30, (300, 3)), columns=[*"abc"])
    frame = frame.assign(total=frame.a + frame.b, c=frame.c.cumsum())
    console = Console(record=True, file=io.StringIO(), width=200)
    console.print(Table(frame, ignore_rules=ignored).summary())
    assert (
        len(
            re.findall(
                r"^Rule (sum:total: total = |counter:c: c never)",
                console.export_text(),
                re.MULTILINE,
            )
        )
        == left
    )
    with pytest.raises(InputError, match="ignore_rules has 'sums'"):
        Table(frame, ignore_rules="sums").summary()


def test_a_few_rows_years_apart_are_refused_before_they_fill_the_memory(fit):
    frame = pd.DataFrame(
        {"time": pd.date_range("2020", periods=99, freq="s"), "x": np.sin(np.arange(99))}
    )
    far = frame[:3].assign(time=pd.to_datetime(["2020-01-01", "2020-01-02", "2027-01-01"]))
    with pytest.raises(InputError, match=r"rows to add.*limit is 10,000,000"):
        fit(frame, time="time").fill(far)


def test_every_rule_survives_a_checkpoint(case):
    for name in ("meter", "sum", "calendar_columns", "flood"):
        spec = case(name)[1].spec
        torch.save(spec.to_dict(), "spec.pt")
        assert SeriesSpec.from_dict(torch.load("spec.pt", weights_only=True)) == spec
