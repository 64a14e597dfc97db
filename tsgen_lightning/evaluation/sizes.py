"""What a failed score of windows amounts to, in the units of its worst column."""

import numpy as np
import pandas as pd
import torch

from tsgen_lightning.evaluation.evidence import Evidence
from tsgen_lightning.evaluation.results import Results, both_in_units
from tsgen_lightning.evaluation.veiling import veiled
from tsgen_lightning.evaluation.verdict import CRITERIA, strain
from tsgen_lightning.metrics.dynamics import autocorrelation, drift
from tsgen_lightning.metrics.missing import share_gaps

_QUANTILES = {"mdd": (0.1, 0.25, 0.5, 0.75, 0.9), "tails": (0.005, 0.02, 0.98, 0.995)}


def sizes_of(evidence: Evidence, results: Results, protected: bool) -> dict[str, str]:
    """A sentence for each score that a plain column fails, on the statistic that differs most."""
    sentences = {}
    for name in CRITERIA:
        strains = strain(results, name)
        trial = evidence.long if name == "persistence" else evidence.trial
        if trial is None or max(strains.values(), default=0) <= 1:
            continue
        column, sets = max(strains, key=strains.__getitem__), (trial.real, trial.generated)
        if column in trial.real.periods or column in trial.real.categories:
            continue
        values = share_gaps(
            *(torch.tensor(p.values) for p in (veiled(*sets) if protected else sets))
        )
        real, generated = (
            _statistics(name, part, trial.real.names, column, evidence.source.time)
            for part in values
        )
        gaps = (real - generated).abs() / (real + generated if name == "texture" else 1)
        if gaps.max() > 0:
            what = gaps.idxmax()
            one, other = both_in_units(real[what], generated[what], name == "zeros")
            sentences[name] = f"{what} is {other}, against {one} in the real data."
    return sentences


def _statistics(
    score: str, windows: torch.Tensor, names: list[str], column: str, time: int
) -> pd.Series:
    own = windows[..., names.index(column), None]
    cells = pd.Series(own.flatten().numpy()).dropna()
    if score in _QUANTILES:
        found = {
            f"The {100 * q:g}% quantile of {column}": cells.quantile(q) for q in _QUANTILES[score]
        }
    elif score == "zeros":
        found = {f"The share of zeros in {column}": (cells == 0).mean()}
    elif score == "texture":
        changes, bends = (pd.Series(own.diff(n, 1).abs().flatten().numpy()) for n in (1, 2))
        found = {
            f"The mean change of {column} in one step": changes.mean(),
            f"The median change of {column} in one step": changes.median(),
            f"The median gap between one change of {column} and the next": bends.median(),
        }
    elif score == "acd":
        lags = enumerate(autocorrelation(own)[:, 0], 1)
        found = {f"The autocorrelation of {column} at lag {lag}": value for lag, value in lags}
    elif score == "persistence":
        lags = enumerate(drift(own, time)[:, 0], 1)
        found = {f"The swing of {column} over {lag * time} steps": value for lag, value in lags}
    else:
        table = pd.DataFrame(windows.flatten(0, 1).numpy(), columns=names)
        with np.errstate(all="ignore"):
            pairs = table.drop(columns=column).corrwith(table[column])
        found = {f"The correlation of {column} with {name}": value for name, value in pairs.items()}
    return pd.Series({what: float(value) for what, value in found.items()})
