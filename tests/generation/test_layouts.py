"""Output is laid out as the training table was."""

import numpy as np
import pandas as pd
import pytest

from tsgen_lightning import Diffusion, InputError, Table

TINY = "--data.window 8 --trainer.max_steps 2 --trainer.logger false --model.network.width 8"
SCORES = "--evaluation.metrics [mdd,mae] --evaluation.report false"


def untrained(table):
    return Diffusion(table.spec)


@pytest.fixture
def sales():
    days = pd.date_range("2021-01-01", periods=120)
    index = pd.MultiIndex.from_product(
        [[2, 10], ["a/b", "007"], days], names=["store", "item", "date"]
    )
    table = index.to_frame(index=False)
    return table.assign(sales=np.random.default_rng(0).poisson(10 * table.store))


@pytest.fixture
def melted(weather):
    table = weather[weather.station < "C"].melt(
        ["station", "time"], ["temperature", "rain"], "field"
    )
    return table.assign(unit=table.field.map({"temperature": "C", "rain": "mm"}))


def test_an_id_of_several_columns_comes_back_in_them(tsgen, sales):
    sales.to_csv("sales.csv", index=False)
    pd.DataFrame({"Store": [2, 10], "area": [50, 900]}).to_csv("stores.csv", index=False)
    data = "--data.path sales.csv --data.time date --data.id [store,item] --data.static item"
    tsgen("fit", data, "--data.metadata stores.csv --run run", TINY)
    asked = pd.DataFrame(
        {"store": [10, 2, 2], "item": ["007", "a/b", "007"], "area": [900, 50, 50]}
    )
    asked.to_csv("asked.csv", index=False)
    tsgen("generate --run run --conditions asked.csv --length 3 --output out.csv")
    out = pd.read_csv("out.csv", dtype={"item": str})
    assert list(out) == ["sample", "store", "item", "date", "area", "sales"]
    assert out[["store", "item"]][::3].to_numpy().tolist() == [[2, "007"], [2, "a/b"], [10, "007"]]
    tsgen("fill --run run --input out.csv --horizon 2 --output more.csv")
    more = pd.read_csv("more.csv", dtype={"item": str})
    assert list(more) == list(out)
    assert len(more.merge(out)) == len(out) == len(more) - 6
    tsgen("test --run run", SCORES)
    tsgen(
        "score --real sales.csv --synthetic sales.csv --time date --id [store,item] --metrics mdd"
    )


def test_parts_of_an_id_never_run_together():
    keys = pd.DataFrame({"a": ["x/y", "x", "x\\"], "b": ["z", "y/z", "y/z"]})
    table = keys.merge(pd.DataFrame({"v": np.arange(30.0)}), how="cross")
    assert len(Table(table, id=["a", "b"]).roles.panel.keys) == 3


def test_series_without_ids_are_numbered_and_integer_ids_stay_integers(sales):
    stores = sales[["store", "item"]].drop_duplicates().assign(area=[1.0, 2, 3, 4])
    model = untrained(Table(sales, "date", ["store", "item"], metadata=stores))
    assert list(model.generate(stores[["area"]])) == ["sample", "series", "date", "area", "sales"]
    assert model.generate(stores).store.dtype == np.int64
    with pytest.raises(InputError, match="several rows"):
        model.generate(pd.concat([stores, stores]))


def test_one_column_per_date_may_have_an_id_of_several(sales):
    wide = sales.assign(date=sales.date.astype(str)).pivot(index=["store", "item"], columns="date")
    panel = Table(wide.sales.reset_index(), id=["store", "item"]).roles.panel
    assert (len(panel.keys), panel.frame.value.sum()) == (4, sales.sales.sum())


