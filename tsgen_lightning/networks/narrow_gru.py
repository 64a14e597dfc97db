"""A GRU for narrow layers on a CPU, where autograd's bookkeeping costs more than the arithmetic."""

from typing import Any

import torch
from torch import Tensor

from tsgen_lightning.internals.torch_ops import sigmoid_slope, tanh_slope


def run_gru(gru: torch.nn.GRU, inputs: Tensor, frozen: bool = False) -> Tensor:
    """The last layer's states from a zero start: (batch, time, input) to (batch, time, width).

    Equal to `gru(inputs)[0]` for a one-way, batch-first GRU. With `frozen`, the caller promises
    to ask for no gradient of the weights, which saves computing it.
    """
    if inputs.device.type != "cpu":
        return gru(inputs)[0]
    states = inputs.permute(1, 2, 0)[:, None].contiguous()
    layer: Any
    for layer in gru.all_weights:
        states = Layer.apply(states, *((w.detach() if frozen else w)[None] for w in layer))
    return states[:, 0].permute(2, 0, 1)


class Layer(torch.autograd.Function):
    """One layer of several independent GRUs, on (time, run, feature, batch), so that each gate of
    each step is contiguous. The weights are those of `nn.GRU`, with a leading axis of runs.

    With reset gate r, update gate z and candidate n = tanh(W_n x + r * U_n h), the next state is
    (1 - z) n + z h. Only what depends on the previous step is left inside the two loops.
    """

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, w: Tensor, u: Tensor, b: Tensor, c: Tensor) -> Tensor:
        time, runs, _, batch = inputs.shape
        width = u.shape[2]
        both = 2 * width
        candidates = (w[:, both:] @ inputs).add_(b[:, both:, None])
        gates = inputs.new_empty(time, runs, 3 * width, batch)
        torch.add(w[:, :both] @ inputs, (b + c)[:, :both, None], out=gates[:, :, :both])
        gates[:, :, both:] = c[:, both:, None]
        states = inputs.new_empty(time + 1, runs, width, batch)
        state = states[0].zero_()
        parts = (gates, gates[:, :, :both], *gates.chunk(3, 2), candidates, states[1:])
        steps = zip(*parts, strict=True)
        for all_three, sigmoids, reset, update, recalled, candidate, following in steps:
            all_three.baddbmm_(u, state)
            sigmoids.sigmoid_()
            candidate.addcmul_(reset, recalled).tanh_()
            state = torch.lerp(candidate, state, update, out=following)
        ctx.save_for_backward(inputs, w, u, gates, candidates, states)
        return states[1:]

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs, w, u, gates, candidates, states = ctx.saved_tensors
        time = len(inputs)
        reset, update, recalled = gates.chunk(3, 2)
        before = states[:-1]

        # The slope of a step's new state by each gate, before its activation.
        slopes = torch.empty_like(gates)
        by_reset, by_update, by_recalled = slopes.chunk(3, 2)
        by_candidate = tanh_slope(1 - update, candidates)
        sigmoid_slope(by_candidate * recalled, reset, grad_input=by_reset)
        sigmoid_slope(before - candidates, update, grad_input=by_update)
        torch.mul(by_candidate, reset, out=by_recalled)

        # Back through time, turning the slopes into gradients in place.
        totals = upstream[0].clone(memory_format=torch.contiguous_format)
        total, flat, kept = totals.unbind(), slopes.unbind(), update.unbind()
        stacked, back = slopes.unflatten(2, (3, -1)).transpose(1, 2).unbind(), u.mT
        for step in range(time - 1, 0, -1):
            stacked[step].mul_(total[step])
            total[step - 1].addcmul_(total[step], kept[step]).baddbmm_(back, flat[step])
        stacked[0].mul_(total[0])

        d_inputs = d_w = d_u = d_b = d_c = None
        trained = any(ctx.needs_input_grad[1:])
        if trained:
            d_u, d_c = (slopes @ before.mT).sum(0), slopes.sum(0).sum(2)
        torch.mul(by_candidate, totals, out=by_recalled)
        if trained:
            d_w, d_b = (slopes @ inputs.mT).sum(0), slopes.sum(0).sum(2)
        if ctx.needs_input_grad[0]:
            d_inputs = w.mT @ slopes
        return d_inputs, d_w, d_u, d_b, d_c
