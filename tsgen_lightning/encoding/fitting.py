"""Fit a `SeriesSpec` to the training rows."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from tsgen_lightning import limits
from tsgen_lightning.encoding.anchor_fitting import with_anchors
from tsgen_lightning.encoding.census_fitting import fit_census, period_of
from tsgen_lightning.encoding.codecs import Fixed
from tsgen_lightning.encoding.column import (
    Column,
    duplicates,
    encode,
    numbers_of,
    usable_numbers,
    width,
)
from tsgen_lightning.encoding.column_fitting import ColumnFitter
from tsgen_lightning.encoding.constraints import check_constraints
from tsgen_lightning.encoding.episodes import fit_episodes
from tsgen_lightning.encoding.extremes import encode_covariates
from tsgen_lightning.encoding.features import with_changes
from tsgen_lightning.encoding.further_features import with_further_features
from tsgen_lightning.encoding.hiding import without_traces
from tsgen_lightning.encoding.inference import infer_column
from tsgen_lightning.encoding.level_fitting import fit_levels
from tsgen_lightning.encoding.life_fitting import with_life
from tsgen_lightning.encoding.roster import fit_roster
from tsgen_lightning.encoding.rule_fitting import fit_rules, with_walk
from tsgen_lightning.encoding.rules.balances import Balance
from tsgen_lightning.encoding.rules.formulas import Derivation
from tsgen_lightning.encoding.rules.holds import Hold
from tsgen_lightning.encoding.sites import WINDOWS_PER_SITE
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.starts import entry_name, with_start, with_starts
from tsgen_lightning.encoding.summaries import choose_statistics, measure
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.errors import InputError
from tsgen_lightning.io.raw import counted
from tsgen_lightning.timeaxis.calendar import WIDTHS, choose_calendar, choose_harmonics
from tsgen_lightning.timeaxis.segments import Segments

_SAMPLE_CELLS = 5_000_000
_MOST_SITES = 500


def fit_spec(
    given: Roles,
    training: np.ndarray,
    searched: np.ndarray,
    window: int,
    calendar: list[str] | None,
    trend: bool,
    statistics: list[str],
) -> tuple[SeriesSpec, list[str]]:
    """The spec for the rows where `training` is true, and notes on what was set aside.
    Rare extremes, which the network never sees, are taken from the `searched` rows."""
    roles = without_traces(given, training, [])
    panel, statistics = roles.panel, choose_statistics(statistics)
    rows = _sample(np.flatnonzero(training), max(len(roles.values), 1), window)
    cycles = choose_calendar(calendar, panel.axis, panel.steps)
    allowed = list(WIDTHS) if calendar is None else cycles
    # Statistics are conditions on the values themselves, extremes and all.
    for plain in (bool(statistics), True):
        fitter = ColumnFitter(roles, training, searched, rows, window, allowed, plain)
        columns = _mark_duplicates(
            roles, [fitter.value(panel.frame[name]) for name in roles.values]
        )
        if width(columns) or panel.layout.events:
            break
    else:
        raise InputError(f"{panel.source}: every column is constant or empty in the training rows.")
    check_constraints(columns, roles.order)
    _check_order(roles, fitter.notes)
    trained = roles.series_in(training)
    first, last = period_of(roles, trained)
    copies = {columns[copy].name for copy, _ in duplicates(columns)}
    rules = [with_start(r, given, trained, columns) for r in fitter.rules if r.column not in copies]
    given = with_starts(given, rules, entry := entry_name(given, trained))
    if given.static.shape != roles.static.shape:
        roles = without_traces(given, training, [])
    spec = SeriesSpec(
        window=window,
        overlap=window // 2,
        axis=panel.axis,
        layout=panel.layout,
        id_name=panel.id_name,
        first_step=first if roles.protected else int(panel.steps.min()),
        last_step=min(last, int(panel.steps[training].max())),
        rows=int(training.sum()),
        columns=columns,
        static=[fitter.static(cells, trained) for _, cells in roles.static.items()],
        covariates=[fitter.covariate(panel.frame[name]) for name in roles.covariates],
        calendar=cycles,
        extra_harmonics=choose_harmonics(panel.axis, cycles, panel.steps),
        trend=trend,
        order=roles.order,
        statistics=statistics,
        summaries=[],
        mean=None,
        groups=[],
        unit_root=[],
        window_change=[],
        sites=[],
        long_records=False,
        holidays=roles.holidays,
        rules=rules,
        attributes=roles.attributes,
        entry=entry,
        protected=roles.protected,
        trained_on_ends=True,
    )
    cells = window**2 * spec.shape.features
    limits.check("Window² times columns", cells, limits.COVARIANCE_CELLS, "Shorten the window.")
    extremes = {name: cells for name, cells in fitter.extremes.items() if name not in copies}
    static = numbers_of(spec.static, roles.static, panel.source)
    labels = static[:, [bool(column.labels) for column in spec.static]]
    found = rules + fit_rules(spec, given, roles, rows)
    computed = {rule.column for rule in found if isinstance(rule, Derivation | Balance)}
    found = [rule for rule in found if not (isinstance(rule, Hold) and rule.column in computed)]
    spec = replace(
        spec,
        rules=found,
        episodes=fit_episodes(extremes, panel, searched, labels, roles.protected),
        roster=fit_roster(roles, static, trained),
    )
    spec = with_walk(spec, roles, rows)
    spec = _with_levels(spec, roles, rows, trained, static, fitter.modelled, calendar is None)
    return replace(spec, census=fit_census(spec, given, roles, training)), fitter.notes


def _with_levels(
    spec: SeriesSpec,
    roles: Roles,
    rows: np.ndarray,
    trained: np.ndarray,
    static: np.ndarray,
    cells: list[np.ndarray],
    choose_cycles: bool,
) -> SeriesSpec:
    """From the modelled `cells` of some `rows`, by column, and each series' `static` ones."""
    panel, columns, window = roles.panel, spec.columns, spec.window
    frame, series, steps = panel.frame.take(rows), panel.series[rows], panel.steps[rows]
    numbers, given = (usable_numbers(c, frame, panel.source) for c in (columns, spec.covariates))
    encoded = np.nan_to_num(encode(spec.static, static))
    if panel.layout.events:
        return with_anchors(spec, numbers, numbers, static, series, steps)
    features = encode(columns, np.stack(cells, 1))
    named = np.flatnonzero(trained & (spec.roster is not None))
    covariates = np.nan_to_num(encode_covariates(spec.covariates, given, series, window))
    spec, covariates = with_life(spec, roles, rows, features, covariates, encoded, named)
    spec, residual = fit_levels(
        spec, features, covariates, encoded, series, steps, named, choose_cycles
    )
    residual = with_changes(spec, residual, numbers, steps, series)
    spec = with_further_features(spec, residual, series, steps)
    sites = np.unique(encoded[trained & (not roles.protected)][:, spec.numeric_static], axis=0)
    return replace(
        with_anchors(spec, residual, numbers, static, series, steps),
        summaries=_fit_summaries(spec, numbers, series, steps),
        sites=sites.tolist() if sites.size and len(sites) <= _MOST_SITES else [],
        long_records=spec.rows >= WINDOWS_PER_SITE * window * len(sites),
    )


