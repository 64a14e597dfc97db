"""One split's windows in the user's units, which cost little beside their encoding."""

from functools import cached_property

import numpy as np
import pandas as pd

from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.encoding.column import usable_numbers
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.summaries import measure
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.timeaxis.segments import Segments


class RealWindows:
    """Windows are numbered in the order of series and start."""

    def __init__(self, spec: SeriesSpec, roles: Roles, rows: np.ndarray) -> None:
        panel = roles.panel
        self.spec, self.roles = spec, roles
        self.segments, self._places = Segments.covering(
            panel.series[rows], panel.steps[rows], bridge=spec.window // 4, least=spec.window
        )
        frame = panel.frame if len(rows) == len(panel.frame) else panel.frame.take(rows)
        self.numbers = self.segments.spread(
            usable_numbers(spec.columns, frame, panel.source), self._places
        )

    @cached_property
    def starts(self) -> np.ndarray:
        return self._starts(~np.isnan(self.numbers))

    def summaries(self, chosen: np.ndarray) -> np.ndarray:
        """(window, summary): the statistics that condition each window."""
        if not self.spec.summaries:
            return np.empty((len(chosen), 0))
        windows = self.numbers[self._rows(chosen)][..., self.spec.summarised]
        return measure(windows, self.spec.statistics).reshape(-1, len(self.spec.summaries))

    def excerpt(self, chosen: np.ndarray) -> Excerpt:
        spec = self.spec
        segment, start = self.segments.locate(self.starts[chosen])
        series = self.segments.series[segment]
        static = self.roles.static[[column.name for column in spec.stated]].take(series)
        summaries = pd.DataFrame(self.summaries(chosen), columns=[c.name for c in spec.summaries])
        return Excerpt(
            values=self.numbers[self._rows(chosen)],
            names=spec.names,
            series=series,
            start=start,
            axis=spec.axis,
            conditions=pd.concat([static.reset_index(drop=True), summaries], axis=1),
            periods={name: turn for name, turn in spec.periods.items() if name in spec.names},
            categories={c.name: c.labels for c in spec.columns if c.labels is not None},
        )

    def _rows(self, chosen: np.ndarray) -> np.ndarray:
        return self.starts[chosen, None] + np.arange(self.spec.window)

    def _starts(self, observed: np.ndarray) -> np.ndarray:
        """Every window inside a segment, but those that are much emptier than is usual in their
        series."""
        window, segments = self.spec.window, self.segments
        starts = segments.window_starts(window)
        filled = np.r_[0, observed.any(1).cumsum()].astype(np.int32)
        filled = filled[starts + window] - filled[starts]
        series = np.repeat(segments.series, segments.lengths - window + 1)
        usual = np.bincount(series, filled) / np.bincount(series, filled > 0).clip(1)
        return starts[filled >= np.ceil(0.75 * usual).clip(1).astype(np.int32)[series]]
