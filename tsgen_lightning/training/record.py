"""Training rows as dense arrays of anomalies, in which memory and dependence are measured."""

import numpy as np

from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.encoding.codecs import QuantileTransform
from tsgen_lightning.encoding.column import slices
from tsgen_lightning.encoding.paths import restored
from tsgen_lightning.encoding.sites import WINDOWS_PER_SITE
from tsgen_lightning.timeaxis.segments import Segments

CELLS = 2**23
"""The most that are measured."""


class Record:
    """As many rows of some training `series` as fill so many `cells`.

    In its dense arrays (series, step, feature), steps are those of the calendar if `aligned`, and
    otherwise count from each series' first.
    """

    def __init__(self, windows: Windows, series: np.ndarray, cells: int, aligned: bool) -> None:
        self.windows, self.series = windows, series
        spec, segments = windows.spec, windows.segments
        own = np.flatnonzero(np.isin(segments.series, series))
        rank, first = np.searchsorted(series, segments.series[own]), segments.first[own]
        ends, origins = first + segments.lengths[own], np.full(len(series), first.max())
        np.minimum.at(origins, rank, first)
        most = max(4 * spec.window, cells // (len(series) * spec.shape.features))
        if aligned:  # where half of the series have begun, if not all of the time can be measured
            origins[:] = max(first.min(), min(np.median(origins), ends.max() - most))
        begins = np.maximum(first, origins[rank])
        lengths = np.minimum(ends, origins[rank] + most) - begins
        own, rank, begins, lengths = (x[lengths > 0] for x in (own, rank, begins, lengths))
        self.segments = Segments.of_lengths(segments.series[own], begins, lengths)

        self.origins = origins
        """(series,): the step at which its dense rows begin."""
        segment, steps = self.segments.locate(np.arange(self.segments.size))
        self.owner, self.step = rank[segment], steps - origins[rank][segment]
        places = (segments.offsets[own] - segments.first[own])[segment] + steps
        values, self.observed, ticks, self.covariates = (
            windows.tensors[name][places].cpu().numpy()
            for name in ("values", "observed", "ticks", "covariates")
        )
        self.values = np.where(self.observed, values, np.nan)
        calendar = windows.tensors["calendar"].cpu().numpy()[ticks]
        self.design = np.c_[np.ones(len(ticks), np.float32), calendar, self.covariates]
        present = np.unique(segments.series)
        long = spec.rows >= WINDOWS_PER_SITE * spec.window * len(present)
        kinds = len(np.unique(windows.tensors["static"].cpu().numpy()[present], axis=0))
        told_apart = bool(spec.stated) and 2 * kinds > len(present) and not spec.protected
        self.by_series = len(present) == 1 or (told_apart and long)
        """Whether the model can tell each series' own level and cycles from its conditions."""

    def dense(self, rows: np.ndarray) -> np.ndarray:
        dense = np.full((len(self.series), self.step.max() + 1, rows.shape[1]), np.nan, np.float32)
        dense[self.owner, self.step] = np.where(self.observed, rows, np.nan)
        return dense

    def in_units(self, rows: np.ndarray) -> np.ndarray:
        """With amounts in place of their ranks, and prices of their even walks, as users will
        correlate them."""
        spec, rows = self.windows.spec, rows.copy()
        count = spec.encoded_width
        rows[:, :count] = restored(
            spec, np.c_[rows[:, :count], np.nan_to_num(rows[:, count:])], self.segments
        )
        profiled = spec.profiles.features if spec.profiles else []
        for column, part in zip(spec.columns, slices(spec.columns), strict=True):
            if isinstance(column.codec, QuantileTransform) and part.start not in profiled:
                rows[:, part.start] = column.codec.decode(rows[:, part]) / column.deviation
        return rows

    def unexplained(self, values: np.ndarray, at: np.ndarray | slice) -> np.ndarray:
        """What the per-step conditions leave of `values`, which belong to the rows `at`."""
        edges = np.flatnonzero(np.diff(self.owner[at]) * self.by_series) + 1
        parts = zip(np.split(values, edges), np.split(self.design[at], edges), strict=True)
        return np.concatenate([own - design @ regression(design, own) for own, design in parts])

    def anomalies(self, rows: np.ndarray) -> np.ndarray:
        """Dense, less what the conditions predict. A unit root only loses each series' mean."""
        rows, steady = np.where(self.observed, rows, np.nan), ~np.array(self.windows.spec.unit_root)
        rows[:, steady] = self.unexplained(rows[:, steady], slice(None))
        dense = self.dense(rows)
        static = self.windows.tensors["static"].cpu().numpy()[self.series]
        means = np.ma.masked_invalid(dense).mean(1).filled(np.nan)
        design = np.c_[np.ones(len(static)), static]
        explained = 0 if self.by_series else design @ regression(design, means, 0.1)
        return dense - np.where(steady, explained, means)[:, None].astype(np.float32)


def regression(design: np.ndarray, values: np.ndarray, penalty: float = 3.0) -> np.ndarray:
    """Ridge weights (term, feature) for values that are NaN where missing. Term 0 is constant."""
    design, weights = design.astype(float), np.zeros((design.shape[1], values.shape[1]))
    ridge = np.diag([1e-6] + [penalty] * (design.shape[1] - 1))
    whole, sums = design.T @ design + ridge, design.T @ np.nan_to_num(values)
    for place, blank in enumerate(np.isnan(values).T):
        weights[:, place] = np.linalg.solve(whole - design[blank].T @ design[blank], sums[:, place])
    return weights


def evenly_chosen(series: np.ndarray, most: int) -> np.ndarray:
    return series[:: max(1, -(-len(series) // most))]
