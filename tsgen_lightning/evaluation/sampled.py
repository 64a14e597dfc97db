"""The evidence on a model: its draws for a table's test windows, and some longer series."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tsgen_lightning.datamodules.dataset import Dataset
from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.datamodules.splits import Subset
from tsgen_lightning.datamodules.table import Table
from tsgen_lightning.encoding.column import numbers_of
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.evaluation.evidence import (
    Evidence,
    Trial,
    affordable,
    against_halves,
    against_held_out,
    drawn_for,
    ensemble_of,
)
from tsgen_lightning.evaluation.sliding import SlidingWindows, places_of, some, take
from tsgen_lightning.generation.plan import Sampling
from tsgen_lightning.generation.tasks import plan_generate
from tsgen_lightning.io.keys import SERIES
from tsgen_lightning.metrics.collector import NotScorable
from tsgen_lightning.metrics.places import as_places
from tsgen_lightning.models.base import SeriesModel

STRETCHES = 128
"""The most long series that are drawn to measure persistence."""
_FEWEST_STRETCHES = 6
_HELD_OUT = (
    "Scored on held-out rows; the reference is as many training windows, scored in the same way."
)
_TRAINING = (
    "No rows were held out, so this scores against training rows, where copies would do well. "
    "The reference is one half of them against the other."
)


def sampled_evidence(
    model: SeriesModel, table: Table, real: Excerpt, draws: np.ndarray, long: bool, seed: int
) -> Evidence:
    data = table.dataset_for(model.spec)
    spec, training, held_out = model.spec, data.windows("train"), data.holds_out("test")
    segment, start = training.segments.locate(training.starts)
    pool = as_places(training.segments.series[segment], start)
    compare = against_held_out if held_out else against_halves
    kept = some(len(draws), affordable(draws[0, 0].size), seed, "affordable")
    sets = take(real, kept), take(drawn_for(real, draws[:, 0]), kept)
    trial = compare(*sets, pool, lambda index: training.excerpt(index.numpy()), seed)
    rows = data.rows("train")
    source = SlidingWindows(*rows, spec.window)

    stretches, absent, notes = None, {}, []
    try:
        if long:
            stretches, part = _long_trial(model, data, rows, real, seed)
            if held_out and part == "train":
                notes.append("Held-out stretches are short, so persistence uses training rows.")
    except InputError as reason:
        absent["long"] = str(reason).rstrip(".")
    return Evidence(
        f"{type(model).__name__} on {_name(table)}",
        _HELD_OUT if held_out else _TRAINING,
        trial,
        source,
        spec.calendar + ["year"] * (spec.trend and spec.axis.dated),
        ensemble_of(real, draws, source, seed),
        stretches,
        spec.statistics,
        _covariates(model, data) if spec.covariates else None,
        absent,
        notes,
    )


def _name(data: Table) -> str:
    if type(data) is not Table:
        return type(data).__name__
    return "a DataFrame" if isinstance(data.path, pd.DataFrame) else Path(str(data.path)).name


def _long_trial(
    model: SeriesModel,
    data: Dataset,
    training_rows: tuple[np.ndarray, np.ndarray, np.ndarray],
    like: Excerpt,
    seed: int,
) -> tuple[Trial, Subset]:
    spec = model.spec
    if not model.can_complete or spec.statistics:
        raise NotScorable("this model draws nothing longer than its window")
    rows: dict[Subset, tuple[np.ndarray, ...]] = {"train": training_rows}
    if data.holds_out("test"):
        rows = {"test": data.rows("test"), "train": training_rows}
    for part, count in ((p, c) for counts in ((8, 4), (2,)) for p in rows for c in counts):
        values, series, steps = rows[part]
        time = count * spec.window
        numbered = SlidingWindows(np.arange(len(steps), dtype=float)[:, None], series, steps, time)
        real = SlidingWindows(values, series, steps, time)
        chosen = _separate(real.places, time, time + spec.window + 1)
        if len(chosen) >= _FEWEST_STRETCHES:
            break
    else:
        raise NotScorable("too few series are several windows long")

    chosen = chosen[
        some(len(chosen), min(STRETCHES, affordable(time * len(spec.names))), seed, "stretches")
    ]
    numbers = numbered[numbered.find(real.places[chosen])][..., 0].numpy()
    present = ~np.isnan(numbers)
    drawn = np.full((*numbers.shape, len(spec.names)), np.nan)
    conditions = data.frame(part).take(numbers[present].astype(int)).drop(columns=spec.names)
    drawn[present] = _draw(model, conditions.reset_index(drop=True), present.nonzero()[0], seed)

    truth = real.cut(chosen, like)
    pool = real if part == "train" else SlidingWindows(*training_rows, time)
    compare = against_halves if part == "train" else against_held_out
    return compare(
        truth, drawn_for(truth, drawn), pool.places, lambda index: pool.cut(index, like), seed
    ), part


def _draw(
    model: SeriesModel, conditions: pd.DataFrame, stretch: np.ndarray, seed: int
) -> np.ndarray:
    """(row, column), in the order of `conditions`."""
    spec = model.spec
    name = spec.id_name or SERIES
    taken = [column.name for column in spec.static + spec.columns + spec.covariates]
    if name not in taken and spec.roster is None:
        # As series of their own, the stretches know nothing of each other.
        conditions[name] = stretch
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        plan = plan_generate(model, Sampling(seed=seed, independent=True), conditions)
        table = plan.table(laid_out=False)
    keys = [spec.axis.name, *([name] if name in conditions else [])]
    drawn, wanted = (pd.MultiIndex.from_frame(t[keys].astype(str)) for t in (table, conditions))
    return numbers_of(spec.columns, table, "the generated table")[drawn.get_indexer(wanted)]


def _separate(places: Tensor, time: int, stride: int) -> Tensor:
    """Windows `stride` apart within each unbroken segment, so that each is drawn on its own."""
    order = torch.arange(len(places))
    begins = (places.diff(dim=0, prepend=places[:1]) != torch.tensor([0, 1])).any(1)
    spaced = order[(order - order.where(begins, 0).cummax(0).values) % stride == 0]
    steps = places[spaced].diff(dim=0, prepend=places[:1] - 1)
    return spaced[(steps[:, 0] != 0) | (steps[:, 1] >= time)]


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
