"""All that one report is about: windows, whole tables, or both."""

from dataclasses import dataclass, field

from tsgen_lightning.errors import InputError
from tsgen_lightning.evaluation.evidence import Evidence
from tsgen_lightning.evaluation.pair import Pair
from tsgen_lightning.evaluation.pairing import TooFewWindows, match
from tsgen_lightning.evaluation.tables import Tables
from tsgen_lightning.io.raw import match_column
from tsgen_lightning.metrics.grus import FEWEST
from tsgen_lightning.metrics.whole.learners import FEWEST_LEARNT

NO_WINDOWS = "events have no windows"


@dataclass(frozen=True)
class Case:
    title: str
    windows: Evidence | None
    tables: Tables | None
    protected: bool
    absent: str = ""
    """Why there are no windows, or no tables."""
    notes: list[str] = field(default_factory=list)

    def label_named(self, label: str | None) -> str | None:
        """As the tables spell it."""
        if label is None or self.tables is None:
            return label
        tables = [self.tables.real, *filter(None, [self.tables.holdout])]
        names = [n for n in self.tables.real.attributes if all(n in t.attributes for t in tables)]
        return require_label(label, names)


def require_label(label: str, attributes: list[str]) -> str:
    if (found := match_column(label, attributes)) is None:
        known = ", ".join(map(repr, attributes[:12])) or "there is none"
        raise InputError(
            f"label is {label!r}. It must be a column of every table that is constant within each "
            f"series: {known}."
        )
    return found


def case_of(pair: Pair, window: int, limit: int, seed: int) -> Case:
    """Tables that have too few windows are judged as whole series, if there is enough of them."""
    tables, title = pair.tables, f"{pair.synthetic.source} against {pair.real.source}"
    if tables.real.events:
        return Case(title, None, tables, tables.protected, NO_WINDOWS, pair.notes)
    try:
        evidence = match(pair, window, limit, seed)
    except TooFewWindows:
        sizes = [(table.count, len(table.steps)) for table in (tables.real, tables.generated)]
        if any(count < FEWEST_LEARNT and rows < FEWEST * window for count, rows in sizes):
            raise
        absent = f"there are too few windows of {window} steps"
        return Case(title, None, tables, tables.protected, absent, pair.notes)
    return Case(title, evidence, tables, tables.protected, notes=evidence.notes)
