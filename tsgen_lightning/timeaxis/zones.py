"""Recognises the local clock that a table shows beside its own time, as many in UTC do."""

from zoneinfo import available_timezones

import numpy as np

from tsgen_lightning.timeaxis.dates import DAY, offset_name, to_wall

_ROWS, _AGREEING = 1000, 0.99


def zone_showing(instants: np.ndarray, clock: np.ndarray, unit: int) -> str | None:
    """A zone in which the time of day at these `instants` is `clock`, in whole units of so many
    microseconds. A fixed offset if one will do, or else the first by name."""
    rows = np.flatnonzero(~np.isnan(clock))
    rows = rows[np.unique(np.arange(_ROWS) * len(rows) // _ROWS)] if len(rows) else rows
    instants, clock = instants[rows], clock[rows]
    ahead = ((clock - instants // unit) * unit + DAY // 2) % DAY - DAY // 2
    offsets, counts = np.unique(ahead, return_counts=True)
    least = _AGREEING * len(rows)
    if len(np.unique(clock)) < 3 or np.sort(counts)[-2:].sum() < least:
        return None
    if counts.max() >= least:
        return offset_name(int(offsets[counts.argmax()]))
    zones = sorted(available_timezones())
    agreeing = [(to_wall(instants, zone) % DAY // unit == clock).sum() for zone in zones]
    return zones[np.argmax(agreeing)] if max(agreeing) >= least else None
