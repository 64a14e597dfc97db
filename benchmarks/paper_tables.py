"""The tables of docs/paper.md: the runs' scores beside the figures that the paper prints."""

from pathlib import Path
from statistics import fmean

from paper_runs import DATASETS, DIFFUSIONS, MODELS, NOT_RUN, Run, table

from tsgen_lightning.encoding.summaries import STATISTICS

TABLE_1 = {  # DS, PS
    ("stocks", "tsdiff"): ("0.173 ± 0.002", "0.002"),
    ("stocks", "timegan"): ("0.348 ± 0.015", "0.014"),
    ("energy", "tsdiff"): ("0.428 ± 0.004", "0.021"),
    ("energy", "timegan"): ("0.498 ± 0.000", "0.081"),
    ("sine", "tsdiff"): ("0.244 ± 0.020", "0.105"),
    ("sine", "timegan"): ("0.301 ± 0.079", "0.138"),
    ("weather", "tsdiff"): ("0.267 ± 0.009", "0.057"),
    ("weather", "timegan"): ("0.468 ± 0.010", "0.094"),
}
TABLE_2 = {
    "longitude": "0.27 ± 0.24",
    "latitude": "0.61 ± 0.47",
    "altitude": "41.56 ± 37.32",
    "day_of_year_sin": "0.30 ± 0.31",
    "day_of_year_cos": "0.14 ± 0.13",
}
TABLE_3 = {  # held-out days, held-out stations
    "ground_temperature": ("4.68 ± 3.71", "4.85 ± 3.80"),
    "radiation": ("90.49 ± 142.86", "88.00 ± 140.52"),
    "pressure": ("7.72 ± 6.40", "8.66 ± 7.25"),
    "temperature": ("4.29 ± 3.33", "4.56 ± 3.53"),
    "precipitation": ("0.22 ± 1.76", "0.21 ± 1.30"),
    "humidity": ("17.03 ± 13.34", "16.75 ± 12.97"),
    "sunshine": ("13.12 ± 19.78", "13.10 ± 19.81"),
    "wind_speed": ("6.86 ± 6.68", "6.54 ± 6.65"),
    "wind_direction (sin)": ("0.79 ± 0.59", "0.77 ± 0.55"),
    "wind_direction (cos)": ("0.79 ± 0.58", "0.83 ± 0.62"),
}
WIND = ("wind_speed", "wind_direction (sin)", "wind_direction (cos)")
BRAZIL = ("radiation", "pressure", "temperature", "precipitation", "humidity", *WIND)
SCORES = ["Steps", "DS", "PS", "MDD", "ACD", "Copies"]


def _scores(run: Run) -> list[str]:
    trained = [run.cell(name, plus="std") for name in ("discriminative", "predictive")]
    return [run.steps, *trained, *(run.cell(name) for name in ("mdd", "acd", "copies"))]


def _tested(runs: list[Run]) -> Run:
    """A run to take the real data's reference from, which no model changes."""
    return next((run for run in reversed(runs) if run.scores), runs[0])


def unconditional(root: Path) -> str:
    rows = []
    for dataset, title in DATASETS.items():
        runs = [Run(root, model, dataset) for model in MODELS]
        for run in runs:
            printed = TABLE_1.get((dataset, run.model), ("", ""))
            rows.append([title, MODELS[run.model], *_scores(run), *printed])
        names = ("discriminative", "predictive", "mdd", "acd", "copies")
        real = [_tested(runs).cell(name, key="reference") for name in names]
        rows.append([title, "*Real rows*", "", *real, "", ""])
    return table(["Dataset", "Model", *SCORES, "Paper's DS", "Paper's PS"], rows)


