"""Maps between a column's values and the features that a model sees.

`encode` takes float64 of any shape, NaN where missing, and appends an axis of `width` features.
"""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from tsgen_lightning.encoding.heaping import gathered


@dataclass(frozen=True)
class Codec:
    kind: ClassVar[str]

    @property
    def width(self) -> int:
        return 1

    @property
    def has_large_mass(self) -> bool:
        """Whether so many rows have one value that the network draws it exactly."""
        return False

    def encode(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def decode(self, features: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def describe(self) -> str:
        return self.kind

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "Codec":
        kinds = {codec.kind: codec for codec in Codec.__subclasses__()}
        return kinds[stored["kind"]](**{k: v for k, v in stored.items() if k != "kind"})


@dataclass(frozen=True)
class Continuous(Codec):
    """Standardised, after a square root (power 0.5) or a logarithm (power 0) if skewed."""

    kind = "continuous"
    center: float
    scale: float
    power: float = 1.0
    heaps: list[list[float]] = field(default_factory=list)
    """From `find_heaps`."""

    @cached_property
    def _heaps(self) -> np.ndarray:
        return np.array(self.heaps)

    def encode(self, values: np.ndarray) -> np.ndarray:
        if self.power == 0:
            values = np.log(np.where(values > 0, values, np.nan))
        elif self.power != 1:
            values = np.maximum(values, 0) ** self.power
        return ((values - self.center) / self.scale)[..., None]

    def decode(self, features: np.ndarray) -> np.ndarray:
        values = features[..., 0] * self.scale + self.center
        if self.power == 0:
            values = np.exp(values)
        elif self.power != 1:
            values = np.abs(values) ** (1 / self.power)
        return gathered(values, self._heaps) if self.heaps else values

    def describe(self) -> str:
        scale = {1: "continuous", 0.5: "skewed (square root)", 0: "skewed (log)"}[self.power]
        return scale + ", heaping" * bool(self.heaps)


@dataclass(frozen=True)
class QuantileTransform(Codec):
    """Normal scores of ranks. A point mass owns a stretch of scores, so it comes back
    exactly; beyond the outermost knots the map goes on with the slopes in `tails`."""

    kind = "point masses"
    knots: list[float]
    scores: list[float]
    masses: list[bool]
    tails: list[float]
    edges: list[float]
    """Between each two knots, the score at which a mass's stretch ends."""

    @property
    def has_large_mass(self) -> bool:
        """The stretch of such a mass ends halfway to the next knot."""
        scores = np.array(self.scores)
        return bool(np.isclose(self.edges, (scores[:-1] + scores[1:]) / 2, 1e-9, 1e-9).any())

    def encode(self, values: np.ndarray) -> np.ndarray:
        scores = np.interp(values, self.knots, self.scores)
        below, above = (slope or np.inf for slope in self.tails)
        scores += np.minimum(values - self.knots[0], 0) / below
        scores += np.maximum(values - self.knots[-1], 0) / above
        return scores[..., None]

    def decode(self, features: np.ndarray) -> np.ndarray:
        scores, knots, masses = np.array(self.scores), np.array(self.knots), np.array(self.masses)
        left = np.where(masses, np.r_[scores[0], self.edges], scores)
        right = np.where(masses, np.r_[self.edges, scores[-1]], scores)
        given = features[..., 0]
        values = np.interp(given, np.c_[left, right].ravel(), knots.repeat(2))
        # A mass at either end reaches as far outwards as it does inwards.
        values += np.minimum(given - (2 * scores[0] - right[0]), 0) * self.tails[0]
        values += np.maximum(given - (2 * scores[-1] - left[-1]), 0) * self.tails[1]
        return values

    def describe(self) -> str:
        return self.kind if any(self.masses) else "flat or spiky"


@dataclass(frozen=True)
class Angle(Codec):
    """Sine and cosine. Angles come back in the turn that begins at `start`."""

    kind = "angle"
    period: float
    start: float = 0.0
    unit: bool = False
    """Whether the features lie in [0, 1], instead of having unit variance."""

    @property
    def width(self) -> int:
        return 2

    def encode(self, values: np.ndarray) -> np.ndarray:
        radians = values * (2 * np.pi / self.period)
        features = np.stack([np.sin(radians), np.cos(radians)], -1)
        return (features + 1) / 2 if self.unit else features * np.sqrt(2)

    def decode(self, features: np.ndarray) -> np.ndarray:
        features = features - 0.5 * self.unit
        angle = np.arctan2(features[..., 0], features[..., 1]) * (self.period / (2 * np.pi))
        return (angle - self.start) % self.period + self.start


@dataclass(frozen=True)
class Category(Codec):
    """One indicator for each label, or a single one for two labels. Values are label numbers."""

    kind = "category"
    labels: list[str]
    unit: bool = False
    """Whether an indicator is 1 when on, instead of 2."""
    drawn: bool = True
    """False if a rule settles the label, so that there is nothing to learn."""
    numbered: bool = False
    """Whether its one feature is the label's number, as for events with too many for indicators."""

    @property
    def has_large_mass(self) -> bool:
        return True

    @property
    def width(self) -> int:
        return 1 if self.numbered else (len(self.labels) - (len(self.labels) <= 2)) * self.drawn

    def encode(self, values: np.ndarray) -> np.ndarray:
        if self.numbered:
            return values[..., None]
        numbers = np.arange(len(self.labels) - self.width, len(self.labels))
        indicators = (values[..., None] == numbers) * (2.0 - self.unit)
        return np.where(np.isnan(values)[..., None], np.nan, indicators)

    def decode(self, features: np.ndarray) -> np.ndarray:
        if self.numbered:
            return features[..., 0]
        if self.width > 2:
            return features.argmax(-1).astype(float)
        return (features > 1 - self.unit / 2).sum(-1).astype(float)

    def describe(self) -> str:
        return f"category ({len(self.labels)} labels)"


@dataclass(frozen=True)
class Fixed(Codec):
    """Nothing to learn: a constant, an empty column, or a duplicate of the column `original`."""

    kind = "fixed"
    value: float | None = None
    original: str | None = None

    @property
    def width(self) -> int:
        return 0

    def encode(self, values: np.ndarray) -> np.ndarray:
        return np.empty((*values.shape, 0))

    def decode(self, features: np.ndarray) -> np.ndarray:
        return np.full(features.shape[:-1], np.nan if self.value is None else self.value)

    def describe(self) -> str:
        if self.original is not None:
            return f"same as {self.original}"
        return "empty" if self.value is None else "constant"
