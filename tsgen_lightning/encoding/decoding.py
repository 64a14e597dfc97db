"""Features back to rows in the user's units, which keep every bound and rule."""

from dataclasses import replace

import numpy as np

from tsgen_lightning.encoding.column import Column, duplicates, slices, width
from tsgen_lightning.encoding.constraints import constrain, rounded_between
from tsgen_lightning.encoding.episodes import continued
from tsgen_lightning.encoding.features import in_episodes, life_mean, modelled
from tsgen_lightning.encoding.interpolated import straightened
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.rules.balances import Balance
from tsgen_lightning.encoding.rules.counters import Counter
from tsgen_lightning.encoding.rules.formulas import Derivation, derive, with_numerators
from tsgen_lightning.encoding.rules.holds import Hold
from tsgen_lightning.encoding.rules.order import Order
from tsgen_lightning.encoding.rules.rule import Draft, Recoding
from tsgen_lightning.encoding.rules.sums import Sum, add_up
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.summaries import impose
from tsgen_lightning.errors import InputError

_TAIL = 0.15
"""The share of a column's range by which a draw can pass the values of the data."""


def decode(
    spec: SeriesSpec,
    features: np.ndarray,
    rows: Rows,
    given: np.ndarray | None = None,
    summaries: np.ndarray | None = None,
    extent: np.ndarray | None = None,
) -> np.ndarray:
    """Invert `encode_rows`: (row, feature) to (row, column).

    Args:
        given: (row, column). Cells that are not NaN are kept.
        summaries: (window, summary). The rows are whole windows, and get these statistics.
        extent: (2, series, column): the least and the most of the user's own values, or NaN.
    """
    features, changes = np.split(features, [width(spec.columns)], 1)
    mean = np.zeros((1, 1))
    if spec.mean is not None:
        mean = spec.mean.of(rows.static, rows.timeline, rows.series)
        features = features * np.array(spec.mean.scale, np.float32).astype(float) + mean
    features = features.astype(float, copy=False)
    if spec.drifts is not None:
        features[:, spec.drifts.features] += spec.drifts.at(rows.step, rows.in_roster)
    if spec.profiles is not None:
        spec.profiles.restored(features, rows)
    if spec.life is not None:
        features = features + life_mean(spec, rows)
    known = None if given is None else modelled(spec, given, rows.step, rows.path)
    decoded = []
    for place, (column, part) in enumerate(zip(spec.columns, slices(spec.columns), strict=True)):
        with np.errstate(over="ignore"):
            values = column.codec.decode(features[:, part])
            if (
                spec.mean
                and spec.mean_range
                and column.is_numeric
                and not spec.unit_root[part.start]
            ):
                own = np.full((2, 1), np.nan) if extent is None else extent[:, :, place]
                usual = [limit[part.start] for limit in spec.mean_range]
                _end_tails(column, values, mean[:, part.start], usual, own, rows.series)
        if column.codec.width and not np.isfinite(values).all():
            raise InputError(f"{column.name} grows beyond what a number can hold. Ask for less.")
        if column.knots:
            cells = np.full(len(values), np.nan) if known is None else known[:, place]
            kept = ~np.isnan(cells)
            values = straightened(np.where(kept, cells, values), column.knots, rows, kept)
        decoded.append(values)
    numbers = np.stack(decoded).T
    if summaries is not None and spec.summaries and spec.mean is not None:
        windows = numbers[:, spec.summarised].reshape(len(summaries), spec.window, -1)
        targets = summaries.reshape(len(summaries), -1, len(spec.statistics))
        numbers[:, spec.summarised] = impose(windows, spec.statistics, targets).reshape(
            len(numbers), -1
        )

    return lawful(spec, numbers, features, rows, given, known, changes)


def lawful(
    spec: SeriesSpec,
    values: np.ndarray,
    features: np.ndarray,
    rows: Rows,
    given: np.ndarray | None = None,
    known: np.ndarray | None = None,
    changes: np.ndarray | None = None,
) -> np.ndarray:
    """(row, column) as the model sees them, to rounded numbers that keep every bound and rule.
    `known` are the `given` cells as the model sees them. `changes` (row, held column) were drawn
    with them, unless the values repeat by themselves, as sparse readings do."""
    numbers = _ruled(spec, values, features, rows, given, known, changes)
    for copy, source in duplicates(spec.columns):
        blank = True if given is None else np.isnan(given[:, copy])
        numbers[:, copy] = np.where(blank, numbers[:, source], numbers[:, copy])
    return numbers


def _end_tails(
    column: Column,
    values: np.ndarray,
    mean: np.ndarray,
    usual: list[float],
    own: np.ndarray,
    series: np.ndarray,
) -> None:
    """Bend values beyond the data's, in place, to end soon after. Where the conditions take the
    linear `mean` beyond its `usual` range, the ends move as far."""
    for side, (sign, end) in enumerate(((-1, column.least), (1, column.most))):
        if not len(over := np.flatnonzero(sign * values > sign * end)):
            continue
        moved = sign * (sign * (mean[over] - usual[side])).clip(0)
        edge = column.codec.decode(column.codec.encode(np.full(len(over), end)) + moved[:, None])
        seen = own[side].take(series[over], mode="clip")
        edge = sign * np.fmax(np.maximum(sign * edge, sign * end), sign * seen)
        margin = _TAIL * (column.most - column.least + abs(edge - end))
        with np.errstate(invalid="ignore"):
            excess = sign * (values[over] - edge)
            bent = edge + sign * margin * np.tanh(excess / margin)
        values[over] = np.where(excess > 0, bent, values[over])


