"""Complete a table: blank cells, absent rows and columns, and steps beyond its end."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.column import Column, duplicates, without_unusable
from tsgen_lightning.encoding.decoding import decode
from tsgen_lightning.encoding.extremes import LONGEST_EPISODE
from tsgen_lightning.encoding.features import encode_rows, ordinary
from tsgen_lightning.encoding.paths import calmed, dated_levels, profiles_of, restored
from tsgen_lightning.encoding.shifts import own_levels
from tsgen_lightning.generation.canvas import Canvas, Placed
from tsgen_lightning.generation.course import Course
from tsgen_lightning.generation.frames import frame_of
from tsgen_lightning.generation.gaps import Tiling, tile
from tsgen_lightning.generation.guidance import guided
from tsgen_lightning.generation.incomplete import Incomplete
from tsgen_lightning.generation.neighbours import Neighbourhood
from tsgen_lightning.generation.plan import Advance, Drawer, Plan, Sampling
from tsgen_lightning.generation.splicing import splice
from tsgen_lightning.timeaxis.segments import Segments


class Filling(Plan):
    """Anchors cut long gaps into short ones. Windows that do not depend on each other are drawn
    together, in turns."""

    state_cells = 2**23
    """The most values held for the paths that are completed side by side, unless one has more."""
    draws = 1
    """How often each window is drawn."""

    def __init__(self, model: Drawer, table: Incomplete, sampling: Sampling) -> None:
        super().__init__(model, table.request, sampling)
        spec, segments = self.spec, self.request.segments
        self.given, self.others = table.given, table.others
        for copy, source in duplicates(spec.columns):
            blank = np.isnan(self.given[:, source])
            self.given[blank, source] = self.given[blank, copy]
        self.columns = list(map(Column.holding, spec.columns, self.given.T))

        usable = without_unusable(spec.columns, self.given.copy())
        if spec.profiles is not None:
            covariates = self.request.covariates_at(np.arange(segments.size))
            self._profiles = profiles_of(
                spec, self.named, segments, usable, covariates, self.request.static
            )
        self.encoded = np.empty((segments.size, spec.encoded_width), np.float32)
        for places, inner in self._blocks(segments.size, LONGEST_EPISODE * spec.window):
            segment = segments.locate(places)[0]
            rows = self._rows(0 * segment, segment, places - segments.offsets[segment])
            self.encoded[places[inner]] = encode_rows(spec, usable[places], rows)[inner]
        owner, steps = segments.locate(np.arange(segments.size))
        self.levels = self.encoded[:, spec.shifted].copy()
        for levels in self.levels.T:
            levels[:] = own_levels(levels, owner)
        self.encoded[:, spec.shifted] -= self.levels
        if spec.drifts is not None:
            self.departures = spec.drifts.departures(self.encoded, owner, steps)
            self.encoded[:, spec.drifts.features] -= self.departures
        self.extent = self._extent(usable)

        # A series shorter than the window is drawn as the beginning of one.
        self.observed = [
            np.pad(rows, [(0, spec.window - len(rows)), (0, 0)], constant_values=np.nan)
            if len(rows) < spec.window
            else rows
            for rows in np.split(calmed(spec, self.encoded, segments), segments.offsets[1:-1])
        ]
        self.tilings = [
            tile(np.isnan(rows), spec.window, spec.overlap, self.is_chained)
            for rows in self.observed
        ]

    @cached_property
    def _neighbours(self) -> Neighbourhood | None:
        if self.sharing is None or len(self.named) < 2:
            return None
        return Neighbourhood(
            self, self.observed, self.sharing.loadings(np.arange(len(self.named))).numpy()
        )

    def _extent(self, numbers: np.ndarray) -> np.ndarray:
        """(2, series, column): the least and the most of each series' own ordinary values."""
        segments = self.request.segments
        segment, step = segments.locate(np.arange(segments.size))
        values = ordinary(self.spec, numbers, step, segment)
        ends = [end.reduceat(values, segments.offsets[:-1]) for end in (np.fmin, np.fmax)]
        return np.stack(ends)[:, np.unique(segments.series, return_index=True)[1]]

    def _paths_at_once(self) -> int:
        cells = max(map(len, self.observed)) * self.spec.shape.features
        return int(np.clip(self.state_cells // cells, 1, 16 * self.batch_size))

    def _draw_paths(
        self, sample: np.ndarray, segment: np.ndarray, advance: Advance
    ) -> Iterator[pd.DataFrame]:
        spec, segments = self.spec, self.request.segments
        written = Segments.of_lengths(segment, np.zeros_like(segment), segments.lengths[segment])
        canvas = self._canvas(sample, segment)
        tilings = (self.tilings[own] for own in segment)
        windows, done = self.draws * sum(len(t.anchors) + len(t.windows) for t in tilings), 0

        def on_drawn(count: int) -> None:
            nonlocal done
            advance(written.size * (done + count) // windows - written.size * done // windows)
            done += count

        numbers_at = self._completed(replace(canvas, on_drawn=on_drawn), written)
        advance(0 if windows else written.size)
        # A counter or a balance must see both ends of a gap, however long.
        reach = written.size if spec.running else LONGEST_EPISODE * spec.window
        for places, inner in self._blocks(written.size, reach):
            numbers = numbers_at(places)[inner]
            on, position = written.locate(places[inner])
            others = self.others
            if others is not None:
                others = others.take(segments.offsets[segment[on]] + position)
            yield frame_of(
                spec, self.request, sample[on], segment[on], position, numbers, self.columns, others
            )

    def _completed(self, canvas: Canvas, written: Segments) -> Callable[[np.ndarray], np.ndarray]:
        """Draw the paths. The result gives (place, column) for places in `written`."""
        features = self._features(canvas, written)
        return lambda places: self._decoded(canvas, written, features[places], places)

    def _is_sketched(self, tiling: Tiling) -> bool:
        return bool(
            len(tiling.anchors)
            or tiling.windows[:, 2].any()
            or tiling.long.any()
            or (self.sharing is not None and len(tiling.windows))
        )

    def _canvas(self, sample: np.ndarray, segment: np.ndarray) -> Canvas:
        """With what was observed, and a sketch that agrees with it."""
        rows = max(len(self.observed[own]) for own in segment)
        state = np.full((len(segment), rows, self.spec.shape.features), np.nan, np.float32)
        sketched = np.array([self._is_sketched(self.tilings[own]) for own in segment])
        sketch = self.sketch(sample, segment, 0, rows) if sketched.any() else None
        for own, paths in by_segment(segment):
            observed, tiling = self.observed[own], self.tilings[own]
            state[paths, : len(observed)] = observed
            if sketch is not None and tiling.long.any():
                part = sketch[paths, : len(observed)]
                sketch[paths, : len(observed)] = guided(self, own, observed, tiling.long, part)
        return Canvas(self, sample, segment, 0, state, sketched, sketch)

    def _features(self, canvas: Canvas, written: Segments) -> np.ndarray:
        """Complete a copy of the canvas: (place in `written`, feature of a column)."""
        spec, segment, given = self.spec, canvas.segment, ~np.isnan(canvas.state)
        canvas = replace(canvas, state=canvas.state.copy())
        tilings = [self.tilings[own] for own in segment]

        def gathered(tables: list[np.ndarray]) -> tuple[np.ndarray, ...]:
            path = np.arange(len(tables)).repeat([len(table) for table in tables])
            return path, *np.concatenate(tables).T

        # The samples of one window have the same known cells, and are drawn next to each other.
        anchors = Placed(*gathered([tiling.anchors for tiling in tilings]))
        canvas.draw(anchors.take(np.lexsort((anchors.start, segment[anchors.path]))), alike=False)
        splice(canvas, anchors, given)
        for state, tiling in zip(canvas.state, tilings, strict=True):
            state[tiling.unsettled] = np.nan
        path, start, kept, turn = gathered([tiling.windows for tiling in tilings])
        order = np.lexsort((start, segment[path], turn))
        for together in np.split(order, np.flatnonzero(np.diff(turn[order])) + 1):
            canvas.draw(Placed(path, start, start, kept).take(together), alike=False)

        if self._neighbours is not None:
            keys = self.path_keys(canvas.sample, segment)
            for own, paths in by_segment(segment):
                state = canvas.state[paths, : len(self.observed[own])]
                self._neighbours.follow(own, state, keys[paths])
                canvas.state[paths, : state.shape[1]] = state

        drawn = canvas.state[np.arange(given.shape[1]) < written.lengths[:, None]]
        features = restored(spec, drawn, written)
        if len(wanders := np.flatnonzero(spec.unit_root)):
            features[:, wanders] += self._to_levels(canvas, written, features[:, wanders])
        return features

    def _to_levels(self, canvas: Canvas, written: Segments, drawn: np.ndarray) -> np.ndarray:
        """What moves the unit roots onto the observed cells or, without any, to a real level."""
        spec, heads = self.spec, written.offsets[:-1]
        wanders = np.flatnonzero(spec.unit_root)
        misses = self.encoded[:, wanders][self._places(canvas, written)] - drawn
        for group in (np.searchsorted(wanders, g) for g in spec.groups if spec.unit_root[g[0]]):
            misses[:, group] = (
                np.ma.masked_invalid(misses[:, group]).mean(1).filled(np.nan)[:, None]
            )
        if spec.anchors is not None:
            course = Course(spec, self._rows(canvas.sample, canvas.segment, 0 * heads))
            lacking = np.logical_and.reduceat(np.isnan(misses), heads)
            misses[heads] = np.where(
                lacking, (course.start - drawn[heads]) @ course.pooling, misses[heads]
            )
        return written.interpolate(misses)

    def _places(self, canvas: Canvas, written: Segments) -> np.ndarray:
        """For each place in `written`, that in the request."""
        offsets = self.request.segments.offsets[canvas.segment] - written.offsets[:-1]
        return np.arange(written.size) + offsets.repeat(written.lengths)

    def _decoded(
        self,
        canvas: Canvas,
        written: Segments,
        features: np.ndarray,
        places: np.ndarray,
        given: np.ndarray | None = None,
    ) -> np.ndarray:
        """The `features` of these places in `written`, around the `given` or observed cells."""
        spec, (on, position) = self.spec, written.locate(places)
        segment = canvas.segment[on]
        own = self.request.segments.offsets[segment] + position
        rows, levels = self._rows(canvas.sample[on], segment, position), self.levels[own]
        features = features.copy()
        features[:, spec.shifted] += np.where(np.isnan(levels), dated_levels(spec, rows), levels)
        if spec.drifts is not None:
            features[:, spec.drifts.features] += self.departures[own]
        given = self.given[own] if given is None else given
        return decode(spec, features, rows, given, extent=self.extent)


def by_segment(segment: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each segment, and its paths."""
    order = segment.argsort(kind="stable")
    for paths in np.split(order, np.flatnonzero(np.diff(segment[order])) + 1):
        yield int(segment[paths[0]]), paths
