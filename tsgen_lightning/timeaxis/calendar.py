"""Calendar conditions: where a step lies in the day, the week and the year."""

import numpy as np
import pandas as pd

from tsgen_lightning.errors import InputError
from tsgen_lightning.timeaxis.axis import TimeAxis

DAY_SECONDS = 86_400
YEAR_SECONDS = 365.2425 * DAY_SECONDS
WIDTHS = {"hour": 8, "weekday": 7, "day_of_year": 4}


def choose_calendar(wanted: list[str] | None, axis: TimeAxis, steps: np.ndarray) -> list[str]:
    """The cycles asked for or, by default, those that the step resolves and the data covers."""
    if wanted is not None:
        names = [name.strip().lower().replace(" ", "_") for name in wanted]
        for name in names:
            if name not in WIDTHS:
                raise InputError(f"calendar has {name!r}; choose from {', '.join(WIDTHS)}.")
        if names and not axis.dated:
            raise InputError("calendar needs dates: name the time column with --data.time.")
        return [name for name in WIDTHS if name in names]
    if not axis.dated or axis.seconds is None:
        return []
    times = pd.DatetimeIndex(axis.times(pd.unique(steps)))
    first, last = axis.times(np.array([steps.min(), steps.max()]))
    span = (last - first).total_seconds()
    covered = span + axis.seconds
    a_year = covered >= 0.95 * YEAR_SECONDS
    supported = {
        "hour": axis.seconds < DAY_SECONDS and span >= 2 * DAY_SECONDS,
        "weekday": axis.seconds < 7 * DAY_SECONDS and covered >= 28 * DAY_SECONDS,
        "day_of_year": axis.seconds < YEAR_SECONDS / 2 and a_year and times.month.nunique() >= 3,
    }
    return [name for name in WIDTHS if supported[name]]


def choose_harmonics(axis: TimeAxis, calendar: list[str], steps: np.ndarray) -> int:
    """Further harmonics of the year that the data can pay for: one for each year beyond two.
    If some month has hardly any rows, they would swing wildly there."""
    if "day_of_year" not in calendar or (axis.seconds or YEAR_SECONDS) > 31 * DAY_SECONDS:
        return 0
    distinct = pd.unique(steps)
    months = np.bincount(pd.DatetimeIndex(axis.times(distinct)).month - 1, minlength=12)
    years = len(distinct) * (axis.seconds or 0) / YEAR_SECONDS
    most = min(4, round(YEAR_SECONDS / (axis.seconds or 1)) // 2 - 3)  # what the step resolves
    return int(np.clip(round(years) - 2, 0, most) * (months.min() > months.mean() / 10))


def calendar_features(
    axis: TimeAxis, calendar: list[str], steps: np.ndarray, extra_harmonics: int = 0
) -> np.ndarray:
    """(step, width + 2 * extra_harmonics + 1): the calendar's features, further harmonics of the
    year, and the time since step 0, in years if dated."""
    if not axis.dated:
        return steps[:, None].astype(np.float32)
    times = pd.DatetimeIndex(axis.times(steps))
    day = (times.hour * 3600 + times.minute * 60 + times.second).to_numpy() / DAY_SECONDS
    parts = []
    if "hour" in calendar:
        parts.append(harmonics(day, WIDTHS["hour"]))
    if "weekday" in calendar:
        parts.append(np.eye(7)[times.day_of_week] - 1 / 7)
    if "day_of_year" in calendar:
        year = (times.day_of_year.to_numpy() - 1 + day) / (365 + times.is_leap_year)
        parts.append(harmonics(year, WIDTHS["day_of_year"]))
        parts.append(harmonics(year, 2 * extra_harmonics, first=1 + WIDTHS["day_of_year"] // 2))
    elapsed = (
        times - axis.times(np.zeros(1, np.int64))[0]
    ).total_seconds().to_numpy() / YEAR_SECONDS
    return np.column_stack([*parts, elapsed]).astype(np.float32)


def distinct_steps(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted steps that cover the given ones, and where each given one is among them."""
    first, last = steps.min(), steps.max()
    if last - first < steps.size:
        return np.arange(first, last + 1), steps - first
    distinct, places = np.unique(steps, return_inverse=True)
    return distinct, places.reshape(steps.shape)


def harmonics(turns: np.ndarray, width: int, first: int = 1) -> np.ndarray:
    """Sines, then cosines."""
    radians = 2 * np.pi * turns[:, None] * np.arange(first, first + width // 2, dtype=turns.dtype)
    return np.concatenate([np.sin(radians), np.cos(radians)], 1)
