"""Every figure of the report."""

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.evaluation.case import Case
from tsgen_lightning.evaluation.conditional import response
from tsgen_lightning.evaluation.evidence import Evidence, Trial
from tsgen_lightning.evaluation.features import Features
from tsgen_lightning.evaluation.groupings import Grouping, groupings
from tsgen_lightning.evaluation.results import Results, printable
from tsgen_lightning.evaluation.sliding import places_of, some
from tsgen_lightning.evaluation.veiling import are_shared, can_be_veiled
from tsgen_lightning.evaluation.verdict import Verdict
from tsgen_lightning.metrics.missing import carried, group_means, share_gaps, standardise
from tsgen_lightning.metrics.places import share_rows
from tsgen_lightning.metrics.values import correlations
from tsgen_lightning.report.column_figures import ColumnFigures
from tsgen_lightning.report.drawing import (
    COLOURS,
    GENERATED,
    REAL,
    curve,
    grid,
    label_ticks,
    legend,
    trace,
)
from tsgen_lightning.report.whole_figures import draw_whole

PANELS = 32
"""Of more columns than this, the weakest are drawn."""
_PROJECTED = 350
_CELLS = 9


def draw_all(case: Case, results: Results, verdict: Verdict, seed: int) -> dict[str, Figure]:
    # Under protection, a generated series is only shown once it is known to be no real one.
    checked = any(name in results.scores for name in ("copies", "series_copies"))
    traces = not case.protected or (checked and verdict.grade != "copies")
    drawn = draw_whole(case.tables, results, traces) if case.tables else {}
    if case.windows and (not case.protected or can_be_veiled(case.windows.trial.real)):
        drawn |= _of_windows(case.windows, results, verdict, case.protected, traces, seed)
    return drawn


def _of_windows(
    evidence: Evidence, results: Results, verdict: Verdict, protected: bool, traces: bool, seed: int
) -> dict[str, Figure]:
    trial = evidence.trial
    ranked = list(dict.fromkeys([*verdict.weakest, *trial.real.names]))
    names = [name for name in trial.real.names if name in ranked[:PANELS]]
    columns = ColumnFigures(trial.real, trial.generated, names, protected)
    drawn = {"samples": columns.samples()} if traces else {}
    drawn["distributions"] = columns.distributions()
    conditions = groupings(evidence)
    cycles = {grouping.cycle: grouping for grouping in conditions if grouping.cycle}
    if "hour" in cycles:
        cycles.pop("weekday", None)
    drawn |= {cycle: columns.profile(grouping) for cycle, grouping in cycles.items()}
    if not cycles:
        time = trial.real.values.shape[1]
        steps = Grouping("step", [str(step) for step in range(time)], _steps)
        drawn["steps"] = columns.profile(steps)
    drawn["autocorrelation"] = columns.autocorrelations()
    if evidence.long and "persistence" in results.scores:
        real, generated = evidence.long.real, evidence.long.generated
        if shared := [name for name in names if name in real.names]:
            long = ColumnFigures(real, generated, shared, protected)
            drawn["persistence"] = long.drifts(evidence.source.time)
    if len(names) > 1:
        drawn["correlations"] = _correlations(columns)
    if traces:
        drawn |= _projections(*columns.sets, protected, seed)
    if results.neighbours and "nearest" in results.scores:
        drawn["distances"] = _distances(results)
    if protected:
        return drawn
    if scored := [group for group in conditions if group.name in results.parts("adherence")]:
        drawn["conditions"] = _by_condition(trial, scored[:12])
    if results.neighbours:
        drawn["closest"] = _closest(evidence, results)
    return drawn


def _steps(excerpt: Excerpt) -> torch.Tensor:
    count, time, _ = excerpt.values.shape
    return torch.arange(time).expand(count, time)


