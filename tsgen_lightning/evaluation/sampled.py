"""The evidence on a model: its draws for a table's test windows."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

from tsgen_lightning.datamodules.dataset import Dataset
from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.datamodules.splits import Subset
from tsgen_lightning.datamodules.table import Table
from tsgen_lightning.encoding.column import numbers_of
from tsgen_lightning.errors import InputError
from tsgen_lightning.evaluation.case import NO_WINDOWS, Case
from tsgen_lightning.evaluation.catalogue import WHOLE_SCORES
from tsgen_lightning.evaluation.evidence import (
    Evidence,
    affordable,
    against_halves,
    against_held_out,
    drawn_for,
    ensemble_of,
)
from tsgen_lightning.evaluation.pairing import long_trial
from tsgen_lightning.evaluation.sampled_whole import pair_with_draws
from tsgen_lightning.evaluation.sliding import SlidingWindows, places_of, some, take
from tsgen_lightning.metrics.places import as_places
from tsgen_lightning.models.base import SeriesModel

_STRETCHES = 500
"""The most pieces of the stand-in on which persistence is measured."""
_HELD_OUT = (
    "Scored on held-out rows; the reference is as many training windows, scored in the same way."
)
_TRAINING = (
    "No rows were held out, so this scores against training rows, where copies would do well. "
    "The reference is one half of them against the other."
)


class Drawn(NamedTuple):
    """The test windows, and what a model drew for them."""

    real: Excerpt
    draws: np.ndarray
    """(window, draw, time, column)."""
    several: Tensor
    """The windows whose draws differ. The others repeat their first."""


def needs_stand_in(names: list[str]) -> bool:
    return any(name in WHOLE_SCORES or name == "persistence" for name in names)


def sampled_case(
    model: SeriesModel,
    table: Table,
    drawn: Drawn | None,
    names: list[str],
    seed: int,
) -> Case:
    """A model of events has `drawn` no windows."""
    data, pair, absent = table.dataset_for(model.spec), None, NO_WINDOWS
    if needs_stand_in(names) or drawn is None:
        try:
            pair = pair_with_draws(model, data, seed)
        except InputError as reason:
            if drawn is None:
                raise
            absent = str(reason).rstrip(".")
    windows = None if drawn is None else _windows(model, table, drawn, seed)
    if windows is not None:
        long = None
        if pair is not None and "persistence" in names:
            long = long_trial(pair, model.spec.window, _STRETCHES, seed)
        short = absent if pair is None else "too few series are several windows long"
        windows = replace(windows, long=long, absent={"long": short})
    title, tables = f"{type(model).__name__} on {_name(table)}", pair.tables if pair else None
    return Case(title, windows, tables, model.spec.protected, absent, pair.notes if pair else [])


def _windows(model: SeriesModel, table: Table, drawn: Drawn, seed: int) -> Evidence:
    real, draws, several = drawn
    data = table.dataset_for(model.spec)
    spec, held_out = model.spec, data.holds_out("test")
    training = data.real_windows("train") if held_out else data.windows("train")
    segment, start = training.segments.locate(training.starts)
    pool = as_places(training.segments.series[segment], start)
    compare = against_held_out if held_out else against_halves
    kept = some(len(draws), affordable(draws[0, 0].size), seed, "affordable")
    sets = take(real, kept), take(drawn_for(real, draws[:, 0]), kept)
    trial = compare(*sets, pool, lambda index: training.excerpt(index.numpy()), seed)
    source = SlidingWindows(*data.rows("train"), spec.window)
    return Evidence(
        _HELD_OUT if held_out else _TRAINING,
        trial,
        source,
        spec.calendar + ["year"] * (spec.trend and spec.axis.dated),
        ensemble_of(take(real, several), draws[several.numpy()], source, seed),
        statistics=spec.statistics,
        covariates=_covariates(model, data) if spec.covariates else None,
    )


def _name(data: Table) -> str:
    if type(data) is not Table:
        return type(data).__name__
    return "a DataFrame" if isinstance(data.path, pd.DataFrame) else Path(str(data.path)).name


def _covariates(model: SeriesModel, data: Dataset) -> Callable[[Excerpt], dict[str, np.ndarray]]:
    columns = model.spec.covariates
    parts: list[Subset] = ["train", "test"] if data.holds_out("test") else ["train"]
    tables = [
        SlidingWindows(
            numbers_of(columns, data.frame(part), "the table"),
            *data.rows(part)[1:],
            model.spec.window,
        )
        for part in parts
    ]

    def read(excerpt: Excerpt) -> dict[str, np.ndarray]:
        values = np.full((*excerpt.values.shape[:2], len(columns)), np.nan)
        for table in tables:
            index = table.find(places_of(excerpt))
            values[(index >= 0).numpy()] = table[index[index >= 0]].numpy()
        found = {}
        for column, numbers in zip(columns, np.moveaxis(values, -1, 0), strict=True):
            labels = np.array([*(column.labels or ()), None], object)
            codes = np.nan_to_num(numbers, nan=-1)
            found[column.name] = labels[codes.astype(int)] if column.labels else numbers
        return found

    return read
