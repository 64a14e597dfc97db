"""What is to be drawn: the series, their steps and their conditions, checked before any work."""

import math
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count

import numpy as np
import pandas as pd

from tsgen_lightning import limits
from tsgen_lightning.encoding.rules.counters import Counter
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.errors import InputError
from tsgen_lightning.generation.conditions import (
    as_written,
    encode_conditions,
    encode_static,
    load_conditions,
    name_of,
    read_rows,
    read_series,
    require_columns,
    series_of,
)
from tsgen_lightning.io.raw import RawTable
from tsgen_lightning.io.sources import Source
from tsgen_lightning.population.life import Life
from tsgen_lightning.timeaxis.panel import Panel
from tsgen_lightning.timeaxis.segments import Segments

Moment = str | datetime | int


@dataclass(frozen=True)
class Request:
    series: pd.DataFrame
    """One row per series, as it is written: any parts of its id, any id, and static conditions."""
    id_name: str | None
    static: np.ndarray
    """(series, width), encoded."""
    segments: Segments
    """In the order of the output."""
    covariates: np.ndarray | None = None
    """(place in `segments`, width), encoded; None without covariates."""
    source_rows: np.ndarray | None = None
    """For each place, its row in `table`, or -1 if it is not written; None if all are."""
    table: pd.DataFrame | None = None
    """The covariates, as they are written."""
    beginnings: int = 1
    """Samples take turns among this many consecutive first steps, but are labelled alike."""
    stride: int = 1
    """From one sample's first step to the next's, modulo `beginnings`."""
    samples: np.ndarray | None = None
    """(series,): the one sample that each belongs to, unless each is drawn in all."""
    life: Life | None = None
    lives: np.ndarray | None = None
    """(series, 2): their first and last steps, if the conditions of a `life` are to be added."""

    @property
    def extents(self) -> np.ndarray:
        """(series, 2): the first and the last step that is asked of each."""
        segments = self.segments
        steps = pd.DataFrame(
            {"first": segments.first, "last": segments.first + segments.lengths - 1}
        )
        return steps.groupby(segments.series).agg({"first": "min", "last": "max"}).to_numpy()

    @property
    def rows(self) -> int:
        return (
            self.segments.size if self.source_rows is None else int((self.source_rows >= 0).sum())
        )

    @property
    def id_columns(self) -> list[str]:
        name = self.id_name
        return [] if name is None else list(self.series.loc[:0, :name])

    def covariates_at(self, places: np.ndarray) -> np.ndarray:
        none = np.empty((*places.shape, 0), np.float32)
        covariates = none if self.covariates is None else self.covariates[places]
        if self.life is None or self.lives is None:
            return covariates
        segment, steps = self.segments.locate(places)
        ages = self.life.conditions(steps, self.lives[self.segments.series[segment]])
        return np.concatenate([covariates, ages], -1)


def with_lives(spec: SeriesSpec, request: Request) -> Request:
    if spec.life is None:
        return request
    return replace(request, life=spec.life, lives=spec.life.around(*request.extents.T))


def read_request(
    spec: SeriesSpec,
    conditions: Source | None,
    start: Moment | None,
    length: int | None,
    end: Moment | None,
    new: bool = False,
) -> Request:
    """For `new` series, any static condition may be left open."""
    # Without times, rows are steps in training, and so they are for covariates here.
    untimed = bool(spec.covariates) and not spec.axis.dated and not spec.layout.time
    raw, timed = load_conditions(spec, conditions)
    if timed and spec.layout.events:
        raise InputError("The times of events are generated: give conditions one row per series.")
    if raw is not None and (untimed or timed):
        if (start, length, end) != (None, None, None):
            raise InputError(
                f"{name_of(conditions)} has one row per step, so it sets the rows to generate. "
                "Leave out start, length and end, or give one row per series."
            )
        return _per_step(spec, raw, conditions, new)
    if spec.covariates:
        names = ", ".join(column.name for column in spec.covariates)
        raise InputError(
            f"The model needs the covariates {names} at every step: give conditions with "
            f"one row per step and the time column {spec.axis.name!r}."
        )
    series, id_name = read_series(spec, raw, new)
    first, length = _span(spec, start, length, end)
    order = output_order(series, id_name)
    segments = Segments.of_lengths(order, np.full(len(order), first), np.full(len(order), length))
    static = encode_static(spec, series, name_of(conditions), new)
    # Without times, a window is any of the table's, wherever its interpolated columns bend.
    anywhere = start is None and not (spec.has_times or spec.trend or spec.life or new)
    beginnings = max(1, spec.last_step - spec.first_step + 2 - spec.window) if anywhere else 1
    series = as_written(spec, series, conditions)
    # Where the level depends on the step, a few samples must spread over all of them.
    dated = any([spec.shifted, spec.trending, spec.drifts, spec.rules_of(Counter)])
    stride = int(0.618 * beginnings) if dated else 1
    stride = next(number for number in count(stride) if math.gcd(number, beginnings) == 1)
    return Request(series, id_name, static, segments, beginnings=beginnings, stride=stride)


