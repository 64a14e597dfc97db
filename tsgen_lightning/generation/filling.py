"""Complete a table: blank cells, absent rows and columns, and steps beyond its end."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.codecs import Continuous
from tsgen_lightning.encoding.column import Column, features_of_kind, without_unusable
from tsgen_lightning.encoding.decoding import decode
from tsgen_lightning.encoding.extremes import LONGEST_EPISODE
from tsgen_lightning.encoding.rules.counters import Counter
from tsgen_lightning.encoding.shifts import own_levels
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.generation.gaps import bend_towards, place_windows
from tsgen_lightning.generation.incomplete import Incomplete
from tsgen_lightning.generation.plan import Advance, Drawer, Plan
from tsgen_lightning.seeding import KeyedNoise, subkeys
from tsgen_lightning.timeaxis.segments import Segments

_STATE_CELLS = 2**24
"""The most values held for the paths that are completed side by side, unless one has more."""


class Filling(Plan):
    """Windows that do not depend on each other are drawn together, in turns."""

    def __init__(
        self, model: Drawer, table: Incomplete, samples: int, seed: int, batch_size: int | None
    ) -> None:
        super().__init__(model, table.request, samples, seed, batch_size)
        spec, segments = self.spec, self.request.segments
        self.given, self.others = table.given, table.others
        for copy, source in spec.duplicates:
            blank = np.isnan(self.given[:, source])
            self.given[blank, source] = self.given[blank, copy]
        self.columns = list(map(Column.holding, spec.columns, self.given.T))

        # A series shorter than the window is drawn as the beginning of one.
        self.padded = Segments.of_lengths(
            segments.series, segments.first, np.maximum(segments.lengths, spec.window)
        )
        self.encoded = np.full((self.padded.size, spec.shape.features), np.nan, np.float32)
        usable = without_unusable(spec.columns, self.given.copy())
        for places, inner in self._blocks(segments.size, LONGEST_EPISODE * spec.window):
            segment = segments.locate(places)[0]
            position = places - segments.offsets[segment]
            features = spec.encode(usable[places], self._rows(0 * segment, segment, position))
            self.encoded[(self.padded.offsets[segment] + position)[inner]] = features[inner]
        owner = np.arange(len(segments)).repeat(self.padded.lengths)
        self.levels = self.encoded[:, spec.shifted].copy()
        for levels in self.levels.T:
            levels[:] = own_levels(levels, owner)
        self.encoded[:, spec.shifted] -= self.levels
        self.extent = self._extent(usable)
        # Bending anything else towards the far side of a gap would smear its point masses.
        self.smooth = features_of_kind(spec.columns, Continuous)
        blank = np.isnan(self.encoded)
        each = np.split(blank, self.padded.offsets[1:-1])
        self.windows = [place_windows(cells, spec.window, spec.overlap) for cells in each]
        places = np.where(blank, len(blank), np.arange(len(blank), dtype=np.int32)[:, None])
        self.next_observed = np.minimum.accumulate(places[::-1])[::-1]

    def _extent(self, numbers: np.ndarray) -> np.ndarray:
        """(2, series, column): the least and the most of each series' own ordinary values."""
        segments = self.request.segments
        segment, step = segments.locate(np.arange(segments.size))
        values = self.spec.modelled(numbers, step, segment)
        values[self.spec.extremes(values, segment)] = np.nan
        ends = [end.reduceat(values, segments.offsets[:-1]) for end in (np.fmin, np.fmax)]
        return np.stack(ends)[:, segments.series.argsort()]

    def _paths_at_once(self) -> int:
        cells = int(self.padded.lengths.max()) * self.spec.shape.features
        return int(np.clip(_STATE_CELLS // cells, 1, 16 * self.batch_size))

    def _draw_paths(
        self, sample: np.ndarray, segment: np.ndarray, advance: Advance
    ) -> Iterator[pd.DataFrame]:
        spec, segments, offsets = self.spec, self.request.segments, self.padded.offsets
        paths = Segments.of_lengths(segment, np.zeros_like(segment), self.padded.lengths[segment])
        written = Segments.of_lengths(segment, np.zeros_like(segment), segments.lengths[segment])
        state = np.concatenate([self.encoded[offsets[r] : offsets[r + 1]] for r in segment])
        path = np.repeat(np.arange(len(segment)), [len(self.windows[r]) for r in segment])
        start, kept, turn = np.concatenate([self.windows[r] for r in segment]).T
        # The samples of one window have the same known cells, and are drawn next to each other.
        order = np.lexsort((start, segment[path], turn))
        size = min(self.batch_size, max(1, _STATE_CELLS // (spec.window**2 * spec.shape.features)))
        done = reported = 0
        for together in np.split(order, np.flatnonzero(np.diff(turn[order])) + 1):
            results = []
            for begin in range(0, len(together), size):
                chosen = together[begin : begin + size]
                on = path[chosen]
                base = paths.offsets[on]
                results.append(
                    self._complete(
                        state, base, sample[on], segment[on], start[chosen], kept[chosen]
                    )
                )
                done += len(chosen)
                advance(written.size * done // len(order) - reported)
                reported = written.size * done // len(order)
            # Kept only after the turn, so that no draw depends on how the turn was batched.
            for places, rows in results:
                state[places] = rows
        advance(written.size - reported)

        # A counter must see both ends of a gap, however long.
        reach = written.size if spec.rules_of(Counter) else LONGEST_EPISODE * spec.window
        for places, inner in self._blocks(written.size, reach):
            on, position = written.locate(places)
            rows = segments.offsets[segment[on]] + position
            drawn, where = (
                state[paths.offsets[on] + position],
                self._rows(sample[on], segment[on], position),
            )
            levels = self.levels[offsets[segment[on]] + position]
            drawn[:, spec.shifted] += np.where(np.isnan(levels), spec.dated_levels(where), levels)
            numbers = decode(spec, drawn, where, self.given[rows], extent=self.extent)
            on, position, rows, numbers = (x[inner] for x in (on, position, rows, numbers))
            others = self.others.take(rows)
            yield self._frame(sample[on], segment[on], position, numbers, self.columns, others)

    def _complete(
        self,
        state: np.ndarray,
        base: np.ndarray,
        sample: np.ndarray,
        segment: np.ndarray,
        start: np.ndarray,
        kept: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw a window of each path that begins at `base`: the places to keep, and their rows."""
        window = self.spec.window
        positions = start[:, None] + np.arange(window)
        known = state[base[:, None] + positions]
        drawn = self._draw(sample, segment, start, known, _history(self.spec, state, base, start))

        first = self.padded.offsets[segment]
        last, seen = (first + kept - 1)[:, None], ~np.isnan(known)
        following = self.next_observed[last[:, 0]]
        beyond = following >= (first + start + window)[:, None]
        beyond &= (following < self.padded.offsets[segment + 1, None]) & self.smooth
        if beyond.any():
            features = np.arange(known.shape[2])
            target = np.where(beyond, self.encoded[following * beyond, features], np.nan)
            keys = subkeys(self._window_keys(sample, segment, start), -1)
            noise = KeyedNoise(keys)(len(features)).numpy()
            for group in self.spec.groups:
                noise[:, group] = noise[:, group[:1]]
            drawn = bend_towards(
                self.spec, drawn, seen, kept - 1 - start, target, following - last, noise
            )
        keep = (positions < kept[:, None]) & ~seen.all(2)
        return (base[:, None] + positions)[keep], np.where(seen, known, drawn)[keep]


def _history(
    spec: SeriesSpec, state: np.ndarray, base: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """`Batch.history`, from the cells that are known so far."""
    window, spans = spec.window, spec.history_spans
    positions = start[:, None] + spec.overlap + np.arange(-max(spans) * window, 0)
    past = state[base[:, None] + np.maximum(positions, 0)]
    seen = ~np.isnan(past) & (positions >= 0)[..., None]
    past, counts = np.where(seen, past, 0), seen.astype(np.float32)
    means = [
        np.einsum("ptf->pf", past[:, -span * window :])
        / np.einsum("ptf->pf", counts[:, -span * window :]).clip(1)
        for span in spans
    ]
    return np.stack(means, 1)
