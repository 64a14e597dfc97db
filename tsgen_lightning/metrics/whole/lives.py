"""A series apart from its values: its attributes, its length, its waits and its blanks."""

import calendar
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tsgen_lightning.metrics.whole.jackknife import (
    Contrast,
    Estimate,
    Form,
    contrasted,
    itemised,
    worst,
)
from tsgen_lightning.metrics.whole.study import FEWEST_COMPARED, Sampled, Study
from tsgen_lightning.population.protection import common_range
from tsgen_lightning.timeaxis.calendar import DAY_SECONDS

_SHARE = 0.1
"""Of the series, rows or cells."""
_MEAN = 0.25
"""Of an attribute's standard deviation."""
_LENGTH = 0.15
"""Of the mean length."""
_WAIT = np.log(1.5)
_SHORT_GAP = 24
"""Absent rows count as blanks in gaps up to this long. Longer ones are breaks in the record."""
_LABELS = 20
"""The commonest of an attribute, whose shares are compared."""


def _means(study: Study, values: list[np.ndarray], rows: list[np.ndarray]) -> list[Estimate]:
    """Of values that describe series, without those that are blank."""
    return [
        side.estimate(at[~np.isnan(part)], [part[~np.isnan(part)]], of_series=True)
        for side, part, at in zip(study.sides, values, rows, strict=True)
    ]


def _per_series(
    study: Study,
    column: str,
    what: str,
    values: list[np.ndarray],
    practical: float,
    form: Form = "number",
) -> list[Contrast]:
    real, generated = _means(study, values, [side.records.heads for side in study.sides])
    return contrasted(column, what, real, generated, practical, form)


def shown_numbers(study: Study, values: list[np.ndarray]) -> list[np.ndarray]:
    """(series,) of each table, without the real extremes if the series are protected."""
    limits = common_range(values[0], np.arange(len(values[0]))) if study.protected else (None, None)
    return [part.clip(*limits) if study.protected else part for part in values]


def _spreads(values: list[np.ndarray]) -> list[np.ndarray]:
    return [part if np.isnan(part).all() else abs(part - np.nanmedian(part)) for part in values]


def attribute_gaps(study: Study) -> Iterator[Contrast]:
    tables = [side.records.attributes for side in study.sides]
    for name in tables[0].columns.intersection(tables[1].columns):
        cells = [table[name] for table in tables]
        blanks = [part.isna().to_numpy(float) for part in cells]
        what = f"The share of series with no {name}"
        yield from _per_series(study, name, what, blanks, _SHARE, "share")
        if cells[0].dtype == float and cells[0].nunique() > 2:
            values = shown_numbers(study, [part.to_numpy() for part in cells])
            practical = _MEAN * pd.Series(values[0]).std()
            yield from _per_series(study, name, f"The mean {name} of a series", values, practical)
            what = f"The usual difference in {name} between a series and the middle one"
            yield from _per_series(study, name, what, _spreads(values), practical)
            continue
        found, counts = [], cells[0].value_counts()
        for label in counts[counts >= FEWEST_COMPARED].index[:_LABELS]:
            flags = [(part == label).to_numpy(float) for part in cells]
            text = f"{label:g}" if isinstance(label, float) else label
            what = f"The share of series whose {name} is {text}"
            practical = min(_SHARE, flags[0].mean() / 2)  # a rare outcome must not be halved
            found += _per_series(study, name, what, flags, max(practical, _SHARE / 5), "share")
        yield from worst(found)


def length_gaps(study: Study) -> Iterator[Contrast]:
    if not study.has_lives or min(side.records.count for side in study.sides) < FEWEST_COMPARED:
        return
    measures = {f"length of a series, in {study.step_name}": "spans"}
    if study.events:
        measures["number of rows in a series"] = "sizes"
    for words, measure in measures.items():
        values = [getattr(side.records, measure).astype(float) for side in study.sides]
        values = shown_numbers(study, values)
        practical = _LENGTH * values[0].mean()
        yield from _per_series(study, "", f"The mean {words},", values, practical)
        if (spread := _spreads(values))[0].mean() > practical / 4:
            floor = practical / 10
            what = f"The usual difference from the middle {words},"
            real, generated = (
                side.estimate(
                    side.records.heads, [part + floor], lambda a, n: np.log(a / n), of_series=True
                )
                for side, part in zip(study.sides, spread, strict=True)
            )
            for contrast in contrasted("", what, real, generated, np.log(1.5), "log"):
                yield contrast._replace(real=spread[0].mean(), generated=spread[1].mean())
    single = [1.0 * (side.records.sizes == 1) for side in study.sides]
    yield from _per_series(study, "", "The share of series with one row", single, _SHARE, "share")


