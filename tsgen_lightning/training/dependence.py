"""Fits the noise that series share.

The network passes on only part of the correlation in its noise. So the noise is correlated more
than the data, until the output matches (Wilks, 1998).
"""

from typing import Any

import numpy as np

from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.series.levels import SlowLevels
from tsgen_lightning.series.measuring import band_correlations, factors_of, overlaps, without_noise
from tsgen_lightning.series.sharing import Sharing
from tsgen_lightning.training.record import CELLS, Record, evenly_chosen
from tsgen_lightning.training.redrawing import drawn_like

_STEPS, _WINDOWS = (1.3, 1.3, 1.0, 0.7, 0.5), 3000
"""How much of the gap each round adds, and about how many windows' worth of rows it draws."""
_DAMPING = 0.04
_MOST_DRAWN, _MOST_ANONYMOUS = 48, 64
_PAIR_CELLS = 2**21
"""Pairs of named series times features. Series beyond that get their loadings as new ones do."""
_HIGHEST = 3.0
"""In Fisher's z, like all correlations here. They are (band, feature, series, series)."""


def fit_dependence(model: Any, windows: Windows, trained: bool) -> None:
    """Unless the network is `trained`, the noise gets the data's own correlation."""
    spec, levels, series = windows.spec, model.slow_levels, np.unique(windows.segments.series)
    if spec.roster is not None:
        most = int((_PAIR_CELLS / spec.shape.features) ** 0.5)
        series = evenly_chosen(series[windows.named[series] >= 0], most)
    else:  # without dates, anonymous series have no time in common
        series = evenly_chosen(series, _MOST_ANONYMOUS if spec.axis.dated else 1)
    if len(series) < 2:
        return
    record = Record(windows, series, CELLS, aligned=True)
    pattern = without_noise(*band_correlations(record.anomalies(record.values)))
    if not pattern.any():
        return
    _share(levels, windows, series, scores := _by_level(levels, pattern))
    if not trained:
        return

    # Those that go most with the others, since a weak correlation would drown in the noise.
    chosen = np.sort((-(pattern**2).sum((0, 1, 2))).argsort()[:_MOST_DRAWN])
    if spec.roster is None:  # no pair comes back as itself, so none may sway the others
        pattern = np.broadcast_to(pattern.mean((0, 2, 3), keepdims=True), pattern.shape)
    whole = Record(windows, series[chosen], CELLS, aligned=True)
    wanted, doubt = _measured(whole, whole.values)
    cells = _WINDOWS * spec.window * spec.shape.features
    record = Record(windows, series[chosen], cells, aligned=True)
    for seed, step in enumerate(_STEPS):
        found, errors = _measured(record, drawn_like(model, record, seed))
        noise = errors**2 + doubt**2
        change = _change(pattern, chosen, wanted - found, noise, bool(spec.roster))
        change = _causing(levels, change, scores, pattern, (1 / noise).mean((2, 3)))
        scores = (scores + step * change).clip(-_HIGHEST, _HIGHEST)
        _share(levels, windows, series, scores)


def _measured(record: Record, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Correlations and their errors: a mean of those of amounts and, at half weight, of ranks.
    One noise must serve both: whether it rains is shared more than how much."""
    both = [band_correlations(record.anomalies(part)) for part in (rows, record.in_units(rows))]
    found, errors = np.average(both, 0, [1, 2])
    return found, errors


def _change(
    pattern: np.ndarray, chosen: np.ndarray, gaps: np.ndarray, noise: np.ndarray, named: bool
) -> np.ndarray:
    """The `gaps` among the `chosen` series, whose errors have the variance `noise`, are carried to
    all pairs as a smooth function of the `pattern`. A named pair keeps what is its own."""
    pairs = (slice(None), slice(None), chosen[:, None], chosen)
    terms = np.stack([pattern, np.tanh(2 * pattern)], -1)
    # Pairs share their series, so they are not so many measurements.
    weighted = terms[pairs] / noise[..., None] / len(chosen) ** 1.5
    gram = np.einsum("bfsti,bfstj->bfij", weighted, terms[pairs]) + np.eye(2)
    weights = np.linalg.solve(gram, np.einsum("bfsti,bfst->bfi", weighted, gaps)[..., None])
    change = (terms @ weights[:, :, None])[..., 0]
    measured = np.isfinite(noise) & (pattern[pairs] != 0) & named
    left = (gaps - change[pairs]) * measured
    excess = (left**2 - np.where(measured, noise / 2, 0)).sum((2, 3), keepdims=True)
    signal = excess.clip(0) / measured.sum((2, 3), keepdims=True).clip(1)
    change[pairs] += left * signal / (signal + noise)
    return change


def _by_level(levels: SlowLevels, measured: np.ndarray) -> np.ndarray:
    """For each band of levels, the mean of the `measured` bands in which it shows."""
    parts = overlaps(levels.array("variances"))
    return np.einsum("fmb,mfst->bfst", parts / parts.sum(1, keepdims=True), measured)


def _causing(
    levels: SlowLevels,
    change: np.ndarray,
    scores: np.ndarray,
    measured: np.ndarray,
    precision: np.ndarray,
) -> np.ndarray:
    """What to add to the noise's `scores`, so that the `measured` ones `change`: a damped step of
    Gauss and Newton. Fast levels show in slow bands too, so slow ones must make up for them. Each
    band counts by its `precision` (band, feature), so that fast levels do not chase chance."""
    parts, pairs = overlaps(levels.array("variances")), ~np.eye(scores.shape[-1], dtype=bool)
    own, theirs = ((1 - np.tanh(z[..., pairs]) ** 2).mean(-1).T for z in (scores, measured))
    slopes = parts / parts.sum(2, keepdims=True) * own[:, None] / theirs[..., None]
    weighted = slopes.mT * (precision.T[:, None] + 1e-9)
    damping = _DAMPING * weighted.sum(2) / slopes.sum(1)
    inverse = np.linalg.solve(
        weighted @ slopes + damping[..., None] * np.eye(len(scores)), weighted
    )
    return np.einsum("fbm,mfst->bfst", inverse, change)


def _share(levels: SlowLevels, windows: Windows, series: np.ndarray, scores: np.ndarray) -> None:
    """Give the noise of named `series` these correlations, or anonymous ones their mean."""
    loadings, roster, count = 0 * levels.array("loadings"), windows.spec.roster, len(series)
    if roster is None:
        loadings[..., 0, 0] = np.sqrt((np.tanh(scores).sum((2, 3)) / count / (count - 1)).clip(0))
    else:
        found = factors_of(scores, bool(roster.position))
        measured, places = windows.named[series], np.full(len(roster.ids), -1)
        places[measured] = np.arange(count)
        points = roster.points(windows.spec.static)
        sharing = Sharing(found, places, points, None if points is None else points[measured])
        loadings[..., : found.shape[-1]] = sharing.loadings(np.arange(len(places)))
    levels.assign(loadings=loadings)
