"""A stand-in for a whole table: named series as themselves, and new ones for anonymous ones."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from tsgen_lightning.encoding.column import encode, usable_numbers, width
from tsgen_lightning.encoding.shared import same_in_all
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.errors import InputError
from tsgen_lightning.generation.attributes import given_static, with_static
from tsgen_lightning.generation.newcomers import Wanted
from tsgen_lightning.generation.plan import Drawer, Plan, Sampling
from tsgen_lightning.generation.request import Request, output_order
from tsgen_lightning.generation.tasks import plan_request
from tsgen_lightning.population.census import fresh_ids
from tsgen_lightning.timeaxis.segments import Segments


def plan_stand_in(
    model: Drawer, given: Roles, sampling: Sampling, most_rows: int | None = None
) -> Plan:
    """With as many series as the `given` table, over its period. To keep to `most_rows`, there
    are fewer anonymous series, or named ones end sooner."""
    plan = _planned(model, given, sampling, most_rows)
    plan.arranged = partial(_as_given, given)
    return plan


def _as_given(given: Roles, frame: pd.DataFrame) -> pd.DataFrame:
    """The real table's columns in its order. New series also bring what its metadata held."""
    panel = given.panel
    frame = frame.iloc[:, 1:]  # without the sample
    extra = [name for name in given.static if name in frame and name not in panel.headers]
    own = [name for name in panel.headers if name in frame]
    numbered = not (panel.layout.time or panel.axis.dated)  # its rows were its steps
    known = [*own, *extra, *[panel.axis.name] * numbered]
    made = [name for name in frame if name not in known]
    for name in frame.columns.intersection(panel.keys.columns) if given.named else ():
        if not fresh_ids(panel.keys[name]).prefix:
            frame[name] = frame[name].astype(str).astype(np.int64)
    return frame[made + own + extra * (not given.named)]


def _planned(model: Drawer, given: Roles, sampling: Sampling, most_rows: int | None) -> Plan:
    spec, panel = model.spec, given.panel
    if spec.summaries:
        raise InputError("A model with statistics as conditions draws only windows.")
    share = min(1, (most_rows or len(panel.steps)) / len(panel.steps))
    sampling, lives = replace(sampling, blanks=True, retraced=given.named), given.lives
    if given.named or spec.census is None:
        lives[:, 1] = lives[:, 0] + np.ceil(share * np.diff(lives)[:, 0])
        static = given.static.drop(columns=panel.keys.columns, errors="ignore")
        series = panel.keys.astype("category").join(static)
        request = _request(model, given, series, panel.id_name, lives, panel.series)
        request = with_static(spec, request, given_static(spec, series))
        return plan_request(model, sampling, request, Wanted(None), None)
    count = max(1, round(share * len(lives)))
    if spec.covariates and len(same_in_all(panel, given.covariates)) < len(spec.covariates):
        series = pd.DataFrame(index=range(count))
        request = _request(model, given, series, None, lives[:count], panel.series)
        return plan_request(model, sampling, request, Wanted(1), None)
    period = np.array([[spec.census.cohort.first, spec.census.cohort.last]])
    request = _request(model, given, pd.DataFrame(index=range(1)), None, period, 0 * panel.series)
    return plan_request(model, sampling, request, Wanted(count, first=False, last=False), None)


def _request(
    model: Drawer,
    given: Roles,
    series: pd.DataFrame,
    id_name: str | None,
    lives: np.ndarray,
    owner: np.ndarray,
) -> Request:
    """Each series over its life, with the covariates of the real rows that it is the `owner` of."""
    spec, panel, order = model.spec, given.panel, output_order(series, id_name)
    segments = Segments.of_lengths(order, lives[order, 0], np.diff(lives[order])[:, 0] + 1)
    static = np.zeros((len(series), width(spec.static)), np.float32)
    request = Request(series, id_name, static, segments)
    if not spec.covariates:
        return request
    table = panel.frame[[column.name for column in spec.covariates]]
    table = table.groupby([owner, panel.steps]).first()
    segment, steps = segments.locate(np.arange(segments.size))
    table = table.reindex(pd.MultiIndex.from_arrays([segments.series[segment], steps]))
    table = table.reset_index(drop=True)
    for column in spec.covariates:  # protection may have hidden a label
        if column.labels:
            table[column.name] = table[column.name].cat.set_categories(
                [*filter(None, column.labels)]
            )
    numbers = usable_numbers(spec.covariates, table, panel.source)
    covariates = segments.interpolate(encode(spec.covariates, numbers))
    cells = {
        c.name: c.holding(own).cells(own) for c, own in zip(spec.covariates, numbers.T, strict=True)
    }
    rows = np.arange(segments.size)
    return replace(request, covariates=covariates, source_rows=rows, table=pd.DataFrame(cells))
