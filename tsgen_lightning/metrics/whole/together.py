"""What series share: their swings, and so the peak of their sum."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tsgen_lightning.metrics.whole.jackknife import GROUPS, Contrast, Estimate
from tsgen_lightning.metrics.whole.records import mean_by
from tsgen_lightning.metrics.whole.signals import FEWEST_READINGS, Signal, Signals
from tsgen_lightning.metrics.whole.study import Scale, Study
from tsgen_lightning.timeaxis.calendar import DAY_SECONDS

_CORRELATION, _PAIR_GAP = 0.15, 0.2
"""The gaps that matter: in the mean correlation, and in that of a single pair."""
_PEAK = np.log(4 / 3)
"""In the peak's height above the period's mean."""
_SMALLEST_FLEET = 5
_PAIRED_SERIES = 64
"""The most series whose correlations are taken pair by pair."""
_FULL = 0.8
"""The share of a fleet that must have a reading for their mean to stand for it."""


def _are_simultaneous(study: Study, fewest: int = 2) -> bool:
    if not study.dated or study.events:
        return False
    return all(np.bincount(side.records.sample).max() >= fewest for side in study.sides)


def _swings(study: Study, signal: Signal) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Standardised anomalies of each day, or of each step: their rows, moments and values."""
    rows, values = signal.rows, signal.anomalies
    number = signal.side.moment[rows]
    if (day := _day(study)) is not None:
        periods = signal.periods(day)
        rows, number, values = periods.rows, periods.number, periods.mean(values)
    run = signal.side.run[rows]
    values = values / (np.sqrt(mean_by(run, values**2))[run] + 1e-300)
    sample = signal.side.records.sample[signal.side.records.series[rows]].astype(np.int64)
    return rows, pd.factorize(sample * (np.ptp(number) + 1) + number)[0], values


def _day(study: Study) -> Scale | None:
    day = Scale("day", DAY_SECONDS)
    within_a_day = study.dated and (study.real.records.axis.seconds or 0) <= DAY_SECONDS / 2
    return day if within_a_day and study.duration >= 30 * DAY_SECONDS else None


def shared_swing(signals: Signals, signal: Signal) -> Estimate:
    """The mean correlation of two series' anomalies, in time that grows with the rows alone."""
    rows, moment, values = _swings(signals.study, signal)
    others = np.bincount(moment, values)[moment] - values
    count = np.bincount(moment)[moment] - 1.0
    terms = [values * others, values**2 * count]
    found = signal.side.estimate(rows, terms, lambda a, b, _: a / b)
    # A series also stands in the others' terms, so leaving it out would move it twice as far.
    return found if signals.study.paired else found._replace(moves=2 * found.moves)


def dependence_gaps(signals: Signals) -> Iterator[Contrast]:
    study = signals.study
    if not _are_simultaneous(study):
        return
    unit = "day" if _day(study) else study.step_name.removesuffix("s")
    scale = f"from {unit} to {unit}"
    found = [shared_swing(signals, signal) for signal in signals.both]
    what = f"The correlation of {{}} between two series, {scale},"
    yield from signals.contrast(what, found, _CORRELATION)
    if study.paired and study.named:
        what = f"The usual gap in the correlation of {signals.label} between two series, {scale},"
        tables = [swings_by_series(signals, signal) for signal in signals.both]
        yield from _pair_gap(signals.column, what, *tables)


def swings_by_series(signals: Signals, signal: Signal) -> pd.DataFrame:
    """Moments in order by series, which are labelled by their owners if they have any."""
    rows, moment, values = _swings(signals.study, signal)
    records = signal.side.records
    own = records.owner if records.owner.min() >= 0 else np.arange(records.count)
    labels = np.unique(own)[:_PAIRED_SERIES]
    kept = np.isin(own, labels)[records.series[rows]]
    table = np.full((moment.max() + 1, len(labels)), np.nan, np.float32)
    table[moment[kept], np.searchsorted(labels, own[records.series[rows[kept]]])] = values[kept]
    return pd.DataFrame(table, columns=labels)


def pair_correlations(table: pd.DataFrame) -> pd.DataFrame:
    """Of standardised anomalies, NaN for a pair that has few moments in common."""
    seen, values = table.notna().astype(np.float32), table.fillna(0)
    squares = (values**2).T @ seen
    found = (values.T @ values) / np.sqrt(squares * squares.T)
    return found.where((seen.T @ seen >= FEWEST_READINGS) & ~np.eye(table.shape[1], dtype=bool))


def _pair_gap(column: str, what: str, real: pd.DataFrame, other: pd.DataFrame) -> list[Contrast]:
    """Chance is twice the gap between two halves of the smaller table, in alternate stretches."""

    def gap(one: pd.DataFrame, other: pd.DataFrame) -> float:
        return float((pair_correlations(one) - pair_correlations(other)).abs().stack().mean())

    smaller = min(real, other, key=len)
    half = np.arange(len(smaller)) * GROUPS // len(smaller) % 2 == 0
    found, chance = gap(real, other), 2 * gap(smaller[half], smaller[~half])
    if not np.isfinite(found + chance):
        return []
    return [Contrast(column, what, 0, found, found, chance, _PAIR_GAP)]


def joint_peak_gaps(signals: Signals) -> Iterator[Contrast]:
    """The highest mean over a fleet in each period. Both fleets have as many series."""
    study = signals.study
    if signals.kind == "code" or not _are_simultaneous(study, _SMALLEST_FLEET):
        return
    size = min(int(np.bincount(side.records.sample).max()) for side in study.sides)
    for scale in study.scales(8)[-1:]:
        (real, one), (generated, other) = (
            _joint_peak(signals, s, scale, size) for s in signals.both
        )
        what = f"The peak in a {scale.name} of {{}}, as the mean of {size:,} series,"
        for contrast in signals.contrast(what, [real, generated], _PEAK):
            yield contrast._replace(real=one, generated=other)


def _joint_peak(
    signals: Signals, signal: Signal, scale: Scale, size: int
) -> tuple[Estimate, float]:
    """The logarithm of its height above the period's mean, as a share of that mean for an amount;
    and the peak itself. The observations are the readings that make up each peak."""
    side, samples = signal.side, pd.Series(signal.side.records.sample)
    turn = samples.groupby(samples).cumcount() // size
    fleet = samples.groupby([samples, turn]).ngroup().to_numpy()[signal.series]
    moment, _ = pd.factorize(fleet * len(side.distinct) + side.moment[signal.rows])
    counts = np.bincount(moment)
    reading = np.empty(len(counts), np.intp)
    reading[moment] = np.arange(len(moment))
    means = pd.Series(np.bincount(moment, signal.values) / counts)
    full = counts >= _FULL * np.quantile(counts[moment], 0.75)
    periods = signal.periods(scale)
    keys = [fleet[reading][full], side.period(scale)[signal.rows[reading]][full]]
    peaks = np.flatnonzero(np.isin(moment, means[full].groupby(keys).idxmax()))
    usual = np.add.reduceat(signal.values, periods.heads) / np.diff(
        periods.heads, append=len(moment)
    )
    usual = usual[np.searchsorted(periods.heads, peaks, "right") - 1]
    base = usual if signals.is_amount else np.full(len(peaks), signals.deviation)
    terms = [signal.values[peaks] - usual, base]
    found = side.estimate(signal.rows[peaks], terms, lambda a, b, _: np.log(a / b + 0.1))
    return found, float(signal.values[peaks].mean())
