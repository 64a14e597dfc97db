"""Stand-ins for missing training cells.

They carry no loss, but the fitted covariance and their neighbours' targets see them. Straight
lines would teach the model that the data is smoother than it is. And if it can tell them from real
cells, it draws only the kind of series that has none.
"""

import numpy as np

from tsgen_lightning.timeaxis.segments import Segments

_DONORS = 10
"""The fewest real steps that one is chosen from."""


def impute(segments: Segments, dense: np.ndarray, discrete: list[slice], reach: int) -> None:
    """Replace NaN in (place, feature) in place. Up to `reach` steps from a known cell, the features
    of `discrete` columns take real steps. All else is a first-order autoregression that is as
    rough as the feature and passes through its known cells."""
    random = np.random.default_rng(0)
    joined = np.ones(len(dense), bool)
    joined[segments.offsets[:-1]] = False
    for part in discrete:
        _hot_deck(dense[:, part], joined[1:], reach, random)
        _hot_deck(dense[::-1, part], joined[:0:-1], reach, random)
    for column in dense.T:
        blank = np.isnan(column)
        if not blank.any():
            continue
        if blank.sum() > len(column) - 2 or not (variance := float(np.nanvar(column))):
            column[blank] = 0 if blank.all() else np.nanmean(column)
            continue
        from scipy.signal import lfilter

        memory = np.clip(1 - _step_variance(column, variance) / (2 * variance), 1e-6, 1 - 1e-9)
        draws = random.standard_normal(len(column)) * np.sqrt(variance)
        free = lfilter([np.sqrt(1 - memory**2)], [1, -memory], draws, zi=draws[-1:])[0]
        free += np.nanmean(column)
        pull = np.nan_to_num(column - free)[:, None]
        segments.regress(pull, blank, memory)
        column[blank] = (free + pull[:, 0])[blank]


def _hot_deck(
    cells: np.ndarray, joined: np.ndarray, reach: int, random: np.random.Generator
) -> None:
    """Go on from known (place, feature), in place, as real rows with the same value do. Each place
    but the last is `joined` to the next, or not."""
    blank, weights = np.isnan(cells[:, 0]), np.arange(1, cells.shape[1] + 1)
    known = np.flatnonzero(joined & ~blank[:-1])
    ends, donors = known[blank[known + 1]], known[~blank[known + 1]]
    if not (len(ends) and len(donors)):
        return
    donors = donors[(cells[donors] @ weights).argsort(kind="stable")]
    keys, goes_on = cells[donors] @ weights, np.r_[joined & blank[1:], False]
    for _ in range(reach):
        low, high = (np.searchsorted(keys, cells[ends] @ weights, s) for s in ("left", "right"))
        more = (_DONORS + 1 - (high - low)).clip(0) // 2
        chosen = donors[random.integers((low - more).clip(0), (high + more).clip(max=len(keys)))]
        stays = (cells[chosen] == cells[chosen + 1]).all(1, keepdims=True)
        cells[ends + 1] = np.where(stays, cells[ends], cells[chosen + 1])
        ends = ends[goes_on[ends + 1]] + 1


def _step_variance(column: np.ndarray, variance: float) -> float:
    """Of a step or, for a smooth feature, of the bends that a line between neighbours misses."""
    estimates = [2 * variance]
    for order, share in ((1, 1), (2, 0.5)):
        changes = np.diff(column, order)
        if not np.isnan(changes).all():
            estimates.append(share * float(np.nanmean(changes**2)))
    return min(estimates)
