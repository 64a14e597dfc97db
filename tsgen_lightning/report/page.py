"""report.html: one file, with no scripts and nothing to fetch."""

import base64
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from tsgen_lightning.evaluation.answers import QUESTIONS
from tsgen_lightning.evaluation.case import Case
from tsgen_lightning.evaluation.catalogue import SCORES, WHOLE_SCORES
from tsgen_lightning.evaluation.results import Results, both_in_units, shown
from tsgen_lightning.evaluation.verdict import CRITERIA, Verdict, strain
from tsgen_lightning.metrics.whole.jackknife import Contrast
from tsgen_lightning.report.drawing import encoded
from tsgen_lightning.report.figures import PANELS
from tsgen_lightning.report.whole_figures import WHOLE_PANELS

_HEADLINES = 6


def render(case: Case, results: Results, verdict: Verdict, drawn: dict[str, Figure]) -> str:
    """Call it inside `drawing.style()`."""
    environment = Environment(
        loader=PackageLoader("tsgen_lightning", "report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shown"] = shown
    environment.globals["in_units"] = both_in_units
    style = (files("tsgen_lightning.report") / "page.css").read_text(encoding="utf-8")
    return environment.get_template("page.html").render(
        style=style,
        case=case,
        evidence=case.windows,
        real=case.windows.trial.real if case.windows else None,
        questions=QUESTIONS,
        headlines=_headlines(results),
        of_windows=[name for name in results.scores if name not in WHOLE_SCORES],
        of_series=[n for n in WHOLE_SCORES if n in results.scores and n not in results.contrasts],
        whole_panels=WHOLE_PANELS,
        results=results,
        verdict=verdict,
        catalogue=results.entries,
        failed={finding.score for finding in verdict.findings},
        strains={name: strain(results, name) for name in SCORES if name in CRITERIA},
        panels=PANELS,
        images={name: _image(figure) for name, figure in drawn.items()},
    )


def _headlines(results: Results) -> list[Contrast]:
    """The worst statistic of each kind, for the kinds that are furthest off."""
    firsts = [contrasts[0] for contrasts in results.contrasts.values() if contrasts[0].gap]
    return sorted(firsts, key=lambda contrast: -contrast.strain)[:_HEADLINES]


def _image(figure: Figure) -> str:
    drawing = encoded(figure, "svg").replace(b"'DejaVu Sans', sans-serif", b"system-ui, sans-serif")
    return "data:image/svg+xml;base64," + base64.b64encode(drawing).decode()
