"""Complete a table: blank cells, absent rows and columns, and steps beyond its end."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tsgen_lightning.batch import HISTORY_SPANS, overlap
from tsgen_lightning.generation.gaps import bend_towards, place_windows
from tsgen_lightning.generation.incomplete import Incomplete
from tsgen_lightning.generation.plan import Advance, Drawer, Plan
from tsgen_lightning.seeding import KeyedNoise, subkeys
from tsgen_lightning.tables.codecs import Continuous
from tsgen_lightning.tables.column import Column, features_of_kind, without_unusable
from tsgen_lightning.tables.runs import Runs

_STATE_CELLS = 2**24
"""The most values held for the paths that are completed side by side, unless one has more."""


class Filling(Plan):
    """Windows that do not depend on each other are drawn together, in turns."""

    def __init__(
        self, model: Drawer, table: Incomplete, samples: int, seed: int, batch_size: int | None
    ) -> None:
        super().__init__(model, table.request, samples, seed, batch_size)
        spec, runs = self.spec, self.request.runs
        self.given, self.others = table.given, table.others
        for twin, source in spec.twins:
            blank = np.isnan(self.given[:, source])
            self.given[blank, source] = self.given[blank, twin]
        self.columns = list(map(Column.holding, spec.columns, self.given.T))

        # A series shorter than the window is drawn as the beginning of one.
        self.padded = Runs.of_lengths(
            runs.series, runs.first, np.maximum(runs.lengths, spec.window)
        )
        self.encoded = np.full((self.padded.size, spec.shape.features), np.nan, np.float32)
        for places, _ in self._blocks(runs.size):
            run = runs.locate(places)[0]
            position = places - runs.offsets[run]
            self.encoded[self.padded.offsets[run] + position] = spec.encode(
                without_unusable(spec.columns, self.given[places]),
                self.request.static,
                self._timeline(run, position),
                runs.series[run],
            )
        # Bending anything else towards the far side of a gap would smear its point masses.
        self.smooth = features_of_kind(spec.columns, Continuous)
        blank = np.isnan(self.encoded)
        each = np.split(blank, self.padded.offsets[1:-1])
        self.windows = [place_windows(cells, spec.window) for cells in each]
        places = np.where(blank, len(blank), np.arange(len(blank), dtype=np.int32)[:, None])
        self.next_observed = np.minimum.accumulate(places[::-1])[::-1]

    def _paths_at_once(self) -> int:
        cells = int(self.padded.lengths.max()) * self.spec.shape.features
        return int(np.clip(_STATE_CELLS // cells, 1, 16 * self.batch_size))

    def _draw_paths(
        self, sample: np.ndarray, run: np.ndarray, advance: Advance
    ) -> Iterator[pd.DataFrame]:
        spec, runs, offsets = self.spec, self.request.runs, self.padded.offsets
        paths = Runs.of_lengths(run, np.zeros_like(run), self.padded.lengths[run])
        written = Runs.of_lengths(run, np.zeros_like(run), runs.lengths[run])
        state = np.concatenate([self.encoded[offsets[r] : offsets[r + 1]] for r in run])
        path = np.repeat(np.arange(len(run)), [len(self.windows[r]) for r in run])
        start, kept, turn = np.concatenate([self.windows[r] for r in run]).T
        # The samples of one window have the same known cells, and are drawn next to each other.
        order = np.lexsort((start, run[path], turn))
        size = min(self.batch_size, max(1, _STATE_CELLS // (spec.window**2 * spec.shape.features)))
        done = reported = 0
        for together in np.split(order, np.flatnonzero(np.diff(turn[order])) + 1):
            results = []
            for begin in range(0, len(together), size):
                chosen = together[begin : begin + size]
                on = path[chosen]
                base = paths.offsets[on]
                results.append(
                    self._complete(state, base, sample[on], run[on], start[chosen], kept[chosen])
                )
                done += len(chosen)
                advance(written.size * done // len(order) - reported)
                reported = written.size * done // len(order)
            # Kept only after the turn, so that no draw depends on how the turn was batched.
            for places, rows in results:
                state[places] = rows
        advance(written.size - reported)

        for places, inner in self._blocks(written.size):
            on, position = written.locate(places)
            rows = runs.offsets[run[on]] + position
            drawn = state[paths.offsets[on] + position]
            numbers = self._decode(sample[on], run[on], position, drawn, given=self.given[rows])
            on, position, rows, numbers = (x[inner] for x in (on, position, rows, numbers))
            others = self.others.take(rows)
            yield self._frame(sample[on], run[on], position, numbers, self.columns, others)

    def _complete(
        self,
        state: np.ndarray,
        base: np.ndarray,
        sample: np.ndarray,
        run: np.ndarray,
        start: np.ndarray,
        kept: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw a window of each path that begins at `base`: the places to keep, and their rows."""
        window = self.spec.window
        positions = start[:, None] + np.arange(window)
        known = state[base[:, None] + positions]
        drawn = self._draw(sample, run, start, known, _history(state, base, start, window))

        first = self.padded.offsets[run]
        last, seen = (first + kept - 1)[:, None], ~np.isnan(known)
        following = self.next_observed[last[:, 0]]
        beyond = following >= (first + start + window)[:, None]
        beyond &= (following < self.padded.offsets[run + 1, None]) & self.smooth
        if beyond.any():
            features = np.arange(known.shape[2])
            target = np.where(beyond, self.encoded[following * beyond, features], np.nan)
            keys = subkeys(self._window_keys(sample, run, start), -1)
            noise = KeyedNoise(keys)(len(features)).numpy()
            for group in self.spec.groups:
                noise[:, group] = noise[:, group[:1]]
            drawn = bend_towards(
                self.spec, drawn, seen, kept - 1 - start, target, following - last, noise
            )
        keep = (positions < kept[:, None]) & ~seen.all(2)
        return (base[:, None] + positions)[keep], np.where(seen, known, drawn)[keep]


def _history(state: np.ndarray, base: np.ndarray, start: np.ndarray, window: int) -> np.ndarray:
    """`Batch.history`, from the cells that are known so far."""
    positions = start[:, None] + overlap(window) + np.arange(-max(HISTORY_SPANS) * window, 0)
    past = state[base[:, None] + np.maximum(positions, 0)]
    seen = ~np.isnan(past) & (positions >= 0)[..., None]
    past, counts = np.where(seen, past, 0), seen.astype(np.float32)
    means = [
        np.einsum("ptf->pf", past[:, -span * window :])
        / np.einsum("ptf->pf", counts[:, -span * window :]).clip(1)
        for span in HISTORY_SPANS
    ]
    return np.stack(means, 1)
