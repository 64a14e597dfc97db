from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import tsgen_lightning as tsgen
from tsgen_lightning import Diffusion, Table
from tsgen_lightning.generation import newcomers

ATTRIBUTES = ["ward", "age", "weight", "referred"]


def per_patient(table):
    by = table.groupby("patient")
    return by.first().assign(rows=by.size(), pulse=by.pulse.mean())


def test_new_series_have_fresh_ids_and_attributes_that_go_together(ward_model, patients):
    real, table = patients(), ward_model.generate(series=600)
    assert ward_model.spec.attributes == ATTRIBUTES
    assert table.patient.nunique() == 600
    assert not table.patient.isin(real.patient).any()
    assert (table.groupby("patient")[ATTRIBUTES].nunique() <= 1).all(axis=None)

    ours, theirs = per_patient(table), per_patient(real)
    for name in ("age", "rows", "pulse"):
        means = [who.groupby("ward")[name].mean().to_numpy() for who in (ours, theirs)]
        assert means[0] == pytest.approx(means[1], rel=0.06)
    assert ks_2samp(ours.rows, theirs.rows).statistic < 0.1
    assert ours.age.corr(ours.weight) < -0.8
    assert ours.weight.isna().groupby(ours.ward).mean().tolist() == pytest.approx(
        [0.5, 0], abs=0.15
    )
    assert (ours.time - ours.referred).dt.days.between(1, 7).all()
    assert (ours.time.dt.hour == 0).all()
    assert real.time.min() <= table.time.min() < table.time.max() <= real.time.max()


def test_what_is_given_stays_and_the_rest_follows_it(ward_model):
    given = pd.DataFrame({"age": [42, None], "ward": [None, "medical"]})
    who = per_patient(ward_model.generate(given, series=100))
    young, medical = who.iloc[:100], who.iloc[100:]
    assert (young.age == 42).all()
    assert (young.ward == "surgical").mean() > 0.9
    assert (medical.ward == "medical").all()
    assert medical.age.mean() == pytest.approx(70, abs=3)

    who = per_patient(ward_model.generate(series=100, length=12))
    assert (who.rows == 12).all()
    assert who.time.nunique() > 50
    assert (who.ward == "medical").mean() > 0.9
    later = per_patient(ward_model.generate(series=50, start="2031-05-01"))
    assert (later.time == "2031-05-01").all()
    assert later.rows.nunique() > 10
    ends = ward_model.generate(series=50, end="2031-05-01 12:00").groupby("patient").time
    assert (ends.max() == "2031-05-01 12:00").all()
    assert ends.size().nunique() > 10


def test_new_series_do_not_depend_on_how_many_are_planned_at_once(ward_model, monkeypatch):
    whole = ward_model.generate(series=20, samples=2)
    monkeypatch.setattr(newcomers, "_SERIES", (7, 7))
    pd.testing.assert_frame_equal(ward_model.generate(series=20, samples=2), whole, atol=0.011)
    assert whole.groupby("sample").age.mean().nunique() == 2


def test_attributes_are_drawn_for_any_request_that_lacks_them(ward_model, patients):
    table = ward_model.generate(samples=60)
    assert (table.groupby("sample").size() == 8).all()
    assert set(table.ward) == {"medical", "surgical"}
    assert table.notna().all(axis=None)

    gaps = patients().head(40).drop(columns="age")
    filled = ward_model.fill(gaps.assign(pulse=gaps.pulse.mask(gaps.index % 3 == 1)), horizon=2)
    assert (filled.groupby("patient")[ATTRIBUTES].nunique() == 1).all(axis=None)
    assert filled.groupby("patient").ward.first().equals(gaps.groupby("patient").ward.first())


def test_gaps_follow_attributes_values_and_each_other(fitted):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.arange(60).repeat(200), "step": np.tile(np.arange(200), 60)})
    table["old"] = table.id % 2
    table[["load", "heat", "flow", "spare"]] = random.normal(size=(len(table), 4)).round(2)
    table.loc[table.load < -1, "heat"] = np.nan
    outage = (table.step - 3 * table.id).between(0, 19)
    table.loc[outage, "flow"] = np.nan
    table.loc[table.old == 1, "spare"] = np.nan
    table = table[(random.random(len(table)) > 0.1) | table.step.isin([0, 199])]
    model = fitted(table, time="step", id="id", window=8)

    drawn = model.generate(series=120)
    assert len(drawn) / 120 == pytest.approx(len(table) / 60, rel=0.02)
    assert drawn.drop(columns="sample").isna().mean()[table.columns].tolist() == pytest.approx(
        table.isna().mean().tolist(), abs=0.07
    )
    assert drawn.heat.isna().groupby(drawn.load < -1).mean().tolist() == pytest.approx(
        [0, 1], abs=0.15
    )
    assert drawn.spare.isna().groupby(drawn.old).mean().tolist() == pytest.approx([0, 1], abs=0.15)
    blank = drawn.flow.isna()
    assert blank[blank.shift(fill_value=False)].mean() > 0.9
    complete = model.generate(series=3, blanks=False)
    assert complete.notna().all(axis=None)
    assert len(complete) == 600
    assert model.generate(length=500, blanks=True).heat.isna().any()


