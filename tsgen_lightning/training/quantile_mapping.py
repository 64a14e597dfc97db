"""Quantile mapping: give windows the spread and the tails of the data.

A small network draws too few extremes, and ties its columns together too loosely. So after
training, windows are drawn for the conditions of real ones, and a few maps are fitted that carry
their distribution onto the real one.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor, nn

from tsgen_lightning.batch import Batch
from tsgen_lightning.datamodules.windows import Windows
from tsgen_lightning.diffusion.conditioning import cosines
from tsgen_lightning.diffusion.eigenbasis import Eigenbasis
from tsgen_lightning.encoding.codecs import Category, Continuous, QuantileTransform
from tsgen_lightning.encoding.column import slices
from tsgen_lightning.encoding.paths import discrete_features
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.training.transport import (
    FEWEST_MAPPED,
    KNOTS,
    linear_map,
    look_up,
    quantile_map,
    smooth_map,
)

_COARSE, _FINE = ndtr(np.linspace(-3, 3, 13)), ndtr(np.linspace(-3.5, 3.5, 281))
_CELLS, _MOST = 2**24, 2**14
_SHAPES = 16
_FEWEST_WINDOWS = 10
"""That do not overlap."""


def _swings(windows: Tensor) -> Tensor:
    return windows - windows.mean(1, keepdim=True)


def _jitter(windows: Tensor) -> Tensor:
    """What an average with the two neighbours takes away."""
    return nn.functional.pad(windows.diff(2, 1) / -4, (0, 0, 1, 1))


_BANDS = (_swings, _jitter)


class QuantileMapping(nn.Module):
    """Maps for the size of each band of a window, for its slow shapes, for its values and for the
    mean at each step, in that order. Beside known cells, an intermittent feature has another map
    for its values. Each holds what to add, so that zeros change nothing."""

    to_sizes: Tensor
    to_shapes: Tensor
    to_values: Tensor
    to_steps: Tensor
    to_completions: Tensor
    intermittent: Tensor
    pooling: Tensor
    shapes: Tensor
    """(shape, time): the level, the slope, and the next slowest cosines."""

    def __init__(self, spec: SeriesSpec) -> None:
        super().__init__()
        features = spec.shape.features
        shapes = cosines(spec.window).T[: min(max(1, spec.window // 4), _SHAPES)].float()
        self.register_buffer("to_sizes", torch.zeros(len(_BANDS), features, KNOTS))
        self.register_buffer("to_shapes", torch.zeros(len(shapes), 1 + features, features))
        self.register_buffer("to_values", torch.zeros(features, KNOTS))
        self.register_buffer("to_steps", torch.zeros(spec.window, features))
        self.register_buffer("to_completions", torch.zeros(features, KNOTS))
        self.register_buffer("pooling", torch.from_numpy(spec.pooling), persistent=False)
        self.register_buffer("shapes", shapes, persistent=False)
        flags = np.zeros(features, bool)
        for part in discrete_features(spec):
            flags[part] = spec.features_of(QuantileTransform)[part]
        self.register_buffer("intermittent", torch.from_numpy(flags), persistent=False)

    def forward(self, windows: Tensor, spared: Tensor | None = None) -> Tensor:
        """The values of features that are `spared` (window, 1, feature) are not mapped."""
        windows = self._resized(windows)
        amounts = (self.shapes @ windows).transpose(0, 1)
        added = self.to_shapes[:, :1].baddbmm(amounts, self.to_shapes[:, 1:])
        windows = windows + self.shapes.T @ added.transpose(0, 1)
        moves = look_up(self.to_values, self._places(windows))
        return windows + (moves if spared is None else moves * ~spared) + self.to_steps

    def applied(self, windows: Tensor, space: Eigenbasis, known: Tensor) -> Tensor:
        """To windows drawn in a `space` with these `known` cells. Beside them the network draws
        still fewer extremes, on which the total of an intermittent feature depends."""
        if not space.any_known:
            return space.mapped(windows, self)
        beside = known.any(1, keepdim=True) & self.intermittent
        windows = space.mapped(windows, partial(self, spared=beside))
        return windows + look_up(self.to_completions, windows) * (beside & ~known)

    def _resized(self, windows: Tensor, bands: int = len(_BANDS)) -> Tensor:
        for band, table in zip(_BANDS[:bands], self.to_sizes, strict=False):
            part = band(windows)
            windows = windows.addcmul(look_up(table, _size(part)).expm1(), part)
        return windows

    def _places(self, windows: Tensor) -> Tensor:
        """A map would pull apart features that move as one, so those are moved by their level."""
        return windows.where(self._alone, windows.mean(1, keepdim=True) @ self.pooling)

    @property
    def _alone(self) -> Tensor:
        return self.pooling.diagonal() == 1

    def fit(self, draw: Callable[[Batch], Tensor], windows: Windows, most: int = _MOST) -> None:
        """`draw` gives at `most` so many fresh windows for a batch's conditions, and may apply this
        module."""
        spec, device = windows.spec, self.pooling.device
        for table in (self.to_sizes, self.to_shapes, self.to_values, self.to_steps):
            table.zero_()
        if spec.rows < _FEWEST_WINDOWS * spec.window:
            return
        chosen, real = _examples(windows, device, most)
        drawn = _in_parts(draw, real)

        def written() -> Tensor:
            """The draws as a user gets them, since rounding and interpolation change them too."""
            return torch.from_numpy(windows.as_written(chosen, self(drawn).cpu().numpy()))

        if spec.window >= 5:
            self._fit_sizes(drawn, real, resizable(real.values) & self._alone, written)
        smooth, ranked, category = (
            torch.from_numpy(spec.features_of(kind)).to(device)
            for kind in (Continuous, QuantileTransform, Category)
        )
        pinned = smooth & self._alone & _clustered(real.values)
        # Where a sensor that some series lack is observed is no fair sample of what is drawn.
        pinned |= real.observed.sum((0, 1)) < 0.9 * real.observed.any(2).sum()
        self._fit_shapes(self._resized(drawn), real, self._alone & ~pinned & ~category)
        # The slope of a map of a price's level would stretch its steps.
        mapped = (smooth | ranked) & ~pinned
        mapped[[part.group[0] for part in spec.volatility if len(part.group) == 1]] = False
        self._fit_values(self(drawn), _recorded(real, spec), mapped, smooth & self._alone)
        if spec.rows >= FEWEST_MAPPED * spec.window:  # or one outlier would roughen every window
            gaps = (real.values - written().to(device)).where(real.observed, torch.nan).nanmean(0)
            self.to_steps.copy_(gaps.nan_to_num() * (smooth & self._alone & ~pinned))
        slopes = torch.zeros_like(self.to_steps[0])
        mapped_draws = self(drawn).cpu().numpy()
        for place, price in enumerate(spec.volatility, spec.encoded_width):
            slopes[price.group] = price.missing_slope(mapped_draws, place)
        from_middle = torch.arange(spec.window) - (spec.window - 1) / 2
        self.to_steps += from_middle.to(slopes)[:, None] * slopes

    def fit_completions(
        self, draw: Callable[[Batch], Tensor], windows: Windows, known: Tensor, most: int = _MOST
    ) -> None:
        """After `fit`. `draw` completes a batch, in which cells (time, feature) are `known`."""
        self.to_completions.zero_()
        if not self.intermittent.any() or windows.spec.rows < _FEWEST_WINDOWS * windows.spec.window:
            return
        _, real = _examples(windows, self.pooling.device, most)
        known = known.to(real.observed).expand_as(real.observed)
        drawn = _in_parts(draw, real._replace(observed=known))
        wanted = real.values.where(_recorded(real, windows.spec).observed & ~known, torch.nan)
        for feature in self.intermittent.nonzero()[:, 0].tolist():
            own = drawn[..., feature]
            self.to_completions[feature] = quantile_map(own, own, wanted[..., feature], _FINE)

    def _fit_sizes(
        self, drawn: Tensor, real: Batch, free: Tensor, written: Callable[[], Tensor]
    ) -> None:
        values = real.values.where(real.observed, torch.nan).cpu()
        for number, band in 2 * [*enumerate(_BANDS)]:
            raw = _size(band(self._resized(drawn, number)))
            seen = _size(band(written()))
            wanted = _size(band(values))
            # Rounding can leave no variation at all, which no factor would explain.
            floor = wanted.nanmedian(0).values - 1.5
            seen, wanted = (torch.logaddexp(2 * size, 2 * floor) / 2 for size in (seen, wanted))
            for feature in free.nonzero()[:, 0].tolist():
                at = (..., feature)
                table = quantile_map(raw[at], seen[at], wanted[at], _COARSE[1:-1])
                self.to_sizes[number, feature].add_(table.to(raw)).clamp_(-1.5, 1)

    def _fit_shapes(self, drawn: Tensor, real: Batch, free: Tensor) -> None:
        features = free.nonzero()[:, 0]
        if len(features):
            rows = nn.functional.pad(features + 1, (1, 0))
            amounts = ((self.shapes @ x[..., features]).unbind(1) for x in (drawn, real.values))
            for table, ours, theirs in zip(self.to_shapes, *amounts, strict=True):
                table[rows[:, None], features] = linear_map(ours, theirs).to(drawn)

    def _fit_values(self, drawn: Tensor, real: Batch, mapped: Tensor, gently: Tensor) -> None:
        ours, theirs = (
            self._places(drawn),
            self._places(real.values).where(real.observed, torch.nan),
        )
        for feature in mapped.nonzero()[:, 0].tolist():
            own, wanted = ours[..., feature], theirs[..., feature]
            if gently[feature]:
                # The slope of this map changes the steps, so it has few knots and no corners.
                self.to_values[feature] = smooth_map(own, wanted, _COARSE)
            else:
                self.to_values[feature] = quantile_map(own, own, wanted, _FINE)


def _examples(windows: Windows, device: torch.device, most: int) -> tuple[np.ndarray, Batch]:
    """The numbers of real windows, each as often as the others, and those windows."""
    cells = windows.spec.window * windows.spec.shape.features
    count = int(np.clip(_CELLS // cells, 512, min(most, _MOST)))
    chosen = windows.spaced(count)
    chosen = np.random.default_rng(0).permutation(chosen.repeat(count // len(chosen)))
    return chosen, windows.batch(torch.from_numpy(chosen), torch.arange(len(chosen))).to(device)


def _in_parts(draw: Callable[[Batch], Tensor], batch: Batch) -> Tensor:
    parts = zip(*(part.split(256) for part in batch), strict=True)
    return torch.cat([draw(Batch(*part)) for part in parts])


def _recorded(real: Batch, spec: SeriesSpec) -> Batch:
    """Without the cells that were interpolated, since what is drawn for those is thrown away."""
    observed, marks = real.observed.clone(), real.dynamic[..., spec.season.stop :]
    for column, part in zip(spec.columns, slices(spec.columns), strict=True):
        if column.knots:
            observed[..., part] &= marks[..., spec.knots.index(tuple(column.knots)), None] > 0
    return real._replace(observed=observed)


def resizable(values: Tensor) -> Tensor:
    """(feature,): false where widening would smear a large point mass or a category."""
    values = values.flatten(0, -2)
    return (values == values.cpu().mode(0).values.to(values)).float().mean(0) < 0.25


def _clustered(values: Tensor) -> Tensor:
    """(feature,): whether deep valleys part its values, as they do the pressures at a few
    altitudes. A map would move whole clusters, instead of changing their shares."""
    ordered = values.flatten(0, -2).cpu().sort(0).values
    widths = ordered[:: max(1, len(ordered) // 32)].diff(dim=0)
    before, after = widths.cummin(0).values, widths.flip(0).cummin(0).values.flip(0)
    return (widths > 12 * before.maximum(after)).any(0).to(values.device)


def _size(band: Tensor) -> Tensor:
    """(window, 1, feature): the logarithm of its root mean square."""
    return (band.square().mean(1, keepdim=True) + 1e-7).log() / 2
