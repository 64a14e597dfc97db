"""The Gaussians of all groups of features that have one size, handled in one batch."""

import torch
from torch import Tensor, nn

from tsgen_lightning.batch import Shape
from tsgen_lightning.diffusion.conditioning import Posterior, condition, estimate_covariance


class Blocks(nn.Module):
    """A block's entries are its cells, feature by feature."""

    features: Tensor
    mean: Tensor
    covariance: Tensor

    def __init__(self, groups: list[list[int]], shape: Shape, unit_root: list[bool]) -> None:
        super().__init__()
        self.count, self.size = len(groups), len(groups[0])
        self.time, self.cells = shape.time, self.size * shape.time
        self.order = [feature for group in groups for feature in group]
        self.unit_root = torch.tensor([unit_root[group[0]] for group in groups])
        self.register_buffer("features", torch.tensor(self.order), persistent=False)
        self.register_buffer("mean", torch.zeros(self.count, self.cells))
        # Stored as integers, since the small eigenvalues need float64, which casting a model
        # would lose and some devices lack.
        identity = torch.eye(self.cells, dtype=torch.float64).repeat(self.count, 1, 1)
        self.register_buffer("covariance", identity.view(torch.int64))

    def entries(self, values: Tensor) -> Tensor:
        """(batch, time, feature) to (batch, block, cell)."""
        features = self.features if values.device == self.features.device else self.order
        return values.mT[:, features].reshape(len(values), self.count, -1)

    def fit(self, values: Tensor) -> None:
        entries = self.entries(values).transpose(0, 1).double()
        mean = entries.mean(1, keepdim=True)
        self.mean.copy_(mean[:, 0])
        self.covariance.copy_(estimate_covariance(entries - mean, self.time).view(torch.int64))

    def posterior(self, mask: Tensor) -> Posterior:
        """Given the cells that are true in `mask` (time, feature)."""
        covariance = self.covariance.cpu().view(torch.float64)
        level = covariance.diagonal(dim1=1, dim2=2).view(self.count, self.size, -1).mean(2).sqrt()
        level = level.repeat_interleave(self.time, 1) * self.unit_root[:, None]
        parts = condition(covariance, self.entries(mask[None])[0], self.time, level)
        return Posterior(*(part.to(self.mean.device) for part in parts))
