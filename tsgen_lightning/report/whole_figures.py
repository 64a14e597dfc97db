"""Figures of whole series: the series themselves, seasons, duration curves, spells and lives."""

import calendar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from tsgen_lightning.evaluation.results import Results, printable
from tsgen_lightning.evaluation.tables import Tables
from tsgen_lightning.evaluation.veiling import are_shared
from tsgen_lightning.metrics.whole.lives import moments_of_events, shown_numbers
from tsgen_lightning.metrics.whole.peaks import spells_of
from tsgen_lightning.metrics.whole.records import Records, mean_by
from tsgen_lightning.metrics.whole.signals import Signals, signals_of
from tsgen_lightning.metrics.whole.study import Study
from tsgen_lightning.metrics.whole.together import pair_correlations, swings_by_series
from tsgen_lightning.population.protection import common_range
from tsgen_lightning.report.drawing import COLOURS, GENERATED, REAL, grid, label_ticks, trace

WHOLE_PANELS = 4
"""Of more columns than this, the weakest are drawn."""
_POINTS = 400
"""Of a drawn series. A longer one is averaged over equal stretches."""
_SHADES = (1, 0.55, 0.3)
_EARTH_RADIUS = 6371


def draw_whole(tables: Tables, results: Results, traces: bool) -> dict[str, Figure]:
    """`traces` says whether single generated series may be shown."""
    study = results.study
    if study is None:
        return {}
    real = study.real.records
    faults = [c for found in results.contrasts.values() for c in found if c.strain > 1]
    ranked = [c.column for c in sorted(faults, key=lambda c: -c.strain)] + real.plain
    names = [name for name in dict.fromkeys(ranked) if name in real.plain][:WHOLE_PANELS]
    drawn = {"series": _series(study, names, traces)} if names else {}
    if columns := [signals for name in names for signals in signals_of(study, name)]:
        drawn["durations"] = _durations(columns)
        if "day_of_year" in study.cycles:
            drawn["seasons"] = _seasons(columns)
        if "spells" in results.scores:
            drawn["spells"] = _spells(columns)
        if tables.position is not None and study.paired and "dependence" in results.scores:
            drawn["distance"] = _by_distance(columns, tables.position)
    if "lengths" in results.scores:
        drawn["lives"] = _lives(study)
    return drawn


def _panels(titles: list[str]) -> tuple[Figure, list[Axes]]:
    return grid(titles, size=(11 / min(max(len(titles), 2), 4), 2.3))


