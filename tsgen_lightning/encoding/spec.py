"""Everything that a model knows about its table."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

import numpy as np

from tsgen_lightning.batch import Shape
from tsgen_lightning.encoding.anchors import Anchors
from tsgen_lightning.encoding.codecs import Angle, Continuous, QuantileTransform
from tsgen_lightning.encoding.column import Column, features_of_kind, width
from tsgen_lightning.encoding.drifts import Drifts
from tsgen_lightning.encoding.episodes import Episodes
from tsgen_lightning.encoding.habits import DYNAMICS
from tsgen_lightning.encoding.life_profiles import LifeProfiles
from tsgen_lightning.encoding.linear import LinearMean
from tsgen_lightning.encoding.profiles import Profiles
from tsgen_lightning.encoding.roster import Roster
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.rules.balances import Balance
from tsgen_lightning.encoding.rules.counters import Counter
from tsgen_lightning.encoding.rules.holds import Hold
from tsgen_lightning.encoding.rules.rule import Rule
from tsgen_lightning.encoding.steady_cycles import waves
from tsgen_lightning.encoding.storage import as_plain, from_plain
from tsgen_lightning.encoding.volatility import Volatility
from tsgen_lightning.io.layout import Layout
from tsgen_lightning.population.census import Census
from tsgen_lightning.population.life import LIFE_WIDTH, Life
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.calendar import WIDTHS, calendar_features, distinct_steps
from tsgen_lightning.timeaxis.holidays import days_of

_Kind = TypeVar("_Kind")


@dataclass(frozen=True, repr=False)
class SeriesSpec:
    """The link between data and model, fitted on training rows and stored as plain values."""

    window: int
    overlap: int
    """The known steps with which a window begins that continues a series."""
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
    rules: list[Rule] = field(default_factory=list)
    """In the order in which they are applied."""
    episodes: Episodes | None = None
    mean_range: list[list[float]] = field(default_factory=list)
    """(2, feature): the least and the most of the linear mean in training. Empty in format 1,
    which neither ends tails nor sets extremes aside."""
    shifted: list[int] = field(default_factory=list)
    """Features whose level shifts. The network sees them less that level."""
    trending: list[int] = field(default_factory=list)
    """Features whose trend is evident, and is in the linear mean without `trend`."""
    anchors: Anchors | None = None
    holidays: list[int] = field(default_factory=list)
    """Days since 1970, if they are a condition."""
    roster: Roster | None = None
    profiles: Profiles | LifeProfiles | None = None
    steady_cycles: list[float] = field(default_factory=list)
    """Their frequencies, in turns per step."""
    volatility: list[Volatility] = field(default_factory=list)
    """Each adds a feature after the encoded ones."""
    attributes: list[str] = field(default_factory=list)
    """The static conditions that were not declared, and so need not be given."""
    protected: bool = False
    life: Life | None = None
    """Its conditions follow the covariates."""
    census: Census | None = None
    """None in format 1."""
    drifts: Drifts | None = None
    entry: str = ""
    """The static condition that is a series' first step, if any."""
    trained_on_ends: bool = False
    """False in format 1, which could hold out the ends of the record, and whole named series."""

    def __repr__(self) -> str:
        return f"SeriesSpec(window={self.window}, names={self.names})"

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def shape(self) -> Shape:
        dynamic = self.covariates_from + width(self.covariates) + LIFE_WIDTH * bool(self.life)
        static = width(self.static_conditions) + len(self.told)
        widths = self.encoded_width + len(self.volatility), static, dynamic
        return Shape(self.window, *widths, self.overlap)

    @property
    def encoded_width(self) -> int:
        """The features of the columns, and after them one for each that is held."""
        return width(self.columns) + len(self.rules_of(Hold))

    @property
    def static_conditions(self) -> list[Column]:
        return self.static + self.summaries

    @property
    def told(self) -> list[tuple[int, int]]:
        """The features' dynamics, which follow the static conditions into the network."""
        features = self.profiles.features if isinstance(self.profiles, Profiles) else []
        return [(feature, i) for feature in features for i in range(DYNAMICS)]

    @property
    def conditional(self) -> bool:
        """Whether `generate` must be given conditions."""
        return len(self.stated + self.summaries) > len(self.attributes) or bool(self.covariates)

    @property
    def starts(self) -> list[str]:
        """The static conditions that say how a series starts: its counters' readings, and when."""
        return [*filter(None, [*(rule.start for rule in self.rules_of(Counter)), self.entry])]

    @property
    def stated(self) -> list[Column]:
        """The other static conditions, which the user's tables hold."""
        return [column for column in self.static if column.name not in self.starts]

    @property
    def is_sparse(self) -> bool:
        """Whether its readings are drawn one by one, as events are."""
        return bool(self.census and self.census.readings)

    @property
    def numeric_static(self) -> np.ndarray:
        return np.flatnonzero(features_of_kind(self.static, (Continuous, Angle)))

    @property
    def summarised(self) -> list[int]:
        """The columns that statistics apply to."""
        return [place for place, c in enumerate(self.columns) if c.is_numeric and not c.stamps]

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

    @property
    def marks(self) -> list[Any]:
        """The per-step conditions between the calendar and the covariates."""
        cycles = [("cycle", i) for i in range(2 * len(self.steady_cycles))]
        return [*self.knots, *["holiday"] * bool(self.holidays), *cycles]

    @property
    def covariates_from(self) -> int:
        """Where the covariates begin among the per-step conditions."""
        return self.season.stop + len(self.marks)

    def timeline(self, steps: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """Per-step conditions: calendar, marks and encoded covariates, and then what only the
        linear mean sees: the further harmonics and, last, the elapsed time."""
        distinct, places = distinct_steps(steps)
        ticks = self.ticks(distinct)[places]
        if not covariates.shape[-1]:
            return ticks
        calendar, rest = np.split(ticks, [self.covariates_from], -1)
        return np.concatenate([calendar, covariates, rest], -1)

    def ticks(self, steps: np.ndarray) -> np.ndarray:
        """(step, width): the timeline without the covariates."""
        ticks = calendar_features(self.axis, self.calendar, steps, self.extra_harmonics)
        calendar, rest = np.split(ticks, [self.season.stop], -1)
        knots = [2 * (steps % period == phase) - 2 / period for period, phase in self.knots]
        holidays = [2 * np.isin(days_of(self.axis, steps), self.holidays)] if self.holidays else []
        cycles = waves(self.steady_cycles, steps)
        return np.column_stack([calendar, *knots, *holidays, cycles, rest]).astype(np.float32)

    @property
    def has_times(self) -> bool:
        return bool(self.layout.time or self.axis.dated)

    def features_of(self, kind: type) -> np.ndarray:
        """(feature,): whether it is like those that this kind of codec makes."""
        changes = np.full(len(self.rules_of(Hold)), kind is QuantileTransform)
        sizes = np.full(len(self.volatility), kind is Continuous)
        return np.r_[features_of_kind(self.columns, kind), changes, sizes]

    @property
    def pooling(self) -> np.ndarray:
        """(feature, feature): the matrix that averages over each group."""
        pooling = np.zeros(2 * [self.shape.features], np.float32)
        for group in self.groups:
            pooling[np.ix_(group, group)] = 1 / len(group)
        return pooling

    def rules_of(self, kind: type[_Kind]) -> list[_Kind]:
        return [rule for rule in self.rules if isinstance(rule, kind)]

    @property
    def running(self) -> list[int]:
        """The columns that go on from their value in the row before."""
        rules = (rule for rule in self.rules if isinstance(rule, Counter | Balance | Hold))
        return [self.names.index(rule.column) for rule in rules]

    def track(self, name: str, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Steps and levels (row, knot) of the real series that each row's path follows."""
        assert self.anchors is not None
        aligned = self.roster is not None and len(self.roster.ids) == len(self.anchors.static)
        return self.anchors.followed(
            name, self.static, rows if aligned else rows._replace(named=None)
        )

    def to_dict(self) -> dict[str, Any]:
        return as_plain({field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "SeriesSpec":
        return cls(**from_plain(stored))
