"""Draws events and sparse readings cell by cell: each given its series' history and the cells
before it in its row, as in MADE (Germain et al. 2015)."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgen_lightning.batch import Turns
from tsgen_lightning.networks.cells import LabelCell, NumberCell
from tsgen_lightning.population.marginal import Marginal
from tsgen_lightning.population.waits import NEVER, Waits

_ROW_WIDTH = 192
_LANDING = -8.0
"""Its log odds before training. Most kinds of event need none."""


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
        self.cells = [
            NumberCell(own) if ordered[place] else LabelCell(own, ordered[:place].count(False))
            for place, own in enumerate(marginals)
        ]
        self.columns = nn.ModuleList(self.cells)
        self.labels = {p: c for p, c in enumerate(self.cells) if isinstance(c, LabelCell)}
        count, shares = len(self.cells), torch.tensor(waits.shares, dtype=torch.float32)
        landings = torch.full((len(waits.landings) - 1,), _LANDING)
        prior, self.to_end = torch.cat([shares.log(), torch.zeros(2), landings]), waits.to_end
        self.sizes = [*(sum(cell.sizes) for cell in self.cells), len(prior)]
        degrees = torch.arange(count + 1).repeat_interleave(max(2, _ROW_WIDTH // (count + 1)))
        slots = torch.arange(count + 1).repeat_interleave(torch.tensor(self.sizes))
        embedded = [place for place, cell in self.labels.items() for _ in range(cell.width)]
        into_row = torch.tensor([*range(count)] * 4 + embedded) < degrees[:, None]
        inputs += 2 * len(embedded)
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

    def context(self, turns: Turns, kept: Tensor | float = 1.0) -> tuple[Tensor, Tensor]:
        """What the history adds to the row's hidden units, and to the outputs. `kept` is a mask
        of dropout."""
        inputs = [turns.inputs, *(cell.remembered(turns) for cell in self.labels.values())]
        hidden = functional.silu(self.first(torch.cat(inputs, 1))) * kept
        hidden = hidden + functional.silu(self.second(hidden)) * kept
        return self.to_row(hidden), self.output(hidden)

    def _told(self, turns: Turns, place: int) -> Tensor:
        """(row, 4): what later slots are told of a column's cell."""
        cell, bins = self.cells[place], turns.bins[:, place]
        seen, score = bins < len(cell.prior), cell.scores[bins]
        change = (score - cell.scores[turns.last[:, place]]) * seen
        return torch.stack([2 * seen - 1.0, score, change, turns.repeats[:, place]], 1)

    def _row(self, told: Tensor, turns: Turns) -> Tensor:
        """What is `told` of each cell (row, 4, column), and the embeddings of the labels."""
        labels = (cell.embedded(turns.bins[:, place]) for place, cell in self.labels.items())
        return torch.cat([told.flatten(1), *labels], 1)

    def outputs(self, turns: Turns, kept: Tensor | float = 1.0) -> Tensor:
        """(row, output) of all slots, given the cells in `turns`."""
        inner, outputs = self.context(turns, kept)
        row = inner.new_empty(len(inner), 4, len(self.cells))
        for place in range(len(self.cells)):
            row[..., place] = self._told(turns, place)
        hidden = functional.silu(
            inner.addmm(self._row(row, turns), (self.of_row * self.into_row).T)
        )
        return outputs.addmm(hidden, (self.row_output * self.from_row).T)

    def in_turn(self, turns: Turns) -> Iterator[Tensor]:
        """The same, slot by slot. Each cell must be in `turns` before the next slot is asked for.
        What is still unknown is masked or cut off."""
        hidden, outputs = self.context(turns)
        row, each = hidden.new_zeros(len(hidden), 4, len(self.cells)), len(self.sizes)
        slots = zip(
            hidden.chunk(each, 1),
            (self.of_row * self.into_row).chunk(each),
            outputs.split(self.sizes, 1),
            self.row_output.split(self.sizes),
            strict=True,
        )
        for slot, (units, of_row, output, weights) in enumerate(slots):
            if slot:
                row[..., slot - 1] = self._told(turns, slot - 1)
            units.copy_(functional.silu(units.addmm(self._row(row, turns), of_row.T)))
            known = (slot + 1) * len(of_row)
            yield output.addmm(hidden[:, :known], weights[:, :known].T)

    def cell_odds(self, outputs: Tensor, turns: Turns, place: int, rows: Tensor) -> Tensor:
        """(row, bin + 1), for some `rows` of a column."""
        return self.cells[place](outputs[rows], turns, place, rows)

    def wait_odds(self, outputs: Tensor, turns: Turns) -> Tensor:
        bins, to_end, rest = (outputs + self.waits).tensor_split([self.to_end, self.to_end + 1], 1)
        # The last step also stands for every longer wait, and so does the stop that follows it.
        longer = torch.arange(self.to_end, device=bins.device) >= turns.final[:, None]
        longer = bins.where(longer, NEVER).logsumexp(1, keepdim=True)
        to_end, rest = to_end + longer, rest + functional.pad(longer, (0, rest.shape[1] - 1))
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
