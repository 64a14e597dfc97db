import lightning as L
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter


@pytest.fixture(scope="session")
def _stations():
    return pd.DataFrame(
        {
            "station": ["A", "B", "C", "D", "E", "F"],
            "latitude": [46.1, 47.3, 46.8, 45.9, 47.0, 46.4],
            "altitude": [200, 450, 800, 1100, 1500, 1900],
        }
    )


@pytest.fixture(scope="session")
def _weather(_stations):
    """Forty days of hourly weather: colder higher up, warmest at 15:00, mostly dry."""
    random = np.random.default_rng(0)
    time = pd.date_range("2021-03-01", periods=40 * 24, freq="h")

    def slow(memory):
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=len(time)))

    def at(station, altitude):
        day = np.cos(2 * np.pi * (time.hour.to_numpy() - 15) / 24)
        return pd.DataFrame(
            {
                "station": station,
                "time": time,
                "temperature": (12 - 0.0065 * altitude + 4 * day + 2 * slow(0.95)).round(1),
                "rain": (2 * np.maximum(slow(0.8) - 1, 0)).round(1),
                "humidity": np.clip(78 - 12 * day + 12 * slow(0.9), 5, 100).round().astype(int),
                "wind_direction": (50 * slow(0.9)).round().astype(int) % 360,
            }
        )

    return pd.concat(map(at, _stations.station, _stations.altitude), ignore_index=True)


@pytest.fixture
def stations(_stations):
    return _stations.copy()


@pytest.fixture
def weather(_weather):
    return _weather.copy()


@pytest.fixture(scope="session")
def quiet_trainer():
    def make(**options):
        quiet = {
            "accelerator": "cpu",
            "logger": False,
            "enable_checkpointing": False,
            "enable_progress_bar": False,
            "enable_model_summary": False,
            "num_sanity_val_steps": 0,
        }
        return L.Trainer(**quiet | options)

    return make
