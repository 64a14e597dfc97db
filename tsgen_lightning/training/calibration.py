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


def calibrate(model: Any, windows: Windows, wanted: np.ndarray) -> None:
    """`wanted` is from `real_dependence`. Gaps are measured among some of the series, and carried
    to all pairs as a smooth function of their correlation."""
    spec, levels, series = windows.spec, model.slow_levels, compared_series(windows)
    # Those that go most with the others, since a weak correlation would drown in the noise.
    chosen = np.sort((-(wanted**2).sum((0, 1, 2))).argsort()[:_MOST_SERIES])
    pairs = (..., chosen[:, None], chosen)
    cells = _WINDOWS * spec.window * spec.shape.features
    record, scores = Record(windows, series[chosen], cells, aligned=True), by_level(levels, wanted)
    terms = np.stack([wanted, np.tanh(2 * wanted)], -1)
    for seed, step in enumerate(_STEPS):
        drawn = record.in_units(drawn_like(model, record, seed))
        found, errors = band_correlations(drawn)
        gaps, weighted = wanted[pairs] - found, terms[:, :, *pairs[1:]] / errors[..., None] ** 2
        # Pairs share their series, so they are not so many measurements.
        gram = np.einsum("bfsti,bfstj->bfij", weighted, terms[:, :, *pairs[1:]]) / len(chosen) ** 2
        sums = np.einsum("bfsti,bfst->bfi", weighted, gaps) / len(chosen) ** 2
        change = (terms @ np.linalg.solve(gram + np.eye(2), sums[..., None])[:, :, None])[..., 0]
        if spec.roster is not None:
            left = (gaps - change[pairs]) * (wanted[pairs] != 0)
            signal = (np.mean(left**2 - errors.clip(max=1) ** 2 / 2, (2, 3), keepdims=True)).clip(0)
            change[pairs] += left * signal / (signal + errors**2)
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
