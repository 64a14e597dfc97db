import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsgen_lightning as package
from tsgen_lightning import InputError, Table, load, synthesize

QUICK = "--trainer.max_steps 2 --evaluation.metrics mdd --evaluation.report false"


def test_named_series_come_back_as_themselves_with_shared_covariates(tsgen, fit, files):
    real = pd.read_csv(files / "hourly.csv")
    real = real.assign(sun=pd.to_datetime(real.time).dt.hour // 6 * 1.5)[
        ["rain", "time", "sun", "station"]
    ]
    real.to_csv("real.csv", index=False)
    command = "synthesize", fit[1:], "--data.path real.csv --data.covariates sun --run run", QUICK
    tsgen(*command, "--output first.csv")
    drawn = pd.read_csv("first.csv")
    assert list(drawn) == list(real)
    pd.testing.assert_frame_equal(
        drawn.drop(columns="rain"), real.drop(columns="rain"), check_dtype=False
    )
    assert not drawn.rain.equals(real.rain)
    assert "mdd" in json.loads(Path("run/metrics.json").read_text())

    assert "finished already" in tsgen(*command, "--output second.csv").out
    assert Path("second.csv").read_bytes() == Path("first.csv").read_bytes()
    assert tsgen(*command, "--output real.csv", ok=False).refuses("would overwrite the table")


def test_covariates_of_anonymous_series_are_not_handed_on():
    table = pd.DataFrame({"id": list(range(30)) * 30, "dose": range(900), "level": range(900)})
    with pytest.raises(package.InputError, match="'dose' differs between series"):
        package.synthesize(table, id="id", covariates=["dose"])


