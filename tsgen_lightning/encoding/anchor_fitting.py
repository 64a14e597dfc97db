"""Fit where the columns that have no one level lie: unit roots, level shifts and counters."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tsgen_lightning.encoding.anchors import Anchors, anchored_series, padded_tracks
from tsgen_lightning.encoding.rules.counters import Counter
from tsgen_lightning.encoding.rules.walks import Walk
from tsgen_lightning.encoding.shifts import shifted_levels
from tsgen_lightning.encoding.spec import SeriesSpec

KNOTS_OF_COURSE = 9
"""Of a unit root's course over the training dates."""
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
    stepped = list(tracks)
    for feature in np.flatnonzero(spec.unit_root):
        tracks[f"level {feature}"] = tracked(residual[:, feature], partial(_course, spec))
    for rule in spec.rules_of(Counter):
        if not rule.start:
            readings = numbers[:, spec.names.index(rule.column)]
            tracks[f"counter {rule.column}"] = tracked(readings, partial(_line, spec))
    for walk in spec.rules_of(Walk):
        readings = numbers[:, spec.names.index(walk.column)]
        tracks[f"walk {walk.column}"] = tracked(readings, partial(_course, spec))
    if not tracks:
        return spec
    anchors = Anchors(static[chosen].tolist(), {n: padded_tracks(t) for n, t in tracks.items()})
    if spec.protected:
        anchors = anchors.in_crowds(spec.static, stepped, spec.first_step, spec.last_step)
    return replace(spec, anchors=anchors)


def _stairs(at: np.ndarray, values: np.ndarray) -> np.ndarray:
    begins, levels = shifted_levels(values)
    return np.stack([at[begins], levels])


def _course(spec: SeriesSpec, at: np.ndarray, values: np.ndarray) -> np.ndarray:
    knots, reach = np.linspace(0, len(at) - 1, KNOTS_OF_COURSE).astype(int), spec.window // 4
    return np.stack([at[knots], [values[max(k - reach, 0) : k + reach + 1].mean() for k in knots]])


def _line(spec: SeriesSpec, at: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A counter's mean rate without resets, from a start that one entry error does not move."""
    rises = Counter("").modelled(values, spec.axis, at, np.zeros_like(at))
    rises = rises[np.isfinite(rises)] if np.isfinite(rises).any() else np.zeros(1)
    rate, early = rises.mean(), np.median(rises[:5])
    first = np.median(values[:3] - early * (at[:3] - at[0])).clip(min(values.min(), 0))
    return np.array([[at[0], at[-1]], [first, first + rate * (at[-1] - at[0])]])
