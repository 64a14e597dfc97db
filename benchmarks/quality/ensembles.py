"""Several draws against the truth that they were drawn for, beside a simple method's."""

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LinearRegression
from trial import Figures, Trial

from tsgen_lightning.metrics.ensemble import crps, spread

_DRAWS, _SEASON, _DONORS, _NEIGHBOURS = 8, 15, 3, 5
Ensemble = list[pd.DataFrame]
"""Tables of (time, site)."""


def unseen(run: str, truth: str, shifted: list[str] | None = None) -> Figures:
    """Held-out days or sites. The baseline draws real days within 15 days of the year, from the
    same site or else the three nearest.

    Args:
        run: The folder of a fit.
        truth: The held-out rows.
        shifted: Columns that the baseline moves from site to site by a linear fit on the metadata.
    """
    trial, figures = Trial(run), {}
    drawn = trial.draw_like(held := trial.read(truth), samples=_DRAWS)
    for name in trial.columns:
        (real,) = trial.wide(held, name)
        baseline = _resampled(trial, name, real, name in (shifted or []))
        figures[name] = _scores(real, trial.wide(drawn, name), baseline)
    return figures


def targets(run: str, truth: str, days: int = 200) -> Figures:
    """Held-out hours, given each day's means. The baseline is that of `unseen`, scaled to those
    means if the column has zeros, and otherwise shifted.

    Args:
        run: The folder of a fit.
        truth: The held-out rows.
        days: So many from their beginning.
    """
    trial, figures = Trial(run), {}
    held = trial.read(truth)
    held = held[held[trial.time] < held[trial.time].min() + pd.Timedelta(days=days)]
    by_day = held.groupby([trial.id, held[trial.time].dt.date.rename("start")])[trial.columns]
    means = by_day.mean()[by_day.count() == 24].dropna().add_suffix("_mean").reset_index()
    drawn = trial.draw_like(held, samples=_DRAWS, targets=means.assign(end=means["start"]))
    for name in trial.columns:
        (real,) = trial.wide(held, name)
        wanted = means.pivot(index="start", columns=trial.id, values=f"{name}_mean")
        wanted = wanted.reindex(real.index.date).set_axis(real.index)
        baseline = []
        for one in _resampled(trial, name, real, shifted=False):
            own = one.groupby(one.index.date).transform("mean")
            scaled = (one / own).mask(own == 0, 1) * wanted
            baseline.append(scaled if (real == 0).any(axis=None) else one - own + wanted)
        figures[name] = _scores(real[wanted.notna()], trial.wide(drawn, name), baseline)
    return figures


def gaps(run: str, steps: int, count: int = 60, truth: str | None = None) -> Figures:
    """Stretches that are blanked at one site at a time, and filled. The baseline is a regression
    on the five sites that correlate best, with resampled residuals.

    Args:
        run: The folder of a fit.
        steps: The length of a gap.
        count: Gaps, evenly spaced.
        truth: Other sites to fill.
    """
    trial, figures, random = Trial(run), {}, np.random.default_rng(0)
    table = trial.read(truth) if truth else trial.real
    (first,) = trial.wide(table, trial.columns[0])
    blank = pd.DataFrame(False, first.index, first.columns)
    for number, start in enumerate(np.linspace(0, len(blank), count + 2, dtype=int)[1:-1]):
        blank.iloc[start : start + steps, number % blank.shape[1]] = True
    hidden = blank.stack()[pd.MultiIndex.from_frame(table[[trial.time, trial.id]])].to_numpy()
    together, alone = (
        trial.model.fill(trial.placed(table[~hidden]), samples=_DRAWS, independent=independent)
        for independent in (False, True)
    )
    for name in trial.columns:
        (real,) = trial.wide(table, name)
        baseline = _regressed(real.mask(blank), random)
        figures[name] = _scores(real[blank], trial.wide(together, name), baseline)
        without, _ = _crps(real[blank], trial.wide(alone, name))
        figures[name]["CRPS without the other sites"] = without
    return figures


def _scores(real: pd.DataFrame, drawn: Ensemble, baseline: Ensemble) -> dict[str, float]:
    (own, width), (other, _) = _crps(real, drawn), _crps(real, baseline)
    return {"CRPS": own, "the baseline's": other, "ratio": own / other, "spread": width}


def _crps(real: pd.DataFrame, ensemble: Ensemble) -> tuple[float, float]:
    """And the spread: how far draws are from each other, over how far from the truth."""
    cells = np.stack([one.reindex_like(real).to_numpy(float) for one in (real, *ensemble)])
    windows = torch.from_numpy(cells).reshape(1, len(cells), -1, 1)
    return crps(windows[:, 0], windows[:, 1:]).item(), spread(windows[:, 0], windows[:, 1:]).item()


def _resampled(trial: Trial, name: str, like: pd.DataFrame, shifted: bool) -> Ensemble:
    (known,), random = trial.wide(trial.real, name), np.random.default_rng(0)
    donors, shifts = _donors(trial, known, like.columns)
    day, dates = pd.factorize(like.index.normalize())
    pool = known.index.normalize().unique()
    apart = abs((dates.dayofyear.to_numpy()[:, None] - pool.dayofyear.to_numpy() + 182) % 365 - 182)
    ensemble = []
    for _ in range(_DRAWS):
        chosen = (random.random(apart.shape) * (apart <= _SEASON)).argmax(1)
        rows = known.reindex(like.index + (pool[chosen] - dates)[day]).to_numpy()
        turn = np.arange(like.shape[1]), random.integers(_DONORS, size=(len(dates), 1))[day]
        values = np.take_along_axis(rows, donors[turn], 1) + shifted * shifts[turn]
        ensemble.append(pd.DataFrame(values, like.index, like.columns))
    return ensemble


def _donors(trial: Trial, known: pd.DataFrame, sites: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """(site, donor): the place of each among the `known`, and what its values lack."""
    if (own := known.columns.get_indexer(sites)).min() >= 0:
        return own[:, None].repeat(_DONORS, 1), np.zeros((len(sites), _DONORS))
    assert trial.sites is not None
    places = trial.sites.set_index(trial.id).select_dtypes("number")
    old, new = places.loc[known.columns], places.loc[sites]
    points = [(part["longitude"] + 1j * part["latitude"]).to_numpy() for part in (old, new)]
    donors = abs(points[1][:, None] - points[0]).argsort()[:, :_DONORS]
    level = LinearRegression().fit(old, known.mean()).predict
    return donors, level(new)[:, None] - level(old)[donors]


def _regressed(known: pd.DataFrame, random: np.random.Generator) -> Ensemble:
    """Of anomalies from the mean of the month and hour."""
    usual = known.groupby([known.index.month, known.index.hour]).transform("mean")
    anomalies, ensemble = known - usual, [usual.copy() for _ in range(_DRAWS)]
    for site, alike in anomalies.corr().items():
        others = anomalies[alike.drop(site).nlargest(_NEIGHBOURS).index].fillna(0)
        seen = anomalies[site].notna()
        expected = LinearRegression().fit(others[seen], anomalies[site][seen]).predict(others)
        residuals = (anomalies[site] - expected)[seen]
        for one in ensemble:
            one[site] += expected + random.choice(residuals, len(one))
    return [one.clip(known.min(axis=None)) for one in ensemble]
