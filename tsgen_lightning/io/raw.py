"""A table as it stands in its files: named columns of cells, and where each row came from."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsgen_lightning.errors import InputError


@dataclass(frozen=True)
class Places:
    """The file and line of every row."""

    files: list[str]
    starts: np.ndarray
    """The first row of each file."""
    lines: np.ndarray
    unit: str = "line"

    @classmethod
    def of(cls, file: str, lines: np.ndarray, unit: str = "line") -> "Places":
        return cls([file], np.zeros(1, np.int64), lines.astype(np.uint32), unit)

    def where(self, row: int) -> str:
        file = self.files[int(np.searchsorted(self.starts, row, side="right")) - 1]
        return f"{file}, {self.unit} {self.lines[row]}"

    def keep(self, mask: np.ndarray) -> "Places":
        before = np.concatenate([[0], np.cumsum(mask)])
        return Places(self.files, before[self.starts], self.lines[mask], self.unit)


@dataclass
class RawTable:
    """Columns are text where the format has no types."""

    columns: dict[str, pa.ChunkedArray]
    places: Places
    source: str
    notes: list[str] = field(default_factory=list)
    delimiter: str | None = None
    """None unless it came from delimited text."""
    id_name: str | None = None
    """The column that the reader added to tell files or windows apart."""
    time_name: str | None = None
    """The column that was a DataFrame's index of timestamps."""
    window: int | None = None
    empty_lines: np.ndarray | None = None
    """The lines of the empty rows that were dropped from a single file."""
    wide_header: list[str] = field(default_factory=list)
    """The source's names, if it had one column per date."""

    def __len__(self) -> int:
        return len(self.places.lines)

    def drop(self, mask: np.ndarray, what: str) -> None:
        if mask.any():
            self.notes.append(f"Dropped {counted(int(mask.sum()), what)} of {self.source}.")
            self.keep(~mask)

    def keep(self, mask: np.ndarray) -> None:
        keep = pa.array(mask)
        self.columns = {name: cells.filter(keep) for name, cells in self.columns.items()}
        self.places = self.places.keep(mask)

    def empty_rows(self) -> np.ndarray:
        empty = np.ones(len(self), bool)
        for cells in self.columns.values():
            empty &= is_blank(cells)
            if not empty.any():
                break
        return empty

    def bad_cell(self, row: int, name: str | Sequence[str], problem: str) -> InputError:
        """An error that quotes one cell, or the cells of several columns that belong together."""
        names = [name] if isinstance(name, str) else name
        values = (self.columns[name][int(row)].as_py() for name in names)
        text = " ".join(str(value).strip()[:60] for value in values if value not in (None, ""))
        columns = f"column{'s' * (len(names) > 1)} {', '.join(map(repr, names))}"
        shown = repr(text) if text else "an empty cell"
        return InputError(f"{self.places.where(row)}, {columns}: {shown} {problem}")


def is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type))


def is_blank(cells: pa.ChunkedArray) -> np.ndarray:
    if is_text(cells):
        return pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)).fill_null(True).to_numpy()
    return pc.is_null(cells, nan_is_null=True).to_numpy()


def distinct(cells: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The different cells as trimmed text, and each row's index into them."""
    encoded = pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()
    texts = pc.utf8_trim_whitespace(encoded.dictionary.cast(pa.string()).fill_null(""))
    return texts, encoded.indices.to_numpy()


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(texts, f"^(?:{pattern})$").fill_null(False)
    return found.to_numpy(zero_copy_only=False)


def first_row(flags: np.ndarray, codes: np.ndarray) -> int:
    """The first row whose distinct cell is flagged."""
    return int(np.argmax(flags[codes]))


def to_arrow(column: pd.Series) -> pa.ChunkedArray:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    try:
        return plain(pa.chunked_array(pa.array(column, from_pandas=True)))
    except (pa.ArrowException, OverflowError, TypeError):  # mixed types, as in a text file
        texts = [None if gone else str(v) for v, gone in zip(column, column.isna(), strict=True)]
        return pa.chunked_array([texts], pa.string())


def plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Reduce Arrow's types to text, numbers and timestamps. Lists and bytes stay as they are."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    kind = cells.type
    if pa.types.is_date(kind):
        return cells.cast(pa.timestamp("us"))
    if pa.types.is_integer(kind) or pa.types.is_timestamp(kind) or kind == pa.float64():
        return cells
    if pa.types.is_floating(kind) or (pa.types.is_decimal(kind) and kind.scale > 0):
        # By way of its shortest text, 0.1 stays 0.1.
        return cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_duration(kind):
        return pc.divide(cells.cast(pa.duration("ns")).cast(pa.int64()).cast("float64", False), 1e9)
    try:
        return cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return cells


def is_plain(cells: pa.ChunkedArray) -> bool:
    kinds = (pa.types.is_string, pa.types.is_integer, pa.types.is_floating, pa.types.is_timestamp)
    return any(is_kind(cells.type) for is_kind in kinds)


def stack(pieces: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """One column of several, as text if their types differ."""
    if len({piece.type for piece in pieces}) > 1:
        pieces = [piece.cast(pa.string()) for piece in pieces]
    return pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], pieces[0].type)


def fold(name: str) -> str:
    """What is left of a name apart from case and padding."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def match_column(name: str, available: Sequence[str]) -> str | None:
    if name in available:
        return name
    alike = [other for other in available if fold(other) == fold(name)]
    return alike[0] if len(alike) == 1 else None


def places_among(names: Iterable[str], available: Sequence[str]) -> np.ndarray:
    """Where `match_column` finds each of many names, or -1."""
    exact, alike = {name: place for place, name in enumerate(available)}, dict[str, int]()
    for name, place in exact.items():
        alike[fold(name)] = -1 if fold(name) in alike else place
    return np.array([exact.get(name, alike.get(fold(name), -1)) for name in names], np.int64)


def find_column(name: str, available: Sequence[str], source: str) -> str:
    """The column called `name`, apart from case and padding."""
    available = list(available)
    if (found := match_column(name, available)) is not None:
        return found
    close = get_close_matches(str(name), available, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    listed = ", ".join(repr(other[:40]) for other in available[:12])
    more = f" and {len(available) - 12} more" if len(available) > 12 else ""
    raise InputError(f"{source} has no column {name!r}.{hint} It has {listed}{more}.")


def free_name(name: str, taken: Sequence[str]) -> str:
    folded = {fold(other) for other in taken}
    while fold(name) in folded:
        name += "_"
    return name


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
