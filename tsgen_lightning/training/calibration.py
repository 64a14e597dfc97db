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
from tsgen_lightning.training.level_fitting import Record, compared_series, has_own_ways, share

_ROUNDS, _WINDOWS = 4, 3000
"""In each round, about so many windows' worth of rows are drawn."""
_MOST_SERIES = 32
_GAINS = (0.7, 4.0)


def calibrate(model: Any, windows: Windows, wanted: np.ndarray) -> None:
    """Find a factor for each band and feature of `wanted`, which is from `real_dependence`."""
    spec, series = windows.spec, compared_series(windows)
    # Those that go most with the others, since a weak correlation would drown in the noise.
    chosen = np.sort((-(wanted**2).sum((0, 1, 2))).argsort()[:_MOST_SERIES])
    cells = _WINDOWS * spec.window * spec.shape.features
    record, aim = (
        Record(windows, series[chosen], cells, aligned=True),
        wanted[..., chosen, :][..., chosen],
    )
    gains = np.ones((*wanted.shape[:2], 1, 1))
    for seed in range(_ROUNDS):
        drawn = record.anomalies(drawn_like(model, record, seed), has_own_ways(windows))
        found, errors = band_correlations(drawn)
        weights = aim / errors**2 / len(chosen)
        # A band with few values follows the faster one.
        factor = np.ones_like(gains[0])
        for band in range(len(gains)):
            goal, got = ((weights[band] * x[band]).sum((1, 2), keepdims=True) for x in (aim, found))
            factor = (goal + 100 * factor) / (got.clip(goal / 3) + 100)
            gains[band] = (gains[band] * factor).clip(*_GAINS)
        share(model.slow_levels, windows, gains * wanted)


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
