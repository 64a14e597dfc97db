"""How series differ from each other, and whether each stays itself."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from tsgen_lightning.metrics.whole.jackknife import Contrast, Estimate, itemised, jackknife, worst
from tsgen_lightning.metrics.whole.records import mean_by
from tsgen_lightning.metrics.whole.signals import Signal, Signals
from tsgen_lightning.metrics.whole.study import FEWEST_COMPARED

_SPREAD = np.log(1.5)
"""Half as wide again."""
_KEPT = 0.3
"""In correlation."""
_OWN, _OWN_WORST = 0.25, 0.6
"""The usual and the worst miss of a series' own mean that matter, in the unit of a mean's gap."""
_SHAPES = {"hour": ("hour", 24, "daily"), "weekday": ("day_of_week", 7, "weekly")}


def _are_many(signals: Signals) -> bool:
    return all(np.count_nonzero(np.diff(s.series)) + 1 >= FEWEST_COMPARED for s in signals.both)


def difference_gaps(signals: Signals) -> Iterator[Contrast]:
    """The spread of the series' means; for named series, also each one's own mean."""
    if _are_many(signals):
        floor, found = 0.05 * signals.deviation, []
        for signal in signals.both:
            means = mean_by(signal.run, signal.values)
            runs = np.flatnonzero(~np.isnan(means))
            terms = [abs(means[runs] - np.median(means[runs])) + floor]
            rows = signal.side.run_head[runs]
            found.append(
                signal.side.estimate(rows, terms, lambda a, n: np.log(a / n), of_series=True)
            )
        what = "The usual difference in mean {} between a series and the middle one"
        yield from signals.contrast(what, found, _SPREAD, "log", floor)
    if signals.study.paired and signals.study.real.records.count > 1 and not signals.study.events:
        yield from _own_levels(signals)


def _own_levels(signals: Signals) -> Iterator[Contrast]:
    study = signals.study
    count = int(study.real.records.owner.max()) + 1
    real, generated = (
        jackknife(
            {"time": s.side.time_groups[s.rows]},
            [s.less_cycles_of(signals.real)],
            item=s.side.records.owner[s.series],
            items=count,
        )
        for s in signals.both
    )
    real = real._replace(aligned=study.real.aligned)
    size = np.maximum(real.value, signals.unit / 2) if signals.is_amount else signals.unit
    names = study.ids or range(count)
    whats = [f"The mean of {signals.label} in series {name}" for name in names]
    practical = np.full(count, _OWN_WORST) * size
    if not (found := itemised(signals.column, whats, (real, generated), practical)):
        return
    # Series may share their weather, so their errors need not average out.
    usual, margin = np.mean([(part.gap, part.chance) for part in found], 0)
    what = f"The usual gap between a series' mean {signals.label} and its real one"
    yield Contrast(signals.column, what, 0, usual, usual, margin, _OWN * signals.unit)
    if not study.protected:
        yield from worst(found)


def habit_gaps(signals: Signals) -> Iterator[Contrast]:
    """From the first quarter of each run to the last: its rank, and its own daily shape."""
    study = signals.study
    if study.events or not _are_many(signals):
        return
    over = "from the first quarter of a series to the last"
    what = f"The correlation of a series' level of {{}} {over}"
    yield from signals.contrast(what, [_level_kept(s) for s in signals.both], _KEPT)
    cycle = next((cycle for cycle in _SHAPES if cycle in study.cycles), None)
    if cycle and study.span >= 16 * _SHAPES[cycle][1]:
        part, slots, word = _SHAPES[cycle]
        what = f"The correlation of a series' own {word} shape of {{}} {over}"
        yield from signals.contrast(
            what, [_shape_kept(s, part, slots) for s in signals.both], _KEPT
        )


def _ends(signal: Signal, values: np.ndarray, slot: np.ndarray | int, slots: int) -> np.ndarray:
    """(2, run, slot): means in the first quarter and in the last."""
    progress, runs = signal.side.progress[signal.rows], len(signal.side.run_head)
    cell = signal.run * slots + slot
    ends = [
        mean_by(cell[at], values[at], runs * slots) for at in (progress < 0.25, progress > 0.75)
    ]
    return np.reshape(ends, (2, runs, slots))


def _correlated(signal: Signal, runs: np.ndarray, one: np.ndarray, other: np.ndarray) -> Estimate:
    """Of (run, slot) deviations."""
    if len(runs) < FEWEST_COMPARED:
        runs, one, other = runs[:0], one[:0], other[:0]
    terms = [(one * other).sum(1), (one**2 + other**2).sum(1) / 2]
    rows = signal.side.run_head[runs]
    return signal.side.estimate(rows, terms, lambda a, b, _: a / b, of_series=True)


def _level_kept(signal: Signal) -> Estimate:
    ends = _ends(signal, signal.values, 0, 1)
    runs = np.flatnonzero(np.isfinite(ends).all((0, 2)))
    ranks = rankdata(ends[:, runs], axis=1) - (len(runs) + 1) / 2
    return _correlated(signal, runs, *ranks)


def _shape_kept(signal: Signal, part: str, slots: int) -> Estimate:
    """Each shape has length 1, and is taken less the shape that all series have."""
    ends = _ends(signal, signal.values, signal.side.calendar(part)[signal.rows], slots)
    ends = ends[..., np.isfinite(ends).any(1).all(0)]
    runs = np.flatnonzero(np.isfinite(ends).all((0, 2)))
    if not (shapes := ends[:, runs]).size:
        return _correlated(signal, runs[:0], *shapes)
    shapes = shapes - shapes.mean(2, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=2, keepdims=True) + 1e-300
    return _correlated(signal, runs, *(shapes - shapes.mean(1, keepdims=True)))
