"""The scores and the verdict, as they are printed."""

from rich import box
from rich.console import Console
from rich.table import Table

from tsgen_lightning.evaluation.catalogue import ENSEMBLE
from tsgen_lightning.evaluation.evidence import Evidence
from tsgen_lightning.evaluation.results import Results, printable, shown
from tsgen_lightning.evaluation.verdict import Verdict

_COLOURS = {"good": "green", "poor": "red", "copies": "red"}


def print_results(console: Console, evidence: Evidence, results: Results, verdict: Verdict) -> None:
    failed = {finding.score for finding in verdict.findings}
    scores = _table("score", "generated", "real")
    scores.add_column("", style="dim")
    for name, score in results.scores.items():
        cells = (name, score.with_std(), shown(score.reference), results.entries[name].question)
        scores.add_row(*cells, style="yellow" if name in failed else None)
    console.print(scores)

    if measured := [name for name in ENSEMBLE if name in results.scores]:
        columns = _table("column", *measured)
        for column in evidence.trial.real.names:
            values = (shown(results.parts(name)[column].value) for name in measured)
            columns.add_row(printable(column, 36), *values)
        console.print(columns)

    for note in [*evidence.notes, *results.skipped_lines()]:
        console.print(printable(note, 2000), style="dim")
    console.print(verdict.headline, style=f"bold {_COLOURS.get(verdict.grade, 'yellow')}")
    for line in [*(f"- {finding.text}" for finding in verdict.findings), verdict.summary]:
        if line:
            console.print(printable(line, 2000))


def _table(first: str, *numbers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(first, no_wrap=True)
    for name in numbers:
        table.add_column(name, justify="right", no_wrap=True)
    return table
