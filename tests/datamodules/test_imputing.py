import numpy as np
import pytest
from scipy.signal import lfilter

from tsgen_lightning.datamodules.imputing import impute
from tsgen_lightning.timeaxis.segments import Segments

ROWS = 20_000
RUNS = Segments.of_lengths(np.arange(2), np.zeros(2, int), np.full(2, ROWS // 2))


def imputed(values, blank):
    dense = np.where(blank, np.nan, values)[:, None]
    impute(RUNS, dense)
    assert (dense[~blank, 0] == values[~blank]).all()
    return dense[:, 0]


@pytest.mark.parametrize("memory", [0, 0.8, 0.999])
def test_scattered_blanks_leave_the_steps_as_large_as_they_were(memory):
    random = np.random.default_rng(0)
    values = lfilter([1], [1, -memory], random.normal(size=ROWS))
    result = imputed(values, random.random(ROWS) < 0.3)
    assert np.diff(result).std() == pytest.approx(np.diff(values).std(), rel=0.03)
    assert result.std() == pytest.approx(values.std(), rel=0.03)


def test_a_smooth_feature_stays_smooth():
    values = np.sin(np.arange(ROWS) / 20)
    result = imputed(values, np.arange(ROWS) % 7 == 3)
    assert np.std(result - values) < 0.001
