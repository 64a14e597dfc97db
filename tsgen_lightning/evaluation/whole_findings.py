"""Findings on whole series, usefulness and privacy."""

import math
from collections.abc import Iterator

from tsgen_lightning.evaluation.results import Finding, Results, Score, both_in_units, listed_few
from tsgen_lightning.metrics.whole.jackknife import Contrast
from tsgen_lightning.population.protection import CROWD

STANDARD_ERRORS = 3.5
"""By so many, a single score must exceed its reference."""
_TOLD, _TOLD_ALWAYS = 0.75, 0.95
"""AUCs of the discriminator: halfway to certainty, and nearly every series."""
_SKILL_LOST = 0.15
"""Of what real data teaches beyond chance. Losing over half of it is serious."""
_LEAK, _GROSS_LEAK = 0.1, 0.4
"""Shares of the way from chance to certainty. From the second, the series count as copies."""


def described(contrast: Contrast) -> str:
    real, generated = both_in_units(contrast.real, contrast.generated, contrast.is_share)
    if contrast.real == 0 and contrast.what.startswith("The usual gap"):
        return f"{contrast.what} is {generated}."
    return f"{contrast.what} is {generated}, against {real} in the real data."


def whole_findings(results: Results) -> Iterator[Finding]:
    """The worst of each kind, with the other columns that have it."""
    for name, contrasts in results.contrasts.items():
        faults = sorted((c for c in contrasts if c.strain > 1), key=lambda c: not c.serious)
        if faults:
            first = faults[0]
            others = [
                *dict.fromkeys(c.column for c in faults if c.column not in ("", first.column))
            ]
            text = described(first) + (f" Also off: {listed_few(others)}." if others else "")
            yield Finding(name.replace("_", " "), name, text, first.serious)
    if (score := results.scores.get("series_discriminative")) and score.value > max(
        _TOLD, 0.5 + STANDARD_ERRORS * score.facts["error"]
    ):
        ((clue, usual),) = score.parts.items()
        text = (
            f"A forest tells generated series from real ones with an AUC of {score.value:.2f}, and "
            f"real from real with {score.reference:.2f}. Its best clue is the {clue}"
        )
        if math.isfinite(usual.value + usual.reference):
            real, generated = both_in_units(usual.reference, usual.value)
            text += f", whose median is {generated} against {real}"
        serious = score.value > _TOLD_ALWAYS
        yield Finding("distinguishable series", "series_discriminative", text + ".", serious)


def skill_in_words(score: Score) -> str:
    measure = "an AUC" if score.facts["no_skill"] else "an R\N{SUPERSCRIPT TWO}"
    return (
        f"A predictor of {next(iter(score.parts))} that is trained on it has {measure} of "
        f"{score.value:.3f} on real series, and {score.reference:.3f} when trained on real ones."
    )


def usefulness_findings(results: Results) -> Iterator[Finding]:
    if score := results.scores.get("usefulness"):
        lost, skill = score.reference - score.value, score.reference - score.facts["no_skill"]
        if skill > 0 and lost > max(_SKILL_LOST * skill, STANDARD_ERRORS * score.facts["error"]):
            text = skill_in_words(score)
            yield Finding("usefulness", "usefulness", text, lost > skill / 2, "useful")


def _leak(score: Score | None) -> float:
    """The share of the way from the reference to 1, or 0 if chance explains it."""
    if score is None or score.value - score.reference <= STANDARD_ERRORS * score.facts["error"]:
        return 0
    return (score.value - score.reference) / (1 - score.reference)


def privacy_findings(results: Results) -> Iterator[Finding]:
    scores = results.scores
    texts = {
        "series_copies": "{:.1%} of generated series are copies of real ones, where chance gives "
        "{:.1%}.",
        "closer_to_train": "{:.0%} of generated series lie nearer to a training series than to a "
        "held-out one, where chance gives {:.0%}.",
        "membership": "The output tells who was in the training data: an attack has an AUC of "
        "{:.2f}, where chance gives {:.2f}.",
        "real_attributes": "{:.0%} of generated series have all the attributes of a rare real one, "
        "where chance gives {:.0%}.",
    }
    for name, text in texts.items():
        if not (leak := _leak(score := scores.get(name))) or score is None:
            continue
        copied = leak > _GROSS_LEAK and name != "real_attributes"
        if name == "series_copies":  # as for windows, even a few are too many
            copied |= score.value > 2 * score.reference + 0.01
        if copied or leak > _LEAK:
            problem = "copies" if copied else name.replace("_", " ")
            yield Finding(problem, name, text.format(score.value, score.reference), copied, "safe")
    if (score := scores.get("real_ids")) and score.value:
        text = f"{score.value:.0%} of generated series carry the id of a real one."
        yield Finding("real ids", "real_ids", text, False, "safe")
    if (score := scores.get("rare_labels")) and score.value:
        columns = listed_few([name for name, part in score.parts.items() if part.value])
        text = (
            f"Labels that fewer than {CROWD} real series have are in the output: "
            f"{score.value:,.0f} of {columns}."
        )
        yield Finding("rare labels", "rare_labels", text, False, "safe")
