"""Which windows of two tables to compare: like with like, by series, season and hour."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.errors import InputError
from tsgen_lightning.evaluation.evidence import (
    Ensemble,
    Evidence,
    Trial,
    Unit,
    affordable,
    against_halves,
    drawn_for,
    ensemble_of,
)
from tsgen_lightning.evaluation.pair import Pair
from tsgen_lightning.evaluation.sliding import (
    SlidingWindows,
    in_phase,
    phases,
    places_of,
    some,
    take,
)
from tsgen_lightning.metrics.grus import FEWEST
from tsgen_lightning.metrics.places import separate_windows
from tsgen_lightning.timeaxis.calendar import choose_calendar

DRAWS = 16
_LONG = 48
"""Windows in a series, for each of a dozen stretches to hold several."""
_FEWEST_HALVED = 4
"""Series, for each half to have several."""


class TooFewWindows(InputError):
    """A table's series are too short, or too blank, to be compared in windows."""


def match(pair: Pair, window: int, limit: int, seed: int) -> Evidence:
    tables = _Matcher(pair, window, seed)
    for rows, windows in ((pair.real, tables.real), (pair.synthetic, tables.synthetic)):
        if len(windows) < FEWEST:
            raise TooFewWindows(
                f"{rows.source} has {len(windows)} windows of {window} steps, and at least "
                f"{FEWEST} are needed. Use a smaller window, or check `id` and `time`."
            )
    trial, paired = tables.trial(limit)
    absent = {
        "ensemble": "the synthetic rows are not draws of the real series at the real times",
        "long": "too few series are several windows long",
    }
    return Evidence(
        "The reference is one half of the real table against the other half.",
        trial,
        tables.real,
        tables.calendar,
        tables.ensemble(trial.real) if paired else None,
        long_trial(pair, window, limit // 4, seed),
        absent=absent,
        notes=[*dict.fromkeys(pair.notes + tables.notes)],
    )


def long_trial(pair: Pair, window: int, limit: int, seed: int) -> Trial | None:
    for count in (8, 4, 2):
        tables = _Matcher(pair, count * window, seed)
        sets = (tables.real, tables.synthetic)
        if all(separate_windows(windows.places, windows.time) >= FEWEST for windows in sets):
            return tables.trial(max(limit, FEWEST))[0]
    return None


class _Matcher:
    def __init__(self, pair: Pair, time: int, seed: int) -> None:
        self.pair, self.axis, self.seed = pair, pair.like.axis, seed
        self.real, self.synthetic = (
            SlidingWindows(rows.values, rows.series, rows.steps, time)
            for rows in (pair.real, pair.synthetic)
        )
        self.calendar = choose_calendar(None, self.axis, pair.real.steps) if pair.timed else []
        self.real_owner = torch.from_numpy(pair.real.owner)[self.real.places[:, 0]]
        self.owner = torch.from_numpy(pair.synthetic.owner)[self.synthetic.places[:, 0]]
        self.notes: list[str] = []

    def trial(self, limit: int) -> tuple[Trial, bool]:
        """Also whether each generated window was drawn for the real one beside it."""
        limit = min(limit, affordable(self.real.time * len(self.pair.like.names)))
        chosen = some(len(self.synthetic), limit, self.seed, "synthetic")
        places = torch.stack([self.owner[chosen], self.synthetic.places[chosen, 1]], 1)
        pool = self._pool()
        partner = self.real.find(places)
        found = partner >= 0
        starts, drawn = self.real.places[pool, 1], self.synthetic.places[:, 1]
        during = (starts >= drawn.min()) & (starts <= drawn.max())
        paired = bool(
            (self.pair.timed or (not self.axis.dated and during.all()))
            and found.double().mean() > 0.8
            and len(partner[found].unique()) >= max(FEWEST, min(limit, len(pool)) // 20)
        )
        if paired:
            chosen, partner = chosen[found], partner[found]
            pool = pool[during]
            if not during.all():
                self.notes.append("Only the period that the synthetic table covers is compared.")
        elif self.pair.timed:
            hours = phases(self.real.places[pool], self.axis)
            partner = pool[in_phase(hours, phases(places, self.axis), self.seed, "real")]
        else:
            partner = pool[some(len(pool), len(chosen), self.seed, "real")]
            chosen = chosen[some(len(chosen), len(partner), self.seed, "fewer")]
        once = torch.from_numpy(np.unique(partner.numpy(), return_index=True)[1])
        chosen, real = chosen[once], self._cut(self.real, self.real_owner, partner[once])
        if paired:
            generated = drawn_for(real, self.synthetic[chosen])
        else:
            chosen = chosen.sort().values
            generated = self._cut(self.synthetic, self.owner, chosen)
            generated = take(generated, self.owner[chosen].argsort(stable=True))

        def cut(index: Tensor) -> Excerpt:
            return self._cut(self.real, self.real_owner, pool[index])

        halves = real, generated, self.real.places[pool], cut, self.seed
        return against_halves(*halves, self._unit(paired)), paired

    def _unit(self, paired: bool) -> Unit:
        """The halves differ as the synthetic table may: in their series, or in their times."""
        real, generated = self.pair.tables.real, self.pair.tables.generated
        if real.count >= _FEWEST_HALVED and (generated.owner < 0).all():
            return "series"
        shorter = min(np.median(table.spans) for table in (real, generated))
        return "blocks" if paired or shorter < _LONG * self.real.time else "stretches"

    def ensemble(self, real: Excerpt) -> Ensemble | None:
        """The windows of `real` that every sample covers, with those samples as draws."""
        owner = pd.Series(self.pair.synthetic.owner)
        draw = owner.groupby(owner).cumcount()
        count = min(DRAWS, int(owner[owner >= 0].value_counts().min()))
        real = take(
            real, some(len(real.values), affordable(count * real.values[0].size), self.seed)
        )
        series = np.full((len(self.pair.real.owner), count), -1)
        used = (owner >= 0) & (draw < count)
        series[owner[used], draw[used]] = owner.index[used]
        wanted = places_of(real).repeat_interleave(count, 0)
        wanted[:, 0] = torch.from_numpy(series[real.series].ravel())
        index = self.synthetic.find(wanted).view(-1, count)
        whole = (index >= 0).all(1).nonzero()[:, 0]
        if len(whole) < 2:
            return None
        draws = self.synthetic[index[whole].flatten()].unflatten(0, (-1, count)).numpy()
        return ensemble_of(take(real, whole), draws, self.real, self.seed)

    def _pool(self) -> Tensor:
        """The real windows of the series and months that the synthetic table has."""
        kept = torch.ones(len(self.real), dtype=torch.bool)
        filters = {}
        if self.pair.ids is not None and (self.owner >= 0).all():
            filters["series"] = torch.isin(self.real_owner, self.owner.unique())
        if "day_of_year" in self.calendar:
            real, synthetic = (self._months(part) for part in (self.real, self.synthetic))
            filters["months"] = torch.isin(real, synthetic.unique())
        for what, among in filters.items():
            if not among.all() and (kept & among).sum() >= FEWEST:
                kept &= among
                self.notes.append(f"Only the {what} that the synthetic table has are compared.")
        return kept.nonzero()[:, 0]

    def _months(self, windows: SlidingWindows) -> Tensor:
        starts, which = windows.places[:, 1].unique(return_inverse=True)
        return torch.tensor(self.axis.times(starts.numpy()).month.to_numpy())[which]

    def _cut(self, windows: SlidingWindows, owner: Tensor, index: Tensor) -> Excerpt:
        """With the id as a condition, where both tables name the same few series."""
        excerpt, ids = windows.cut(index, self.pair.like), self.pair.ids
        if ids is None or not self._ids_recur:
            return excerpt
        labels = ids.reindex(owner[index].numpy()).reset_index(drop=True)
        return replace(excerpt, conditions=labels.to_frame())

    @cached_property
    def _ids_recur(self) -> bool:
        shared = len(self.owner[self.owner >= 0].unique())
        return shared > 1 and separate_windows(self.real.places, self.real.time) >= 8 * shared
