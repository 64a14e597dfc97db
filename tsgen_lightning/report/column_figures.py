"""Figures with one panel for each column."""

import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.evaluation.features import Features
from tsgen_lightning.evaluation.groupings import Grouping
from tsgen_lightning.evaluation.sliding import phases, places_of
from tsgen_lightning.evaluation.veiling import are_shared, veiled
from tsgen_lightning.metrics.dynamics import autocorrelation, drift
from tsgen_lightning.metrics.missing import extent, group_means, quantiles, share_gaps, thinned
from tsgen_lightning.report.drawing import COLOURS, REAL, curve, grid, label_ticks, trace

_SHADES = (1, 0.55, 0.3)


class ColumnFigures:
    """Real beside generated, for the columns in `names`. If the series are `protected`, the
    figures hold nothing that rests on a few real ones."""

    def __init__(
        self, real: Excerpt, generated: Excerpt, names: list[str], protected: bool = False
    ) -> None:
        real, generated = veiled(real, generated) if protected else (real, generated)
        self.protected = protected
        self.sets, self.names = (real, generated), names
        self.columns = [real.names.index(name) for name in names]
        features = Features(real)
        # Where a mean is drawn, an angle or a category is represented by its first feature.
        first = [features.owner.tolist().index(column) for column in self.columns]
        self.feature_names = [features.names[at] for at in first]
        self.features = share_gaps(*(features(part.values)[..., first] for part in self.sets))
        self.size = (11 / min(max(len(names), 2), 4), 1.9 if len(names) > 3 else 2.5)

    def samples(self) -> Figure:
        figure, panels = grid(self.names, size=(11 / min(len(self.names), 4), self.size[1]))
        time = self.sets[0].values.shape[1]
        shown = [_typical(part) for part in self.sets]
        for panel, column in zip(panels, self.columns, strict=True):
            for side, (part, colour) in enumerate(zip(self.sets, COLOURS.values(), strict=True)):
                steps = np.arange(time) + 1.1 * time * side
                if self.protected and not side:
                    self._spread(panel, steps, part.values[..., column])
                    continue
                for line, alpha in zip(part.values[shown[side], :, column], _SHADES, strict=False):
                    trace(panel, steps, line, colour, 1.1, alpha)
            panel.set_xticks([0.5 * time, 1.6 * time], list(COLOURS))
            panel.tick_params(axis="x", length=0)
        return figure

    def _spread(self, panel: Axes, steps: np.ndarray, windows: np.ndarray) -> None:
        """The mean and standard deviation of the real windows, in place of any one."""
        step = np.where(np.isnan(windows), -1, np.arange(len(steps)))
        cells = pd.DataFrame(windows).loc[:, are_shared(step, self.sets[0].series, len(steps))]
        mean, deviation = (p.reindex(range(len(steps))) for p in (cells.mean(), cells.std()))
        panel.fill_between(steps, mean - deviation, mean + deviation, color=REAL, alpha=0.15, lw=0)
        trace(panel, steps, mean.to_numpy(), REAL, 1.8)

    def distributions(self) -> Figure:
        figure, panels = grid(self.names, size=self.size)
        for panel, name, column in zip(panels, self.names, self.columns, strict=True):
            sets = share_gaps(*(torch.tensor(part.values[..., column, None]) for part in self.sets))
            cells = [part[~part.isnan()].numpy() for part in sets]
            if not all(len(part) for part in cells):
                continue
            labels = self.sets[0].categories.get(name)
            edges = (
                np.arange(len(labels) + 1) - 0.5 if labels else _edges(torch.cat(sets), cells[0])
            )
            shares = [np.histogram(c.clip(edges[0], edges[-1]), edges)[0] / len(c) for c in cells]
            if self.protected:
                bins = np.digitize(sets[0].numpy(), edges[1:-1])
                bins[sets[0].isnan().numpy()] = -1
                shares[0] *= are_shared(bins, self.sets[0].series, len(edges) - 1)
            panel.stairs(shares[0], edges, color=COLOURS["real"], fill=True, alpha=0.35)
            panel.stairs(shares[1], edges, color=COLOURS["generated"], linewidth=1.4)
            if labels:
                label_ticks(panel, labels)
            elif shares[0].max() > 0.4 and len(edges) > 8:
                panel.set_yscale("log")
                panel.minorticks_off()
                panel.yaxis.set_major_formatter("{x:g}")
        return figure

    def profile(self, grouping: Grouping) -> Figure:
        """Mean and standard deviation in each group."""
        figure, panels = grid(self.feature_names, size=self.size)
        count = len(grouping.labels)
        for part, values, colour in zip(self.sets, self.features, COLOURS.values(), strict=True):
            groups = grouping.of(part)
            mean, squares = (group_means(v, groups, count)[0] for v in (values, values.square()))
            if self.protected:
                for at, cells in enumerate(values.unbind(2)):
                    seen = groups.where(~cells.isnan(), -1).numpy()
                    mean[~are_shared(seen, part.series, count), at] = torch.nan
            deviation = (squares - mean.square()).clamp(min=0).sqrt()
            least, span = extent(values)
            low, high = ((mean + sign * deviation).clamp(least, least + span) for sign in (-1, 1))
            for at, (panel, middle) in enumerate(zip(panels, mean.T, strict=True)):
                band = (range(count), low[:, at].numpy(), high[:, at].numpy())
                panel.fill_between(*band, color=colour, alpha=0.13, lw=0)
                curve(panel, range(count), middle, colour)
        for panel in panels:
            label_ticks(panel, grouping.labels, 20)
        return figure

    def autocorrelations(self) -> Figure:
        return self._by_lag([autocorrelation(values) for values in self.features])

    def drifts(self, window: int) -> Figure:
        figure = self._by_lag([drift(values, window) for values in self.features])
        for panel in figure.axes:
            panel.set_ylim(0, 1.1 * panel.get_ylim()[1])
        return figure

    def _by_lag(self, sets: list[torch.Tensor]) -> Figure:
        figure, panels = grid(self.feature_names, size=self.size)
        for curves, colour in zip(sets, COLOURS.values(), strict=True):
            for panel, line in zip(panels, curves.T, strict=True):
                lags = range(1, len(line) + 1)
                curve(panel, lags, line, colour)
                if len(line) <= 6:
                    panel.set_xticks(lags)
        return figure


def _typical(excerpt: Excerpt) -> np.ndarray:
    """A few windows that begin at the same hour, so that their days line up."""
    hours = phases(places_of(excerpt), excerpt.axis)
    alike = (hours == hours.min()).nonzero()[:, 0]
    return alike[thinned(len(alike), len(_SHADES))].numpy()


def _edges(both: torch.Tensor, real: np.ndarray) -> np.ndarray:
    """About 40 bins that each hold equally many of the values that rounding allows."""
    low, high = quantiles(both, torch.tensor([0.001, 0.999]))[:, 0].tolist()
    known = np.unique(real)
    tick = float(np.median(np.diff(known))) if len(known) > 1 else max(high - low, 1e-3) / 40
    width = max(tick * np.ceil((high - low) / 40 / tick), tick, 1e-9 * abs(low))
    return low - tick / 2 + width * np.arange(int((high - low + tick / 2) / width) + 2)
