"""Muon (Jordan et al. 2024) for the hidden matrices and Adam for the rest, as one optimiser."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from tsgen_lightning.internals.torch_ops import foreach_mul_, training_dtype

_MOMENTUM = 0.9
_DECAY = 0.2
"""Of the matrices, whose steps all have one length, so that they would only ever grow."""
_LAST_SHARE = 0.3
"""Of the rate. At the whole of it, a denoiser's last layer follows the noise of each batch."""


class Muon(torch.optim.AdamW):
    """Each update of a matrix is its momentum made orthogonal. Matrices of one shape are treated
    in one batch, which is several times faster for a small network than `torch.optim.Muon`."""

    def __init__(
        self,
        matrices: list[Tensor],
        weights: Iterable[Tensor],
        rate: float,
        device: torch.device,
        last: Sequence[Tensor] = (),
    ) -> None:
        """`weights` are all that it trains, among them the `matrices` and the `last` layer's."""
        others = [weight for weight in weights if not any(weight is own for own in matrices)]
        groups = [{"params": others}, {"params": matrices}]
        super().__init__(groups, rate, betas=(0.9, 0.99), weight_decay=0.0, fused=True)
        self.dtype, self.last = training_dtype(device), last

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        alike = defaultdict(list)
        for matrix in self.param_groups[1]["params"]:
            if matrix.grad is not None:
                alike[tuple(sorted(matrix.shape))].append(matrix)
        for shape, matrices in alike.items():
            updates = torch.stack([self._momentum(matrix) for matrix in matrices]).to(self.dtype)
            # Scaled so that its entries have the root mean square of Adam's largest.
            rate = self.param_groups[1]["lr"]
            foreach_mul_(matrices, 1 - rate * _DECAY)
            rate *= max(shape) ** 0.5
            for matrix, update in zip(matrices, _orthogonal(updates), strict=True):
                matrix.sub_(update if matrix.shape == shape else update.T, alpha=rate)
                matrix.grad = None
        before = [weight.clone() for weight in self.last]
        super().step()
        for weight, earlier in zip(self.last, before, strict=True):
            weight.lerp_(earlier, 1 - _LAST_SHARE)
        return loss

    def _momentum(self, matrix: Tensor) -> Tensor:
        """Nesterov's, with no more rows than columns."""
        state, gradient = self.state[matrix], matrix.grad
        assert gradient is not None
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(matrix))
        update = gradient.lerp(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
        return update if matrix.shape[0] <= matrix.shape[1] else update.T


def _orthogonal(matrices: Tensor) -> Tensor:
    """Newton-Schulz steps, which bring the singular values near 1. Three do, once the rows are
    scaled by how much they overlap with the others (Prach and Lampert 2022)."""
    gram = matrices @ matrices.mT
    scale = gram.abs().sum(-1, keepdim=True).clamp(min=1e-30).rsqrt()
    matrices, gram = matrices * scale, gram * scale * scale.mT
    for number in range(3):
        gram = matrices @ matrices.mT if number else gram
        step = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, step, matrices, beta=3.4445)
    return matrices
