"""Keeps a unit root near the real series: where it begins, and while the training dates last."""

from itertools import pairwise

import numpy as np

from tsgen_lightning.encoding.anchors import level_by_lines, mean_slope
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.spec import SeriesSpec

_MARGIN = 0.1
"""The share of its real range by which a level may leave that range."""


class Course:
    """For paths that begin at `rows`. The network treats such a feature alike at any level, so
    moving a window changes nothing else. A path that is `retraced` is a Brownian bridge from
    each knot of the real series to the next."""

    def __init__(self, spec: SeriesSpec, rows: Rows, retraced: bool = False) -> None:
        self.features, self.first = np.flatnonzero(spec.unit_root), rows.step
        tracks = [spec.track(f"level {feature}", rows) for feature in self.features]
        self.start = np.stack([level_by_lines(*track, rows.step) for track in tracks], 1)
        self.tracks = tracks if retraced else []
        self.last = np.stack([steps[:, -1] for steps, _ in tracks], 1)
        low, high = (
            np.stack([end(levels, 1) for _, levels in tracks], 1) for end in (np.min, np.max)
        )
        margin = _MARGIN * (high - low) + np.sqrt(spec.window_change)[self.features]
        self.low, self.high = low - margin, high + margin
        self.pooling = spec.pooling[np.ix_(self.features, self.features)]

    def keep(self, piece: np.ndarray, path: np.ndarray, position: int, ends: np.ndarray) -> None:
        """Move the next (path, time, feature) to its start, if it is the first, and bend it back
        wherever it has strayed at one of the rows before `ends`."""
        own = piece[..., self.features]
        moved = (
            np.zeros_like(own[:, 0]) if position else (self.start[path] - own[:, 0]) @ self.pooling
        )
        for begin, end in pairwise([0, *ends]):
            level, share = own[:, end - 1] + moved, np.arange(1, end - begin + 1) / (end - begin)
            within = (self.first[path, None] + position + begin <= self.last[path]) & (
                position + begin > 0
            )
            steps = self.first[path] + position + end - 1
            move = self._pull(level, path, steps, end - begin) * within @ self.pooling
            own[:, begin:end] += moved[:, None] + move[:, None] * share[:, None]
            moved += move
        piece[..., self.features] = own

    def _pull(self, level: np.ndarray, path: np.ndarray, at: np.ndarray, span: int) -> np.ndarray:
        """(path, feature), for paths that have reached a `level` at these steps within a `span`."""
        pull = level.clip(self.low[path], self.high[path]) - level
        for place, track in enumerate(self.tracks):
            steps, levels = (part[path] for part in track)
            knot = np.arange(len(path)), (steps[:, :-1] < at[:, None]).sum(1)
            left = (steps[knot] - at).clip(0)
            aim = levels[knot] - mean_slope(steps, levels) * left
            pull[:, place] = (aim - level[:, place]) * span / (span + left)
        return pull
