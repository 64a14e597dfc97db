"""The scores by name, and how each is introduced to a reader."""

from collections.abc import Sequence
from typing import NamedTuple

from tsgen_lightning.errors import InputError


class Entry(NamedTuple):
    question: str
    ideal: str


SCORES = {
    "discriminative": Entry("Can a GRU tell generated from real?", "0"),
    "discriminative_literature": Entry("The same, by the literature's protocol", "0"),
    "tree": Entry("Can boosted trees tell them apart?", "0"),
    "predictive": Entry("Error of a forecaster trained on it", "low"),
    "copies": Entry("Share of windows that replay a real one", "0"),
    "nearest": Entry("Distance to the nearest real window", "as real"),
    "diversity": Entry("Variety among windows, over real", "1"),
    "mdd": Entry("Gap in the distribution of values", "0"),
    "tails": Entry("Gap in extreme quantiles", "0"),
    "zeros": Entry("Gap in the share of exact zeros", "0"),
    "acd": Entry("Gap in autocorrelation", "0"),
    "texture": Entry("Gap in the roughness of windows", "0"),
    "correlation": Entry("Gap in correlation between columns", "0"),
    "persistence": Entry("Gap in drift beyond the window", "0"),
    "adherence": Entry("Gap in the effect of conditions", "0"),
    "cps": Entry("Error in reading conditions back", "low"),
    "statistics": Entry("Error in conditioned statistics", "0"),
    "mae": Entry("Error of a single draw", "low"),
    "crps": Entry("Error of the ensemble", "low"),
    "spread": Entry("Width of the ensemble, over its error", "1"),
    "coverage": Entry("Share of the truth within the ensemble", "as real"),
}
RESERVED_KEYS = ("verdict", "reference", "details", "skipped", "data")
"""What metrics.json holds beside the scores."""
OPTIONAL = "discriminative_literature"
ENSEMBLE = ("mae", "crps", "spread", "coverage")


def choose(metrics: Sequence[str] | None, literature: bool = False) -> list[str]:
    """The scores to compute, in the order in which they are shown."""
    wanted = set(SCORES) - {OPTIONAL} if metrics is None else {m.strip().lower() for m in metrics}
    for name in sorted(wanted - set(SCORES)):
        raise InputError(f"metrics has {name!r}; choose from {', '.join(SCORES)}.")
    if literature:
        wanted.add(OPTIONAL)
    if not wanted:
        raise InputError(f"metrics is empty; choose from {', '.join(SCORES)}.")
    return [name for name in SCORES if name in wanted]


def require_positive(**options: int | None) -> None:
    for name, value in options.items():
        if value is not None and value < 1:
            raise InputError(f"{name} is {value}, and must be at least 1.")
