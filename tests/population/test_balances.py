"""A balance is the one before, with what came in and less what went out."""

import numpy as np
import pandas as pd
import pytest

import tsgen_lightning as tsgen
from tsgen_lightning.generation import plan


def warehouse(days=1500, seed=0):
    random, stock, rows = np.random.default_rng(seed), 50, []
    for _ in range(days):
        received = 80 * (stock < 25 and random.random() < 0.6)
        sold = min(stock + received, random.poisson(8))
        rows.append((received, sold, stock := stock + received - sold))
    table = pd.DataFrame(rows, columns=["received", "sold", "stock"])
    return table.assign(time=pd.date_range("2020-01-01", periods=days))


def statements():
    random, rows = np.random.default_rng(0), []
    for account in range(200):
        balance = random.uniform(200, 2000)
        for day in np.sort(random.integers(0, 300, 25)):
            kind = random.choice(["card", "cash", "pay"], p=[0.6, 0.3, 0.1])
            amount = {"card": balance * random.uniform(0, 0.1), "cash": 20, "pay": 300 + account}
            amount = round(amount[kind], 2)
            balance = round(balance + (amount if kind == "pay" else -amount), 2)
            rows.append((account, day, kind, amount, balance))
    return pd.DataFrame(rows, columns=["account", "day", "kind", "amount", "balance"])


def misses(table):
    return (table.stock.diff() - table.received + table.sold)[1:]


@pytest.fixture(scope="module")
def shelf(fitted):
    return fitted(warehouse(), time="time")


def test_a_stock_adds_up_and_keeps_its_range_in_blocks_of_any_size(shelf, monkeypatch):
    drawn = shelf.generate(length=3000)
    assert not misses(drawn).any()
    assert (drawn[["received", "sold", "stock"]] >= 0).all(axis=None)
    assert 15 < drawn.stock.median() < drawn.stock.max() < 2 * warehouse().stock.max()
    assert (drawn.received == 0).mean() > 0.8
    monkeypatch.setattr(plan, "BLOCK_CELLS", 2000)
    pd.testing.assert_frame_equal(shelf.generate(length=3000), drawn)


def test_a_filled_stock_goes_on_from_its_input_and_meets_it_again(shelf):
    real = warehouse(200, seed=1)
    gap = real.index.isin(range(60, 90))
    filled = shelf.fill(real[~gap], horizon=30)
    assert not misses(filled).any()
    many = shelf.fill(real[~gap], samples=30).groupby("sample")
    assert not any(misses(sample).any() for _, sample in many)
    pd.testing.assert_frame_equal(filled[list(real)][:200][~gap], real[~gap], check_dtype=False)
    assert shelf.fill(real.assign(stock=real.stock.mask(gap))).stock.tolist() == real.stock.tolist()


@pytest.mark.parametrize("columns", [["kind", "amount"], ["debit", "credit"]])
def test_a_statement_adds_up_by_its_kinds_or_its_two_columns(fitted, columns):
    def split(table):
        pay = table.kind == "pay"
        return table.assign(debit=table.amount.mask(pay), credit=table.amount.where(pay))

    real = split(statements())[["account", "day", *columns, "balance"]]
    drawn = fitted(real, 60, time="day", id="account", events=True).generate(series=100)
    drawn = split(drawn) if "kind" in drawn else drawn
    change = drawn.groupby("account").balance.diff()
    assert (change - drawn.credit.fillna(0) + drawn.debit.fillna(0)).abs().max() < 0.005
    assert (drawn.debit == 20).mean() == pytest.approx(0.3, abs=0.1)


def test_the_report_finds_a_stock_that_does_not_add_up():
    real, other = warehouse(), warehouse(seed=1)
    other["stock"] = warehouse(seed=2).stock
    findings = tsgen.score(real, other, time="time", judge_steps=1)["verdict"]["findings"]
    assert any("stock = previous stock + received - sold" in f["text"] for f in findings)
