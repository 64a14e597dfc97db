"""Whole series for the conditions of training rows, to set beside those rows."""

from typing import Any

import numpy as np

from tsgen_lightning.encoding.column import width
from tsgen_lightning.generation.plan import Sampling
from tsgen_lightning.generation.request import Request
from tsgen_lightning.generation.rollout import Rollout
from tsgen_lightning.training.record import Record


def drawn_like(model: Any, record: Record, seed: int) -> np.ndarray:
    """(row, feature), for the conditions of the record's rows."""
    windows, segments, panel = record.windows, record.segments, record.windows.roles.panel
    static = windows.tensors["static"].cpu().numpy()
    static = np.pad(static, [(0, 0), (0, width(windows.spec.summaries))])
    request = Request(panel.keys, panel.id_name, static, segments, record.covariates)
    plan, segment = Rollout(model, request, Sampling(seed=seed)), np.arange(len(segments))
    drawn = np.empty_like(record.values)
    for path, position, _, piece in plan.stretches(0 * segment, segment):
        rows = position + np.arange(piece.shape[1])
        inside = rows < segments.lengths[path, None]
        drawn[(segments.offsets[path, None] + rows)[inside]] = piece[inside]
    return drawn
