"""The scores by name, and how each is introduced to a reader."""

from collections.abc import Sequence
from typing import NamedTuple

from tsgen_lightning.errors import InputError


class Entry(NamedTuple):
    question: str
    ideal: str


WINDOW_SCORES = {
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
WHOLE_SCORES = {
    "totals": Entry("Means, overall and by month", "below 1"),
    "swings": Entry("Spread of days, months and years", "below 1"),
    "drift": Entry("Drift along a series", "below 1"),
    "memory": Entry("Long memory in values and their size", "below 1"),
    "spells": Entry("The longest spells", "below 1"),
    "extremes": Entry("Yearly extremes and records", "below 1"),
    "differences": Entry("Differences between series", "below 1"),
    "habits": Entry("Whether each series keeps its habits", "below 1"),
    "dependence": Entry("Correlation between series", "below 1"),
    "joint_peak": Entry("The peak of their sum", "below 1"),
    "attributes": Entry("Attributes of the series", "below 1"),
    "lengths": Entry("Lengths of the series", "below 1"),
    "waits": Entry("When events happen", "below 1"),
    "blanks": Entry("Blank cells and absent rows", "below 1"),
    "rules": Entry("Sums, orders and counters", "below 1"),
    "series_discriminative": Entry("Can a forest tell whole series apart?", "0.5"),
    "usefulness": Entry("Skill of a predictor trained on it", "as real"),
    "series_copies": Entry("Share of series that replay a real one", "as real"),
    "closer_to_train": Entry("Share nearest to a training series", "as real"),
    "membership": Entry("AUC of the best membership attack", "0.5"),
    "real_ids": Entry("Share of series with a real id", "0"),
    "real_attributes": Entry("Share with a real attribute row", "as real"),
    "rare_labels": Entry("Rare real labels in the output", "0"),
}
SCORES = WHOLE_SCORES | WINDOW_SCORES
RESERVED_KEYS = ("verdict", "reference", "details", "skipped", "data")
"""What metrics.json holds beside the scores."""
OPTIONAL = "discriminative_literature"
ENSEMBLE = ("mae", "crps", "spread", "coverage")


def choose(
    metrics: Sequence[str] | None, literature: bool = False, label: str | None = None
) -> list[str]:
    """The scores to compute, in the order in which they are shown."""
    wanted = set(SCORES) - {OPTIONAL} if metrics is None else {m.strip().lower() for m in metrics}
    for name in sorted(wanted - set(SCORES)):
        raise InputError(f"metrics has {name!r}; choose from {', '.join(SCORES)}.")
    if literature:
        wanted.add(OPTIONAL)
    if label is not None:
        wanted.add("usefulness")
    if not wanted:
        raise InputError(f"metrics is empty; choose from {', '.join(SCORES)}.")
    return [name for name in SCORES if name in wanted]


def require_positive(**options: int | None) -> None:
    for name, value in options.items():
        if value is not None and value < 1:
            raise InputError(f"{name} is {value}, and must be at least 1.")
