"""A real and a synthetic table, read onto the same columns, series numbers and time axis."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from tsgen_lightning import limits
from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.encoding.rules.rule import ENTRY_ERRORS
from tsgen_lightning.errors import InputError
from tsgen_lightning.evaluation.tables import Tables, are_named, tables_of
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import RawTable, counted, find_column
from tsgen_lightning.io.sources import Source
from tsgen_lightning.population.protection import CROWD
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.panel import SAMPLE, Panel, load_request, read_panel


@dataclass(frozen=True)
class Side:
    values: np.ndarray
    series: np.ndarray
    steps: np.ndarray
    owner: np.ndarray
    """For each series, the first real series with its id, or -1."""
    source: str


@dataclass(frozen=True)
class Pair:
    real: Side
    synthetic: Side
    like: Excerpt
    """No windows: only the columns and the axis."""
    ids: pd.Series | None
    """Of the real series, if both tables have ids."""
    timed: bool
    """Whether the synthetic rows have times on the real axis."""
    window: int | None
    notes: list[str]
    tables: Tables


def read_pair(
    real_source: Source,
    synthetic_source: Source,
    layout: Layout,
    values: list[str] | None,
    categorical: list[str],
    circular: dict[str, float],
    holdout: Source | None = None,
    protect: bool | None = None,
) -> Pair:
    samples = SAMPLE not in [*layout.time_columns, *(values or [])]
    real = read_panel(real_source, layout, columns=values, text=categorical, samples=samples)
    for name in categorical:
        find_column(name, [*real.frame], real.source)
    periods = {find_column(n, [*real.frame], real.source): float(p) for n, p in circular.items()}
    if wrong := [name for name, period in periods.items() if not period > 0]:
        raise InputError(f"circular gives {wrong[0]!r} a full turn that is not positive.")
    others = [synthetic_source] if holdout is None else [synthetic_source, holdout]
    panels = [real, *(read_beside(real, source, layout, samples) for source in others)]
    named = are_named(*panels[:2])
    return pair_of(panels, periods, named, not named if protect is None else protect)


def read_beside(real: Panel, source: Source, layout: Layout, samples: bool = True) -> Panel:
    """Another table with the real one's types, and on its time axis if it has times."""
    text = [*real.frame.select_dtypes("category")]
    # The other file may be laid out like the real one, but plain is tried first.
    other = replace(real.layout, time_format=None, decimal=None, series_per_row=False)
    raw, timed = load_request(source, other, real.axis, [*real.frame, SAMPLE])
    timed &= real.axis.dated
    axis = real.axis
    if real.axis.dated and not timed:
        other, axis = replace(other, time=None, timezone=None), TimeAxis()
    numeric = [name for name in real.frame if name not in text]

    def read(layout: Layout, cells: Source | RawTable = source) -> Panel:
        return read_panel(cells, layout, text=text, numeric=numeric, axis=axis, samples=samples)

    alike = replace(real.layout, time=other.time, timezone=other.timezone)
    try:
        synthetic = read(other, raw)
    except InputError:
        if not (layout.time_format or layout.decimal or layout.series_per_row):
            raise
        synthetic = read(alike)
    if layout.series_per_row and not synthetic.frame.columns.isin(real.frame.columns).any():
        synthetic = read(alike)
    return synthetic


def pair_of(
    panels: list[Panel],
    periods: dict[str, float],
    named: bool,
    protected: bool,
    conditions: Collection[str] = (),
) -> Pair:
    """Of the real table, the synthetic one and perhaps a held-out one. `conditions` are columns
    that at most describe a series."""
    real, synthetic = panels[:2]
    notes = [
        note if panel.source in note else f"{_name(panel)}: {note}"
        for panel in panels
        for note in panel.notes
    ]
    if protected and notes:  # they may quote cells
        notes = [f"Protection withholds {counted(len(notes), 'note')} on reading the tables."]
    timed = real.axis.dated and synthetic.axis.dated
    if real.axis.dated and not timed:
        notes.append("The synthetic table has no time column, so cycles are not compared.")
    if protected and len(real.keys) >= CROWD:
        real = _without_rare_columns(real, notes)
    given = [name for name in real.frame if _is_given(name, real, synthetic)]
    if 0 < len(given) < len(real.frame.columns.difference(list(conditions))):
        conditions = [*conditions, *given]
        notes.append(f"Not compared, as all series of both tables share it: {', '.join(given)}.")
    compared = replace(real, frame=real.frame.drop(columns=list(conditions), errors="ignore"))
    names, categories = _shared_columns(compared, synthetic, notes)
    # Ready-cut windows are only numbered, and equal numbers mean nothing.
    has_ids = real.id_name and synthetic.id_name and real.window is None
    ids = real.keys[real.id_name] if has_ids else None
    periods = {n: p for n, p in periods.items() if n in names and n not in categories}
    empty = np.zeros(0, np.int64)
    like = Excerpt(empty, names, empty, empty, real.axis, pd.DataFrame(), periods, categories)
    panels = [real, *panels[1:]]
    rows = [_rows(panel, like, ids, real.id_name is None) for panel in panels]
    values, namesakes = [side.values for side in rows], [side.owner for side in rows]
    tables = tables_of(panels, values, namesakes, like, named, protected)
    if tables.numbered:
        rows[1] = replace(rows[1], owner=tables.generated.owner)
    return Pair(rows[0], rows[1], like, ids, timed, real.window or synthetic.window, notes, tables)


