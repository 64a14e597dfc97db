import numpy as np
from numpy.lib.stride_tricks import as_strided

from tsgen_lightning.encoding.linear import LinearMean


def test_a_mean_without_static_conditions_reads_no_stale_memory():
    mean = LinearMean(offset=[2.0], on_static=[], on_dynamic=[[0.0]], scale=[1.0])
    stale = np.full(4, np.nan, np.float32)
    mean._arrays[1] = as_strided(stale, (0, 1), (4, 4))
    zeros = np.zeros((4, 1), np.float32)
    assert (mean.of(as_strided(stale, (4, 0), (0, 0)), zeros, ...) == 2).all()
