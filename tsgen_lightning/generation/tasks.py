"""From the arguments of `generate` and `fill` to the plan that carries them out."""

from dataclasses import replace

import numpy as np

from tsgen_lightning import limits
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.errors import InputError
from tsgen_lightning.generation.aiming import Aiming
from tsgen_lightning.generation.attributes import given_static, with_attributes
from tsgen_lightning.generation.filling import Filling
from tsgen_lightning.generation.incomplete import Incomplete, read_incomplete
from tsgen_lightning.generation.newcomers import Newcomers, Wanted
from tsgen_lightning.generation.plan import Drawer, Plan, Sampling
from tsgen_lightning.generation.readings import ReadingPlan
from tsgen_lightning.generation.request import Moment, Request, at_least, read_request, with_lives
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
    series: int | None = None,
    blanks: bool | None = None,
) -> Plan:
    spec, new = model.spec, series is not None
    if series is not None:
        at_least("series", series, 1)
    if targets is not None and (blanks or spec.layout.events):
        raise InputError("Targets are for complete series, without blanks or events.")
    if spec.layout.events and (length is not None or blanks is False):
        raise InputError(
            "Events draw their own rows and blanks. Set their period by start and end."
        )
    by_default = (new and targets is None) or spec.layout.events
    sampling = replace(sampling, blanks=by_default if blanks is None else blanks)
    alone = (new or spec.layout.events) and start is None and end is not None
    request = read_request(spec, conditions, end if alone else start, length, end, new)
    wanted = Wanted(series)
    if (new or spec.layout.events) and request.source_rows is None:
        if spec.census is not None:
            ends = end is not None or (length is not None and start is not None)
            wanted = Wanted(
                series, start is not None, ends, length is not None and not ends, spec.layout.events
            )
        elif (length, end) == (None, None):
            raise InputError("This model knows no lengths of series. Give length or end.")
    return plan_request(model, sampling, request, wanted, targets)


def plan_request(
    model: Drawer, sampling: Sampling, request: Request, wanted: Wanted, targets: Source | None
) -> Plan:
    spec = model.spec

    def inner(request: Request, sampling: Sampling) -> Plan:
        if targets is not None:
            return Aiming(model, _all_blank(spec, request), sampling, targets)
        if model.autoregression is not None and sampling.blanks:
            return ReadingPlan(model, request, sampling)
        return Rollout(model, request, sampling)

    lacks = np.isnan(given_static(spec, request.series)).any()
    if wanted.count is not None or spec.layout.events or (lacks and targets is None):
        return Newcomers(model, request, sampling, wanted, inner)
    return inner(with_lives(spec, with_attributes(spec, request, sampling.seed)), sampling)


def _all_blank(spec: SeriesSpec, request: Request) -> Incomplete:
    shape = request.segments.size, len(spec.columns)
    cells, most = shape[0] * shape[1], limits.FRAME_CELLS // 4
    limits.check("With targets, a sample, in cells,", cells, most, "Split it.")
    return Incomplete(replace(request, beginnings=1), np.full(shape, np.nan), None)


def plan_fill(
    model: Drawer,
    sampling: Sampling,
    table: Source,
    conditions: Source | None = None,
    horizon: int = 0,
    targets: Source | None = None,
) -> Plan:
    spec = model.spec
    if spec.layout.events:
        raise InputError("Events have no steps to fill. Fit with --data.resample to get some.")
    incomplete = read_incomplete(spec, table, conditions, horizon)
    request = with_lives(spec, with_attributes(spec, incomplete.request, sampling.seed))
    incomplete = replace(incomplete, request=request)
    if targets is None:
        return Filling(model, incomplete, sampling)
    return Aiming(model, incomplete, sampling, targets)
