"""Counters and registers, which never fall. The model sees their increments."""

from dataclasses import dataclass

import numpy as np

from tsgen_lightning.encoding.anchors import level_by_lines
from tsgen_lightning.encoding.rules.rule import ENTRY_ERRORS, Draft, Recoding, changes_of
from tsgen_lightning.timeaxis.axis import TimeAxis

_FEWEST_RISES = 20
"""As many rises in a row happen by chance about once in a million."""
_MOST_RESETS = 3
"""For each series. More often, and falling is part of what the column does."""
_UNDONE_WITHIN = 3
"""Rows, if a fall is an entry error and not a reset."""


@dataclass(frozen=True)
class Counter(Recoding):
    kind = "counter"
    events: bool = False
    """Whether a row follows the one before at any distance."""
    start: str = ""
    """The static condition that is its first reading, if the series are anonymous."""
    since: int | None = None
    """The step at which most of them start, if any. Later readings are taken back to it."""
    rate: float = 0.0
    """Their mean rise in a step."""

    @property
    def names(self) -> list[str]:
        return [self.column, self.start] if self.start else [self.column]

    def describe(self) -> str:
        return f"{self.column} never falls"

    def gain(self, steps: np.ndarray) -> np.ndarray:
        """What a reading at these steps is expected to have more than its series' start."""
        return self.rate * (0 * steps if self.since is None else (steps - self.since).clip(0))

    def modelled(
        self, values: np.ndarray, axis: TimeAxis, step: np.ndarray, path: np.ndarray
    ) -> np.ndarray:
        rises = changes_of(values, step, path, self.events)
        # An entry error is a fall and a leap, in either order, and a few rows apart.
        for fall in np.flatnonzero(rises < 0):
            near = rises[max(fall - _UNDONE_WITHIN, 0) : fall + _UNDONE_WITHIN + 1]
            near[near > -rises[fall] / 2] = np.nan
            rises[fall] = np.nan
        return rises

    def apply(self, draft: Draft) -> None:
        """The increments add up from a known value, its start, or the level of a real series.
        Between two known values they are scaled to meet both."""
        place, rows = draft.place(self.column), draft.rows
        given, total = draft.given[:, place].copy(), draft.values[:, place].cumsum()
        before, after = rows.nearest(~np.isnan(given))
        if (heads := (rows.position == 0) & (after < 0)).any():
            given[heads] = self._levels(draft, heads)
            before, after = rows.nearest(~np.isnan(given))
        first, last, places = given[before], given[after], np.arange(len(given))
        drawn, needed = total[after] - total[before], last - first
        with np.errstate(invalid="ignore", divide="ignore"):
            share = np.where(
                drawn > 0, (total - total[before]) / drawn, (places - before) / (after - before)
            )
        backwards = np.maximum(last - (total[after] - total), np.where(last < 0, -np.inf, 0))
        onwards = np.where(before < 0, backwards, first + total - total[before])
        between = (before >= 0) & (after > before) & (needed >= 0)
        draft.values[:, place] = np.where(between, first + share * needed, onwards)
        draft.fixed[:, place] = draft.given[:, place]

    def _levels(self, draft: Draft, heads: np.ndarray) -> np.ndarray:
        rows, steps = draft.rows, draft.rows.step[heads]
        if not self.start:
            begin = rows._replace(series=rows.series[heads], key=rows.key[heads])
            return level_by_lines(*draft.track(f"counter {self.column}", begin), steps)
        return draft.values[heads, draft.place(self.start)] + self.gain(steps)


def find_counter(name: str, values: np.ndarray, series: np.ndarray) -> Counter | None:
    """A column is one if it rises, apart from a few entry errors and resets."""
    if (np.diff(values[:4000]) < 0).sum() > 1000:  # most columns show at once that they are none
        return None
    seen = ~np.isnan(values)
    values, series = values[seen], series[seen]
    changes = np.where(np.diff(series) == 0, np.diff(values), 0)
    falls, rises = np.flatnonzero(changes < 0), np.count_nonzero(changes > 0)
    if rises < _FEWEST_RISES or len(falls) > ENTRY_ERRORS * rises + (rises > 2 * _FEWEST_RISES):
        return None
    earlier, later = (
        values[(falls + lag).clip(0, len(values) - 1)]
        for lag in (-_UNDONE_WITHIN, _UNDONE_WITHIN + 1)
    )
    resets = np.count_nonzero((later < values[falls]) & (values[falls + 1] < earlier))
    return (
        Counter(name) if resets <= _MOST_RESETS * (1 + np.count_nonzero(np.diff(series))) else None
    )
