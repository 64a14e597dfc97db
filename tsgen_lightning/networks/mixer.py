"""The default denoiser: a small mixer over patches of steps."""

from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgen_lightning.batch import FEW_FEATURES, Shape
from tsgen_lightning.errors import InputError
from tsgen_lightning.networks.denoiser import Channels, Network, sinusoids, toeplitz
from tsgen_lightning.networks.dense import Dense
from tsgen_lightning.networks.filters import GATES, Filters

_GROUPS, _MANY_FEATURES = 8, 12


class Mixer(Network):
    """Blocks that mix tokens over time and then pass each through an MLP. Noise level and static
    conditions enter by scale and shift, per-step conditions with each token.

    Args:
        width: Channels of a token, a multiple of 8. Default: by the values that it holds.
        depth: The number of blocks. Default: 2 with filters or for a window of up to 144 values,
            otherwise 3.
        patch: Steps in a token. Default: by window and columns.
        outline: Width of an MLP on the level and slope of every column, or 0 for none.
            Default: 128, from 12 columns on.
        ends: Whether noise level and static conditions also scale what the first and the last
            layer read. Default: true.
        filters: Whether the last layer also filters each column over time. Default: from 12
            columns on, if a token holds one step.
    """

    tolerates_bfloat16 = replayable = True

    def __init__(
        self,
        width: int | None = None,
        depth: int | None = None,
        patch: int | None = None,
        outline: int | None = None,
        ends: bool | None = None,
        filters: bool | None = None,
    ) -> None:
        super().__init__()
        if any(size is not None and size < 1 for size in (width, depth, patch)) or (width or 0) % 8:
            raise InputError("Mixer needs a positive depth and patch, and a width divisible by 8.")
        if (outline or 0) < 0:
            raise InputError(f"Mixer's outline is {outline}; it cannot be negative.")
        self.width, self.depth, self.patch, self.outline = width, depth, patch, outline
        self.ends, self.filters = ends, filters

    def build(self, shape: Shape, inputs: int) -> None:
        self.shape = shape
        fits = max(1, 20 // shape.features * (shape.features <= FEW_FEATURES), shape.time // 128)
        self.steps = steps = self.patch or min(max(1, shape.time // 12), fits)
        tokens, cells = -(-shape.time // steps), steps * shape.features
        small = shape.time * shape.features <= 144
        usual = 64 if small else min(64 + 16 * int(cells / 12 + 0.25), 512)
        width = self.width or _GROUPS * round(usual * self.growth / _GROUPS)
        wide = shape.features >= _MANY_FEATURES
        self.filters = wide and steps == 1 if self.filters is None else self.filters
        depth = self.depth or (2 if small or self.filters else 3)
        # Kept, so that a checkpoint states its sizes whatever the defaults become.
        self.width, self.depth, self.patch = width, depth, steps
        self.outline = 128 * wide if self.outline is None else self.outline
        self.ends = self.ends is not False
        self.embed = Dense(steps * inputs, width)
        self.embed_dynamic = Dense(steps * shape.dynamic, width) if shape.dynamic else None
        self.position = nn.Parameter(0.02 * torch.randn(tokens, width))
        self.embed_level = nn.Sequential(Dense(32, width), nn.SiLU(), Dense(width, width))
        self.embed_static = (
            nn.Sequential(Dense(shape.static, width), nn.SiLU(), Dense(width, width))
            if shape.static
            else None
        )
        self.modulate = Dense(width, 2 * depth * width)
        self.blocks = nn.ModuleList(_Block(tokens, width) for _ in range(depth))
        self.gates = GATES if self.filters else 3
        self.head = Dense(width, self.gates * cells)
        self.overview = _Outline(shape, width, self.outline) if self.outline else None
        zeroed = [self.modulate, self.head]
        if self.filters:
            self.filtering = Filters(shape, width)
            zeroed.append(self.filtering.by_size)
        if self.ends:
            self.scale_inputs = Dense(width, steps * inputs)
            self.modulate_head = Dense(width, 2 * width)
            zeroed += [self.scale_inputs, self.modulate_head]
        for layer in zeroed:
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def hidden_matrices(self) -> list[Tensor]:
        parts = [self.embed, self.blocks]
        if self.overview is not None:
            parts += [self.overview.embed, self.overview.layers]
        return [w for part in parts for w in part.parameters() if w.ndim == 2]

    def labelled_axes(self, channels: Channels) -> dict[str, tuple[int, list[Any]]]:
        def times(count: int, labels: list[Any]) -> list[Any]:
            return list(product(range(count), labels))

        features = channels.features
        outline = [*times(2, features), *range(2 * (self.width or 0))]
        return {
            "embed.weight": (1, times(self.steps, channels.inputs)),
            **dict.fromkeys(
                ("scale_inputs.weight", "scale_inputs.bias"),
                (0, times(self.steps, channels.inputs)),
            ),
            "embed_dynamic.weight": (1, times(self.steps, channels.dynamic)),
            "embed_static.0.weight": (1, channels.static),
            "overview.embed.weight": (1, outline),
            **dict.fromkeys(self.outputs, (0, times(self.steps, times(self.gates, features)))),
            "filtering.by_lag": (1, features),
            **dict.fromkeys(
                ("filtering.by_size.weight", "filtering.by_size.bias"), (0, times(4, features))
            ),
            **dict.fromkeys(
                ("overview.to_levels.weight", "overview.to_levels.bias"), (0, features)
            ),
        }

    @torch.no_grad()
    def adopt(self, other: Any, own: Channels, theirs: Channels) -> None:
        super().adopt(other, own, theirs)
        last: Any = self.embed_level[-1] if self.embed_static is None else self.embed_static[-1]
        if self.embed_static is None and other.embed_static is not None:
            last.bias += other.embed_static(torch.zeros(len(theirs.static)))  # an average series
        elif self.embed_static is not None and other.embed_static is None:
            last.weight.zero_()
            last.bias.zero_()

    def prepare(self, static: Tensor, dynamic: Tensor) -> tuple[Tensor, Tensor | float]:
        tokens: Tensor = self.position
        if self.embed_dynamic is not None:
            embedded = self.embed_dynamic(self._patches(dynamic))
            tokens = embedded + tokens.to(embedded.dtype)
        return tokens, 0.0 if self.embed_static is None else self.embed_static(static)

    def forward(
        self, inputs: Tensor, noise_level: Tensor, prepared: tuple[Tensor, Tensor | float]
    ) -> Tensor:
        setting = self.embed_level(sinusoids(noise_level, 32, 50)) + prepared[1]
        features, levels = self.shape.features, None
        if self.overview is not None:
            setting, levels = self.overview(inputs[..., -features:], setting, prepared[0])
        setting, patches = functional.silu(setting)[:, None], self._patches(inputs)
        tokens = self.embed(patches * (1 + self.scale_inputs(setting)) if self.ends else patches)
        tokens = tokens + prepared[0].to(tokens.dtype)
        modulation = self.modulate(setting).split(tokens.shape[2], -1)
        for index, block in enumerate(self.blocks):
            tokens = block(tokens, *modulation[2 * index : 2 * index + 2])
        if self.ends:
            scale, shift = self.modulate_head(setting).chunk(2, -1)
            tokens = shift.addcmul(tokens, 1 + scale)
        state = inputs[..., :features]
        if self.filters:
            output = self.filtering(state, tokens, setting, self.head)
        else:
            output = self._gated(state.contiguous(), tokens)
        if levels is not None:
            output[:, 0] += levels  # the first cell's innovation is the level
        return output

    def _gated(self, state: Tensor, tokens: Tensor) -> Tensor:
        """Gates on each cell's own state make calm stretches and heavy tails cheap to learn."""
        gates = self.head(tokens).view(len(state), -1, 3 * state.shape[2])[:, : self.shape.time]
        shift, gate, inner_gate = gates.to(state.dtype).chunk(3, -1)
        return shift.addcmul(gate, state).addcmul(inner_gate, state.tanh())

    def _patches(self, steps: Tensor) -> Tensor:
        if missing := -steps.shape[1] % self.steps:
            steps = functional.pad(steps, (0, 0, 0, missing))
        return steps.reshape(len(steps), -1, self.steps * steps.shape[2])


class _Outline(nn.Module):
    """How the levels of many columns go together is the same for every token. Worked out once
    per window, it can have several times their width."""

    cosines: Tensor

    def __init__(self, shape: Shape, outer: int, width: int) -> None:
        super().__init__()
        slope = 2**0.5 * torch.cos(torch.pi / shape.time * (torch.arange(shape.time) + 0.5))
        cosines = torch.stack([torch.ones(shape.time), slope]) / shape.time
        self.register_buffer("cosines", cosines, persistent=False)
        self.embed = Dense(2 * shape.features + 2 * outer, width)
        self.modulate = Dense(outer, width)
        self.layers = nn.ModuleList(
            nn.Sequential(Dense(width, width), nn.SiLU(), Dense(width, width)) for _ in range(3)
        )
        self.to_setting, self.to_levels = Dense(width, outer), Dense(width, shape.features)
        nn.init.zeros_(self.to_levels.weight)
        nn.init.zeros_(self.to_levels.bias)

    def forward(self, estimate: Tensor, setting: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
        """The setting for the blocks, and what to add to each feature's level."""
        parts = ((self.cosines @ estimate).flatten(1), setting, given.mean(-2))
        state = self.embed(torch.cat([part.expand(len(estimate), -1) for part in parts], -1))
        scale = 1 + self.modulate(setting)
        for layer in self.layers:
            state = state + layer(functional.layer_norm(state, state.shape[-1:]) * scale)
        normal = functional.layer_norm(state, state.shape[-1:])
        return setting + self.to_setting(normal), self.to_levels(state)


class _Block(nn.Module):
    """Each group of channels is mixed over time by weights that depend on the lag, which every
    position helps to learn, plus a correction for each pair of positions."""

    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        # To begin with, the groups average the past and the future over spans from 1 token to all.
        lags = torch.arange(1 - tokens, tokens) * torch.tensor([-1, 1])[:, None, None]
        spans = 0.3 * (tokens / 0.6) ** torch.linspace(0, 1, _GROUPS // 2)[:, None]
        averages = ((lags > 0) * torch.exp(-lags.abs() / spans)).flatten(0, 1)
        self.by_lag = nn.Parameter(0.7 * functional.normalize(averages, p=1))
        self.by_pair = nn.Parameter(torch.zeros(_GROUPS, tokens, tokens))
        self.expand = Dense(width, 2 * width)
        self.contract = Dense(2 * width, width)

    def forward(self, tokens: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        # Normalised over the whole window, which is as good as token by token, and faster.
        normal = shift.addcmul(functional.layer_norm(tokens, tokens.shape[1:]), 1 + scale)
        over_time = self.by_pair + toeplitz(self.by_lag)
        mixed = torch.einsum("gst,btgc->bsgc", over_time, normal.unflatten(-1, (_GROUPS, -1)))
        mixed = mixed.flatten(2)
        hidden = functional.silu(self.expand(normal + mixed), inplace=not torch.is_grad_enabled())
        return (tokens + mixed).add_(self.contract(hidden))
