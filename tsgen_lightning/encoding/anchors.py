"""Where the levels of real series lay over time, for columns that have no one level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from tsgen_lightning import limits
from tsgen_lightning.encoding.column import Column, encode
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.population.protection import CROWD, crowd_means

_CROWD_KNOTS = 33
_MOST_ANONYMOUS = 200
"""Series that are kept if no static condition tells them apart."""


@dataclass(frozen=True)
class Anchors:
    """A named series follows its own. Another follows the training series that is nearest in its
    static conditions, or any of those that are equally near."""

    static: list[list[float]]
    """(series, column), in the user's units."""
    tracks: dict[str, list[list[list[float]]]]
    """By name, (series, 2, knot): steps, and the levels there. Both may repeat at the end."""

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        return {name: np.array(track) for name, track in self.tracks.items()}

    def followed(
        self, name: str, columns: list[Column], rows: Rows
    ) -> tuple[np.ndarray, np.ndarray]:
        """Steps and levels, both (row, knot). `columns` are the static conditions."""
        known = np.nan_to_num(encode(columns, np.array(self.static)))
        present, series = np.unique(rows.series, return_inverse=True)
        distance = cdist(rows.static[present, : known.shape[1]], known)
        ties = (distance <= distance.min(1, keepdims=True) + 1e-6).sum(1)
        order = distance.argsort(1, kind="stable")
        chosen = order[series, (rows.uniform("anchor") * ties[series]).astype(int)]
        if rows.named is not None:
            chosen = np.where(rows.named[rows.series] < 0, chosen, rows.named[rows.series])
        return self._arrays[name][chosen, 0], self._arrays[name][chosen, 1]

    def in_crowds(
        self, columns: list[Column], stepped: list[str], first: int, last: int
    ) -> "Anchors":
        """Each series as the mean of a crowd that is like it, from step `first` to `last`. Only
        labels tell the crowds apart, whose levels are spread as widely as the series' were."""
        levels, at = {}, np.linspace(first, last, _CROWD_KNOTS).round()
        for name, track in self._arrays.items():
            follow = level_by_stairs if name in stepped else level_by_lines
            steps, heights = track.repeat(len(at), 0).swapaxes(0, 1)
            levels[name] = follow(steps, heights, np.tile(at, len(track))).reshape(len(track), -1)
        usual = [column.mean for column in columns]
        static = pd.DataFrame(self.static).fillna(dict(enumerate(usual))).to_numpy(float)
        labelled = [bool(column.labels) for column in columns]
        order = np.lexsort([next(iter(levels.values()))[:, 0], *static[:, labelled].T])
        tracks = {}
        for name, own in levels.items():
            crowds = crowd_means(own[order])
            apart = crowds[:, :1] - crowds[:, 0].mean()
            if apart.std() > 1e-9 * abs(crowds).max():
                crowds += apart * (min(own[:, 0].std() / apart.std(), CROWD**0.5) - 1)
            tracks[name] = [[at.tolist(), crowd] for crowd in crowds.tolist()]
        return Anchors(
            np.where(labelled, crowd_means(static[order]).round(), usual).tolist(), tracks
        )


def anchored_series(trained: np.ndarray, static: np.ndarray) -> np.ndarray:
    """Those of the `trained` series that become anchors."""
    most = limits.MANY_CATEGORIES if static.shape[1] else _MOST_ANONYMOUS
    return trained[np.unique(np.linspace(0, len(trained) - 1, most).round().astype(int))]


def padded_tracks(tracks: list[np.ndarray | None]) -> list[list[list[float]]]:
    """Each is (2, knot). A series that has none takes another's."""
    found = [track for track in tracks if track is not None]
    knots = max(track.shape[1] for track in found)
    filled = (found[i % len(found)] if track is None else track for i, track in enumerate(tracks))
    return [np.pad(t, [(0, 0), (0, knots - t.shape[1])], "edge").tolist() for t in filled]


def level_by_stairs(steps: np.ndarray, levels: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Each level holds from its step on."""
    return levels[np.arange(len(at)), ((steps <= at[:, None]).sum(1) - 1).clip(0)]


def mean_slope(steps: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return (levels[:, -1] - levels[:, 0]) / (steps[:, -1] - steps[:, 0]).clip(1)


def level_by_lines(steps: np.ndarray, levels: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Straight between the knots, and on from the last one at their mean slope."""
    passed = (at[:, None] - steps[:, :-1]) / np.diff(steps).clip(1)
    later = mean_slope(steps, levels) * (at - steps[:, -1]).clip(0)
    return levels[:, 0] + (passed.clip(0, 1) * np.diff(levels)).sum(1) + later
