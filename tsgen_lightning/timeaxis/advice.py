"""What to do about times that repeat or fit no step, worked out from the table at hand."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations, takewhile

import numpy as np
import pandas as pd

from tsgen_lightning.io.raw import match_column
from tsgen_lightning.timeaxis.dates import DAY, HOUR, MINUTE, SECOND, WEEK
from tsgen_lightning.timeaxis.stamps import Stamps

KEY_SAMPLE = 20_000
"""Rows with a repeated time in which a key is looked for."""
_MOST_KEYS, _MOST_CANDIDATES = 3, 10
_LEFT_OVER = 0.02
"""The share of duplicates that a key may leave, because a few rows may really be there twice."""
_NAMES_VARIABLE = re.compile("(?i)field|variable|param|metric|measure|element|indicator|pollutant")
_NAMES_TIME = re.compile(
    r"(?i)(quarter|month|week|day|doy|hour|hr|hh|hora|heure|stunde|minute|time|(uhr)?zeit)(?![a-z])"
)
_PARTS = ("year", "month", "day", "hour")
_STEPS = {
    f"{count}{unit}": count * length
    for unit, length, counts in (
        ("ms", 1000, (1, 2, 5, 10, 20, 50, 100, 200, 500)),
        ("s", SECOND, (1, 2, 5, 10, 15, 30)),
        ("min", MINUTE, (1, 2, 5, 10, 15, 30)),
        ("h", HOUR, (1, 2, 3, 6, 12)),
        ("d", DAY, (1, 2, 3, 5, 10)),
        ("w", WEEK, (1, 2)),
        ("mo", 30 * DAY, (1, 2, 3, 6)),
        ("y", 365 * DAY, (1, 2, 5, 10)),
    )
    for count in counts
}


def step_near(gaps: np.ndarray, stamps: Stamps) -> str:
    """A value for `resample` that is close to the usual time between rows."""
    usual = max(1.0, float(np.median(gaps)))
    if not stamps.dated:
        return np.format_float_positional(
            usual / 10**stamps.decimals, 1, fractional=False, trim="-"
        )
    return min(_STEPS, key=lambda rule: abs(np.log(_STEPS[rule] / usual)))


def time_in_numbers(frame: pd.DataFrame) -> list[str]:
    """A year that moves forward, with its month, day and hour, by their usual names."""
    numeric = list(frame.select_dtypes("number"))
    parts = [*takewhile(bool, (match_column(part, numeric) or "" for part in _PARTS))]
    changes = np.diff(frame[parts[0]].to_numpy(float, na_value=np.nan)) if parts else np.zeros(0)
    return parts * bool((changes > 0).sum() > 2 * (changes < 0).sum())


def find_key(moments: np.ndarray, columns: Mapping[str, pd.Series]) -> dict[str, pd.Series]:
    """The columns that tell rows with equal `moments` apart; labels rather than numbers."""
    sizes = np.unique(moments, return_counts=True)[1]
    repeats = len(moments) - len(sizes)
    codes, numeric = {}, {}
    for name, column in columns.items():
        numbers, values = pd.factorize(column, use_na_sentinel=False)
        numeric[name] = pd.to_numeric(pd.Series(values, dtype=object), "coerce").notna().any()
        # A measurement also differs between rows, but it does not keep to a few values.
        most = min(2 * sizes.max(), len(moments) // 2) if numeric[name] else len(moments) - 1
        if 1 < len(values) <= most and column.notna().all():
            codes[name] = numbers
    names = sorted(codes, key=lambda name: (numeric[name], codes[name].max()))[:_MOST_CANDIDATES]
    keys = [key for size in range(_MOST_KEYS) for key in combinations(names, size + 1)]
    for key in sorted(keys, key=lambda key: any(numeric[name] for name in key)):
        rows = pd.MultiIndex.from_arrays([moments, *(codes[name] for name in key)])
        if rows.duplicated().sum() <= _LEFT_OVER * repeats:
            return {name: column for name, column in columns.items() if name in key}
    return {}


def key_remedy(
    key: Mapping[str, pd.Series], ids: Sequence[str], times: Sequence[str], options: bool
) -> str:
    """Name the key's columns and, if `options` can still be set, the ones that they belong in."""
    many = len(key) > 1
    found = f"Column{'s' * many} {' and '.join(map(repr, key))} tell{'s' * (not many)} them apart"
    if not options:
        return f"{found}. Keep one row per series and time."
    given = {"time": times, "id": ids, "variable": ()}
    settings = {option: list(names) for option, names in given.items()}
    for name, column in key.items():
        if _NAMES_TIME.match(name) or column.astype(str).str.fullmatch(r"\d\d?:\d\d.*").all():
            settings["time"].append(name)
        elif _NAMES_VARIABLE.search(name) and not settings["variable"]:
            settings["variable"].append(name)
        else:
            settings["id"].append(name)
    changes = [
        f"`{option}: [{', '.join(names)}]`" if names[1:] else f"`{option}: {names[0]}`"
        for option, names in settings.items()
        if len(names) > len(given[option])
    ]
    return f"{found}: set {' and '.join(changes)}."
