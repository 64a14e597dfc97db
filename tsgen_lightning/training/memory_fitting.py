"""Fits the slow levels to the training rows: how far their memory reaches."""

from itertools import pairwise

import numpy as np

from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.encoding.codecs import Continuous
from tsgen_lightning.series.levels import SlowLevels, against_mixing
from tsgen_lightning.series.measuring import (
    autocovariances_of,
    has_momentum,
    keeps_states,
    outlasts_windows,
)
from tsgen_lightning.series.pyramid import (
    CONSTANT,
    DEPTH,
    autocovariance,
    fit_variances,
    mean_variances,
)
from tsgen_lightning.series.seasonal import seasonal_autocovariance
from tsgen_lightning.training.record import CELLS, Record, evenly_chosen, regression
from tsgen_lightning.training.seasonality import fit_seasonality

_SLOWEST_PART = 6
"""Of a record. Slower levels would make whole records differ by more than one record can show."""
_MOST_SERIES = 2000


def fit_memory(levels: SlowLevels, windows: Windows) -> None:
    spec, present = windows.spec, np.unique(windows.segments.series)
    unit_root, window = np.array(spec.unit_root), spec.window
    some = max(4, len(present) * CELLS // (windows.segments.size * spec.shape.features))
    some = len(present) if spec.roster else min(some, _MOST_SERIES)
    record = Record(windows, evenly_chosen(present, some), CELLS, aligned=False)
    values, own = record.dense(record.values), record.by_series
    drift = np.ma.masked_invalid(np.diff(values, axis=1)).mean((0, 1)).filled(0) * unit_root
    anomalies = record.anomalies(record.values - drift * record.step[:, None])
    length = int(np.median(np.bincount(record.owner)))
    lags = min(anomalies.shape[1], max(window, length // (_SLOWEST_PART if own else 2)))
    covariances = autocovariances_of(anomalies, lags)
    of_means = mean_variances(covariances)
    if found := fit_seasonality(record, anomalies, covariances):
        period, seasonal = found
        levels.assign(seasonal=seasonal, period=np.array(period))
        of_means -= mean_variances(seasonal_autocovariance(seasonal, period, lags))
    momentum = np.zeros((DEPTH, len(unit_root)), bool)
    momentum[:, unit_root] = has_momentum(anomalies[..., unit_root], window)
    variances = fit_variances(of_means, unit_root, window, not own, momentum)

    # The sampler lends white noise the features' correlation by about its symmetric root.
    whole = _in_windows(anomalies, window).reshape(-1, window, len(drift))
    means, changes = np.ma.masked_invalid(whole).mean(1).filled(0), whole[:, -1] - whole[:, 0]
    root, sizes = np.eye(len(drift)), np.ones(len(drift))
    for kind, rows in (~unit_root, means), (unit_root, np.nan_to_num(changes)):
        root[np.ix_(kind, kind)], sizes[kind] = _symmetric_root(rows[:, kind].astype(float))
    beyond = (2 ** np.arange(len(variances)) > window)[:, None] & ~unit_root
    variances, blends = against_mixing(variances, root, sizes, beyond)
    levels.assign(variances=variances, blends=blends, mixing=root * sizes[:, None] / sizes)
    levels.assign(center=_centers(record, len(levels.center)) * ~unit_root, drift=drift)
    seen, unexplained = (_in_windows(dense, window).mean(2) for dense in (values, anomalies))
    # States that the calendar or a covariate decides are the same in all anchors.
    states, discrete = keeps_states(seen), ~spec.features_of(Continuous)
    cut = _in_windows(values[..., discrete], window)
    states[discrete] |= outlasts_windows(cut.reshape(len(cut) * cut.shape[1], *cut.shape[2:]))
    states &= _variance(unexplained) > _variance(seen) / 2
    levels.chained.fill_(bool(states.any() and not unit_root.any()))
    if spec.roster is not None:
        _fit_constants(levels, windows.named[record.series], anomalies, length)


def _in_windows(dense: np.ndarray, window: int) -> np.ndarray:
    """(series, window, time, feature), without the steps that are left over."""
    count, steps, features = dense.shape
    return dense[:, : steps // window * window].reshape(count, steps // window, window, features)


def _variance(means: np.ndarray) -> np.ndarray:
    """(feature,): of (series, window, feature), within the series."""
    return np.ma.masked_invalid(means).var(1).mean(0).filled(0)


def _fit_constants(
    levels: SlowLevels, named: np.ndarray, anomalies: np.ndarray, length: int
) -> None:
    """The likeliest for each series' mean, to which the other levels add an error."""
    variances, constants = levels.array("variances"), levels.array("constants")
    scaled = np.sqrt(variances[CONSTANT, :, None]) * levels.array("blends")[CONSTANT]
    effects, means = (
        levels.array("mixing") @ scaled,
        np.ma.masked_invalid(anomalies).mean(1).filled(0),
    )
    error = mean_variances(autocovariance(variances, max(length, 1)))[-1] - variances[CONSTANT]
    found = np.linalg.solve(effects @ effects.T + np.diag(error.clip(1e-9)), means.T).T @ effects
    constants[named[named >= 0]] = found[named >= 0]
    levels.assign(constants=constants)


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
