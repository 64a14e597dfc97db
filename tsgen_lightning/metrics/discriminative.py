"""Discriminative scores: can a GRU (DS), or can boosted trees, tell generated from real?"""

from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from tsgen_lightning.metrics.collector import Comparison
from tsgen_lightning.metrics.dynamics import textures
from tsgen_lightning.metrics.grus import (
    RUNS,
    WIDTH,
    Fold,
    answers,
    blocked_splits,
    cropped,
    pick,
    require_windows,
    trained,
)
from tsgen_lightning.metrics.missing import carried, extent, share_gaps, standardise, thinned
from tsgen_lightning.networks.scoring import ScoringGRUs
from tsgen_lightning.seeding import generator

_STEPS = 600
_GAIN = 3
"""On standardised inputs. At 1, most runs never find jitter that is small beside the range."""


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
    return _discriminate(sets, splits, steps, seed, width=WIDTH, layers=2, half=32, rate=1e-2)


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
    return _discriminate(
        sets, splits, steps, seed, width, layers=1, half=128, rate=1e-3, decay=False
    )


def _discriminate(
    sets: list[Tensor],
    splits: list[tuple[Fold, Fold]],
    steps: int,
    seed: int,
    width: int,
    layers: int,
    half: int,
    rate: float,
    decay: bool = True,
) -> Tensor:
    random = generator(seed, "discriminative")
    pools = [[pair[side].train for pair in splits] for side in (0, 1)]

    def loss(grus: ScoringGRUs) -> Tensor:
        batch = [sets[side][pick(pools[side], half, random)] for side in (0, 1)]
        logits = grus(torch.cat(batch, 1))[:, :, -1, 0]
        is_generated = (torch.arange(2 * half) >= half).float().expand_as(logits)
        return binary_cross_entropy_with_logits(logits, is_generated)

    features = sets[0].shape[2]
    grus = trained(
        lambda: ScoringGRUs(RUNS, features, 1, width, layers, random), loss, steps, rate, decay
    )
    accused = [(answers(grus, windows)[:, :, -1, 0] > 0).double() for windows in sets]
    edges = [
        accused[1][run, generated.test].mean() - accused[0][run, real.test].mean()
        for run, (real, generated) in enumerate(splits)
    ]
    return torch.stack(edges).abs() / 2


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
