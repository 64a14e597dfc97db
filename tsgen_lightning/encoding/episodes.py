"""Rare extremes as a jump process on top of what the network draws.

The network never sees them, so they cannot spoil ordinary values. They come at their real rate,
last as long as they did, and hit the columns that they hit together.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.extremes import runs_of
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.population.protection import CROWD
from tsgen_lightning.timeaxis.calendar import DAY_SECONDS
from tsgen_lightning.timeaxis.panel import Panel

_MOST_STORED = 256
"""More are thinned out, and come more often in turn."""
_JITTER = 0.1
"""The share by which an episode's excess over the ordinary range varies."""
_BY_CHANCE = 0.01
"""The level of Rayleigh's test for whether episodes keep to a time of day."""


@dataclass(frozen=True)
class Episodes:
    columns: list[str]
    values: list[list[list[float | None]]]
    """(episode, step, column), None where a column stays ordinary."""
    rates: list[float]
    """Of each episode, per step."""
    labels: list[list[float]]
    """The static categories of the series that it happened to. It comes only to such series."""
    phases: list[int]
    cycle: int
    """An episode begins at steps that are its phase modulo this: a day, or 1."""

    @cached_property
    def _table(self) -> np.ndarray:
        longest = max(map(len, self.values))
        table = np.full((len(self.values), longest + 1, len(self.columns)), np.nan)
        for padded, episode in zip(table, self.values, strict=True):
            padded[: len(episode)] = np.array(episode, float)
        return table

    def drawn(self, columns: list[Column], rows: Rows, labels: np.ndarray) -> np.ndarray:
        """(row, column), NaN where ordinary, for series with these (series, category) `labels`.

        Time is cut into slots that hold at most one episode, so a row depends on no other.
        """
        table, lengths = self._table, np.array([len(episode) for episode in self.values])
        size = self.cycle * (2 * lengths.max() // self.cycle + (self.cycle > 1) * 2)
        slot, step = np.divmod(rows.step, size)
        chance, which = rows.uniform("episode", slot), np.full(len(slot), -1)
        for own in {tuple(own) for own in self.labels}:
            theirs = np.flatnonzero([tuple(other) == own for other in self.labels])
            here = (labels[:, : len(own)] == own).all(1)[rows.series]
            limits = size * np.cumsum(np.take(self.rates, theirs))
            which[here] = np.r_[theirs, -1][np.searchsorted(limits, chance[here])]

        hit = np.flatnonzero(which >= 0)
        inside, which = rows._replace(key=rows.key[hit]), which[hit]
        phase = np.take(self.phases, which)
        choices = (size - lengths[which] - phase) // self.cycle + 1
        onset = phase + self.cycle * (inside.uniform("onset", slot[hit]) * choices).astype(int)
        values = table[which, (step[hit] - onset).clip(-1, table.shape[1] - 1)]
        factor = 1 + _JITTER * (2 * inside.uniform("size", slot[hit]) - 1)

        result = np.full((len(slot), len(self.columns)), np.nan)
        for place, column in enumerate(columns):
            real, stored = values[:, place], table[..., place]
            distinct, counts = np.unique(stored[~np.isnan(stored)], return_counts=True)
            exact = (real == 0) | np.isin(real, distinct[counts > 1])  # an outage, or a cap
            edge = real.clip(column.least, column.most)
            # No episode is smaller than the smallest real one.
            least = np.nanmin(abs(stored - stored.clip(column.least, column.most)), initial=np.inf)
            excess = (real - edge) * np.where(abs(real - edge) * factor < least, 2 - factor, factor)
            varied = np.clip(column.rounded(edge + excess), column.usable[0], column.usable[1])
            varied = np.where(varied * real > 0, varied, real)
            result[hit, place] = np.where(exact, real, varied)
        return result


def fit_episodes(
    extremes: dict[str, pd.Series],
    panel: Panel,
    searched: np.ndarray,
    labels: np.ndarray,
    protected: bool,
) -> Episodes | None:
    """From each column's extremes, indexed by their rows, and each series' static categories."""
    if not extremes:
        return None
    labels = labels[:, :0] if protected else labels
    table = pd.DataFrame(extremes).sort_index()
    places = table.index.to_numpy()
    heads, lengths = runs_of(places, panel.series[places])
    group = np.unique(labels, axis=0, return_inverse=True)[1]
    series, steps = panel.series[places[heads]], panel.steps[places[heads]]
    exposure = np.bincount(group[panel.series[searched]])[group[series]]
    cycle = max(1, round(DAY_SECONDS / (panel.axis.seconds or DAY_SECONDS)))
    cycle = len(panel.axis.slots) or cycle
    if len(heads) * abs(np.exp(2j * np.pi * steps / cycle).mean()) ** 2 < -np.log(_BY_CHANCE):
        cycle = 1
    kept = np.unique(np.linspace(0, len(heads) - 1, _MOST_STORED).round().astype(int))
    cells = table.astype(object).where(table.notna(), None).to_numpy()
    episodes = Episodes(
        list(table),
        [cells[heads[i] : heads[i] + lengths[i]].tolist() for i in kept],
        (len(heads) / len(kept) / exposure[kept]).tolist(),
        labels[series[kept]].tolist(),
        (steps[kept] % cycle).tolist(),
        cycle,
    )
    return _in_crowds(episodes, series[kept]) if protected else episodes


def _in_crowds(episodes: Episodes, series: np.ndarray) -> Episodes | None:
    """Means over episodes that strike the same columns, each of another of the `series`. They
    come to any series."""
    tables = [np.array(episode, float) for episode in episodes.values]
    struck = [np.isfinite(table).any(0).tobytes() for table in tables]
    each = pd.DataFrame({"struck": struck, "series": series, "peak": list(map(np.nanmax, tables))})
    values, rates, phases = [], [], []
    for _, alike in each.groupby("struck"):
        chosen = alike.drop_duplicates("series").sort_values("peak").index
        for crowd in np.array_split(chosen, len(chosen) // CROWD) if len(chosen) >= CROWD else ():
            shares = np.linspace(0, 1, int(np.median([len(tables[own]) for own in crowd])))
            rows = [
                tables[own][np.rint(shares * (len(tables[own]) - 1)).astype(int)] for own in crowd
            ]
            mean = np.mean(rows, 0)
            if np.isfinite(mean).any():
                cells = mean.round(10).tolist()
                values.append([[None if np.isnan(x) else x for x in row] for row in cells])
                rates.append(np.take(episodes.rates, alike.index).sum() * len(crowd) / len(chosen))
                phases.append(int(np.median(np.take(episodes.phases, crowd))))
    if not values:
        return None
    labels: list[list[float]] = [[] for _ in values]
    return Episodes(episodes.columns, values, [*map(float, rates)], labels, phases, episodes.cycle)


def continued(given: np.ndarray, extreme: np.ndarray, rows: Rows, window: int) -> np.ndarray:
    """(row,), NaN where ordinary: the blanks that lie within the `extreme` episodes of `given`.

    Between two extremes, a short gap is a straight line. Beyond its last known cell, an episode
    has as long to go as a random one of that length has.
    """
    before, after = rows.nearest(~np.isnan(given))
    places, result = np.arange(len(given)), np.full(len(given), np.nan)
    found = np.flatnonzero(extreme)
    lengths = runs_of(found, rows.path[found])[1]
    length = np.zeros(len(given))
    length[found] = lengths.repeat(lengths)
    for side in (before, after):
        lasts = rows.uniform("continued", rows.step[side]) * length[side] * (side >= 0)
        result = np.where(abs(places - side) < lasts.clip(max=window), given[side], result)
    inside = extreme[before] & extreme[after] & (np.minimum(before, after) >= 0)
    inside &= after - before <= window
    return np.where(inside, np.interp(places, found, given[found]), result)