@pytest.fixture
def sparse():
    """The options of a quick fit to a table that needs both networks."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"stay": np.arange(60).repeat(12), "hour": np.tile(np.arange(12), 60)})
    table[["a", "b"]] = np.where(random.random((720, 2)) < 0.6, np.nan, random.random((720, 2)))
    table.assign(ward=table.stay % 2).round(2).to_csv("sparse.csv", index=False)
    return (
        "synthesize --data.path sparse.csv --data.time hour --data.id stay --data.window 4",
        "--model.network.width 8 --trainer.logger false --trainer.accelerator cpu",
        QUICK.replace("steps 2", "steps 70").replace("mdd", "blanks"),
    )


@pytest.mark.parametrize("events", ["true", "false"])
def test_an_interrupted_synthesis_ends_like_an_uninterrupted_one(tsgen, sparse, events):
    command = *sparse, "--data.events", events
    tsgen(*command, "--run whole --output whole.csv")
    stop = "--trainer.callbacks+ probes.SignalAt --trainer.callbacks.step 62"
    assert tsgen(*command, "--run parts --output parts.csv", stop, ok=False).status == 143
    assert "Resuming" in tsgen(*command, "--run parts --output parts.csv").out
    assert Path("parts.csv").read_text() == Path("whole.csv").read_text()


def test_two_processes_synthesize_and_draw_the_same_new_series_as_one(tsgen, on_two_ranks, sparse):
    generate = "generate --run run --series 9 --trainer.accelerator cpu"
    on_two_ranks([*sparse, "--run run --output all.csv"], [generate, "--output two.csv"])
    assert pd.read_csv("all.csv").stay.nunique() == 60
    tsgen(generate, "--output one.csv")
    assert Path("two.csv").read_text() == Path("one.csv").read_text()


@pytest.fixture
def sales():
    """One row for each of 6 items in 4 stores, and one column per day, the latest first."""
    days = pd.date_range("2030-01-13", periods=30).strftime("%d.%m.%Y")[::-1]
    keys = pd.MultiIndex.from_product([list("ABCD"), list("uvwxyz")], names=["store", "item"])
    table = pd.DataFrame(np.random.default_rng(0).poisson(20, (24, 30)), keys, days).reset_index()
    return table.assign(size=["small", "large"] * 12)


def test_a_table_with_one_column_per_date_keeps_its_layout_and_the_parts_of_its_id(tsgen, sales):
    sales.to_csv("sales.csv", index=False)
    tsgen("synthesize --data.path sales.csv --data.id [store,item] --output new.csv", QUICK)
    drawn = pd.read_csv("new.csv")
    pd.testing.assert_series_equal(drawn.dtypes, sales.dtypes)
    assert drawn.groupby(["store", "item"]).size().unstack().to_numpy().tolist() == [[1] * 6] * 4
    assert not {*drawn.store, *drawn.item} & {*sales.store, *sales.item}
    assert drawn.iloc[:, 2:-1].mean(axis=None) == pytest.approx(20, abs=2)


@pytest.mark.parametrize(("ids", "month"), [(["item"], ""), ([], "-01")])
def test_named_rows_of_years_come_back_in_place(ids, month):
    levels = np.random.default_rng(0).normal(size=(3, 40)) + np.c_[[500, 100, 300]]
    table = pd.DataFrame(levels.round(1), columns=[f"{year}{month}" for year in range(1980, 2020)])
    table = pd.concat([pd.DataFrame({"item": ["a", "b", "c"]})[ids], table], axis=1)
    drawn = package.synthesize(table, max_steps=2, metrics=["mdd"], quiet=True, window=8)
    assert list(drawn) == list(table)
    assert drawn[ids].equals(table[ids])
    assert drawn[table.columns[-40:]].median(axis=1).tolist() == pytest.approx(
        [500, 100, 300], abs=50
    )
    assert "mdd" in drawn.attrs["metrics"]


def test_quiet_prints_nothing(python):
    Path("quiet.py").write_text(
        "import pandas, tsgen_lightning\n"
        "table = pandas.DataFrame({'level': [1.5, 4, 2, 8, 3] * 20})\n"
        "tsgen_lightning.synthesize(table, max_steps=1, metrics=['mdd'], quiet=True)"
    )
    result = python("quiet.py")
    assert (result.status, result.out, result.err) == (0, "", "")


def test_a_column_that_all_series_share_stays_so(tmp_path):
    random = np.random.default_rng(0)
    days = pd.DataFrame({"day": pd.date_range("2020", periods=60), "rate": random.normal(size=60)})
    frame = pd.DataFrame({"shop": range(25)}).merge(days.round({"rate": 2}), "cross")
    frame = frame.assign(
        weekday=frame.day.dt.day_of_week, sold=random.normal(50 * frame.rate).round(1)
    )
    options = {"time": "day", "id": "shop", "max_steps": 1, "metrics": ["mdd"], "quiet": True}
    for _ in ("fitted", "resumed"):
        drawn = synthesize(frame, run=tmp_path, **options)
        assert drawn.rate.tolist() == frame.rate.tolist()
        assert drawn.sold.corr(drawn.rate) > 0.9
    assert [c.name for c in load(tmp_path / "model.ckpt").spec.covariates] == ["rate"]
    drawn = synthesize(frame, values=["rate", "sold"], **options)
    assert (drawn.rate != frame.rate).mean() > 0.9


def test_a_name_of_each_series_is_left_blank():
    frame = pd.DataFrame({"id": np.arange(30).repeat(20), "t": np.tile(np.arange(20), 30)})
    frame["x"], frame["name"] = (
        np.random.default_rng(0).normal(size=600),
        "no. " + frame.id.astype(str),
    )
    drawn = synthesize(frame, time="t", id="id", max_steps=1, metrics=["mdd"], quiet=True)
    assert list(drawn) == list(frame)
    assert drawn.name.isna().all()


def test_a_date_in_three_columns_is_not_drawn_as_values():
    days = pd.date_range("2020", periods=500)
    table = pd.DataFrame({"Year": days.year, "Month": days.month, "Day": days.day})
    table["x"] = np.random.default_rng(0).normal(size=500)
    with pytest.raises(InputError, match=r"--data.time '\[Year,Month,Day\]'"):
        synthesize(table)
    built = table.assign(Year=np.random.default_rng(0).integers(1990, 2020, 500))
    assert "Year" in Table(built).for_stand_in().spec.names
