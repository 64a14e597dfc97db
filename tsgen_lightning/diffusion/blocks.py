"""The Gaussians of all groups of features that have one size, handled in one batch."""

import torch
from torch import Tensor, nn

from tsgen_lightning.batch import Shape
from tsgen_lightning.diffusion.conditioning import Posterior, condition, estimate_covariance


class Blocks(nn.Module):
    """A block's entries are its cells, feature by feature, then history."""

    features: Tensor
    mean: Tensor
    covariance: Tensor

    def __init__(self, groups: list[list[int]], shape: Shape, unit_root: list[bool]) -> None:
        super().__init__()
        self.count, self.size = len(groups), len(groups[0])
        self.shape, self.time, self.cells = shape, shape.time, self.size * shape.time
        self.order = [feature for group in groups for feature in group]
        self.unit_root = torch.tensor([unit_root[group[0]] for group in groups])
        entries = self.size * (shape.time + shape.spans)
        self.register_buffer("features", torch.tensor(self.order), persistent=False)
        self.register_buffer("mean", torch.zeros(self.count, entries))
        # Stored as integers, since the small eigenvalues need float64, which casting a model
        # would lose and some devices lack.
        identity = torch.eye(entries, dtype=torch.float64).repeat(self.count, 1, 1)
        self.register_buffer("covariance", identity.view(torch.int64))

    def entries(self, values: Tensor, history: Tensor) -> Tensor:
        """(batch, time, feature) and (batch, span, feature) to (batch, block, entry)."""
        features = self.features if values.device == self.features.device else self.order
        parts = (
            part.mT[:, features].reshape(len(part), self.count, -1) for part in (values, history)
        )
        return torch.cat(list(parts), -1)

    def fit(self, values: Tensor, history: Tensor) -> None:
        entries = self.entries(values, history).transpose(0, 1).double()
        mean = entries.mean(1, keepdim=True)
        covariance = estimate_covariance(entries - mean, self.time, self.cells)
        self.mean.copy_(mean[:, 0])
        self.covariance.copy_(covariance.view(torch.int64))

    def posterior(self, mask: Tensor) -> Posterior:
        """Given the cells that are true in `mask` (time, feature). A unit root has no history."""
        # History ends where the overlap does, so it is known only if all of that is.
        remembered = mask[: self.shape.overlap].all(0).expand(self.shape.spans, -1)
        known = self.entries(mask[None], remembered[None])[0]
        known[self.unit_root, self.cells :] = False
        covariance = self.covariance.cpu().view(torch.float64)
        level = covariance.diagonal(dim1=1, dim2=2)[:, : self.cells]
        level = level.view(self.count, self.size, -1).mean(2).sqrt().repeat_interleave(self.time, 1)
        level = nn.functional.pad(level, (0, known.shape[1] - self.cells)) * self.unit_root[:, None]
        parts = condition(covariance, known, self.time, self.cells, level)
        return Posterior(*(part.to(self.mean.device) for part in parts))
