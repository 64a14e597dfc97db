"""The options that say how a table is read."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from tsgen_lightning.errors import InputError


@dataclass(frozen=True)
class Layout:
    """How to read a table. Undocumented fields are the `Table` options of the same names."""

    time: str | list[str] | None = None
    id: str | list[str] | None = None
    timezone: str | None = None
    time_format: str | None = None
    missing: Sequence[float | str] = ()
    resample: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    series_per_row: bool = False
    variable: str | None = None
    value: str | None = None
    """With `variable`, the training table's column of values."""
    variables: Sequence[str] = ()
    """With `variable`, the names that it holds there."""
    events: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"`decimal` is {self.decimal!r}; it must be '.' or ','.")
        if self.events and (self.resample or not self.time):
            raise InputError("`events` needs `time`, and cannot go with `resample`.")
        markers = tuple(m if isinstance(m, str) else float(m) for m in self.missing or ())
        object.__setattr__(self, "missing", markers)
        object.__setattr__(self, "variables", tuple(self.variables))

    @property
    def id_columns(self) -> list[str]:
        return list(dict.fromkeys([self.id] if isinstance(self.id, str) else self.id or ()))

    @property
    def id_name(self) -> str | None:
        """The one column that tells series apart. The reader makes it if the id has several."""
        return "/".join(self.id_columns) or None

    @property
    def time_columns(self) -> list[str]:
        return [self.time] if isinstance(self.time, str) else list(self.time or ())

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "missing": list(self.missing), "variables": list(self.variables)}

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        return cls(**state)
