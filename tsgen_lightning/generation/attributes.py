"""Static conditions that a request leaves open are drawn, given those that it has."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tsgen_lightning.encoding.column import encode, numbers_of
from tsgen_lightning.encoding.rules.formulas import Derivation, derive
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.generation.request import Request
from tsgen_lightning.io.raw import places_among
from tsgen_lightning.population.cohort import Members
from tsgen_lightning.seeding import seed_of


def given_static(spec: SeriesSpec, series: pd.DataFrame) -> np.ndarray:
    """(series, column), NaN where the table has no cell or a blank one."""
    static = numbers_of(spec.static, series, "The conditions")
    static[(static == 0) & np.array([c.has_blank_label for c in spec.static], bool)] = np.nan
    return static


def member_keys(seed: int, ids: pd.Series | None, count: int) -> Tensor:
    """By id, so that a series is the same whichever others are drawn with it."""
    names = [""] * count if ids is None else ids.astype(str)
    return torch.tensor([seed_of(int(seed), "attributes", name) for name in names])


def drawn_members(
    spec: SeriesSpec,
    given: Members,
    keys: Tensor,
    ids: pd.Series | None,
    blanks: bool,
    at: np.ndarray | None = None,
) -> Members:
    """A series whose id is in the roster has its own attributes. Ages and dates are those `at`
    these steps, or else at the series' own starts."""
    if spec.census is None:
        return given
    own = np.full(len(keys), -1)
    if spec.roster is not None and ids is not None:
        own = places_among(ids.astype(str), spec.roster.ids)
    members = spec.census.cohort.drawn(given, keys, blanks)
    static = members.static if at is None else spec.census.cohort.static_at(members, at)
    for column, cells in zip(spec.static, static.T, strict=True):
        grain = column.stamps.get("grain")
        cells[:] = (
            np.rint(cells / grain) * grain if grain else column.within_turn(column.rounded(cells))
        )
    static = np.where(np.isnan(given.static), static, given.static)
    formulas = [rule for rule in spec.rules_of(Derivation) if rule.column not in spec.names]
    free = np.isnan(given.static) & ~np.isnan(static)
    derive(formulas, spec.static, static, free, np.ones(len(static), bool))
    if spec.roster is not None:
        static[own >= 0] = np.reshape(spec.roster.static, (len(spec.roster.ids), -1))[own[own >= 0]]
    return members._replace(static=np.where(np.isnan(given.static), static, given.static))


def with_static(spec: SeriesSpec, request: Request, static: np.ndarray) -> Request:
    """The request with these static conditions (series, column), in the user's units."""
    ids, static = request.series[request.id_columns], static.copy()
    for column, cells in zip(spec.static, static.T, strict=True):
        if column.name == spec.entry:
            cells[:] = request.extents[:, 0].clip(column.least, column.most)
    written = {
        column.name: column.holding(own).cells(own)
        for column, own in zip(spec.static, static.T, strict=True)
        if column.name not in ids
    }
    rest = request.series.drop(columns=[*ids, *written], errors="ignore")
    encoded = np.nan_to_num(encode(spec.static, static))
    return replace(
        request,
        series=pd.concat([ids, pd.DataFrame(written, ids.index), rest], axis=1),
        static=np.c_[encoded, request.static[:, encoded.shape[1] :]],
    )


def with_attributes(spec: SeriesSpec, request: Request, seed: int) -> Request:
    """Each series gets what it lacks, the same in all samples."""
    if not np.isnan(static := given_static(spec, request.series)).any():
        return request
    ids = None if request.id_name is None else request.series[request.id_name]
    keys = member_keys(seed, ids, len(static))
    unknown = np.full(len(static), np.nan)
    given = Members(unknown, unknown, static)
    members = drawn_members(spec, given, keys, ids, blanks=False, at=request.extents[:, 0])
    return with_static(spec, request, members.static)
