"""The scores and the verdict, as they are printed."""

from rich import box
from rich.console import Console
from rich.table import Table

from tsgen_lightning.evaluation.answers import QUESTIONS
from tsgen_lightning.evaluation.case import Case
from tsgen_lightning.evaluation.catalogue import ENSEMBLE, WHOLE_SCORES
from tsgen_lightning.evaluation.results import Results, printable, shown
from tsgen_lightning.evaluation.verdict import Verdict

_COLOURS = {"good": "green", "poor": "red", "copies": "red"}


def print_results(console: Console, case: Case, results: Results, verdict: Verdict) -> None:
    failed = {finding.score for finding in verdict.findings}
    for first, reference, names in (
        ("windows", "real", [n for n in results.scores if n not in WHOLE_SCORES]),
        ("whole series", "chance", list(results.contrasts)),
        ("single series", "real", [n for n in WHOLE_SCORES if n not in results.contrasts]),
    ):
        scores = _table(first, "gap" if reference == "chance" else "generated", reference)
        scores.add_column("", style="dim")
        for name, score in results.scores.items():
            if name in names:
                cells = (score.with_std(), shown(score.reference), results.entries[name].question)
                scores.add_row(name, *cells, style="yellow" if name in failed else None)
        if scores.rows:
            console.print(scores)

    if case.windows and (measured := [name for name in ENSEMBLE if name in results.scores]):
        columns = _table("column", *measured)
        for column in case.windows.trial.real.names:
            values = (shown(results.parts(name)[column].value) for name in measured)
            columns.add_row(printable(column, 36), *values)
        console.print(columns)

    for note in [*case.notes, *results.skipped_lines()]:
        console.print(printable(note, 2000), style="dim")
    console.print(verdict.headline, style=f"bold {_COLOURS.get(verdict.grade, 'yellow')}")
    for name, answer in verdict.answers.items():
        line = f"{QUESTIONS[name]} {answer.answer.capitalize()}. {answer.text}"
        console.print(printable(line, 2000))
        for finding in verdict.findings:
            if finding.question == name:
                console.print(printable(f"- {finding.text}", 2000))
    if verdict.summary:
        console.print(printable(verdict.summary, 2000))


def _table(first: str, *numbers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(first, no_wrap=True)
    for name in numbers:
        table.add_column(name, justify="right", no_wrap=True)
    return table
