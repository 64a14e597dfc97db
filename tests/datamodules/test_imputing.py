import numpy as np
import pytest
from scipy.signal import lfilter

from tsgen_lightning.datamodules.imputing import impute
from tsgen_lightning.timeaxis.segments import Segments

ROWS = 20_000
RUNS = Segments.of_lengths(np.arange(2), np.zeros(2, int), np.full(2, ROWS // 2))


def imputed(values, blank):
    dense = np.where(blank, np.nan, values)[:, None]
    impute(RUNS, dense, [], 0)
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


@pytest.mark.parametrize("seed", range(3))
def test_states_go_on_as_real_ones_do_on_either_side_of_the_known_rows(seed):
    random, count = np.random.default_rng(seed), 4000
    changes = random.random((count, 8)) < 0.05
    states = (random.choice(3, (count, 1), p=[0.7, 0.2, 0.1]) + changes.cumsum(1)) % 3
    dense = 2.0 * np.eye(3)[states]
    dense[::2, 4:] = dense[1::4, :3] = np.nan
    series = Segments.of_lengths(np.arange(count), np.zeros(count, int), np.full(count, 8))
    impute(series, dense.reshape(-1, 3), [slice(0, 3)], 8)
    assert set(np.unique(dense)) == {0, 2}
    assert (dense.sum(2) == 2).all()
    ahead, back = (np.diff(part.argmax(2)) % 3 for part in (dense[::2, 3:], dense[1::4, :4]))
    for steps in ahead, back:
        assert set(np.unique(steps)) == {0, 1}
        assert steps.mean() == pytest.approx(0.05, abs=0.02)
