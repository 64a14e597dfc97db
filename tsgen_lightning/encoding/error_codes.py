"""Numbers that stand for "no reading"."""

import re
from collections.abc import Sequence

import numpy as np

_NINES = re.compile(r"9{2,}(\.9+)?")
_LIMITS = {32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1}
"""Of integers of 16 and 32 bits."""
_FILL = 1e20
"""From here on lie the fill values of NetCDF and of floats, if far from the rest."""
_MOST = 6
"""Different codes in one column. More such values are its readings."""


def find_error_codes(values: np.ndarray, known: Sequence[float] = ()) -> list[float]:
    """The outermost values, if they are all nines or a type's limit, and lie beyond the rest by
    its whole range, or below zero where nothing else does. The rest includes the `known` ones."""
    suspects: list[float] = []
    rest = values
    while len(suspects) < _MOST and len(rest) and not np.isnan(low := float(np.fmin.reduce(rest))):
        ends = [end for end in {low, float(np.fmax.reduce(rest))} if _looks_coded(end)]
        if not ends:
            break
        suspects, rest = suspects + ends, rest[~np.isin(rest, ends)]
    if not suspects or not len(rest := np.r_[rest[~np.isnan(rest)], known]):
        return []
    low, high = rest.min(), rest.max()
    far = (
        code for code in suspects if max(code - high, low - code) > high - low or code < 0 <= low
    )
    return sorted(far) if high > low else []


def _looks_coded(value: float) -> bool:
    size = abs(value)
    return size in _LIMITS or size >= _FILL or bool(_NINES.fullmatch(f"{size:.12g}"))
