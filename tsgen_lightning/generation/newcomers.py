"""Series that are made up before they are drawn: their ids, attributes, starts and lengths."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch

from tsgen_lightning import limits
from tsgen_lightning.generation.attributes import (
    drawn_members,
    given_static,
    member_keys,
    with_static,
)
from tsgen_lightning.generation.conditions import id_name_of
from tsgen_lightning.generation.plan import Advance, Drawer, Plan, Sampling
from tsgen_lightning.generation.request import Request, output_order, with_lives
from tsgen_lightning.population.census import FreshIds
from tsgen_lightning.population.cohort import Members
from tsgen_lightning.seeding import subkeys
from tsgen_lightning.timeaxis.segments import Segments

_ROWS, _SERIES = 2**21, (32, 4096)
"""About how many rows are planned at once, and the fewest and the most series."""


@dataclass(frozen=True)
class Wanted:
    """What is fixed of the series' lives. The rest is drawn."""

    count: int | None
    """New series for each one of the request, or None for those series themselves."""
    first: bool = True
    last: bool = True
    length: bool = False
    """Whether each keeps that of its series in the request."""
    period: bool = False
    """Whether the first and the last step only bound the period in which lives are drawn."""


class Newcomers(Plan):
    """The request's series are templates. A share of the new ones at a time becomes a request of
    its own, which `inner` draws, so memory does not depend on their number."""

    def __init__(
        self,
        model: Drawer,
        request: Request,
        sampling: Sampling,
        wanted: Wanted,
        inner: Callable[[Request, Sampling], Plan],
    ) -> None:
        self.model, self.spec, self.sampling = model, model.spec, sampling
        self.templates, self.wanted, self.inner = request, wanted, inner
        self._order = output_order(request.series, request.id_name)
        self._given = Members.of(request.extents.T, given_static(self.spec, request.series))
        self._each = len(self._order) * (wanted.count or 1)
        self.steps = self._each * sampling.samples
        usual = request.rows / len(self._order)
        if self.spec.census and (self.spec.layout.events or not (wanted.last or wanted.length)):
            usual = self.spec.census.usual_rows
        self._at_once = int(np.clip(_ROWS // usual, *_SERIES))
        self.rows = int(self.steps * usual)
        self.cells = self.rows * (len(self.spec.columns) + len(self.spec.static) + 3)
        limits.check("The output, in cells,", self.cells, limits.OUTPUT_CELLS, "Ask for less.")
        self.request = self._planned(np.zeros(1, np.int64)).request  # refuses what it cannot draw

    def frames(
        self, part: int = 0, parts: int = 1, advance: Advance | None = None
    ) -> Iterator[pd.DataFrame]:
        first, last = self.steps * part // parts, self.steps * (part + 1) // parts
        for begin in range(first, last, self._at_once):
            units = np.arange(begin, min(begin + self._at_once, last))
            plan = self._planned(units)
            yield from plan.frames(advance=advance and _in_series(advance, len(units), plan.steps))

    def _own_times(self) -> Iterable[pd.Index]:
        first = int(self.templates.segments.first.min())
        yield self.spec.axis.times(first + np.arange(self.spec.window))

    def _planned(self, units: np.ndarray) -> Plan:
        """Units count the series of all samples, in the order of the output."""
        spec, wanted, templates = self.spec, self.wanted, self.templates
        sample, number = np.divmod(units, self._each)
        template = self._order[number // (wanted.count or 1)]
        series, id_name = templates.series.take(template).reset_index(drop=True), templates.id_name
        if wanted.count is not None:
            series, id_name = self._renamed(series, number), id_name_of(spec)
        ids = None if id_name is None else series[id_name]
        keys = member_keys(self.sampling.seed, ids, len(units))
        keys, given = subkeys(keys, torch.from_numpy(sample)), self._given.take(template)

        first, last, _ = given
        lives = [
            np.where(fixed, own, np.nan)
            for fixed, own in ((wanted.first, first), (wanted.last, last))
        ]
        if wanted.length:
            lives[0] = drawn_members(
                spec, Members.of(lives, given.static), subkeys(keys, 0), ids, True
            ).first
            lives[1] = lives[0] + last - first
        # Any stretch of a life may be asked of the request's own series, and tells nothing of it.
        stretch = wanted.count is None and wanted.last and not spec.layout.events
        asked = Members.of(np.where(stretch or wanted.period, np.nan, lives), given.static)
        at = first if stretch else None
        members = drawn_members(spec, asked, keys, ids, self.sampling.blanks, at)
        if wanted.period and spec.census and (wanted.first or wanted.last):
            members = spec.census.cohort.moved(members, lives[0], lives[1])
        extents = np.column_stack(lives if stretch else members[:2]).astype(np.int64)

        request = _cut(templates, template, extents)
        request = replace(request, series=series, id_name=id_name, samples=sample)
        request = with_static(spec, request, members.static)
        request = (
            with_lives(spec, request)
            if stretch
            else replace(request, life=spec.life, lives=extents)
        )
        return self.inner(request, replace(self.sampling, samples=1))

    def _renamed(self, series: pd.DataFrame, number: np.ndarray) -> pd.DataFrame:
        spec = self.spec
        fresh = spec.census.ids if spec.census else FreshIds(0, "new-")
        ids, name = fresh.numbered(number, self._each), id_name_of(spec)
        ids = pd.Categorical(ids) if fresh.prefix else ids
        static = [column.name for column in spec.static]
        parts = [part for part in spec.layout.id_columns if part not in static]
        own = pd.DataFrame(dict.fromkeys([*parts, name], ids))
        return own.join(series.drop(columns=[*own, *self.templates.id_columns], errors="ignore"))


def _cut(templates: Request, template: np.ndarray, extents: np.ndarray) -> Request:
    """A series for each `template`, from the first to the last step of its `extents`."""
    request = replace(templates, static=templates.static[template])
    if templates.source_rows is None or templates.covariates is None:
        lengths = extents[:, 1] - extents[:, 0] + 1
        return replace(
            request, segments=Segments.of_lengths(np.arange(len(template)), extents[:, 0], lengths)
        )
    old = templates.segments
    pairs = (
        pd.DataFrame({"template": template})
        .reset_index()
        .merge(pd.DataFrame({"template": old.series, "segment": np.arange(len(old))}))
    )
    series, segment = pairs["index"].to_numpy(), pairs["segment"].to_numpy()
    first = np.maximum(old.first[segment], extents[series, 0])
    lengths = np.minimum((old.first + old.lengths)[segment], extents[series, 1] + 1) - first
    series, segment, first, lengths = (x[lengths > 0] for x in (series, segment, first, lengths))
    segments = Segments.of_lengths(series, first, lengths)
    shift = old.offsets[segment] + first - old.first[segment] - segments.offsets[:-1]
    places = np.arange(segments.size) + shift.repeat(lengths)
    covariates, source_rows = templates.covariates[places], templates.source_rows[places]
    return replace(request, segments=segments, covariates=covariates, source_rows=source_rows)


def _in_series(advance: Advance, series: int, steps: int) -> Advance:
    done = 0

    def by_steps(more: int) -> None:
        nonlocal done
        advance(series * (done + more) // steps - series * done // steps)
        done += more

    return by_steps
