"""Data sets of many series: meters, people, machines."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from trial import Figures, Trial

from tsgen_lightning import score

_FLEETS, _MOST_LIFE = 4, 125


def fleet(run: str) -> Figures:
    """A year of hourly meters. Known ones are compared each with itself, new ones as a fleet.

    Args:
        run: The folder of a fit.
    """
    trial = Trial(run)
    (column,), covariates = trial.columns, trial.data["covariates"] or []
    (real,) = trial.wide(trial.real, column)
    if trial.model.spec.roster:
        ratios = trial.wide(trial.draw_like(trial.real), column)[0].mean() / real.mean()
        return {"mean over its own": {f"{q:.0%}": ratios.quantile(q) for q in (0, 0.05, 0.95, 1)}}
    weather = trial.real.drop_duplicates(trial.time)[[trial.time, *covariates]]
    drawn = trial.model.generate(weather, series=real.shape[1], samples=_FLEETS)
    fleets = pd.DataFrame([_described(one) for one in trial.wide(drawn, column)])
    return {"generated over real": (fleets.mean() / pd.Series(_described(real))).to_dict()}


def _described(loads: pd.DataFrame) -> dict[str, float]:
    first, last = (loads[loads.index.quarter == quarter] for quarter in (1, 4))
    days = [part.groupby(part.index.hour).mean() / part.mean() for part in (first, last)]
    own = [day.sub(day.mean(axis=1), axis=0) for day in days]
    return {
        "mean": loads.mean().mean(),
        "spread of levels": np.log(loads.mean().clip(1e-3)).std(),
        "level kept": first.mean().rank().corr(last.mean().rank()),
        "daily shape kept": own[0].corrwith(own[1]).median(),
        "correlation at a week": loads.corrwith(loads.shift(freq="7D")).median(),
        "a meter's peak": loads.max().mean(),
        "the fleet's peak": loads.mean(axis=1).max(),
    }


def population(
    run: str, holdout: str, label: str | None = None, remaining: bool = False, series: int = 4000
) -> Figures:
    """What `tsgen score` finds for new series.

    Args:
        run: The folder of a fit.
        holdout: Real series that the fit never saw.
        label: An attribute to predict.
        remaining: Also predict from each row the steps that its series has left, up to 125.
        series: How many are drawn.
    """
    trial = Trial(run)
    drawn, held = trial.model.generate(series=series), trial.read(holdout)
    names = ["series_discriminative", "membership", *["usefulness"] * bool(label)]
    options = {"events": trial.data["events"], "label": label, "holdout": held, "metrics": names}
    found = score(trial.real, drawn, trial.time, trial.id, report=False, quiet=True, **options)
    figures = {
        side: {name: scores.get(name) for name in names}
        for side, scores in {"generated": found, "real": found["reference"]}.items()
    }
    for side, table in {"generated": drawn, "real": trial.real}.items():
        lengths = table.groupby(trial.id).size()
        figures[side]["share of the greatest length"] = (lengths == lengths.max()).mean()
        if remaining:
            trees = HistGradientBoostingRegressor(max_depth=4, random_state=0)
            signs, left = _wear(trial, held)
            errors = trees.fit(*_wear(trial, table)).predict(signs) - left
            figures[side]["error in remaining life"] = (errors**2).mean() ** 0.5
    return figures


def _wear(trial: Trial, table: pd.DataFrame) -> tuple[np.ndarray, pd.Series]:
    """Recent readings with their change since the first ones, and the steps that are left."""
    series = table.groupby(trial.id)
    recent = series[[trial.time, *trial.columns]].ewm(halflife=4).mean().droplevel(0).sort_index()
    change = recent - recent.groupby(table[trial.id]).transform("first")
    return np.c_[recent, change], series.cumcount(ascending=False).clip(upper=_MOST_LIFE)
