"""A checked request that is drawn piece by piece, on one device or shared among several."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tsgen_lightning import limits
from tsgen_lightning.batch import Batch
from tsgen_lightning.encoding.paths import find_named, habitual, profiles_of, told, with_profiles
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.rules.formulas import Derivation
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.generation.frames import plain_type
from tsgen_lightning.generation.request import Request, at_least
from tsgen_lightning.io.keys import in_layout
from tsgen_lightning.memory import keep_freed_memory
from tsgen_lightning.networks.autoregression import Autoregression
from tsgen_lightning.seeding import KeyedNoise, seed_of, subkeys
from tsgen_lightning.series.levels import SlowLevels
from tsgen_lightning.series.sharing import Sharing
from tsgen_lightning.series.sketch import Sketcher

Advance = Callable[[int], None]
BLOCK_CELLS = 2**20
"""About how many values are decoded and handed on at once."""
_FARTHEST = 50
"""The network sees no encoded condition beyond this. Only the linear mean goes further."""
_DIVERGED = 1e4
"""Standard deviations, or times the largest known cell. No data is drawn so far out."""


class Drawer(Protocol):
    spec: SeriesSpec
    slow_levels: SlowLevels
    autoregression: Autoregression | None
    can_complete: ClassVar[bool]

    @property
    def device(self) -> Any: ...

    def draw(self, batch: Batch, noise: KeyedNoise) -> Tensor: ...


@dataclass(frozen=True)
class Sampling:
    """The options that `generate` and `fill` have in common."""

    samples: int = 1
    seed: int = 0
    batch_size: int | None = None
    independent: bool = False
    blanks: bool = False
    retraced: bool = False
    """Whether a unit root passes through a few levels of the real series, as a stand-in's does."""

    def __post_init__(self) -> None:
        at_least("samples", self.samples, 1)
        if not isinstance(self.seed, int | np.integer):
            raise InputError(f"seed is {self.seed!r}; it must be a whole number.")
        if self.batch_size is not None:
            at_least("batch_size", self.batch_size, 1)


