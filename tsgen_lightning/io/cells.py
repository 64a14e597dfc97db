"""Raw cells to typed columns: Int64, float64 or labels."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsgen_lightning.errors import InputError
from tsgen_lightning.io.formulas import unescape
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.raw import (
    RawTable,
    distinct,
    first_row,
    is_text,
    matches,
    to_arrow,
)
from tsgen_lightning.io.units import strip_unit

MISSING = (
    r"(?i)|na|n/a|n\.a\.|[+-]?nan|nat|null|none|nil|<na>|#n/a|#nv|\\n|-+|\x{2013}|\x{2014}|\?|\.+"
)
_GROUP = r"[ '\x{2019}\x{a0}\x{202f}\x{2009}]"
_ACCOUNTANTS_MINUS = r"^(?:\(([$€£¥]?\d[\d.,]*)\)|(\d[\d.,]*)-)$"
_FORMS = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:[{other}]|{_GROUP})\d{{3}})+"
    rf"|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    for mark, other in (".,", ",.")
}
_EITHER = r"[+-]?(?:\d+|[1-9]\d{0,2}[.,]\d{3})"
"""Whole numbers, and those that could have three decimals or a thousands separator."""
_SAME_FLAG = 0.8
"""The share of rows that end in one digit, if that is a quality flag and not a decimal."""


@dataclass
class _Written:
    """A text column of numbers whose decimal mark may still be open."""

    texts: pa.Array
    """Null where missing."""
    codes: np.ndarray | None
    """Each row's index into `texts`; None if they are the rows."""
    mark: str | None
    """The decimal mark, where the column proves it."""
    doubtful: int | None = None
    """A row such as 1.234, in a column that does not."""
    values: pa.Array | None = None
    """The numbers, if the text is plain and the mark a point."""


def parse_columns(
    raw: RawTable,
    layout: Layout,
    names: Sequence[str],
    *,
    text: Sequence[str],
    numeric: Sequence[str],
    training: bool,
    lenient: bool = False,
) -> pd.DataFrame:
    """Type the named columns. The decimal mark is decided for the table as a whole.

    If `lenient`, a column that need not be `numeric` is text unless it plainly holds numbers.
    """
    typed: dict[str, pd.Series] = {}
    written: dict[str, _Written] = {}

    def tolerant(name: str) -> AbstractContextManager[None]:
        return suppress(InputError) if lenient and name not in numeric else nullcontext()

    for name in names:
        cells, free = raw.columns[name], name not in numeric
        if name in (layout.id_name, *layout.id_columns):
            typed[name] = parse_ids(raw, name)
        elif name in text or (free and pa.types.is_timestamp(cells.type)):
            continue
        elif lenient and free and is_text(cells) and matches(distinct(cells)[0], r"0\d+").any():
            continue  # codes such as 007
        else:
            with tolerant(name):
                if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
                    typed[name] = _finish(raw, name, cells, None, layout)
                elif (found := _find_numbers(raw, name, layout, not free)) is not None:
                    written[name] = found

    proven = {column.mark for column in written.values()} - {None}
    for name, column in written.items():
        with tolerant(name):
            mark = column.mark or _settle_mark(raw, name, column, proven, layout.decimal, training)
            values = column.values if mark == "." else None
            if values is None:
                other = "," if mark == "." else "."
                digits = pc.replace_substring_regex(column.texts, rf"[{other}]|{_GROUP}|^\+", "")
                values = _cast(pc.replace_substring(digits, ",", "."))
            typed[name] = _finish(raw, name, values, column.codes, layout)
    for name in set(names) - set(typed):
        typed[name] = _labels(raw.columns[name], layout.missing, escaped=raw.delimiter is not None)
    return pd.DataFrame({name: typed[name] for name in names}, pd.RangeIndex(len(raw)), copy=False)


def _cast(texts: pa.Array) -> pa.Array:
    values = texts.cast(pa.float64())
    if pc.all(pc.equal(pc.floor(values), values)).as_py():
        try:
            return texts.cast(pa.int64())
        except pa.ArrowInvalid:
            pass
    return values


