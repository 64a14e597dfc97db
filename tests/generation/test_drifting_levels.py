"""Growth under noise and seasons comes back at its dates."""

import numpy as np
import pandas as pd
import pytest

from tsgen_lightning import Table
from tsgen_lightning.generation.plan import Sampling
from tsgen_lightning.generation.stand_in import plan_stand_in

DAYS = pd.date_range("2015", "2020-12-31")
RISE = np.linspace(0, 1, len(DAYS)) ** 2


def riders(smooth, growth):
    season = 10 * np.sin(2 * np.pi * DAYS.day_of_year / 365)
    return pd.DataFrame(
        {"day": DAYS, "x": 100 + season + growth * RISE + 6 * smooth(len(DAYS), 0.3)}
    )


def yearly(table):
    return table.groupby(table.day.dt.year).x.mean().to_numpy()


def test_growth_under_noise_keeps_its_dates_and_then_its_last_level(fit, smooth):
    model = fit(real := riders(smooth, 25), time="day")
    drawn = model.generate(end="2022-12-31", samples=3)
    np.testing.assert_allclose(yearly(drawn), [*yearly(real), 124, 124], atol=2)
    later = real[-200:].assign(day=real.day + pd.Timedelta(days=3652), x=real.x + 60)
    ahead = model.fill(later, horizon=365, samples=3).query("day > '2030-12-31'")
    assert ahead.x.mean() == pytest.approx(185, abs=5)


def test_named_series_keep_their_own_drifts_and_anonymous_ones_the_common_one(fit, smooth):
    growths = np.linspace(10, 50, 20)
    real = pd.concat(riders(smooth, growth).assign(id=i) for i, growth in enumerate(growths))
    few = real[real.id.isin([0, 19])]
    drawn = fit(few, time="day", id="id", static=["id"]).generate(
        few[["id"]].drop_duplicates(), end="2020"
    )
    for (_, ours), (_, theirs) in zip(drawn.groupby("id"), few.groupby("id"), strict=True):
        np.testing.assert_allclose(yearly(ours), yearly(theirs), atol=3.5)
    model = fit(real, time="day", id="id")
    assert len(model.spec.drifts.levels) == 1
    assert np.ptp(yearly(model.generate(series=20))) == pytest.approx(np.ptp(yearly(real)), rel=0.2)


@pytest.mark.parametrize("memory", [0, 0.9, 0.98])
def test_memory_alone_is_no_drift(smooth, memory):
    frame = pd.DataFrame({"day": DAYS} | {name: smooth(len(DAYS), memory) for name in "abc"})
    assert Table(frame, time="day").spec.drifts is None


def test_the_stand_in_of_a_price_retraces_its_course_but_not_its_steps(price_model, prices):
    given = Table(prices, time="Date").dataset_for(price_model.spec).given
    drawn = np.log(plan_stand_in(price_model, given, Sampling()).table().Close)
    real, free = np.log(prices.Close), np.log(price_model.generate(length=1500, samples=8).Close)
    assert (drawn - real).abs().mean() < np.abs(free - np.tile(real, 8)).mean() / 2
    assert abs(drawn.diff().corr(real.diff())) < 0.1
    assert drawn.diff().std() == pytest.approx(real.diff().std(), rel=0.15)
