"""Run the code blocks of each guide, and redraw its picture: python docs/guides/redraw.py [people]

The guides' files and models stay in runs/guides. Delete it to train again.
"""

import re
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, DateFormatter, DayLocator
from matplotlib.figure import Figure
from PIL import Image
from scipy.spatial.distance import pdist

from tsgen_lightning.cli import main

HERE = Path(__file__).resolve().parent
COLOURS = {"real": "#333333", "generated": "#e8710a"}
REAL, GENERATED = COLOURS.values()


def follow(guide: str, tsgen: Callable[[list[str]], object] = main) -> None:
    """Do in the working directory what the page says."""
    page = (HERE / f"{guide}.md").read_text(encoding="utf-8")
    for language, code in re.findall(r"```(python|bash)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(code, {})
        else:
            for command in code.replace("\\\n", "").splitlines():
                tsgen(shlex.split(command.removeprefix("tsgen ")))


def draw(guide: str, picture: Path) -> None:
    """From the files that `follow` left in the working directory."""
    figure = Figure(figsize=(11, 3.4), dpi=100, layout="constrained")
    GUIDES[guide](figure)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.title.set_fontsize(10)
        if isinstance(locator := axes.xaxis.get_major_locator(), AutoDateLocator):
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
        if axes.get_legend_handles_labels()[0]:
            axes.legend(frameon=False, fontsize=8)
    figure.savefig(picture)
    Image.open(picture).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(picture)


def sides(*tables: pd.DataFrame) -> list[tuple[str, str, pd.DataFrame]]:
    return list(zip(COLOURS, COLOURS.values(), tables, strict=True))


def dated(path: str, time: str = "time") -> pd.DataFrame:
    return pd.read_csv(path, parse_dates=[time], index_col=time)


def band(axes: Axes, samples: pd.DataFrame) -> pd.DataFrame:
    """Of a table with one column per sample. Returns the lower edge, the median and the upper."""
    edges = samples.quantile([0.05, 0.5, 0.95], axis=1).T.set_axis(["low", "mid", "high"], axis=1)
    area = axes.fill_between(edges.index, edges["low"], edges["high"], color=GENERATED)
    area.set(alpha=0.25, linewidth=0, label="90% of samples")
    axes.plot(edges["mid"], color=GENERATED, label="their median")
    return edges


def people(figure: Figure) -> None:
    *courses, stay, pulse = figure.subplots(1, 4)
    courses[1].sharex(courses[0])
    courses[1].sharey(courses[0])
    tables = sides(pd.read_csv("stays.csv"), pd.read_csv("stand_in.csv"))
    for course, (name, colour, table) in zip(courses, tables, strict=True):
        some = table.pivot(index="day", columns="patient", values="temperature").iloc[:, :25]
        course.plot(some, color=colour, linewidth=0.7)
        course.set(title=f"25 {name} patients", xlabel="day", ylabel="temperature (°C)")
        each = table.groupby("patient").agg(age=("age", "first"), days=("day", "size"))
        stay.plot(each.age, each.days, ".", color=colour, markersize=3, label=name)
        pulses = table.groupby(table.temperature.round()).pulse
        middle = pulses.mean()
        shift = 0.08 * (name == "generated")
        pulse.errorbar(middle.index + shift, middle, pulses.std(), color=colour, marker="o")
    stay.set(title="Older patients stay longer", xlabel="age", ylabel="days")
    pulse.set(title="Pulse rises with fever", xlabel="temperature (°C)", ylabel="mean and spread")


def network(figure: Figure) -> None:
    panels = figure.subplot_mosaic("acd;bcd", width_ratios=[2, 1.2, 1.2])
    sites = pd.read_csv("sites.csv", index_col="gauge").sort_values("lon")
    tables = sides(dated("rain.csv", "date"), dated("future.csv", "date"))
    for key, (name, colour, table) in zip("ab", tables, strict=True):
        rain = table.pivot(columns="gauge", values="rain").reindex(columns=sites.index)
        panels[key].imshow(rain[:120].T, cmap="Blues", vmin=0, vmax=12, aspect="auto")
        panels[key].set(title=f"120 {name} days of rain", ylabel="gauges", xticks=[], yticks=[])
        pairs = np.triu_indices(len(sites), 1)
        distance, together = pdist(sites), rain.corr().to_numpy()[pairs]
        panels["c"].plot(distance, together, ".", color=colour, label=name)
        spells = pd.concat(
            (own == 0).groupby((own > 0).cumsum()).sum()
            for _, own in rain.drop(columns="new").items()
        )
        days = np.arange(1, 31)
        panels["d"].semilogy(days, [(spells >= n).sum() / (spells > 0).sum() for n in days], colour)
    new = (sites.index[pairs[0]] == "new") | (sites.index[pairs[1]] == "new")
    panels["c"].plot(distance[new], together[new], "x", color="tab:blue", label="the new site")
    panels["c"].set(title="Pairs of gauges", xlabel="distance (degrees)", ylabel="correlation")
    panels["d"].set(title="Dry spells", xlabel="days", ylabel="share that last so long")


def meters(figure: Figure) -> None:
    panels = figure.subplot_mosaic("acd;bcd", width_ratios=[1.6, 1.6, 1])
    panels["b"].sharey(panels["a"])
    tables = sides(dated("meters.csv"), pd.read_parquet("district.parquet").set_index("time"))
    for key, (name, colour, table) in zip("ab", tables, strict=True):
        load = table.pivot(columns="home", values="kwh")
        panels[key].plot(load.iloc[:96, :3].to_numpy(), linewidth=0.9)
        panels[key].set(title=f"3 {name} homes for 4 days", ylabel="kWh", xticks=[])
        mean = load.mean(axis=1)
        panels["c"].plot(mean[:168], color=colour, label=f"{name}: peak {mean.max():.2f}")
        panels["d"].ecdf(load.sum(), color=colour)
    panels["c"].set(title="The mean home, in the first week", ylabel="kWh")
    panels["c"].margins(y=0.25)
    panels["d"].set(title="Energy of each home", xlabel="kWh in 4 weeks", ylabel="share below")


def prices(figure: Figure) -> None:
    fan, sizes, together = figure.subplots(1, 3, width_ratios=[2, 1, 1])
    real, paths = dated("prices.csv", "date"), dated("paths.csv", "date")
    paths = paths[paths.index >= real.index[-1]]
    bank = paths.pivot(columns="sample", values="bank")
    fan.plot(real.bank[-500:], color=REAL, linewidth=1, label="real")
    fan.plot(bank.iloc[:, :4], color=GENERATED, linewidth=0.5)
    band(fan, bank)
    fan.set(title="The bank's price, and its next year")
    changes = real.pct_change(), paths.groupby("sample").pct_change()
    for name, colour, returns in sides(*(100 * change.dropna() for change in changes)):
        label = f"{name}: sd {returns.bank.std():.2f}%"
        sizes.ecdf(returns.bank.abs(), complementary=True, color=colour, label=label)
        some = returns.sample(min(1000, len(returns)), random_state=0)
        label = f"{name}: correlation {returns.bank.corr(returns.tech):.2f}"
        together.plot(some.bank, some.tech, ".", color=colour, markersize=2, label=label)
    sizes.set(title="Share of days with a larger move", xlabel="bank (%)", yscale="log")
    together.set(title="Daily returns", xlabel="bank (%)", ylabel="tech (%)")
    together.margins(y=0.2)


def gaps(figure: Figure) -> None:
    truth, given = dated("truth.csv").temperature, dated("gaps.csv").temperature
    filled = dated("filled.csv").pivot(columns="sample", values="temperature")
    blank = given[given.isna()]
    panels, titles = figure.subplots(1, 2), ["No thermometer", "No sensor at all"]
    for axes, title, (_, gap) in zip(panels, titles, blank.groupby(blank.index.month), strict=True):
        around = slice(gap.index[0] - pd.Timedelta("1D"), gap.index[-1] + pd.Timedelta("1D"))
        edges, true = band(axes, filled[around]).loc[gap.index], truth[gap.index]
        axes.plot(given[around], color=REAL, label="readings")
        axes.plot(true, ":", color=REAL, label="the hidden truth")
        error, inside = (edges["mid"] - true).abs(), true.between(edges["low"], edges["high"])
        title += f": off by {error.mean():.1f} °C on average, {inside.mean():.0%} in the band"
        axes.set(title=title, ylabel="temperature (°C)")
        axes.xaxis.set(major_locator=DayLocator(), major_formatter=DateFormatter("%d %b"))


def climate(figure: Figure) -> None:
    year, week, heat = figure.subplots(1, 3, width_ratios=[2, 1.3, 1])
    today, targets = dated("today.csv").temperature, dated("scenario.csv", "start").temperature_mean
    future = dated("2050.csv").pivot(columns="sample", values="temperature")
    year.plot(future.iloc[:, :3].resample("D").mean(), color=GENERATED, linewidth=0.5)
    ends = targets.index + pd.offsets.MonthBegin()
    year.hlines(targets, targets.index, ends, color=REAL, label="monthly targets")
    miss = future.resample("MS").mean().sub(targets, axis=0).abs().max(axis=None)
    year.set(title=f"Daily means of 3 samples. Worst miss of a month: {miss:.2f} °C", ylabel="°C")
    week.plot(future.loc["2050-07-10":"2050-07-16"].iloc[:, :3], linewidth=0.9)
    week.set(title="A week of their hours in July")
    degrees = np.arange(20, 43)
    for label, colour, style, hours in (
        ("real", REAL, "-", today),
        ("real + 3 °C", REAL, ":", today + 3),
        ("generated", GENERATED, "-", future.stack()),
    ):
        above = [8760 * (hours > degree).mean() for degree in degrees]
        heat.plot(degrees, above, style, color=colour, label=label)
    heat.set(title="Hours a year above", xlabel="°C")


GUIDES = {plot.__name__: plot for plot in (people, network, meters, prices, gaps, climate)}


def redraw(guides: Sequence[str]) -> None:
    if unknown := [guide for guide in guides if guide not in GUIDES]:
        sys.exit(f"There is no guide {unknown[0]!r}. Choose from {', '.join(GUIDES)}.")
    for guide in guides or GUIDES:
        folder = Path("runs/guides", guide)
        folder.mkdir(parents=True, exist_ok=True)
        with chdir(folder):
            follow(guide)
            draw(guide, HERE / f"{guide}.png")


if __name__ == "__main__":
    redraw(sys.argv[1:])
