import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from tsgen_lightning import Table
from tsgen_lightning.training.drift import fit_drift


def test_a_price_that_rises_calmly_and_falls_wildly_keeps_its_drift_for_years(fit):
    unrest, shocks = np.random.default_rng(0).normal(size=(2, 6000))
    unrest = lfilter([0.3], [1, -0.95], unrest)
    returns = 0.01 * np.exp(0.6 * unrest) * (shocks - 0.4 * unrest)
    closes = 100 * np.exp((returns - returns.mean()).cumsum())
    real = pd.DataFrame({"time": pd.bdate_range("2000", periods=6000), "close": closes.round(4)})
    model = fit(real, time="time", split="none")
    data = Table(real, time="time", split="none")
    windows = data.dataset_for(model.spec).windows("train")

    def yearly_drift():
        paths = model.fill(real.tail(1), horizon=1000, samples=100).close.to_numpy()
        return 250 * np.diff(np.log(paths).reshape(100, -1)).mean()

    model.quantile_mapping.fit(lambda batch: model.draw_afresh(batch, 1)[:, 0], windows)
    assert yearly_drift() > 0.15
    fit_drift(model, windows)
    assert yearly_drift() == pytest.approx(0, abs=0.06)
