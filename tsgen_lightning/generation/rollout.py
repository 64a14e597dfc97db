"""Series of any length: each window takes over the end of the one before."""

import io
import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.column import numbers_of
from tsgen_lightning.encoding.decoding import decode
from tsgen_lightning.encoding.rules.counters import Counter
from tsgen_lightning.generation.course import Course
from tsgen_lightning.generation.plan import BLOCK_CELLS, Advance, Plan
from tsgen_lightning.timeaxis.segments import Segments


class Rollout(Plan):
    """A batch of paths grows side by side but is written one after another, so it waits in a
    temporary file, and memory does not depend on the length."""

    def _check_model(self) -> None:
        if self.request.segments.lengths.max() > self.spec.window:
            self._require_completion(f"draw more than its window of {self.spec.window} steps")

    def _draw_paths(
        self, sample: np.ndarray, segment: np.ndarray, advance: Advance
    ) -> Iterator[pd.DataFrame]:
        spec, lengths = self.spec, self.request.segments.lengths[segment]
        paths = Segments.of_lengths(segment, np.zeros_like(segment), lengths)
        features = spec.shape.features
        small = paths.size * features <= BLOCK_CELLS
        with io.BytesIO() if small else tempfile.TemporaryFile() as spool:
            for path, done, piece in self._grow(sample, segment, lengths, advance):
                _store(spool, paths, path, done, piece)
            carried = None
            for places, kept in self._blocks(paths.size):
                path, position = paths.locate(places)
                spool.seek(4 * features * places[0])
                drawn = np.frombuffer(spool.read(4 * features * len(path)), np.float32)
                drawn = drawn.reshape(-1, features)
                frame, carried = self._decoded(
                    sample[path], segment[path], position, drawn, kept, carried
                )
                yield frame

    def _grow(
        self, sample: np.ndarray, segment: np.ndarray, lengths: np.ndarray, advance: Advance
    ) -> Iterator[tuple[np.ndarray, int, np.ndarray]]:
        """Yield the paths that go on, a position, and their next (path, time, feature)."""
        window, features = self.spec.window, self.spec.shape.features
        path, done, spans = np.arange(len(segment)), 0, self.spec.history_spans
        past = np.empty((len(segment), 0, features), np.float32)
        course = None
        if self.spec.anchors and any(self.spec.unit_root) and self.request.beginnings == 1:
            course = Course(self.spec, self._rows(sample, segment, np.zeros_like(segment)))
        while len(path):
            taken = self.spec.overlap if done else 0
            known = np.full((len(path), window, features), np.nan, np.float32)
            history = np.zeros((len(path), len(spans), features), np.float32)
            if done:
                known[:, :taken] = past[:, -taken:]
                for place, span in enumerate(spans):
                    recent = past[:, -span * window :]
                    history[:, place] = np.einsum("ptf->pf", recent) / recent.shape[1]
            start = np.full(len(path), done - taken)
            piece = self._draw(sample[path], segment[path], start, known, history)[:, taken:]
            if course is not None:
                piece = course.kept_to(piece, path, done)
            yield path, done, piece
            advance(int(np.minimum(lengths[path] - done, piece.shape[1]).sum()))
            done += piece.shape[1]
            past = np.concatenate([past[:, -max(spans) * window :], piece], 1)
            if not (going := lengths[path] > done).all():
                path, past = path[going], past[going]

    def _decoded(
        self,
        sample: np.ndarray,
        segment: np.ndarray,
        position: np.ndarray,
        drawn: np.ndarray,
        kept: slice,
        carried: np.ndarray | None,
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows that are `kept`, and the last of them, from which the next counters go on."""
        spec, request, segments = self.spec, self.request, self.request.segments
        series, summaries = segments.series[segment], None
        if spec.summaries and (segments.lengths == spec.window).all():
            summaries = numbers_of(spec.summaries, request.series.take(series[:: spec.window]), "")
        rows, given = self._rows(sample, segment, position), None
        if spec.shifted:
            drawn = drawn.copy()
            drawn[:, spec.shifted] += spec.dated_levels(rows)
        counters = [spec.names.index(rule.column) for rule in spec.rules_of(Counter)]
        if counters and carried is not None:
            given = np.full((len(drawn), len(spec.columns)), np.nan)
            given[kept.start - 1, counters] = carried[counters]
        numbers = decode(spec, drawn, rows, given, summaries)
        carried = numbers[kept][-1]
        sample, segment, position, numbers = (x[kept] for x in (sample, segment, position, numbers))
        if request.source_rows is not None:
            asked = request.source_rows[segments.offsets[segment] + position] >= 0
            sample, segment, position, numbers = (
                x[asked] for x in (sample, segment, position, numbers)
            )
        return self._frame(sample, segment, position, numbers, spec.columns), carried


def _store(
    spool: IO[bytes], paths: Segments, path: np.ndarray, position: int, piece: np.ndarray
) -> None:
    if not position and (paths.lengths == piece.shape[1]).all():
        spool.write(piece.tobytes())
        return
    begins, ends = paths.offsets[path] + position, paths.offsets[path + 1]
    for begin, end, steps in zip(begins.tolist(), ends.tolist(), piece, strict=True):
        spool.seek(begin * 4 * piece.shape[2])
        spool.write(steps[: end - begin].tobytes())
