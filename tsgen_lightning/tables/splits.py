"""Which rows are for training, validation and test."""

from typing import Literal

import numpy as np
import pandas as pd

from tsgen_lightning.errors import InputError
from tsgen_lightning.tables.clock import DAY, distinct_steps
from tsgen_lightning.tables.panel import Panel

Split = Literal["blocks", "days", "series", "tail", "none"]
Part = Literal["train", "val", "test"]
PARTS = {"train": 0, "val": 1, "test": 2}
_TEST, _VAL = 0.1, 0.05


def assign(panel: Panel, split: Split, window: int, classes: np.ndarray) -> np.ndarray:
    """A number from PARTS for each row; all are for training if the data is too short to share.

    `classes` is (series, count): categories that have to keep a series in training.
    """
    lengths = np.bincount(panel.series)
    if split == "none":
        return np.zeros(len(panel.steps), np.int8)
    short = np.median(lengths) < 6 * window
    if split == "series" or (split == "blocks" and short and len(lengths) >= 5):
        parts = _by_series(len(lengths), classes)
        if split == "series" and not (parts == PARTS["test"]).any():
            raise InputError(
                "split: series needs at least 3 series, of which some share their categories."
            )
        return parts[panel.series]
    if split == "tail":
        to_end = lengths.cumsum()[panel.series] - np.arange(len(panel.series))
        test, val = (np.maximum(lengths * share, window) for share in (_TEST, _VAL))
        enough = lengths >= test + val + window
        held = (to_end <= test[panel.series]).astype(np.int8) + (
            to_end <= (test + val)[panel.series]
        )
        return held * enough[panel.series]

    # The same periods are held out of every series, since neighbours share their weather.
    steps, places = distinct_steps(panel.steps)
    if split == "days":
        if not panel.axis.dated or panel.axis.seconds is None:
            raise InputError("split: days needs dates: name the time column with --data.time.")
        days = pd.factorize(pd.DatetimeIndex(panel.axis.times(steps)).date)[0]
        block = days // int(np.ceil(window * panel.axis.seconds / DAY))
    else:
        used = np.bincount(places, minlength=len(steps)) > 0
        total = int(used.sum())
        if total < 6 * window:
            return np.zeros(len(panel.steps), np.int8)
        count = int(np.clip(total // (4 * window), min(10, total // window), 100))
        block = (used.cumsum() - 1) * count // total
    return _spread_out(block.max() + 1)[block][places]


def _spread_out(count: int) -> np.ndarray:
    """Parts for `count` units in a row. Steps of the golden ratio cover it evenly, and never
    fall in with a week or a year."""
    parts = np.zeros(count, np.int8)
    if count >= 3:
        ranking = np.argsort((np.arange(count) + 1) * (5**0.5 - 1) / 2 % 1)
        test, val = (max(1, round(count * share)) for share in (_TEST, _VAL))
        parts[ranking[:test]] = PARTS["test"]
        parts[ranking[test : test + val]] = PARTS["val"]
    return parts


def _by_series(count: int, classes: np.ndarray) -> np.ndarray:
    parts = _spread_out(count)
    for labels in classes.T:
        rare = np.isin(labels, np.flatnonzero(np.bincount(labels) <= 2))
        parts[rare | ~np.isin(labels, labels[parts == PARTS["train"]])] = PARTS["train"]
    return parts
