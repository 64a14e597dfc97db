"""Scores beside their references."""

import math
from dataclasses import dataclass, field
from typing import Any

from tsgen_lightning.evaluation.catalogue import SCORES, Entry
from tsgen_lightning.metrics.copies import Neighbours
from tsgen_lightning.metrics.whole.jackknife import Contrast
from tsgen_lightning.metrics.whole.study import Study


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


@dataclass(frozen=True)
class Finding:
    problem: str
    score: str
    text: str
    serious: bool
    question: str = "realistic"
    """The one that it bears on: "realistic", "useful" or "safe"."""


@dataclass
class Results:
    separate: int = 0
    """How many windows' worth of distinct real rows were compared."""
    has_reference: bool = False
    scores: dict[str, Score] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each score that was asked for is missing."""
    neighbours: tuple[Neighbours, Neighbours] | None = None
    """Of the generated and of the real windows at `searched`."""
    searched: list[int] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=lambda: dict(SCORES))
    """How each score is introduced, the user's own too."""
    contrasts: dict[str, list[Contrast]] = field(default_factory=dict)
    """For each score of whole series, its statistics, worst first."""
    study: Study | None = None
    """What they were taken from, if the series are whole."""
    sizes: dict[str, str] = field(default_factory=dict)
    """For a failed score of windows, a sentence that gives the fault in the user's units."""
    named: bool = False
    """Whether the series are imitated as themselves, and not protected."""
    asked: list[str] = field(default_factory=list)
    """The names of the scores that were chosen."""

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


def both_in_units(real: float, generated: float, are_shares: bool = False) -> tuple[str, str]:
    """To three digits of the larger, or to the unit; shares to two digits."""
    size = max(abs(real), abs(generated))
    decimals = 2 - math.floor(math.log10(size)) if size else 0
    if gap := abs(real - generated):  # enough to tell them apart, within reason
        decimals = min(max(decimals, -math.floor(math.log10(gap))), decimals + 2)
    if are_shares:
        form = f".{max(decimals - 3, 0)}%"
    else:
        form = f"z,.{max(decimals, 0)}f" if -7 < decimals < 8 else ".3g"
    return format(real, form), format(generated, form)


def listed_few(names: list[str]) -> str:
    more = f" and {len(names) - 4} more" if len(names) > 4 else ""
    return ", ".join(names[:4]) + more


def printable(text: str, limit: int = 200) -> str:
    """A user's label without control characters, cut to `limit`."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return text if len(text) <= limit else text[: limit - 1] + "\N{HORIZONTAL ELLIPSIS}"
