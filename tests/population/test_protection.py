import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from rich.console import Console

import tsgen_lightning as package
from tsgen_lightning.evaluation.sampled_whole import pair_with_stand_in
from tsgen_lightning.evaluation.tables import without_rare_labels


def numbers_in(stored):
    if isinstance(stored, dict):
        stored = list(stored.values())
    if isinstance(stored, list | tuple):
        return [number for part in stored for number in numbers_in(part)]
    return [stored] if isinstance(stored, int | float) else []


def test_one_extreme_series_leaves_no_trace(tsgen, patients):
    table = patients()
    planted = table[table.patient == "P0007"].iloc[[0] * 333].reset_index(drop=True)
    planted["time"] += pd.to_timedelta(9000 + planted.index, "h")
    planted = planted.assign(
        patient="Zanzibar",
        ward="leprosy",
        age=117,
        weight=345.678,
        pulse=987.65 + planted.index % 2,
    )
    pd.concat([table, planted]).to_csv("stays.csv", index=False)
    options = "--data.path stays.csv --data.time time --data.id patient --data.window 8 --run run"
    tiny = "--model.network.width 8 --model.network.depth 1 --trainer.max_steps 2"
    said = tsgen("synthesize", options, tiny, "--evaluation.judge_steps 2 --output out.csv").out

    tsgen("generate --run run --series 4000 --output new.parquet")
    drawn = pd.read_parquet("new.parquet")
    assert drawn.patient.nunique() == 4000
    assert set(drawn.ward) == {"medical", "surgical"}
    assert (drawn[["age", "weight", "pulse"]].max() < [95, 115, 125]).all()
    assert drawn.groupby("patient").size().max() < 40
    assert drawn.time.max() <= table.time.max()

    stored = torch.load("run/model.ckpt", weights_only=True)["tsgen"]["spec"]
    numbers = np.array(numbers_in({k: stored[k] for k in ("columns", "static", "mean", "sites")}))
    assert not np.isin([117, 345.678, 987.65, 988.65], numbers).any()
    assert not np.isin(table.weight.dropna(), numbers_in(stored)).any()
    assert not np.isin([table.pulse.max(), table.pulse.min()], numbers_in(stored)).any()
    pages = [Path("run", name).read_text("utf-8") for name in ("report.html", "metrics.json")]
    for text in (json.dumps(stored), *pages, said.partition("Wrote")[2]):
        assert not any(
            word in text for word in ("Zanzibar", "leprosy", "345.678", "987.65", "P0007")
        )

    Path("rare.csv").write_text("ward\nleprosy\n")
    result = tsgen("generate --run run --series 5 --conditions rare.csv --output r.csv", ok=False)
    assert result.refuses("'leprosy'", "--data.protect false")


def test_without_protection_a_rare_label_can_be_asked_for(fitted, patients):
    table = patients(40)
    table.loc[table.patient == "P0007", "ward"] = "burns"
    model = fitted(table, time="time", id="patient", window=8, protect=False)
    assert set(model.generate(pd.DataFrame({"ward": ["burns"]}), series=3).ward) == {"burns"}


def test_no_real_profile_or_level_is_stored():
    random = np.random.default_rng(0)
    sizes, starts = random.lognormal(0, 1, 30), random.uniform(1e4, 9e4, 30).round()
    table = pd.DataFrame({"home": np.arange(30).repeat(200)})
    table["time"] = np.tile(pd.date_range("2022-01-01", periods=200), 30)
    table["load"] = sizes[table.home] * random.lognormal(0, 0.3, len(table))
    table["meter"] = starts[table.home] + table.groupby("home").load.cumsum().round()
    hidden, plain = (
        package.Table(table, time="time", id="home", window=8, protect=protect).spec
        for protect in (None, False)
    )
    for spec, most in ((plain, 30), (hidden, 6)):
        assert len(np.unique(spec.profiles.known, axis=0)) == most
        firsts = table.groupby("home").meter.first()
        assert firsts.isin(spec.census.cohort.marginals[-1].values).any() == (spec is plain)


@pytest.mark.parametrize(
    ("count", "options", "words"),
    [(8, {}, "10 series"), (30, {"static": ["patient"]}, "id cannot be")],
)
def test_protection_that_cannot_work_is_refused(patients, count, options, words):
    with pytest.raises(package.InputError, match=words):
        package.Table(patients(count), time="time", id="patient", protect=True, **options).summary()


def test_a_column_of_names_comes_back_blank(fitted, patients):
    table = patients(40)
    model = fitted(table.assign(name="Name " + table.patient), time="time", id="patient", window=8)
    assert model.generate(series=5)["name"].isna().all()
    assert "Name P" not in json.dumps(model.spec.to_dict())


def test_a_name_that_protection_blanks_is_no_fault(patients):
    table = patients(40).assign(name=lambda table: "N" + table.patient)
    data = package.Table(table, time="time", id="patient", window=8)
    printed = Console(width=200, record=True)
    printed.print(data.summary())
    assert "name stays blank" in printed.export_text()
    tables = pair_with_stand_in(data.dataset, table.assign(name=None)).tables
    real, generated = without_rare_labels([tables.real, tables.generated])
    assert (
        list(real.attributes)
        == list(generated.attributes)
        == list(tables.real.attributes.drop(columns="name"))
    )


@pytest.mark.parametrize("products", [12, 150])
def test_a_looked_up_value_needs_a_crowd_of_its_own(products):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"customer": np.arange(400).repeat(20)})
    table["day"] = np.sort(random.integers(0, 365, (400, 20))).ravel()
    bought, prices = random.integers(0, products, len(table)), random.uniform(1, 90, products)
    table = table.assign(product=[f"P{n}" for n in bought], price=prices.round(2)[bought])
    quoted = np.flatnonzero(bought == 7)
    table.loc[quoted, "price"] = np.where(quoted == quoted[0], 43.21, np.nan)
    spec = package.Table(table, time="day", id="customer", events=True, split="none").spec
    assert "price follows from product" in [rule.describe() for rule in spec.rules]
    assert 43.21 not in numbers_in(spec.to_dict())
