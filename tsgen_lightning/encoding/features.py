"""Rows in the user's units to the features that a model sees. `decoding` goes back."""

import numpy as np

from tsgen_lightning.encoding.column import encode, width
from tsgen_lightning.encoding.extremes import are_extreme
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.rules.holds import Hold
from tsgen_lightning.encoding.rules.rule import Recoding
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.population.life import LIFE_WIDTH


def encode_rows(spec: SeriesSpec, numbers: np.ndarray, rows: Rows) -> np.ndarray:
    """(row, column) to (row, feature), NaN where missing."""
    features = coded(spec, numbers, rows.step, rows.path) - life_mean(spec, rows)
    if spec.profiles is not None:
        spec.profiles.normalised(features, rows)
    if spec.drifts is not None:
        features[:, spec.drifts.features] -= spec.drifts.at(rows.step, rows.in_roster)
    if spec.mean is not None:
        features = spec.mean.subtract(features, rows.static, rows.timeline, rows.series)
    return with_changes(spec, features, numbers, rows.step, rows.path)


def coded(spec: SeriesSpec, numbers: np.ndarray, step: np.ndarray, path: np.ndarray) -> np.ndarray:
    """The features as the codecs give them."""
    return encode(spec.columns, ordinary(spec, numbers, step, path))


def ordinary(
    spec: SeriesSpec, numbers: np.ndarray, step: np.ndarray, path: np.ndarray
) -> np.ndarray:
    """(row, column) as they are `modelled`, with NaN in rare episodes."""
    values = modelled(spec, numbers, step, path)
    values[in_episodes(spec, values, path)] = np.nan
    return values


def modelled(
    spec: SeriesSpec, numbers: np.ndarray, step: np.ndarray, path: np.ndarray
) -> np.ndarray:
    """(row, column) as the model sees them: a counter's increments, a second time's offset."""
    numbers = numbers.copy()
    for rule in spec.rules_of(Recoding):
        place = spec.names.index(rule.column)
        numbers[:, place] = rule.modelled(numbers[:, place], spec.axis, step, path)
    return numbers


def in_episodes(spec: SeriesSpec, values: np.ndarray, path: np.ndarray) -> np.ndarray:
    """(row, column): the cells of rare episodes, which the network does not see."""
    found, struck = np.zeros(values.shape, bool), spec.episodes.columns if spec.episodes else []
    for place, column in enumerate(spec.columns):
        if spec.mean_range and (column.is_numeric or column.name in struck):
            expected = column.name in struck
            found[:, place] = are_extreme(column, values[:, place], path, spec.window, expected)
    return found


def with_changes(
    spec: SeriesSpec, features: np.ndarray, numbers: np.ndarray, step: np.ndarray, path: np.ndarray
) -> np.ndarray:
    """The columns' features, and then whether each column that is held changes."""
    holds = spec.rules_of(Hold)
    changes = [r.encoded(numbers[:, spec.names.index(r.column)], step, path) for r in holds]
    return np.column_stack([features, *changes]).astype(np.float32) if holds else features


def life_mean(spec: SeriesSpec, rows: Rows) -> np.ndarray | float:
    """(row, feature of a column)"""
    if spec.life is None or not spec.life.curves:
        return 0.0
    conditions = rows.timeline[:, : spec.shape.dynamic][:, -LIFE_WIDTH:]
    return spec.life.mean(conditions, rows.static, rows.series, width(spec.columns))
