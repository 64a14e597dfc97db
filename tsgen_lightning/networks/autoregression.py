"""Draws events and sparse readings cell by cell: each given its series' history and the cells
before it in its row, as in MADE (Germain et al. 2015)."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgen_lightning.batch import Turns
from tsgen_lightning.population.marginal import Marginal
from tsgen_lightning.population.waits import NEVER, Waits

_BUMPS = 8
_ROW_WIDTH = 192
_LANDING = -8.0
"""Its log odds before training. Most kinds of event need none."""


class Cell(nn.Module):
    """A column's outcomes are its bins and then a repeat of its last reading. Their log odds are
    those of all readings, plus smooth terms in the bin's score and in its distance from the last
    reading's and from the series' mean. Labels have a term each."""

    prior: Tensor
    scores: Tensor
    terms: Tensor
    """(term, bin)"""
    relative: Tensor
    """(last bin, term, bin)"""

    def __init__(self, marginal: Marginal, ordered: bool) -> None:
        super().__init__()
        scores = torch.tensor(marginal.scores, dtype=torch.float32)
        own, gap = scores[:-1], scores[:-1] - scores[:, None]
        bumps = (-((own - torch.linspace(-2.5, 2.5, _BUMPS)[:, None]) ** 2) * 2).exp()
        terms = (
            torch.cat([bumps, own[None], own[None] ** 2 / 2]) if ordered else torch.eye(len(own))
        )
        near = [gap == 0, -gap.abs(), -(10 * gap.abs()).log1p(), gap.sign() / 2, -(gap**2) / 2]
        relative = torch.stack(near, 1) * (torch.arange(len(scores)) < len(own))[:, None, None]
        prior = torch.tensor(np.log(np.diff(marginal.borders).clip(1e-7)), dtype=torch.float32)
        buffers = {"prior": prior, "scores": scores, "terms": terms, "relative": relative}
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)
        self.sizes = [2, len(terms), len(near), 1]
        """Of its outputs. The first two are the log odds of a blank and of a repeat."""

    def forward(self, outputs: Tensor, last: Tensor, mean: Tensor) -> Tensor:
        """(row, bin + 1): log odds, given that it is not blank."""
        flags, plain, near, usual = outputs.split(self.sizes, 1)
        odds = torch.addmm(self.prior, plain, self.terms)
        odds = odds + (near[:, None] @ self.relative[last])[:, 0]
        odds = odds - usual * (self.scores[:-1] - mean[:, None]).abs()
        again = functional.pad(odds, (0, 1), value=NEVER).gather(1, last[:, None])
        return torch.cat([odds, again + flags[:, 1:] - 2], 1)


class Autoregression(nn.Module):
    """Slots are the columns and then the wait for the next row."""

    into_row: Tensor
    from_row: Tensor
    """Masks, so that a slot sees only those before it."""
    waits: Tensor

    def __init__(
        self, inputs: int, marginals: list[Marginal], ordered: list[bool], waits: Waits, width: int
    ) -> None:
        super().__init__()
        self.cells = [Cell(*column) for column in zip(marginals, ordered, strict=True)]
        self.columns = nn.ModuleList(self.cells)
        count, shares = len(self.cells), torch.tensor(waits.shares, dtype=torch.float32)
        landings = torch.full((len(waits.landings) - 1,), _LANDING)
        prior, self.to_end = torch.cat([shares.log(), torch.zeros(2), landings]), waits.to_end
        self.sizes = [*(sum(cell.sizes) for cell in self.cells), len(prior)]
        degrees = torch.arange(count + 1).repeat_interleave(max(2, _ROW_WIDTH // (count + 1)))
        slots = torch.arange(count + 1).repeat_interleave(torch.tensor(self.sizes))
        into_row = torch.arange(count).repeat(4) < degrees[:, None]
        self.register_buffer("into_row", into_row, persistent=False)
        self.register_buffer("from_row", degrees <= slots[:, None], persistent=False)
        self.register_buffer("waits", prior, persistent=False)
        self.first, self.second = nn.Linear(inputs, width), nn.Linear(width, width)
        self.to_row = nn.Linear(width, len(degrees))
        self.of_row = nn.Parameter(0.3 * torch.randn(into_row.shape))
        self.output = nn.Linear(width, len(slots))
        self.row_output = nn.Parameter(torch.zeros(len(slots), len(degrees)))
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def hidden_matrices(self) -> list[Tensor]:
        return [self.first.weight, self.second.weight, self.to_row.weight]

    def context(self, inputs: Tensor, kept: Tensor | float = 1.0) -> tuple[Tensor, Tensor]:
        """What the history adds to the row's hidden units, and to the outputs. `kept` is a mask
        of dropout."""
        hidden = functional.silu(self.first(inputs)) * kept
        hidden = hidden + functional.silu(self.second(hidden)) * kept
        return self.to_row(hidden), self.output(hidden)

    def _told(self, turns: Turns, place: int) -> Tensor:
        """(row, 4): what later slots are told of a column's cell."""
        cell, bins = self.cells[place], turns.bins[:, place]
        seen, score = bins < len(cell.prior), cell.scores[bins]
        change = (score - cell.scores[turns.last[:, place]]) * seen
        return torch.stack([2 * seen - 1.0, score, change, turns.repeats[:, place]], 1)

    def outputs(self, turns: Turns, kept: Tensor | float = 1.0) -> Tensor:
        """(row, output) of all slots, given the cells in `turns`."""
        inner, outputs = self.context(turns.inputs, kept)
        row = inner.new_empty(len(inner), 4, len(self.cells))
        for place in range(len(self.cells)):
            row[..., place] = self._told(turns, place)
        hidden = functional.silu(inner.addmm(row.flatten(1), (self.of_row * self.into_row).T))
        return outputs.addmm(hidden, (self.row_output * self.from_row).T)

    def in_turn(self, turns: Turns) -> Iterator[Tensor]:
        """The same, slot by slot. Each cell must be in `turns` before the next slot is asked for.
        What is still unknown is zero or cut off, so no mask is needed."""
        hidden, outputs = self.context(turns.inputs)
        row, each = hidden.new_zeros(len(hidden), 4, len(self.cells)), len(self.sizes)
        slots = zip(
            hidden.chunk(each, 1),
            self.of_row.chunk(each),
            outputs.split(self.sizes, 1),
            self.row_output.split(self.sizes),
            strict=True,
        )
        for slot, (units, of_row, output, weights) in enumerate(slots):
            if slot:
                row[..., slot - 1] = self._told(turns, slot - 1)
            units.copy_(functional.silu(units.addmm(row.flatten(1), of_row.T)))
            known = (slot + 1) * len(of_row)
            yield output.addmm(hidden[:, :known], weights[:, :known].T)

    def cell_odds(self, outputs: Tensor, turns: Turns, place: int, rows: Tensor) -> Tensor:
        """For some `rows` of a column. The inputs begin with the last scores and then the means."""
        mean = turns.inputs[rows, len(self.cells) + place]
        return self.cells[place](outputs[rows], turns.last[rows, place], mean)

    def wait_odds(self, outputs: Tensor, turns: Turns) -> Tensor:
        bins, to_end, rest = (outputs + self.waits).tensor_split([self.to_end, self.to_end + 1], 1)
        to_end = to_end + bins.gather(1, turns.final[:, None])
        return torch.cat([bins, to_end, rest], 1) + turns.offsets

    def loss(self, turns: Turns, kept: Tensor | float = 1.0) -> Tensor:
        """The negative log-likelihood of a row, for each slot."""
        *columns, wait = self.outputs(turns, kept).split(self.sizes, 1)
        odds = self.wait_odds(wait, turns)
        losses = -(odds.log_softmax(1) + turns.waits).logsumexp(1)
        total = losses.where(losses < -NEVER / 2, 0).sum()  # beyond what a crowd of series did
        for place, (cell, outputs) in enumerate(zip(self.cells, columns, strict=True)):
            bins, count = turns.bins[:, place], len(cell.prior)
            blank = (bins == count).to(outputs)
            total = total + functional.binary_cross_entropy_with_logits(
                outputs[:, 0], blank, reduction="sum"
            )
            rows = (bins < count).nonzero()[:, 0]
            outcome = bins.masked_fill(turns.repeats[:, place], count)[rows]
            odds = self.cell_odds(outputs, turns, place, rows)
            total = total + functional.cross_entropy(odds, outcome, reduction="sum")
        return total / (len(wait) * len(self.sizes))

    @torch.no_grad()
    def start_at(self, turns: Turns) -> None:
        """Give blanks and repeats their shares, so that even an untrained model has them."""
        biases = self.output.bias.split(self.sizes)
        for cell, bias, bins in zip(self.cells, biases, turns.bins.T, strict=False):
            bias[0] = (bins == len(cell.prior)).float().mean().logit(1e-7)
