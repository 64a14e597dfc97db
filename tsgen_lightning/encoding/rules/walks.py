"""A price in a long log of events, whose steps are far finer than bins of its level would be."""

from dataclasses import dataclass

import numpy as np

from tsgen_lightning.encoding.rules.rule import Draft, Recoding, changes_of
from tsgen_lightning.timeaxis.axis import TimeAxis

_DECIMALS = 9
"""Of a step, so that equal ones are equal in floating point too."""


@dataclass(frozen=True)
class Walk(Recoding):
    """The model sees its steps. They soon forget each other, so the log can be drawn in strands."""

    kind = "walk"
    span: int
    """Rows. It is a Brownian bridge that meets the real series' course after every so many, since
    the least bias in the drawn steps would carry a free walk away."""

    def describe(self) -> str:
        return f"{self.column} goes on from the row before"

    def modelled(
        self, values: np.ndarray, axis: TimeAxis, step: np.ndarray, path: np.ndarray
    ) -> np.ndarray:
        seen, changes = np.flatnonzero(~np.isnan(values)), np.full(len(values), np.nan)
        changes[seen] = changes_of(values[seen], step[seen], path[seen], events=True)
        return changes.round(_DECIMALS)

    def apply(self, draft: Draft) -> None:
        rows, values = draft.rows, draft.values[:, draft.place(self.column)]
        heads = rows.position == 0
        begin = rows._replace(series=rows.series[heads], key=rows.key[heads])
        tracks = zip(*draft.track(f"walk {self.column}", begin), strict=True)
        places = np.split(np.arange(len(values)), np.flatnonzero(heads)[1:])
        for own, (steps, levels) in zip(places, tracks, strict=True):
            total, knots = (
                values[own].cumsum(),
                own[0] + np.arange(0, len(own) + self.span, self.span),
            )
            walk = total - np.interp(own, knots, np.interp(knots, own, total))
            walk += np.interp(rows.step[own], steps, levels)
            values[own] = abs(walk) if levels.min() >= 0 else walk
