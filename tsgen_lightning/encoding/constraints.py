"""Bounds and orderings between columns, made to hold on rounded values."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np

from tsgen_lightning.encoding.column import Column
from tsgen_lightning.errors import InputError


def check_constraints(columns: list[Column], order: Sequence[Sequence[str]]) -> None:
    """Refuse constraints that no row can meet."""
    sequence, below = _graph(columns, order)
    for column, high in zip(columns, _ceilings(columns, sequence, below, None, {}), strict=True):
        if column.rounded(column.low, np.ceil) > high:
            raise InputError(
                f"The bounds and order cannot all hold: {column.name!r} would have to be "
                f"at least {column.low:g} and at most {high:g}."
            )


def constrain(
    columns: list[Column],
    order: Sequence[Sequence[str]],
    values: np.ndarray,
    given: np.ndarray | None = None,
    rigid: Sequence[str] = (),
) -> np.ndarray:
    """Round (..., column) in place, mirroring what lies outside its range back in, so that
    nothing piles up on a bound. Cells that are not NaN in `given` take that value.
    The `rigid` columns, which must not fall, are clipped instead, and give way to no lower one."""
    sequence, below = _graph(columns, order)
    caps = {p: values[..., p].clip(c.low) for p, c in enumerate(columns) if c.name in rigid}
    highs = _ceilings(columns, sequence, below, given, caps)
    for place in sequence:
        low: Any = columns[place].low
        for other in below[place]:
            low = np.fmax(low, values[..., other])
        cells = values[..., place]
        cells = np.clip(cells, low, highs[place]) if columns[place].name in rigid else cells
        result = rounded_between(columns[place], cells, low, highs[place])
        if given is not None:
            result = np.where(np.isnan(given[..., place]), result, given[..., place])
        values[..., place] = result
    return values


def rounded_between(column: Column, values: np.ndarray, low: Any, high: Any) -> np.ndarray:
    values = column.within_turn(values)
    if not (np.isfinite(low).any() or np.isfinite(high).any()):
        return column.rounded(values)
    lowest, highest = column.rounded(low, np.ceil), column.rounded(high, np.floor)
    result = np.clip(column.rounded(_mirrored(values, lowest, highest)), lowest, highest)
    # Only the user's own cells can leave no room. The column's bounds then hold, if not the order.
    if np.any(cramped := lowest > highest):
        result = np.where(cramped, np.clip(low, column.low, column.high), result)
    return result


def _mirrored(values: np.ndarray, low: Any, high: Any) -> np.ndarray:
    outside = (values < low) | (values > high)
    if not outside.any():
        return values
    low, high = (np.broadcast_to(bound, values.shape)[outside] for bound in (low, high))
    stray = values[outside]
    with np.errstate(invalid="ignore", divide="ignore"):
        room = high - low
        travel = np.maximum(low - stray, stray - high) % (2 * room)
        inward = np.nan_to_num(np.minimum(travel, 2 * room - travel))
    values = values.copy()
    values[outside] = np.where(stray < low, low + inward, high - inward)
    return values


def _graph(
    columns: list[Column], order: Sequence[Sequence[str]]
) -> tuple[list[int], dict[int, set[int]]]:
    """The columns from lowest to highest, and those directly below each."""
    places = {column.name: place for place, column in enumerate(columns)}
    below: dict[int, set[int]] = {place: set() for place in places.values()}
    for chain in order:
        for lower, upper in pairwise(chain):
            below[places[upper]].add(places[lower])
    try:
        return list(TopologicalSorter(below).static_order()), below
    except CycleError as error:
        cycle = " <= ".join(columns[place].name for place in error.args[1])
        raise InputError(f"The order goes round in a circle: {cycle}.") from None


def _ceilings(
    columns: list[Column],
    sequence: list[int],
    below: dict[int, set[int]],
    given: np.ndarray | None,
    caps: dict[int, np.ndarray],
) -> list[Any]:
    """The highest value of each column that leaves room for those above it, of which some do not
    rise beyond their `caps`."""
    highs: list[Any] = [column.high for column in columns]
    for place in reversed(sequence):
        limit = columns[place].rounded(highs[place], np.floor)
        if given is None:
            highs[place] = limit
        if place in caps:
            limit = np.minimum(limit, columns[place].rounded(caps[place]))
        if given is not None:
            limit = np.where(np.isnan(given[..., place]), limit, given[..., place])
        for other in below[place]:
            highs[other] = np.minimum(highs[other], limit)
    return highs
