"""A model's table beside its stand-in: the whole series that a user would get."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from tsgen_lightning.datamodules.dataset import Dataset
from tsgen_lightning.datamodules.splits import SUBSETS
from tsgen_lightning.encoding.roster import FEWEST_ANONYMOUS
from tsgen_lightning.errors import InputWarning
from tsgen_lightning.evaluation.pair import Pair, pair_of, read_beside
from tsgen_lightning.generation.plan import Sampling
from tsgen_lightning.generation.tasks import plan_generate
from tsgen_lightning.io.sources import Source
from tsgen_lightning.metrics.collector import NotScorable
from tsgen_lightning.models.base import SeriesModel
from tsgen_lightning.timeaxis.panel import Panel

_MOST_ROWS = 400_000
"""Of the stand-in that `test` draws: about as many steps as its windows have."""


def drawn_stand_in(model: SeriesModel, data: Dataset, seed: int) -> pd.DataFrame:
    if not model.can_complete or model.spec.statistics:
        raise NotScorable("this model draws nothing longer than its window")
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        conditions = pd.concat(
            data.frame(s) for s in ("train", "val", "test") if s == "train" or data.holds_out(s)
        )
        conditions = conditions.drop(columns=model.spec.names)
        return plan_generate(model, Sampling(seed=seed), conditions).table(laid_out=False)


def pair_with_stand_in(data: Dataset, synthetic: Source) -> Pair:
    """Anonymous series that the split holds out whole are the holdout."""
    given = data.roles
    panel, static = given.panel, given.static
    by_id = any(name in static for name in panel.keys)
    named = by_id or bool(given.position) or len(panel.keys) < FEWEST_ANONYMOUS
    protected = getattr(data.spec, "protected", not named)
    cells = {name: panel.frame[name] for name in panel.frame if name not in given.covariates}
    for name in static.columns.difference([*panel.keys, *cells], sort=False):
        cells[name] = static[name].take(panel.series).reset_index(drop=True)
    for name, (low, high) in given.bounds.items():  # the user has said that these are no readings
        cells[name] = cells[name].where(cells[name].between(low, high))
    real = replace(panel, frame=pd.DataFrame(cells), notes=[])
    other = read_beside(real, synthetic, real.layout)

    trained = np.bincount(panel.series, data.subsets == SUBSETS["train"]) > 0
    panels = [real, other]
    if (protected or not named) and not trained.all():
        panels = [_only(real, trained), other, _only(real, ~trained)]
    pair = pair_of(panels, given.circular, named, protected, list(static))
    reason = "no whole series were held out, as `--data.split series` would do"
    return replace(pair, tables=replace(pair.tables, without_holdout=reason))


def _only(panel: Panel, series: np.ndarray) -> Panel:
    rows = series[panel.series]
    return replace(
        panel,
        frame=panel.frame[rows].reset_index(drop=True),
        series=(series.cumsum() - 1)[panel.series[rows]],
        keys=panel.keys[series].reset_index(drop=True),
        steps=panel.steps[rows],
        places=None,
    )
