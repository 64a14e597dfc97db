"""report.html: one file, with no scripts and nothing to fetch."""

import base64
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from tsgen_lightning.evaluation.catalogue import SCORES
from tsgen_lightning.evaluation.evidence import Evidence
from tsgen_lightning.evaluation.results import Results, shown
from tsgen_lightning.evaluation.verdict import CRITERIA, Verdict, strain
from tsgen_lightning.report.drawing import encoded
from tsgen_lightning.report.figures import PANELS


def render(evidence: Evidence, results: Results, verdict: Verdict, drawn: dict[str, Figure]) -> str:
    """Call it inside `drawing.style()`."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["shown"] = shown
    template, style = (
        (files("tsgen_lightning.report") / name).read_text(encoding="utf-8")
        for name in ("page.html", "page.css")
    )
    return environment.from_string(template).render(
        style=style,
        evidence=evidence,
        real=evidence.trial.real,
        results=results,
        verdict=verdict,
        catalogue=results.entries,
        failed={finding.score for finding in verdict.findings},
        strains={name: strain(results, name) for name in SCORES if name in CRITERIA},
        panels=PANELS,
        images={name: _image(figure) for name, figure in drawn.items()},
    )


def _image(figure: Figure) -> str:
    drawing = encoded(figure, "svg").replace(b"'DejaVu Sans', sans-serif", b"system-ui, sans-serif")
    return "data:image/svg+xml;base64," + base64.b64encode(drawing).decode()
