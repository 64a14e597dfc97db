import numpy as np
import pandas as pd
import pytest

from tsgen_lightning.datamodules import Energy, Sine, Stocks, Weather
from tsgen_lightning.errors import InputError


def test_the_bundled_weather_is_fifteen_whole_years_with_no_codes_left():
    hourly, stations = Weather().sources()
    rows, positions = pd.read_parquet(hourly), pd.read_csv(stations)
    assert rows.groupby("station").size().to_dict() == dict.fromkeys(positions["station"], 8760)
    assert (len(positions), *positions["altitude"].agg(["min", "max"])) == (15, 4, 1213)
    assert set(rows["wind_direction"].dropna()) == set(range(0, 360, 10))
    assert rows["cloud_cover"].max() == 8
    assert rows.groupby("station")["pressure"].diff().abs().max() < 25
    assert hourly.stat().st_size < 2**20


def test_a_subset_of_the_weather_drops_the_other_columns_constraints():
    data = Weather(values=["temperature", "humidity"])
    assert data.spec.names == ["temperature", "humidity"]
    assert data.spec.conditional
    assert (data.spec.window, data.bounds) == (24, {"humidity": [0, 100]})


def test_given_options_replace_a_presets_own():
    data = Weather(calendar=[], bounds={"pressure": [800, None]}, window=48, split="days")
    assert (data.calendar, data.bounds) == ([], {"pressure": [800, None]})
    assert (data.window, data.split) == (48, "days")


def test_sine_windows_follow_the_formula():
    data = Sine(windows=40, features=2, frequency=(0.5, 0.5), phase=(1, 1), split="none")
    expected = (np.sin(0.5 * np.arange(24) + 1) + 1) / 2
    rows, _ = data.sources()
    np.testing.assert_allclose(rows["sine_2"].to_numpy().reshape(40, 24), [expected] * 40)


def test_sine_features_are_independent_and_fixed_by_the_seed():
    windows = Sine(windows=500, split="none").dataset.excerpt("train").values
    assert windows.shape == (500, 24, 5)
    assert np.abs(np.corrcoef(windows[:, -1].T) - np.eye(5)).max() < 0.15
    first, again, other = (Sine(windows=3, seed=seed).sources()[0] for seed in (0, 0, 1))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize("options", [{"windows": 0}, {"windows": 10**9}, {"phase": (1, 0)}])
def test_impossible_sines_are_refused(options):
    with pytest.raises(InputError, match="Sine"):
        Sine(**options)


def test_presets_read_local_copies(tmp_path):
    values = np.random.default_rng(0).normal(size=(1200, 2)).round(3)
    frame = pd.DataFrame(values, columns=["a", "b"])
    frame.to_csv(tmp_path / "stocks.csv", index=False)
    dates = pd.date_range("2016-01-11", periods=len(frame), freq="10min")
    frame.assign(date=dates).to_csv(tmp_path / "energy.csv.xz", index=False)
    np.save(tmp_path / "sine.npy", values.reshape(50, 24, 2))
    for data in (
        Stocks(tmp_path / "stocks.csv"),
        Energy(tmp_path / "energy.csv.xz"),
        Sine(tmp_path / "sine.npy"),
    ):
        assert data.spec.shape[:4] == (24, 2, 0, 0)
