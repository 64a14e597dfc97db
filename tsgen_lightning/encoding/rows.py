"""Where some rows lie, and under which conditions."""

from typing import NamedTuple

import numpy as np
import torch

from tsgen_lightning.seeding import seed_of, subkeys


class Rows(NamedTuple):
    """Consecutive steps of one path after another. Fields have an entry for each row, unless
    they say otherwise."""

    step: np.ndarray
    position: np.ndarray
    """0 where a path begins."""
    series: np.ndarray
    """An index into `static`."""
    static: np.ndarray
    """(series, width), encoded."""
    timeline: np.ndarray
    """(row, width), from `SeriesSpec.timeline`."""
    key: np.ndarray
    """Decides whatever is drawn for the path outside the network."""
    profiles: np.ndarray | None = None
    """(profile, feature, entry), if the spec has profiles."""
    profile: np.ndarray = np.empty(0, int)
    """An index into `profiles`."""
    named: np.ndarray | None = None
    """(series,): each one's place in the spec's roster, or -1."""

    @property
    def path(self) -> np.ndarray:
        return (self.position == 0).cumsum()

    def uniform(self, purpose: str, number: np.ndarray | int = 0) -> np.ndarray:
        """(row,) in [0, 1), the same for equal keys, purposes and numbers."""
        keys = subkeys(subkeys(torch.tensor(self.key), seed_of(purpose)), torch.tensor(number))
        return (keys >> 11).numpy() / 2.0**53 + 0.5

    def nearest(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the last known one up to it and the first from it in its path, or -1."""
        places, path = np.arange(len(known)), self.path
        before = np.maximum.accumulate(np.where(known, places, -1))
        after = np.minimum.accumulate(np.where(known, places, len(known) - 1)[::-1])[::-1]
        after[~known[after] | (path[after] != path)] = before[path[before] != path] = -1
        return before, after

    @property
    def in_roster(self) -> np.ndarray | int:
        """(row,): its series' place among the named ones, or -1."""
        return -1 if self.named is None else self.named[self.series]
