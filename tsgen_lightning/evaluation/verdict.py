"""What the scores mean, in plain words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tsgen_lightning.evaluation.answers import Answer, answers_of
from tsgen_lightning.evaluation.results import Finding, Results, Score, listed_few
from tsgen_lightning.evaluation.whole_findings import (
    privacy_findings,
    usefulness_findings,
    whole_findings,
)
from tsgen_lightning.metrics.grus import FEWEST


class Criterion(NamedTuple):
    """A column fails if its score exceeds `factor` times its reference, plus `margin`."""

    factor: float
    margin: float
    problem: str
    text: str
    grave: bool = True
    """Whether failing by far, in half of the columns, makes the data poor."""


CRITERIA = {
    "acd": Criterion(
        2, 0.15, "time order", "The order in time is wrong: autocorrelation is off in {}."
    ),
    "mdd": Criterion(1.5, 0.1, "distribution", "The distribution of values is off in {}."),
    "tails": Criterion(2, 0.25, "extremes", "Extremes are too mild or too wild in {}."),
    "zeros": Criterion(2, 0.03, "zeros", "Exact zeros are too rare or too common in {}."),
    "texture": Criterion(1.5, 0.05, "texture", "Windows are too smooth or too rough in {}.", False),
    "correlation": Criterion(
        2, 0.1, "correlation", "Correlations with other columns are off in {}."
    ),
    "persistence": Criterion(1.5, 0.2, "persistence", "Swings beyond one window are off in {}."),
}
HEADLINES = {
    "copies": "The generated data copies the real data.",
    "poor": "The generated data is a poor stand-in for the real data.",
    "fair": "The generated data resembles the real data, with flaws.",
    "good": "The generated data is a good stand-in for the real data.",
    "partial": "These scores found no fault, but they are too few for a verdict.",
    "unknown": "There is too little real data for a verdict.",
}
_ESSENTIAL = ("copies", "mdd", "acd")
_ESSENTIAL_WITHOUT = ("series_copies", "totals", "lengths")
"""The same, for tables that have no windows."""
_NAMING = ("real_ids", "rare_labels")
_TO_APPROVE = 15
"""Separate windows. Among fewer, finding no fault says little."""


@dataclass(frozen=True)
class Verdict:
    grade: str
    headline: str
    findings: list[Finding]
    weakest: list[str]
    """Every column that has a reference, worst first."""
    summary: str
    """On copies and the weakest columns."""
    answers: dict[str, Answer]


def strain(results: Results, name: str) -> dict[str, float]:
    """Each column's score over the most that chance would explain: above 1, the column fails."""
    rule, overall = CRITERIA[name], results.scores.get(name)
    if overall is None or math.isnan(overall.reference) or results.separate < FEWEST:
        return {}
    margin = rule.margin * _leeway(results)
    # One column's reference is a single noisy sample, so the mean over columns backs it up.
    return {
        column: part.value / (rule.factor * max(overall.reference, part.reference) + margin)
        for column, part in overall.parts.items()
        if math.isfinite(part.value)
    }


def window_findings(results: Results) -> list[Finding]:
    """Those that rest on a reference."""
    if results.separate < FEWEST:
        return []
    strains = {name: strain(results, name) for name in CRITERIA}
    findings = [*_collapse(results), *_conditions(results), *_accuracy(results)]
    return [*findings, *_columns(strains, results.sizes), *_judges(results)]


def reach_verdict(results: Results, has_windows: bool = True) -> Verdict:
    strains = {name: strain(results, name) for name in CRITERIA}
    findings = [*_copies(results), *privacy_findings(results), *whole_findings(results)]
    findings += [*usefulness_findings(results), *_statistics(results), *window_findings(results)]
    findings.sort(key=lambda finding: not finding.serious)
    worst: dict[str, float] = {}
    for columns in strains.values():
        worst |= {column: max(value, worst.get(column, 0)) for column, value in columns.items()}
    weakest = sorted(worst, key=lambda column: -worst[column])

    if has_windows:
        unchecked = [name for name in _ESSENTIAL if name not in results.scores]
        enough = results.separate >= FEWEST and results.has_reference
    else:
        unchecked = [name for name in _ESSENTIAL_WITHOUT if name not in results.asked]
        enough = bool(results.scores)
    # What the output names is no matter of likeness: the answer on sharing has it.
    flaws = [finding for finding in findings if finding.score not in _NAMING]
    if any(finding.problem == "copies" for finding in findings):
        grade = "copies"
    elif any(finding.serious for finding in findings):
        grade = "poor"
    elif not enough:
        grade = "unknown"
    elif flaws:
        grade = "fair"
    elif has_windows and results.separate < _TO_APPROVE:
        grade = "unknown"
    else:
        grade = "partial" if unchecked else "good"
    answers = answers_of(results, findings, enough and not unchecked and grade != "unknown")
    headline = HEADLINES[grade]
    if grade in ("good", "fair") and answers["safe"].answer == "no":
        headline += " It is not safe to share."

    summary = []
    if grade != "copies" and "copies" in results.scores:
        summary.append("Copies are no more common than chance.")
        if (checkable := results.scores["copies"].facts["checkable"]) < 0.5:
            summary.append(f"But only {checkable:.0%} of windows vary enough to be checked.")
    if len(weakest) > 1:
        failing = [column for column in weakest if worst[column] > 1]
        lead = "Weakest columns" if failing else "Weakest columns, though all are within chance"
        summary.append(f"{lead}: {', '.join((failing or weakest)[:3])}.")
    if grade in ("good", "fair") and 0 < results.separate < 50:
        summary.append(f"With {results.separate} separate windows, only large faults can show.")
    if unchecked:
        summary.append(f"Not checked: {', '.join(unchecked)}.")
    return Verdict(grade, headline, findings, weakest, " ".join(summary), answers)


