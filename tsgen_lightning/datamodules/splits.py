"""Which rows are for training, validation and test."""

from typing import Literal

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.column import as_timestamps
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.errors import InputError
from tsgen_lightning.population.protection import CROWD
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.calendar import distinct_steps

Split = Literal["blocks", "days", "series", "tail", "none"]
Subset = Literal["train", "val", "test"]
SUBSETS = {"train": 0, "val": 1, "test": 2}
_TEST, _VAL = 0.1, 0.05


def assign(roles: Roles, split: Split, window: int, keep_ends: bool) -> np.ndarray:
    """A number from SUBSETS for each row; all are for training if the data is too short to share.

    Each category of a static condition keeps a series in training. With `keep_ends`, so do the
    first and the last block and, in blocks, every named series: nothing else tells their levels.
    """
    panel, static = roles.panel, roles.static
    parts = np.zeros(len(panel.steps), np.int8)
    if split == "none":
        return parts
    # Only rows with values are shared out, so that no part is all blank.
    filled = _filled(roles)
    rows = slice(None) if filled.all() or not filled.any() else np.flatnonzero(filled)
    series = panel.series[rows]
    lengths = np.bincount(series, minlength=len(static))
    present = np.flatnonzero(lengths)
    short = np.median(lengths[present]) < 6 * window and len(present) >= 5
    short &= not (roles.named and keep_ends)
    # Blocks of time would leave some ages untrained, or cut into the waits between events.
    lives = (roles.protected and not panel.axis.dated) or (
        panel.layout.events and len(present) >= 5
    )
    if split == "series" or (split == "blocks" and (short or lives)):
        of_series = np.zeros(len(lengths), np.int8)
        of_series[present] = _by_series(static.take(present), roles.protected)
        if split == "series" and not (of_series == SUBSETS["test"]).any():
            raise InputError(
                "split: series needs at least 3 series, of which some share their categories."
            )
        return of_series[panel.series]
    if split == "tail" or panel.layout.events:
        parts[rows] = _tails(series, lengths, window)
        # A blank row goes with the row before it in its series.
        leads = filled | (np.diff(panel.series, prepend=-1) != 0)
        return parts[np.maximum.accumulate(np.arange(len(parts)) * leads)]
    # The same periods are held out of every series, since neighbours share their weather.
    distinct, places = distinct_steps(panel.steps)
    used = np.bincount(places[rows], minlength=len(distinct)) > 0
    block = _days(panel.axis, distinct, used, window) if split == "days" else _blocks(used, window)
    ends = int(keep_ends and block.max() >= 4)
    return np.pad(_spread_out(block.max() + 1 - 2 * ends), ends)[block.clip(0)][places]


def _filled(roles: Roles) -> np.ndarray:
    """(row,): whether it has a value in a column that is not constant."""
    filled = np.zeros(len(roles.panel.steps), bool)
    for _, cells in roles.panel.frame[roles.values].items():
        seen = cells.notna().to_numpy()
        if seen.any() and (cells != cells.iloc[seen.argmax()])[seen].any():
            filled |= seen
    return filled


def _tails(series: np.ndarray, lengths: np.ndarray, window: int) -> np.ndarray:
    to_end = lengths.cumsum()[series] - np.arange(len(series))
    test, val = (np.maximum(lengths * share, window) for share in (_TEST, _VAL))
    enough = lengths >= test + val + window
    held = (to_end <= test[series]).astype(np.int8) + (to_end <= (test + val)[series])
    return held * enough[series]


def _days(axis: TimeAxis, steps: np.ndarray, used: np.ndarray, window: int) -> np.ndarray:
    """Each step's block, of as many whole days as hold a window."""
    if not axis.dated:
        raise InputError("split: days needs dates: name the time column with --data.time.")
    days = pd.factorize(pd.DatetimeIndex(axis.times(steps)).tz_localize(None).normalize())[0]
    needed = int(np.ceil(window / np.median(np.bincount(days))))
    return ((np.bincount(days, used) > 0).cumsum()[days] - 1) // needed


def _blocks(used: np.ndarray, window: int) -> np.ndarray:
    """Each step's block. The blocks hold equally many of the steps that are used."""
    total = int(used.sum())
    count = np.clip(total // (4 * window), min(10, total // window), 100)
    return (used.cumsum() - 1) * (count if total >= 6 * window else 1) // total


def _spread_out(count: int) -> np.ndarray:
    """Parts for `count` units in a row. Steps of the golden ratio cover it evenly, and never
    fall in with a week or a year."""
    parts = np.zeros(count, np.int8)
    if count >= 3:
        ranking = np.argsort((np.arange(count) + 1) * (5**0.5 - 1) / 2 % 1)
        test, val = (max(1, round(count * share)) for share in (_TEST, _VAL))
        parts[ranking[:test]] = SUBSETS["test"]
        parts[ranking[test : test + val]] = SUBSETS["val"]
    return parts


def _by_series(static: pd.DataFrame, protected: bool) -> np.ndarray:
    parts = _spread_out(len(static))
    for _, cells in static.select_dtypes("category").items():
        if len(as_timestamps(cells, None)) == 1 and (protected or cells.is_unique):
            continue  # dates are numbers
        labels = cells.cat.codes.to_numpy().astype(int) + 1
        counts = np.bincount(labels)[labels]
        kept = np.bincount(labels, parts == SUBSETS["train"])[labels]
        lost = (kept < CROWD) & (counts >= CROWD) if protected else (counts <= 2) | (kept == 0)
        parts[lost] = SUBSETS["train"]
    return parts
