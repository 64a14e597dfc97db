"""CUDA graphs. A small network keeps a GPU waiting for Python, unless its kernels are replayed."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

_KEPT = 4
"""Kinds of call. Each graph holds the memory of one call."""
_PLAIN_CALLS = 2
"""Before a kind of call is recorded, which takes as long as a few of them."""


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    output: Tensor
    reads: Sequence[Tensor]
    """Held so that their memory is not reused."""


class CudaGraphs:
    """Calls a function, and replays its kernels once the same kind of call recurs."""

    def __init__(self) -> None:
        self._seen: dict[Hashable, _Graph | int] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts empty."""
        return CudaGraphs, ()

    def __call__(
        self,
        function: Callable[..., Tensor],
        inputs: Sequence[Tensor],
        reads: Sequence[Tensor],
        settings: Hashable,
    ) -> Tensor:
        """`function(*inputs)`. Besides those, it may depend on the values in `reads` and on
        `settings`, and it must never wait for the device."""
        shapes, places = [x.shape for x in inputs], [x.data_ptr() for x in reads]
        key = (settings, *shapes, *places)
        found = self._seen.pop(key, 0)
        if isinstance(found, int):
            found = found + 1 if found < _PLAIN_CALLS else _record(function, inputs, reads)
        self._seen[key] = found
        if len(self._seen) > _KEPT:
            del self._seen[next(iter(self._seen))]
        if isinstance(found, int):
            return function(*inputs)
        for recorded, given in zip(found.inputs, inputs, strict=True):
            recorded.copy_(given)
        found.graph.replay()
        return found.output.clone()


def _record(
    function: Callable[..., Tensor], inputs: Sequence[Tensor], reads: Sequence[Tensor]
) -> _Graph:
    with torch.inference_mode(False):
        own = [x.clone() for x in inputs]
    with torch.cuda.device(own[0].device):
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            function(*own)  # libraries set up a stream on first use, which cannot be recorded
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            output = function(*own)
    return _Graph(graph, own, output, reads)
