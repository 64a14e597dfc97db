"""metrics.json as a dictionary, which a notebook shows as the report."""

import html
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from tsgen_lightning.evaluation.case import Case
from tsgen_lightning.evaluation.results import Results, json_number
from tsgen_lightning.evaluation.verdict import Verdict


class Summary(dict[str, Any]):
    """`page` gives report.html, and may draw it only when it is asked."""

    def __init__(self, content: dict[str, Any], page: Callable[[], str] | None = None) -> None:
        super().__init__(content)
        self._page = page

    def _repr_html_(self) -> str | None:
        if self._page is None:
            return None
        # In a frame, the page's style and the notebook's keep out of each other.
        style = "width: 100%; height: 900px; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self._page())}"></iframe>'

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return dict, (dict(self),)


def content_of(case: Case, results: Results, verdict: Verdict) -> dict[str, Any]:
    scores, windows, tables = results.scores, case.windows, case.tables
    count, time, _ = windows.trial.real.values.shape if windows else (0, 0, 0)
    details = {
        name: score.to_dict() | {"parts": {key: p.to_dict() for key, p in score.parts.items()}}
        for name, score in scores.items()
    }
    sets = {"real": tables.real, "generated": tables.generated} if tables else {}
    sets |= {"holdout": tables.holdout} if tables and tables.holdout else {}
    return {name: json_number(score.value) for name, score in scores.items()} | {
        "verdict": {
            "grade": verdict.grade,
            "headline": verdict.headline,
            "summary": verdict.summary,
            "answers": {name: asdict(answer) for name, answer in verdict.answers.items()},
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
            "draws": windows.ensemble.draws.shape[1] if windows and windows.ensemble else 1,
            "columns": windows.trial.real.names if windows else list(sets["real"].columns),
            "setting": windows.setting if windows else f"Only whole series: {case.absent}.",
            "notes": case.notes,
            "series": {name: table.count for name, table in sets.items()},
            "protected": case.protected,
        },
    }
