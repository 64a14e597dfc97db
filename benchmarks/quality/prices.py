"""Paths that continue a table of prices, against its whole record."""

import numpy as np
import pandas as pd
from networks import pair_gap
from trial import Figures, Trial

_YEAR = 252


def prices(run: str, years: int = 3, samples: int = 200) -> Figures:
    """Statistics of the daily log returns. The basket holds all columns in equal parts.

    Args:
        run: The folder of a fit.
        years: Of 252 steps.
        samples: Paths.
    """
    trial = Trial(run)
    paths = trial.model.fill(trial.real.tail(500), horizon=years * _YEAR, samples=samples)
    paths = paths.groupby("sample").tail(years * _YEAR + 1).set_index("sample")
    real, drawn = (
        np.log(table[trial.columns]).groupby(level=0).diff()
        for table in (trial.real.set_axis([0] * len(trial.real)), paths)
    )
    ratios = _described(drawn) / _described(real)
    gaps = {
        "gap in yearly drift": _YEAR * (drawn.mean() - real.mean()).abs().mean(),
        "excess of yearly drift": _YEAR * (drawn.mean() - real.mean()).mean(),
        "pair gap": pair_gap(real, drawn),
    }
    return {"generated over real": ratios.to_dict() | gaps}


def _described(returns: pd.DataFrame) -> pd.Series:
    """The index tells paths apart."""
    sizes, basket = returns.abs().reset_index(drop=True), returns.mean(axis=1)
    found = {"volatility": returns.std().mean()}
    for lag in (1, 10, 100):
        earlier = sizes.groupby(returns.index).shift(lag)
        found[f"memory of size at {lag}"] = sizes.corrwith(earlier).median()
    found["kurtosis"], found["the basket's"] = returns.kurt().median(), basket.kurt()
    return pd.Series(found | {"its 0.1% quantile": basket.quantile(0.001)})
