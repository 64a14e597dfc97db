"""The user's table as a LightningDataModule."""

import copy
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Self

import lightning as L
import numpy as np
import pandas as pd
from rich.console import RenderableType

from tsgen_lightning import limits
from tsgen_lightning.batch import LARGEST_BATCH, usual_batch_size
from tsgen_lightning.datamodules.dataset import Dataset
from tsgen_lightning.datamodules.loaders import EPOCH, OrderedBatches, RandomBatches
from tsgen_lightning.datamodules.roles import ColumnOptions, is_read_as, read_roles
from tsgen_lightning.datamodules.splits import SUBSETS, Split, Subset, assign
from tsgen_lightning.datamodules.summary import summarise
from tsgen_lightning.datamodules.windows import choose_window
from tsgen_lightning.encoding.fitting import fit_spec
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.errors import InputError
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.io.sources import Source


class Table(L.LightningDataModule):
    """A table of one or more series, cut into windows. Nothing is read until it is needed.

    Args:
        path: A file, glob or folder of tables, a .npy file of windows, or a DataFrame.
        time: The time column, or a date and an hour column. Without it, rows are steps.
        id: The column or columns that tell series apart.
        values: The columns to generate. Default: all that have no other role.
        metadata: A table with the id; its other columns are static conditions.
        static: Columns that are constant in each series and are conditions. The id may be one.
        covariates: Columns that vary in time and are supplied at generation.
        calendar: Any of hour, weekday, day_of_year. Default: those that the data shows.
        trend: Fit a linear drift over time, and continue it beyond the data.
        statistics: Statistics of each window as conditions: mean, std, min, max, median.
        window: The steps that the model sees at once. Default: 48 below daily steps, else 24, or
            fewer for short series.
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
        ignore_rules: Rules not to keep, as `fit` names them; or their kinds, columns, or all.
        holidays: A country, region or exchange, such as US, DE-BY or NYSE. Its holidays are a
            condition or, if the data lacks them, closed days.
        variable: The column that names what each row measures, in a table with one value column.
        position: The static conditions [longitude, latitude]. Default: those with the usual names.
        events: Rows happen at irregular times, which may repeat and are generated too.
        protect: Keep out all that rests on fewer than 5 series. Default: for anonymous series.
    """

    def __init__(
        self,
        path: str | Path | pd.DataFrame | None = None,
        time: str | list[str] | None = None,
        id: str | list[str] | None = None,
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
        ignore_rules: list[str] | None = None,
        holidays: str | None = None,
        variable: str | None = None,
        position: list[str] | None = None,
        events: bool = False,
        protect: bool | None = None,
    ) -> None:
        super().__init__()
        self.path, self.metadata = path, metadata
        self.time, self.id, self.values = time, id, values
        self.static, self.covariates, self.statistics = static, covariates, statistics
        self.calendar, self.trend, self.window = calendar, trend, window
        self.categorical, self.circular = categorical, circular
        self.bounds, self.order, self.ignore_rules = bounds, order, ignore_rules
        self.missing, self.timezone, self.time_format = missing, timezone, time_format
        self.resample, self.decimal, self.sheet = resample, decimal, sheet
        self.series_per_row, self.holidays, self.variable = series_per_row, holidays, variable
        self.split, self.batch_size, self.test_windows = split, batch_size, test_windows
        self.coordinates = position  # MeteoSwiss has a `position` of its own
        self.events, self.protect = events, protect
        self._dataset: Dataset | None = None
        self._served: SeriesSpec | None = None
        self._seed, self._shares = 0, False

    def for_stand_in(self) -> Self:
        """A copy in which the columns that all series share are covariates."""
        table = copy.copy(self)
        for cached in ("roles", "_fitted"):
            vars(table).pop(cached, None)
        vars(table).update(_shares=True, _dataset=None)
        return table

    def sources(self) -> tuple[Source, Source | None]:
        """The table and its metadata. A preset overrides this to download or convert them."""
        if self.path is None:
            raise InputError("Name your table with --data.path, or try --data Weather.")
        return self.path, self.metadata

    @property
    def spec(self) -> SeriesSpec:
        """Columns, codecs and conditions, fitted on the training rows."""
        return self._fitted[0]

    def summary(self) -> RenderableType:
        return summarise(self.dataset, self._fitted[1], self.split)

    @property
    def dataset(self) -> Dataset:
        """The table under its own spec."""
        return self.dataset_for(self.spec)

    def dataset_for(self, spec: SeriesSpec) -> Dataset:
        """The table on the time axis and through the codecs of any spec, whatever was asked of
        it before. So a model can be tested on another table than it was trained on."""
        if self._dataset is None or self._dataset.spec is not spec:
            alike = "roles" in vars(self) and is_read_as(self.roles, spec)
            roles = self.roles if alike else self._read(spec)
            subsets = self._split(roles, spec)[1]
            self._dataset = Dataset(spec, roles, subsets, self.test_windows)
        return self._dataset

    def serve(self, spec: SeriesSpec, seed: int) -> None:
        """Have the loaders give batches under this spec, instead of the table's own."""
        self._served, self._seed = spec, seed

    def train_dataloader(self) -> RandomBatches | range:
        """Events have no windows, so their loaders only count the steps."""
        if self.events:
            return range(EPOCH)
        windows, trainer = (
            self.dataset_for(self._served or self.spec).windows("train"),
            self.trainer,
        )
        size = self.batch_size or usual_batch_size(windows.spec.shape)
        cells = size * windows.spec.window * windows.spec.shape.features
        limits.check("A batch, in cells,", cells, limits.BATCH_CELLS, "Lower batch_size.")
        if trainer is None:
            return RandomBatches(windows, size, self._seed, 0, count().__next__)
        windows, rank = windows.to(trainer.strategy.root_device), trainer.global_rank
        return RandomBatches(windows, size, self._seed, rank, lambda: trainer.global_step)

    def val_dataloader(self) -> OrderedBatches | range:
        return self._ordered("val")

    def test_dataloader(self) -> OrderedBatches | range:
        return self._ordered("test")

    def _ordered(self, subset: Subset) -> OrderedBatches | range:
        if self.events:
            return range(1)
        data, trainer = self.dataset_for(self._served or self.spec), self.trainer
        rank, ranks = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        size = self.batch_size or LARGEST_BATCH
        return OrderedBatches(data.windows(subset), data.chosen(subset), size, rank, ranks)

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
            variable=self.variable,
            events=self.events,
        )

    @cached_property
    def roles(self) -> Roles:
        """The table as it reads on its own."""
        return self._read(None)

    def _read(self, spec: SeriesSpec | None) -> Roles:
        if self.split not in ("blocks", "days", "series", "tail", "none"):
            raise InputError(f"split is {self.split!r}; use blocks, days, series, tail or none.")
        sizes = (("window", self.window, 2), ("batch_size", self.batch_size, 1))
        for name, size, least in (*sizes, ("test_windows", self.test_windows, 1)):
            if size is not None and size < least:
                raise InputError(f"{name} is {size}; it must be at least {least}.")
        limits.check("The window", self.window or 0, limits.WINDOW, "Output can still be longer.")
        source, metadata = self.sources()
        options = ColumnOptions(
            values=None if self.values is None else _listed(self.values),
            static=_listed(self.static),
            covariates=_listed(self.covariates),
            categorical=_listed(self.categorical),
            circular=self.circular or {},
            bounds=self.bounds or {},
            order=self.order or (),
            holidays=self.holidays,
            position=None if self.coordinates is None else _listed(self.coordinates),
            ignore_rules=_listed(self.ignore_rules),
            protect=self.protect,
            share=self._shares,
        )
        return read_roles(source, metadata, self._layout, options, spec)

    def _split(self, roles: Roles, spec: SeriesSpec | None = None) -> tuple[int, np.ndarray]:
        """As it was for the model of a `spec`."""
        stored, keep_ends = (spec.window, spec.trained_on_ends) if spec else (None, True)
        window = 2 if self.events else choose_window(roles.panel, self.window, stored)
        return window, assign(roles, self.split, window, keep_ends)

    @cached_property
    def _fitted(self) -> tuple[SeriesSpec, list[str]]:
        window, subsets = self._split(self.roles)
        calendar = None if self.calendar is None else _listed(self.calendar)
        conditions = calendar, self.trend, _listed(self.statistics)
        training = subsets == SUBSETS["train"]
        # A lone flood must not be lost to a block that happens to be held out.
        searched = training | (self.split in ("blocks", "days"))
        spec, notes = fit_spec(self.roles, training, searched, window, *conditions)
        self._dataset = Dataset(spec, self.roles, subsets, self.test_windows)
        return spec, notes


def _listed(option: Any) -> list[Any]:
    """In Python, one name may stand for a list of it, and any collection for a list."""
    if option is None:
        return []
    return [option] if isinstance(option, str | int | float) else list(option)
