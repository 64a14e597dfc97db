"""Reads `--targets`: the means and sums that the output must have over periods."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.conditions import without_total
from tsgen_lightning.encoding.rules.formulas import Derivation
from tsgen_lightning.encoding.rules.rule import Recoding
from tsgen_lightning.encoding.rules.sums import Sum
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.errors import InputError
from tsgen_lightning.generation.conditions import report
from tsgen_lightning.generation.request import Request
from tsgen_lightning.io.raw import counted, places_among
from tsgen_lightning.io.reading import read_table, spellings
from tsgen_lightning.io.sources import Source, load_raw
from tsgen_lightning.timeaxis import dates
from tsgen_lightning.timeaxis.axis import TimeAxis

KINDS = ("mean", "sum")
_ENDS = ["start", "end"]
_COARSE = re.compile(r"\d{4}(-\d\d?|[ -]?q\d)?", re.IGNORECASE)


@dataclass(frozen=True)
class Targets:
    """Each array but `values` has an entry for each pair of a row of the file and a segment."""

    source: str
    row: np.ndarray
    segment: np.ndarray
    begin: np.ndarray
    end: np.ndarray
    """Positions in the segment: the period's first, and the one after its last."""
    values: dict[tuple[int, str], np.ndarray]
    """By column and kind, for each row of the file; NaN where it is free."""


def read_targets(spec: SeriesSpec, request: Request, source: Source) -> Targets:
    headers = {
        f"{name}_{kind}": (place, kind) for place, name in enumerate(spec.names) for kind in KINDS
    }
    text, notes = [*_ENDS, *filter(None, [request.id_name])], list[str]()
    layout = replace(spec.layout, series_per_row=False, variable=None)
    raw = load_raw(source, layout, spellings(layout, text, [*headers]), training=False)
    where = "The targets" if isinstance(source, pd.DataFrame) else raw.source
    table = read_table(raw, layout, text=text, numeric=[*headers], request=True, notes=notes)
    table = without_total(table, request.id_name or "start", where, notes)
    report(notes)
    for name in table:
        if name not in headers and name.casefold().endswith(tuple(f"_{kind}" for kind in KINDS)):
            raise InputError(
                f"{where}: {name!r} names no column. The model has {', '.join(spec.names)}."
            )
    values = {
        key: table[n].to_numpy(float, na_value=np.nan) for n, key in headers.items() if n in table
    }
    if not values or not set(_ENDS) <= set(table):
        raise InputError(
            f"{where} needs the columns start and end, and one such as {next(iter(headers))}."
        )
    values = {key: cells for key, cells in values.items() if not np.isnan(cells).all()}
    _check_columns(spec, [spec.columns[place] for place, _ in values], where)
    for name in _ENDS:
        if table[name].hasnans:
            raise InputError(
                f"{where}: {name!r} is blank in row {table[name].isna().argmax() + 1}."
            )
    typed = pa.types.is_timestamp(raw.columns["end"].type)
    first, last = _steps(spec.axis, table, typed, where)
    if (empty := last < first).any():
        raise InputError(
            f"{where}: the period in row {empty.argmax() + 1} ends before its first step."
        )
    row, segment, begin, end = _matched(request, table, first, last + 1, where)
    return Targets(where, row, segment, begin, end, values)


def _check_columns(spec: SeriesSpec, columns: list[Column], where: str) -> None:
    recoded, names = [rule.column for rule in spec.rules_of(Recoding)], {c.name for c in columns}
    for column in columns:
        if not column.is_numeric or column.stamps or column.name in recoded:
            kind = "a counter or a time" if column.name in recoded else column.codec.describe()
            raise InputError(f"{where}: {column.name!r} cannot have a target; it is {kind}.")
    for rule in [*spec.rules_of(Sum), *spec.rules_of(Derivation)]:
        if names >= set(rule.names) & set(spec.names) and rule.column in spec.names:
            raise InputError(
                f"{where}: {rule.describe()}, so one of these columns follows from the others. "
                "Leave out its targets."
            )


def _steps(axis: TimeAxis, table: pd.DataFrame, typed: bool, where: str) -> np.ndarray:
    """(2, row): each period's first and last step. All dates share one order of day and month, and
    an end that is `typed` as a timestamp is a whole day if all are at midnight."""
    codes, texts = pd.factorize(pd.concat([table[name].astype(str) for name in _ENDS]))
    codes, steps = codes.reshape(2, -1), np.zeros((2, len(texts)), np.int64)
    exact = np.array([axis.dated and not _COARSE.fullmatch(text.strip()) for text in texts])
    try:
        for place in np.flatnonzero(~exact):
            steps[:, place] = [axis.step_at(texts[place], end=end) for end in (False, True)]
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if exact.any():
        reading, *others = dates.read_dates(pa.array(texts[exact], pa.string()))
        if others or not reading.valid.all():
            text = texts[exact][reading.valid.argmin()]
            problem = (
                "could have the day or the month first" if reading.valid.all() else "is no date"
            )
            raise InputError(f"{where}: {text!r} {problem}. Write it as 2030-01-31.")
        local = (reading.offset == dates.NO_OFFSET) | (axis.zone is None)
        midnight = reading.wall % dates.DAY == 0
        ends = np.isin(np.flatnonzero(exact), codes[1])
        whole = midnight[ends].all() if typed else ~texts[exact].str.contains(r":|\dT\d")
        for side, wall in enumerate((reading.wall, reading.wall + dates.DAY * (whole & midnight))):
            instants = np.where(
                local, dates.to_instants(wall, axis.zone), wall - reading.offset * ~local
            )
            inclusive = side and ~(whole & midnight)
            steps[side, exact] = axis.floor(instants - 1 + inclusive) + 1 - side
    return np.take_along_axis(steps, codes, 1)


def _matched(
    request: Request, table: pd.DataFrame, first: np.ndarray, stop: np.ndarray, where: str
) -> tuple[np.ndarray, ...]:
    """Rows, segments and positions. A row without an id is for every series."""
    segments = request.segments
    rows, places = (
        pd.DataFrame({"row": range(len(table))}),
        pd.DataFrame({"segment": range(len(segments))}),
    )
    if request.id_name in table:
        ids = request.series[request.id_name].astype(str).tolist()
        rows["series"] = places_among(table[request.id_name].astype(str), ids)
        places["series"] = segments.series
        pairs = rows.merge(places)
    else:
        pairs = rows.merge(places, "cross")
    row, segment = pairs["row"].to_numpy(), pairs["segment"].to_numpy()
    begin, end = (steps[row] - segments.first[segment] for steps in (first, stop))
    touching = (end > 0) & (begin < segments.lengths[segment])
    if (partly := touching & ((begin < 0) | (end > segments.lengths[segment]))).any():
        cells = table.iloc[row[partly.argmax()]]
        raise InputError(
            f"{where}: the period from {cells['start']} to {cells['end']} lies only partly in the "
            "output. Ask for all of it, or leave that row out."
        )
    if not touching.any():
        raise InputError(f"{where}: no row is for a series and a period of the output.")
    if unused := len(table) - len(np.unique(row[touching])):
        report([f"{where}: left out {counted(unused, 'row')} for other series or periods."])
    order = np.flatnonzero(touching)[segment[touching].argsort(kind="stable")]
    return row[order], segment[order], begin[order], end[order]
