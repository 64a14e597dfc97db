"""The contract of a denoising network."""

import math
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from tsgen_lightning.batch import Shape
from tsgen_lightning.parts import Part


class Channels(NamedTuple):
    """A label for each channel of a network's arguments, and of its result."""

    inputs: list[Any]
    static: list[Any]
    dynamic: list[Any]
    features: list[Any]


class Network(Part, nn.Module):
    """Its layers are made in `build`, once the data's shape is known."""

    outputs: ClassVar[tuple[str, ...]] = ("head.weight", "head.bias")
    """The weights of the last layer."""
    tolerates_bfloat16: ClassVar[bool] = False
    replayable: ClassVar[bool] = False
    """Whether a CUDA graph can record it: it never copies to or from the host."""
    growth = 1.0
    """Times its usual width, for a network that chooses its own."""

    def hidden_matrices(self) -> list[Tensor]:
        """The weights that Muon trains."""
        return [w for w in self.parameters() if w.ndim == 2]

    def build(self, shape: Shape, inputs: int) -> None:
        """`inputs` is the width of `forward`'s first argument."""
        raise NotImplementedError

    def prepare(self, static: Tensor, dynamic: Tensor) -> Any:
        """Whatever depends only on the conditions, computed once for all noise levels. By default,
        they are joined to (batch, time, static + dynamic)."""
        return torch.cat([static[:, None].expand(-1, dynamic.shape[1], -1), dynamic], -1)

    def labelled_axes(self, channels: Channels) -> dict[str, tuple[int, list[Any]]]:
        """For each weight whose size depends on the table: that axis, and what each entry is for.
        A network for another table takes over the entries that it shares."""
        joined = channels.inputs + channels.static + channels.dynamic
        return {"embed.weight": (1, joined)} | dict.fromkeys(self.outputs, (0, channels.features))

    def adopt(self, other: "Network", own: Channels, theirs: Channels) -> None:
        """Take over the weights of the same kind of network. New channels begin with no effect."""
        ours, others, weights = (
            self.labelled_axes(own),
            other.labelled_axes(theirs),
            other.state_dict(),
        )
        for name, weight in self.state_dict().items():
            if name in ours and name in weights:
                (axis, labels), places = (
                    ours[name],
                    {label: i for i, label in enumerate(others[name][1])},
                )
                padded = torch.cat([weights[name], 0 * weights[name].narrow(axis, 0, 1)], axis)
                weight.copy_(
                    padded.index_select(
                        axis, torch.tensor([places.get(x, len(places)) for x in labels])
                    )
                )
            elif name in weights and weight.shape == weights[name].shape:
                weight.copy_(weights[name])

    def forward(self, inputs: Tensor, noise_level: Tensor, prepared: Any) -> Tensor:
        """(batch, time, inputs) at noise levels (batch,) or (1,) to (batch, time, feature)."""
        raise NotImplementedError


def sinusoids(position: Tensor, width: int, highest: float) -> Tensor:
    """Positions in [0, 1] as sines and cosines, at frequencies from 1 to `highest`."""
    exponents = torch.linspace(0, math.log(highest), width // 2, device=position.device)
    radians = position[..., None] * exponents.exp()
    return torch.cat([radians.sin(), radians.cos()], -1)


def toeplitz(by_lag: Tensor) -> Tensor:
    """Weights (..., lag) for the lags from 1 - time to time - 1, as matrices (..., time, time)."""
    return by_lag.unfold(-1, by_lag.shape[-1] // 2 + 1, 1).flip(-2)
