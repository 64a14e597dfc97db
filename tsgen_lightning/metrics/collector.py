"""What every metric shares: windows kept as state, and gathered from any number of ranks."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from tsgen_lightning.errors import InputError
from tsgen_lightning.metrics.places import apart


class NotScorable(InputError):
    """A score cannot be computed from this data, mostly because there is too little."""


class Collector(Metric):
    """A metric whose states are lists of tensors. A rank may contribute nothing."""

    full_state_update = False

    def __init__(self, states: tuple[str, ...], sync_on_compute: bool = True) -> None:
        super().__init__(dist_sync_fn=_gather, sync_on_compute=sync_on_compute)
        for name in states:
            self.add_state(name, default=[], dist_reduce_fx="cat")

    def keep(
        self, name: str, values: Tensor | np.ndarray, dtype: torch.dtype = torch.float64
    ) -> None:
        values = torch.from_numpy(values.copy()) if isinstance(values, np.ndarray) else values
        getattr(self, name).append(values.detach().cpu().to(dtype))

    def kept(self, name: str) -> Tensor:
        state = getattr(self, name)
        if not len(state):
            raise NotScorable("there are no windows")
        return dim_zero_cat(state).cpu()

    def parts(self) -> Tensor:
        """The score of each column, or of each run, from the windows that this process holds."""
        raise NotImplementedError

    def compute(self) -> Any:
        return self.parts().nanmean()


class Comparison(Collector):
    """Compares two sets of (window, time, feature), of any sizes, with NaN where missing.
    Here and in every other metric, a NumPy array does as well as a tensor.

    Places are (window, 2): each window's series and first step. They tell which windows overlap;
    without them, none do.
    """

    higher_is_better: bool | None = False

    def __init__(self, sync_on_compute: bool = True) -> None:
        super().__init__(("real", "generated", "real_places", "generated_places"), sync_on_compute)

    def update(
        self,
        real: Tensor,
        generated: Tensor,
        real_places: Tensor | None = None,
        generated_places: Tensor | None = None,
    ) -> None:
        if real.ndim != 3 or real.shape[1:] != generated.shape[1:]:
            raise InputError(
                "Both sets must be (window, time, feature) with equal time and feature, "
                f"not {tuple(real.shape)} and {tuple(generated.shape)}."
            )
        sets = (("real", real, real_places), ("generated", generated, generated_places))
        for name, values, places in sets:
            self.keep(name, values)
            unknown = torch.full((len(values), 2), -1)
            self.keep(f"{name}_places", unknown if places is None else places, torch.long)

    def sets(self) -> tuple[Tensor, Tensor]:
        return self.kept("real"), self.kept("generated")

    def places(self) -> tuple[Tensor, Tensor]:
        """Windows that came without a place each get a series of their own."""
        real, generated = self.kept("real_places"), self.kept("generated_places")
        own_real, own_generated = apart(len(real), len(generated))
        return (
            own_real.where(real[:, :1] == -1, real),
            own_generated.where(generated[:, :1] == -1, generated),
        )


def _gather(local: Tensor, group: Any = None) -> list[Tensor]:
    """Unlike the default, this accepts a rank whose state has no shape or type yet."""
    shares: list[Any] = [None] * torch.distributed.get_world_size(group)
    torch.distributed.all_gather_object(shares, local.cpu(), group)
    return [share for share in shares if len(share)] or shares[:1]


class Draws(Collector):
    """Keeps (window, draw, time, column) by key. `compute` must be called on every rank."""

    def __init__(self) -> None:
        super().__init__(("keys", "draws"))

    def update(self, keys: Tensor, draws: Tensor) -> None:
        self.keep("keys", keys, torch.long)
        self.keep("draws", draws.nan_to_num(torch.nan, torch.nan, torch.nan))

    def compute(self) -> tuple[Tensor, Tensor]:
        """The distinct keys in order, and their draws."""
        keys, first = np.unique(self.kept("keys").numpy(), return_index=True)
        return torch.from_numpy(keys), self.kept("draws")[first]
