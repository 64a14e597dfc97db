"""Fit a `SeriesSpec` to the training rows."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from tsgen_lightning import limits
from tsgen_lightning.errors import InputError
from tsgen_lightning.tables import constraints
from tsgen_lightning.tables.clock import WIDTHS, choose_calendar
from tsgen_lightning.tables.codecs import Category, Continuous, Fixed, Ranked
from tsgen_lightning.tables.column import Column, encode, features_of_kind, numbers_of
from tsgen_lightning.tables.inference import infer_column, plausible_range
from tsgen_lightning.tables.linear import LinearMean, fit_linear_mean
from tsgen_lightning.tables.panel import Layout
from tsgen_lightning.tables.roles import Roles
from tsgen_lightning.tables.sites import fit_site_effects
from tsgen_lightning.tables.spec import SeriesSpec
from tsgen_lightning.tables.statistics import STATISTICS, measure
from tsgen_lightning.tables.structure import change_variance, find_groups, find_wandering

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
    columns = _mark_twins(roles, columns)
    constraints.check(columns, roles.order)
    for lower, upper in (pair for chain in roles.order for pair in pairwise(chain)):
        if broken := int((panel.frame[lower] > panel.frame[upper]).sum()):
            notes.append(f"{broken:,} rows break the order {lower} <= {upper}; output will not.")
    trained = np.bincount(panel.series[training], minlength=len(panel.keys)) > 0
    spec = SeriesSpec(
        window=window,
        axis=panel.axis,
        layout=replace(layout, id=panel.id_name),
        id_name=panel.id_name,
        first_step=int(panel.steps.min()),
        rows=int(training.sum()),
        columns=columns,
        static=[_fit_column(roles, cells, trained, notes) for _, cells in roles.static.items()],
        covariates=[_fit_column(roles, panel.frame[n], training, notes) for n in roles.covariates],
        calendar=choose_calendar(calendar, panel.axis, panel.steps),
        trend=trend,
        order=roles.order,
        statistics=list(dict.fromkeys(name.lower() for name in statistics)),
        summaries=[],
        mean=None,
        groups=[],
        wandering=[],
        window_change=[],
        sites=[],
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
        summaries=_fit_summaries(spec, numbers),
        sites=sites.tolist() if sites.size and len(sites) <= _MOST_SITES else [],
    ), notes


def usable_numbers(columns: list[Column], frame: pd.DataFrame, source: str) -> np.ndarray:
    """(row, column), without the stray readings and broken bounds that fitting set aside."""
    numbers = numbers_of(columns, frame, source)
    for cells, column in zip(numbers.T, columns, strict=True):
        cells[(cells < column.usable[0]) | (cells > column.usable[1])] = np.nan
    return numbers


def _fit_column(roles: Roles, cells: pd.Series, training: np.ndarray, notes: list[str]) -> Column:
    name = str(cells.name)
    static, generated = name in roles.static, name in roles.values
    if isinstance(cells.dtype, pd.CategoricalDtype):
        # A condition must know the labels of held-out rows too, or they could not be drawn.
        labels = sorted(cells.dropna().unique())
        limit = limits.STATIC_CATEGORIES if static else limits.CATEGORIES
        remedy = "Leave it out with values, or make it the id or the time."
        limits.check(f"The number of categories in {name!r}", len(labels), limit, remedy)
        return Column(name, Category(labels) if labels else Fixed())

    values = cells.to_numpy(dtype=float, na_value=np.nan)[training]
    low, high = bounds = roles.bounds.get(name, (-np.inf, np.inf))
    if broken := int(((values < low) | (values > high)).sum()):
        if broken == (~np.isnan(values)).sum():
            raise InputError(f"No training value of {name!r} is within its bounds {list(bounds)}.")
        notes.append(f"{broken:,} rows break the bounds of {name}; those cells count as missing.")
        values = values[(values >= low) & (values <= high)]
    if not static:
        least, most = plausible_range(values)
        stray = (values < least) | (values > most)
        if stray.any():
            example = f"such as {values[stray][0]:g}"
            notes.append(f"{stray.sum():,} stray values of {name}, {example}, count as missing.")
            values = values[~stray]
        low, high = max(low, least), min(high, most)
    column = infer_column(
        name,
        values,
        integer=pd.api.types.is_integer_dtype(cells.dtype),
        period=roles.circular.get(name),
        bounds=bounds,
        condition=not generated,
    )
    return replace(column, usable=[float(low), float(high)])


def _mark_twins(roles: Roles, columns: list[Column]) -> list[Column]:
    """A column that repeats an earlier one is copied from it, so that the two stay equal."""
    constrained = {*roles.bounds, *(name for chain in roles.order for name in chain)}
    frame, first = roles.panel.frame, dict[tuple[float, float], str]()
    marked = []
    for column in columns:
        if isinstance(column.codec, Continuous | Ranked):
            twin = first.setdefault((column.mean, column.deviation), column.name)
            free = twin != column.name and column.name not in constrained
            if free and frame[twin].equals(frame[column.name]):
                column = replace(column, codec=Fixed(twin=twin))
        marked.append(column)
    return marked


def _sample(rows: np.ndarray, columns: int, window: int) -> np.ndarray:
    """All rows or, of a large table, runs of them from all over it."""
    share = min(max(_SAMPLE_CELLS / columns, 20_000), 1_200_000) / len(rows)
    run = np.arange(len(rows)) // (4 * window)
    return rows[run * (5**0.5 - 1) / 2 % 1 < share]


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
    by_dynamic[-1] = spec.trend & features_of_kind(spec.columns, (Continuous, Ranked))

    def fitted() -> tuple[LinearMean, np.ndarray]:
        mean = fit_linear_mean(features, series, static, numeric, timeline, smooth, by_dynamic)
        return mean, mean.subtract(features, static, timeline, series)

    mean, residual = fitted()
    levels = residual if spec.trend else features
    sampled_share = len(rows) / spec.rows
    wandering = smooth & find_wandering(levels, series, steps, spec.window, sampled_share)
    if wandering.any():
        by_dynamic[:-1, wandering] = False
        mean, residual = fitted()

    cycles = [name != "weekday" for name in spec.calendar for _ in range(WIDTHS[name])]
    by_site = fit_site_effects(
        residual * np.float32(mean.scale),
        series,
        static,
        spec.numeric_static,
        timeline,
        np.flatnonzero(cycles).tolist(),
        smooth & ~wandering,
        spec.window,
    )
    if by_site is not None:
        mean = replace(mean, by_site=by_site)
        residual = mean.subtract(features, static, timeline, series)
        spread = np.where(smooth, np.nanstd(residual, 0).clip(1e-2), 1)
        mean, residual = replace(mean, scale=(mean.scale * spread).tolist()), residual / spread

    groups = find_groups(residual, smooth, largest=max(1, 512 // spec.window))
    for group in groups:
        wandering[group] = wandering[group].any()
    change = change_variance(residual, series, steps, spec.window)
    change = np.where(smooth & np.isfinite(change), change, 2.0)
    return replace(
        spec, mean=mean, groups=groups, wandering=wandering.tolist(), window_change=change.tolist()
    )


def _fit_summaries(spec: SeriesSpec, numbers: np.ndarray) -> list[Column]:
    for name in spec.statistics:
        if name not in STATISTICS:
            raise InputError(f"statistics has {name!r}; choose from {', '.join(STATISTICS)}.")
    if not spec.statistics:
        return []
    whole = numbers[: len(numbers) // spec.window * spec.window, spec.summarised]
    measured = measure(whole.reshape(-1, spec.window, whole.shape[1]), spec.statistics)
    summaries = [
        infer_column(f"{spec.names[column]}_{name}", measured[:, i, j], condition=True)
        for i, column in enumerate(spec.summarised)
        for j, name in enumerate(spec.statistics)
    ]
    for summary in summaries:
        if summary.name in [*spec.names, *(c.name for c in spec.static + spec.covariates)]:
            raise InputError(f"statistics needs the name {summary.name!r}; rename that column.")
    return summaries