def _leeway(results: Results) -> float:
    """Chance does more to fewer than 100 separate windows."""
    return max(1, (100 / results.separate) ** 0.5)


def _or(number: float, otherwise: float) -> float:
    return otherwise if math.isnan(number) else number


def _copies(results: Results) -> Iterator[Finding]:
    if (score := results.scores.get("copies")) is None:
        return
    chance, searched = _or(score.reference, 0), score.facts["searched"]
    if score.value > min(2 * chance, (1 + chance) / 2) + max(0.01, min(2.5 / searched, 0.25)):
        text = f"{score.value:.1%} of generated windows are copies of real ones, "
        yield Finding("copies", "copies", text + f"where chance gives {chance:.1%}.", True, "safe")
    elif (near := results.scores.get("nearest")) and near.value < near.reference / 2:
        text = "Generated windows lie over twice as near to real ones as other real windows do."
        yield Finding("closeness", "nearest", text, False, "safe")


def _accuracy(results: Results) -> Iterator[Finding]:
    limit = 1 + 0.25 * _leeway(results)
    worse = [
        c for c, part in results.parts("crps").items() if part.value > limit * part.reference > 0
    ]
    if worse:
        text = f"Draws miss the truth by more than random real windows do in {listed_few(worse)}."
        overall = results.scores["crps"]
        yield Finding("accuracy", "crps", text, overall.value > 2 * overall.reference)


def _collapse(results: Results) -> Iterator[Finding]:
    variety, spread = results.scores.get("diversity"), results.scores.get("spread")
    if variety and variety.value < 0.4 * min(_or(variety.reference, 1), 1):
        text = f"The model has collapsed: its windows have {variety.value:.0%} of the real variety."
        yield Finding("collapse", "diversity", text, True)
    if spread:
        limits = {c: 0.7 * min(_or(part.reference, 1), 1) for c, part in spread.parts.items()}
        if narrow := [c for c, part in spread.parts.items() if part.value < limits[c]]:
            text = f"Draws are overconfident: they differ too little in {listed_few(narrow)}."
            yield Finding("overconfidence", "spread", text, spread.value < 0.3)


def _conditions(results: Results) -> Iterator[Finding]:
    margin = 0.05 * _leeway(results)

    def beyond_chance(part: Score) -> bool:
        return part.value > max(1.5 * part.reference + margin, 0.4 * part.facts["effect"])

    missed = {n: part for n, part in results.parts("adherence").items() if beyond_chance(part)}
    ignored = [name for name, part in missed.items() if part.value > 0.75 * part.facts["effect"]]
    if ignored:
        text = (
            f"Conditions are ignored: values do not follow {listed_few(ignored)} as real ones do."
        )
        serious = any(missed[name].facts["effect"] > 0.25 for name in ignored)
        yield Finding("conditions", "adherence", text, serious)
    if partly := [name for name in missed if name not in ignored]:
        text = f"Conditions are followed only in part: {listed_few(partly)}."
        yield Finding("conditions", "adherence", text, False)


def _statistics(results: Results) -> Iterator[Finding]:
    errors = {name: part.facts["relative"] for name, part in results.parts("statistics").items()}
    if wide := sorted((name for name in errors if errors[name] > 0.05), key=lambda n: -errors[n]):
        text = f"Conditioned statistics are missed: {listed_few(wide)}."
        yield Finding("statistics", "statistics", text, errors[wide[0]] > 0.5)


def _columns(strains: dict[str, dict[str, float]], sizes: dict[str, str]) -> Iterator[Finding]:
    for name, columns in strains.items():
        failing = sorted((c for c in columns if columns[c] > 1), key=lambda c: -columns[c])
        if failing:
            rule, far = CRITERIA[name], sum(value > 2 for value in columns.values())
            serious = rule.grave and 2 * far >= len(columns)
            text = f"{rule.text.format(listed_few(failing))} {sizes.get(name, '')}".strip()
            yield Finding(rule.problem, name, text, serious)


def _judges(results: Results) -> Iterator[Finding]:
    for name, who in (("discriminative", "A GRU"), ("tree", "A boosted-tree discriminator")):
        score = results.scores.get(name)
        if score and score.value > score.reference + max(0.1 * _leeway(results), score.std):
            text = (
                f"{who} tells generated from real {0.5 + score.value:.0%} of the time, "
                f"and real from other real {0.5 + score.reference:.0%}."
            )
            serious = name == "discriminative" and score.value > score.reference + 0.3
            yield Finding("distinguishable", name, text, serious)
    forecast = results.scores.get("predictive")
    if forecast and forecast.value > 1.25 * forecast.reference + 0.01:
        text = (
            f"A forecaster trained on it errs by {forecast.value:.2f} standard deviations, "
            f"and by {forecast.reference:.2f} when trained on real data."
        )
        yield Finding("usefulness", "predictive", text, False, "useful")
