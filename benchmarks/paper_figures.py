"""The figures of docs/paper.md. Each function saves its picture and returns the page's text.

A picture that exists stays as it is until every run in it has a folder.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imread
from paper_runs import DATASETS, DIFFUSIONS, MODELS, NOT_RUN, Run, Runs, table

from tsgen_lightning import checkpoint
from tsgen_lightning.datamodules import MeteoSwiss
from tsgen_lightning.datamodules.meteoswiss import FIRST_YEAR
from tsgen_lightning.report.drawing import GENERATED, REAL
from tsgen_lightning.timeaxis.calendar import DAY_SECONDS

LAST_YEAR = 2050
SAMPLES = 20
TYPICAL_DAYS = np.ceil((np.arange(24) + 0.5) * 365 / 24)
RECORDS = {"future_basel": "Basel", "future_fresno": "Fresno"}
GREY = "#8a94a0"
_MEANS = ("recent real", "recent generated", "distant generated")


def _picture(
    path: Path, caption: str, runs: list[Run], needs: str, draw: Callable[[list[Run]], Figure]
) -> str:
    """`draw` gets the runs whose folders have the file that it `needs`."""
    done = [run for run in runs if (run.folder / needs).exists()]
    if done and (len(done) == len(runs) or not path.exists()):
        path.parent.mkdir(exist_ok=True)
        draw(done).savefig(path, dpi=120)
    return f"![{caption}](paper/{path.name})" if path.exists() else f"Figure: {NOT_RUN}."


def tsne(every: Runs, docs: Path) -> str:
    runs = [every[model, dataset] for model in MODELS for dataset in DATASETS]
    caption = "t-SNE of real and generated windows"
    return _picture(docs / "paper/tsne.png", caption, runs, "tsne.png", lambda _: _collage(runs))


def _collage(runs: list[Run]) -> Figure:
    figure = Figure((12, 7.4), layout="constrained")
    panels = figure.subplots(len(MODELS), len(DATASETS)).flat
    for run, panel in zip(runs, panels, strict=True):
        panel.set_title(f"{MODELS[run.model]}, {DATASETS[run.experiment]}", loc="center")
        panel.set_axis_off()
        if (picture := run.folder / "tsne.png").exists():
            panel.imshow(imread(picture))
        else:
            panel.text(0.5, 0.5, NOT_RUN, ha="center", color=GREY)
    return figure


def statistics(every: Runs, docs: Path) -> str:
    runs = [every[model, "statistics"] for model in DIFFUSIONS]
    caption = "Days drawn from five statistics"
    return _picture(docs / "paper/statistics.png", caption, runs, "model.ckpt", _days)


def _days(runs: list[Run], column: str = "temperature") -> Figure:
    real = runs[0].data().dataset.excerpt("test")
    values = real.values[..., real.names.index(column)]
    whole = np.flatnonzero(~np.isnan(values).any(1))
    coldest_first = whole[values[whole].mean(1).argsort()]
    chosen = coldest_first[(np.linspace(0.1, 0.9, 4) * len(whole)).astype(int)]
    start = real.axis.times(real.start[chosen])[0]
    figure = Figure((11, 2.5 * len(runs) + 0.3), layout="constrained")
    grid = figure.subplots(len(runs), len(chosen), sharex=True, squeeze=False)
    for run, panels in zip(runs, grid, strict=True):
        drawn = checkpoint.load(run.ckpt).generate(real.conditions.iloc[chosen], start, samples=3)
        draws = drawn[column].to_numpy(float).reshape(3, len(chosen), -1)
        for panel, truth, ours in zip(panels, values[chosen], draws.swapaxes(0, 1), strict=True):
            lines = [
                panel.plot(truth, color=REAL, lw=2.5)[0],
                panel.plot(ours.T, color=GENERATED, lw=1)[0],
                panel.hlines([truth.min(), truth.max()], 0, len(truth) - 1, GREY, "dashed", lw=1),
            ]
        panels[0].set_ylabel(f"{MODELS[run.model]}: {column}, °C")
    figure.supxlabel("Hour, UTC", size="medium")
    labels = ["real day", "drawn from its statistics", "its minimum and maximum"]
    figure.legend(lines, labels, loc="outside upper right", ncols=3, frameon=False)
    return figure


def future(every: Runs, docs: Path) -> str:
    runs = [every["default", experiment] for experiment in RECORDS]
    done = [run for run in runs if run.ckpt.exists()]
    figure = Figure((11, 3.2 * len(done)), layout="constrained")
    if done:
        grid = figure.subplots(len(done), 2, width_ratios=(3, 2), squeeze=False)
        for run, (by_year, typical) in zip(done, grid, strict=True):
            run.record["figures"] |= _scenario(run, by_year, typical)
    caption = f"Temperature to {LAST_YEAR}"
    picture = _picture(docs / "paper/future.png", caption, runs, "model.ckpt", lambda _: figure)
    header = [
        "Trained on",
        "Last real decade",
        "Its real mean",
        "Generated",
        f"{LAST_YEAR - 9} to {LAST_YEAR}",
    ]
    lines = []
    for run in runs:
        cells = [run.figure("years", name) or NOT_RUN for name in ("trained", "recent")]
        means = [run.figure("means", name) for name in _MEANS]
        cells += [NOT_RUN if mean is None else f"{mean:.2f} °C" for mean in means]
        lines.append([RECORDS[run.experiment], run.steps, *cells])
    return f"{picture}\n\n{table(['Station', 'Steps', *header], lines)}"


def _record(run: Run) -> tuple[pd.Series, range]:
    """The station's whole record from the first training year on, and the training years."""
    data = run.data()
    years = getattr(data, "years", None)
    data.split = "none"
    if isinstance(data, MeteoSwiss):
        data.years = None if data.path else (FIRST_YEAR, datetime.now(UTC).year - 1)
    real = data.dataset.frame("train").set_index(data.spec.axis.name)[data.spec.names[0]].dropna()
    counts = real.groupby(real.index.year).size()
    whole = counts.index[counts >= 0.9 * counts.median()]
    first, last = years or (whole.min(), whole.max())
    return real[real.index.year.isin(whole[whole >= first])], range(first, last + 1)


