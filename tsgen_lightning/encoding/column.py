"""A column of the user's table: its codec, precision and permitted range."""

import re
import warnings
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tsgen_lightning.encoding.codecs import (
    Angle,
    Category,
    Codec,
    Continuous,
    Fixed,
    QuantileTransform,
)
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.io.cells import as_labels
from tsgen_lightning.timeaxis import dates


@dataclass(frozen=True)
class Column:
    name: str
    codec: Codec
    integer: bool = False
    decimals: int | None = None
    """None where the source is not rounded."""
    multiple: int = 1
    """Values are multiples of this many units of the last decimal."""
    low: float = -np.inf
    high: float = np.inf
    """Output stays between `low` and `high`."""
    usable: list[float] = field(default_factory=lambda: [-np.inf, np.inf])
    """The user's bounds. Training treats values outside them as missing."""
    least: float = 0.0
    most: float = 0.0
    mean: float = 0.0
    deviation: float = 1.0
    """These four describe the ordinary training values, as the model sees them."""
    knots: list[int] = field(default_factory=list)
    """From `find_knots`, if the column was recorded at a longer step and interpolated."""
    error_codes: list[float] = field(default_factory=list)
    stamps: dict[str, Any] = field(default_factory=dict)
    """For timestamps, whose numbers are seconds: the order of day and month, zone and grain."""

    @property
    def unit(self) -> float:
        """The smallest difference between two values."""
        if self.decimals is None:
            return 1e-7 * self.deviation
        return self.multiple / 10.0**self.decimals

    @property
    def labels(self) -> list[str] | None:
        return self.codec.labels if isinstance(self.codec, Category) else None

    @property
    def is_text(self) -> bool:
        return bool(self.labels or self.stamps)

    @property
    def is_empty(self) -> bool:
        """Whether it had no value, or protection has left it no label."""
        return self.codec == Fixed() and not self.stamps

    @property
    def is_numeric(self) -> bool:
        """Whether it is drawn as a number on a line."""
        return isinstance(self.codec, Continuous | QuantileTransform)

    @property
    def has_blank_label(self) -> bool:
        """Whether a blank is a label of its own, which is then the first."""
        return bool(self.labels and not self.labels[0])

    def numbers(self, cells: pd.Series, source: str) -> np.ndarray:
        """The cells as float64, NaN where blank; a label becomes its number."""
        if self.is_empty and cells.dtype == "category":
            return np.full(len(cells), np.nan)
        if not self.is_text:
            return cells.to_numpy(dtype=float, na_value=np.nan)
        given = as_labels(cells).cat.remove_unused_categories().cat
        if self.labels is None:
            return np.r_[self._seconds(given.categories, source), np.nan][given.codes]
        numbers = [self._number_of(label, self.labels, source) for label in given.categories]
        return np.array([*numbers, 0 if self.has_blank_label else np.nan], float)[given.codes]

    def _seconds(self, texts: pd.Index, source: str) -> np.ndarray:
        if not len(texts):
            return np.empty(0)
        reading = dates.read_dates(pa.array(texts, pa.string()), self.stamps["order"])[0]
        if not reading.valid.all():
            raise InputError(
                f"{source}: {texts[reading.valid.argmin()]!r} in {self.name!r} is no date."
            )
        if zone := self.stamps["zone"]:
            local = reading.offset == dates.NO_OFFSET
            return (
                np.where(
                    local,
                    dates.to_instants(reading.wall, zone),
                    reading.wall - reading.offset * ~local,
                )
                / dates.SECOND
            )
        return reading.wall / dates.SECOND

    def _number_of(self, label: str, labels: list[str], source: str) -> int:
        if label in labels:
            return labels.index(label)
        alike = [i for i, known in enumerate(labels) if known.casefold() == label.casefold()]
        if len(alike) != 1:
            known = ", ".join(labels[:12]) + (", ..." if len(labels) > 12 else "")
            raise InputError(
                f"{source}: column {self.name!r} has the unknown category {label!r}. "
                f"The model knows {known}."
            )
        return alike[0]

    def cells(self, numbers: np.ndarray) -> Any:
        """Invert `numbers`, as an array for a DataFrame."""
        blank = np.isnan(numbers)
        if self.labels is not None:
            skipped = int(self.has_blank_label)
            codes = np.where(blank, -1, numbers - skipped).astype(int)
            return pd.Categorical.from_codes(codes, _as_read(self.labels[skipped:]))
        if self.stamps:
            times = dates.as_index(np.rint(np.nan_to_num(numbers) * dates.SECOND)).where(~blank)
            zone = self.stamps["zone"]
            return times.tz_localize("UTC").tz_convert(dates.find_zone(zone)) if zone else times
        if not self.integer:
            return numbers
        if (abs(numbers) >= 2.0**63).any():
            raise InputError(
                f"{self.name} reaches {np.nanmax(abs(numbers)):.3g}, which is more than a "
                "column of integers holds. Ask for less."
            )
        return pd.array(numbers, "Int64") if blank.any() else numbers.astype(np.int64)

    def respelled(self, cells: pd.Series, source: str) -> Any:
        """The user's cells, with labels and integers as the training data has them."""
        numbers = self.numbers(cells, source)
        return self.holding(numbers).cells(numbers)

    def holding(self, numbers: np.ndarray) -> "Column":
        """This column, no longer of integers if these numbers of the user's are not."""
        return replace(
            self, integer=self.integer and not ((numbers % 1 > 0) | (abs(numbers) >= 2.0**63)).any()
        )

    def rounded(self, values: Any, direction: np.ufunc = np.rint) -> np.ndarray:
        """At the source's precision: to the nearest value, or with `np.ceil` or `np.floor`."""
        if self.decimals is None:
            return values
        units = values * (10.0**self.decimals / self.multiple)
        if direction is not np.rint:
            units = np.round(units, 6)
        return direction(units) * self.multiple / 10.0**self.decimals + 0.0

    def within_turn(self, values: np.ndarray) -> np.ndarray:
        """Angles rounded, with the end of the turn written as the training data does: 0 or 360."""
        if not isinstance(self.codec, Angle):
            return values
        values, start = self.rounded(values), self.codec.start
        end = start + self.codec.period
        if self.least > start and self.most == end:
            return np.where(values <= start, end, values)
        return np.where((values < start) | (values >= end), self.rounded(start, np.ceil), values)

    def warn_if_far(self, numbers: np.ndarray) -> None:
        """Warn of conditions that lie well outside what the model was trained on."""
        if isinstance(self.codec, Category | Angle):
            return
        excess = np.maximum(self.least - numbers, numbers - self.most)
        if (excess > 0.25 * (self.most - self.least)).any():
            shown = np.array([numbers[np.nanargmax(excess)], self.least, self.most])
            far, low, high = (
                self.cells(shown).astype(str) if self.stamps else (f"{x:g}" for x in shown)
            )
            warnings.warn(
                f"{self.name} is {far}, far outside the training range of {low} to {high}. "
                "The result is an extrapolation.",
                InputWarning,
                stacklevel=2,
            )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"codec": self.codec.to_dict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Column":
        return replace(cls(**stored), codec=Codec.from_dict(stored["codec"]))


