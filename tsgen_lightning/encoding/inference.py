"""Choose a column's codec, precision and range from its training values."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from tsgen_lightning.encoding.codecs import Angle, Codec, Continuous, Fixed, QuantileTransform
from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.heaping import find_heaps

_KNOTS, _SAMPLE = 256, 200_000
"""Of a quantile transform, and the most rows that a column's traits are judged by."""
_HEAVY = 0.25
"""The share of rows from which a network finds a point mass by itself."""
_LEVELS, _RECURRING = 12, 5
"""So few values that each recur so often, as in a flag or a rating, are the only ones."""
_VISITS = 3
_ROOT_GAIN, _LOG_GAIN = 0.05, 0.02
"""The log-likelihood per step that a transform has to gain over none."""
_FAR, _SPIKY, _FEWEST_SPIKES = 4, 2, 10
"""In interquartile ranges: a spike's distance, and a deviation near three times a normal's."""
_GAP = 0.25
"""Of the range. No value is drawn inside a gap between neighbouring values that is wider."""
_FLAT_KURTOSIS = 2.1
"""Between that of even values, 1.8, and of triangular ones, 2.4."""


def infer_column(
    name: str,
    values: np.ndarray,
    *,
    integer: bool = False,
    period: float | None = None,
    bounds: tuple[float, float] = (-np.inf, np.inf),
    condition: bool = False,
    recorded: np.ndarray | None = None,
    predicted: bool = False,
    cut: tuple[bool, bool] = (False, False),
) -> Column:
    """`values` are in time order, NaN where missing. A condition is only standardised.
    If some were interpolated, the codec is chosen from those that were `recorded`.
    Extremes that a covariate has `predicted` keep their distance from the rest. An end that was
    `cut` off is no floor or ceiling."""
    values = values[~np.isnan(values)]
    if not len(values):
        return Column(name, Fixed())
    distinct, counts = np.unique(values, return_counts=True)
    decimals, multiple = find_precision(distinct)
    size = np.abs(distinct).max() or 1.0
    column = Column(
        name,
        Fixed(float(distinct[0])),
        integer=bool(integer and decimals == 0 and size < 2**53),
        decimals=decimals,
        multiple=multiple,
        low=float(bounds[0]),
        high=float(bounds[1]),
        least=float(distinct[0]),
        most=float(distinct[-1]),
        mean=float(values.mean()),
        deviation=float((values / size).std() * size) or 1.0,
    )
    if len(distinct) == 1:
        return replace(column, low=column.least, high=column.most)
    if period is not None:
        return replace(column, codec=Angle(period, -period / 2 if distinct[0] < 0 else 0.0))
    if condition:
        # A rare flag would otherwise reach the network as a hundred deviations.
        reach = max(column.most - column.mean, column.mean - column.least)
        return replace(column, codec=Continuous(column.mean, max(column.deviation, reach / 10)))

    if recorded is not None:
        values = recorded[~np.isnan(recorded)]
        distinct, counts = np.unique(values, return_counts=True)
    levels = len(distinct) <= _LEVELS and counts.min() >= _RECURRING
    repeats = np.where(_recur(values, distinct), counts, 1)
    floor = levels or (_is_limit(repeats, counts.sum()) and not cut[0])
    ceiling = levels or (_is_limit(repeats[::-1], counts.sum()) and not cut[1])
    share = distinct[0] >= 0 and distinct[-1] in (1, 100) and counts[-1] > 1
    # A range that the user gives replaces the one that the data suggests.
    low = bounds[0] if np.isfinite(bounds[0]) else 0.0 if distinct[0] >= 0 else -np.inf
    high = bounds[1] if np.isfinite(bounds[1]) else distinct[-1] if share or ceiling else np.inf
    codec: Codec
    some = values[:: 1 + len(values) // _SAMPLE] / size
    odd = _is_flat_noise(values[:_SAMPLE] / size) or (not predicted and _is_spiky(some))
    if floor or ceiling or _has_masses(repeats, counts.sum()) or odd:
        codec = _quantile_transform(distinct, counts, floor, ceiling)
    else:
        if decimals is None:
            column = replace(column, decimals=_meaningful_decimals(distinct, column.deviation))
        some = column.rounded(values[:: 1 + len(values) // _SAMPLE])
        heaps = find_heaps(some, column.unit)
        codec = replace(_continuous(values[:_SAMPLE], values), heaps=heaps)
    return replace(column, codec=codec, low=float(low), high=float(high))


def find_precision(distinct: np.ndarray) -> tuple[int | None, int]:
    """The decimals that the values have, and the multiple of the last one that they keep to."""
    distinct = distinct[:: 1 + len(distinct) // _SAMPLE]
    size = np.abs(distinct)
    for decimals in range(23):
        if decimals and size.max() * 10.0**decimals > 1e12:
            break
        units = np.rint(distinct * 10.0**decimals)
        if (np.abs(units / 10.0**decimals - distinct) <= 1e-14 * size).all():
            evident = len(distinct) >= 6 and size.max() < 2**53
            return decimals, int(np.gcd.reduce(units.astype(np.int64))) if evident else 1
    return None, 1


def _meaningful_decimals(distinct: np.ndarray, deviation: float) -> int | None:
    """For a source that is not rounded: the seven digits that a model's float32 resolves."""
    finest = min(deviation, distinct[0]) if distinct[0] > 0 else deviation
    decimals = max(0, 7 - int(np.log10(finest) // 1))
    return decimals if decimals < 23 and np.abs(distinct).max() * 10.0**decimals < 1e15 else None


def _recur(values: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """Whether the values come back to each of the `distinct` ones, or it is zero. One that is only
    held for a while, as a regulated price or a stuck sensor's reading is, is no point mass."""
    arrivals = values[np.diff(values, prepend=np.nan) != 0]
    return (np.unique(arrivals, return_counts=True)[1] >= _VISITS) | (distinct == 0)


def _is_limit(counts: np.ndarray, total: int) -> bool:
    """Whether values gather at the end where `counts` begins, instead of thinning out."""
    return bool(counts[0] >= max(4, 0.002 * total, 0.3 * counts[1:4].mean()))


def _has_masses(counts: np.ndarray, total: int) -> bool:
    shares = counts / total
    around = np.convolve(shares, [0.5, 0, 0.5])[1:-1]
    stands_out = (shares > 0.03) & (shares > 4 * around)
    return bool(((stands_out | (shares > 0.1)) & (counts >= _RECURRING)).any())


def _is_flat_noise(head: np.ndarray) -> bool:
    """Whether values jump about evenly between two edges, which normal tails would overshoot."""
    if len(head) < 500 or not head.std():
        return False
    standard = (head - head.mean()) / head.std()
    return bool(
        (standard**4).mean() < _FLAT_KURTOSIS and abs((standard[1:] * standard[:-1]).mean()) < 0.2
    )


def are_far(values: np.ndarray) -> np.ndarray:
    if np.isnan(values).all():
        return ~np.isnan(values)
    low, middle, high = np.nanquantile(values[:: 1 + len(values) // _SAMPLE], [0.25, 0.5, 0.75])
    return abs(values - middle) > _FAR * (high - low)


def _is_spiky(values: np.ndarray) -> bool:
    """Whether frequent spikes make up most of the variance, also of the logarithm. Standardised,
    the ordinary values would be a sliver."""
    for scaled in (values, *([np.log(values)] if values.min() > 0 else [])):
        far = are_far(scaled)
        if (
            scaled.std() < _SPIKY * np.ptp(np.quantile(scaled, [0.25, 0.75]))
            or np.count_nonzero(far[1:] & ~far[:-1]) < _FEWEST_SPIKES
        ):
            return False
    return True


def _continuous(head: np.ndarray, values: np.ndarray) -> Continuous:
    """The power under which the steps of `head` are likeliest as Gaussian, and its moments."""
    size = np.abs(values).max()
    power = 1.0
    if values.min() >= 0 and len(head) > 10 and head.max() > head.min():
        head = head / size
        log = np.log(np.maximum(head, head[head > 0].min() / 2))
        # Log-likelihoods with their Jacobians.
        fits = {
            1.0: -_log_spread(head),
            0.5: -_log_spread(2 * head**0.5) - log.mean() / 2 - _ROOT_GAIN,
        }
        if values.min() > 0:
            fits[0.0] = -_log_spread(log) - log.mean() - _LOG_GAIN
        power = max(fits, key=lambda candidate: fits[candidate])
    bent = Continuous(0.0, 1.0, power).encode(values)
    size = np.abs(bent).max()
    return Continuous(float(bent.mean()), float((bent / size).std() * size), power)


def _log_spread(head: np.ndarray) -> float:
    return float(np.log(np.abs(np.diff(head)).mean() + 1e-300))


def _quantile_transform(
    distinct: np.ndarray, counts: np.ndarray, floor: bool, ceiling: bool
) -> QuantileTransform:
    """Standard normal features decode to the training shares, as a network's smooth output does
    not tell middling masses apart. It does find a heavy one, which ends halfway to the next."""
    shares = counts / counts.sum()
    ranks = shares.cumsum() - shares / 2
    normal = NormalDist()
    quantile = np.vectorize(normal.inv_cdf, otypes=[float])
    masses = (counts >= 3) & ((shares >= 0.002) | (len(distinct) <= _KNOTS))
    wide = np.flatnonzero(np.diff(distinct) > _GAP * (distinct[-1] - distinct[0]))
    masses[wide] = masses[wide + 1] = True
    wanted = np.linspace(normal.inv_cdf(ranks[0]), normal.inv_cdf(ranks[-1]), _KNOTS)
    spaced = np.searchsorted(ranks, [normal.cdf(score) for score in wanted[1:-1]])
    beside_mass = np.flatnonzero(np.convolve(masses, [1, 1, 1])[1:-1])
    kept = np.unique(np.r_[0, spaced, beside_mass, len(distinct) - 1])
    knots, ranks, own, masses = distinct[kept], ranks[kept], shares[kept], masses[kept]

    # A value's score is the mean of the normal between its two edges.
    lower = np.r_[-np.inf, quantile((ranks - own / 2)[1:])]
    upper = np.r_[quantile((ranks + own / 2)[:-1]), np.inf]
    means = (np.exp(-(lower**2) / 2) - np.exp(-(upper**2) / 2)) / np.sqrt(2 * np.pi) / own
    heavy = own > _HEAVY
    scores = np.where(heavy | ~masses, quantile(ranks), means)
    edges = np.where(masses[:-1], upper[:-1], lower[1:])
    edges = np.where(heavy[:-1] | heavy[1:], (scores[:-1] + scores[1:]) / 2, edges)
    if heavy.any():
        weights = np.diff(np.r_[0, ranks + own / 2])
        center = weights @ scores
        spread = np.sqrt(weights @ (scores - center) ** 2)
        scores, edges = (scores - center) / spread, (edges - center) / spread
    # Each tail continues the slope of the outermost unit of scores.
    below = np.interp(scores[0] + 1, scores, knots) - knots[0]
    above = knots[-1] - np.interp(scores[-1] - 1, scores, knots)
    tails = [0.0 if floor else float(below), 0.0 if ceiling else float(above)]
    return QuantileTransform(
        knots.tolist(), scores.tolist(), masses.tolist(), tails, edges.tolist()
    )
