"""The one path from evidence to scores, verdict and files, for `test` and `score` alike."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import Console
from torchmetrics import Metric

from tsgen_lightning.atomic import replacing
from tsgen_lightning.errors import InputError
from tsgen_lightning.evaluation.evidence import Evidence
from tsgen_lightning.evaluation.results import Results, json_number, printable
from tsgen_lightning.evaluation.suite import run_suite
from tsgen_lightning.evaluation.verdict import Verdict, reach_verdict
from tsgen_lightning.report import terminal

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


def evaluate(
    evidence: Evidence,
    names: list[str],
    folder: Path | None,
    judge_steps: int | None = None,
    report: bool = True,
    seed: int = 0,
    quiet: bool = False,
    board: Any = None,
    step: int = 0,
    own: Sequence[Metric] = (),
) -> dict[str, Any]:
    """Returns the content of metrics.json. `board` is a TensorBoard writer for the figures."""
    console = Console(quiet=quiet, highlight=False, markup=False, emoji=False)
    files: dict[str, bytes] = {}
    with console.status("Scoring") as status:
        results = run_suite(
            evidence, names, judge_steps, seed, lambda name: status.update(f"Scoring: {name}"), own
        )
        verdict = reach_verdict(results)
        if report and (folder or board):
            from tsgen_lightning.report import drawing, figures, page

            status.update("Drawing the report")
            with drawing.style():
                drawn = figures.draw_all(evidence, results, verdict, seed)
                files["report.html"] = page.render(evidence, results, verdict, drawn).encode()
                for name in {"pca", "tsne"} & set(drawn):
                    files[f"{name}.png"] = drawing.encoded(drawn[name], "png")
                for name in ("samples", "pca", "tsne") if board else ():
                    if name in drawn:
                        drawing.show(board, f"test/{name}", drawn[name], step)

    summary = _summary(evidence, results, verdict)
    files["metrics.json"] = json.dumps(summary, indent=2, allow_nan=False).encode() + b"\n"
    terminal.print_results(console, evidence, results, verdict)
    if folder is None:
        console.print("Give an output folder to get metrics.json and report.html.", style="dim")
        return summary
    for name, content in files.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    written = " and ".join(str(folder / name) for name in _ANNOUNCED if name in files)
    console.print(f"Wrote {printable(written, 2000)}", soft_wrap=True)
    return summary


def _summary(evidence: Evidence, results: Results, verdict: Verdict) -> dict[str, Any]:
    scores, (count, time, _) = results.scores, evidence.trial.real.values.shape
    details = {
        name: score.to_dict() | {"parts": {key: p.to_dict() for key, p in score.parts.items()}}
        for name, score in scores.items()
    }
    return {name: json_number(score.value) for name, score in scores.items()} | {
        "verdict": {
            "grade": verdict.grade,
            "headline": verdict.headline,
            "summary": verdict.summary,
            "findings": [asdict(finding) for finding in verdict.findings],
            "weakest_columns": verdict.weakest,
        },
        "reference": {name: json_number(score.reference) for name, score in scores.items()},
        "details": details,
        "skipped": results.skipped,
        "data": {
            "windows": count,
            "separate_windows": results.separate,
            "window": time,
            "draws": evidence.ensemble.draws.shape[1] if evidence.ensemble else 1,
            "columns": evidence.trial.real.names,
            "setting": evidence.setting,
            "notes": evidence.notes,
        },
    }
