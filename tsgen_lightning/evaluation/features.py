"""Columns as numbers that can be averaged and compared."""

import numpy as np
import torch
from torch import Tensor

from tsgen_lightning.datamodules.excerpt import Excerpt
from tsgen_lightning.metrics.ensemble import Ruler


class Features:
    """An angle becomes its sine and cosine, and a category one indicator per label."""

    def __init__(self, like: Excerpt) -> None:
        self.columns = like.names
        self.periods, self.categories = like.periods, like.categories
        self.names: list[str] = []
        owner = []
        for place, name in enumerate(like.names):
            parts = ["sin", "cos"] if name in like.periods else like.categories.get(name)
            labels = [name] if parts is None else [f"{name} ({part})" for part in parts]
            self.names += labels
            owner += [place] * len(labels)
        self.owner = torch.tensor(owner)
        self.plain = [n for n in like.names if n not in like.periods and n not in like.categories]

    def __call__(self, values: np.ndarray) -> Tensor:
        """(..., column) to (..., feature)."""
        found = []
        for name, column in zip(self.columns, np.moveaxis(values, -1, 0), strict=True):
            if name in self.periods:
                angle = column / self.periods[name] % 1 * 2 * np.pi
                found += [np.sin(angle), np.cos(angle)]
            elif name in self.categories:
                labels = range(len(self.categories[name]))
                found += [np.where(np.isnan(column), np.nan, column == label) for label in labels]
            else:
                found.append(column)
        return torch.from_numpy(np.stack(found, -1)).double()

    def by_column(self, scores: Tensor) -> Tensor:
        """(feature,) to (column,), by averaging each column's features."""
        return torch.stack([scores[self.owner == at].nanmean() for at in range(len(self.columns))])

    @property
    def ruler(self) -> Ruler:
        """For the columns as they are."""
        return Ruler(
            {at: self.periods[n] for at, n in enumerate(self.columns) if n in self.periods},
            tuple(at for at, name in enumerate(self.columns) if name in self.categories),
        )
