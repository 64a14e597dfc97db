"""All that a model keeps about its table's series, so that it can make up new ones."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tsgen_lightning.population.blanks import Blanks
from tsgen_lightning.population.cohort import Cohort
from tsgen_lightning.population.marginal import Marginal


@dataclass(frozen=True)
class FreshIds:
    """Ids that no real series has: numbers with a further digit, or else prefixed ones."""

    start: int
    prefix: str

    def numbered(self, numbers: np.ndarray, total: int) -> np.ndarray:
        """For some `numbers` below `total`. They sort in that order."""
        if not self.prefix:
            return self.start + numbers + 1
        return np.array([f"{self.prefix}{n + 1:0{len(str(total))}}" for n in numbers], object)

    def grouped(self, fresh: pd.Series, real: pd.DataFrame) -> pd.DataFrame:
        """Ids in parts, for a `fresh` id of each `real` one. Each part has as many values as the
        real one, shared out evenly: only those counts come from the real ids."""
        total, parts = len(real), {}
        group = pd.Index(self.numbered(np.arange(total), total)).get_indexer(fresh)
        groups = total
        for place in reversed(range(real.shape[1])):
            wanted = len(real.iloc[:, : place + 1].drop_duplicates())
            group, groups = group * wanted // groups, wanted
            count = real.iloc[:, place].nunique()
            parts[real.columns[place]] = self.numbered(np.arange(count), count)[group % count]
        return pd.DataFrame(parts, fresh.index)


def fresh_ids(real: pd.Series) -> FreshIds:
    if real.str.fullmatch(r"0|[1-9]\d{0,16}").all():
        return FreshIds(10 ** int(real.str.len().max()) if len(real) else 0, "")
    prefix = "new-"
    while real.str.fullmatch(re.escape(prefix) + r"\d+", case=False).any():
        prefix += "new-"
    return FreshIds(0, prefix)


@dataclass(frozen=True)
class Census:
    cohort: Cohort
    ids: FreshIds
    usual_rows: float
    """Of a series."""
    blanks: Blanks | None
    readings: list[Marginal]
    """For events and for mostly blank tables, which are drawn cell by cell: that of each column
    and, last, of the waits. Otherwise empty."""
    forks: bool = False
    """Whether its events are long logs of short memory, whose stretches are drawn side by side."""

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Census":
        return cls(
            Cohort.from_dict(stored["cohort"]),
            FreshIds(**stored["ids"]),
            stored["usual_rows"],
            stored["blanks"] and Blanks.from_dict(stored["blanks"]),
            [Marginal(**marginal) for marginal in stored["readings"]],
            stored["forks"],
        )
