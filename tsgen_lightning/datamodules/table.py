"""The user's table as a LightningDataModule."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import lightning as L
import numpy as np
import pandas as pd
from rich.console import RenderableType

from tsgen_lightning import limits
from tsgen_lightning.batch import usual_batch_size
from tsgen_lightning.datamodules.loaders import OrderedBatches, RandomBatches
from tsgen_lightning.datamodules.summary import summarise
from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.errors import InputError
from tsgen_lightning.tables.clock import DAY
from tsgen_lightning.tables.column import usable_numbers
from tsgen_lightning.tables.excerpt import Excerpt
from tsgen_lightning.tables.fitting import fit_spec
from tsgen_lightning.tables.panel import Layout, Source
from tsgen_lightning.tables.roles import Roles, Wishes, read_roles
from tsgen_lightning.tables.runs import Runs
from tsgen_lightning.tables.spec import SeriesSpec
from tsgen_lightning.tables.splits import PARTS, Part, Split, assign

_COVER = 48
"""The most scored windows that a row lies in, on average. More would only repeat each other."""
_VALIDATION_WINDOWS = 256
_FEW_WINDOWS = 60


class Table(L.LightningDataModule):
    """A table of one or more series, cut into windows. Nothing is read until it is needed.

    Args:
        path: A file, glob or folder of tables, a .npy file of windows, or a DataFrame.
        time: The time column, or a date and an hour column. Without it, rows are steps.
        id: The column that tells series apart.
        values: The columns to generate. Default: all that have no other role.
        metadata: A table with the id; its other columns are static conditions.
        static: Columns that are constant in each series and are conditions. The id may be one.
        covariates: Columns that vary in time and are supplied at generation.
        calendar: Any of hour, weekday, day_of_year. Default: those that the data supports.
        trend: Fit a linear drift over time, and continue it beyond the data.
        statistics: Statistics of each window as conditions: mean, std, min, max, median.
        window: The steps that the model sees at once. Default: 48 below daily steps, else 24.
        categorical: Columns that look numeric but are categories.
        circular: Angles and their full turn, such as {wind_direction: 360}.
        bounds: Ranges that output keeps to, such as {humidity: [0, 100], volume: [0, null]}.
        order: Lists of columns that do not decrease within a row, such as [[Low, Open, High]].
        missing: Further markers for a missing value.
        timezone: The zone of timestamps that give none.
        time_format: Where the time column is ambiguous: dmy, mdy, ymd, a strptime pattern, an epoch
            unit (s, ms, us, ns), excel or number.
        resample: A step, such as 15min, onto which irregular rows are averaged.
        decimal: The decimal mark, where it is ambiguous.
        sheet: The sheet of a workbook.
        series_per_row: Each row is a label followed by a whole series, as in the UCR archive.
        split: What is held out for validation and test.
        batch_size: Windows in a training batch, on each device. Default: 128, or fewer long ones.
        test_windows: The most held-out windows that `test` draws for.
    """

    def __init__(
        self,
        path: str | Path | pd.DataFrame | None = None,
        time: str | list[str] | None = None,
        id: str | None = None,
        values: list[str] | None = None,
        metadata: str | Path | pd.DataFrame | None = None,
        static: list[str] | None = None,
        covariates: list[str] | None = None,
        calendar: list[str] | None = None,
        trend: bool = False,
        statistics: list[str] | None = None,
        window: int | None = None,
        categorical: list[str] | None = None,
        circular: dict[str, float] | None = None,
        bounds: dict[str, list[float | None]] | None = None,
        order: list[list[str]] | None = None,
        missing: list[float | str] | None = None,
        timezone: str | None = None,
        time_format: str | None = None,
        resample: str | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
        series_per_row: bool = False,
        split: Split = "blocks",
        batch_size: int | None = None,
        test_windows: int = 2000,
    ) -> None:
        super().__init__()
        self.path, self.metadata = path, metadata
        self.time, self.id, self.values = time, id, values
        self.static, self.covariates, self.statistics = static, covariates, statistics
        self.calendar, self.trend, self.window = calendar, trend, window
        self.categorical, self.circular = categorical, circular
        self.bounds, self.order = bounds, order
        self.missing, self.timezone, self.time_format = missing, timezone, time_format
        self.resample, self.decimal, self.sheet = resample, decimal, sheet
        self.series_per_row = series_per_row
        self.split, self.batch_size, self.test_windows = split, batch_size, test_windows
        self._windows: dict[Part, Windows] = {}

    def sources(self) -> tuple[Source, Source | None]:
        """The table and its metadata. A preset overrides this to download or convert them."""
        if self.path is None:
            raise InputError("Name your table with --data.path, or try --data Weather.")
        return self.path, self.metadata

    @property
    def per_batch(self) -> int:
        return self.batch_size or usual_batch_size(self.spec.window)

    @property
    def spec(self) -> SeriesSpec:
        """Columns, codecs and conditions, fitted on the training rows."""
        return self._fitted[0]

    def summary(self) -> RenderableType:
        spec, notes = self._fitted
        if self.split != "none" and not self.holds_out("test"):
            notes = [*notes, "The data is too short to hold any out: scores use training rows."]
        if (windows := spec.rows // spec.window) < _FEW_WINDOWS:
            little = f"Too little data to learn much from: {windows} windows that do not overlap."
            notes = [*notes, f"{little} Expect the right level and spread, but little detail."]
        return summarise(spec, self._roles, self._parts, self._roles.panel.notes + notes)

    def fingerprint(self) -> str:
        """A digest of the data as it was read, whatever file it came from."""
        panel, digest = self._roles.panel, hashlib.blake2b(digest_size=16)
        times = pd.DataFrame({"series": panel.series, "step": panel.steps})
        for table in (panel.frame, times, self._roles.static):
            digest.update(repr(list(table)).encode())
            for _, cells in table.items():
                digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes())
        digest.update(str(panel.axis.times(panel.steps[:1])[0]).encode())
        return digest.hexdigest()

    def holds_out(self, part: Part) -> bool:
        """Whether the part has rows of its own. If not, the training rows stand in for it."""
        return part != "train" and bool((self._parts == PARTS[part]).any())

    def windows(self, part: Part) -> Windows:
        part = part if self.holds_out(part) else "train"
        spec = self._model_spec
        if part not in self._windows or self._windows[part].spec is not spec:
            self._windows[part] = Windows(spec, self._roles, self._rows(part))
            if not len(self._windows[part]):
                raise InputError(f"{self._roles.panel.source}: the {part} rows are all blank.")
        return self._windows[part]

    def chosen(self, part: Part, limit: int | None = None) -> np.ndarray:
        """The windows that are scored, as numbers in `windows(part)`."""
        windows = self.windows(part)
        if limit is None and part != "train":
            most = _VALIDATION_WINDOWS if part == "val" else self.test_windows
            limit = min(most, _COVER * windows.runs.size // windows.spec.window)
        return windows.spaced(len(windows) if limit is None else limit)

    def excerpt(self, part: Part, limit: int | None = None) -> Excerpt:
        """Real windows. Without a limit, window i is the one with key i in the part's loader."""
        return self.windows(part).excerpt(self.chosen(part, limit))

    def rows(self, part: Part) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The part's values (row, column), and the series and step of each row."""
        panel, rows = self._roles.panel, self._rows(part)
        values = usable_numbers(self._model_spec.columns, panel.frame.take(rows), panel.source)
        return values, panel.series[rows], panel.steps[rows]

    def frame(self, part: Part) -> pd.DataFrame:
        """The part's rows with their conditions, fit to be the conditions of `generate`."""
        roles, rows = self._roles, self._rows(part)
        panel = roles.panel
        static = panel.keys.join(roles.static.drop(columns=panel.keys.columns, errors="ignore"))
        tables = [
            static.take(panel.series[rows]),
            panel.frame[roles.covariates + roles.values].take(rows),
        ]
        frame = pd.concat([table.reset_index(drop=True) for table in tables], axis=1)
        for name in roles.covariates:
            frame[name] = frame[name].groupby(panel.series[rows]).ffill().bfill().ffill()
        frame.insert(panel.keys.shape[1], panel.axis.name, panel.axis.times(panel.steps[rows]))
        return frame

    def train_dataloader(self) -> RandomBatches:
        trainer = self.trainer
        if trainer is None:
            steps = iter(range(2**62))
            return RandomBatches(self.windows("train"), self.per_batch, 0, 0, lambda: next(steps))
        model: Any = trainer.lightning_module
        windows = self.windows("train").to(trainer.strategy.root_device)
        rank = trainer.global_rank
        return RandomBatches(windows, self.per_batch, model.seed, rank, lambda: trainer.global_step)

    def val_dataloader(self) -> OrderedBatches:
        return self._ordered("val")

    def test_dataloader(self) -> OrderedBatches:
        return self._ordered("test")

    def _ordered(self, part: Part) -> OrderedBatches:
        trainer = self.trainer
        rank, ranks = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        size = self.batch_size or 128
        return OrderedBatches(self.windows(part), self.chosen(part), size, rank, ranks)

    def _rows(self, part: Part) -> np.ndarray:
        return np.flatnonzero(self._parts == PARTS[part if self.holds_out(part) else "train"])

    @property
    def _attached_spec(self) -> SeriesSpec | None:
        return getattr(self.trainer.lightning_module, "spec", None) if self.trainer else None

    @property
    def _model_spec(self) -> SeriesSpec:
        """A model reads data through its own codecs, also when it is tested on another table."""
        return self._attached_spec or self.spec

    @cached_property
    def _layout(self) -> Layout:
        return Layout(
            time=self.time,
            id=self.id,
            timezone=self.timezone,
            time_format=self.time_format,
            missing=_listed(self.missing),
            resample=self.resample,
            decimal=self.decimal,
            sheet=self.sheet,
            series_per_row=self.series_per_row,
        )

    @cached_property
    def _roles(self) -> Roles:
        if self.split not in ("blocks", "days", "series", "tail", "none"):
            raise InputError(f"split is {self.split!r}; use blocks, days, series, tail or none.")
        sizes = (("window", self.window, 2), ("batch_size", self.batch_size, 1))
        for name, size, least in (*sizes, ("test_windows", self.test_windows, 1)):
            if size is not None and size < least:
                raise InputError(f"{name} is {size}; it must be at least {least}.")
        limits.check("The window", self.window or 0, limits.WINDOW, "Output can still be longer.")
        source, metadata = self.sources()
        wishes = Wishes(
            values=None if self.values is None else _listed(self.values),
            static=_listed(self.static),
            covariates=_listed(self.covariates),
            categorical=_listed(self.categorical),
            circular=self.circular or {},
            bounds=self.bounds or {},
            order=self.order or (),
        )
        return read_roles(source, metadata, self._layout, wishes, self._attached_spec)

    @cached_property
    def _window(self) -> int:
        panel = self._roles.panel
        longest = int(Runs.covering(panel.series, panel.steps, np.inf)[0].lengths.max())
        usual = 48 if panel.axis.dated and (panel.axis.seconds or DAY) < DAY else 24
        window = self.window or min(panel.window or min(usual, longest), limits.WINDOW)
        if longest < max(window, 2):
            raise InputError(
                f"{panel.source}: no series is as long as the window of {max(window, 2)} steps; "
                f"the longest has {longest}. Shorten it with --data.window."
            )
        return window

    @cached_property
    def _parts(self) -> np.ndarray:
        return assign(self._roles, self.split, self._window)

    @cached_property
    def _fitted(self) -> tuple[SeriesSpec, list[str]]:
        training = self._parts == PARTS["train"]
        return fit_spec(
            self._roles,
            training,
            self._layout,
            self._window,
            None if self.calendar is None else _listed(self.calendar),
            self.trend,
            _listed(self.statistics),
        )


def _listed(option: Any) -> list[Any]:
    """In Python, one name may stand for a list of it, and any collection for a list."""
    if option is None:
        return []
    return [option] if isinstance(option, str | int | float) else list(option)
