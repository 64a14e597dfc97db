import numpy as np
import pandas as pd
import pytest

from tsgen_lightning import Table


@pytest.mark.parametrize("step", ["h", "D"])
def test_four_whole_weeks_show_the_weekend(step):
    time = pd.date_range("2024-01-01", "2024-01-29", freq=step, inclusive="left")
    load = 5 * (time.day_of_week >= 5) + np.random.default_rng(0).normal(0, 0.3, len(time))
    table = Table(pd.DataFrame({"time": time, "load": load}), time="time", window=7, split="none")
    assert "weekday" in table.spec.calendar
