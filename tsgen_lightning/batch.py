"""The windows that a model trains on, or is asked to complete."""

import math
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
    key: Tensor
    """(batch,): each window's number, which also keys its noise."""

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(part.to(device) for part in self))


class Turns(NamedTuple):
    """Rows of events or of sparse readings, each with what its series had shown before it."""

    inputs: Tensor
    """(row, width): the history, the time and the static conditions."""
    last: Tensor
    """(row, column): the bin of each column's last reading."""
    bins: Tensor
    """(row, column), with one past the last bin for a blank."""
    repeats: Tensor
    """(row, column): whether the reading equals the last."""
    earlier: Tensor
    """(row, column of labels, lag): the bins of its last readings, the newest first."""
    offsets: Tensor
    """(row, choice of wait), in log odds."""
    final: Tensor
    """(row,): the bin of the wait that would reach the series' last step."""
    waits: Tensor
    """(row, choice of wait): how likely each makes the row's wait, as a logarithm."""

    def to(self, device: torch.device) -> "Turns":
        return Turns(*(part.to(device) for part in self))


class Shape(NamedTuple):
    """The sizes that a model is built for."""

    time: int
    features: int
    static: int
    dynamic: int
    overlap: int
    """The known steps with which a window begins that continues a series."""


LARGEST_BATCH = 128
FEW_FEATURES = 6
"""With more, a token of the default network holds one step instead of several."""


def usual_batch_size(shape: Shape) -> int:
    """Long windows come fewer at a time: more steps then teach more than larger ones would."""
    rows = 6144 if shape.features <= FEW_FEATURES else 3072
    return min(max(rows // shape.time, 16), LARGEST_BATCH)


def bridge(window: int) -> slice:
    """The steps of a window that close the gap between two anchors: about its middle half. The
    anchors' spacing shares no factor with a day or a week, so no hour always has the seams."""
    usual = max(1, window // 2 - 1)
    fitting = (gap for gap in range(usual, window - 1) if math.gcd(window + gap, 42) == 1)
    gap = next(fitting, usual)
    begin = max(1, (window - gap) // 2)
    return slice(begin, begin + gap)


def anchor_stride(window: int) -> int:
    """The steps from one anchor's start to the next one's."""
    gap = bridge(window)
    return window + gap.stop - gap.start
