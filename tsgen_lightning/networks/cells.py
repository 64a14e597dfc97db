"""From a network's outputs to the odds of one reading, given that it is not blank."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgen_lightning.batch import Turns
from tsgen_lightning.population.history import LAST_LABELS
from tsgen_lightning.population.marginal import Marginal
from tsgen_lightning.population.waits import NEVER

_BUMPS, _MASSES = 8, 16
_TERMS, _EMBEDDING = 32, 16
"""The most, for a column of labels."""
_COPY = -4.0
"""The log odds of copying an earlier label, before training."""


class Cell(nn.Module):
    """A column's outcomes are its bins and then a repeat of its last reading. Their log odds are
    those of all readings, plus terms that the network weighs."""

    prior: Tensor
    scores: Tensor
    sizes: list[int]
    """Of its outputs. The first two are the log odds of a blank and of a repeat."""

    def __init__(self, marginal: Marginal) -> None:
        super().__init__()
        arrays = {"prior": np.log(np.diff(marginal.borders).clip(1e-7)), "scores": marginal.scores}
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32), persistent=False)


class NumberCell(Cell):
    """The terms are smooth in the bin's score, and in its distance from the last reading's, from
    the series' mean and from a score that the network aims at, as sharply as it likes. The
    commonest values that fill a bin alone, such as round amounts, have a term each."""

    terms: Tensor
    """(term, bin)"""
    relative: Tensor
    """(last bin, term, bin)"""

    def __init__(self, marginal: Marginal) -> None:
        super().__init__(marginal)
        scores = self.scores
        own, gap = scores[:-1], scores[:-1] - scores[:, None]
        bumps = (-((own - torch.linspace(-2.5, 2.5, _BUMPS)[:, None]) ** 2) * 2).exp()
        bins = np.arange(len(own))
        alone = marginal.drawn(bins, np.array(0.01)) == marginal.drawn(bins, np.array(0.99))
        masses = torch.eye(len(own))[alone][self.prior[alone].argsort(descending=True, stable=True)]
        terms = torch.cat([bumps, own[None], own[None] ** 2 / 2, masses[:_MASSES]])
        near = [gap == 0, -gap.abs(), -(10 * gap.abs()).log1p(), gap.sign() / 2, -(gap**2) / 2]
        relative = torch.stack(near, 1) * (torch.arange(len(scores)) < len(own))[:, None, None]
        self.register_buffer("terms", terms, persistent=False)
        self.register_buffer("relative", relative, persistent=False)
        self.sizes = [2, len(terms), len(near), 1, 1, 1]

    def forward(self, outputs: Tensor, turns: Turns, place: int, rows: Tensor) -> Tensor:
        """The inputs begin with the columns' last scores, and then their means."""
        flags, plain, near, usual, aim, sharpness = outputs.split(self.sizes, 1)
        last, mean = turns.last[rows, place], turns.inputs[rows, turns.last.shape[1] + place]
        odds = torch.addmm(self.prior, plain, self.terms)
        odds = odds + (near[:, None] @ self.relative[last])[:, 0]
        odds = odds - usual * (self.scores[:-1] - mean[:, None]).abs()
        odds = odds - (sharpness.clamp(max=7) - 2).exp() * (self.scores[:-1] - aim).abs()
        again = functional.pad(odds, (0, 1), value=NEVER).gather(1, last[:, None])
        return torch.cat([odds, again + flags[:, 1:] - 2], 1)


class LabelCell(Cell):
    """The terms are learned. Besides, each of the series' last labels may be copied, or avoided, as
    customers come back to their products. This is the column of labels with this `number`."""

    def __init__(self, marginal: Marginal, number: int) -> None:
        super().__init__(marginal)
        count, self.number, self.width = len(marginal), number, min(len(marginal), _EMBEDDING)
        terms = torch.eye(count) if count <= _TERMS else torch.randn(_TERMS, count) / _TERMS
        self.terms = nn.Parameter(terms)
        self.embedding = nn.Parameter(torch.randn(count + 1, self.width) / self.width**0.5)
        self.sizes = [2, len(terms), 1, LAST_LABELS]

    def embedded(self, bins: Tensor) -> Tensor:
        return functional.embedding(bins, self.embedding)

    def remembered(self, turns: Turns) -> Tensor:
        """(row, 2 * width): the embedding of the last label, and the mean of the last ones'."""
        earlier = turns.earlier[:, self.number].long()
        usual = functional.embedding_bag(earlier, self.embedding, padding_idx=len(self.prior))
        return torch.cat([self.embedded(earlier[:, 0]), usual], 1)

    def forward(self, outputs: Tensor, turns: Turns, place: int, rows: Tensor) -> Tensor:
        flags, plain, known, lagged = outputs.split(self.sizes, 1)
        earlier, count = turns.earlier[rows, self.number].long(), len(self.prior)
        odds = functional.pad(torch.addmm(self.prior, plain, self.terms), (0, 1), value=NEVER)
        # Only the few labels that the series had change, however many there are.
        lags = torch.arange(LAST_LABELS).to(odds).expand_as(earlier)
        none, chances = torch.zeros_like(odds), (lagged + _COPY).clamp(-30, 30).exp()
        copied = none.scatter_add(1, earlier, chances).gather(1, earlier).log()
        own = torch.logaddexp(odds.gather(1, earlier) + known, copied).where(earlier < count, NEVER)
        newest = none.scatter_reduce(1, earlier, lags, "amin", include_self=False)
        first = (newest.gather(1, earlier) == lags) & (lags > 0)
        odds = odds.scatter(1, earlier.where(first, count), own).scatter(1, earlier[:, :1], NEVER)
        return torch.cat([odds[:, :-1], own[:, :1] + flags[:, 1:]], 1)