class Plan:
    """A path is one sample of one segment. Paths are numbered in the order of the output."""

    arranged: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    """A last change to the columns of each frame."""

    def __init__(self, model: Drawer, request: Request, sampling: Sampling) -> None:
        self.model, self.spec, self.request, self.sampling = model, model.spec, request, sampling
        self._check_model()
        samples, seed = sampling.samples, sampling.seed
        self.rows = request.rows * int(samples)
        self.steps = request.segments.size * int(samples)
        """What is reported to `advance` in all."""
        self.cells = self.rows * (len(self.spec.columns) + request.series.shape[1] + 2)
        self.cells *= not self.spec.layout.events  # their rows are not known yet
        limits.check("The output, in cells,", self.cells, limits.OUTPUT_CELLS, "Ask for less.")
        _warn_of_distant_trend(self.spec, request)
        # Keyed by id, so that a series is the same whichever others are drawn with it.
        ids = [""] if request.id_name is None else request.series[request.id_name].astype(str)
        keys = torch.tensor([seed_of(int(seed), str(name)) for name in ids])
        self._series_keys = keys.expand(len(request.static))
        self._keys = subkeys(
            self._series_keys[request.segments.series.tolist()],
            torch.tensor(request.segments.first),
        )
        self.named = find_named(self.spec, request.series, request.static)
        self._profiles = profiles_of(self.spec, self.named, request.segments)

    @cached_property
    def is_chained(self) -> bool:
        return self.model.can_complete and bool(self.model.slow_levels.chained)

    @cached_property
    def sharing(self) -> Sharing | None:
        """None if the series are drawn independently."""
        if self.sampling.independent or not self.model.can_complete:
            return None
        roster, places = self.spec.roster, (self.request.static, None)
        points = [roster.points(self.spec.static, part) if roster else None for part in places]
        sharing = Sharing(self.model.slow_levels.array("loadings"), self.named, *points)
        return sharing if sharing.is_active else None

    @cached_property
    def sketcher(self) -> Sketcher:
        spec, keys = self.spec, (self._series_keys, seed_of(int(self.sampling.seed), "shared", 0))
        return Sketcher(
            self.model.slow_levels, spec.unit_root, spec.window, self.named, *keys, self.sharing
        )

    def sketch(
        self, sample: np.ndarray, segment: np.ndarray, position: int, length: int
    ) -> np.ndarray:
        """(path, length, feature), from a position in the paths' segments."""
        first = self.steps_at(segment, np.array(position), sample)
        return self.sketcher.draw(self.request.segments.series[segment], sample, first, length)

    @property
    def batch_size(self) -> int:
        """Windows in a network call. On a CPU, few enough to stay in its cache."""
        steps = 2**12 * torch.get_num_threads() if self.model.device.type == "cpu" else 2**18
        return self.sampling.batch_size or max(16, 3 * steps // (2 * self.spec.window))

    def frames(
        self, part: int = 0, parts: int = 1, advance: Advance | None = None
    ) -> Iterator[pd.DataFrame]:
        """The table in order, or one of `parts` consecutive shares of it."""
        keep_freed_memory()
        paths = self.sampling.samples * len(self.request.segments)
        first, last = paths * part // parts, paths * (part + 1) // parts
        batches = -(-(last - first) // self._paths_at_once())
        for index in range(batches):
            begin, end = (first + (last - first) * i // batches for i in (index, index + 1))
            sample, segment = np.divmod(np.arange(begin, end), len(self.request.segments))
            if self.request.samples is not None:
                sample = self.request.samples[self.request.segments.series[segment]]
            yield from self._draw_paths(sample, segment, advance or (lambda _: None))

    def times(self) -> dict[str, Iterable[pd.Index]]:
        """By column, times as fine as any that it will hold, so that all can be spelled alike."""
        grains = {
            c.name: c.cells(np.array([0, c.stamps["grain"]]))
            for c in self.spec.columns + self.spec.static
            if c.stamps
        }
        return {self.spec.axis.name: self._own_times(), **{n: [g] for n, g in grains.items()}}

    def _own_times(self) -> Iterable[pd.Index]:
        request, segments = self.request, self.request.segments
        for begin in range(0, segments.size, BLOCK_CELLS):
            places = np.arange(begin, min(begin + BLOCK_CELLS, segments.size))
            if request.source_rows is not None:
                places = places[request.source_rows[places] >= 0]
            yield self.spec.axis.times(pd.unique(segments.locate(places)[1]))

    def table(self, laid_out: bool = True) -> pd.DataFrame:
        remedy = "Stream it to a file with the tsgen command."
        limits.check("The output, in cells,", self.cells, limits.FRAME_CELLS, remedy)
        table = pd.concat(self.frames(), ignore_index=True)
        table = self.laid_out(table) if laid_out else table
        return table.astype({name: plain_type(cells) for name, cells in table.items()})

    def laid_out(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = in_layout(frame, self.spec.layout)
        return frame if self.arranged is None else self.arranged(frame)

    def _check_model(self) -> None:
        self._require_completion("fill or continue a table")

    def _require_completion(self, task: str) -> None:
        if not self.model.can_complete:
            raise InputError(f"{type(self.model).__name__} cannot {task}. Train --model Diffusion.")

    def _paths_at_once(self) -> int:
        return self.batch_size

    def _draw_paths(
        self, sample: np.ndarray, segment: np.ndarray, advance: Advance
    ) -> Iterator[pd.DataFrame]:
        raise NotImplementedError

    def _blocks(self, size: int, least: int = 0) -> Iterator[tuple[np.ndarray, slice]]:
        """Places to decode together, in whole windows, and the part of them to keep. The rest is
        a margin, of at `least` so many rows: a counter or an interpolated value needs others."""
        spec = self.spec
        cells = spec.window * (spec.shape.features + spec.shape.dynamic)
        block = max(1, BLOCK_CELLS // cells) * spec.window
        block = max(block, least)
        back = spec.running or any(rule.looks_back for rule in spec.rules_of(Derivation))
        reach = max([*(period for period, _ in spec.knots), bool(back), least])
        margin = -(-reach // spec.window) * spec.window
        for begin in range(0, size, block):
            before = min(begin, margin)
            places = np.arange(begin - before, min(begin + block + margin, size))
            yield places, slice(before, before + block)

    def _rows(self, sample: np.ndarray, segment: np.ndarray, position: np.ndarray) -> Rows:
        series = self.request.segments.series[segment]
        key = self._series_keys.numpy()[series] + sample
        steps = self.steps_at(segment, position, sample)
        timeline = self.timeline(segment, position, sample)
        rows = Rows(steps, position, series, self.request.static, timeline, key, named=self.named)
        return with_profiles(self.spec, rows, self._profiles)

    def steps_at(
        self, segment: np.ndarray, position: np.ndarray, sample: np.ndarray | int
    ) -> np.ndarray:
        request = self.request
        return (
            request.segments.first[segment]
            + position
            + sample * request.stride % request.beginnings
        )

    def timeline(
        self, segment: np.ndarray, position: np.ndarray, sample: np.ndarray | int = 0
    ) -> np.ndarray:
        """Per-step conditions at positions in segments. Past their ends, covariates stay level."""
        segments = self.request.segments
        places = np.minimum(segments.offsets[segment] + position, segments.offsets[segment + 1] - 1)
        steps = self.steps_at(segment, position, sample)
        return self.spec.timeline(steps, self.request.covariates_at(places))

    def draw(
        self,
        sample: np.ndarray,
        segment: np.ndarray,
        start: np.ndarray,
        known: np.ndarray,
        noise: Callable[[Tensor], Tensor | None],
    ) -> np.ndarray:
        """Complete windows that are NaN where unknown, and begin at `start` in their segments.
        `noise` gives their first noise for their keys, or None for the keys' own."""
        position = start[:, None] + np.arange(self.spec.window)
        timeline = self.timeline(segment[:, None], position, sample[:, None])
        blank = np.isnan(known)
        static = self.request.static[self.request.segments.series[segment]]
        dynamic = timeline[..., : self.spec.shape.dynamic]
        if self.spec.profiles is not None:
            paths = self._rows(sample, segment, 0 * segment)
            static = np.c_[static, told(self.spec, paths.profiles, len(segment))[paths.profile]]
            rows = paths._replace(
                timeline=np.concatenate(timeline), profile=paths.profile.repeat(self.spec.window)
            )
            dynamic = np.concatenate(
                [dynamic, habitual(self.spec, rows).reshape(*position.shape, -1)], -1
            )
        conditions = (part.clip(-_FARTHEST, _FARTHEST) for part in (static, dynamic))
        arrays = (np.where(blank, 0, known), ~blank, *conditions)
        keys = subkeys(self.path_keys(sample, segment), torch.from_numpy(start))
        batch = Batch(*map(torch.from_numpy, arrays), key=keys).to(self.model.device)  # type: ignore[misc]
        if (first := noise(keys)) is not None:
            first = first.to(self.model.device)
        with torch.inference_mode():
            drawn = self.model.draw(batch, KeyedNoise(batch.key, first))
        values = drawn.float().cpu().numpy()
        if not (abs(values) <= _DIVERGED * (1 + abs(arrays[0]).max((1, 2), keepdims=True))).all():
            raise InputError(
                "The sampler diverged. Train for longer, or draw with the sampler of training."
            )
        return np.where(blank, values, known)

    def path_keys(self, sample: np.ndarray, segment: np.ndarray) -> Tensor:
        return subkeys(self._keys[segment], torch.from_numpy(sample))


def _warn_of_distant_trend(spec: SeriesSpec, request: Request) -> None:
    """Warn if the trend is continued for longer than it was observed."""
    if not (spec.trend or spec.trending):
        return
    segments, span = request.segments, spec.last_step - spec.first_step
    early, late = segments.first.min(), (segments.first + segments.lengths).max() - 1
    if late > spec.last_step + span or early < spec.first_step - span:
        steps = [late if late > spec.last_step + span else early, spec.first_step, spec.last_step]
        far, first, last = spec.axis.times(np.array(steps)).astype(str)
        warnings.warn(
            f"{spec.axis.name} reaches {far}, far outside the training range of {first} to {last}. "
            "The trend is an extrapolation.",
            InputWarning,
            stacklevel=2,
        )
