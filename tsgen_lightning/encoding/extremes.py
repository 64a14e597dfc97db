"""Finding extremes that are too rare for a network to learn: spikes, floods and outages."""

import numpy as np

from tsgen_lightning.encoding.column import Column, encode, slices

_SHARES = (0.02, 0.001)
"""Of the rows, at either end, that may be cut off. If the first gives too many, the second."""
_MOST_EPISODES, _RARE = 30, 0.001
"""A network is left to learn them from more episodes than the first, at more than that rate."""
LONGEST_EPISODE = 4
"""In windows. What lasts longer is a level of the series."""
_FEWEST_ROWS = 20
"""Among fewer, a wide gap says little."""
_PRECISION = 0.4
"""A covariate predicts extremes if they are this share of the rows in which it has such values."""


def find_extremes(values: np.ndarray, series: np.ndarray, window: int) -> np.ndarray:
    """The places of short, rare episodes that a gap cuts off, as wide as the range of the rest."""
    seen = np.flatnonzero(~np.isnan(values))
    known = values[seen]
    for share in _SHARES if len(known) >= _FEWEST_ROWS else ():
        low, high = _ordinary_range(known, 1 + int(share * len(known)))
        found = np.flatnonzero((known < low) | (known > high))
        if not len(found) or (low == high and not np.ptp(known[found])):  # or only a flag
            break
        owner = series[seen[found]]
        heads, lengths = runs_of(found, owner)
        first, last = seen[found[heads]], seen[found[heads] + lengths - 1]
        short = (lengths <= LONGEST_EPISODE * window) & _are_passing(first, last, series)
        if len(heads) <= max(_MOST_EPISODES, _RARE * len(known)) and short.all():
            return seen[found]
    return seen[:0]


def _are_passing(first: np.ndarray, last: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Whether runs of rows take at most half of their series, blank rows included."""
    edges = np.flatnonzero(np.diff(series, prepend=-1, append=-1))
    return last - first + 1 <= np.diff(edges)[np.searchsorted(edges, first, "right") - 1] / 2


def are_predicted(places: np.ndarray, covariate: np.ndarray) -> bool:
    """Whether a covariate tells when the extremes at `places` happen, as a holiday flag may."""
    if not len(during := covariate[places][~np.isnan(covariate[places])]):
        return False
    low, high = np.quantile(during, [0.1, 0.9], method="nearest")
    telling = len(runs_of(places)[0]) > 1 or high == np.nanmax(covariate)
    return bool(
        telling and len(during) >= _PRECISION * ((covariate >= low) & (covariate <= high)).sum()
    )


def are_extreme(
    column: Column, values: np.ndarray, path: np.ndarray, window: int, expected: bool = False
) -> np.ndarray:
    """Which of any values are such episodes: short, entered by a jump, and beyond the column's
    ordinary range by as much again. Where they are `expected`, one among blanks needs no jump."""
    reach, extreme = column.most - column.least, np.zeros(len(values), bool)
    beyond = (values < column.least - reach) | (values > column.most + reach)
    if beyond.any():
        seen = np.flatnonzero(~np.isnan(values))
        found, known, owner = np.flatnonzero(beyond[seen]), values[seen], path[seen]
        heads, lengths = runs_of(found, owner[found])
        first, last, jumps = found[heads], found[heads] + lengths - 1, np.zeros(len(heads), bool)
        alone = expected & _are_passing(seen[first], seen[last], path)
        for inner, outer in ((first, first - 1), (last, last + 1)):
            outer = outer.clip(0, len(seen) - 1)
            alone &= (owner[outer] != owner[inner]) | (outer == inner)
            jumps |= (owner[outer] == owner[inner]) & (abs(known[outer] - known[inner]) > reach / 2)
        extreme[seen[found]] = ((jumps | alone) & (lengths <= LONGEST_EPISODE * window)).repeat(
            lengths
        )
    return extreme


def runs_of(places: np.ndarray, owner: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Where among `places` each run of consecutive ones begins, and its length."""
    begins = np.diff(places, prepend=-2) != 1
    heads = np.flatnonzero(begins if owner is None else begins | (np.diff(owner, prepend=-1) != 0))
    return heads, np.diff(heads, append=len(places))


def _ordinary_range(values: np.ndarray, few: int) -> tuple[float, float]:
    """Each end moves out from the `few`th value until a gap stops it."""
    values = np.partition(values, [few, -few - 1])
    lowest, highest = np.sort(-values[: few + 1]), np.sort(values[-few - 1 :])

    def end(outwards: np.ndarray, other: float) -> float:
        cuts = np.flatnonzero(np.diff(outwards) > outwards[:-1] + other)
        return float(outwards[cuts[0] if len(cuts) else -1])

    ends = float(lowest[0]), float(highest[0])
    while (wider := (end(lowest, ends[1]), end(highest, ends[0]))) != ends:
        ends = wider
    return -ends[0], ends[1]


def encode_covariates(
    columns: list[Column], numbers: np.ndarray, series: np.ndarray, window: int
) -> np.ndarray:
    """For training, without the wild entries that would decide a regression on their own."""
    features = encode(columns, numbers)
    for column, values, part in zip(columns, numbers.T, slices(columns), strict=True):
        if column.is_numeric:
            features[are_extreme(column, values, series, window), part] = np.nan
    return features
