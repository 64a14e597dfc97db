"""A table as one model sees it: split, and encoded by that model's spec."""

import hashlib
from functools import cached_property

import numpy as np
import pandas as pd

from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.datamodules.readings import Readings
from tsgen_lightning.datamodules.real_windows import RealWindows
from tsgen_lightning.datamodules.splits import SUBSETS, Subset
from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.encoding.column import usable_numbers
from tsgen_lightning.encoding.hiding import without_traces
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.starts import with_starts
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.errors import InputError

_COVER = 48
"""The most scored windows that a row lies in, on average. More would only repeat each other."""
_VALIDATION_WINDOWS = 256
"""Enough for the quick scores, and drawn in well under a second."""


class Dataset:
    """`subsets` has a number from SUBSETS for each row of the table as it is `given`."""

    def __init__(self, spec: SeriesSpec, given: Roles, subsets: np.ndarray, test_windows: int):
        self.spec, self.given, self.subsets, self.test_windows = spec, given, subsets, test_windows
        self._windows: dict[Subset, Windows] = {}

    @cached_property
    def roles(self) -> Roles:
        """The table as the model may see it."""
        known = self.spec.columns + self.spec.covariates + self.spec.static
        roles = with_starts(self.given, self.spec.rules, self.spec.entry)
        return without_traces(roles, self.subsets == SUBSETS["train"], known)

    def holds_out(self, subset: Subset) -> bool:
        """Whether the subset has rows of its own. If not, the training rows stand in for it."""
        return subset != "train" and bool((self.subsets == SUBSETS[subset]).any())

    def windows(self, subset: Subset) -> Windows:
        subset = subset if self.holds_out(subset) else "train"
        if subset not in self._windows:
            self._windows[subset] = Windows(self.spec, self.roles, self._rows(subset))
            if not len(self._windows[subset]):
                raise InputError(f"{self.roles.panel.source}: the {subset} rows are all blank.")
        return self._windows[subset]

    def real_windows(self, subset: Subset) -> RealWindows:
        return RealWindows(self.spec, self.roles, self._rows(subset))

    def chosen(self, subset: Subset, limit: int | None = None) -> np.ndarray:
        """The windows that are scored, as numbers in `windows(subset)`."""
        windows = self.windows(subset)
        if limit is None and subset != "train":
            most = _VALIDATION_WINDOWS if subset == "val" else self.test_windows
            limit = min(most, _COVER * windows.segments.size // windows.spec.window)
        return windows.spaced(len(windows) if limit is None else limit)

    def readings(self, subset: Subset) -> Readings:
        return Readings(self.spec, self.given, self.roles, self._rows(subset))

    def excerpt(self, subset: Subset, limit: int | None = None) -> Excerpt:
        """Real windows. Without a limit, window i is the one with key i in the subset's loader."""
        return self.windows(subset).excerpt(self.chosen(subset, limit))

    def rows(self, subset: Subset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The subset's values (row, column), and the series and step of each row."""
        panel, rows = self.roles.panel, self._rows(subset)
        values = usable_numbers(self.spec.columns, panel.frame.take(rows), panel.source)
        return values, panel.series[rows], panel.steps[rows]

    def frame(self, subset: Subset) -> pd.DataFrame:
        """The subset's rows with their conditions, fit to be the conditions of `generate`."""
        roles, rows = self.roles, self._rows(subset)
        panel = roles.panel
        hidden = [*panel.keys, *self.spec.starts]
        static = panel.keys.join(roles.static.drop(columns=hidden, errors="ignore"))
        tables = [
            static.take(panel.series[rows]),
            panel.frame[roles.covariates + roles.values].take(rows),
        ]
        frame = pd.concat([table.reset_index(drop=True) for table in tables], axis=1)
        for name in (c.name for c in self.spec.covariates if not c.has_blank_label):
            frame[name] = frame[name].groupby(panel.series[rows]).ffill().bfill().ffill()
        frame.insert(panel.keys.shape[1], panel.axis.name, panel.axis.times(panel.steps[rows]))
        return frame

    def _rows(self, subset: Subset) -> np.ndarray:
        return np.flatnonzero(
            self.subsets == SUBSETS[subset if self.holds_out(subset) else "train"]
        )


def fingerprint(roles: Roles) -> str:
    """A digest of the data as it was read, whatever file it came from."""
    panel, digest = roles.panel, hashlib.blake2b(digest_size=16)
    times = pd.DataFrame({"series": panel.series, "step": panel.steps})
    for table in (panel.frame, times, roles.static.drop(columns=roles.attributes)):
        digest.update(repr(list(table)).encode())
        for _, cells in table.items():
            digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes())
    digest.update(str(panel.axis.times(panel.steps[:1])[0]).encode())
    return digest.hexdigest()
