"""TSDiff's denoiser."""

import torch
from torch import Tensor, nn

from tsgen_lightning.batch import Shape
from tsgen_lightning.networks.denoiser import Network, sinusoids


class GRU(Network):
    """A bidirectional GRU over the values, with the conditions appended to every step, and
    encodings of time and noise level (Biloš et al. 2023)."""

    outputs, tolerates_bfloat16 = ("head.2.weight", "head.2.bias"), True

    def __init__(self, width: int = 128, depth: int = 2) -> None:
        super().__init__()
        self.width, self.depth = width, depth

    def build(self, shape: Shape, inputs: int) -> None:
        width = self.width
        self.embed = nn.Linear(inputs + shape.static + shape.dynamic, width)
        self.gru = nn.GRU(3 * width, width, self.depth, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(
            nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, shape.features)
        )

    def forward(self, inputs: Tensor, noise_level: Tensor, prepared: Tensor) -> Tensor:
        values = self.embed(torch.cat([inputs, prepared], -1))
        times = torch.linspace(0, 1, inputs.shape[1], device=inputs.device)
        encodings = (sinusoids(x, self.width, 100) for x in (times, noise_level[:, None]))
        steps = torch.cat([values, *(x.to(values).expand_as(values) for x in encodings)], -1)
        return self.head(self.gru(steps)[0])
