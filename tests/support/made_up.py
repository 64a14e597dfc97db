"""Made-up tables of each kind. Another seed is a fresh sample of the same process."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def slow(random, memory, *shape):
    """Unit variance along the last axis."""
    noise = random.normal(size=shape)
    noise[..., 0] /= np.sqrt(1 - memory**2)
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)


def long_table(ids, time, **columns):
    index = pd.MultiIndex.from_product([ids, time], names=["id", "time"])
    cells = {name: np.broadcast_to(c, (len(ids), len(time))).ravel() for name, c in columns.items()}
    return pd.DataFrame(cells, index).reset_index()


def homes(seed, count=60):
    """A year of days. Each home has its own level and its own week."""
    random, time = np.random.default_rng(seed), pd.date_range("2021-01-01", periods=365)
    level, week = random.normal(0, 0.5, (count, 1)), random.normal(0, 0.2, (count, 7))
    season = 0.3 * np.cos(2 * np.pi * np.arange(365) / 365)
    use = 2 + level + week[:, time.day_of_week] + season + 0.2 * slow(random, 0.5, count, 365)
    return long_table([f"{seed}-{at}" for at in range(count)], time, kwh=np.exp(use).round(2))


def stations(seed, years=10):
    """Six places under one sky."""
    random, time = np.random.default_rng(seed), pd.date_range("2001-01-01", periods=365 * years)
    warm, wet = (
        0.9 * slow(random, m, len(time)) + 0.44 * slow(random, m, 6, len(time)) for m in (0.7, 0.4)
    )
    place = np.arange(6)[:, None]
    return long_table(
        list("ABCDEF"),
        time,
        longitude=11 + place / 10,
        latitude=46 + place % 2 / 10,
        tmax=(15 - place - 8 * np.cos(2 * np.pi * np.arange(len(time)) / 365) + 3 * warm).round(1),
        rain=np.expm1(1.5 * np.maximum(wet - 0.3, 0)).round(1),
    )


def plant(seed, hours=3000):
    """One site: two loads, their total, a meter, and a price with spikes."""
    random = np.random.default_rng(seed)
    pumps, lights = (20 + 3 * slow(random, 0.8, 2, hours)).round(1)
    spikes = (random.random(hours) < 0.012) * random.uniform(100, 400, hours)
    return long_table(
        ["site"],
        pd.date_range("2021-01-01", periods=hours, freq="h"),
        pumps=pumps,
        lights=lights,
        total=(pumps + lights).round(1),
        meter=(1000 + random.gamma(4, size=hours).cumsum()).round(1),
        price=(50 + 8 * slow(random, 0.8, hours) + spikes).round(2),
    )


def prices(seed, days=4000, volatility=0.5):
    """Six assets whose calm and wild months come together."""
    random = np.random.default_rng(seed)
    size = 0.01 * np.exp(volatility * slow(random, 0.97, days) - volatility**2)
    returns = size * (0.6 * random.normal(size=days) + 0.8 * random.normal(size=(6, days)))
    closes = dict(zip("uvwxyz", (100 * np.exp(returns.cumsum(1))).round(3), strict=True))
    return long_table(["market"], pd.bdate_range("2001-01-01", periods=days), **closes)


def stays(seed, count=300, length=None):
    """Undated lives of any length, whose outcome shows in the pulse."""
    random = np.random.default_rng(seed)
    died = random.random((count, 1)) < 0.3
    pulse = 80 + 12 * died + random.normal(0, 6, (count, 1)) + 5 * slow(random, 0.7, count, 60)
    table = long_table(
        [f"{seed}-{at}" for at in range(count)],
        np.arange(60),
        pulse=pulse.round(),
        lactate=np.where(
            random.random((count, 60)) < 0.8, np.nan, random.gamma(4, 0.5, (count, 60))
        ),
        age=random.integers(20, 90, (count, 1)),
        weight=random.normal(75, 12, (count, 1)).round(1),
        ward=random.choice(["surgical", "medical"], (count, 1)),
        died=died.astype(int),
    )
    lengths = random.integers(16, 61, count).repeat(60) if length is None else length
    return table[table["time"] < lengths].reset_index(drop=True)


def orders(seed, count=400):
    """Events in office hours. Half of the customers have one."""
    random = np.random.default_rng(seed)
    customer = np.arange(count).repeat(random.geometric(0.5, count))
    day = random.integers(0, 60, count)[customer]
    day += pd.Series(random.geometric(0.1, len(customer))).groupby(customer).cumsum().to_numpy()
    minutes = 1440 * day + random.integers(9 * 60, 17 * 60, len(customer))
    return pd.DataFrame(
        {
            "id": [f"{seed}-{at}" for at in customer],
            "time": pd.Timestamp("2021-01-01") + pd.to_timedelta(minutes, "min"),
            "amount": random.lognormal(3, 0.5, len(customer)).round(2),
        }
    )
