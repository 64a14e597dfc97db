"""The user's conditions: read, checked against the model, and encoded."""

import warnings

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.column import Column, encode, numbers_of
from tsgen_lightning.encoding.conditions import per_series, require_complete, without_total
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.summaries import check_targets
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.io.keys import SERIES
from tsgen_lightning.io.raw import RawTable, free_name, match_column
from tsgen_lightning.io.reading import read_table
from tsgen_lightning.io.sources import Source
from tsgen_lightning.population.protection import CROWD
from tsgen_lightning.timeaxis.panel import Panel, load_request, read_panel


def load_conditions(spec: SeriesSpec, source: Source | None) -> tuple[RawTable | None, bool]:
    """The file is read once, here. Also says whether it has one row per step."""
    if source is None:
        return None, False
    names = [column.name for column in spec.static_conditions + spec.covariates]
    return load_request(source, spec.layout, spec.axis, [*names, id_name_of(spec)])


def id_name_of(spec: SeriesSpec) -> str:
    taken = [column.name for column in spec.static_conditions + spec.columns]
    return spec.id_name or free_name(SERIES, taken)


def name_of(source: Source | None) -> str:
    return "The conditions" if source is None or isinstance(source, pd.DataFrame) else str(source)


def report(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, InputWarning, stacklevel=3)


def read_rows(spec: SeriesSpec, source: Source | RawTable, values: bool = False) -> Panel:
    """A table with one row per step. Its value columns are checked only if `values`."""
    text, numeric = _by_type(spec.static_conditions + spec.covariates + spec.columns * values)
    panel = read_panel(
        source,
        spec.layout,
        text=text,
        numeric=numeric,
        axis=spec.axis,
        circular=spec.periods,
        request=True,
    )
    report(panel.notes)
    return panel


def read_series(
    spec: SeriesSpec, conditions: RawTable | None, new: bool = False
) -> tuple[pd.DataFrame, str | None]:
    """A table with one row per series: its id and static conditions, and the id's name."""
    if conditions is None:
        return pd.DataFrame(index=range(1)), None
    source, notes, id_name = conditions.source, list[str](), id_name_of(spec)
    wanted = [column.name for column in spec.static_conditions]
    text, numeric = _by_type(spec.static_conditions)
    table = read_table(
        conditions, spec.layout, text=[*text, id_name], numeric=numeric, request=True, notes=notes
    )
    table = without_total(table, id_name, source, notes)
    report(notes)
    if new and id_name not in wanted:
        table = table.drop(columns=id_name, errors="ignore")
    parts = spec.layout.id_columns if id_name in table else []
    if id_name not in table and id_name not in wanted and len(table) > 1:
        table[id_name] = np.arange(len(table))
    table = table[[name for name in dict.fromkeys([*parts, id_name, *wanted]) if name in table]]
    if id_name not in table:
        return table, None
    ids = table[id_name]
    if ids.isna().any():
        raise InputError(f"{source}: {id_name!r} is blank in row {ids.isna().argmax() + 1}.")
    if ids.duplicated().any():
        raise InputError(
            f"{source}: {id_name} {ids[ids.duplicated()].iloc[0]!r} has several rows. "
            f"Give one row per series, or add the time column {spec.axis.name!r}."
        )
    return table, id_name


def as_written(spec: SeriesSpec, table: pd.DataFrame, given: Source | None) -> pd.DataFrame:
    """Checked conditions with the types of the training data. Ids that a DataFrame `given` holds
    as integers are integers again, so that the output can be joined to it."""
    table = table.copy()
    for column in spec.static + spec.covariates:
        if column.name in table and column.name not in spec.layout.id_columns:
            table[column.name] = column.respelled(table[column.name], name_of(given))
    if isinstance(given, pd.DataFrame):
        for name in table.columns.intersection(spec.layout.id_columns):
            header = match_column(name, list(given))
            if header is not None and pd.api.types.is_integer_dtype(given[header]):
                table[name] = table[name].astype(str).astype(np.int64)
    return table


def series_of(spec: SeriesSpec, panel: Panel) -> pd.DataFrame:
    """The ids of a table's series, and the static conditions that it holds."""
    names = [c.name for c in spec.static_conditions if c.name in panel.frame]
    return pd.concat([panel.keys.astype("category"), per_series(panel, names)], axis=1)


def encode_static(
    spec: SeriesSpec, series: pd.DataFrame, source: str, new: bool = False
) -> np.ndarray:
    """What is left open, and will be drawn, is 0."""
    columns = spec.static_conditions
    needed = [c for c in spec.stated if not (spec.census and (new or c.name in spec.attributes))]
    require_columns(needed + spec.summaries, series, source)
    ids = series[[name for name in series if name == spec.id_name]]
    whole = [column.name for column in needed if not _may_be_blank(spec, column)]
    require_complete(series[whole], ids, source)
    _refuse_protected(spec, series, source)
    for name in (spec.names[place] for place in spec.summarised):
        targets = {
            s: series[f"{name}_{s}"].to_numpy(float, na_value=np.nan) for s in spec.statistics
        }
        check_targets(name, targets, source)
    return np.nan_to_num(encode_conditions(columns, series, source))


def _may_be_blank(spec: SeriesSpec, column: Column) -> bool:
    return spec.census is not None and (
        column.has_blank_label or spec.census.cohort.has_blanks(spec.static.index(column))
    )


def _refuse_protected(spec: SeriesSpec, series: pd.DataFrame, source: str) -> None:
    """The model cannot tell a label that it hides from one that no series had."""
    for column in spec.static if spec.protected else ():
        if (
            column.name in series
            and (column.labels or series[column.name].dtype == "category")
            and not column.stamps
        ):
            known = {label.casefold() for label in column.labels or ()}
            for label in map(str, series[column.name].dropna().unique()):
                if label.casefold() not in known:
                    raise InputError(
                        f"{source}: column {column.name!r} has the unknown category {label!r}. "
                        f"A label of fewer than {CROWD} series is protected; "
                        "to keep such labels, fit with --data.protect false."
                    )


def encode_conditions(columns: list[Column], table: pd.DataFrame, source: str) -> np.ndarray:
    numbers = numbers_of(columns, table, source)
    for column, cells in zip(columns, numbers.T, strict=True):
        column.warn_if_far(cells)
    return encode(columns, numbers)


def require_columns(columns: list[Column], table: pd.DataFrame, source: str) -> None:
    if absent := [repr(column.name) for column in columns if column.name not in table]:
        listed = ", ".join(absent[:12]) + (", ..." if len(absent) > 12 else "")
        raise InputError(
            f"{source}: the model needs the conditions {listed}. Give them in --conditions."
        )


def _by_type(columns: list[Column]) -> tuple[list[str], list[str]]:
    """The names of the categories, and of the numbers."""
    return [c.name for c in columns if c.is_text], [c.name for c in columns if not c.is_text]