def test_machines_wear_out_each_in_its_own_way(fitted):
    random = np.random.default_rng(0)
    lengths, pace = random.integers(80, 160, 50), random.uniform(2, 10, 50)
    table = pd.DataFrame({"unit": np.arange(50).repeat(lengths)})
    table["cycle"] = table.groupby("unit").cumcount() + 1
    wear = pace[table.unit] * np.exp((table.cycle - lengths[table.unit]) / 25)
    table["heat"] = (600 + wear + 0.3 * random.normal(size=len(table))).round(2)
    model = fitted(table, time="cycle", id="unit", window=8)

    def ends(rows):
        return rows.groupby("unit").tail(3).groupby("unit").heat.mean()

    drawn = model.generate(series=200)
    assert ends(drawn).mean() == pytest.approx(ends(table).mean(), abs=0.6)
    assert ends(drawn).std() == pytest.approx(ends(table).std(), rel=0.25)
    assert drawn.query("cycle < 10").heat.mean() == pytest.approx(600.1, abs=0.2)
    assert ends(model.generate(series=50, length=100)).mean() > 604
    assert model.generate(samples=50).heat.mean() < 600.6


@pytest.mark.parametrize("kinds", [("cold", "sound"), ("cold", "fault", "sound")])
def test_one_run_of_each_class_keeps_its_transient(fitted, kinds):
    random, age = np.random.default_rng(0), np.arange(300)
    shapes = {"cold": 6 * np.exp(-age / 15), "fault": 3.0 * (age >= 117), "sound": 0 * age}
    shapes = {kind: shapes[kind] for kind in kinds}
    runs = [
        pd.DataFrame({"run": number, "kind": kind, "level": shape + 0.4 * random.normal(size=300)})
        for number, (kind, shape) in enumerate(shapes.items())
    ]
    model = fitted(pd.concat(runs), id="run", static=["kind"], window=8)
    drawn = model.generate(pd.DataFrame({"kind": list(shapes)}), series=20)
    for kind, shape in shapes.items():
        mean = drawn[drawn.kind == kind].groupby("step")["level"].mean()
        assert abs(mean - shape).max() < 1.1


def test_many_files_with_very_short_and_very_long_runs_are_one_table(fitted):
    random = np.random.default_rng(0)
    Path("runs").mkdir()
    for number, length in enumerate([1] * 40 + [20] * 150 + [200] * 10):
        run = pd.DataFrame({"step": range(length), "x": random.normal(size=length).round(2)})
        run.to_csv(f"runs/run{number}.csv", index=False)
    drawn = fitted("runs", time="step", id="file").generate(series=1000)
    shares = drawn.groupby("file").size().value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({1: 0.2, 20: 0.75, 200: 0.05}, abs=0.04)


def test_a_count_of_series_must_be_positive(ward_model):
    with pytest.raises(tsgen.InputError, match="series is 0"):
        ward_model.generate(series=0)


def test_new_series_begin_in_the_real_seasons_weekdays_and_hours():
    random = np.random.default_rng(0)
    hours = pd.date_range("2000", "2020", freq="h")
    hours = hours[
        hours.month.isin([7, 8, 9]) & (hours.day_of_week < 5) & hours.hour.isin(range(8, 17))
    ]
    frame = pd.DataFrame({"id": np.arange(800).repeat(10), "x": random.normal(size=8000)})
    frame["time"] = random.choice(hours, 800).repeat(10) + np.tile(np.arange(10), 800).astype(
        "m8[h]"
    )
    model = Diffusion(Table(frame, time="time", id="id").spec)
    starts = model.generate(series=500).groupby("id").time.first().dt
    assert starts.month.isin([7, 8, 9]).mean() > 0.9
    assert (starts.day_of_week < 5).mean() > 0.98
    assert starts.hour.between(8, 16).mean() > 0.98
    assert starts.year.nunique() == 20


def test_gaps_that_all_series_share_keep_their_dates(fitted):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.arange(60).repeat(30), "year": np.tile(range(1990, 2020), 60)})
    surveyed = table.year.isin([2000, 2010, 2011]) & (random.random(len(table)) < 0.8)
    values = random.normal(size=(4, len(table)))
    table = table.assign(
        a=values[0], b=values[1], c=values[2], survey=np.where(surveyed, values[3], np.nan)
    )
    drawn = fitted(table, time="year", id="id").generate(series=200)
    filled = drawn.survey.notna().groupby(drawn.year).mean()
    assert filled[filled > 0].to_dict() == pytest.approx(
        dict.fromkeys([2000, 2010, 2011], 0.8), abs=0.12
    )
    assert drawn.a.notna().all()


def test_a_column_that_begins_late_does_so_at_its_date_and_other_gaps_are_new(fitted):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 2)), columns=["old", "new"])
    table.loc[:299, "new"] = np.nan
    table.loc[np.arange(2000) % 200 // 20 == 5, "old"] = np.nan
    drawn = fitted(table).generate(start=0, length=2000, blanks=True)
    assert drawn.new.isna().equals(table.new.isna())
    assert 0 < (drawn.old.isna() & table.old.notna()).mean() < 0.3
