"""Moves anchors up or down, so that a feature that changes slowly does not leap between them.

An anchor's level follows the sketch only roughly, and a unit root's not at all. So what an anchor
differs from the sketch by is carried on to the next: wholly for a unit root, and otherwise as far
as the feature remembers its level from one window to the next.
"""

import numpy as np

from tsgen_lightning.encoding.codecs import Continuous
from tsgen_lightning.generation.canvas import Canvas, Placed

_WINDOWS = 4
"""A shift fades this many times as fast as the feature forgets, so that the levels stay its own."""
_LEAST = 0.1
"""A feature that would carry on less is left alone."""


def splice(canvas: Canvas, anchors: Placed, given: np.ndarray) -> None:
    """`anchors` are drawn, and in order within each path. The cells that were `given` before
    (path, row, feature) stay, and so does an anchor that has any of them."""
    spec, sketch = canvas.plan.spec, canvas.sketch
    if sketch is None or not len(anchors.path):
        return
    memory = (1 - np.array(spec.window_change) / 2).clip(0) ** _WINDOWS
    memory = np.where(spec.unit_root, 1, memory * spec.features_of(Continuous) @ spec.pooling)
    free = np.flatnonzero(memory >= _LEAST)
    if not len(free):
        return
    sketcher, pooling, memory = canvas.plan.sketcher, spec.pooling[np.ix_(free, free)], memory[free]
    rows = np.arange(canvas.state.shape[1], dtype=np.int32)[:, None]
    mixing = sketcher.mixing[np.ix_(free, free)].astype(np.float32)
    excess = canvas.state[..., free] - sketch[..., free] @ mixing.T
    excess -= (sketcher.drift[free] * rows).astype(np.float32)
    known, (path, start, begin, end) = ~np.isnan(excess), anchors
    window = start[:, None] + np.arange(spec.window)
    loose = given[path[:, None], window][..., free].any(1) @ pooling == 0

    # Each loose anchor goes on from the last known row, which may be in the anchor before it.
    last = np.maximum.accumulate(np.where(known, rows, -1), 1)
    before = np.where(begin[:, None] > 0, last[path, begin - 1], -1)
    leaps = excess[path[:, None], before, np.arange(len(free))] - excess[path, begin]
    leaps, carried = np.nan_to_num(leaps) * (before >= 0), before < np.roll(end, 1)[:, None]
    shifts, turn = np.zeros(leaps.shape), np.arange(len(path)) - np.searchsorted(path, path)
    order = turn.argsort(kind="stable")
    for now in np.split(order, np.flatnonzero(np.diff(turn[order])) + 1):
        earlier = shifts[now - 1] * carried[now] * (turn[now[0]] > 0)
        shifts[now] = (leaps[now] + earlier) @ pooling * memory * loose[now]
    kept = (window >= begin[:, None]) & (window < end[:, None])
    anchor = kept.nonzero()[0]
    moves, movable = np.zeros_like(excess), np.zeros_like(known)
    moves[path[anchor], window[kept]], movable[path[anchor], window[kept]] = (
        shifts[anchor],
        loose[anchor],
    )

    # Where the series is given again, what the last anchor misses it by is spread backwards.
    pinned = known & ~movable
    following = np.minimum.accumulate(np.where(pinned, rows, len(rows))[:, ::-1], 1)[:, ::-1]
    if (bent := movable & (following < len(rows))).any():
        on, row, feature = bent.nonzero()
        far, near = following[bent], np.maximum.accumulate(np.where(pinned, rows, -1), 1)[bent]
        excess += moves
        misses = excess[on, far, feature] - excess[on, last[on, far - 1, feature], feature]
        share = np.where(near < 0, 1, (row - near) / (far - near))
        moves[bent] += misses * share * memory[feature] ** ((far - row) / spec.window)
    canvas.state[..., free] += moves @ pooling * movable