def _mark_duplicates(roles: Roles, columns: list[Column]) -> list[Column]:
    """A column that repeats an earlier one is copied from it, so that the two stay equal."""
    constrained = {*roles.bounds, *(name for chain in roles.order for name in chain)}
    frame, first = roles.panel.frame, dict[tuple[float, float], str]()
    marked = []
    for column in columns:
        if column.is_numeric:
            original = first.setdefault((column.mean, column.deviation), column.name)
            free = original != column.name and column.name not in constrained
            if free and frame[original].equals(frame[column.name]):
                column = replace(column, codec=Fixed(original=original))
        marked.append(column)
    return marked


def _check_order(roles: Roles, notes: list[str]) -> None:
    for lower, upper in (pair for chain in roles.order for pair in pairwise(chain)):
        room = (roles.panel.frame[upper] - roles.panel.frame[lower]).dropna()
        if broken := int((room < 0).sum()):
            rule = f"The order {lower} <= {upper}"
            if broken == len(room):
                raise InputError(f"{rule} holds in no row. List the columns from low to high.")
            notes.append(f"{rule} is broken in {counted(broken, 'row')}; output will keep it.")


def _sample(rows: np.ndarray, columns: int, window: int) -> np.ndarray:
    """All rows or, of a large table, stretches of them from all over it."""
    share = min(max(_SAMPLE_CELLS / columns, 20_000), 1_200_000) / len(rows)
    segment = np.arange(len(rows)) // (4 * window)
    return rows[segment * (5**0.5 - 1) / 2 % 1 < share]


def _fit_summaries(
    spec: SeriesSpec, numbers: np.ndarray, series: np.ndarray, steps: np.ndarray
) -> list[Column]:
    if not spec.statistics:
        return []
    if not spec.summarised:
        raise InputError("statistics needs a numeric column that is not constant or an angle.")
    segments, places = Segments.covering(series, steps, spec.window // 4, least=spec.window)
    starts = segments.window_starts(spec.window)
    starts = starts[:: 1 + len(starts) * spec.window * len(spec.summarised) // _SAMPLE_CELLS]
    dense = segments.spread(numbers[:, spec.summarised], places)
    measured = measure(dense[starts[:, None] + np.arange(spec.window)], spec.statistics)
    summaries = [
        infer_column(f"{spec.names[column]}_{name}", measured[:, i, j], condition=True)
        for i, column in enumerate(spec.summarised)
        for j, name in enumerate(spec.statistics)
    ]
    for summary in summaries:
        if summary.name in [*spec.names, *(c.name for c in spec.static + spec.covariates)]:
            raise InputError(f"statistics needs the name {summary.name!r}; rename that column.")
    return summaries
