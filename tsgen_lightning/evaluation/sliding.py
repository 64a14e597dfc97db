"""Every window of a long table, cut only when it is asked for."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.metrics.places import as_places
from tsgen_lightning.seeding import generator
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.calendar import DAY_SECONDS


class SlidingWindows:
    """Windows of `time` steps over rows sorted by series and step.

    Absent rows become NaN. A window has values in at least half of its rows.
    """

    def __init__(self, values: np.ndarray, series: np.ndarray, steps: np.ndarray, time: int):
        jump = np.diff(steps, prepend=steps[:1])
        breaks = (np.diff(series, prepend=-1) != 0) | (jump > time // 2 + 1)
        slot = np.where(breaks, 1, jump).cumsum() - 1
        size = int(slot[-1]) + 1 if len(slot) else 0
        if size > len(values):
            padded = np.full((size, values.shape[1]), np.nan)
            padded[slot] = values
            values = padded
        filled = np.concatenate([[0], (~np.isnan(values).all(1)).cumsum()])
        first = np.arange(max(size - time + 1, 0))
        row, last_row = (np.searchsorted(slot, at, "right") - 1 for at in (first, first + time - 1))
        stretch = breaks.cumsum()
        usable = (stretch[row] == stretch[last_row]) & (
            2 * (filled[first + time] - filled[first]) >= time
        )
        first, row = first[usable], row[usable]
        self.time = time
        self.places = as_places(series[row], steps[row] + first - slot[row])
        self._rows = torch.from_numpy(np.require(values, float, ["C", "W"]))
        self._first = torch.from_numpy(first)

    def __len__(self) -> int:
        return len(self._first)

    def __getitem__(self, index: Tensor) -> Tensor:
        slots = self._first[index, None] + torch.arange(self.time)
        return self._rows.index_select(0, slots.flatten()).unflatten(0, slots.shape)

    def find(self, places: Tensor) -> Tensor:
        """The position of the window at each place, or -1."""
        known, wanted = (pd.MultiIndex.from_arrays(p.T.numpy()) for p in (self.places, places))
        return torch.from_numpy(known.get_indexer(wanted))

    def cut(self, index: Tensor, like: Excerpt) -> Excerpt:
        """Some windows, with the names and axis of `like` and no conditions."""
        series, start = self.places[index].T.numpy()
        conditions = pd.DataFrame(index=range(len(index)))
        values = self[index].numpy()
        return replace(like, values=values, series=series, start=start, conditions=conditions)


def places_of(excerpt: Excerpt) -> Tensor:
    return as_places(excerpt.series, excerpt.start)


def take(excerpt: Excerpt, index: Tensor) -> Excerpt:
    rows = index.numpy()
    return replace(
        excerpt,
        values=excerpt.values[rows],
        series=excerpt.series[rows],
        start=excerpt.start[rows],
        conditions=excerpt.conditions.iloc[rows].reset_index(drop=True),
    )


def some(count: int, limit: int, *seed: int | str) -> Tensor:
    """At most `limit` positions, in order. Even spacing could fall in with a cycle."""
    return torch.randperm(count, generator=generator(*seed))[:limit].sort().values


def phases(places: Tensor, axis: TimeAxis) -> Tensor:
    """The step of the day at which each window begins; 0 if days have no steps."""
    per_day = round(DAY_SECONDS / axis.seconds) if axis.dated and axis.seconds else 1
    return places[:, 1] % max(per_day, 1)


def in_phase(pool: Tensor, wanted: Tensor, *seed: int | str) -> Tensor:
    """For each wanted phase a random position in `pool` that has it, or the next one that exists.

    Windows that begin at other hours differ for that reason alone. Positions repeat only when a
    phase runs out.
    """
    shuffled = torch.randperm(len(pool), generator=generator(*seed))
    order = shuffled[pool[shuffled].argsort(stable=True)]
    known, counts = pool[order].unique_consecutive(return_counts=True)
    phase = torch.searchsorted(known, wanted.contiguous()) % len(known)
    turn = torch.tensor(pd.Series(phase.numpy()).groupby(phase.numpy()).cumcount().to_numpy())
    return order[(counts.cumsum(0) - counts)[phase] + turn % counts[phase]]