def _series(study: Study, names: list[str], traces: bool) -> Figure:
    """Real on the left and generated on the right, on one scale. Lives are drawn by age."""
    tables = [side.records for side in study.sides]
    by_age = not study.dated or (study.has_lives and not study.events)
    places = [table.ages if by_age else table.steps for table in tables]
    if study.protected:
        first, last = common_range(places[0].astype(float), tables[0].series)
        shift = 0 if by_age or places[1].min() <= last else places[1].min() - first
        ends = [(first, last), (first + shift, last + shift)]
    else:
        ends = [(place.min(), place.max()) for place in places]
    width = int(max(last - first for first, last in ends) // _POINTS) + 1
    if study.dated and width > 1 and "hour" in study.cycles:  # whole days, or they would beat
        day = round(86_400 / (tables[0].axis.seconds or 1))
        width = -(-width // day) * day if 4 * width > day else width
    each = f", mean of {width:,} {study.step_name}" if width > 1 else ""
    titles = [f"{printable(name, 24)}{each}: {side}" for name in names for side in COLOURS]
    figure, panels = grid(titles, 2, (5.5, 2.4 if len(names) < 3 else 1.75))
    for at, panel in enumerate(panels):
        name, side = names[at // 2], at % 2
        table, (first, last), colour = tables[side], ends[side], (REAL, GENERATED)[side]
        values = table.columns[name]
        if study.protected:
            values = values.clip(*common_range(tables[0].columns[name], tables[0].series))
        rows = np.flatnonzero((places[side] >= first) & (places[side] <= last) & ~np.isnan(values))
        if not len(rows):
            continue
        slot = (places[side][rows] - int(first)) // width
        across = int(first) + width * np.arange(slot.max() + 1)
        if not by_age:
            across = table.axis.times(across).tz_localize(None).to_numpy()
            panel.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
            panel.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
        if study.protected:
            _band(panel, across, slot, table.series[rows], values[rows], colour)
        if not study.protected or (side and traces):
            for series, alpha in zip(_shown(study, table, rows), _SHADES, strict=False):
                own = table.series[rows] == series
                line = mean_by(slot[own], values[rows[own]], len(across))
                trace(panel, across, line, colour, 0.8, alpha)
        if side:
            limits = [*panels[at - 1].get_ylim(), *panel.get_ylim()]
            for both in panels[at - 1 : at + 1]:
                both.set_ylim(min(limits), max(limits))
    return figure


def _shown(study: Study, table: Records, rows: np.ndarray) -> np.ndarray:
    """The same series of both tables if they are named; else some with more readings than most."""
    counts = np.bincount(table.series[rows], minlength=table.count)
    if study.paired:
        return np.lexsort((table.owner, table.sample, counts == 0))
    order = np.argsort(counts, kind="stable")[np.count_nonzero(counts == 0) :]
    shares = np.array([0.97, 0.9, 0.8] if study.events else [0.75, 0.5, 0.25])
    return pd.unique(order[(shares * len(order)).astype(int)])


def _band(
    panel: Axes,
    across: np.ndarray,
    slot: np.ndarray,
    series: np.ndarray,
    values: np.ndarray,
    colour: str,
) -> None:
    """The mean over the series and their standard deviation, wherever there are enough of them."""
    means = pd.Series(values).groupby([slot, series]).mean().groupby(level=0)
    shared = are_shared(slot, series, len(across))
    mean, deviation = (
        part.reindex(range(len(across))).where(shared).to_numpy()
        for part in (means.mean(), means.std())
    )
    low, high = ((mean + sign * deviation).clip(values.min(), values.max()) for sign in (-1, 1))
    panel.fill_between(across, low, high, color=colour, alpha=0.15, lw=0)
    trace(panel, across, mean, colour, 1.8)


def _both(panel: Axes, lines: list[tuple[np.ndarray, np.ndarray]]) -> None:
    """The real line is wider, so that it shows where the generated one covers it."""
    trace(panel, *lines[0], REAL, 3, 0.6)
    trace(panel, *lines[1], GENERATED, 1.3)


def _seasons(columns: list[Signals]) -> Figure:
    figure, panels = _panels([signals.label for signals in columns])
    for panel, signals in zip(panels, columns, strict=True):
        means = [
            s.estimate(s.values, item=s.side.calendar("month")[s.rows] - 1, items=12).value
            for s in signals.both
        ]
        _both(panel, [(np.arange(12), part) for part in means])
        label_ticks(panel, list(calendar.month_abbr[1:]), 20)
    return figure


def _durations(columns: list[Signals]) -> Figure:
    figure, panels = _panels([signals.label for signals in columns])
    shares = 1 / (1 + np.exp(np.linspace(7, -7, 101)))
    for panel, signals in zip(panels, columns, strict=True):
        _both(panel, [(100 * shares, np.quantile(s.values, 1 - shares)) for s in signals.both])
        panel.set_xticks([0, 50, 100], ["0", "50", "100%"])
    return figure


def _spells(columns: list[Signals]) -> Figure:
    found = [spells_of(signals) for signals in columns]
    titles = [f"{printable(s.label, 18)} {f[0]}" for s, f in zip(columns, found, strict=True)]
    figure, panels = _panels(titles)
    for panel, signals, (_, spells) in zip(panels, columns, found, strict=True):
        longest = max(int(lengths.max(initial=1)) for _, lengths in spells)
        if signals.study.protected:
            heads, lengths = spells[0]
            longest = int(np.nan_to_num(common_range(1.0 * lengths, signals.real.series[heads])[1]))
        across = np.unique(np.linspace(1, max(longest, 1), 200).astype(int))
        shares = [1 - np.searchsorted(np.sort(n), across) / max(len(n), 1) for _, n in spells]
        _both(panel, [(across, np.log10(np.where(part > 0, part, np.nan))) for part in shares])
        panel.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        panel.yaxis.set_major_formatter(
            lambda power, _: f"{100 * 10**power:.2g}%".replace("1e+02", "100")
        )
    return figure


def _by_distance(columns: list[Signals], position: pd.DataFrame) -> Figure:
    figure, panels = _panels([signals.label for signals in columns])
    for panel, signals in zip(panels, columns, strict=True):
        for signal, colour in zip(signals.both, COLOURS.values(), strict=True):
            pairs = pair_correlations(swings_by_series(signals, signal))
            east, north = np.radians(position.reindex(pairs.index).to_numpy().T)
            one, other = np.triu_indices(len(pairs), 1)
            cosine = np.sin(north[one]) * np.sin(north[other])
            cosine += np.cos(north[one]) * np.cos(north[other]) * np.cos(east[one] - east[other])
            distance = _EARTH_RADIUS * np.arccos(cosine.clip(-1, 1))
            found = pairs.to_numpy()[one, other]
            panel.scatter(distance, found, s=7, c=colour, alpha=0.5, lw=0, rasterized=True)
    return figure


def _lives(study: Study) -> Figure:
    """Shares of the series or waits that are at least so long, and of events by their times."""
    tables = [side.records for side in study.sides]
    lengths = {f"length in {study.step_name}": [1.0 * table.spans for table in tables]}
    if study.events:
        lengths["rows in a series"] = [1.0 * table.sizes for table in tables]
    lengths = {title: shown_numbers(study, values) for title, values in lengths.items()}
    if study.events and all((table.sizes > 1).any() for table in tables):
        most = common_range(tables[0].waits, tables[0].series)[1] if study.protected else np.inf
        waits = [table.waits[~np.isnan(table.waits)].clip(0, most) for table in tables]
        lengths |= {f"wait in {study.step_name}": waits} if most > 0 else {}
    moments = moments_of_events(study) if study.events else {}
    figure, panels = _panels([*lengths, *(f"rows by {name}" for name in moments)])
    for panel, values in zip(panels, lengths.values(), strict=False):
        across = np.linspace(0, max(np.quantile(part, 0.99) for part in values) + 1, 200)
        _both(panel, [(across, 1 - np.searchsorted(np.sort(v), across) / len(v)) for v in values])
        panel.yaxis.set_major_formatter("{x:.0%}")
    for panel, (groups, labels) in zip(panels[len(lengths) :], moments.values(), strict=True):
        count = len(labels)
        shares = [np.bincount(part, minlength=count) / len(part) for part in groups]
        if study.protected:
            shares[0][~are_shared(groups[0], tables[0].series, count)] = np.nan
        _both(panel, [(np.arange(count), part) for part in shares])
        label_ticks(panel, list(labels))
        panel.set_ylim(bottom=0)
        panel.yaxis.set_major_formatter("{x:.0%}")
    return figure
