"""Keeps a unit root near the real series: where it begins, and while the training dates last."""

import numpy as np

from tsgen_lightning.encoding.anchors import level_by_lines
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.spec import SeriesSpec

_MARGIN = 0.1
"""The share of its real range by which a level may leave that range."""


class Course:
    """For paths that begin at `rows`. The network treats such a feature alike at any level, so
    moving a window changes nothing else."""

    def __init__(self, spec: SeriesSpec, rows: Rows) -> None:
        self.features, self.first = np.flatnonzero(spec.unit_root), rows.step
        tracks = [spec.track(f"level {feature}", rows) for feature in self.features]
        self.start = np.stack([level_by_lines(*track, rows.step) for track in tracks], 1)
        self.last = np.stack([steps[:, -1] for steps, _ in tracks], 1)
        low, high = (
            np.stack([end(levels, 1) for _, levels in tracks], 1) for end in (np.min, np.max)
        )
        margin = _MARGIN * (high - low) + np.sqrt(spec.window_change)[self.features]
        self.low, self.high = low - margin, high + margin
        self.pooling = spec.pooling[np.ix_(self.features, self.features)]

    def kept_to(self, piece: np.ndarray, path: np.ndarray, position: int) -> np.ndarray:
        """The next (path, time, feature), moved to its start or bent back into the range."""
        own, length = piece[..., self.features], piece.shape[1]
        if position:
            within = self.first[path, None] + position <= self.last[path]
            move = (own[:, -1].clip(self.low[path], self.high[path]) - own[:, -1]) * within
            share = np.arange(1, length + 1) / length
        else:
            move, share = self.start[path] - own[:, 0], np.ones(length)
        piece[..., self.features] += (move @ self.pooling)[:, None] * share[:, None]
        return piece
