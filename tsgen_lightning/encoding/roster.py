"""The named series: those that a user wants back as themselves."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from tsgen_lightning.encoding.column import Column, encode, slices
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.io.raw import places_among

FEWEST_ANONYMOUS = 20
"""Fewer series are too few to hide in."""
_MOST_NAMED = 4096
_EARTH_RADIUS = 6371.0


@dataclass(frozen=True)
class Roster:
    ids: list[str]
    static: list[list[float]]
    """(series, column), in the user's units."""
    position: list[str]
    """The static conditions that are longitude and latitude, if there are any."""

    def encoded(self, columns: list[Column]) -> np.ndarray:
        return np.nan_to_num(encode(columns, np.array(self.static).reshape(len(self.ids), -1)))

    def find(self, ids: pd.Series | None, columns: list[Column], static: np.ndarray) -> np.ndarray:
        """(series,): each one's place here, or -1. It must have that series' static conditions,
        and its id too unless those are a position or it has no id."""
        own = self.encoded(columns)
        static, found = static[:, : own.shape[1]], np.full(len(static), -1)
        if static.shape[1] and (ids is None or self.position):
            distance, nearest = KDTree(own).query(static, 2)
            found = np.where((distance[:, 0] < 1e-4) & (distance[:, 1] > 1e-4), nearest[:, 0], -1)
        if ids is not None:
            by_id = places_among(ids.astype(str), self.ids)
            same = (abs(static - own[by_id]) < 1e-4).all(1)
            found = np.where(same & (by_id >= 0), by_id, found)
        return found

    def points(self, columns: list[Column], static: np.ndarray | None = None) -> np.ndarray | None:
        """(series, 3) in kilometres, for encoded conditions or else for the named series.
        Coordinates too large for degrees are taken as those of a map."""
        if not self.position:
            return None
        parts = {c.name: (c, part) for c, part in zip(columns, slices(columns), strict=True)}
        own = [parts[name] for name in self.position]
        static = (self.encoded(columns) if static is None else static).astype(float)
        east, north = (column.codec.decode(static[:, part]) for column, part in own)
        if max(max(-column.least, column.most) for column, _ in own) > 360:
            return np.c_[east, north, 0 * east]
        east, north = np.radians(east), np.radians(north)
        return (
            _EARTH_RADIUS
            * np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
        )


def fit_roster(roles: Roles, static: np.ndarray, trained: np.ndarray) -> Roster | None:
    panel = roles.panel
    if not roles.named or panel.id_name is None or len(trained) < 2 or trained.sum() > _MOST_NAMED:
        return None
    ids = panel.keys[panel.id_name].astype(str)[trained]
    return Roster(ids.tolist(), static[trained].tolist(), roles.position)
