import holidays
import numpy as np
import pandas as pd
import pytest

from tsgen_lightning import Diffusion, InputError, Table, load


def trained(table, quiet_trainer):
    model, trainer = Diffusion(table.spec), quiet_trainer(max_steps=2, limit_val_batches=0)
    trainer.fit(model, table)
    trainer.save_checkpoint("model.ckpt")
    return load("model.ckpt")


def test_an_exchange_is_closed_on_its_future_holidays(quiet_trainer):
    def open_days(first, last):
        closed = holidays.financial_holidays("NYSE")
        return [day for day in pd.bdate_range(first, last) if day not in closed]

    days = open_days("2019-01-01", "2021-12-31")
    prices = pd.DataFrame({"date": days, "x": np.random.default_rng(0).normal(size=len(days))})
    model = trained(Table(prices, "date", holidays="nyse", window=8), quiet_trainer)
    drawn = model.generate(start="2030-01-01", end="2030-12-31")
    assert drawn.date.tolist() == open_days("2030-01-01", "2030-12-31")


def test_demand_falls_on_future_holidays(quiet_trainer):
    days, free = pd.date_range("2015-01-01", "2021-12-31"), holidays.country_holidays("DE", "BY")
    demand = np.random.default_rng(0).normal(100, 3, len(days)) - [40 * (d in free) for d in days]
    table = Table(
        pd.DataFrame({"date": days, "demand": demand}), "date", holidays="DE-BY", window=8
    )
    drawn = trained(table, quiet_trainer).generate(start="2030-01-01", end="2031-12-31")
    means = drawn.demand.groupby(drawn.date.map(free.__contains__)).mean()
    assert means.tolist() == pytest.approx([100, 60], abs=6)


def test_an_unknown_country_is_named(weather):
    with pytest.raises(InputError, match="'Atlantis'"):
        Table(weather, "time", "station", holidays="Atlantis").spec  # noqa: B018