def _scenario(run: Run, by_year: Axes, typical: Axes) -> dict[str, Any]:
    real, trained = _record(run)
    model = checkpoint.load(run.ckpt)
    axis, name = model.spec.axis, model.spec.names[0]
    first, last = axis.step_at(f"{trained[0]}-01-01"), axis.step_at(f"{LAST_YEAR}-12-31", end=True)
    times = pd.DatetimeIndex(axis.times(np.arange(first, last + 1)))
    hourly = (axis.seconds or DAY_SECONDS) < DAY_SECONDS
    if hourly:  # typical days, which are drawn side by side and not in one long rollout
        times = times[times.day_of_year.isin(TYPICAL_DAYS)]
    table = model.generate(pd.DataFrame({axis.name: times}), samples=SAMPLES)
    drawn = table.set_index(axis.name)[name]
    annual = drawn.groupby([drawn.index.year, table["sample"].to_numpy()]).mean().unstack()

    by_year.axvspan(
        trained[0] - 0.5, trained[-1] + 0.5, color=GREY, alpha=0.15, lw=0, label="training years"
    )
    if not hourly:
        low, high = annual.quantile([0.05, 0.95], axis=1).to_numpy()
        by_year.fill_between(
            annual.index,
            low,
            high,
            color=GENERATED,
            alpha=0.2,
            lw=0,
            label="90% of generated years",
        )
    by_year.plot(annual.mean(axis=1), color=GENERATED, label="generated")
    by_year.plot(real.groupby(real.index.year).mean(), "o-", color=REAL, ms=3, lw=0.8, label="real")
    by_year.set(title=f"{RECORDS[run.experiment]}: mean of each year", ylabel="°C")
    by_year.legend(frameon=False, loc="upper left")

    end = real.index.year.max()
    recent, distant = range(max(end - 9, trained[0]), end + 1), range(LAST_YEAR - 9, LAST_YEAR + 1)
    means = []
    for label, series, years, colour, dash in (
        ("real", real, trained[:10], REAL, ":"),
        ("real", real, recent, REAL, "-"),
        ("generated", drawn, recent, GENERATED, "-"),
        ("generated", drawn, distant, GENERATED, "--"),
    ):
        part = series[series.index.year.isin(years)]
        profile = part.groupby(part.index.hour if hourly else part.index.month).mean()
        typical.plot(profile, dash, color=colour, label=f"{label}, {_span(years)}")
        means.append(float(part.mean()))
    typical.set(title="Typical day" if hourly else "Typical year")
    typical.set_xlabel("Hour, UTC" if hourly else "Month")
    typical.legend(frameon=False)
    spans = {"years/trained": _span(trained), "years/recent": _span(recent)}
    return spans | {f"means/{name}": mean for name, mean in zip(_MEANS, means[1:], strict=True)}


def _span(years: range) -> str:
    return f"{years[0]} to {years[-1]}"
