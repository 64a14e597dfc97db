"""The five networks of TimeGAN (Yoon et al. 2019)."""

import torch
from torch import Tensor, nn

from tsgen_lightning.networks.narrow_gru import run_gru


class Recurrent(nn.Module):
    """A GRU and a linear map of each step's state, squashed to (0, 1) unless it is a logit."""

    def __init__(self, inputs: int, width: int, layers: int, outputs: int, logits: bool = False):
        super().__init__()
        self.gru = nn.GRU(inputs, width, layers, batch_first=True)
        self.head = nn.Linear(width, outputs)
        self.logits = logits

    def forward(self, inputs: Tensor, frozen: bool = False) -> Tensor:
        """(batch, time, inputs) to (batch, time, outputs); `frozen` as in `run_gru`."""
        outputs = self.head(run_gru(self.gru, inputs, frozen))
        return outputs if self.logits else outputs.sigmoid()

    @torch.no_grad()
    def initialise(self, generator: torch.Generator) -> None:
        """As the original's TensorFlow does: Glorot weights, and gates that start open."""
        width = self.gru.hidden_size
        for name, weight in self.gru.named_parameters():
            gates, candidate = weight.split(2 * width)
            if name.startswith("bias"):
                gates.fill_(0.5)  # two biases add up to the original's 1
                candidate.zero_()
                continue
            fan_in = width + (self.gru.input_size if name.endswith("_l0") else width)
            for block in (gates, candidate):
                bound = (6 / (fan_in + len(block))) ** 0.5
                block.uniform_(-bound, bound, generator=generator)
        nn.init.xavier_uniform_(self.head.weight, generator=generator)
        self.head.bias.zero_()


class TimeGANNetworks(nn.Module):
    """An autoencoder, and a generator, a supervisor and a discriminator in its latent space."""

    def __init__(self, features: int, width: int, layers: int, generator: torch.Generator) -> None:
        super().__init__()
        self.embedder = Recurrent(features, width, layers, width)
        self.recovery = Recurrent(width, width, layers, features)
        self.generator = Recurrent(features, width, layers, width)
        self.supervisor = Recurrent(width, width, layers - 1, width)
        self.discriminator = Recurrent(width, width, layers, 1, logits=True)
        for network in self.modules():
            if isinstance(network, Recurrent):
                network.initialise(generator)

    def forward(self, noise: Tensor) -> Tensor:
        """Uniform noise to windows scaled to (0, 1), both (batch, time, feature)."""
        return self.recovery(self.supervisor(self.generator(noise)))
