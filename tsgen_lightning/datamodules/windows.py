"""One split's encoded rows, from which windows are cut when they are needed."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tsgen_lightning import limits
from tsgen_lightning.batch import Batch
from tsgen_lightning.datamodules.imputing import impute
from tsgen_lightning.datamodules.real_windows import RealWindows
from tsgen_lightning.encoding.anchors import level_by_lines
from tsgen_lightning.encoding.column import encode, numbers_of, usable_numbers
from tsgen_lightning.encoding.decoding import decode
from tsgen_lightning.encoding.extremes import encode_covariates
from tsgen_lightning.encoding.features import encode_rows
from tsgen_lightning.encoding.paths import (
    calmed,
    dated_levels,
    discrete_features,
    find_named,
    habitual,
    levelless,
    profiles_of,
    restored,
    told,
    with_profiles,
)
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.rules.counters import Counter
from tsgen_lightning.encoding.shifts import own_levels
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.encoding.volatility import in_other_eras
from tsgen_lightning.errors import InputError
from tsgen_lightning.timeaxis.calendar import DAY_SECONDS, distinct_steps
from tsgen_lightning.timeaxis.panel import Panel
from tsgen_lightning.timeaxis.segments import Segments

_BLOCK_CELLS = 4_000_000
_PADDED_ROWS, _SHORTEST_WINDOW = 0.25, 8


class Windows(RealWindows):
    def __init__(self, spec: SeriesSpec, roles: Roles, rows: np.ndarray) -> None:
        super().__init__(spec, roles, rows)
        panel = roles.panel
        given = usable_numbers(
            spec.covariates, panel.frame[roles.covariates].take(rows), panel.source
        )
        given = encode_covariates(spec.covariates, given, panel.series[rows], spec.window)
        covariates = self.segments.interpolate(self.segments.spread(given, self._places))
        static = encode(spec.static, numbers_of(spec.static, roles.static, panel.source))
        static = np.nan_to_num(static)

        lengths = self.segments.lengths
        steps = np.repeat(self.segments.first - self.segments.offsets[:-1], lengths)
        steps += np.arange(self.segments.size)
        if spec.life is not None:
            lives = roles.lives[self.segments.series].repeat(lengths, 0)
            covariates = np.c_[covariates, spec.life.conditions(steps, lives)]
        self.named = find_named(spec, panel.keys, static)
        self._profiles = profiles_of(spec, self.named, self.segments)
        own = profiles_of(spec, self.named, self.segments, self.numbers, covariates, static)
        features, habits = self._encode(
            static, own, self.segments.series.repeat(lengths), steps, covariates
        )
        values = calmed(spec, features, self.segments)
        observed = ~np.isnan(values)
        impute(self.segments, values, discrete_features(spec), spec.window)
        distinct, ticks = distinct_steps(steps)
        self.starts = self._starts(observed)
        arrays = {
            "values": values,
            "observed": observed,
            "covariates": covariates,
            "static": static,
            "habits": habits,
            "told": told(spec, own, len(static)),
            "calendar": spec.ticks(distinct)[:, : spec.shape.dynamic - covariates.shape[1]],
            "ticks": ticks.astype(np.int32),
            "starts": self.starts,
            "offsets": self.segments.offsets,
            "series": self.segments.series.astype(np.int64),
        }
        if spec.volatility:
            arrays["strayed"] = self._strayed(features, values)
        self.tensors = {
            name: torch.from_numpy(np.ascontiguousarray(a)) for name, a in arrays.items()
        }

    def __len__(self) -> int:
        return len(self.starts)

    def to(self, device: torch.device) -> "Windows":
        self.tensors = {name: tensor.to(device) for name, tensor in self.tensors.items()}
        return self

    def spaced(self, limit: int) -> np.ndarray:
        """The numbers of at most `limit` windows from all over the split."""
        if len(self) <= limit:
            return np.arange(len(self))
        # Even spacing could meet the same hour of every day.
        jitter = np.random.default_rng(0).random(limit)
        edges = np.arange(limit + 1) * len(self) // limit
        return edges[:-1] + (jitter * np.diff(edges)).astype(np.int64)

    def batch(self, chosen: Tensor, key: Tensor | None = None) -> Batch:
        """The windows with these numbers."""
        data, window = self.tensors, self.spec.window
        chosen = chosen.to(data["starts"].device)
        starts = data["starts"][chosen]
        rows = (starts[:, None] + torch.arange(window, device=starts.device)).flatten()

        def cut(table: Tensor, places: Tensor = rows) -> Tensor:
            return table.index_select(0, places).view(len(starts), window, table.shape[1])

        calendar = cut(data["calendar"], data["ticks"][rows])
        return Batch(
            values=self._at_level(cut(data["values"]), starts),
            observed=cut(data["observed"]),
            static=self._static(chosen),
            dynamic=torch.cat([calendar, cut(data["covariates"]), cut(data["habits"])], -1),
            key=chosen if key is None else key,
        )

    def typical(self) -> Tensor:
        """Windows from all over the split. Imputed cells are only
        a guess, so each group of features takes windows in which it is whole, if it has enough."""
        data, window = self.tensors, self.spec.window
        cells = window * self.spec.shape.features
        starts = data["starts"][self.spaced(max(2**23 // cells, 2 * window))]
        whole = data["observed"].unfold(0, window, 1)[starts].all(2)
        values = self._at_level(data["values"].unfold(0, window, 1).mT[starts], starts)
        for group in self.spec.groups:
            own = whole[:, group].all(1).nonzero()[:, 0]
            if min(10 * window, len(starts) / 2) < len(own) < len(starts):
                own = own[torch.arange(len(starts), device=own.device) * len(own) // len(starts)]
                values[..., group] = values[..., group][own]
        return values.cpu()

    def decode(self, chosen: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """(window, draw, time, feature), drawn for the chosen windows, in the user's units."""
        shape = (*draws.shape[:-1], len(self.spec.columns))
        if not len(chosen):
            return np.empty(shape)
        return self._decode(chosen.repeat(draws.shape[1]), draws)[0].reshape(shape)

    def as_written(self, chosen: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        """One draw of each chosen window, decoded and encoded again."""
        numbers, rows = self._decode(chosen, drawn)
        features = encode_rows(self.spec, numbers, rows)
        features[:, self.spec.shifted] -= dated_levels(self.spec, rows)
        # A price's size cannot be told from one window.
        features[:, [f for part in self.spec.volatility for f in part.group]] = np.nan
        features = np.pad(
            features, [(0, 0), (0, len(self.spec.volatility))], constant_values=np.nan
        )
        return np.where(np.isnan(features := features.reshape(drawn.shape)), drawn, features)

    def _segment(self, starts: Tensor) -> Tensor:
        return torch.searchsorted(self.tensors["offsets"], starts, right=True) - 1

    def _strayed(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """What moves a window of a price's even walk to the price's level, or to a random one."""
        spec = self.spec
        levels = np.pad(features, [(0, 0), (0, len(spec.volatility))], constant_values=np.nan)
        random = np.random.default_rng(0).standard_normal((len(values), len(levelless(spec))))
        levels[:, levelless(spec)] = random
        if levelless(spec) and not spec.covariates:
            sizes = slice(features.shape[1], None)
            levels[:, sizes] = in_other_eras(values[:, sizes], self.segments)
        return self.segments.interpolate(levels - values) @ spec.pooling

    def _at_level(self, values: Tensor, starts: Tensor) -> Tensor:
        return values + self.tensors["strayed"][starts, None] if self.spec.volatility else values

    def _decode(self, chosen: np.ndarray, drawn: np.ndarray) -> tuple[np.ndarray, Rows]:
        spec, places = self.spec, self._rows(chosen).ravel()
        steps = self.segments.locate(places)[1]
        path, position = np.divmod(np.arange(len(places)), spec.window)
        timeline = spec.timeline(steps, self.tensors["covariates"][places].cpu().numpy())
        static = self._static(torch.from_numpy(chosen)).cpu().numpy()
        turn = pd.Series(chosen).groupby(chosen).cumcount().to_numpy()
        rows = Rows(steps, position, path, static, timeline, (chosen + len(self) * turn)[path])
        series = self.segments.series[self.segments.locate(self.starts[chosen])[0]]
        rows = rows._replace(named=self.named[series])
        if self._profiles is not None:
            rows = with_profiles(spec, rows, self._profiles[series])
        each = Segments.of_lengths(chosen, chosen, np.full(len(chosen), spec.window))
        features = restored(spec, drawn.reshape(len(places), -1), each)
        if hidden := np.flatnonzero(spec.unit_root).tolist() if spec.drifts else levelless(spec):
            dated = [level_by_lines(*spec.track(f"level {f}", rows), steps) for f in hidden]
            moves = (np.stack(dated, 1) - features[:, hidden])[:: spec.window]
            features[:, hidden] += (moves @ spec.pooling[np.ix_(hidden, hidden)])[path]
        features[:, spec.shifted] += dated_levels(spec, rows)
        # A window may lie anywhere in a life, so a counter's start does not say where it begins.
        started = np.isin(spec.names, [r.column for r in spec.rules_of(Counter) if r.start])
        given = None
        if started.any():
            given = np.where((position == 0)[:, None] & started, self.numbers[places], np.nan)
        return decode(spec, features, rows, given, self.summaries(chosen)), rows

    def _static(self, chosen: Tensor) -> Tensor:
        data = self.tensors
        series = data["series"][self._segment(data["starts"][chosen])]
        static = data["static"][series]
        if not self.spec.summaries:
            return torch.cat([static, data["told"][series]], 1)
        summaries = encode(self.spec.summaries, self.summaries(chosen.cpu().numpy()))
        return torch.cat([static, torch.from_numpy(summaries).to(static).nan_to_num()], 1)

    def _encode(
        self,
        static: np.ndarray,
        own: np.ndarray | None,
        series: np.ndarray,
        steps: np.ndarray,
        covariates: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        shape = self.spec.shape
        values = np.empty((len(steps), self.spec.encoded_width), np.float32)
        block, habits = _BLOCK_CELLS // (shape.features + shape.dynamic + 1), []
        for begin in range(0, len(steps), block):
            part = slice(begin, begin + block)
            timeline = self.spec.timeline(steps[part], covariates[part])
            # A gap in the steps, or another series, begins another path.
            begins = (np.diff(steps[part], prepend=0) != 1) | (
                np.diff(series[part], prepend=-1) != 0
            )
            rows = Rows(steps[part], ~begins, series[part], static, timeline, series[part])
            rows = with_profiles(self.spec, rows._replace(named=self.named), own)
            values[part] = encode_rows(self.spec, self.numbers[part], rows)
            habits.append(habitual(self.spec, rows))
        for feature in self.spec.shifted:
            values[:, feature] -= own_levels(values[:, feature], series)
        return values, np.concatenate(habits)


def choose_window(panel: Panel, wanted: int | None, stored: int | None = None) -> int:
    """By default a model's `stored` one, or two days of hours or two years of months, so that half
    of it holds a cycle. Short series shorten it, since much padding biases the network."""
    lengths = Segments.covering(panel.series, panel.steps, np.inf)[0].lengths
    longest = int(lengths.max())
    common = int(np.quantile(lengths, _PADDED_ROWS, weights=lengths, method="inverted_cdf"))
    usual = 48 if (panel.axis.seconds or DAY_SECONDS) < DAY_SECONDS else 24
    usual = stored or min(usual, max(common, _SHORTEST_WINDOW))
    window = wanted or min(panel.window or min(usual, longest), limits.WINDOW)
    if longest < max(window, 2):
        raise InputError(
            f"{panel.source}: no series is as long as the window of {max(window, 2)} steps; "
            f"the longest has {longest}. Shorten it with --data.window."
        )
    return window
