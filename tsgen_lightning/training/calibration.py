"""The network passes on only part of the correlation in its noise. So the noise is correlated more
than the data, until the output matches (Wilks, 1998)."""

from typing import Any

import numpy as np

from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.generation.plan import Sampling
from tsgen_lightning.generation.request import Request
from tsgen_lightning.generation.rollout import Rollout
from tsgen_lightning.series.measuring import band_correlations
from tsgen_lightning.timeaxis.segments import Segments
from tsgen_lightning.training.level_fitting import (
    CELLS,
    Record,
    by_level,
    compared_series,
    share,
)

_STEPS, _WINDOWS = (1.3, 1.3, 1.0, 0.7, 0.5), 3000
"""How much of the gap each round adds, and about how many windows' worth of rows it draws."""
_MOST_SERIES = 48
_HIGHEST = 3.0
"""In Fisher's z."""


def calibrate(model: Any, windows: Windows, pattern: np.ndarray) -> None:
    """`pattern` is from `real_dependence`. Gaps are measured in the user's units, among some of the
    series. They are carried to all pairs as a smooth function of the pattern, and a named pair
    also keeps what is evidently its own."""
    spec, levels, series = windows.spec, model.slow_levels, compared_series(windows)
    # Those that go most with the others, since a weak correlation would drown in the noise.
    chosen = np.sort((-(pattern**2).sum((0, 1, 2))).argsort()[:_MOST_SERIES])
    pairs = (slice(None), slice(None), chosen[:, None], chosen)
    whole = Record(windows, series[chosen], CELLS, aligned=True)
    wanted, doubt = band_correlations(whole.in_units(whole.values))
    cells = _WINDOWS * spec.window * spec.shape.features
    record, scores = Record(windows, series[chosen], cells, aligned=True), by_level(levels, pattern)
    terms = np.stack([pattern, np.tanh(2 * pattern)], -1)
    for seed, step in enumerate(_STEPS):
        found, errors = band_correlations(record.in_units(drawn_like(model, record, seed)))
        gaps, noise = wanted - found, errors**2 + doubt**2
        # Pairs share their series, so they are not so many measurements.
        weighted = terms[pairs] / noise[..., None] / len(chosen) ** 1.5
        gram = np.einsum("bfsti,bfstj->bfij", weighted, terms[pairs]) + np.eye(2)
        weights = np.linalg.solve(gram, np.einsum("bfsti,bfst->bfi", weighted, gaps)[..., None])
        change = (terms @ weights[:, :, None])[..., 0]
        if spec.roster is not None:
            measured = np.isfinite(noise) & (pattern[pairs] != 0)
            left = (gaps - change[pairs]) * measured
            excess = (left**2 - np.where(measured, noise / 2, 0)).sum((2, 3), keepdims=True)
            signal = excess.clip(0) / measured.sum((2, 3), keepdims=True).clip(1)
            change[pairs] += left * signal / (signal + noise)
        scores = (scores + step * by_level(levels, change)).clip(-_HIGHEST, _HIGHEST)
        share(levels, windows, scores)


def drawn_like(model: Any, record: Record, seed: int) -> np.ndarray:
    """(row, feature), for the conditions of the record's rows."""
    windows = record.windows
    segments = Segments.of_lengths(
        windows.segments.series[record.segment], record.begin, record.lengths
    )
    static, covariates = (windows.tensors[name].cpu().numpy() for name in ("static", "covariates"))
    static = np.pad(static, [(0, 0), (0, windows.spec.shape.static - static.shape[1])])
    panel = windows.roles.panel
    request = Request(panel.keys, panel.id_name, static, segments, covariates[record.places])
    drawn, segment = np.empty_like(record.values), np.arange(len(segments))
    for path, position, _, piece in Rollout(model, request, Sampling(seed=seed)).stretches(
        0 * segment, segment
    ):
        rows = position + np.arange(piece.shape[1])
        inside = rows < segments.lengths[path, None]
        drawn[(segments.offsets[path, None] + rows)[inside]] = piece[inside]
    return drawn