def ranking(root: Path) -> str:
    """Whether TSDiff beats TimeGAN here, as it does everywhere in the paper."""
    lines = []
    for name, short in (("discriminative", "DS"), ("predictive", "PS")):
        outcomes: dict[str, list[str]] = {}
        for dataset, title in DATASETS.items():
            tsdiff, timegan = (
                Run(root, model, dataset).score(name).get("value")
                for model in ("tsdiff", "timegan")
            )
            if tsdiff is None or timegan is None:
                outcome = f"{NOT_RUN} on"
            else:
                outcome = "TSDiff wins on" if tsdiff < timegan else "TSDiff **does not win** on"
            outcomes.setdefault(outcome, []).append(title)
        found = "; ".join(f"{outcome} {', '.join(titles)}" for outcome, titles in outcomes.items())
        lines.append(f"- By {short}: {found}.")
    return "\n".join(lines)


def literature(root: Path) -> str:
    runs = [Run(root, model, "stocks") for model in MODELS]
    cells = [run.cell("discriminative_literature", plus="std") for run in runs]
    return table(["Stocks", *MODELS.values()], [["DS, the literature's discriminator", *cells]])


def statistics(root: Path) -> str:
    rows = []
    for run in (Run(root, model, "statistics") for model in DIFFUSIONS):
        parts = run.score("statistics").get("parts", {})
        cells = []
        for statistic in STATISTICS:
            errors = [
                part["relative"]
                for name, part in parts.items()
                if name.endswith(f"_{statistic}") and part["relative"] is not None
            ]
            cells.append(f"{fmean(errors):.1%} ({max(errors):.1%})" if errors else NOT_RUN)
        rows.append([MODELS[run.model], run.steps, *cells])
    return table(["Model", "Steps", *STATISTICS], rows)


def cps(root: Path) -> str:
    runs = [Run(root, model, "days") for model in DIFFUSIONS]
    rows = [
        [
            name,
            printed,
            *(run.cell("cps", name, plus="window_std") for run in runs),
            _tested(runs).cell("cps", name, key="reference"),
        ]
        for name, printed in TABLE_2.items()
    ]
    return table(["Condition", "Paper", *(MODELS[m] for m in DIFFUSIONS), "Real rows"], rows)


def _errors(root: Path, experiment: str, printed: dict[str, str]) -> str:
    """MAE of one draw, with CRPS and spread. The paper's column is left out if it is empty."""
    runs = [Run(root, model, experiment) for model in DIFFUSIONS]
    header = ["Column", "Paper's MAE"]
    rows = [[name, text] for name, text in printed.items()]
    for run in runs:
        header += [f"{MODELS[run.model]} MAE", "CRPS", "Spread"]
        for row in rows:
            ensemble = [
                run.cell(s, row[0]) if "(" not in row[0] else "" for s in ("crps", "spread")
            ]
            row += [run.cell("mae", row[0], plus="cell_std"), *ensemble]
    if not any(printed.values()):
        header, *rows = (row[:1] + row[2:] for row in (header, *rows))
    budgets = "; ".join(f"{MODELS[run.model]} {run.steps}" for run in runs)
    return f"{table(header, rows)}\n\nTraining steps: {budgets}."


def days(root: Path) -> str:
    return _errors(root, "days", {name: pair[0] for name, pair in TABLE_3.items()})


def stations_swiss(root: Path) -> str:
    return _errors(root, "stations_swiss", {"temperature": TABLE_3["temperature"][1]})


def stations_brazil(root: Path) -> str:
    return _errors(root, "stations_brazil", dict.fromkeys(BRAZIL, ""))


def conditioning(root: Path) -> str:
    without, given = Run(root, "default", "weather"), Run(root, "default", "conditioned")
    rows = [["None", *_scores(without)], ["Position, hour, day of year", *_scores(given)]]
    before, after = (run.score("discriminative").get("value") for run in (without, given))
    change = NOT_RUN if before is None or after is None else f"{after - before:+.3f}"
    return f"{table(['Conditions', *SCORES], rows)}\n\nChange in DS from conditioning: {change}."