def output_order(series: pd.DataFrame, id_name: str | None) -> np.ndarray:
    """The series sorted by id: as numbers if all are, else as text."""
    if id_name is None:
        return np.arange(len(series))

    def comparable(ids: pd.Series) -> pd.Series:
        numbers = pd.to_numeric(ids, errors="coerce")
        return ids if numbers.isna().any() else numbers

    ids = series.loc[:, :id_name].astype(str).reset_index(drop=True)
    return ids.sort_values(list(ids), key=comparable, kind="stable").index.to_numpy()


def sorted_rows(panel: Panel) -> np.ndarray:
    """The panel's rows in the order of the output."""
    return np.argsort(
        output_order(panel.keys, panel.id_name).argsort()[panel.series], kind="stable"
    )


def _per_step(spec: SeriesSpec, raw: RawTable, conditions: Source | None, new: bool) -> Request:
    panel = read_rows(spec, raw)
    series = series_of(spec, panel)
    static = encode_static(spec, series, panel.source, new)
    require_columns(spec.covariates, panel.frame, panel.source)
    table = panel.frame[[column.name for column in spec.covariates]]
    for name in (
        c.name for c in spec.covariates if table[c.name].hasnans and not c.has_blank_label
    ):
        place = panel.where(table[name].isna().argmax())
        raise InputError(f"{place}: the covariate {name!r} is blank.")
    # Rows far apart are drawn apart, unless a unit-root level has to be carried across.
    rows, bridge = sorted_rows(panel), spec.window * (64 if any(spec.unit_root) else 1)
    bridge = limits.FRAME_CELLS if spec.rules_of(Counter) else bridge
    segments, places = Segments.covering(panel.series[rows], panel.steps[rows], bridge)
    covariates = encode_conditions(spec.covariates, table, panel.source)[rows]
    source_rows = np.full(segments.size, -1)
    source_rows[places] = rows
    dense = segments.interpolate(segments.spread(covariates, places))
    series, table = (as_written(spec, part, conditions) for part in (series, table))
    return Request(series, panel.id_name, static, segments, dense, source_rows, table)


def _span(
    spec: SeriesSpec, start: Moment | None, length: int | None, end: Moment | None
) -> tuple[int, int]:
    """The first step and the number of steps."""
    first = spec.first_step if start is None else spec.axis.step_at(start)
    if end is not None:
        if length is not None:
            raise InputError("Give length or end, not both.")
        length = spec.axis.step_at(end, end=True) - first + 1
        if length < 1:
            begin = spec.axis.times(np.array([first]))[0]
            raise InputError(f"The end, {end}, is before the start, {begin}.")
    length = spec.window if length is None else length
    at_least("length", length, 1)
    limits.check("The length", length, limits.OUTPUT_CELLS, "Ask for less.")
    spec.axis.times(np.array([first, first + length + spec.window]))  # refuses dates out of range
    return first, length


def at_least(name: str, number: int, least: int) -> None:
    if not isinstance(number, int | np.integer) or number < least:
        raise InputError(f"{name} is {number!r}; it must be a whole number of at least {least}.")
