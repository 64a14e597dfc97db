"""A model's table beside its stand-in: the whole series that a user would get."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from tsgen_lightning.datamodules.dataset import Dataset
from tsgen_lightning.datamodules.splits import SUBSETS
from tsgen_lightning.errors import InputWarning
from tsgen_lightning.evaluation.pair import Pair, pair_of, read_beside
from tsgen_lightning.generation.plan import Sampling
from tsgen_lightning.generation.stand_in import plan_stand_in
from tsgen_lightning.io.sources import Source
from tsgen_lightning.metrics.collector import NotScorable
from tsgen_lightning.models.base import SeriesModel
from tsgen_lightning.timeaxis.panel import Panel

_MOST_ROWS = 1_300_000
"""Of the stand-in that `test` draws, for one column: a year of hours at 150 sites. It falls with
the root of the columns, as the cost of a row grows."""


def pair_with_draws(model: SeriesModel, data: Dataset, seed: int) -> Pair:
    """Of a large table, the stand-in has fewer anonymous series, or named ones end sooner."""
    if not model.can_complete or model.spec.statistics:
        raise NotScorable("this model draws nothing longer than its window")
    given, most = data.given, int(_MOST_ROWS / len(model.spec.columns) ** 0.5)
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        plan = plan_stand_in(model, given, Sampling(seed=seed), most)
        table = plan.table(laid_out=False)
    share = min(most / len(given.panel.steps), 1) if given.named else 1
    return pair_with_stand_in(data, table, share)


def pair_with_stand_in(data: Dataset, synthetic: Source, share: float = 1) -> Pair:
    """Anonymous series that the split holds out whole are the holdout. Only the first `share` of
    each real series is compared."""
    given = data.given
    panel, static = given.panel, given.static
    cells = {name: panel.frame[name] for name in panel.frame if name not in given.covariates}
    for name in static.columns.difference([*panel.keys, *cells], sort=False):
        cells[name] = static[name].take(panel.series).reset_index(drop=True)
    for name, (low, high) in given.bounds.items():  # the user has said that these are no readings
        cells[name] = cells[name].where(cells[name].between(low, high))
    real = replace(panel, frame=pd.DataFrame(cells), notes=[])
    other = read_beside(real, synthetic, real.layout)

    trained = (np.bincount(panel.series, data.subsets == SUBSETS["train"]) > 0)[panel.series]
    if given.named or trained.all():
        first, last = given.lives[panel.series].T
        panels = [_only(real, panel.steps <= first + np.ceil(share * (last - first))), other]
    else:
        panels = [_only(real, trained), other, _only(real, ~trained)]
    pair = pair_of(panels, given.circular, given.named, data.spec.protected, list(static))
    reason = "no whole series were held out, as `--data.split series` would do"
    return replace(pair, tables=replace(pair.tables, without_holdout=reason))


def _only(panel: Panel, rows: np.ndarray) -> Panel:
    if rows.all():
        return panel
    series = np.bincount(panel.series[rows], minlength=len(panel.keys)) > 0
    return replace(
        panel,
        frame=panel.frame[rows].reset_index(drop=True),
        series=(series.cumsum() - 1)[panel.series[rows]],
        keys=panel.keys[series].reset_index(drop=True),
        steps=panel.steps[rows],
        places=None,
    )
