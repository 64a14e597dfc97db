"""The one path from evidence to scores, verdict and files, for `test` and `score` alike."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from rich.console import Console
from torchmetrics import Metric

from tsgen_lightning.atomic import replacing
from tsgen_lightning.errors import InputError
from tsgen_lightning.evaluation.case import NO_WINDOWS, Case
from tsgen_lightning.evaluation.catalogue import WHOLE_SCORES
from tsgen_lightning.evaluation.results import Results, printable
from tsgen_lightning.evaluation.sizes import sizes_of
from tsgen_lightning.evaluation.suite import run_suite
from tsgen_lightning.evaluation.verdict import Verdict, reach_verdict
from tsgen_lightning.evaluation.whole_suite import run_whole_suite
from tsgen_lightning.report import terminal
from tsgen_lightning.report.summary import Summary, content_of

_ANNOUNCED = ("metrics.json", "report.html")


def check_folder(output: str | Path) -> Path:
    """Refuse now what could not be written after the work."""
    folder = Path(output).expanduser()
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"output must be a folder, but {existing} is a file.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"{existing} cannot be written to. Choose another output folder.")
    return folder


@dataclass(frozen=True)
class Scoring:
    """The options that `test` and `score` have in common."""

    names: list[str]
    judge_steps: int | None = None
    report: bool = True
    seed: int = 0
    quiet: bool = False
    own: Sequence[Metric] = ()
    label: str | None = None


def evaluate(
    case: Case, scoring: Scoring, folder: Path | None, board: Any = None, step: int = 0
) -> Summary:
    """Returns the content of metrics.json. `board` is a TensorBoard writer for the figures."""
    console = Console(quiet=scoring.quiet, highlight=False, markup=False, emoji=False)
    with console.status("Scoring") as status:
        results = _scored(case, scoring, lambda name: status.update(f"Scoring: {name}"))
        verdict = reach_verdict(results, case.windows is not None)
        draw = partial(_drawn, case, results, verdict, scoring.seed, board, step)
        status.update("Drawing the report")
        files = draw() if scoring.report and (folder or board) else {}

    if page := files.get("report.html"):
        summary = Summary(content_of(case, results, verdict), page.decode)
    else:
        later = cache(lambda: draw()["report.html"].decode())
        summary = Summary(content_of(case, results, verdict), later if scoring.report else None)
    files["metrics.json"] = json.dumps(summary, indent=2, allow_nan=False).encode() + b"\n"
    terminal.print_results(console, case, results, verdict)
    if folder is None:
        console.print("Give an output folder to get metrics.json and report.html.", style="dim")
        return summary
    for name, content in files.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    written = " and ".join(str(folder / name) for name in _ANNOUNCED if name in files)
    console.print(f"Wrote {printable(written, 2000)}", soft_wrap=True)
    return summary


def _scored(case: Case, scoring: Scoring, announce: Callable[[str], None]) -> Results:
    label, seed = case.label_named(scoring.label), scoring.seed
    whole = [name for name in scoring.names if name in WHOLE_SCORES]
    rest = [name for name in scoring.names if name not in WHOLE_SCORES]
    if case.windows is None:
        results = Results(
            skipped=dict.fromkeys(() if case.absent == NO_WINDOWS else rest, case.absent)
        )
    else:
        results = run_suite(case.windows, rest, scoring.judge_steps, seed, announce, scoring.own)
        results.sizes = sizes_of(case.windows, results, case.protected)
    results.asked = scoring.names
    if case.tables is None:
        results.skipped |= dict.fromkeys(whole, case.absent)
    else:
        results.named = case.tables.named and not case.protected
        run_whole_suite(case.tables, whole, results, label, seed, announce)
    results.scores = {n: results.scores[n] for n in results.entries if n in results.scores}
    return results


def _drawn(
    case: Case, results: Results, verdict: Verdict, seed: int, board: Any, step: int
) -> dict[str, bytes]:
    from tsgen_lightning.report import drawing, figures, page

    with drawing.style():
        drawn = figures.draw_all(case, results, verdict, seed)
        files = {"report.html": page.render(case, results, verdict, drawn).encode()}
        for name in {"pca", "tsne"} & set(drawn):
            files[f"{name}.png"] = drawing.encoded(drawn[name], "png")
        for name in ("series", "samples", "pca", "tsne") if board else ():
            if name in drawn:
                drawing.show(board, f"test/{name}", drawn[name], step)
    return files
