"""What may be shown of series that could be people: only what several of them share."""

import numpy as np

from tsgen_lightning.metrics.whole.records import stretches

FEWEST_SHOWN = 5
"""Real series that a figure must rest on: the usual least cell size of statistical offices."""


def shared_range(values: np.ndarray, series: np.ndarray) -> tuple[float, float]:
    """The lowest and the highest value that `FEWEST_SHOWN` series reach, rounded inwards so that
    neither is one series' own. NaN if fewer have values. `series` must be sorted."""
    seen = ~np.isnan(values)
    if not seen.any() or len(heads := stretches(series[seen])) < FEWEST_SHOWN:
        return np.nan, np.nan
    low = np.sort(np.minimum.reduceat(values[seen], heads))[FEWEST_SHOWN - 1]
    high = np.sort(np.maximum.reduceat(values[seen], heads))[-FEWEST_SHOWN]
    if high <= low:
        return 2 * (float(f"{(low + high) / 2:.3g}"),)
    decimals = 2 - int(np.floor(np.log10(high - low)))
    scale = 10.0**decimals
    return float(np.ceil(low * scale - 1e-9) / scale), float(np.floor(high * scale + 1e-9) / scale)


def series_in(groups: np.ndarray, series: np.ndarray, count: int) -> np.ndarray:
    """(group,): how many different series each of `count` groups holds."""
    heads = stretches(groups, series)
    pairs = np.unique(series[heads].astype(np.int64) * count + groups[heads])
    return np.bincount(pairs % count, minlength=count)
