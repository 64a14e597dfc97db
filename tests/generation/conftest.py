from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from tsgen_lightning import Diffusion, Table
from tsgen_lightning.diffusion.samplers import Multistep
from tsgen_lightning.networks.mixer import Mixer


@pytest.fixture(scope="session")
def fit(quiet_trainer):
    """Trains a tiny model for one step. It then draws from the Gaussian fitted to the data."""

    def make(frame, **options):
        data = Table(frame, **{"window": 16, "batch_size": 1} | options)
        model = Diffusion(data.spec, Mixer(width=8, depth=1), sampler=Multistep(2), guard=False)
        quiet_trainer(max_steps=1, limit_val_batches=0).fit(model, data)
        return model

    return make


@pytest.fixture(scope="session")
def model(fit, _weather, _stations):
    angle = {"wind_direction": 360}
    return fit(_weather, time="time", id="station", metadata=_stations, circular=angle)


@pytest.fixture(scope="session")
def shop():
    """Daily sales that follow the price, the kind of day and a rare holiday."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "day": pd.date_range("2020-01-01", periods=900),
            "price": random.uniform(5, 10, 900).round(2),
            "kind": random.choice(["quiet", "busy", "fair"], 900),
            "holiday": (np.arange(900) % 150 == 20) * 1,
            "open": 1,
            "mood": random.choice(["good", "bad", "NA"], 900),
            "till": random.choice([1, 2, 10], 900),
            "queue": random.random(900) < 0.3,
        }
    )
    sales = 100 - 10 * frame.price + 20 * (frame.kind == "fair") - 30 * frame.holiday
    return frame.assign(sales=(sales + random.normal(size=900) - 20).round(1))


@pytest.fixture(scope="session")
def shop_model(fit, shop):
    covariates = ["price", "kind", "holiday", "open"]
    return fit(shop, time="day", covariates=covariates, categorical=["till"])


@pytest.fixture(scope="session")
def prices():
    random = np.random.default_rng(0)
    path = 100 * np.exp(random.normal(0, 0.006, (1500, 4)).cumsum().reshape(-1, 4))
    columns = {"Open": path[:, 0], "High": path.max(1), "Low": path.min(1), "Close": path[:, -1]}
    return pd.DataFrame(columns).round(2).assign(Date=pd.bdate_range("2015", periods=1500))


@pytest.fixture(scope="session")
def price_model(fit, prices):
    return fit(prices, time="Date", order=[["Low", "Open", "High"], ["Low", "Close", "High"]])


@pytest.fixture(scope="session")
def case(fit):
    """A made-up table of the folder `cases`, and a model of it."""

    @cache
    def make(name, time="time", **options):
        frame = pd.read_csv(
            Path(__file__).with_name("cases") / f"{name}.csv.xz", parse_dates=[time]
        )
        return frame, fit(frame, time=time, **options)

    return make


@pytest.fixture
def smooth():
    """Seeded draws of an autoregression with unit variance."""
    random = np.random.default_rng(0)

    def draw(rows, memory=0.8):
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=rows))

    return draw
