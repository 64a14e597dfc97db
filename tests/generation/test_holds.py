import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tsgen_lightning as tsgen
from tsgen_lightning.generation import plan, rollout


def held(table, name="price"):
    steps = table.groupby("sample")[name].diff() if "sample" in table else table[name].diff()
    return (steps.dropna() == 0).mean()


def rules(table, **options):
    return [rule.describe() for rule in tsgen.Table(table, time="day", **options).spec.rules]


@pytest.fixture(scope="module")
def prices():
    """A list price that catches up with the cost on one day in ten."""
    random = np.random.default_rng(0)
    cost = pd.Series(100 + lfilter([2], [1, -0.97], random.normal(size=3000))).round(2)
    price = (1.4 * cost + random.normal(size=3000)).round(2).where(random.random(3000) < 0.1)
    days = pd.date_range("2010", periods=3000)
    return pd.DataFrame({"day": days, "cost": cost, "price": price.ffill().bfill()})


@pytest.fixture(scope="module")
def model(prices, quiet_trainer):
    data = tsgen.Table(prices, time="day", window=16, batch_size=32)
    model = tsgen.Diffusion(data.spec, guard=False)
    quiet_trainer(max_steps=200, limit_val_batches=0).fit(model, data)
    return model


def test_a_price_changes_as_seldom_and_by_as_much_as_the_real_one(model, prices):
    drawn = model.generate(length=1000, samples=6)
    assert held(drawn) == pytest.approx(held(prices), abs=0.03)
    assert held(drawn, "cost") < 0.01
    ours, theirs = (table.price.diff().abs().replace(0, np.nan) for table in (drawn, prices))
    assert ours.median() == pytest.approx(theirs.median(), rel=0.35)
    assert drawn.price.corr(drawn.cost) == pytest.approx(prices.price.corr(prices.cost), abs=0.15)
    assert drawn.price.isin(prices.price).mean() < 0.2


def test_a_value_is_held_across_blocks(model, monkeypatch):
    whole = model.generate(length=400)
    for module in (plan, rollout):
        monkeypatch.setattr(module, "BLOCK_CELLS", 100)
    pd.testing.assert_frame_equal(model.generate(length=400), whole)


def test_a_gap_between_equal_cells_has_their_value_and_a_continuation_begins_with_it(model, prices):
    table = prices[:60].assign(price=141.23)
    table.loc[20:39, "price"] = np.nan
    filled = model.fill(table, horizon=1, samples=40)
    assert (filled.price[filled.day <= table.day.max()] == 141.23).all()
    assert (filled.groupby("sample").price.last() == 141.23).mean() > 0.6


def test_only_what_is_held_on_purpose_gets_the_rule(prices):
    random = np.random.default_rng(1)
    slow = lfilter([0.1], [1, -0.99], random.normal(size=3000))
    table = prices.assign(
        coarse=slow.round(),
        capped=(5 + lfilter([1], [1, -0.9], random.normal(size=3000))).clip(max=4).round(3),
        rain=random.exponential(3, 3000).round(2) * (random.random(3000) < 0.1),
        gross=(prices.price**2).round(4),
    )
    assert [text for text in rules(table) if "keeps" in text] == [
        "price keeps its value in 90% of the steps"
    ]
    assert not rules(prices, ignore_rules=["hold"])
    assert not rules(prices, statistics=["std"])


def test_the_report_names_a_value_that_changes_too_often(prices):
    noisy = prices.price + np.random.default_rng(0).normal(0, 0.1, 3000).round(2)
    summary = tsgen.score(
        prices, prices.assign(price=noisy), time="day", metrics=["rules"], quiet=True
    )
    assert "price keeps its value" in str(dict(summary))
    assert summary["rules"] > 1