@pytest.mark.parametrize("values", [None, ["value"], ["Temperature", "rain"]])
def test_named_variables_read_as_columns_do(melted, weather, values):
    rows = pd.concat([melted.sample(frac=1, random_state=0), melted[:3]])
    long = Table(rows, "time", "station", values, variable="FIELD").roles
    wide = Table(weather[weather.station < "C"], "time", "station").roles.panel
    order = np.argsort(long.panel.keys.station.to_numpy()[long.panel.series], kind="stable")
    found = long.panel.frame.take(order).rename(columns=str.lower)
    assert len(long.values) == 2
    assert (found[["temperature", "rain"]].to_numpy() == wide.frame.iloc[:, :2].to_numpy()).all()
    assert any("unit" in note for note in long.panel.notes)


def test_named_variables_come_back_as_rows(tsgen, melted):
    melted.to_csv("long.csv", index=False)
    data = "--data.path long.csv --data.time time --data.id station --data.variable field"
    tsgen("fit", data, "--run run", TINY)
    tsgen("generate --run run --length 5 --output out.csv")
    out = pd.read_csv("out.csv")
    assert list(out) == ["sample", "time", "field", "value"]
    assert out.field.tolist() == ["temperature", "rain"] * 5
    given = melted[melted.time < "2021-03-02"].drop(columns="unit")
    given[given.index % 5 != 2].to_parquet("gaps.parquet")
    tsgen("fill --run run --input gaps.parquet --output filled.parquet")
    filled = pd.read_parquet("filled.parquet").astype({"station": str, "field": str})
    assert filled.value.notna().sum() == len(given)
    assert len(filled.merge(given)) >= (given.index % 5 != 2).sum()
    tsgen("test --run run", SCORES)
    scored = "--real long.csv --synthetic long.csv --time time --id station --variable field"
    assert "rain" in tsgen("score", scored, "--metrics mdd").out


def test_two_values_of_a_variable_at_one_time_are_refused_or_averaged(melted):
    rows = pd.concat([melted, melted[:1].assign(value=melted.value[0] + 2)])
    with pytest.raises(InputError, match="resample"):
        Table(rows, "time", "station", variable="field").spec  # noqa: B018
    frame = Table(rows, "time", "station", variable="field", resample="1h").roles.panel.frame
    assert frame.temperature[0] == pytest.approx(melted.value[0] + 1)


def test_a_second_column_of_values_is_a_question(melted):
    rows = melted.assign(error=melted.value / 7)
    with pytest.raises(InputError, match=r"'value', 'error'.*`values`"):
        Table(rows, "time", "station", variable="field").spec  # noqa: B018
    assert len(Table(rows, "time", "station", ["error"], variable="field").spec.names) == 2


def test_netcdf_output_holds_what_parquet_does_and_reads_back(tsgen, trained, files):
    xarray = pytest.importorskip("xarray")
    asked = ["generate --ckpt_path", trained, "--conditions", files / "stations.csv"]
    for output in ("out.nc", "out.parquet"):
        tsgen(*asked, "--length 30 --samples 2 --output", output)
    table = pd.read_parquet("out.parquet")
    with xarray.open_dataset("out.nc") as data:
        assert data.temperature.dims == ("sample", "station", "time")
        assert (data.temperature.to_numpy().ravel() == table.temperature).all()
        assert data.latitude.attrs["units"] == "degrees_north"
        assert data.time[1] == table.time[1].to_datetime64()
    tsgen(*asked, "--length 30 --output one.nc")
    panel = Table("one.nc").roles.panel
    assert panel.keys.station.tolist() == list("ABCDEF")
    assert panel.frame.rain.tolist() == table.rain[:180].tolist()


def test_a_static_date_may_be_one_that_training_lacks(weather):
    born = dict(
        zip("ABCDEF", pd.date_range("1950-03-04", periods=6, freq="3001D").astype(str), strict=True)
    )
    model = untrained(
        Table(weather.assign(born=weather.station.map(born)), "time", "station", static=["born"])
    )
    drawn = model.generate(pd.DataFrame({"born": ["1971-12-25"]}))
    assert (drawn.born == pd.Timestamp("1971-12-25")).all()


def test_a_batch_that_no_memory_holds_is_refused(weather):
    with pytest.raises(InputError, match="Lower batch_size"):
        Table(weather, "time", "station", batch_size=10**8).train_dataloader()
