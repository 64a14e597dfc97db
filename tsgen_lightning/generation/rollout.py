"""Series of any length, drawn top down: first a sketch, then windows that lie apart (the anchors),
and last those that bridge the gaps between them. Only where the data keeps to states for many
windows does each window continue the one before instead."""

import io
import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np
import pandas as pd

from tsgen_lightning.batch import anchor_stride, bridge
from tsgen_lightning.encoding.column import numbers_of
from tsgen_lightning.encoding.decoding import decode
from tsgen_lightning.encoding.paths import dated_levels, restored
from tsgen_lightning.generation.blanking import Blanking
from tsgen_lightning.generation.canvas import Canvas, Placed
from tsgen_lightning.generation.course import Course
from tsgen_lightning.generation.frames import frame_of
from tsgen_lightning.generation.plan import BLOCK_CELLS, Advance, Plan
from tsgen_lightning.generation.splicing import splice
from tsgen_lightning.timeaxis.segments import Segments

_FEWEST_ANCHORS = 4
"""Of a path at once. Each stretch of a sketch needs margins, which then cost little."""


class Rollout(Plan):
    """A batch of paths grows side by side but is written one after another, so it waits in a
    temporary file, and memory does not depend on the length."""

    def _check_model(self) -> None:
        if self.request.segments.lengths.max() > self.spec.window:
            self._require_completion(f"draw more than its window of {self.spec.window} steps")

    def _paths_at_once(self) -> int:
        """Short paths are decoded and written several batches at a time, which costs less."""
        cells = self.request.segments.lengths.max() * (
            len(self.spec.columns) + self.spec.shape.dynamic
        )
        batches = 1 if self.sampling.batch_size else BLOCK_CELLS // int(cells * self.batch_size)
        return self.batch_size * max(1, batches)

    def _draw_paths(
        self, sample: np.ndarray, segment: np.ndarray, advance: Advance
    ) -> Iterator[pd.DataFrame]:
        spec, lengths = self.spec, self.request.segments.lengths[segment]
        paths = Segments.of_lengths(segment, np.zeros_like(segment), lengths)
        features = spec.encoded_width
        small = paths.size * features <= BLOCK_CELLS
        with io.BytesIO() if small else tempfile.TemporaryFile() as spool:
            for path, done, piece in self._grow(sample, segment):
                _store(spool, paths, path, done, piece)
                advance(int(np.minimum(lengths[path] - done, piece.shape[1]).sum()))
            carried, blanks = None, self.sampling.blanks and spec.census and spec.census.blanks
            blanking = Blanking(spec, blanks) if blanks else None
            for places, kept in self._blocks(paths.size, least=int(bool(blanks))):
                path, position = paths.locate(places)
                spool.seek(4 * features * places[0])
                drawn = np.frombuffer(spool.read(4 * features * len(path)), np.float32)
                drawn = drawn.reshape(-1, features)
                frame, carried = self._decoded(
                    sample[path], segment[path], position, drawn, kept, carried, blanking
                )
                yield frame

    def stretches(
        self, sample: np.ndarray, segment: np.ndarray
    ) -> Iterator[tuple[np.ndarray, int, int, np.ndarray]]:
        """Yield the paths that go on, the position of their next (path, row, feature), how many of
        its rows repeat the last, and that stretch. Each ends with an anchor."""
        window, gap = self.spec.window, bridge(self.spec.window)
        lengths, stride = self.request.segments.lengths[segment], anchor_stride(window)
        sketched = (lengths > window) | (self.sharing is not None)
        repeated, ending = gap.start, self.spec.life is not None and self.spec.life.ends
        if self.is_chained:
            repeated, stride = self.spec.overlap, window - self.spec.overlap
        repeated = window if ending else repeated
        path, done = np.arange(len(segment)), 0
        last = np.empty((len(path), 0, self.spec.shape.features), np.float32)
        while len(path):
            # Counted in this stretch: where its first anchor starts, and where each path ends.
            taken = last.shape[1]
            first, ends = (taken + stride - window) * (done > 0), lengths[path] - done + taken
            needed = -(-(ends - first - window) // stride) + 1
            count = min(needed.clip(1).max(), max(_FEWEST_ANCHORS, self.batch_size // len(path)))
            rows = first + (count - 1) * stride + window
            state = np.full((len(path), rows, last.shape[2]), np.nan, np.float32)
            state[:, :taken] = last
            where = sample[path], segment[path], done - taken
            sketch = self.sketch(*where, rows) if sketched[path].any() else None
            canvas = Canvas(self, *where, state, sketched[path], sketch)

            on, turn = (np.arange(count) < needed.clip(1)[:, None]).nonzero()
            start, given = first + turn * stride, ~np.isnan(state)
            anchors = Placed(on, start, start, start + window)
            if self.is_chained:
                for now in range(count):
                    canvas.draw(anchors.take(turn == now))
            else:
                canvas.draw(anchors)
                splice(canvas, anchors, given)
                bridges = Placed(on, start - gap.stop, start - gap.stop + gap.start, start)
                canvas.draw(bridges.take(start > 0))
            if ending:
                self._close(canvas, ends, ends - (ends - first - window) % stride)
            yield path, done - taken, taken, np.nan_to_num(state, copy=False)
            done, going = done + rows - taken, ends > rows
            path, last = path[going], state[going, -repeated:]

    def _close(self, canvas: Canvas, ends: np.ndarray, settled: np.ndarray) -> None:
        """Draw the last rows of lives that end here again, from where they are `settled` by a whole
        anchor, in a window that ends with them. No real window reaches beyond a life."""
        window, rows = self.spec.window, np.arange(canvas.state.shape[1])
        begins = np.maximum(settled, ends - window + self.spec.overlap)
        on = np.flatnonzero((begins < ends) & (ends > window) & (ends <= len(rows)))
        on = on[(ends - begins)[on].argsort(kind="stable")]
        canvas.state[on] = np.where((rows >= begins[on, None])[..., None], np.nan, canvas.state[on])
        canvas.draw(Placed(on, ends[on] - window, begins[on], ends[on]), alike=False)

    def _grow(
        self, sample: np.ndarray, segment: np.ndarray
    ) -> Iterator[tuple[np.ndarray, int, np.ndarray]]:
        """Yield the paths that go on, a position, and their columns' next (path, row, feature)."""
        spec, course = self.spec, None
        wanders = np.flatnonzero(spec.unit_root)
        if spec.anchors and len(wanders) and self.request.beginnings == 1:
            heads = self._rows(sample, segment, np.zeros_like(segment))
            course = Course(spec, heads, self.sampling.retraced)
        reached = np.zeros((len(segment), len(wanders)), np.float32)
        for path, position, taken, drawn in self.stretches(sample, segment):
            count, rows, _ = drawn.shape
            each = Segments.of_lengths(path, path, np.full(count, rows))
            piece = restored(spec, drawn.reshape(count * rows, -1), each).reshape(count, rows, -1)
            if taken:
                piece[..., wanders] += (reached[path] - piece[:, taken - 1, wanders])[:, None]
            piece = piece[:, taken:]
            if course is not None:
                ends = np.arange(rows - taken, 0, -anchor_stride(spec.window))[::-1]
                course.keep(piece, path, position + taken, ends)
            reached[path] = piece[:, -1, wanders]
            yield path, position + taken, piece

    def _decoded(
        self,
        sample: np.ndarray,
        segment: np.ndarray,
        position: np.ndarray,
        drawn: np.ndarray,
        kept: slice,
        carried: np.ndarray | None,
        blanking: Blanking | None,
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows that are `kept`, and the last of them, from which running totals go on."""
        spec, request, segments = self.spec, self.request, self.request.segments
        series, summaries = segments.series[segment], None
        if spec.summaries and (segments.lengths == spec.window).all():
            summaries = numbers_of(spec.summaries, request.series.take(series[:: spec.window]), "")
        rows, given = self._rows(sample, segment, position), None
        if spec.shifted:
            drawn = drawn.copy()
            drawn[:, spec.shifted] += dated_levels(spec, rows)
        if spec.running and carried is not None:
            given = np.full((len(drawn), len(spec.columns)), np.nan)
            given[kept.start - 1, spec.running] = carried[spec.running]
        numbers = decode(spec, drawn, rows, given, summaries)
        carried = numbers[kept][-1]
        blank = None if blanking is None else blanking(numbers, rows, kept)
        sample, segment, position, numbers = (x[kept] for x in (sample, segment, position, numbers))
        parts = [sample, segment, position, numbers]
        if blank is not None:
            present = ~blank[:, 0] | (position == 0) | (position == segments.lengths[segment] - 1)
            parts = [x[present] for x in (*parts[:3], np.where(blank[:, 1:], np.nan, numbers))]
        sample, segment, position, numbers = parts
        return frame_of(
            spec,
            request,
            sample,
            segment,
            position,
            numbers,
            spec.columns,
            blanks=blank is not None,
        ), carried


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