def _find_numbers(raw: RawTable, name: str, layout: Layout, required: bool) -> _Written | None:
    """The column's numbers, or None if it is text. A few words among numbers are an error."""
    cells = raw.columns[name].cast(pa.string())
    try:  # most columns are plain, and the first rows prove their decimal point
        texts = pc.if_else(pc.equal(cells, ""), pa.scalar(None, pa.string()), cells)
        head = texts[:1000].drop_null().combine_chunks()
        head.cast(pa.float64())
        if not matches(head, rf"{_EITHER}|[^.]*").all():
            return _Written(texts, None, ".", values=_cast(texts))
    except pa.ArrowInvalid:
        pass

    texts, codes = distinct(cells)
    absent = matches(texts, MISSING) | _marked(texts, layout.missing)
    texts = pc.if_else(pa.array(absent), pa.scalar(None, pa.string()), texts)
    texts = pc.replace_substring(texts, "\N{MINUS SIGN}", "-")
    texts = pc.replace_substring_regex(texts, _ACCOUNTANTS_MINUS, r"-\1\2")
    texts = strip_unit(raw, name, texts, codes, required)
    fits = {mark: matches(texts, form) for mark, form in _FORMS.items()}
    counts = np.bincount(codes, minlength=len(texts))
    mark = max(fits, key=lambda candidate: counts[fits[candidate]].sum())
    stray = ~fits[mark] & ~absent
    if stray.any():
        numbers = fits["."] | fits[","]
        mostly = counts[numbers].sum() >= counts[~numbers & ~absent].sum()
        if not (required or mostly or numbers.sum() > 5 * stray.sum()):
            return None
        remedy = "" if required else ", or list the column under `categorical`"
        problem = f"is not a number like the rest. Correct it, add it to `missing`{remedy}."
        if required and not mostly:
            problem = "is not a number."
        raise raw.bad_cell(first_row(stray, codes), name, problem)
    if mark == "," and layout.decimal != "," and (flagged := _has_flags(raw, texts, counts)).any():
        problem = (
            "could be a value and a flag, or a number with a decimal comma. "
            "Split the column in two, or set `decimal` to ','."
        )
        raise raw.bad_cell(first_row(flagged, codes), name, problem)
    if not (fits["."] == fits[","]).all():
        return _Written(texts, codes, mark)
    doubtful = matches(texts, r".*[.,].*")
    return _Written(texts, codes, None, first_row(doubtful, codes) if doubtful.any() else None)


def _has_flags(raw: RawTable, texts: pa.Array, counts: np.ndarray) -> np.ndarray:
    """Cells such as +0050,1, where the padding suggests two fields of a fixed width."""
    padded = matches(texts, r"[+-]?0\d+,\d")
    if raw.delimiter == "," or not padded.any():
        return padded
    commonest = max(counts[matches(texts, f".*,{digit}")].sum() for digit in range(1, 10))
    return padded & (commonest > _SAME_FLAG * counts.sum())


def _settle_mark(
    raw: RawTable,
    name: str,
    column: _Written,
    proven: set[str | None],
    option: str | None,
    training: bool,
) -> str:
    if column.doubtful is None:
        return "."
    if option and training:
        return option
    if len(proven) == 1:
        return str(next(iter(proven)))
    pointed = "." in raw.columns[name][column.doubtful].as_py()
    if pointed and (raw.delimiter in (",", None) or (raw.delimiter != ";" and not option)):
        return "."
    if option:
        return option
    problem = "could have three decimals or a thousands separator. Set `decimal` to '.' or ','."
    raise raw.bad_cell(column.doubtful, name, problem)


