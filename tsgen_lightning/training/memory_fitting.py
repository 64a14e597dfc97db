"""Fits the slow levels to the training rows: how far their memory reaches."""

from itertools import pairwise

import numpy as np

from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.series.levels import SlowLevels, against_mixing
from tsgen_lightning.series.measuring import (
    keeps_states,
    variances_of_means,
)
from tsgen_lightning.series.pyramid import fit_variances
from tsgen_lightning.training.record import CELLS, Record, evenly_chosen, regression

_SLOWEST_PART = 6
"""Of a record. Slower levels would make whole records differ by more than one record can show."""
_MOST_SERIES = 2000


def fit_memory(levels: SlowLevels, windows: Windows) -> None:
    spec, present = windows.spec, np.unique(windows.segments.series)
    unit_root, window = np.array(spec.unit_root), spec.window
    some = max(4, len(present) * CELLS // (windows.segments.size * spec.shape.features))
    record = Record(windows, evenly_chosen(present, min(some, _MOST_SERIES)), CELLS, aligned=False)
    steps = np.ma.masked_invalid(np.diff(record.dense(record.values), axis=1))
    drift = steps.mean((0, 1)).filled(0) * unit_root
    values = record.values - drift * record.step[:, None]
    anomalies, own = record.anomalies(values), record.by_series
    length = int(np.median(np.bincount(record.owner)))
    lags = min(anomalies.shape[1], max(window, length // _SLOWEST_PART if own else length // 2))

    # The sampler lends white noise the features' correlation by about its symmetric root.
    whole = anomalies[:, : anomalies.shape[1] // window * window].reshape(
        -1, min(window, anomalies.shape[1]), len(drift)
    )
    slow = np.ma.masked_invalid(whole).mean(1).filled(0)
    root, sizes = np.eye(len(drift)), np.ones(len(drift))
    for kind, rows in ((~unit_root, slow), (unit_root, np.nan_to_num(whole[:, -1] - whole[:, 0]))):
        root[np.ix_(kind, kind)], sizes[kind] = _symmetric_root(rows[:, kind].astype(float))
    variances = fit_variances(variances_of_means(anomalies, lags), unit_root, window, not own)
    beyond = (2 ** np.arange(len(variances)) > window)[:, None] & ~unit_root
    variances, blends = against_mixing(variances, root, sizes, beyond)
    center = _centers(record, len(levels.center)) * ~unit_root
    mixing = root * sizes[:, None] / sizes
    levels.assign(variances=variances, blends=blends, mixing=mixing, center=center, drift=drift)
    dense = record.dense(record.values)[:, : anomalies.shape[1] // window * window]
    means = dense.reshape(len(dense), -1, window, len(drift)).mean(2)
    levels.chained.fill_(bool(keeps_states(means).any() and not unit_root.any()))


def _centers(record: Record, count: int) -> np.ndarray:
    centers = np.tile(regression(record.design, record.values), (count, 1, 1))
    edges = np.searchsorted(record.owner, np.arange(len(record.series) + 1))
    for named, (begin, end) in zip(
        record.windows.named[record.series], pairwise(edges), strict=True
    ):
        if record.by_series and named >= 0:
            centers[named] = regression(record.design[begin:end], record.values[begin:end])
    return centers


def _symmetric_root(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the columns' correlation, which from few rows is drawn towards none; and their sizes."""
    size = np.sqrt(np.square(rows).sum(0))
    size = size.clip(1e-3 * size.max(initial=1e-9))
    correlation = (rows / size).T @ (rows / size) * len(rows) / (len(rows) + rows.shape[1])
    values, vectors = np.linalg.eigh(np.where(np.eye(len(size)), 1, correlation))
    return vectors * np.sqrt(values.clip(0)) @ vectors.T, size
