"""Columns that are computed from others are so in the output too."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import tsgen_lightning as tsgen
from tsgen_lightning.diffusion.samplers import Multistep
from tsgen_lightning.encoding.rules.formulas import Derivation
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.generation import plan
from tsgen_lightning.networks.mixer import Mixer

seeded = settings(derandomize=True, deadline=None, max_examples=5, phases=[Phase.generate])
seeds = given(seed=st.integers(0, 10**6))
ROWS = 600


def untrained(frame, **options):
    """It draws every feature on its own, so only the rules can tie them together."""
    spec = SeriesSpec.from_dict(tsgen.Table(frame, window=8, **options).spec.to_dict())
    return tsgen.Diffusion(spec, Mixer(8, 1), sampler=Multistep(1))


def formulas(model):
    return {rule.describe() for rule in model.spec.rules_of(Derivation)}


def sales(random):
    frame = pd.DataFrame(
        {"price": random.uniform(2, 30, ROWS).round(2), "sold": random.poisson(9, ROWS)}
    )
    return frame.assign(revenue=(frame.price * frame.sold).round(2))


@seeded
@seeds
def test_a_product_is_found_among_entry_errors_and_its_finest_column_is_computed(seed):
    random = np.random.default_rng(seed)
    frame = sales(random)
    frame.iloc[[100, 400], 2] += 50
    model = untrained(frame[list(random.permutation(frame.columns))])
    assert [rule.column for rule in model.spec.rules_of(Derivation)] == ["revenue"]
    drawn = model.generate(length=200)
    np.testing.assert_allclose(drawn.revenue, drawn.price * drawn.sold, atol=0.0051)


def test_a_given_product_decides_a_term():
    frame = sales(np.random.default_rng(0)).query("sold > 0").reset_index(drop=True)
    part = frame[:40]
    filled = untrained(frame).fill(part.assign(price=part.price.mask(part.index % 3 == 1)))
    assert filled.price.tolist() == part.price.tolist()


def test_a_total_of_products_holds_too():
    frame = sales(random := np.random.default_rng(0))
    frame["cost"] = random.uniform(10, 200, ROWS).round(2)
    frame["profit"] = (frame.revenue - frame.cost).round(2)
    drawn = untrained(frame).generate(length=200)
    np.testing.assert_allclose(drawn.revenue, drawn.price * drawn.sold, atol=0.0051)
    np.testing.assert_allclose(drawn.profit, drawn.revenue - drawn.cost, atol=0.0051)


def test_a_rate_keeps_its_value_where_it_divides_by_zero():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"views": random.poisson(40, ROWS) * (random.random(ROWS) < 0.8)})
    frame["clicks"] = random.binomial(frame.views, random.uniform(0.1, 0.9, ROWS))
    frame["rate"] = (100 * frame.clicks / frame.views).fillna(0).round(3)
    model = untrained(frame)
    assert formulas(model) == {"rate = 100 * clicks / views"}
    drawn = model.generate(length=300)
    assert (drawn.views == 0).any()
    assert drawn.rate[drawn.views > 0].between(1, 99).mean() > 0.5
    np.testing.assert_allclose(drawn.rate, (100 * drawn.clicks / drawn.views).fillna(0), atol=1e-3)


def test_attributes_are_terms_and_follow_from_each_other():
    random = np.random.default_rng(0)
    people = pd.DataFrame(
        {"id": range(300), "height": random.normal(1.7, 0.1, 300).round(2)}
        | {"age": random.uniform(5, 60, 300).round(1), "pay": random.integers(900, 9000, 300)}
    )
    people = people.assign(child=1 * (people.age < 18), log_pay=np.log(people.pay).round(5))
    frame = people.merge(pd.DataFrame({"t": range(8)}), "cross")
    frame["weight"] = random.normal(70, 10, len(frame)).round(1)
    frame["bmi"] = (frame.weight / frame.height**2).round(2)
    model = untrained(frame, time="t", id="id")
    assert formulas(model) == {
        "bmi = weight / height^2",
        "child follows from age",
        "log_pay = log(pay)",
    }
    drawn = model.generate(series=200)
    np.testing.assert_allclose(drawn.bmi, drawn.weight / drawn.height**2, atol=0.0051)
    np.testing.assert_allclose(drawn.log_pay, np.log(drawn.pay), atol=1e-5)
    assert (drawn.child == (drawn.age < 18)).all()
    assert model.generate(pd.DataFrame({"log_pay": [8.0]}), series=3).pay.eq(2981).all()


def test_changes_hold_across_blocks(monkeypatch):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"close": (100 * np.exp(random.normal(0, 0.02, ROWS).cumsum())).round(2)})
    frame["percent"] = (100 * frame.close.pct_change()).round(3)
    frame["new"] = random.poisson(3, ROWS)
    frame["total"] = frame.new.cumsum()
    model = untrained(frame)
    assert formulas(model) == {
        "percent = 100 * close / previous close - 100",
        "new = (total - previous total)",
    }
    monkeypatch.setattr(plan, "BLOCK_CELLS", 200)
    drawn = model.generate(length=300)
    np.testing.assert_allclose(drawn.percent[1:], 100 * drawn.close.pct_change()[1:], atol=1e-3)
    assert (drawn.new == drawn.total.diff())[1:].all()


@seeded
@seeds
def test_labels_follow_from_codes_and_from_limits(seed):
    random = np.random.default_rng(seed)
    towns = {"Ayr": "north", "Bath": "south", "Deal": "south", "Oban": "north", "Ely": "east"}
    frame = pd.DataFrame({"town": random.choice([*towns], ROWS), "x": random.normal(50, 20, ROWS)})
    frame["x"] = frame.x.round(1)

    def bands(x):
        return np.select([x <= 35, x <= 60], ["low", "fair"], "high")

    frame = frame.assign(region=frame.town.map(towns), band=bands(frame.x))
    drawn = untrained(frame).generate(length=300)
    assert (drawn.region == drawn.town.map(towns)).all()
    assert (drawn.band == bands(drawn.x)).mean() > 0.99


@seeded
@seeds
def test_columns_that_only_move_alike_have_no_formula(seed):
    random = np.random.default_rng(seed)
    frame = sales(random)
    frame["revenue"] = (frame.revenue * random.normal(1, 0.01, ROWS)).round(2)
    frame["age"] = np.arange(ROWS) + random.random(ROWS).round(2)
    frame["repaired"] = 1 * (np.arange(ROWS) > 250)
    frame["dear"] = 1 * (frame.price + random.normal(0, 2, ROWS) > 15)
    assert not formulas(untrained(frame))


def test_a_formula_can_be_turned_off_and_the_report_sees_it_broken():
    frame = sales(np.random.default_rng(0))
    drawn = untrained(frame, ignore_rules=["formula:revenue"]).generate(length=ROWS)
    scores = tsgen.score(frame, drawn[list(frame)], metrics=["rules"], quiet=True)
    assert scores["rules"] > 1


def test_a_formula_and_all_its_terms_cannot_have_targets(fit):
    model = fit(sales(np.random.default_rng(0)))
    targets = pd.DataFrame({"start": [0], "end": 49, "revenue_sum": 8000.0})
    drawn = model.generate(length=50, targets=targets)
    assert drawn.revenue.sum() == pytest.approx(8000)
    np.testing.assert_allclose(drawn.revenue, drawn.price * drawn.sold, atol=0.2)
    with pytest.raises(tsgen.InputError, match="follows from the others"):
        model.generate(length=50, targets=targets.assign(price_mean=15, sold_mean=9))


def test_a_column_is_blank_exactly_where_it_does_not_apply():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"drug": random.choice(["none", "a", "b"], ROWS)})
    frame["dose"] = np.where(frame.drug == "none", np.nan, random.uniform(1, 9, ROWS).round(1))
    frame["pulse"] = np.where(random.random(ROWS) < 0.2, np.nan, random.normal(70, 9, ROWS).round())
    model = untrained(frame)
    assert [rule.describe() for rule in model.spec.rules] == ["drug decides where dose is blank"]
    drawn = model.generate(length=300, blanks=True)
    assert (drawn.dose.isna() == (drawn.drug == "none")).all()
    assert drawn.pulse.hasnans


@pytest.mark.parametrize("protect", [False, True])
def test_a_protected_model_keeps_no_entry_of_one_series(protect):
    frame = pd.DataFrame({"id": np.arange(30).repeat(20), "t": np.tile(np.arange(20), 30)})
    frame["grade"] = np.random.default_rng(0).choice([1, 2, 4], ROWS)
    frame.loc[frame.id.eq(0) & frame.t.lt(10), "grade"] = 3
    frame["pay"] = frame.grade.map({1: 100, 2: 500, 3: 7777, 4: 200})
    spec = tsgen.Table(frame, time="t", id="id", protect=protect, split="none").spec
    assert ("7777" in str(spec.to_dict()["rules"])) != protect


@pytest.mark.parametrize(("owners", "kept"), [(1, False), (5, True)])
def test_a_protected_quotient_keeps_its_value_at_zero_only_from_a_crowd(owners, kept):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.arange(30).repeat(20), "t": np.tile(np.arange(20), 30)})
    frame["cost"] = random.uniform(100, 900, ROWS).round(2)
    frame["visits"] = random.integers(1, 40, ROWS) * ~(frame.id.lt(owners) & frame.t.eq(3))
    frame["each"] = (frame.cost / frame.visits).round(4).replace(np.inf, 77.77)
    spec = tsgen.Table(frame, time="t", id="id", protect=True, split="none").spec
    assert any(rule.describe() == "each = cost / visits" for rule in spec.rules)
    assert ("77.77" in str(spec.to_dict()["rules"])) == kept


@pytest.mark.parametrize("form", ["ratio", "log ratio"])
def test_small_returns_of_rounded_prices_are_told_apart(form):
    price = (0.5 * np.exp(np.random.default_rng(0).normal(0, 0.007, 1500).cumsum())).round(4)
    ratio = pd.Series(price) / pd.Series(price).shift()
    frame = pd.DataFrame({"price": price, "gain": ratio - 1 if form == "ratio" else np.log(ratio)})
    (rule,) = tsgen.Table(frame).spec.rules
    assert (rule.form, rule.factor, type(rule.factor)) == (form, 1, float)


def test_a_decimal_logarithm_is_stored_and_printed():
    size = np.random.default_rng(0).lognormal(5, 1, ROWS).round(1)
    (rule,) = tsgen.Table(pd.DataFrame({"size": size, "level": np.log10(size)})).spec.rules
    assert rule.describe() == "level = 0.434294 * log(size)"
    assert type(rule.factor) is float