def _ruled(
    spec: SeriesSpec,
    values: np.ndarray,
    features: np.ndarray,
    rows: Rows,
    given: np.ndarray | None,
    known: np.ndarray | None,
    changes: np.ndarray | None,
) -> np.ndarray:
    order = spec.order + [rule.names for rule in spec.rules_of(Order)]
    named = {name for rule in spec.rules for name in rule.names}
    extremes = _extremes(spec, rows, known) if not spec.summaries else {}
    if not extremes and named <= set(spec.names) and all(isinstance(r, Order) for r in spec.rules):
        return constrain(spec.columns, order, values, given)

    draft = _draft(spec, named, values, features, rows, given)
    columns, values = draft.columns, draft.values
    recoded = [draft.place(rule.column) for rule in spec.rules_of(Recoding)]
    rigid = [rule.column for rule in spec.rules_of(Counter)]
    for place in {*recoded, *map(draft.place, extremes)}:
        column = columns[place]
        steps = np.diff(rows.step, prepend=rows.step[0]).clip(1) if column.name in rigid else 1
        high = column.high * steps  # a counter rises through rows that are absent
        values[:, place] = rounded_between(column, values[:, place], column.low, high)
    if changes is not None:
        for hold, own in zip(spec.rules_of(Hold), changes.T, strict=True):
            hold.keep(draft, own)
    _put_extremes(draft, extremes)
    for rule in spec.rules:
        if not isinstance(rule, Hold | Sum | Order | Derivation | Balance):
            rule.apply(draft)

    for place in recoded:
        low, high = columns[place].usable
        columns[place] = replace(columns[place], low=low, high=high, multiple=1)
    formulas = [rule for rule in spec.rules_of(Derivation) if rule.column in spec.names]
    free, begins = np.isnan(draft.given), rows.position == 0
    free[:, [draft.place(name) for name in {*rigid} - {f.column for f in formulas}]] = False
    with_numerators(formulas, columns, values, free & np.isnan(draft.fixed))
    constrain(columns, order, values, draft.fixed, rigid)
    if sums := spec.rules_of(Sum):
        computed = derive(formulas, columns, values, free, begins)
        draft.fixed[computed] = values[computed]
        add_up(sums, draft)
        summed = [draft.place(name) for rule in sums for name in rule.names]
        draft.fixed[:, summed] = values[:, summed]
        constrain(columns, order, values, draft.fixed, rigid)
    derive(formulas, columns, values, free, begins)
    for balance in spec.rules_of(Balance):
        balance.apply(draft)
        free[:, [*map(draft.place, balance.names)]] = False
        derive(formulas, columns, values, free, begins)
    return values[:, : len(spec.columns)]


def _draft(
    spec: SeriesSpec,
    named: set[str],
    values: np.ndarray,
    features: np.ndarray,
    rows: Rows,
    given: np.ndarray | None,
) -> Draft:
    """The conditions that are `named` in a rule become further columns, whose cells are given."""
    given = np.full_like(values, np.nan) if given is None else given
    columns = list(spec.columns)
    for conditions, table, owner in (
        (spec.covariates, rows.timeline[:, spec.covariates_from :], slice(None)),
        (spec.static, rows.static, rows.series),
    ):
        for column, part in zip(conditions, slices(conditions), strict=True):
            if column.name in named:
                encoded = table[owner, part]
                cells = column.rounded(column.codec.decode(encoded.astype(float)))
                columns, features = [*columns, column], np.c_[features, encoded]
                values, given = np.c_[values, cells], np.c_[given, cells]
    return Draft(columns, values, given, given.copy(), features, rows, spec.axis, spec.track)


def _put_extremes(draft: Draft, extremes: dict[str, np.ndarray]) -> None:
    """Each column's bounds are widened to hold them."""
    for name, cells in extremes.items():
        column = draft.columns[place := draft.place(name)]
        draft.values[:, place] = np.where(np.isnan(cells), draft.values[:, place], cells)
        low = np.fmin.reduce(cells, initial=column.low)
        high = np.fmax.reduce(cells, initial=column.high)
        draft.columns[place] = replace(column, low=low, high=high)


def _extremes(spec: SeriesSpec, rows: Rows, known: np.ndarray | None) -> dict[str, np.ndarray]:
    """By column, the cells of rare episodes: new ones, and those that go on from `known` cells."""
    found = {}
    if spec.episodes is not None:
        parts = zip(spec.static, slices(spec.static), strict=True)
        labels = [
            column.codec.decode(rows.static[:, part]) for column, part in parts if column.labels
        ]
        struck = [spec.columns[spec.names.index(name)] for name in spec.episodes.columns]
        drawn = spec.episodes.drawn(
            struck, rows, np.reshape(labels, (len(labels), len(rows.static))).T
        )
        found = dict(zip(spec.episodes.columns, drawn.T, strict=True))
    if known is not None:
        extreme = in_episodes(spec, known, rows.path)
        for place in np.flatnonzero(extreme.any(0)):
            column = spec.columns[place]
            cells = column.rounded(continued(known[:, place], extreme[:, place], rows, spec.window))
            found[column.name] = np.where(np.isnan(cells), found.get(column.name, np.nan), cells)
    return found
