"""Discriminative scores: can a GRU (DS), or can boosted trees, tell generated from real?"""

from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from tsgen_lightning.metrics.collector import Comparison
from tsgen_lightning.metrics.dynamics import textures
from tsgen_lightning.metrics.grus import (
    RUNS,
    WIDTH,
    Fold,
    answers,
    blocked_splits,
    cropped,
    in_turns,
    pick,
    require_windows,
    stride_for,
    trained,
)
from tsgen_lightning.metrics.missing import carried, extent, share_gaps, standardise, thinned
from tsgen_lightning.networks.scoring import ScoringGRUs
from tsgen_lightning.seeding import generator

_STEPS = 300
_GAIN = 3
"""On standardised inputs. At 1, most runs never find jitter that is small beside the range."""
_CHANGE_GAIN = 2
"""A further one on the changes within a turn, for the same reason."""


class _Protocol(NamedTuple):
    width: int
    layers: int
    stride: int
    voting: slice
    """The turns whose answers are averaged."""
    half: int
    """Windows of each kind in a batch."""
    rate: float
    decay: bool


def discriminative_score(
    real: Tensor,
    generated: Tensor,
    places: tuple[Tensor, Tensor] | None = None,
    steps: int = _STEPS,
    seed: int = 0,
) -> Tensor:
    """|balanced accuracy - 0.5| of a 2-layer GRU on windows it has not seen, for each of 4 runs."""
    splits = blocked_splits(real, generated, places, seed)
    sets = [_GAIN * cropped(carried(part)) for part in share_gaps(*standardise(real, generated))]
    protocol = _Protocol(WIDTH, 2, stride_for(sets[0]), slice(None), 32, 1.5e-2, decay=True)
    return _discriminate(sets, splits, steps, seed, protocol)


def literature_score(real: Tensor, generated: Tensor, steps: int = 2000, seed: int = 0) -> Tensor:
    """The protocol of Yoon et al. (2019), for comparison with published figures.

    One narrow layer reads values scaled to [0, 1]. The split is 80/20 at random, so overlapping
    windows fall on both sides of it.
    """
    require_windows(real, generated)
    low, span = extent(real)
    sets = [carried((part - low) / span) for part in share_gaps(real, generated)]
    random = generator(seed, "literature")

    def split(windows: Tensor) -> Fold:
        order = torch.randperm(len(windows), generator=random)
        return Fold(*order.tensor_split([len(order) * 4 // 5]))

    splits = [(split(real), split(generated)) for _ in range(RUNS)]
    width = max(real.shape[2] // 2, 1)
    protocol = _Protocol(width, 1, 1, slice(-1, None), 128, 1e-3, decay=False)
    return _discriminate(sets, splits, steps, seed, protocol)


def _discriminate(
    sets: list[Tensor], splits: list[tuple[Fold, Fold]], steps: int, seed: int, protocol: _Protocol
) -> Tensor:
    width, layers, stride, voting, half, rate, decay = protocol
    random = generator(seed, "discriminative")
    pools = [[pair[side].train for pair in splits] for side in (0, 1)]

    def loss(grus: ScoringGRUs, step: int) -> Tensor:
        batch = torch.cat([sets[side][pick(pools[side], half, random)] for side in (0, 1)], 1)
        turns = in_turns(batch, stride, step % stride, _CHANGE_GAIN)
        logits = grus(turns)[:, :, voting, 0].mean(2)
        is_generated = (torch.arange(2 * half) >= half).float().expand_as(logits)
        return binary_cross_entropy_with_logits(logits, is_generated)

    inputs = stride * sets[0].shape[2]
    grus = trained(
        lambda: ScoringGRUs(RUNS, inputs, 1, width, layers, random), loss, steps, rate, decay
    )

    def accused(side: int) -> Tensor:
        """For each run, the share of its test windows that it takes for generated."""
        tested = pad_sequence([pair[side].test for pair in splits], True, -1)
        logits = answers(grus, sets[side][tested], stride, _CHANGE_GAIN)[:, :, voting, 0].mean(2)
        return (logits > 0).double().where(tested >= 0, torch.nan).nanmean(1)

    return (accused(1) - accused(0)).abs() / 2


class DiscriminativeScore(Comparison):
    """Mean of `discriminative_score`, or of `literature_score`. 0 is best and 0.5 is worst."""

    def __init__(
        self,
        protocol: Literal["paper", "literature"] = "paper",
        steps: int | None = None,
        seed: int = 0,
        sync_on_compute: bool = True,
    ) -> None:
        super().__init__(sync_on_compute)
        self.protocol, self.steps, self.seed = protocol, steps, seed

    def parts(self) -> Tensor:
        if self.protocol == "literature":
            return literature_score(*self.sets(), self.steps or 2000, self.seed)
        return discriminative_score(*self.sets(), self.places(), self.steps or _STEPS, self.seed)


def tree_score(
    real: Tensor, generated: Tensor, places: tuple[Tensor, Tensor] | None = None, seed: int = 0
) -> Tensor:
    """|balanced accuracy - 0.5| on windows that the trees have not seen, for each of 4 runs."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    splits = blocked_splits(real, generated, places, seed)
    sets = [part.flatten(1) for part in textures(real, generated)]
    edges = []
    for pair in splits:
        count = min(len(split.train) for split in pair)
        train = [
            windows[split.train[thinned(len(split.train), count)]]
            for windows, split in zip(sets, pair, strict=True)
        ]
        trees = HistGradientBoostingClassifier(
            max_iter=60,
            learning_rate=0.15,
            max_leaf_nodes=16,
            max_bins=127,
            min_samples_leaf=min(20, max(count // 4, 1)),
            early_stopping=False,
            random_state=seed % 2**32,
        ).fit(torch.cat(train).numpy(), np.arange(2 * count) >= count)
        accused = [
            trees.predict(windows[split.test].numpy()).mean()
            for windows, split in zip(sets, pair, strict=True)
        ]
        edges.append(abs(accused[1] - accused[0]) / 2)
    return torch.tensor(edges)


class TreeScore(Comparison):
    """Mean of `tree_score`. 0 is best and 0.5 is worst."""

    def __init__(self, seed: int = 0, sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute)
        self.seed = seed

    def parts(self) -> Tensor:
        return tree_score(*self.sets(), self.places(), self.seed)
