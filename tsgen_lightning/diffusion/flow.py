"""The way from noise to the windows of one batch, as one network sees it."""

from collections.abc import Callable

from torch import Tensor

from tsgen_lightning.diffusion.noise import Coordinates
from tsgen_lightning.diffusion.schedules import Schedule


class Flow:
    """What a sampler needs: an angle at each of the noise `levels`, and the velocity there."""

    def __init__(
        self,
        denoiser: Callable[[Tensor, Tensor], Tensor],
        space: Coordinates,
        schedule: Schedule,
        levels: Tensor,
    ) -> None:
        self.denoiser, self.space, self.levels = denoiser, space, levels[:, None]
        self.angles = [space.angle(*schedule.scales(level)) for level in self.levels]

    def velocity(self, state: Tensor, index: int) -> Tensor:
        angle = self.angles[index]
        output = self.denoiser(self.space.inputs(state, angle), self.levels[index])
        return self.space.velocity(output, state, angle)
