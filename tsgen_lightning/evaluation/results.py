"""Scores beside their references."""

import math
from dataclasses import dataclass, field
from typing import Any

from tsgen_lightning.evaluation.catalogue import SCORES, Entry
from tsgen_lightning.metrics.copies import Neighbours


@dataclass(frozen=True)
class Score:
    value: float
    reference: float = math.nan
    """What other real data scores in place of the generated data."""
    std: float = math.nan
    parts: dict[str, "Score"] = field(default_factory=dict)
    """By column or by condition."""
    facts: dict[str, float] = field(default_factory=dict)

    def with_std(self) -> str:
        return shown(self.value) + ("" if math.isnan(self.std) else f" ± {shown(self.std)}")

    def to_dict(self) -> dict[str, Any]:
        numbers = {"value": self.value, "reference": self.reference} | self.facts
        if not math.isnan(self.std):
            numbers["std"] = self.std
        return {name: json_number(number) for name, number in numbers.items()}


@dataclass
class Results:
    separate: int
    """How many windows' worth of distinct real rows were compared."""
    has_reference: bool
    scores: dict[str, Score] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each score that was asked for is missing."""
    neighbours: tuple[Neighbours, Neighbours] | None = None
    """Of the generated and of the real windows at `searched`."""
    searched: list[int] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=lambda: dict(SCORES))
    """How each score is introduced, the user's own too."""

    def parts(self, name: str) -> dict[str, Score]:
        return self.scores[name].parts if name in self.scores else {}

    def skipped_lines(self) -> list[str]:
        """One sentence for each reason."""
        reasons: dict[str, list[str]] = {}
        for name, reason in self.skipped.items():
            reasons.setdefault(reason, []).append(name)
        return [f"Skipped {', '.join(names)}: {reason}." for reason, names in reasons.items()]


def json_number(number: float) -> float | None:
    """A number as JSON can hold it."""
    return float(f"{number:.6g}") if math.isfinite(number) else None


def shown(number: float) -> str:
    """A number as people read it."""
    if not math.isfinite(number):
        return "\N{EN DASH}"
    if abs(number) >= 1e6:
        return f"{number:.3g}"
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.{3 if abs(number) < 10 else 1}f}"


def printable(text: str, limit: int = 200) -> str:
    """A user's label without control characters, cut to `limit`."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return text if len(text) <= limit else text[: limit - 1] + "\N{HORIZONTAL ELLIPSIS}"