def _as_read(labels: list[str]) -> list[Any]:
    """Labels that were integers or booleans, as such."""
    if set(labels) <= {"True", "False"}:
        return [label == "True" for label in labels]
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in labels):
        return [int(label) for label in labels]
    return labels


def numbers_of(columns: list[Column], frame: pd.DataFrame, source: str) -> np.ndarray:
    """(row, column). A column that the frame lacks is blank."""
    numbers = np.full((len(frame), len(columns)), np.nan)
    for place, column in enumerate(columns):
        if column.name in frame:
            numbers[:, place] = column.numbers(frame[column.name], source)
    return numbers


def without_unusable(columns: list[Column], numbers: np.ndarray) -> np.ndarray:
    """Blank, in place, the error codes and broken bounds."""
    for cells, column in zip(numbers.T, columns, strict=True):
        cells[(cells < column.usable[0]) | (cells > column.usable[1])] = np.nan
        for code in column.error_codes:
            cells[cells == code] = np.nan
    return numbers


def usable_numbers(columns: list[Column], frame: pd.DataFrame, source: str) -> np.ndarray:
    return without_unusable(columns, numbers_of(columns, frame, source))


def encode(columns: list[Column], numbers: np.ndarray) -> np.ndarray:
    """(..., column) to float32 (..., feature)."""
    features = np.empty((*numbers.shape[:-1], width(columns)), np.float32)
    for place, (column, part) in enumerate(zip(columns, slices(columns), strict=True)):
        features[..., part] = column.codec.encode(numbers[..., place])
    return features


def slices(columns: list[Column]) -> list[slice]:
    """Where each column's features lie."""
    ends = np.cumsum([column.codec.width for column in columns], dtype=int).tolist()
    return [slice(end - c.codec.width, end) for c, end in zip(columns, ends, strict=True)]


def width(columns: list[Column]) -> int:
    return sum(column.codec.width for column in columns)


def duplicates(columns: list[Column]) -> list[tuple[int, int]]:
    """The place of each duplicate column, and of the column that it repeats."""
    names = [column.name for column in columns]
    return [
        (place, names.index(column.codec.original))
        for place, column in enumerate(columns)
        if isinstance(column.codec, Fixed) and column.codec.original is not None
    ]


def features_of_kind(columns: list[Column], kinds: type | tuple[type, ...]) -> np.ndarray:
    """(feature,): whether a codec of these kinds makes it."""
    found = np.array([isinstance(column.codec, kinds) for column in columns], bool)
    return found.repeat([column.codec.width for column in columns])


def as_timestamps(cells: pd.Series, zone: str | None) -> list[Column]:
    """A column for each way in which more than two labels can all be read as timestamps."""
    texts, columns = pa.array(cells.cat.categories, pa.string()), []
    if len(texts) > 2 and dates.read_dates(texts[:100])[0].valid.all():
        for reading in filter(lambda reading: reading.valid.all(), dates.read_dates(texts)):
            grain = int(np.gcd.reduce(reading.wall, initial=dates.DAY)) / dates.SECOND
            own = zone if (reading.offset != dates.NO_OFFSET).all() else None
            columns.append(
                Column(
                    str(cells.name),
                    Fixed(),
                    stamps={"order": reading.order, "zone": own, "grain": grain},
                )
            )
    return columns
