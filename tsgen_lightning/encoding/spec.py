"""Everything that a model knows about its table."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from tsgen_lightning.batch import Shape
from tsgen_lightning.encoding.codecs import Angle, Category, Continuous, Fixed, QuantileTransform
from tsgen_lightning.encoding.column import Column, encode, features_of_kind, slices, width
from tsgen_lightning.encoding.constraints import constrain
from tsgen_lightning.encoding.interpolated import Rows, straightened
from tsgen_lightning.encoding.linear import LinearMean
from tsgen_lightning.encoding.summaries import impose
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.calendar import WIDTHS, calendar_features, distinct_steps

Scaling = Literal["fitted", "standard", "minmax"]
_COLUMN_LISTS = ("columns", "static", "covariates", "summaries")


@dataclass(frozen=True, repr=False)
class SeriesSpec:
    """The link between data and model, fitted on training rows and stored as plain values."""

    window: int
    overlap: int
    """The steps that each window of a rollout takes over from the one before."""
    history_spans: list[int]
    """How far `Batch.history` looks back, in windows."""
    axis: TimeAxis
    layout: Layout
    id_name: str | None
    first_step: int
    last_step: int
    rows: int
    columns: list[Column]
    static: list[Column]
    covariates: list[Column]
    calendar: list[str]
    trend: bool
    order: list[list[str]]
    statistics: list[str]
    summaries: list[Column]
    """One static condition for each summarised column and statistic."""
    mean: LinearMean | None
    groups: list[list[int]]
    """Features that move as one, such as a day's four prices. Each feature is in one group."""
    unit_root: list[bool]
    """Features that have no level to return to."""
    window_change: list[float]
    """The variance of each feature's change over one window; 2 if it has no smooth level."""
    sites: list[list[float]]
    """The encoded numeric static conditions of the training series, if they are few."""
    long_records: bool
    """Whether those sites have enough rows for the network to learn each one's own ways."""
    extra_harmonics: int
    """Harmonics of the year that the linear mean has beyond the network's two."""

    def __repr__(self) -> str:
        return f"SeriesSpec(window={self.window}, names={self.names})"

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def shape(self) -> Shape:
        dynamic = self.season.stop + len(self.knots) + width(self.covariates)
        widths = width(self.columns), width(self.static_conditions), dynamic
        return Shape(self.window, *widths, self.overlap, len(self.history_spans))

    @property
    def static_conditions(self) -> list[Column]:
        return self.static + self.summaries

    @property
    def conditional(self) -> bool:
        return bool(self.static_conditions or self.covariates)

    @property
    def numeric_static(self) -> np.ndarray:
        return np.flatnonzero(features_of_kind(self.static, (Continuous, Angle)))

    @property
    def summarised(self) -> list[int]:
        """The columns that statistics apply to."""
        kinds = (Continuous, QuantileTransform)
        return [place for place, c in enumerate(self.columns) if isinstance(c.codec, kinds)]

    @property
    def periods(self) -> dict[str, float]:
        columns = self.columns + self.covariates
        return {c.name: c.codec.period for c in columns if isinstance(c.codec, Angle)}

    @property
    def season(self) -> slice:
        """Where the day of the year lies among the per-step conditions."""
        end = sum(WIDTHS[name] for name in self.calendar)
        return slice(end - WIDTHS["day_of_year"] * ("day_of_year" in self.calendar), end)

    @property
    def knots(self) -> list[tuple[int, ...]]:
        """The periods and phases of the interpolated columns."""
        return sorted({tuple(column.knots) for column in self.columns if column.knots})

    def timeline(self, steps: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """Per-step conditions: calendar, knots and encoded covariates, and then what only the
        linear mean sees: the further harmonics and, last, the elapsed time."""
        distinct, places = distinct_steps(steps)
        ticks = self.ticks(distinct)[places]
        if not covariates.shape[-1]:
            return ticks
        calendar, rest = np.split(ticks, [self.season.stop + len(self.knots)], -1)
        return np.concatenate([calendar, covariates, rest], -1)

    def ticks(self, steps: np.ndarray) -> np.ndarray:
        """(step, width): the timeline without the covariates."""
        ticks = calendar_features(self.axis, self.calendar, steps, self.extra_harmonics)
        calendar, rest = np.split(ticks, [self.season.stop], -1)
        knots = [2 * (steps % period == phase) - 2 / period for period, phase in self.knots]
        return np.column_stack([calendar, *knots, rest]).astype(np.float32)

    def encode(
        self, numbers: np.ndarray, static: np.ndarray, timeline: np.ndarray, series: Any = ...
    ) -> np.ndarray:
        """(..., column) in the user's units to (..., feature), NaN where missing.

        `static[series]` must broadcast against the rows.
        """
        features = encode(self.columns, numbers)
        if self.mean is None:
            return features
        return self.mean.subtract(features, static, timeline, series)

    def decode(
        self,
        features: np.ndarray,
        static: np.ndarray,
        timeline: np.ndarray,
        series: Any = ...,
        *,
        rows: Rows,
        given: np.ndarray | None = None,
        summaries: np.ndarray | None = None,
    ) -> np.ndarray:
        """Invert `encode`, with rounding and constraints.

        Cells that are not NaN in `given` are kept. With `summaries` (window, summary), the rows
        are whole windows, which are made to have those statistics.
        """
        if self.mean is not None:
            features = self.mean.add(features, static, timeline, series)
        features = features.astype(float, copy=False)
        parts = zip(self.columns, slices(self.columns), strict=True)
        decoded = [column.codec.decode(features[..., part]) for column, part in parts]
        for place, column in enumerate(self.columns):
            if column.knots:
                cells = np.array(np.nan) if given is None else given[..., place]
                kept = ~np.isnan(cells)
                values = np.where(kept, cells, decoded[place])
                decoded[place] = straightened(values, column.knots, rows, kept)
        numbers = np.moveaxis(np.stack(decoded), 0, -1)
        if summaries is not None and self.summaries and self.mean is not None:
            chosen = numbers[..., self.summarised]
            windows = chosen.reshape(len(summaries), self.window, -1)
            targets = summaries.reshape(len(summaries), -1, len(self.statistics))
            met = impose(windows, self.statistics, targets)
            numbers[..., self.summarised] = met.reshape(chosen.shape)
        numbers = constrain(self.columns, self.order, numbers, given)
        for copy, source in self.duplicates:
            blank = True if given is None else np.isnan(given[..., copy])
            numbers[..., copy] = np.where(blank, numbers[..., source], numbers[..., copy])
        return numbers

    @property
    def duplicates(self) -> list[tuple[int, int]]:
        """Each duplicate column, with the column that it repeats."""
        return [
            (place, self.names.index(column.codec.original))
            for place, column in enumerate(self.columns)
            if isinstance(column.codec, Fixed) and column.codec.original is not None
        ]

    def with_scaling(self, scaling: Scaling) -> "SeriesSpec":
        """With the plain scaling of the published baselines in place of codecs and linear mean."""
        if scaling == "fitted":
            return self

        def plain(column: Column) -> Column:
            if scaling == "minmax" and isinstance(column.codec, Angle | Category):
                return replace(column, codec=replace(column.codec, unit=True))
            if not isinstance(column.codec, Continuous | QuantileTransform):
                return column
            if scaling == "standard":
                codec = Continuous(column.mean, column.deviation)
            else:
                codec = Continuous(column.least, column.most - column.least)
            return replace(column, codec=codec, knots=[])

        return replace(self, columns=[plain(column) for column in self.columns], mean=None)

    def to_dict(self) -> dict[str, Any]:
        stored = {field.name: getattr(self, field.name) for field in fields(self)}
        stored |= {name: [column.to_dict() for column in stored[name]] for name in _COLUMN_LISTS}
        mean = None if self.mean is None else asdict(self.mean)
        return stored | {"axis": self.axis.to_dict(), "layout": self.layout.to_dict(), "mean": mean}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "SeriesSpec":
        parts: dict[str, Any] = {
            name: [Column.from_dict(column) for column in stored[name]] for name in _COLUMN_LISTS
        }
        parts["axis"] = TimeAxis.from_dict(stored["axis"])
        parts["layout"] = Layout.from_dict(stored["layout"])
        parts["mean"] = None if stored["mean"] is None else LinearMean.from_dict(stored["mean"])
        return cls(**stored | parts)
