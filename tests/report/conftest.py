import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def climate():
    """Hourly readings of three sites. Another seed is a fresh sample of the same process."""

    def draw(seed=0, hours=1500):
        random = np.random.default_rng(seed)
        weather = random.normal(size=(hours, 3, 2))
        for hour in range(1, hours):
            weather[hour] = 0.85 * weather[hour - 1] + 0.53 * weather[hour]
        warmth, wet = weather.transpose(2, 1, 0).reshape(2, -1)
        site, hour = np.divmod(np.arange(3 * hours), hours)
        day = np.sin(2 * np.pi * hour / 24)
        return pd.DataFrame(
            {
                "site": np.array(["coast", "hill", "peak"])[site],
                "time": pd.Timestamp("2021-03-01") + pd.to_timedelta(hour, "h"),
                "temperature": (15 - 5 * site + 3 * day + 2 * warmth).round(1),
                "humidity": (60 - 8 * day - 4 * warmth + 6 * wet).round(),
                "rain": np.maximum(wet - 1, 0).round(1),
            }
        )

    return draw
