"""Fit what a spec says of the table's series: their period, lives, attributes and blanks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.column import encode, numbers_of, usable_numbers, width
from tsgen_lightning.encoding.features import modelled
from tsgen_lightning.encoding.rules.counters import Counter
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.population.blanks import MOST_TERMS, Blanks, Setting, fit_blanks
from tsgen_lightning.population.census import Census, fresh_ids
from tsgen_lightning.population.cohort import Cohort, Members, fit_cohort
from tsgen_lightning.population.history import LONG_LOG, forgets
from tsgen_lightning.population.marginal import Marginal, fit_marginal, of_labels
from tsgen_lightning.population.protection import CROWD
from tsgen_lightning.population.rhythm import Rhythm, fit_rhythm
from tsgen_lightning.population.seasons import fit_seasons
from tsgen_lightning.timeaxis.segments import Segments

SPARSE, _SCATTERED = 0.4, 0.1
"""A table is drawn cell by cell if this share of its cells is blank, and this share of the others
begins a run of readings. Windows would then be mostly imputed."""
_CELLS, _BINS = 2**23, 64


def period_of(roles: Roles, trained: np.ndarray) -> tuple[int, int]:
    """The first and the last step of the `trained` series or, if protected, of a crowd of them."""
    first, last = np.sort(roles.lives[trained], 0).T
    crowd = min(CROWD if roles.protected else 1, len(first))
    return int(first[crowd - 1]), int(max(last[-crowd], first[crowd - 1]))


def reading_numbers(spec: SeriesSpec, given: Roles, seen: Roles, rows: np.ndarray) -> np.ndarray:
    """(row, column) as the model sees them. Unlike in `seen`, no extreme has become a blank."""
    panel = given.panel
    frame = {c.name: (seen if c.labels else given).panel.frame[c.name] for c in spec.columns}
    frame = pd.DataFrame(frame, panel.frame.index).take(rows)
    numbers = usable_numbers(spec.columns, frame, panel.source)
    values = modelled(spec, numbers, panel.steps[rows], panel.series[rows])
    for rule in spec.rules_of(Counter):  # from one reading to the next, however far apart
        own = np.flatnonzero(~np.isnan(numbers[:, place := spec.names.index(rule.column)]))
        where = spec.axis, panel.steps[rows[own]], panel.series[rows[own]]
        values[own, place] = replace(rule, events=True).modelled(numbers[own, place], *where)
    usual = np.array([column.mean for column in spec.columns])
    return np.where(np.isnan(values) & ~np.isnan(numbers), usual, values)


def fit_census(spec: SeriesSpec, given: Roles, seen: Roles, training: np.ndarray) -> Census:
    """`seen` is the `given` table without its traces."""
    panel = given.panel
    trained = given.series_in(training)
    rows = np.flatnonzero(trained[panel.series])
    ids = panel.keys[panel.id_name] if panel.id_name else pd.Series(dtype="str")
    parts = [panel.keys[part] for part in spec.layout.id_columns if part in panel.keys]
    ids = pd.concat(parts) if len(parts) > 1 else ids
    cohort = _cohort(spec, given, seen, trained)
    usual = float(np.median(np.bincount(panel.series)[trained]))
    census = Census(cohort, fresh_ids(ids.astype("str")), usual, None, [])
    some = _some_series(given, rows, len(spec.columns) + min(spec.shape.static, MOST_TERMS) + 16)
    if spec.layout.events or _is_sparse(spec, given, some):
        series, numbers = panel.series[rows], reading_numbers(spec, given, seen, rows)
        readings = _readings(spec, numbers, series, panel.steps[rows])
        long = spec.layout.events and usual >= LONG_LOG
        forks = long and forgets(readings[:-1], numbers, series)
        return replace(census, readings=readings, forks=forks)
    return replace(census, blanks=_blanks(spec, given, seen, some))


def _cohort(spec: SeriesSpec, given: Roles, seen: Roles, trained: np.ndarray) -> Cohort:
    panel, rhythm = given.panel, Rhythm([])
    if spec.layout.events:
        rows = trained[panel.series]
        rhythm = fit_rhythm(spec.axis, panel.steps[rows], panel.series[rows], spec.protected)
    cells = {c.name: (seen if c.labels else given).static[c.name] for c in spec.static}
    static = numbers_of(spec.static, pd.DataFrame(cells, given.static.index), panel.source)
    regular = spec.axis.dated and spec.axis.kind != "month" and not spec.axis.weekdays
    period, starts = period_of(given, trained), given.lives[trained, 0]
    # The rhythm of events has their days and weeks already.
    starts = rhythm.middle(starts[starts > period[0]])
    paces = {c.name: spec.axis.seconds or 0.0 for c in spec.static if c.stamps and regular}
    paces |= {rule.start: rule.rate for rule in spec.rules_of(Counter)} | {spec.entry: 1.0}
    return fit_cohort(
        Members.of(given.lives.T, static).take(trained),
        period,
        rhythm,
        fit_seasons(spec.axis, starts, yearly=bool(rhythm.shares)),
        [len(column.labels or ()) for column in spec.static],
        [paces.get(column.name, 0.0) for column in spec.static],
        spec.protected,
    )


def _some_series(roles: Roles, rows: np.ndarray, width: int) -> np.ndarray:
    """The beginnings of enough series to fill _CELLS, absent rows included."""
    series, lives, most = roles.panel.series[rows], roles.lives, _CELLS // width
    present = np.unique(series)
    spans = np.diff(lives[present])[:, 0] + 1
    reach = max(most // len(present), 1000)
    share = most / np.minimum(spans, reach).sum()
    kept = np.searchsorted(present, series) * (5**0.5 - 1) / 2 % 1 < share
    return rows[kept & (roles.panel.steps[rows] - lives[series, 0] < reach)]


def _is_sparse(spec: SeriesSpec, roles: Roles, rows: np.ndarray) -> bool:
    if roles.named or spec.covariates or spec.statistics:
        return False
    panel, names = roles.panel, [c.name for c in spec.columns if c.codec.width]
    segments, places = Segments.covering(panel.series[rows], panel.steps[rows], np.inf)
    filled = np.zeros((segments.size, len(names)), bool)
    filled[places] = panel.frame[names].take(rows).notna()
    filled[places] |= np.array([c.has_blank_label for c in spec.columns if c.codec.width])
    runs = (filled[1:] & ~filled[:-1]).sum()
    return bool(filled.mean() < 1 - SPARSE and runs > _SCATTERED * filled.sum())


def _readings(
    spec: SeriesSpec, numbers: np.ndarray, series: np.ndarray, steps: np.ndarray
) -> list[Marginal]:
    waits = np.where(np.diff(series) == 0, np.diff(steps), np.nan)
    return [
        of_labels(len(c.labels)) if c.labels else fit_marginal(own, series, _BINS, spec.protected)
        for c, own in zip(spec.columns, numbers.T, strict=True)
    ] + [fit_marginal(waits, series[1:], _BINS, spec.protected)]


def _blanks(spec: SeriesSpec, given: Roles, seen: Roles, rows: np.ndarray) -> Blanks | None:
    panel = seen.panel
    segments, places = Segments.covering(panel.series[rows], panel.steps[rows], np.inf)
    blank = np.zeros((segments.size, 1 + len(spec.columns)), bool)
    blank[:, 0] = True
    blank[places] = np.c_[
        np.zeros(len(rows), bool), given.panel.frame[spec.names].take(rows).isna()
    ]
    blank[:, 1:] &= ~np.array([column.has_blank_label for column in spec.columns])
    if not blank.any():
        return None
    segment, steps = segments.locate(np.arange(segments.size))
    frame, series = panel.frame.take(rows), segments.series[segment]
    numbers, covariates = (
        segments.spread(usable_numbers(columns, frame, panel.source), places)
        for columns in (spec.columns, spec.covariates)
    )
    static = np.nan_to_num(encode(spec.static, numbers_of(spec.static, seen.static, panel.source)))
    covariates = segments.interpolate(encode(spec.covariates, covariates))
    if spec.life is not None:
        covariates = np.c_[covariates, spec.life.conditions(steps, given.lives[series])]
    begins = np.diff(segment, prepend=-1) != 0
    setting = setting_of(
        spec, numbers, begins, steps, static, series, spec.timeline(steps, covariates)
    )
    return fit_blanks(blank, setting, steps, CROWD if spec.protected else 1)


def setting_of(
    spec: SeriesSpec,
    numbers: np.ndarray,
    begins: np.ndarray,
    steps: np.ndarray,
    static: np.ndarray,
    series: np.ndarray,
    timeline: np.ndarray,
) -> Setting:
    """What the gaps in some rows may depend on. `static` has a row for each series. Blank cells
    are interpolated: drawn rows have none, so no chance may be learned from them."""
    features = encode(spec.columns, modelled(spec, numbers, steps, path := begins.cumsum()))
    paths, lengths = np.unique(path, return_counts=True)
    Segments.of_lengths(paths, paths, lengths).interpolate(features)
    owner = np.arange(len(spec.columns)).repeat([c.codec.width for c in spec.columns]) + 1
    static = static[:, : width(spec.static)]
    static, features = (x[:, : MOST_TERMS * (x.shape[1] <= MOST_TERMS)] for x in (static, features))
    timeline = timeline[:, : spec.shape.dynamic]
    return Setting(begins, static[series], timeline, features, owner[: features.shape[1]])
