"""The terms in which a series' habits are linear, and the dynamics of what they leave."""

import numpy as np

from tsgen_lightning.timeaxis.calendar import WIDTHS, harmonics

DYNAMICS = 3
DETAILED_ROWS = 2500
"""A series needs so many, about 20 for each term, to show a routine of its own."""


def habit_terms(timeline: np.ndarray, detailed: list[str]) -> np.ndarray:
    """(row, term): a constant and the per-step conditions. With the calendar that is `detailed`,
    also the day by the hour, and how it differs by weekday and by season."""
    terms = [np.ones((len(timeline), 1)), timeline[:, :-1]]
    if detailed:
        edges = np.cumsum([WIDTHS[name] for name in detailed])
        cycles = dict(zip(detailed, np.split(timeline, edges, 1), strict=False))
        day = _turns(cycles["hour"])
        terms.append(harmonics(day, 16, first=1 + WIDTHS["hour"] // 2))
        if (weekday := cycles.get("weekday")) is not None:
            weekend = weekday[:, 5:].sum(1, keepdims=True)
            terms += [_crossed(weekday, harmonics(day, 4)), _crossed(weekend, harmonics(day, 8, 3))]
        if "day_of_year" in cycles:
            year = _turns(cycles["day_of_year"])
            terms += [_crossed(harmonics(year, 2), harmonics(day, 16)), harmonics(year, 8, 3)]
    return np.concatenate(terms, 1, dtype=np.float32)


def dynamics_of(rest: np.ndarray, window: int) -> np.ndarray:
    """The autocorrelation at one step, and its mean over lags up to a half and up to 4 windows."""
    sums, found = np.r_[0, rest.cumsum()], []
    for span in (2, window // 2, 4 * window):
        span = int(np.clip(span, 2, len(rest)))
        variance = np.mean((sums[span:] - sums[:-span]) ** 2) / (np.mean(rest**2) + 1e-12)
        found.append((variance - span) / (span * (span - 1)))
    return np.array(found)


def habits_of_walk(
    values: np.ndarray, terms: np.ndarray, elapsed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The habits of a unit root, from its single steps, and what they and a drift leave."""
    single = (waits := np.diff(elapsed)) <= 1.5 * np.median(waits)
    steps, design = np.diff(values)[single], np.diff(terms, axis=0)[single].astype(float)
    steps = steps - steps.mean()
    habits = np.linalg.solve(design.T @ design + np.eye(terms.shape[1]), design.T @ steps)
    return habits, steps - design @ habits


def _turns(waves: np.ndarray) -> np.ndarray:
    return np.arctan2(waves[:, 0], waves[:, waves.shape[1] // 2]) / (2 * np.pi)


def _crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[:, :, None] * second[:, None]).reshape(len(first), -1)
