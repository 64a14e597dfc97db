"""A reversible guard against spreadsheets running text as a formula."""

import re

import pyarrow as pa
import pyarrow.compute as pc

_RISKY = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")
_GUARDED = r"^'('*[=+\-@\t\r])"


def guard(text: str) -> str:
    """Put an apostrophe before a formula, and before text that looks guarded already."""
    return f"'{text}" if _RISKY.match(text) and not _NUMBER.fullmatch(text) else text


def unguard(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _GUARDED, r"\1")