def wait_gaps(study: Study) -> Iterator[Contrast]:
    """When events happen: after what waits, at what hours, on what days and how early on."""
    if not study.events:
        return
    waits = [side.records.waits for side in study.sides]
    rows = [np.flatnonzero(~np.isnan(part)) for part in waits]
    waits = [part[at] for part, at in zip(waits, rows, strict=True)]
    real, generated = _means(study, [np.log(np.where(w > 0, w, np.nan)) for w in waits], rows)
    what = f"The usual wait between two rows, in {study.step_name},"
    yield from contrasted("", what, real, generated, _WAIT, "log")
    found = []
    for limit in np.unique([0, *np.quantile(waits[0], [0.1, 0.5, 0.9])] if len(rows[0]) else []):
        real, generated = _means(study, [1.0 * (part <= limit) for part in waits], rows)
        what = f"The share of waits up to {limit:.3g} {study.step_name}"
        found += contrasted("", what, real, generated, _SHARE, "share")
    yield from worst(found)
    for groups, labels in moments_of_events(study).values():
        shares = [_shares(*pair, len(labels)) for pair in zip(study.sides, groups, strict=True)]
        whats = [f"The share of rows {label}" for label in labels.values()]
        practical = np.maximum(shares[0].value, 1 / len(labels)) / 2
        yield from (
            c._replace(is_share=True) for c in worst(itemised("", whats, shares, practical))
        )


def _shares(side: Sampled, groups: np.ndarray, count: int) -> Estimate:
    def share(total: np.ndarray, _: np.ndarray) -> np.ndarray:
        return total / total.sum(-1, keepdims=True)

    return side.estimate(np.arange(len(groups)), [np.ones(len(groups))], share, groups, count)


def moments_of_events(study: Study) -> dict[str, tuple[list[np.ndarray], dict[str, str]]]:
    """Ways to group rows by their times: each table's groups, and short and long names."""
    found = {}
    real, generated = (side.records for side in study.sides)
    if study.dated and (real.axis.seconds or 0) < DAY_SECONDS:
        labels = {str(hour): f"from {hour}:00 to {hour + 3}:00" for hour in range(0, 24, 3)}
        found["hour"] = [side.calendar("hour") // 3 for side in study.sides], labels
    if study.dated and (real.axis.seconds or 0) < 7 * DAY_SECONDS:
        labels = {day[:3]: f"on a {day}" for day in calendar.day_name}
        found["weekday"] = [side.calendar("day_of_week") for side in study.sides], labels
    first, last = np.quantile(real.steps, [0.001, 0.999])
    if last > first and first <= np.median(generated.steps) <= last:
        tenths = [((r.steps - first) * 10 // (last - first)).clip(0, 9) for r in (real, generated)]
        labels = {str(tenth): f"in tenth {tenth} of the period" for tenth in range(1, 11)}
        found["tenth of the period"] = [part.astype(int) for part in tenths], labels
    return found


def blank_gaps(study: Study) -> Iterator[Contrast]:
    """Too few blanks are a flaw only, since complete series are what most users ask for."""
    everything = [np.arange(len(side.run)) for side in study.sides]
    blanks = {
        name: (f"The share of blank cells in {name}", name) for name in study.real.records.columns
    }
    found = []
    for what, name in blanks.values():
        real, generated = (
            side.estimate(rows, [1.0 * np.isnan(side.records.columns[name])])
            for side, rows in zip(study.sides, everything, strict=True)
        )
        found += contrasted(name, what, real, generated, _SHARE, "share")
    if not study.events:
        absent = [
            np.where(s.records.waits <= _SHORT_GAP, s.records.waits - 1, 0) for s in study.sides
        ]
        real, generated = (
            side.estimate(rows, [part], lambda a, n: a / (a + n))
            for side, rows, part in zip(study.sides, everything, absent, strict=True)
        )
        found += contrasted("", "The share of absent rows", real, generated, _SHARE, "share")
    for contrast in found:
        yield contrast._replace(serious=contrast.generated > contrast.real)