def _is_given(name: str, real: Panel, synthetic: Panel) -> bool:
    """Whether the column is a real covariate of every series, such as the weather of a town."""
    if name not in synthetic.frame or len(real.keys) < 2 or real.axis != synthetic.axis:
        return False
    cells = real.frame[name]
    if not pd.api.types.is_numeric_dtype(cells) or 2 * len(pd.unique(real.steps)) > len(cells):
        return False
    by_step = cells.groupby(real.steps).first().astype(float)
    for panel in (real, synthetic):
        expected = by_step.reindex(panel.steps).to_numpy()
        own = panel.frame[name].to_numpy(float, na_value=np.nan)
        if (
            np.isclose(own, expected)[~np.isnan(own)].sum()
            <= (1 - ENTRY_ERRORS) * np.isfinite(own).sum()
        ):
            return False
    return bool(by_step.nunique() > 1)


def _without_rare_columns(real: Panel, notes: list[str]) -> Panel:
    """Even their names may be labels, in a table that names each row's variable."""
    counts = real.frame.notna().groupby(real.series).any().sum()
    if rare := [*counts.index[counts.between(1, CROWD - 1)]]:
        few = f"fewer than {CROWD} series have"
        notes.append(f"Not compared: {counted(len(rare), 'column')} that {few}.")
    return replace(real, frame=real.frame.drop(columns=rare))


def _name(panel: Panel) -> str:
    return Path(panel.source).name


def _shared_columns(
    real: Panel, synthetic: Panel, notes: list[str]
) -> tuple[list[str], dict[str, list[str]]]:
    shared = [name for name in real.frame if name in synthetic.frame]
    if not shared:
        has, other_has = (", ".join(map(repr, [*p.frame][:6])) or "none" for p in (real, synthetic))
        raise InputError(
            f"{real.source} and {synthetic.source} share no column of values: "
            f"the first has {has}, and the second {other_has}."
        )
    limits.check("The number of columns", len(shared), limits.COLUMNS, "List some as `values`.")
    left_out = {name: "only in the real table" for name in real.frame if name not in shared}
    categories = {}
    for name in shared:
        columns = [panel.frame[name] for panel in (real, synthetic)]
        blank = [column.isna().mean() for column in columns]
        if max(blank) == 1:
            left_out[name] = f"empty in {_name(real if blank[0] == 1 else synthetic)}"
        elif blank[1] > blank[0] + 0.05:
            notes.append(f"{name!r} is blank in {blank[1]:.0%} of the synthetic rows.")
        if name not in left_out and isinstance(columns[0].dtype, pd.CategoricalDtype):
            labels = columns[0].cat.categories.union(columns[1].cat.categories)
            if len(labels) > limits.CATEGORIES and not real.layout.events:
                left_out[name] = f"{len(labels):,} different labels"
            else:
                categories[name] = list(labels)
    reasons = ", ".join(f"{name!r} ({reason})" for name, reason in left_out.items())
    names = [name for name in shared if name not in left_out]
    if not names:
        raise InputError(f"{real.source} and {synthetic.source} cannot be compared: {reasons}.")
    if left_out:
        notes.append(f"Not compared: {reasons}.")
    return names, categories


def _rows(panel: Panel, like: Excerpt, ids: pd.Series | None, one_series: bool) -> Side:
    values = np.empty((len(panel.frame), len(like.names)))
    for at, name in enumerate(like.names):
        if name not in panel.frame:
            raise InputError(f"{panel.source} has no column {name!r}.")
        column = panel.frame[name]
        if name in like.categories:
            column = column.cat.set_categories(like.categories[name]).cat.codes.replace(-1, np.nan)
        values[:, at] = column.to_numpy(float, na_value=np.nan)
    if ids is None:
        owner = np.full(len(panel.keys), 0 if one_series else -1)
    else:
        first = ids.drop_duplicates()
        found = pd.Index(first).get_indexer(panel.keys[panel.id_name])
        owner = np.where(found < 0, -1, first.index.to_numpy()[found])
    return Side(values, panel.series.astype(np.int64), panel.steps, owner, _name(panel))
