"""From the arguments of `generate` and `fill` to the plan that carries them out."""

from dataclasses import replace

import numpy as np

from tsgen_lightning import limits
from tsgen_lightning.generation.aiming import Aiming
from tsgen_lightning.generation.filling import Filling
from tsgen_lightning.generation.incomplete import Incomplete, read_incomplete
from tsgen_lightning.generation.plan import Drawer, Plan, Sampling
from tsgen_lightning.generation.request import Moment, read_request
from tsgen_lightning.generation.rollout import Rollout
from tsgen_lightning.io.sources import Source


def plan_generate(
    model: Drawer,
    sampling: Sampling,
    conditions: Source | None = None,
    start: Moment | None = None,
    length: int | None = None,
    end: Moment | None = None,
    targets: Source | None = None,
) -> Plan:
    request = read_request(model.spec, conditions, start, length, end)
    if targets is None:
        return Rollout(model, request, sampling)
    shape = request.segments.size, len(model.spec.columns)
    limits.check(
        "With targets, a sample, in cells,",
        shape[0] * shape[1],
        limits.FRAME_CELLS // 4,
        "Split it.",
    )
    blank = Incomplete(replace(request, beginnings=1), np.full(shape, np.nan), None)
    return Aiming(model, blank, sampling, targets)


def plan_fill(
    model: Drawer,
    sampling: Sampling,
    table: Source,
    conditions: Source | None = None,
    horizon: int = 0,
    targets: Source | None = None,
) -> Plan:
    incomplete = read_incomplete(model.spec, table, conditions, horizon)
    if targets is None:
        return Filling(model, incomplete, sampling)
    return Aiming(model, incomplete, sampling, targets)
