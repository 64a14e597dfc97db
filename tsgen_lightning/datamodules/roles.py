"""What each column of the training table is for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tsgen_lightning import limits
from tsgen_lightning.encoding.conditions import (
    find_attributes,
    join_by_id,
    per_series,
    require_complete,
)
from tsgen_lightning.encoding.roster import FEWEST_ANONYMOUS
from tsgen_lightning.encoding.rules.rule import RULE_KINDS
from tsgen_lightning.encoding.shared import find_shared
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.errors import InputError
from tsgen_lightning.io.cells import as_labels
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import counted, find_column, match_column
from tsgen_lightning.io.reading import read_table
from tsgen_lightning.io.sources import Source
from tsgen_lightning.population.protection import CROWD
from tsgen_lightning.timeaxis.advice import time_in_numbers
from tsgen_lightning.timeaxis.holidays import with_holidays
from tsgen_lightning.timeaxis.panel import Panel, read_panel


@dataclass(frozen=True)
class ColumnOptions:
    """The options of `Table` that concern columns, spelled as the user typed them."""

    values: Sequence[str] | None
    static: Sequence[str]
    covariates: Sequence[str]
    categorical: Sequence[str]
    circular: Mapping[str, float]
    bounds: Mapping[str, Sequence[float | None]]
    order: Sequence[Sequence[str]]
    ignore_rules: Sequence[str]
    holidays: str | None
    position: Sequence[str] | None
    protect: bool | None
    share: bool
    """Whether it is read for a stand-in. Columns that all series share are then covariates, unless
    `values` lists them."""


_POSITION = (("longitude", "lon", "long", "lng"), ("latitude", "lat"))


def read_roles(
    source: Source,
    metadata: Source | None,
    layout: Layout,
    options: ColumnOptions,
    spec: SeriesSpec | None,
) -> Roles:
    """With a model's `spec`, the table goes on that model's time axis and must have its columns."""
    needed = [] if spec is None else spec.columns + spec.covariates + spec.stated
    conditions = [*options.static, *options.covariates]
    keys = [*layout.time_columns, *layout.id_columns]
    for name in [*(options.values or ()), *options.covariates]:
        if match_column(name, keys) is not None:
            raise InputError(f"Column {name!r} has two roles: it is the time or the id already.")
    panel = read_panel(
        source,
        layout,
        columns=None if options.values is None else [*options.values, *conditions],
        text=[*options.categorical, *(column.name for column in needed if column.is_text)],
        numeric=[column.name for column in needed if not (column.is_text or column.is_empty)],
        circular=options.circular,
        axis=None if spec is None else spec.axis,
    )
    holidays: list[int] = []
    if options.holidays is not None and spec is None:
        panel, holidays = with_holidays(panel, options.holidays)
    frame = panel.frame

    def found(names: Iterable[str], among: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(find_column(name, list(among), panel.source) for name in names))

    labelled = ["label"] if layout.series_per_row and "label" in frame else []
    static_names = found([*options.static, *labelled], [*panel.keys, *frame])
    covariates = found(options.covariates, frame)
    values = [name for name in frame if name not in static_names + covariates]
    if options.values is not None and panel.layout.value not in options.values:
        values = found(options.values, frame)
    taken = pd.Index([*values, *covariates, *static_names])
    if taken.has_duplicates:
        raise InputError(f"Column {taken[taken.duplicated()][0]!r} has two roles; give it one.")
    if not (values or layout.events):
        raise InputError(f"{panel.source} has no column left to generate.")
    limits.check("The number of columns", len(values), limits.COLUMNS, "Choose some with values.")

    if covariates and layout.events:
        raise InputError("The times of events are generated, so they can have no covariates.")
    for name in covariates:
        if frame[name].isna().all():
            raise InputError(f"{panel.source}: the covariate {name!r} is empty. Leave it out.")
    static = per_series(panel, static_names)
    if metadata is not None:
        static = pd.concat([static, _metadata(metadata, layout, panel, options, taken)], axis=1)
    for name in (categorical := found(options.categorical, [*panel.keys, *frame, *static])):
        if name in static:
            static[name] = as_labels(static[name])
    for column in needed:
        find_column(column.name, [*frame, *static], panel.source)

    def numeric(name: str, among: list[str]) -> str:
        name = find_column(name, [*values, *covariates, *static], panel.source)
        if name not in among:
            raise InputError(f"Column {name!r} is a condition: it has no bounds or order.")
        if isinstance((static if name in static else frame)[name].dtype, pd.CategoricalDtype):
            raise InputError(f"Column {name!r} is a category: it has no bounds, order or period.")
        return name

    circular = {numeric(n, [*values, *covariates, *static]): p for n, p in options.circular.items()}
    for name, period in circular.items():
        if not period > 0:
            raise InputError(f"circular gives {name!r} the period {period}; it must be positive.")
    bounds = {numeric(name, values): _interval(name, pair) for name, pair in options.bounds.items()}
    if any(isinstance(chain, str) for chain in options.order):
        raise InputError("order is a list of lists, such as [[Low, Open, High]].")
    order = [[numeric(name, values) for name in chain] for chain in options.order]
    ignored = [_rule_name(word, [*values, *static], panel.source) for word in options.ignore_rules]
    declared = circular, bounds, order, categorical, holidays
    position = _position(options.position, static, panel.source)
    require_complete(static[position], panel.keys, panel.source)
    by_id = any(name in static for name in panel.keys)
    named = by_id or bool(position) or len(panel.keys) < FEWEST_ANONYMOUS
    shared = [column.name for column in spec.covariates if column.name in values] if spec else []
    if spec is None:
        protected = _is_protected(options.protect, named, by_id, len(panel.keys))
        tied = {*bounds, *(name for chain in order for name in chain)}
        attributes = [name for name in find_attributes(panel, values) if name not in tied]
        attributes *= layout.events or len(attributes) < len(values)
        if options.share and options.values is None:
            _refuse_drawn_dates(panel, [name for name in values if name not in attributes])
            shared = find_shared(panel, [name for name in values if name not in tied])
            shared *= len(shared + attributes) < len(values)
        if shared:
            panel.notes.append(
                f"All series share {', '.join(shared)}, so the stand-in has the real values. To "
                "have them drawn for each series, list the columns in values."
            )
    else:
        protected, attributes = spec.protected, spec.attributes
    static = static.join(per_series(panel, [name for name in attributes if name not in static]))
    values = [name for name in values if name not in attributes + shared]
    covariates += shared
    kinds = attributes, named and not protected, protected
    return Roles(panel, values, covariates, static, *declared, position, ignored, *kinds)


def _refuse_drawn_dates(panel: Panel, values: list[str]) -> None:
    """As values, they would give a stand-in a 30th of February, and years that go back."""
    if not (panel.layout.time or panel.axis.dated) and (
        parts := time_in_numbers(panel.frame[values])
    ):
        option = f"[{','.join(parts)}]" if parts[1:] else parts[0]
        raise InputError(
            f"{panel.source} has its time in {', '.join(parts)}. Name it as `time` "
            f"(--data.time {option!r}), or list in `values` the columns to draw."
        )


def _is_protected(wanted: bool | None, named: bool, by_id: bool, count: int) -> bool:
    if wanted and by_id:
        raise InputError("protect hides every id, so the id cannot be a static condition.")
    if wanted and count < 2 * CROWD:
        raise InputError(f"protect needs {2 * CROWD} series to hide among; the table has {count}.")
    return not named if wanted is None else wanted


def usual_position(table: pd.DataFrame) -> list[str]:
    """Longitude and latitude, if it has both under their usual names."""
    numeric = list(table.select_dtypes("number"))
    usual = ([match_column(name, numeric) for name in names] for names in _POSITION)
    found = [next(filter(None, names), "") for names in usual]
    return found if all(found) else []


def _position(given: Sequence[str] | None, static: pd.DataFrame, source: str) -> list[str]:
    numeric = list(static.select_dtypes("number"))
    if given is None:
        return usual_position(static)
    if len(given) not in (0, 2):
        raise InputError("position is [longitude, latitude]: two numeric static conditions.")
    return [
        find_column(name, numeric, f"The numeric static conditions of {source}") for name in given
    ]


def _rule_name(word: str, values: list[str], source: str) -> str:
    kind, colon, name = str(word).partition(":")
    if colon and kind.strip().lower() in RULE_KINDS:
        return f"{kind.strip().lower()}:{find_column(name, values, source)}"
    if (found := match_column(word, ["all", *RULE_KINDS]) or match_column(word, values)) is None:
        kinds = ", ".join(RULE_KINDS)
        raise InputError(
            f"ignore_rules has {word!r}. Give a column, one of {kinds}, kind:column, or all."
        )
    return found


def is_read_as(roles: Roles, spec: SeriesSpec) -> bool:
    """Whether reading the table again, for `spec`, would change nothing."""
    types = {**roles.panel.frame.dtypes, **roles.static.dtypes}
    alike = (roles.attributes, roles.protected) == (spec.attributes, spec.protected)
    return (
        alike
        and roles.covariates == [column.name for column in spec.covariates]
        and roles.panel.axis == spec.axis
        and all(
            column.name in types
            and (column.is_empty or (types[column.name] == "category") == column.is_text)
            for column in spec.columns + spec.covariates + spec.stated
        )
    )


def _metadata(
    source: Source, layout: Layout, panel: Panel, options: ColumnOptions, taken: pd.Index
) -> pd.DataFrame:
    if panel.id_name is None:
        raise InputError("metadata is matched to series by their id: name it with --data.id.")
    name = "the metadata" if isinstance(source, pd.DataFrame) else str(source)
    text = [*panel.keys, *options.categorical]
    own = Layout(id=panel.layout.id, missing=layout.missing, decimal=layout.decimal)
    table = read_table(source, own, text=text, notes=panel.notes)
    keys = [key for key in panel.keys if key in table] or [panel.id_name]
    table = table.drop(columns=keys[:-1] if panel.id_name in keys else [])
    if unused := max(0, len(table) - panel.keys[keys[-1]].nunique()):
        panel.notes.append(
            f"Left out {counted(unused, 'row')} of {name}, repeated or without data."
        )
    table = join_by_id(table, panel.keys, keys[-1], name)
    for column in table.columns[table.isna().all()]:
        panel.notes.append(f"Dropped the empty column {column!r} of {name}.")
        del table[column]
    for column in taken.intersection(table.columns):
        raise InputError(f"{name} and {panel.source} both have a column {column!r}; rename one.")
    return table


def _interval(name: str, pair: Sequence[float | None]) -> tuple[float, float]:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise InputError(f"bounds of {name!r} must be [low, high], with null for no bound.")
    low, high = -np.inf if pair[0] is None else pair[0], np.inf if pair[1] is None else pair[1]
    if not low <= high:
        raise InputError(f"bounds of {name!r} are {list(pair)}: the low one is above the high one.")
    return float(low), float(high)
