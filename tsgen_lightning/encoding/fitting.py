"""Fit a `SeriesSpec` to the training rows."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from tsgen_lightning import limits
from tsgen_lightning.encoding.codecs import Category, Continuous, Fixed, QuantileTransform
from tsgen_lightning.encoding.column import (
    Column,
    encode,
    features_of_kind,
    numbers_of,
    usable_numbers,
)
from tsgen_lightning.encoding.constraints import check_constraints
from tsgen_lightning.encoding.inference import infer_column, plausible_range
from tsgen_lightning.encoding.interpolated import find_knots
from tsgen_lightning.encoding.linear import LinearMean, fit_linear_mean
from tsgen_lightning.encoding.sites import WINDOWS_PER_SITE, fit_site_effects
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.structure import change_variance, find_groups, find_unit_roots
from tsgen_lightning.encoding.summaries import choose_statistics, measure
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.errors import InputError
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import counted
from tsgen_lightning.timeaxis.calendar import WIDTHS, choose_calendar, choose_harmonics
from tsgen_lightning.timeaxis.segments import Segments

_SAMPLE_CELLS = 5_000_000
_MOST_SITES = 500


def fit_spec(
    roles: Roles,
    training: np.ndarray,
    layout: Layout,
    window: int,
    calendar: list[str] | None,
    trend: bool,
    statistics: list[str],
) -> tuple[SeriesSpec, list[str]]:
    """The spec for the rows where `training` is true, and notes on what was set aside."""
    panel, notes = roles.panel, list[str]()
    columns = [_fit_column(roles, panel.frame[name], training, notes) for name in roles.values]
    columns = _mark_duplicates(roles, columns)
    check_constraints(columns, roles.order)
    _check_order(roles, notes)
    trained = np.bincount(panel.series[training], minlength=len(panel.keys)) > 0
    calendar = choose_calendar(calendar, panel.axis, panel.steps)
    spec = SeriesSpec(
        window=window,
        overlap=window // 2,
        history_spans=[2, 8],
        axis=panel.axis,
        layout=replace(layout, id=panel.id_name),
        id_name=panel.id_name,
        first_step=int(panel.steps.min()),
        last_step=int(panel.steps[training].max()),
        rows=int(training.sum()),
        columns=columns,
        static=[_fit_column(roles, cells, trained, notes) for _, cells in roles.static.items()],
        covariates=[_fit_column(roles, panel.frame[n], training, notes) for n in roles.covariates],
        calendar=calendar,
        extra_harmonics=choose_harmonics(panel.axis, calendar, panel.steps),
        trend=trend,
        order=roles.order,
        statistics=choose_statistics(statistics),
        summaries=[],
        mean=None,
        groups=[],
        unit_root=[],
        window_change=[],
        sites=[],
        long_records=False,
    )
    if not spec.shape.features:
        raise InputError(f"{panel.source}: every column is constant or empty in the training rows.")
    cells = window**2 * spec.shape.features
    limits.check("Window² times columns", cells, limits.COVARIANCE_CELLS, "Shorten the window.")

    rows = _sample(np.flatnonzero(training), len(columns), window)
    numbers = usable_numbers(columns, panel.frame.take(rows), panel.source)
    static = encode(spec.static, numbers_of(spec.static, roles.static, panel.source))
    sites = np.unique(static[trained][:, spec.numeric_static], axis=0)
    spec = _fit_structure(spec, roles, rows, encode(columns, numbers), static)
    return replace(
        spec,
        summaries=_fit_summaries(spec, numbers, panel.series[rows], panel.steps[rows]),
        sites=sites.tolist() if sites.size and len(sites) <= _MOST_SITES else [],
        long_records=spec.rows >= WINDOWS_PER_SITE * window * len(sites),
    ), notes


def _fit_column(roles: Roles, cells: pd.Series, training: np.ndarray, notes: list[str]) -> Column:
    name = str(cells.name)
    static, generated = name in roles.static, name in roles.values
    if isinstance(cells.dtype, pd.CategoricalDtype):
        # A condition must know the labels of held-out rows too, or they could not be drawn.
        labels = sorted(cells.dropna().unique())
        limit = limits.STATIC_CATEGORIES if static else limits.CATEGORIES
        remedy = "Leave it out with values, or make it the id or the time."
        limits.check(f"The number of categories in {name!r}", len(labels), limit, remedy)
        if static and name != roles.panel.id_name and len(labels) == len(cells) > 2:
            notes.append(
                f"{name} has another label for every series, so no new series can be generated. "
                "Leave it out if it is only a name."
            )
        return Column(name, Category(labels) if labels else Fixed())

    values = cells.to_numpy(dtype=float, na_value=np.nan, copy=True)
    low, high = bounds = roles.bounds.get(name, (-np.inf, np.inf))
    if (broken := (values < low) | (values > high)).any():
        values[broken] = np.nan
        if np.isnan(values[training]).all():
            raise InputError(f"No training value of {name!r} is within its bounds {list(bounds)}.")
        rows = counted(int(broken.sum()), "row")
        notes.append(f"The bounds of {name} are broken in {rows}; those cells count as missing.")
    if not static:
        least, most = _without_strays(values, training)
        if (stray := (values < least) | (values > most)).any():
            found = f"{counted(int(stray.sum()), 'stray value')}, such as {values[stray][0]:g}"
            notes.append(f"{name} has {found}; those cells count as missing.")
            values[stray] = np.nan
        low, high = max(low, least), min(high, most)
    infer = partial(
        infer_column,
        name,
        values[training],
        integer=pd.api.types.is_integer_dtype(cells.dtype),
        period=roles.circular.get(name),
        bounds=bounds,
        condition=not generated,
    )
    column = infer()
    if generated and isinstance(column.codec, Continuous | QuantileTransform):
        some, panel = np.flatnonzero(training)[: _SAMPLE_CELLS // 10], roles.panel
        if knots := find_knots(values[some], panel.series[some], panel.steps[some], column.unit):
            recorded = values[training & (panel.steps % knots[0] == knots[1])]
            column = replace(infer(recorded=recorded), knots=knots)
    return replace(column, usable=[float(low), float(high)])


def _without_strays(values: np.ndarray, training: np.ndarray) -> tuple[float, float]:
    """The range that is kept. Only training rows decide on training rows, but a stray reading
    among the others must go too, or it would spoil the validation loss and the scores."""
    own = values[training]
    least, most = plausible_range(own)
    own = own[(own >= least) & (own <= most)]
    if training.all() or not len(own):
        return least, most
    overall = plausible_range(np.where((values < least) | (values > most), np.nan, values))
    return max(least, min(overall[0], own.min())), min(most, max(overall[1], own.max()))


def _check_order(roles: Roles, notes: list[str]) -> None:
    for lower, upper in (pair for chain in roles.order for pair in pairwise(chain)):
        room = (roles.panel.frame[upper] - roles.panel.frame[lower]).dropna()
        if broken := int((room < 0).sum()):
            rule = f"The order {lower} <= {upper}"
            if broken == len(room):
                raise InputError(f"{rule} holds in no row. List the columns from low to high.")
            notes.append(f"{rule} is broken in {counted(broken, 'row')}; output will keep it.")


def _mark_duplicates(roles: Roles, columns: list[Column]) -> list[Column]:
    """A column that repeats an earlier one is copied from it, so that the two stay equal."""
    constrained = {*roles.bounds, *(name for chain in roles.order for name in chain)}
    frame, first = roles.panel.frame, dict[tuple[float, float], str]()
    marked = []
    for column in columns:
        if isinstance(column.codec, Continuous | QuantileTransform):
            original = first.setdefault((column.mean, column.deviation), column.name)
            free = original != column.name and column.name not in constrained
            if free and frame[original].equals(frame[column.name]):
                column = replace(column, codec=Fixed(original=original))
        marked.append(column)
    return marked


def _sample(rows: np.ndarray, columns: int, window: int) -> np.ndarray:
    """All rows or, of a large table, stretches of them from all over it."""
    share = min(max(_SAMPLE_CELLS / columns, 20_000), 1_200_000) / len(rows)
    segment = np.arange(len(rows)) // (4 * window)
    return rows[segment * (5**0.5 - 1) / 2 % 1 < share]


def _fit_structure(
    spec: SeriesSpec, roles: Roles, rows: np.ndarray, features: np.ndarray, static: np.ndarray
) -> SeriesSpec:
    panel = roles.panel
    series, steps = panel.series[rows], panel.steps[rows]
    given = usable_numbers(spec.covariates, panel.frame.take(rows), panel.source)
    timeline = spec.timeline(steps, np.nan_to_num(encode(spec.covariates, given)))
    numeric = np.isin(np.arange(static.shape[1]), spec.numeric_static)

    # A mean that moves would smear a point mass, so those features get only the trend.
    smooth = features_of_kind(spec.columns, Continuous)
    by_dynamic = np.tile(smooth, (timeline.shape[1], 1))
    by_dynamic[-1] = spec.trend & features_of_kind(spec.columns, (Continuous, QuantileTransform))

    def fitted() -> tuple[LinearMean, np.ndarray]:
        mean = fit_linear_mean(features, series, static, numeric, timeline, smooth, by_dynamic)
        return mean, mean.subtract(features, static, timeline, series)

    mean, residual = fitted()
    levels = residual if spec.trend else features
    sampled_share = len(rows) / spec.rows
    unit_root = smooth & find_unit_roots(levels, series, steps, spec.window, sampled_share)
    if unit_root.any():
        by_dynamic[:-1, unit_root] = False
        mean, residual = fitted()

    cycles = [name != "weekday" for name in spec.calendar for _ in range(WIDTHS[name])]
    by_site = fit_site_effects(
        residual * np.array(mean.scale, np.float32),
        series,
        static,
        spec.numeric_static,
        timeline,
        np.flatnonzero(cycles).tolist(),
        smooth & ~unit_root,
        spec.window,
    )
    if by_site is not None:
        mean = replace(mean, by_site=by_site)
        residual = mean.subtract(features, static, timeline, series)
        spread = np.where(smooth, np.nanstd(residual, 0).clip(1e-2), 1)
        mean, residual = replace(mean, scale=(spread * mean.scale).tolist()), residual / spread

    groups = find_groups(residual, smooth, largest=max(1, 512 // spec.window))
    for group in groups:
        unit_root[group] = unit_root[group].any()
    change = change_variance(residual, series, steps, spec.window)
    change = np.where(smooth & np.isfinite(change), change, 2.0)
    return replace(
        spec, mean=mean, groups=groups, unit_root=unit_root.tolist(), window_change=change.tolist()
    )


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
