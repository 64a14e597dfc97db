"""Memory and dependence in encoded rows. Arrays are (series, step, feature), NaN where missing."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from tsgen_lightning.series.levels import BAND_COUNT, BAND_OF_LEVEL, MOST_FACTORS
from tsgen_lightning.series.pyramid import DEPTH, mean_variances, wavelet_variances

_OCTAVES = (0, 1, 3, 5, 7)
"""The first octave of Haar wavelets that each band of levels mostly shows in."""
EVIDENT = 3.0
"""Standard errors, below which a correlation counts as none."""
_HIGHEST = 0.999
_MANY_SERIES, _OFFSETS = 10, 4
_SWING = 0.2
"""How far an autocorrelation must go below zero, and then above it, to show a cycle."""
_FEWEST_CHANGES, _UNEVEN = 30, 0.5
_SAME, _LASTING = 0.1, 1 / 3
"""In standard deviations, and the share that lasts if its mean duration is about a window."""


def variances_of_means(values: np.ndarray, lags: int) -> np.ndarray:
    """(octave, feature), up to a mean over `lags` steps."""
    return mean_variances(autocovariances_of(values, lags))


def wandering_cycle(covariances: np.ndarray, window: int) -> int:
    """The period of a cycle that keeps neither its length nor its phase, as the sun's does, or 0:
    where one of the `covariances` (lag, feature), after a trough, has its highest peak."""
    best, period = _SWING, 0
    for own in covariances.T:
        trough = int(own[: len(own) // 3 + 1].argmin())
        peak = trough + int(own[trough : 3 * trough + 1].argmax())
        if 2 * peak > window and (swing := min(own[peak], -own[trough]) / (own[0] + 1e-300)) > best:
            best, period = swing, peak
    return period


def autocovariances_of(values: np.ndarray, lags: int) -> np.ndarray:
    """(lag, feature)"""
    size, found = next_fast_len(values.shape[1] + lags), []
    for feature in np.moveaxis(values, 2, 0):
        seen, own = ~np.isnan(feature), np.nan_to_num(feature).astype(float)
        counts, sums, squares = (rfft(x, size) for x in (seen.astype(float), own, own**2))
        pairs, products, sizes = (
            irfft((one * other.conj()).real.sum(0), size)[:lags]
            for one, other in ((counts, counts), (sums, sums), (squares, counts))
        )
        # Each lag is scaled by its own rows, so that neither a drift nor a few storms bias it.
        lag = np.flatnonzero((pairs > 0.5) & (sizes > 1e-9 * sizes[0]))
        correlation = (
            np.interp(range(lags), lag, products[lag] / sizes[lag]) if len(lag) else 0 * pairs
        )
        found.append(correlation * sizes[0] / max(pairs[0], 1))
    return np.stack(found, 1)


def has_momentum(walks: np.ndarray, window: int) -> np.ndarray:
    """(level, feature), from the window on: whether consecutive changes over 2^level steps go
    together. What many series share counts for nothing: they all repeat one piece of chance."""
    found = np.zeros((DEPTH, walks.shape[2]), bool)
    for level in range(window.bit_length() - 1, min(DEPTH, (walks.shape[1] // 3).bit_length())):
        parts = min(2**level, _OFFSETS)
        levels = walks[:, :: 2**level // parts].astype(float)
        changes = np.ma.masked_invalid(levels[:, parts:] - levels[:, :-parts])
        changes -= changes.mean(0) if len(walks) >= _MANY_SERIES else changes.mean((0, 1))
        # Products that overlap are added up first, since they are not so many measurements.
        products = (changes[:, :-parts] * changes[:, parts:]).filled(0)
        products = np.add.reduceat(products, np.arange(0, products.shape[1], 2 * parts), 1)
        found[level] = products.sum((0, 1)) > EVIDENT * np.sqrt(np.square(products).sum((0, 1)))
    return found


def keeps_states(means: np.ndarray) -> np.ndarray:
    """(feature,): whether the means of consecutive windows stay put and then jump, as a machine's
    states do. Their changes are then far less even than those between any two windows."""
    if means.shape[1] < 2:
        return np.zeros(means.shape[2], bool)
    rows = means.reshape(-1, means.shape[2])
    shapes = []
    for changes in np.diff(means, axis=1), rows - np.random.default_rng(0).permutation(rows):
        changes = np.ma.masked_invalid(changes.reshape(-1, means.shape[2]))
        shape = abs(changes).mean(0) ** 2 / (changes**2).mean(0)
        shapes.append(np.where(changes.count(0) >= _FEWEST_CHANGES, shape.filled(np.nan), np.nan))
    return shapes[0] < _UNEVEN * shapes[1]


def outlasts_windows(windows: np.ndarray) -> np.ndarray:
    """(feature,) of (window, time, feature): whether values other than its usual one often last for
    a whole window, as a customer's plan does. Those of rain never do."""
    found = np.zeros(windows.shape[2], bool)
    for feature, own in enumerate(np.moveaxis(windows, 2, 0)):
        own = own[~np.isnan(own).any(1)]
        if len(own):
            near = _SAME * own.std()
            unusual = own[abs(own[:, 0] - np.median(own)) > near]
            lasting = np.count_nonzero(np.ptp(unusual, axis=1) <= near)
            found[feature] = lasting >= max(_FEWEST_CHANGES, _LASTING * len(unusual))
    return found


