"""The three questions that a user asks, each answered in a word and a sentence."""

from dataclasses import dataclass

from tsgen_lightning.evaluation.results import Finding, Results
from tsgen_lightning.evaluation.whole_findings import STANDARD_ERRORS, skill_in_words

QUESTIONS = {
    "realistic": "Is it realistic?",
    "useful": "Is it useful?",
    "safe": "Is it safe to share?",
}
_TELLING = 0.7
"""A membership test that lets a higher AUC pass as chance clears nothing."""
_LIMITS = (
    "These tests are no guarantee: they miss stronger attacks, what someone with outside "
    "knowledge could infer, and whatever the checkpoint holds."
)


@dataclass(frozen=True)
class Answer:
    answer: str
    """yes, partly, no or unknown. For privacy, "no leak found" takes the place of yes."""
    text: str


def answers_of(results: Results, findings: list[Finding], conclusive: bool) -> dict[str, Answer]:
    """`conclusive` says whether finding no fault means anything."""
    own = {name: [found for found in findings if found.question == name] for name in QUESTIONS}
    return {
        "realistic": _realistic(results, own["realistic"], conclusive),
        "useful": _useful(results, own["useful"], own["realistic"]),
        "safe": _safe(results, own["safe"]),
    }


def _realistic(results: Results, findings: list[Finding], conclusive: bool) -> Answer:
    whole = results.study is not None
    if any(finding.serious for finding in findings):
        return Answer("no", "It differs from the real data in ways that would mislead.")
    if findings:
        remark = "" if whole else " Whole series were not judged."
        return Answer("partly", f"It has no serious fault, but some flaws.{remark}")
    if not conclusive:
        return Answer("unknown", "No fault was found, but too little was compared.")
    if not whole:
        return Answer("yes", "Its windows are. Whole series were not judged.")
    judged = "Whole series and windows" if results.separate else "Whole series"
    return Answer("yes", f"{judged} differ from real ones only by chance, or by little.")


def _useful(results: Results, findings: list[Finding], faults: list[Finding]) -> Answer:
    word = "no" if any(f.serious for f in findings) else "partly" if findings else "yes"
    if score := results.scores.get("usefulness"):
        if score.reference - score.facts["no_skill"] < 2 * score.facts["error"]:
            return Answer("unknown", f"{skill_in_words(score)} Real data teaches too little here.")
        return Answer(word, skill_in_words(score))
    advice = "Name an attribute as the label to test a predictor of it."
    if reason := results.skipped.get("usefulness"):
        advice = f"The label was not tested: {reason}."
    forecast = results.scores.get("predictive")
    if forecast is None or not forecast.reference >= 0:
        return Answer("unknown", advice)
    text = (
        f"A forecaster of the next step that is trained on it errs by {forecast.value:.2f} "
        f"standard deviations, and by {forecast.reference:.2f} when trained on real data."
    )
    if any(finding.serious for finding in faults):
        word, text = "partly", f"{text} Any use that meets the faults found will go wrong."
    return Answer(word, f"{text} {advice}")


def _safe(results: Results, findings: list[Finding]) -> Answer:
    scores = results.scores
    if findings:
        return Answer("no", "It gives away something of the real data.")
    if attack := scores.get("membership"):
        chance = min(0.5 + STANDARD_ERRORS * attack.facts["error"], 1)
        text = (
            f"Against held-out series, the strongest of {len(attack.parts)} membership attacks has "
            f"an AUC of {attack.value:.2f}, where chance reaches {chance:.2f}."
        )
        if chance > _TELLING:
            return Answer("unknown", f"{text} With so few held out, only a gross leak would show.")
        return Answer("no leak found", f"{text} {_LIMITS}")
    copies = "No copies were found. " if {"copies", "series_copies"} & set(scores) else ""
    if reason := results.skipped.get("membership"):
        return Answer("unknown", f"{copies}Membership was not tested: {reason}. {_LIMITS}")
    if results.named:
        text = "The series are named, so they are imitated as themselves and nothing hides them."
        return Answer("unknown", f"{copies}{text} Share it only if the real ones are no secret.")
    return Answer("unknown", f"{copies}Membership was not tested. {_LIMITS}")
