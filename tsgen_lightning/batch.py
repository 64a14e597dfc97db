"""The windows that a model trains on, or is asked to complete."""

from typing import NamedTuple

import torch
from torch import Tensor


class Batch(NamedTuple):
    """Encoded windows. An absent kind of condition has width 0."""

    values: Tensor
    """(batch, time, feature), finite everywhere: cells that were not observed are imputed."""
    observed: Tensor
    """(batch, time, feature), boolean."""
    static: Tensor
    """(batch, width): conditions that hold for the whole window."""
    dynamic: Tensor
    """(batch, time, width): calendar and covariates."""
    history: Tensor
    """(batch, span, feature): means over the spans that end where the window's overlap ends."""
    key: Tensor
    """(batch,): each window's number, which also keys its noise."""

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(part.to(device) for part in self))


class Shape(NamedTuple):
    """The sizes that a model is built for."""

    time: int
    features: int
    static: int
    dynamic: int
    overlap: int
    """The steps that each window of a rollout takes over from the one before."""
    spans: int
    """Of `Batch.history`."""


LARGEST_BATCH = 128


def usual_batch_size(window: int) -> int:
    """Long windows come fewer at a time: more steps then teach more than larger ones would."""
    return min(max(6144 // window, 16), LARGEST_BATCH)
