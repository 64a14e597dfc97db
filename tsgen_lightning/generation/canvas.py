"""Some paths side by side, on which windows are drawn in turns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.generation.plan import Plan
from tsgen_lightning.seeding import KeyedNoise

_MASK_CELLS = 2**24
"""Each window of a batch may have a mask of its own, which costs window² cells a feature."""


class Placed(NamedTuple):
    """Windows on a canvas, with an entry for each. Rows from `begin` to before `end` are kept."""

    path: np.ndarray
    start: np.ndarray
    begin: np.ndarray
    end: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> "Placed":
        return Placed(*(part[chosen] for part in self))


@dataclass
class Canvas:
    plan: Plan
    sample: np.ndarray
    segment: np.ndarray
    position: int
    """Of the first row, in the paths' segments."""
    state: np.ndarray
    """(path, row, feature), NaN where it is still to be drawn."""
    sketched: np.ndarray
    """(path,): false where windows need know nothing of each other, and plain noise will do."""
    sketch: np.ndarray | None
    """Like `state`, unless no path is sketched."""
    on_drawn: Callable[[int], None] = lambda _: None
    """Is told how many more windows are drawn."""

    def draw(self, windows: Placed, alike: bool = True) -> None:
        """One turn: each window sees only what was known before it, however it is batched.
        Windows are `alike` if they have the same known cells."""
        plan, window = self.plan, self.plan.spec.window
        most = _MASK_CELLS // (window**2 * self.state.shape[2])
        size = plan.batch_size if alike else min(plan.batch_size, max(1, most))
        count = len(windows.path)
        parts = np.array_split(np.arange(count), -(-count // size)) if count else []
        for places, rows in [self._drawn(windows.take(part)) for part in parts]:
            self.state[places] = rows

    def _drawn(self, windows: Placed) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        path, plan = windows.path, self.plan
        rows = windows.start[:, None] + np.arange(plan.spec.window)
        known = self.state[path[:, None], rows]

        def noise(keys: Tensor) -> Tensor | None:
            if self.sketch is None:
                return None
            white = plan.sketcher.noise(self.sketch[path[:, None], rows], ~np.isnan(known), keys)
            if (plain := torch.from_numpy(~self.sketched[path])).any():
                white[plain] = KeyedNoise(keys[plain])(*known.shape[1:])
            return white

        start = self.position + windows.start
        drawn = plan.draw(self.sample[path], self.segment[path], start, known, noise)
        self.on_drawn(len(path))
        kept = (rows >= windows.begin[:, None]) & (rows < windows.end[:, None])
        return (path.repeat(kept.sum(1)), rows[kept]), drawn[kept]
