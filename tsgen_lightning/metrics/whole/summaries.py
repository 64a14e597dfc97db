"""Each series as one row of numbers: its summaries, or the trace of its first readings."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from tsgen_lightning.metrics.whole.records import Records, mean_by, stretches

LENGTHS = ("length", "number of rows")
_LABELS = 12
"""The commonest of a category, each of which gets a number of its own."""
_TRACE_CELLS, _ALL_TRACE_CELLS = 512, 2**24
"""Of one series' trace, and of a table's."""
_COARSE = 20
"""Shares of blanks and lengths are rounded to a twentieth: a few gaps make no series unreal."""


def _numbers(records: Records, like: Records, name: str) -> Iterator[tuple[str, np.ndarray]]:
    values = records.columns[name]
    if name in like.periods:
        for wave in (np.sin, np.cos):
            yield f"{name} ({wave.__name__})", wave(2 * np.pi * values / like.periods[name])
    elif name in like.categories:
        for code in pd.Series(like.columns[name]).value_counts().index[:_LABELS]:
            flags = np.where(np.isnan(values), np.nan, values == code)
            yield f"{name} = {like.categories[name][int(code)]}", flags
    else:
        yield name, values


def summaries_of(records: Records, like: Records, without: Collection[str] = ()) -> pd.DataFrame:
    """(series, summary), NaN where a series has none. `like` says which labels there are."""
    found = {
        name: np.exp(np.round(_COARSE * np.log(lengths)) / _COARSE)
        for name, lengths in zip(LENGTHS, (records.spans, records.sizes), strict=True)
    }
    if records.events:
        found["start"] = records.steps[records.heads]
        found |= _described("wait", records.waits, records)
    for name in like.columns:
        if name not in without:
            blank = mean_by(records.series, 1.0 * np.isnan(records.columns[name]))
            found[f"share of blanks in {name}"] = np.round(_COARSE * blank) / _COARSE
            for label, values in _numbers(records, like, name):
                found |= _described(label, values, records)
    for name, cells in like.attributes.items():
        if name in without or name not in records.attributes:
            continue
        if cells.dtype == float:
            found[str(name)] = records.attributes[name].to_numpy()
        else:
            for label in cells.value_counts().index[:_LABELS]:
                found[f"{name} = {label}"] = (records.attributes[name] == label).to_numpy()
    return pd.DataFrame(found).astype(np.float64).clip(-1e30, 1e30).astype(np.float32)


def _described(name: str, cells: np.ndarray, records: Records) -> dict[str, np.ndarray]:
    seen = np.isfinite(cells)
    values, series = cells[seen], records.series[seen]
    heads = stretches(series)

    def of_series(found: np.ndarray) -> np.ndarray:
        spread = np.full(records.count, np.nan)
        spread[series[heads]] = found
        return spread

    def mean(found: np.ndarray) -> np.ndarray:
        return mean_by(series, found, records.count)

    level = mean(values)
    deviation = np.sqrt(mean((values - level[series]) ** 2))
    change = np.diff(values, prepend=np.nan)
    change[heads] = np.nan
    size = mean(abs(change))
    late = (records.ages[seen] + 0.5) / records.spans[series] - 0.5
    found = {
        "mean": level,
        "spread": deviation,
        "lowest": of_series(np.minimum.reduceat(values, heads) if len(heads) else values),
        "highest": of_series(np.maximum.reduceat(values, heads) if len(heads) else values),
        "first": of_series(values[heads]),
        "last": of_series(values[np.append(heads, len(values))[1:] - 1]),
        "usual change": size,
        "roughness": size / np.where(deviation > 1e-9 * abs(level), deviation, np.nan),
        "trend": mean((values - level[series]) * late),
    }
    return {f"{summary} of {name}": numbers for summary, numbers in found.items()}


def traces_of(tables: list[Records]) -> list[np.ndarray]:
    """(series, cell) for each table, in the first one's deviations and 0 where blank. Events are
    lined up by their order, and have their waits; steps by their age, less the series' mean."""
    like = tables[0]
    names = [[label for label, _ in _numbers(like, like, name)] for name in like.columns]
    width = max(sum(map(len, names)) + like.events, 1)
    cells = min(_TRACE_CELLS, _ALL_TRACE_CELLS // max(table.count for table in tables))
    longest = np.quantile(like.sizes if like.events else like.spans, 0.9)
    length = int(np.clip(longest, 1, max(cells // width, 2)))
    traces, scales = [], {}
    for table in tables:
        place = np.arange(len(table.steps)) - table.heads[table.series]
        table = table.where((place if like.events else table.ages) < length)
        place = np.arange(len(table.steps)) - table.heads[table.series]
        place = place if like.events else table.ages
        columns = [pair for name in like.columns for pair in _numbers(table, like, name)]
        if like.events:
            columns.append(("", np.where(place > 0, table.waits, table.steps - like.steps.min())))
        trace = np.zeros((table.count, length, width), np.float32)
        for at, (_, values) in enumerate(columns):
            if not like.events:
                values = values - mean_by(table.series, values)[table.series]
            if at not in scales:
                scales[at] = np.nan_to_num(pd.Series(abs(values)).mean()) or 1.0
            # The root keeps one spike from deciding the match alone.
            values = np.nan_to_num(values / scales[at], posinf=0, neginf=0).clip(-1e6, 1e6)
            trace[table.series, place, at] = values / (values**2 + 4) ** 0.25
        traces.append(trace.reshape(table.count, -1))
    return traces
