"""What is rare: long spells, and the extremes of a year and of the whole record."""

from collections.abc import Iterator

import numpy as np

from tsgen_lightning.metrics.whole.jackknife import GROUPS, Contrast
from tsgen_lightning.metrics.whole.records import stretches
from tsgen_lightning.metrics.whole.signals import Signal, Signals

_SPELL = np.log(1.5)
"""Half as long again."""
_PEAK = np.log(4 / 3)
"""In the distance of a period's extreme from the mean."""
_JUMP, _JUMPS = 6, np.log(2)
"""Normal changes exceed 6 times their mean size once in 600,000 steps, and prices far oftener.
Half or twice as many matter."""
_RECORD = 0.15
"""Of the same distance, for a level that one table reaches often and the other never."""
_RARELY = 1e-3
"""The chance that one table has so many of the highest stretches of both."""
_FEWEST_PERIODS = 5
"""To tell what chance does to their extremes."""
_ZEROS = 0.05
"""A column has spells of zero if at least this share of it is zero, and as much is not."""


def spells_of(signals: Signals) -> tuple[str, list[tuple[np.ndarray, np.ndarray]]]:
    """What the spells are of, and for each table their first readings and their lengths.
    A blank neither ends a spell nor counts towards it."""
    if _ZEROS <= (signals.real.values == 0).mean() <= 1 - _ZEROS:
        state, inside = "at zero", [signal.values == 0 for signal in signals.both]
    else:
        state, inside = "above normal", [signal.anomalies > 0 for signal in signals.both]
    spells = []
    for signal, within in zip(signals.both, inside, strict=True):
        heads = stretches(signal.run, within)
        spells.append((heads[within[heads]], np.diff(heads, append=len(within))[within[heads]]))
    return state, spells


def spell_gaps(signals: Signals) -> Iterator[Contrast]:
    """The longest spell that begins in each year, or in the longest period that a run holds."""
    state, spells = spells_of(signals)
    for scale in signals.study.scales(1)[-1:]:
        found = []
        for signal, (heads, lengths) in zip(signals.both, spells, strict=True):
            periods, begun = signal.periods(scale), np.ones(len(signal.rows))
            begun[heads] = lengths
            longest = np.log(periods.reduce(np.maximum, begun))
            found.append(signal.side.estimate(periods.rows, [longest]))
        what = f"The longest spell of {{}} {state} in a {scale.name}, in {signals.study.step_name},"
        if min(part.size for part in found) >= _FEWEST_PERIODS:
            yield from signals.contrast(what, found, _SPELL, "log")


def extreme_gaps(signals: Signals) -> Iterator[Contrast]:
    if signals.kind == "code":
        return
    for sign, word in ((1, "highest"), (-1, "lowest")):
        if sign > 0 or not signals.is_amount:
            yield from _period_extremes(signals, sign, word)
            yield from _records(signals, sign, word)
    if signals.kind == "change":
        yield from _jumps(signals)


def _jumps(signals: Signals) -> Iterator[Contrast]:
    """Against the size of changes in their own year, so that no one crisis holds them all."""
    floor = 2 / min(len(signal.values) for signal in signals.both)
    for scale in signals.study.scales(1)[-1:]:
        found = []
        for signal in signals.both:
            heads, sizes = signal.periods(scale).heads, abs(signal.values - signal.values.mean())
            counts = np.diff(heads, append=len(sizes))
            jumps = sizes > _JUMP * (np.add.reduceat(sizes, heads) / counts).repeat(counts)
            found.append(signal.estimate(1.0 * jumps, formula=lambda a, n: np.log(a / n + floor)))
        what = f"The share of steps whose {{}} is {_JUMP} times the usual in their {scale.name}"
        for contrast in signals.contrast(what, found, _JUMPS, "log", floor):
            yield contrast._replace(is_share=True)


def _period_extremes(signals: Signals, sign: int, word: str) -> Iterator[Contrast]:
    """By the geometric mean of their distances from the period's mean, which one storm cannot
    decide."""
    for scale in signals.study.scales(1)[-2:]:
        found, usual = [], []
        for signal in signals.both:
            periods = signal.periods(scale)
            peaks = periods.reduce(np.maximum, sign * signal.values)
            reach = peaks - sign * periods.mean(signal.values) + 0.25 * signals.deviation
            found.append(signal.side.estimate(periods.rows, [np.log(reach)]))
            usual.append(sign * float(peaks.mean()))
        if min(part.size for part in found) >= _FEWEST_PERIODS:
            for contrast in signals.contrast(f"The {word} {{}} of a {scale.name}", found, _PEAK):
                yield contrast._replace(real=usual[0], generated=usual[1])


def _records(signals: Signals, sign: int, word: str) -> Iterator[Contrast]:
    """A level that many separate parts of one table reach, and the other never does."""
    sizes = [len(signal.values) for signal in signals.both]
    tops = [_tops(signal, sign) for signal in signals.both]
    for often, never in ((0, 1), (1, 0)):
        share = max(sizes[often] / sum(sizes), 0.5)
        needed = int(np.ceil(np.log(_RARELY) / np.log(share)))
        if needed > GROUPS or not np.isfinite(reached := tops[often][needed - 1]):
            continue
        record = float((sign * signals.both[never].values).max())
        # Of a table that is k times as large, the k-th highest part stands for an equal amount.
        if (times := min(sizes[never] // sizes[often], GROUPS // 2)) > 2:
            record = tops[never][times - 2] if np.isfinite(tops[never][times - 2]) else record
        practical = _RECORD * max(reached - sign * signals.mean, signals.deviation)
        what = (
            f"The {word} {signals.label}, beside a level that real data reaches again and again,",
            f"The {word} {signals.label} that comes again and again, beside the real record,",
        )[often]
        real, generated = (record, reached) if often else (reached, record)
        gap = max(reached - record, 0)
        yield Contrast(signals.column, what, sign * real, sign * generated, gap, 0, practical)


def _tops(signal: Signal, sign: int) -> np.ndarray:
    """(group,): what 1, 2, ... groups reach, in whichever partition has the lower."""
    ranked = []
    for groups in signal.side.partitions.values():
        tops = np.full(GROUPS, -np.inf)
        np.maximum.at(tops, groups[signal.rows], sign * signal.values)
        if np.isfinite(tops).sum() > 1:
            ranked.append(np.sort(tops)[::-1])
    return np.min(ranked, 0) if ranked else np.full(GROUPS, -np.inf)
