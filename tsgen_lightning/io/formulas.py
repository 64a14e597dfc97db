"""A reversible guard against spreadsheets running text as a formula."""

import re

import pyarrow as pa
import pyarrow.compute as pc

_RISKY = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")
_ESCAPED = r"^'('*[=+\-@\t\r])"


def escape(text: str) -> str:
    """Put an apostrophe before a formula, and before text that looks escaped already."""
    return f"'{text}" if _RISKY.match(text) and not _NUMBER.fullmatch(text) else text


def unescape(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _ESCAPED, r"\1")