def _correlations(columns: ColumnFigures) -> Figure:
    real, generated = (correlations(values) for values in columns.features)
    matrices = {"real": real, "generated": generated, "generated less real": generated - real}
    count = len(real)
    side = 2.9 if count > 3 else 1.7
    width, height = 1.5 + 3 * (side + 0.1) + 0.6, side + 1.6
    figure = Figure((width, height))
    names = [printable(name, 20) for name in columns.feature_names]
    for at, (title, matrix) in enumerate(matrices.items()):
        box = ((1.5 + at * (side + 0.1)) / width, 1.3 / height, side / width, side / height)
        panel = figure.add_axes(box)
        image = panel.imshow(matrix.numpy(), cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none")
        panel.set_title(title)
        panel.set_xticks(range(count), names, rotation=90 if count > 10 else 40)
        panel.set_yticks(range(count) if at == 0 else [], names if at == 0 else [])
        panel.tick_params(labelsize=8 if count <= 16 else 6, length=0)
        if count <= 10:
            for label in panel.get_xticklabels():
                label.set(ha="right", rotation_mode="anchor")
            for (row, column), value in np.ndenumerate(matrix.nan_to_num().numpy()):
                colour = "white" if abs(value) > 0.6 else "#1f2933"
                text = f"{value:z.2f}"
                panel.text(column, row, text, ha="center", va="center", color=colour, size=6.5)
    bar = figure.add_axes((1 - 0.55 / width, 1.3 / height, 0.1 / width, side / height))
    figure.colorbar(image, bar, ticks=[-1, 0, 1])
    return figure


def _projections(one: Excerpt, other: Excerpt, protected: bool, seed: int) -> dict[str, Figure]:
    """Whole windows as points. The principal axes are those of the real windows."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    kept, features = some(len(one.values), _PROJECTED, seed), Features(one)
    sets = standardise(*(features(p.values[kept.numpy()]) for p in (one, other)))
    real, generated = (carried(part).flatten(1).numpy() for part in share_gaps(*sets))
    if len(real) < 4 or not real.std(0).any():
        return {}
    axes = PCA(min(30, *real.shape), random_state=0).fit(real)
    points = axes.transform(np.concatenate([real, generated]))
    tsne = TSNE(perplexity=min(30, len(points) / 4), max_iter=400, angle=0.8, random_state=0)
    drawn = {}
    order = np.random.default_rng(0).permutation(len(points))
    order = order[order >= len(real)] if protected else order
    colours = np.repeat(list(COLOURS.values()), len(real))[order]
    for name, title, flat in (
        ("pca", "PCA", points),
        ("tsne", "t-SNE", tsne.fit_transform(points)),
    ):
        drawn[name], (panel,) = grid([title], size=(5.4, 4.2))
        if protected:
            _density(panel, flat[: len(real)], one.series[kept.numpy()], flat[len(real) :, :2])
        panel.scatter(
            flat[order, 0], flat[order, 1], c=colours, s=11, alpha=0.6, lw=0, rasterized=True
        )
        legend(panel)
    return drawn


def _density(panel: Axes, points: np.ndarray, series: np.ndarray, within: np.ndarray) -> None:
    """Real points as shaded cells that each hold several series, over the extent of `within`."""
    edges = [
        np.linspace(low, high + 1e-6, _CELLS + 1)
        for low, high in zip(within.min(0), within.max(0), strict=True)
    ]
    across, up = (np.digitize(points[:, at], edges[at]) - 1 for at in (0, 1))
    inside = (np.minimum(across, up) >= 0) & (np.maximum(across, up) < _CELLS)
    cell = np.where(inside, up * _CELLS + across, -1)
    counts = np.bincount(cell[inside], minlength=_CELLS**2) * are_shared(cell, series, _CELLS**2)
    shade = np.sqrt(counts).reshape(_CELLS, _CELLS)
    panel.pcolormesh(*edges, shade, cmap="Blues", vmin=0, vmax=1.5 * shade.max() + 1e-9)


def _by_condition(trial: Trial, conditions: list[Grouping]) -> Figure:
    """For each condition, the column that it moves most, and the gap in each group."""
    features = Features(trial.real)
    sets = (trial.real, trial.generated)
    values = share_gaps(*(features(part.values) for part in sets))
    responses = [response(grouping, *sets) for grouping in conditions]
    moved = [int(found.by_feature.argmax()) for found in responses]
    titles = []
    for grouping, feature in zip(conditions, moved, strict=True):
        name = printable(grouping.name, 14)
        titles += [f"{printable(features.names[feature], 14)} by {name}", f"gap by {name}"]
    figure, panels = grid(titles)
    for at, grouping in enumerate(conditions):
        means, gaps, count = panels[2 * at], panels[2 * at + 1], len(grouping.labels)
        for part, cells, colour in zip(sets, values, COLOURS.values(), strict=True):
            found = group_means(cells[..., moved[at], None], grouping.of(part), count)[0]
            curve(means, range(count), found, colour)
        heights = responses[at].by_group.nan_to_num().numpy()
        gaps.bar(range(len(heights)), heights, color=GENERATED, alpha=0.8)
        if trial.reference:
            chance = response(grouping, *trial.reference).by_group
            gaps.plot(chance.numpy(), color=REAL, marker=".", linestyle="")
        gaps.set_ylim(0, max(gaps.get_ylim()[1], 0.5))
        for panel in (means, gaps):
            label_ticks(panel, grouping.labels)
    return figure


def _distances(results: Results) -> Figure:
    assert results.neighbours
    generated, real = (part.distance[~part.distance.isnan()].numpy() for part in results.neighbours)
    figure, (panel,) = grid(["distance to the nearest real window"], size=(5.4, 2.2))
    edges = np.linspace(0, 1.2, 49)
    shares = [np.histogram(d.clip(0, 1.2), edges)[0] / max(len(d), 1) for d in (real, generated)]
    panel.stairs(shares[0], edges, color=REAL, fill=True, alpha=0.35)
    panel.stairs(shares[1], edges, color=GENERATED, linewidth=1.4)
    return figure


def _closest(evidence: Evidence, results: Results) -> Figure:
    """Copies first, then the least distances, in the columns that move most freely."""
    assert results.neighbours
    found, generated = results.neighbours[0], evidence.trial.generated
    # A neighbour with gaps is easier to be close to, and shows less.
    gaps = evidence.source[found.position].isnan().double().mean((1, 2))
    ranked = (found.distance.nan_to_num(9) + gaps - 10 * found.copied).argsort()[:200]
    places = places_of(generated)[results.searched][ranked]
    repeats = share_rows(places, places, evidence.source.time).tril(-1).any(1)
    closest = ranked[~repeats][:4]
    neighbours = evidence.source[found.position[closest]].numpy()
    windows = generated.values[np.array(results.searched)[closest.numpy()]]
    moves = (np.nan_to_num(np.diff(neighbours, axis=1)) != 0).mean((0, 1))
    columns = sorted(np.argsort(-moves.round(1), kind="stable")[:4])
    titles = []
    for column in columns:
        for rank, at in enumerate(closest, 1):
            remark = " (copy)" if found.copied[at] else ""
            titles.append(f"{rank}{remark}: {generated.names[column]}")
    figure, panels = grid(titles, len(closest), (2.75, 1.6))
    for at, panel in enumerate(panels):
        row, rank = divmod(at, len(closest))
        steps = np.arange(windows.shape[1])
        trace(panel, steps, neighbours[rank, :, columns[row]], REAL, 2.4, 0.6)
        trace(panel, steps, windows[rank, :, columns[row]], GENERATED, 1.2)
    return figure
