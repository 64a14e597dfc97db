"""The tree score: can boosted trees tell generated windows from real ones by their texture?"""

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.metrics.base import Comparison
from tsgen_lightning.metrics.cells import thinned
from tsgen_lightning.metrics.texture import textures
from tsgen_lightning.metrics.training import blocked_splits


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
