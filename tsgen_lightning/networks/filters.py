"""The last layer of a network for many columns: filters over time, for each feature alone."""

import torch
from torch import Tensor, nn

from tsgen_lightning.batch import Shape
from tsgen_lightning.networks.denoiser import toeplitz
from tsgen_lightning.networks.dense import Dense

GATES = 5
"""A shift, and factors for the residual, for its tanh and for the two averages."""
_SPANS = (1.5, 8.0, 1.5, 30.0)
"""In steps, to begin with: of two averages of the state, and of two of the residual's size."""
_GAIN = 1.5
"""Of the averages of the state, which would otherwise be much smaller than it."""
_USUAL_SIZE = 0.8
"""The mean absolute value of a standard normal."""


class Filters(nn.Module):
    """A token has too few channels to carry the surroundings of each of many features. So it only
    gates what that feature's own filters find: its averages over time, the residual from the
    shorter one, and how large the residuals around it are."""

    averages: Tensor

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        lags = torch.arange(1 - shape.time, shape.time).abs()
        averages = (lags > 0) * torch.exp(-lags / torch.tensor(_SPANS)[:, None, None])
        averages = nn.functional.normalize(averages, p=1, dim=-1)
        averages[:2] *= _GAIN
        self.register_buffer("averages", averages, persistent=False)
        self.by_lag = nn.Parameter(torch.zeros(len(_SPANS), shape.features, len(lags)))
        self.by_size = Dense(width, 4 * shape.features)

    def forward(self, state: Tensor, tokens: Tensor, setting: Tensor, head: nn.Linear) -> Tensor:
        """`head` gives the gates for each step of a token. All is worked out as (feature, time,
        batch), in which a filter is one matrix product."""
        count, time, features = state.shape
        gates = torch.addmm(head.bias[:, None], head.weight, tokens.transpose(0, 1).flatten(0, 1).T)
        gates = gates.to(state.dtype).view(-1, GATES, features, tokens.shape[1], count)
        shift, gate, inner_gate, *of_averages = gates.movedim(0, 3).flatten(2, 3)[:, :, :time]
        by_size = self.by_size(setting).to(state.dtype).flatten(1).T.contiguous()
        by_size = by_size.view(2, 2, features, 1, -1)
        with torch.autocast(state.device.type, enabled=False):
            filters = toeplitz(self.averages + self.by_lag).unbind()
            state = state.permute(2, 1, 0).contiguous()
            averages = [over_time @ state for over_time in filters[:2]]
            residual = state - averages[0]
            size = residual.abs() - _USUAL_SIZE
            for over_time, (outer, inner) in zip(filters[2:], by_size, strict=True):
                around = over_time @ size
                gate, inner_gate = gate.addcmul(outer, around), inner_gate.addcmul(inner, around)
        output = shift.addcmul(gate, residual).addcmul(inner_gate, residual.tanh())
        for factor, average in zip(of_averages, averages, strict=True):
            output = output.addcmul(factor, average)
        return output.permute(2, 1, 0)
