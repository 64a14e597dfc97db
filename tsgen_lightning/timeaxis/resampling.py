"""Merging the rows that fall into one step."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tsgen_lightning.io.raw import match_column


def merge_rows(
    frame: pd.DataFrame, starts: np.ndarray, circular: Mapping[str, float]
) -> pd.DataFrame:
    """One row per run of rows: the mean of numbers and angles, and the first of labels."""
    runs = np.cumsum(starts) - 1
    merged = {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            merged[name] = column.groupby(runs).first().array
            continue
        values = column.astype(float)
        if period := circular.get(match_column(name, [*circular]) or ""):
            turns = values * (2 * np.pi / period)
            sine, cosine = (part(turns).groupby(runs).mean() for part in (np.sin, np.cos))
            mean = np.arctan2(sine, cosine) * (period / (2 * np.pi)) % period
        else:
            mean = values.groupby(runs).mean()
        known = values.dropna().to_numpy()[:10_000]
        decimals = next((d for d in range(10) if (known.round(d) == known).all()), None)
        mean = mean if decimals is None else mean.round(decimals + 2)
        whole = column.dtype == "Int64" and (mean.dropna() % 1 == 0).all()
        merged[name] = mean.astype("Int64").array if whole else mean.to_numpy()
    return pd.DataFrame(merged, pd.RangeIndex(int(starts.sum())))
