"""One split's events or sparse readings, as the rows that a network learns to predict."""

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.batch import Turns
from tsgen_lightning.encoding.census_fitting import reading_numbers
from tsgen_lightning.encoding.column import numbers_of
from tsgen_lightning.encoding.occasions import history_of, identities, occasions, waits_of
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.population.history import OF_TIME, PER_COLUMN, STRAND

_CELLS = 2**26
"""The most inputs that are held. No budget would get through more."""
_PIECE = 16 * STRAND
"""Rows. A longer series is gone through in pieces, whose first strands only give them a history."""


class Readings:
    """`seen` is the `given` table without its traces."""

    def __init__(self, spec: SeriesSpec, given: Roles, seen: Roles, rows: np.ndarray) -> None:
        assert spec.census is not None
        self.waits, marginals = waits_of(spec), spec.census.readings
        panel, lives = given.panel, given.lives
        rows, number = _affordable(spec, given, seen, rows)
        self.taught = np.flatnonzero((number < _PIECE) | (number % _PIECE >= STRAND))
        following = (rows + 1).clip(max=len(panel.steps) - 1)
        goes_on = (following > rows) & (panel.series[following] == panel.series[rows])
        self.series, self.steps = panel.series[rows], panel.steps[rows]
        wait = np.where(goes_on, panel.steps[following] - self.steps, -1)
        age, self.left = self.steps - lives[self.series, 0], lives[self.series, 1] - self.steps

        values = reading_numbers(spec, given, seen, rows)
        bins = np.empty(values.shape, int)
        for place, marginal in enumerate(marginals[:-1]):
            bins[:, place] = marginal.bins(values[:, place])
        heads = np.flatnonzero(number % _PIECE == 0)
        counts = np.diff(heads, append=len(rows))
        history, last, repeats = history_of(spec, len(heads)), 0 * bins, bins < 0
        earlier = np.empty((len(rows), *history.earlier.shape[1:]), history.earlier.dtype)
        inputs = np.empty((len(rows), PER_COLUMN * len(spec.columns) + OF_TIME), np.float32)
        on = np.arange(len(heads))
        for turn in range(counts.max()):
            if turn == STRAND:
                history = history.forked(np.arange(len(heads)), 0 * heads, 1 + number[heads] / turn)
            at = heads[on := on[counts[on] > turn]] + turn
            inputs[at], last[at] = history.inputs(on, age[at], self.left[at]), history.bins[on]
            repeats[at], earlier[at] = values[at] == history.values[on], history.earlier[on]
            history.add(on, age[at], values[at], bins[at], wait[at].clip(0))
        self.inputs = np.c_[inputs, occasions(spec, self.steps)]
        self.static = identities(spec, numbers_of(spec.static, seen.static, panel.source))
        self.cells, self.wait = (last, bins, repeats, earlier), wait

    def __len__(self) -> int:
        return len(self.taught)

    def batch(self, chosen: Tensor) -> Turns:
        rows = self.taught[chosen.cpu().numpy()]
        choices = self.waits.after(self.steps[rows], self.left[rows])
        parts = (
            np.c_[self.inputs[rows], self.static[self.series[rows]]],
            *(part[rows] for part in self.cells),
            choices.offsets(),
            self.waits.bins(choices.left),
            choices.evidence(self.wait[rows]),
        )
        return Turns(*map(torch.from_numpy, parts))


def _affordable(
    spec: SeriesSpec, given: Roles, seen: Roles, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Some pieces' rows, and the number of each in its series. Those of a series that protection
    has mostly blanked are left out."""
    series = given.panel.series[rows]
    before, after = (
        np.bincount(series, roles.panel.frame[spec.names].take(rows).count(axis=1))
        for roles in (given, seen)
    )
    kept = (2 * after >= before)[series] | (not after.any())
    number = np.arange(len(rows)) - np.searchsorted(series, series)
    piece = series + ((number > 0) & (number % _PIECE == 0)).cumsum()
    share = _CELLS / (kept.sum() * (PER_COLUMN * len(spec.columns) + 64))
    kept &= (piece - piece[kept][0]) * (5**0.5 - 1) / 2 % 1 < share
    return rows[kept], number[kept]
