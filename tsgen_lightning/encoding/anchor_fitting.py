"""Fit where the columns that have no one level lie: unit roots, level shifts and counters."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.anchors import Anchors, anchored_series, padded_tracks
from tsgen_lightning.encoding.column import encode
from tsgen_lightning.encoding.rules.counters import Counter
from tsgen_lightning.encoding.shifts import shifted_levels
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.population.factors import ridge_effects

_KNOTS = 9
"""Of a unit root's course over the training dates."""
_SKEWED = 0.5
"""The skewness that a square root must take away from a counter's starts."""
Tracker = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From one series' steps and values to its track (2, knot)."""


def with_anchors(
    spec: SeriesSpec,
    residual: np.ndarray,
    numbers: np.ndarray,
    static: np.ndarray,
    series: np.ndarray,
    steps: np.ndarray,
) -> SeriesSpec:
    """From the rows' residuals and numbers, and the series' `static` numbers."""
    chosen = anchored_series(np.unique(series), static)
    rows = [np.arange(*np.searchsorted(series, [own, own + 1])) for own in chosen]

    def tracked(values: np.ndarray, track: Tracker) -> list[np.ndarray | None]:
        seen = [own[~np.isnan(values[own])] for own in rows]
        seen = seen if any(map(len, seen)) else [np.flatnonzero(~np.isnan(values))[:1]] * len(rows)
        return [track(steps[own], values[own]) if len(own) else None for own in seen]

    tracks = {f"level {f}": tracked(residual[:, f], _stairs) for f in spec.shifted}
    stepped, rules = list(tracks), list(spec.rules)
    for feature in np.flatnonzero(spec.unit_root):
        tracks[f"level {feature}"] = tracked(residual[:, feature], partial(_course, spec))
    for rule in spec.rules_of(Counter):
        lines = tracked(numbers[:, spec.names.index(rule.column)], partial(_line, spec))
        if spec.roster is None:
            conditions = np.nan_to_num(encode(spec.static, static[chosen]))
            rules[rules.index(rule)], lines = _with_starts(rule, lines, conditions)
        tracks[f"counter {rule.column}"] = lines
    if not tracks:
        return spec
    anchors = Anchors(static[chosen].tolist(), {n: padded_tracks(t) for n, t in tracks.items()})
    if spec.protected:
        anchors = anchors.in_crowds(spec.static, stepped, spec.first_step, spec.last_step)
    return replace(spec, anchors=anchors, rules=rules)


def _stairs(at: np.ndarray, values: np.ndarray) -> np.ndarray:
    begins, levels = shifted_levels(values)
    return np.stack([at[begins], levels])


def _course(spec: SeriesSpec, at: np.ndarray, values: np.ndarray) -> np.ndarray:
    knots, reach = np.linspace(0, len(at) - 1, _KNOTS).astype(int), spec.window // 4
    return np.stack([at[knots], [values[max(k - reach, 0) : k + reach + 1].mean() for k in knots]])


def _line(spec: SeriesSpec, at: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A counter's mean rate without resets, from a start that one entry error does not move."""
    rises = Counter("").modelled(values, spec.axis, at, np.zeros_like(at))
    rises = rises[np.isfinite(rises)] if np.isfinite(rises).any() else np.zeros(1)
    rate, early = rises.mean(), np.median(rises[:5])
    first = np.median(values[:3] - early * (at[:3] - at[0])).clip(min(values.min(), 0))
    return np.array([[at[0], at[-1]], [first, first + rate * (at[-1] - at[0])]])


def _with_starts(
    rule: Counter, lines: list[np.ndarray | None], conditions: np.ndarray
) -> tuple[Counter, list[np.ndarray | None]]:
    """The rule with what the series' `conditions` say of their starts, as a year of birth does of
    an age, and their lines less that. If they begin at different times, each line instead becomes
    where that series would have started at any time."""
    seen = np.flatnonzero([line is not None for line in lines])
    found = np.array([lines[place] for place in seen])
    begins, starts = found[:, :, 0].T.copy()
    staggered = np.unique(begins, return_counts=True)[1].max() <= len(begins) / 2
    skews = [abs(pd.Series(abs(starts) ** power).skew()) for power in (1, 0.5)]
    if staggered and starts.min() >= 0 and skews[1] < skews[0] - _SKEWED:
        rule, starts = replace(rule, power=2), starts**0.5
    _, slope, *effects = ridge_effects(np.c_[begins * staggered, conditions[seen]], starts)
    if staggered:
        found[:, 0] = begins.min(), found[:, 0].max()
        found[:, 1] = starts[:, None] + slope * (found[:, 0] - begins[:, None])
    found[:, 1] -= (conditions[seen] @ effects)[:, None]
    moved = dict(zip(seen, found, strict=True))
    rule = replace(
        rule, effects=[*map(float, effects)], floor=0.0 if starts.min() >= 0 else -np.inf
    )
    return rule, [moved.get(place) for place in range(len(lines))]
