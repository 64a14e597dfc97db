"""Fits the slow levels to the training rows: their memory, and what their series share."""

import numpy as np

from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.encoding.codecs import QuantileTransform
from tsgen_lightning.encoding.column import slices
from tsgen_lightning.series.levels import SlowLevels, against_mixing
from tsgen_lightning.series.measuring import (
    band_correlations,
    factors_of,
    overlaps,
    variances_of_means,
    without_noise,
)
from tsgen_lightning.series.pyramid import fit_variances

_SLOWEST_PART = 6
CELLS = 2**23
"""The most that are measured."""
_MOST_ANONYMOUS = 64
"""Series that are compared, for what all of them share."""
_OWN_WINDOWS = 20
"""From so many in a series, the network can tell from its conditions what is its own."""


class Record:
    """The first rows of some training series, as (series, step, feature) on one time axis.

    If `aligned`, that axis is the calendar's, and otherwise it begins with each series.
    """

    def __init__(self, windows: Windows, series: np.ndarray, cells: int, aligned: bool) -> None:
        self.windows, self.series, segments = windows, series, windows.segments
        spec, own = windows.spec, np.flatnonzero(np.isin(segments.series, series))
        rank, first = np.searchsorted(series, segments.series[own]), segments.first[own]
        begins = np.full(len(series), first.max())
        np.minimum.at(begins, rank, first)
        most = max(4 * spec.window, cells // (len(series) * spec.shape.features))
        if aligned:  # where the most series have begun, if not all of the time can be measured
            latest = (first + segments.lengths[own]).max() - most
            begins[:] = max(first.min(), min(np.median(begins), latest))
        self.begin = np.maximum(first, begins[rank])
        lengths = np.minimum(first + segments.lengths[own], begins[rank] + most) - self.begin
        self.segment, self.begin, self.lengths, first, rank = (
            x[lengths > 0] for x in (own, self.begin, lengths, first, rank)
        )
        within = np.arange(self.lengths.sum()) - (self.lengths.cumsum() - self.lengths).repeat(
            self.lengths
        )
        self.places = (segments.offsets[self.segment] + self.begin - first).repeat(
            self.lengths
        ) + within
        self.cells = (
            rank.repeat(self.lengths),
            (self.begin - begins[rank]).repeat(self.lengths) + within,
        )
        data = {name: windows.tensors[name][self.places].cpu().numpy() for name in _BY_ROW}
        self.observed = data["observed"]
        self.values = np.where(self.observed, data["values"], np.nan)
        calendar = windows.tensors["calendar"].cpu().numpy()[data["ticks"]]
        self.design = np.c_[np.ones(len(calendar), np.float32), calendar, data["covariates"]]

    def dense(self, rows: np.ndarray) -> np.ndarray:
        shape = len(self.series), self.cells[1].max() + 1, rows.shape[1]
        dense = np.full(shape, np.nan, np.float32)
        dense[self.cells] = np.where(self.observed, rows, np.nan)
        return dense

    def in_units(self, values: np.ndarray) -> np.ndarray:
        """Dense anomalies, with amounts in place of their ranks, as users will correlate them."""
        spec, values = self.windows.spec, values.copy()
        profiled = spec.profiles.features if spec.profiles else []
        for column, part in zip(spec.columns, slices(spec.columns), strict=True):
            if isinstance(column.codec, QuantileTransform) and part.start not in profiled:
                values[:, part.start] = column.codec.decode(values[:, part]) / column.deviation
        return self.anomalies(values, has_own_ways(self.windows))

    def anomalies(self, values: np.ndarray, by_series: bool) -> np.ndarray:
        """Dense, less what the conditions predict. A unit root only loses each series' mean."""
        rows, spec = np.where(self.observed, values, np.nan), self.windows.spec
        steady = ~np.array(spec.unit_root)
        edges = np.flatnonzero(np.diff(self.cells[0])) + 1 if by_series else []
        for own, design in zip(np.split(rows, edges), np.split(self.design, edges), strict=True):
            own[:, steady] -= design @ regression(design, own[:, steady])
        dense = self.dense(rows)
        static = self.windows.tensors["static"].cpu().numpy()[self.series]
        means = np.ma.masked_invalid(dense).mean(1).filled(np.nan)
        design = np.c_[np.ones(len(static)), static]
        explained = 0 if by_series else design @ regression(design, means, 0.1)
        return dense - np.where(steady, explained, means)[:, None].astype(np.float32)


_BY_ROW = ("values", "observed", "ticks", "covariates")


def regression(design: np.ndarray, values: np.ndarray, penalty: float = 3.0) -> np.ndarray:
    """Ridge weights (term, feature) for values that are NaN where missing. Term 0 is constant."""
    design, weights = design.astype(float), np.zeros((design.shape[1], values.shape[1]))
    ridge = np.diag([1e-6] + [penalty] * (design.shape[1] - 1))
    whole, sums = design.T @ design + ridge, design.T @ np.nan_to_num(values)
    for place, blank in enumerate(np.isnan(values).T):
        weights[:, place] = np.linalg.solve(whole - design[blank].T @ design[blank], sums[:, place])
    return weights


def has_own_ways(windows: Windows) -> bool:
    """Whether the model knows each series' own level and cycles."""
    spec, count = windows.spec, len(np.unique(windows.segments.series))
    return count == 1 or (bool(spec.static) and spec.rows >= _OWN_WINDOWS * spec.window * count)


def fit_memory(levels: SlowLevels, windows: Windows) -> None:
    spec, present = windows.spec, np.unique(windows.segments.series)
    unit_root, window = np.array(spec.unit_root), spec.window
    some = max(4, len(present) * CELLS // (windows.segments.size * spec.shape.features))
    record = Record(windows, spread_over(present, min(some, 2000)), CELLS, aligned=False)
    steps = np.ma.masked_invalid(np.diff(record.dense(record.values), axis=1))
    drift = steps.mean((0, 1)).filled(0) * unit_root
    values = record.values - drift * record.cells[1][:, None]
    anomalies = record.anomalies(values, own := has_own_ways(windows))
    # What is slower than a part of the record would make whole records differ more than is known.
    length = int(np.median(np.bincount(record.cells[0])))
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
    center = regression(record.design, record.values) * ~unit_root
    mixing = root * sizes[:, None] / sizes
    levels.assign(variances=variances, blends=blends, mixing=mixing, center=center, drift=drift)


def _symmetric_root(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the columns' correlation, which from few rows is drawn towards none; and their sizes."""
    size = np.sqrt(np.square(rows).sum(0))
    size = size.clip(1e-3 * size.max(initial=1e-9))
    correlation = (rows / size).T @ (rows / size) * len(rows) / (len(rows) + rows.shape[1])
    values, vectors = np.linalg.eigh(np.where(np.eye(len(size)), 1, correlation))
    return vectors * np.sqrt(values.clip(0)) @ vectors.T, size


def spread_over(series: np.ndarray, most: int) -> np.ndarray:
    return series[:: -(-len(series) // most)]


def compared_series(windows: Windows) -> np.ndarray:
    """Those whose dependence is measured. Anonymous series need dates to have anything in common."""
    spec, present = windows.spec, np.unique(windows.segments.series)
    if spec.roster is not None:
        return present[windows.named[present] >= 0]
    return spread_over(present, _MOST_ANONYMOUS) if spec.axis.dated else present[:0]


def real_dependence(windows: Windows) -> np.ndarray | None:
    """(band, feature, series, series) in Fisher's z, of the `compared_series`; None if there is none."""
    if len(series := compared_series(windows)) < 2:
        return None
    record = Record(windows, series, CELLS, aligned=True)
    found = without_noise(
        *band_correlations(record.anomalies(record.values, has_own_ways(windows)))
    )
    return found if found.any() else None


def by_level(levels: SlowLevels, measured: np.ndarray) -> np.ndarray:
    """For each band of levels, the mean of the `measured` bands in which it shows."""
    parts = overlaps(levels.array("variances"))
    return np.einsum("fmb,mfst->bfst", parts / parts.sum(1, keepdims=True), measured)


def share(levels: SlowLevels, windows: Windows, scores: np.ndarray) -> None:
    """Give the noise of the `compared_series` these correlations, or anonymous series their mean."""
    loadings, count = 0 * levels.array("loadings"), scores.shape[-1]
    if windows.spec.roster is None:
        loadings[..., 0, 0] = np.sqrt((np.tanh(scores).sum((2, 3)) / count / (count - 1)).clip(0))
    else:
        found = factors_of(scores, bool(windows.spec.roster.position))
        loadings[:, :, windows.named[compared_series(windows)], : found.shape[-1]] = found
    levels.assign(loadings=loadings)
