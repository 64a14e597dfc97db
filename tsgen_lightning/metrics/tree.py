"""The tree score: can boosted trees tell generated windows from real ones by their texture?"""

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.metrics.base import Comparison
from tsgen_lightning.metrics.cells import carried, share_gaps, standardise, thinned
from tsgen_lightning.metrics.training import blocked_splits


def tree_score(
    real: Tensor, generated: Tensor, places: tuple[Tensor, Tensor] | None = None, seed: int = 0
) -> Tensor:
    """|balanced accuracy - 0.5| on windows that the trees have not seen, for each of 4 runs."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    splits = blocked_splits(real, generated, places, seed)
    sets = [_texture(carried(part)) for part in share_gaps(*standardise(real, generated))]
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


def _texture(windows: Tensor) -> Tensor:
    """Summaries of the values, of the sizes of their changes, and of the bends in those."""
    found = [windows.mean(1), windows.amin(1), windows[:, -1] - windows[:, 0]]
    for order in range(min(3, windows.shape[1])):
        series = windows.diff(n=order, dim=1).abs() if order else windows
        found += [series.amax(1), series.median(1).values, series.std(1, correction=0)]
    # Rounding hides how the numbers were stored, which is no property of the series.
    return torch.cat(found, 1).double().round(decimals=5)


class TreeScore(Comparison):
    """Mean of `tree_score`. 0 is best and 0.5 is worst."""

    def __init__(self, seed: int = 0, sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute)
        self.seed = seed

    def parts(self) -> Tensor:
        return tree_score(*self.sets(), self.places(), self.seed)
