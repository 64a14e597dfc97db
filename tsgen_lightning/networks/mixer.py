"""The default denoiser: a small mixer over patches of steps."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgen_lightning.batch import Shape
from tsgen_lightning.errors import InputError
from tsgen_lightning.networks.denoiser import Network, sinusoids
from tsgen_lightning.networks.dense import Dense

_GROUPS = 8


class Mixer(Network):
    """Blocks that mix tokens over time and then pass each through an MLP. Noise level and static
    conditions enter by scale and shift, per-step conditions with each token.

    Args:
        width: Channels of a token, a multiple of 8. Default: by the values that it holds.
        depth: The number of blocks.
        patch: Steps in a token. Default: by window and columns.
    """

    tolerates_bfloat16 = replayable = True

    def __init__(self, width: int | None = None, depth: int = 3, patch: int | None = None) -> None:
        super().__init__()
        if any(size is not None and size < 1 for size in (width, depth, patch)) or (width or 0) % 8:
            raise InputError("Mixer needs a positive depth and patch, and a width divisible by 8.")
        self.width, self.depth, self.patch = width, depth, patch

    def build(self, shape: Shape, inputs: int) -> None:
        self.shape = shape
        fits = max(1, 20 // shape.features, shape.time // 128)
        self.steps = steps = self.patch or min(max(1, shape.time // 12), fits)
        tokens, cells = -(-shape.time // steps), steps * shape.features
        width = self.width or min(64 + 16 * round(cells / 12), 512)
        # Kept, so that a checkpoint states its sizes whatever the defaults become.
        self.width, self.patch = width, steps
        self.embed = Dense(steps * inputs, width)
        self.embed_dynamic = Dense(steps * shape.dynamic, width) if shape.dynamic else None
        self.position = nn.Parameter(0.02 * torch.randn(tokens, width))
        self.embed_level = nn.Sequential(Dense(32, width), nn.SiLU(), Dense(width, width))
        self.embed_static = (
            nn.Sequential(Dense(shape.static, width), nn.SiLU(), Dense(width, width))
            if shape.static
            else None
        )
        self.modulate = Dense(width, 2 * self.depth * width)
        self.blocks = nn.ModuleList(_Block(tokens, width) for _ in range(self.depth))
        self.head = Dense(width, 2 * cells)
        for layer in (self.modulate, self.head):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def hidden_matrices(self) -> list[Tensor]:
        return [w for w in (self.embed.weight, *self.blocks.parameters()) if w.ndim == 2]

    def prepare(self, static: Tensor, dynamic: Tensor) -> tuple[Tensor, Tensor | float]:
        tokens: Tensor = self.position
        if self.embed_dynamic is not None:
            embedded = self.embed_dynamic(self._patches(dynamic))
            tokens = embedded + tokens.to(embedded.dtype)
        return tokens, 0.0 if self.embed_static is None else self.embed_static(static)

    def forward(
        self, inputs: Tensor, noise_level: Tensor, prepared: tuple[Tensor, Tensor | float]
    ) -> Tensor:
        tokens = self.embed(self._patches(inputs))
        tokens = tokens + prepared[0].to(tokens.dtype)
        setting = self.embed_level(sinusoids(noise_level, 32, 50)) + prepared[1]
        modulation = self.modulate(functional.silu(setting))[:, None].chunk(2 * self.depth, -1)
        for index, block in enumerate(self.blocks):
            tokens = block(tokens, *modulation[2 * index : 2 * index + 2])
        # The gate scales each cell's own noise, which makes calm and wild stretches cheap to learn.
        features = self.shape.features
        output = self.head(tokens).view(len(inputs), -1, 2 * features)[:, : self.shape.time]
        shift, gate = output.to(inputs.dtype).chunk(2, -1)
        return shift.addcmul(gate, inputs[..., :features])

    def _patches(self, steps: Tensor) -> Tensor:
        if missing := -steps.shape[1] % self.steps:
            steps = functional.pad(steps, (0, 0, 0, missing))
        return steps.reshape(len(steps), -1, self.steps * steps.shape[2])


class _Block(nn.Module):
    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        self.over_time = nn.Parameter(0.3 * torch.randn(_GROUPS, tokens, tokens) / tokens**0.5)
        self.expand = Dense(width, 2 * width)
        self.contract = Dense(2 * width, width)

    def forward(self, tokens: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        # Normalised over the whole window, which is as good as token by token, and faster.
        normal = shift.addcmul(functional.layer_norm(tokens, tokens.shape[1:]), 1 + scale)
        mixed = torch.einsum("gst,btgc->bsgc", self.over_time, normal.unflatten(-1, (_GROUPS, -1)))
        mixed = mixed.flatten(2)
        return tokens + mixed + self.contract(functional.silu(self.expand(normal + mixed)))
