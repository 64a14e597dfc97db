"""The tables of docs/paper.md: the runs' scores beside the figures that the paper prints."""

from paper_runs import DATASETS, DIFFUSIONS, MODELS, NOT_RUN, Run, Runs, table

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


def _reference(runs: list[Run], *score: str) -> str:
    """What real data scores, which no model changes."""
    cells = (run.cell(*score, key="reference") for run in reversed(runs))
    return next((cell for cell in cells if cell != NOT_RUN), NOT_RUN)


def sources(every: Runs) -> str:
    """Where the figures are from. The commonest source names no runs."""
    names: dict[str, list[str]] = {}
    found = [*every.results.glob("*.json"), *every.folders.glob("*_*/")]
    for name in sorted({path.stem for path in found}):
        model, _, experiment = name.partition("_")
        if model in MODELS and (source := every[model, experiment].record["source"]):
            names.setdefault(source, []).append(f"`{name}`")
    if not names:
        return f"Every experiment: {NOT_RUN}."
    *rarer, usual = sorted(names, key=lambda source: len(names[source]))
    rows = [[", ".join(names[source]), source] for source in rarer]
    return table(["Runs", "Their figures"], [*rows, ["The others" if rarer else "All", usual]])


def unconditional(every: Runs) -> str:
    rows = []
    for dataset, title in DATASETS.items():
        runs = [every[model, dataset] for model in MODELS]
        for run in runs:
            printed = TABLE_1.get((dataset, run.model), ("", ""))
            rows.append([title, MODELS[run.model], *_scores(run), *printed])
        names = ("discriminative", "predictive", "mdd", "acd", "copies")
        real = [_reference(runs, name) for name in names]
        rows.append([title, "*Real rows*", "", *real, "", ""])
    return table(["Dataset", "Model", *SCORES, "Paper's DS", "Paper's PS"], rows)


def ranking(every: Runs) -> str:
    """Whether TSDiff beats TimeGAN here, as it does everywhere in the paper."""
    lines = []
    for name, short in (("discriminative", "DS"), ("predictive", "PS")):
        outcomes: dict[str, list[str]] = {}
        for dataset, title in DATASETS.items():
            tsdiff, timegan = (
                every[model, dataset].figure(name, "value") for model in ("tsdiff", "timegan")
            )
            if tsdiff is None or timegan is None:
                outcome = f"{NOT_RUN} on"
            else:
                outcome = "TSDiff wins on" if tsdiff < timegan else "TSDiff **does not win** on"
            outcomes.setdefault(outcome, []).append(title)
        found = "; ".join(f"{outcome} {', '.join(titles)}" for outcome, titles in outcomes.items())
        lines.append(f"- By {short}: {found}.")
    return "\n".join(lines)


def literature(every: Runs) -> str:
    runs = [every[model, "stocks"] for model in MODELS]
    cells = [run.cell("discriminative_literature", plus="std") for run in runs]
    return table(["Stocks", *MODELS.values()], [["DS, the literature's discriminator", *cells]])


def statistics(every: Runs) -> str:
    rows = []
    for run in (every[model, "statistics"] for model in DIFFUSIONS):
        cells = []
        for statistic in STATISTICS:
            mean, worst = (run.figure("misses", statistic, key) for key in ("mean", "worst"))
            cells.append(NOT_RUN if mean is None else f"{mean:.1%} ({worst:.1%})")
        rows.append([MODELS[run.model], run.steps, *cells])
    return table(["Model", "Steps", *STATISTICS], rows)


def cps(every: Runs) -> str:
    runs = [every[model, "days"] for model in DIFFUSIONS]
    rows = [
        [
            name,
            printed,
            *(run.cell("cps", name, plus="window_std") for run in runs),
            _reference(runs, "cps", name),
        ]
        for name, printed in TABLE_2.items()
    ]
    return table(["Condition", "Paper", *(MODELS[m] for m in DIFFUSIONS), "Real rows"], rows)


def _errors(every: Runs, experiment: str, printed: dict[str, str]) -> str:
    """MAE of one draw, with CRPS and spread. The paper's column is left out if it is empty."""
    runs = [every[model, experiment] for model in DIFFUSIONS]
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


def days(every: Runs) -> str:
    return _errors(every, "days", {name: pair[0] for name, pair in TABLE_3.items()})


def stations_swiss(every: Runs) -> str:
    return _errors(every, "stations_swiss", {"temperature": TABLE_3["temperature"][1]})


def stations_brazil(every: Runs) -> str:
    return _errors(every, "stations_brazil", dict.fromkeys(BRAZIL, ""))


def conditioning(every: Runs) -> str:
    without, given = every["default", "weather"], every["default", "conditioned"]
    rows = [["None", *_scores(without)], ["Position, hour, day of year", *_scores(given)]]
    before, after = (run.figure("discriminative", "value") for run in (without, given))
    change = NOT_RUN if before is None or after is None else f"{after - before:+.3f}"
    return f"{table(['Conditions', *SCORES], rows)}\n\nChange in DS from conditioning: {change}."
