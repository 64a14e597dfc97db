"""Numbers that are written with a currency or a unit in every cell."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsgen_lightning.io.raw import RawTable, first_row, matches

_SIGN = r"[$€£¥%]"
_MEASURED = (
    r"^(?P<number>[+-]?\d(?:[\d.,' \x{a0}]*\d)?)"
    r"(?:[\s\x{a0}\x{202f}]+(?P<spaced>[°\pL][°\pL\pN/^·%]{0,11})|(?P<joined>[°\pL][°\pL/²³]{0,7}))$"
)
_FEW_LABELS = 12
"""So few whole numbers with a word, such as "36 months" or "4G", name kinds and measure nothing."""
_SHORT_UNIT = 4
"""The letters of a symbol, such as kWh, as against a word."""
_MOST_PREFIXES = 5
"""Of one unit, from mW to GW. More endings are words."""


def strip_unit(
    raw: RawTable, name: str, texts: pa.Array, codes: np.ndarray, required: bool
) -> pa.Array:
    """Remove a sign or a unit, if it is the column's only one. `required` numbers are no labels."""
    present = len(texts) - texts.null_count
    signed = matches(texts, rf"-?{_SIGN}\s*-?[\d.,' ]+|-?[\d.,' \x{{a0}}]+\s*{_SIGN}")
    signs = pc.unique(pc.replace_substring_regex(texts.filter(signed), r"[^$€£¥%]", ""))
    if len(signs) == 1 and 2 * signed.sum() > present:
        sign = signs[0].as_py()
        raw.notes.append(f"Read {name!r} as numbers, without its {sign} sign.")
        return pc.replace_substring_regex(texts, rf"[\s\x{{a0}}]*[{sign}]\s*", "")

    if not matches(texts, r"[+-]?\d.*[^\d.,' ].*").any():  # the next pattern is slow to compile
        return texts
    measured = matches(texts, _MEASURED)
    if 2 * measured.sum() < max(present, 1) or matches(texts, r"0\d+ ?\pL+").any():
        return texts  # with a leading zero, it is a code or a time such as 0100 UTC
    parts = pc.extract_regex(texts, _MEASURED)
    numbers, spaced, joined = (pc.struct_field(parts, k) for k in ("number", "spaced", "joined"))
    units = pc.binary_join_element_wise(spaced, joined, "")
    counts = units.drop_null().to_pandas().value_counts()
    unit = counts.index[0]
    varied = measured.sum() > _FEW_LABELS or matches(numbers, r".*[.,].*").any()
    if len(counts) > 1:
        alike = len(counts) <= _MOST_PREFIXES and len({other[-1] for other in counts.index}) == 1
        if varied and alike:
            other = measured & ~pc.equal(units, unit).fill_null(False).to_numpy(False)
            remedy = "Export it in one unit, or list the column under `categorical`."
            problem = f"has another unit than the rows in {unit}. {remedy}"
            raise raw.bad_cell(first_row(other, codes), name, problem)
        return texts
    symbol = len(unit) <= _SHORT_UNIT and (matches(spaced, ".+").any() or not unit.isalpha())
    bare = matches(texts, r"[+-]?[\d.,]*[1-9][\d.,]*").any()  # 900 is not on the scale of 1.2k
    if bare or not (required or varied or symbol):
        return texts
    raw.notes.append(f"Read {name!r} as numbers, without its unit {unit}.")
    return pc.coalesce(numbers, texts)