def band_correlations(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(band, feature, series, series): correlations in Fisher's z, and their standard errors."""
    count, _, features = values.shape
    products, squares, fourths, pairs = np.zeros((4, BAND_COUNT, features, count, count))
    means, octave = np.moveaxis(values, 2, 0), 0
    while means.shape[2] > 1:
        first, second = means[..., :-1:2], means[..., 1::2]
        details, band = second - first, np.searchsorted(_OCTAVES, octave, "right") - 1
        seen, details = (~np.isnan(details)).astype(np.float32), np.nan_to_num(details)
        # Each wavelet counts by its share of the variance.
        products[band] += details @ details.mT * 2**octave
        squares[band] += details**2 @ seen.mT * 2**octave
        fourths[band] += details**2 @ details.mT**2 * 4**octave
        pairs[band] += seen @ seen.mT
        means, octave = (np.fmin(first, second) + np.fmax(first, second)) / 2, octave + 1
    correlation = products / np.sqrt(squares * squares.mT + 1e-300)
    # The sandwich estimate, which allows for heavy tails; widened, since wavelets are correlated.
    errors = 1.5 * fourths / (squares * squares.mT + 1e-300) / (1 + 2 * correlation**2)
    errors = np.sqrt(np.maximum(errors, 1.5 / (pairs - 6).clip(1)))
    errors[(pairs <= 8) | np.eye(count, dtype=bool)] = np.inf
    return np.arctanh(correlation.clip(-_HIGHEST, _HIGHEST)), errors


def overlaps(variances: np.ndarray) -> np.ndarray:
    """(feature, measured band, band of levels): the variance that the one sees of the other."""
    measured = np.eye(BAND_COUNT)[np.searchsorted(_OCTAVES, range(_OCTAVES[-1] + 3), "right") - 1]
    parts = wavelet_variances(list(range(_OCTAVES[-1] + 3)), len(measured) + 1)[:-1]
    levels = np.eye(BAND_COUNT)[BAND_OF_LEVEL[: len(measured)]]
    return (
        np.einsum("om,ol,lf,lb->fmb", measured, parts, variances[: len(measured)], levels) + 1e-30
    )


def without_noise(found: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The `band_correlations` that are evident. Each pair is expected to follow its own faster band
    and the other pairs, and keeps of its difference from that what chance cannot explain."""
    count = found.shape[-1]
    kept = np.zeros_like(found)
    overlap = np.isfinite(errors[0])
    faster = np.zeros_like(found[0])

    def total(terms: np.ndarray) -> np.ndarray:
        return terms.sum((1, 2), keepdims=True)

    for band, (own, error) in enumerate(zip(found, errors, strict=True)):
        weight = error**-2.0
        doubt = count / 2  # pairs share their series, so they are not so many measurements
        slope = (total(weight * own * faster) / doubt + 25) / (
            total(weight * faster**2) / doubt + 25
        )
        expected = slope.clip(0) * faster
        weight = weight * (abs(own - expected) < EVIDENT * error)
        common = total(weight * (own - expected)) / (total(weight) + 1e-12)
        expected += _garrote(common, np.sqrt(2 * np.sqrt(doubt) / (total(weight) + 1e-12)))
        faster = kept[band] = (expected + _garrote(own - expected, error)) * overlap
    return kept


def _garrote(value: np.ndarray, error: np.ndarray) -> np.ndarray:
    return value * (1 - np.minimum(EVIDENT * error / (abs(value) + 1e-12), 1) ** 4)


def factors_of(scores: np.ndarray, whole: bool) -> np.ndarray:
    """(band, feature, series, factor) whose products are nearest to these correlations in Fisher's
    z. What they leave of a series' variance is its own, and independent series have no factors;
    unless factors are to be the `whole` variance, so that a new site beside it can share all."""
    count = scores.shape[-1]
    values, vectors = np.linalg.eigh(np.where(np.eye(count), 1, np.tanh(scores)))
    own = values[..., max(0, count - MOST_FACTORS - 1), None].clip(0)
    own *= not whole or count > MOST_FACTORS
    strengths = (values - own)[..., ::-1][..., :MOST_FACTORS]
    loadings = (
        vectors[..., ::-1][..., :MOST_FACTORS]
        * np.sqrt(strengths * (strengths > 1e-3))[..., None, :]
    )
    return loadings / np.linalg.norm(loadings, axis=-1, keepdims=True).clip(1)
