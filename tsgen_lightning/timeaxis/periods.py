"""Times that stand for a period: "start - end", and the numbers of weeks and of days in a year."""

import pyarrow as pa
import pyarrow.compute as pc

from tsgen_lightning.io.raw import matches
from tsgen_lightning.timeaxis.dates import read_formatted

_MONTH = r"[^\d\s[:punct:]]{3,9}"
_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    rf"|\d\d? {_MONTH} \d{{4}}|{_MONTH} \d\d?,? \d{{4}})"
)
_SHORT_DATE = r"(?:\d\d?[-/.]\d\d?[-/.]\d\d|\d{8})"
_DASH = r"[-\x{2013}\x{2014}]"
_SPANS = (
    rf"^(?P<start>{_DATE}.*?) *(?:{_DASH}|[/~_]|to|bis) *{_DATE}.*$",
    rf"^(?P<start>{_SHORT_DATE}.*?) (?:{_DASH}|to|bis) {_SHORT_DATE}.*$",
)
_TIME = r"\d\d?(?::\d\d){0,2}"
_HOURS = rf"^(?P<start>(?:.*[ T])?(?P<first>{_TIME})) ?{_DASH} ?(?P<last>{_TIME})$"
_SEASONS, _HOURS_A_DAY = 2, 24
"""A zone has two offsets, and each change between them gives one hour another end."""
_YEAR = r"(?:19|20)\d\d"
_WEEK, _DAY = r"(?:0[1-9]|[1-4]\d|5[0-3])", r"[0-3]\d\d"
_FORMS = {
    **{f"%G{mark}%V": _YEAR + mark + _WEEK for mark in ("", "-", "/")},
    **{f"%Y{mark}%j": _YEAR + mark + _DAY for mark in ("", "-", "/")},
    "%y%m%d": r"\d{6}",
    "%d%m%Y": r"\d{7,8}",
    "%m%d%Y": r"\d{7,8}",
    "%y%m%d%H": r"\d{8}",
}


def period_starts(texts: pa.Array) -> pa.Array | None:
    """The starts, if the texts are periods such as "01.01.2021 00:00 - 01.01.2021 01:00"."""
    for pattern in (*_SPANS, _HOURS):
        if not matches(texts[:1], pattern).all() or not matches(texts, pattern).all():
            continue
        parts = pc.extract_regex(texts, pattern)
        if pattern != _HOURS or _ends_move(parts):
            return pc.struct_field(parts, "start")
    return None


def _ends_move(parts: pa.StructArray) -> bool:
    """Whether each start has an end of its own. Otherwise, -01:00 is an offset from UTC."""
    first, last = (pc.struct_field(parts, key) for key in ("first", "last"))
    pairs = pc.binary_join_element_wise(first, last, " ")
    starts, ends, both = (len(pc.unique(cells)) for cells in (first, last, pairs))
    return ends > _SEASONS and both <= min(starts, ends) + _SEASONS * (ends >= _HOURS_A_DAY)


def fitting_format(texts: pa.Array) -> str | None:
    """A `time_format` that reads all of the texts, among those that are never guessed."""
    for pattern, form in _FORMS.items():
        if matches(texts, form).all():
            weekly = "%V" in pattern  # week 53 of another numbering must not hide the advice
            if weekly or read_formatted(texts, pattern).valid.all():
                return pattern
    return None
