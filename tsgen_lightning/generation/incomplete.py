"""Read a table with gaps, as the request of `fill`."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tsgen_lightning import limits
from tsgen_lightning.encoding.column import Column, numbers_of
from tsgen_lightning.encoding.conditions import join_by_id
from tsgen_lightning.encoding.error_codes import find_error_codes
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.starts import starts_in
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.generation.conditions import (
    as_written,
    encode_conditions,
    encode_static,
    load_conditions,
    name_of,
    read_rows,
    read_series,
    report,
    require_columns,
    series_of,
)
from tsgen_lightning.generation.request import Request, at_least, sorted_rows
from tsgen_lightning.io.raw import counted, free_name
from tsgen_lightning.io.sources import Source
from tsgen_lightning.timeaxis.panel import Panel
from tsgen_lightning.timeaxis.segments import Segments

_NEW_ROWS = 10**7
"""Each takes a few hundred bytes while it is drawn. More mostly come from one wrong date."""


@dataclass(frozen=True)
class Incomplete:
    """Every series from its first row to its horizon, a row for each place of the request."""

    request: Request
    given: np.ndarray
    """(place, column) in the user's units, NaN where blank."""
    others: pd.DataFrame | None
    """Columns that the model does not know, which are passed through."""


def read_incomplete(
    spec: SeriesSpec, table: Source, conditions: Source | None, horizon: int
) -> Incomplete:
    at_least("horizon", horizon, 0)
    limits.check("The horizon", horizon, limits.FRAME_CELLS, "Ask for less.")
    panel = read_rows(spec, table, values=True)
    if not any(name in panel.frame for name in spec.names):
        raise InputError(
            f"{panel.source} has none of the model's columns: {', '.join(spec.names)}."
        )
    rows = sorted_rows(panel)
    segments, places = Segments.covering(
        panel.series[rows], panel.steps[rows], np.inf, extra=horizon
    )
    limits.check(
        "The number of rows to add",
        segments.size - len(rows),
        _NEW_ROWS,
        "Split the table at its long gaps.",
    )
    cells = segments.size * max(len(spec.columns), spec.shape.features)
    limits.check("The completed table, in cells,", cells, limits.FRAME_CELLS // 4, "Split it.")
    spec.axis.times(segments.first + segments.lengths + spec.window)  # refuses dates out of range
    dense = _dense(panel.frame, segments, places, rows)

    series = series_of(spec, panel)
    raw, timed = load_conditions(spec, conditions)
    if raw is not None and timed:
        extra = read_rows(spec, raw)
        series = _with_static(spec, series, series_of(spec, extra), panel, extra.source)
        dense = _with_covariates(spec, dense, segments, panel, extra)
    elif raw is not None:
        more = read_series(spec, raw)[0]
        series = _with_static(spec, series, more, panel, name_of(conditions))
    series = series.assign(**_starts(spec, panel))
    static = encode_static(spec, series, panel.source)
    covariates = _complete_covariates(spec, dense, segments, horizon, panel.source)
    encoded = encode_conditions(spec.covariates, covariates, panel.source)
    series, covariates = (as_written(spec, part, table) for part in (series, covariates))
    written = np.arange(segments.size)
    request = Request(series, panel.id_name, static, segments, encoded, written, covariates)
    others = _others(
        panel,
        dense,
        segments,
        [*spec.names, *spec.attributes, *series, *covariates, spec.axis.name],
    )
    given = _without_error_codes(spec, numbers_of(spec.columns, dense, panel.source), panel.source)
    absent = ~np.isin(written, places)
    given[np.ix_(absent, np.array([c.has_blank_label for c in spec.columns]))] = np.nan
    return Incomplete(request, given, others)


def _starts(spec: SeriesSpec, panel: Panel) -> dict[str, pd.Series]:
    """A table may begin late in its series' lives, where no real counter started."""
    starts = starts_in(panel, spec.rules)
    return {c.name: starts[c.name].clip(c.least, c.most) for c in spec.static if c.name in starts}


def _without_error_codes(spec: SeriesSpec, given: np.ndarray, source: str) -> np.ndarray:
    for column, cells in zip(spec.columns, given.T, strict=True):
        if spec.mean_range and column.is_numeric and not column.stamps:
            found = find_error_codes(cells, [column.least, column.most])
            for code in {
                *column.error_codes,
                *(c for c in found if np.isinf(column.usable[c > 0])),
            }:
                if count := int((cells == code).sum()):
                    where = f"{source}: {column.name} has the error code {code:g}"
                    report([f"{where} in {counted(count, 'row')}; those cells are filled."])
                    cells[cells == code] = np.nan
    return given


def _others(
    panel: Panel, dense: pd.DataFrame, segments: Segments, known: list[str]
) -> pd.DataFrame:
    """The columns that are not `known`. One that never changes in a series reaches new rows too."""
    others = dense.drop(columns=known, errors="ignore")
    owner = segments.series.repeat(segments.lengths)
    for name in list(others):
        cells = panel.frame[name]
        if name == free_name("sample", known) and cells.dtype == "Int64" and cells.nunique() == 1:
            del others[name]  # the table is a draw of ours
        elif not cells.hasnans and (cells.groupby(panel.series).nunique() == 1).all():
            others[name] = others[name].groupby(owner).transform("first")
    return others


def _dense(
    frame: pd.DataFrame, segments: Segments, places: np.ndarray, rows: np.ndarray
) -> pd.DataFrame:
    source_rows = np.full(segments.size, -1)
    source_rows[places] = rows
    return frame.reindex(source_rows).reset_index(drop=True)


def _with_static(
    spec: SeriesSpec, series: pd.DataFrame, more: pd.DataFrame, panel: Panel, source: str
) -> pd.DataFrame:
    """Add the static conditions that the table itself lacks."""
    if panel.id_name is not None and panel.id_name in more:
        more = join_by_id(more, panel.keys, panel.id_name, source)
    elif len(more) == 1:
        more = more.take([0] * len(series)).reset_index(drop=True)
    else:
        raise InputError(f"{source} has several series, but no id to match them to {panel.source}.")
    series = series.copy()
    for column in spec.static_conditions:
        if column.name in more and column.name != panel.id_name:
            series[column.name] = _either(column, series, more, panel.source, source)
    return series


def _either(column: Column, own: pd.DataFrame, more: pd.DataFrame, *sources: str) -> Any:
    """The table's own cells and, where they are blank or absent, those of the conditions."""
    first, second = (
        numbers_of([column], t, s)[:, 0] for t, s in zip((own, more), sources, strict=True)
    )
    numbers = np.where(np.isnan(first) | (column.has_blank_label & (first == 0)), second, first)
    numbers = np.where(np.isnan(numbers), first, numbers)
    return column.holding(numbers).cells(numbers)


def _with_covariates(
    spec: SeriesSpec, dense: pd.DataFrame, segments: Segments, panel: Panel, extra: Panel
) -> pd.DataFrame:
    """Take covariates that the table lacks from conditions with one row per step."""
    segment, steps = segments.locate(np.arange(segments.size))
    owner = np.zeros(len(panel.keys), np.int64)
    if panel.id_name is not None and extra.id_name is not None:
        owner = pd.Index(extra.keys[extra.id_name]).get_indexer(panel.keys[panel.id_name])
    rows = pd.MultiIndex.from_arrays([extra.series, extra.steps]).get_indexer(
        pd.MultiIndex.from_arrays([owner[segments.series[segment]], steps])
    )
    more = extra.frame.reindex(rows).reset_index(drop=True)
    for column in spec.covariates:
        if column.name in more:
            dense[column.name] = _either(column, dense, more, panel.source, extra.source)
    return dense


def _complete_covariates(
    spec: SeriesSpec, dense: pd.DataFrame, segments: Segments, horizon: int, source: str
) -> pd.DataFrame:
    """The covariates at every place. Inside a series, a blank takes the value before it."""
    require_columns(spec.covariates, dense, source)
    table = dense[[column.name for column in spec.covariates]]
    labelled = [column.name for column in spec.covariates if column.has_blank_label]
    blank = table.drop(columns=labelled).isna()
    if not blank.to_numpy().any():
        return table
    segment = segments.locate(np.arange(segments.size))[0]
    carried = table.groupby(segment).ffill().groupby(segment).bfill()
    ahead = np.arange(segments.size) >= segments.offsets[segment + 1] - horizon
    carried[labelled] = table[labelled]
    for name in blank:
        if (lacking := carried[name].isna() | (blank[name] & ahead)).any():
            time = spec.axis.times(segments.locate(np.array([lacking.argmax()]))[1])[0]
            raise InputError(
                f"{source}: the covariate {name!r} is not given for {time}. Add such rows with "
                "blank values, or give them in --conditions."
            )
    warnings.warn(
        f"A covariate is blank in {counted(int(blank.any(axis=1).sum()), 'row')} of {source}, "
        "and takes the value before it.",
        InputWarning,
        stacklevel=2,
    )
    return carried