def _finish(
    raw: RawTable, name: str, values: pa.Array, codes: np.ndarray | None, layout: Layout
) -> pd.Series:
    whole = pa.types.is_integer(values.type) and (pc.max(values).as_py() or 0) < 2**63
    absent = pc.is_null(values, nan_is_null=True).to_numpy(zero_copy_only=False)
    numbers = values.fill_null(0).to_numpy(zero_copy_only=False)
    numbers = numbers.astype(np.int64 if whole else np.float64)
    if codes is not None:
        numbers, absent = numbers[codes], absent[codes]
    if markers := _numeric_markers(layout.missing):
        absent = absent | np.isin(numbers, markers)
    if whole:
        return pd.Series(pd.arrays.IntegerArray(numbers, absent.copy()), copy=False)
    numbers[absent] = np.nan
    if (endless := np.isinf(numbers)).any():
        problem = "is not a finite number. Correct it, or add it to `missing`."
        raise raw.bad_cell(int(np.argmax(endless)), name, problem)
    return pd.Series(numbers, copy=False)


def _numeric_markers(missing: Sequence[float | str]) -> list[float]:
    number = re.compile(r"[+-]?(\d+[.,]?\d*(e[+-]?\d+)?|inf)", re.IGNORECASE)
    return [float(str(m).replace(",", ".")) for m in missing if number.fullmatch(str(m))]


def _marked(texts: pa.Array, missing: Sequence[float | str]) -> np.ndarray:
    markers = [str(marker).strip() for marker in missing]
    markers += [f"{marker:.15g}" for marker in _numeric_markers(missing)]
    return pc.is_in(texts, pa.array(markers, pa.string())).to_numpy(zero_copy_only=False)


def parse_ids(raw: RawTable, name: str) -> pd.Series:
    """Ids exactly as written: 007 and NA are names."""
    texts, codes = _distinct_labels(raw.columns[name], escaped=raw.delimiter is not None)
    if (blank := matches(texts, ""))[codes].any():
        raise raw.bad_cell(first_row(blank, codes), name, "cannot tell which series the row is of.")
    return _categories(texts, codes, blank)


def as_labels(column: pd.Series) -> pd.Series:
    """Any column as a category of text. 1, 1.0 and "1" all give "1"."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype == "str":
        return column
    if column.dtype == object:
        column = column.map(_spell, na_action="ignore")
    texts, codes = _distinct_labels(to_arrow(column), escaped=False)
    labels = _categories(texts, codes, matches(texts, ""))
    return labels.set_axis(column.index).rename(column.name)


def _distinct_labels(cells: pa.ChunkedArray, escaped: bool) -> tuple[pa.Array, np.ndarray]:
    if is_text(cells):
        texts, codes = distinct(cells)
        texts = unescape(texts) if escaped else texts
        if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
            # pyarrow 21's own NFC takes é apart.
            texts = pa.array([normalize("NFC", text) for text in texts.to_pylist()])
        if matches(texts, "(?i)true|false|").all():  # as pandas, R and Excel each spell them
            texts = pc.utf8_capitalize(texts)
        return texts, codes
    codes, values = pd.factorize(cells.to_pandas(integer_object_nulls=True))
    return pa.array([*map(_spell, values), ""]), np.where(codes < 0, len(values), codes)


def _spell(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _labels(cells: pa.ChunkedArray, missing: Sequence[float | str], escaped: bool) -> pd.Series:
    texts, codes = _distinct_labels(cells, escaped)
    absent = matches(texts, "") | _marked(texts, missing)
    usual = matches(texts, MISSING)
    coded = matches(texts, r"-?\d+|-?\d+[.,]0+|-?\d\.\d+[eE][+-]\d\d|(?i:true|false)")
    if coded.any() and (coded | usual | absent).all():  # among words, NA and None are words too
        absent |= usual
        floats = matches(texts, r"-?\d+[.,]\d.*")
        pairs = zip(texts.to_pylist(), floats, strict=True)
        texts = pa.array([_spell(float(t.replace(",", "."))) if f else t.title() for t, f in pairs])
    return _categories(texts, codes, absent)


def _categories(texts: pa.Array, codes: np.ndarray, absent: np.ndarray) -> pd.Series:
    index, labels = pd.factorize(texts.to_pandas().mask(absent), sort=True)
    index = index.astype(np.int32)
    return pd.Series(pd.Categorical.from_codes(index[codes], labels.astype("str")))
