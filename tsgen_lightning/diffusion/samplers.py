"""Samplers. They all work on one form of the path, in which every direction has unit variance:

    state = sin(angle) * data + cos(angle) * noise
    velocity = d state / d angle = cos(angle) * data - sin(angle) * noise

Each direction has its own angle. The expected velocity of Gaussian data is zero, so the Gaussian
part of the problem is solved exactly at any number of steps.
"""

from collections.abc import Callable, Sequence

from torch import Tensor

from tsgen_lightning.errors import InputError
from tsgen_lightning.parts import Part

Velocity = Callable[[Tensor, int], Tensor]
"""The expected velocity of a state, at the angle with this index."""


class Sampler(Part):
    def __init__(self, steps: int) -> None:
        if steps < 1:
            raise InputError(f"The sampler's steps are {steps}; it needs at least 1.")
        self.steps = steps

    def __call__(
        self, velocity: Velocity, angles: Sequence[Tensor], noise: Callable[[], Tensor]
    ) -> Tensor:
        """Carry `noise()` through `angles`, which rise to a right angle."""
        raise NotImplementedError


class Multistep(Sampler):
    """Second-order Adams-Bashforth, deterministic. Each network call also corrects the step that
    led to it by the trapezoid rule, which halves the error at no cost."""

    def __init__(self, steps: int = 10) -> None:
        super().__init__(steps)

    def __call__(
        self, velocity: Velocity, angles: Sequence[Tensor], noise: Callable[[], Tensor]
    ) -> Tensor:
        state = before = noise()
        earlier = None
        for index in range(len(angles) - 1):
            stride = angles[index + 1] - angles[index]
            slope = current = velocity(state, index)
            if earlier is not None:
                last = angles[index] - angles[index - 1]
                state = before.addcmul(last / 2, earlier + current)
                # A direction whose angle leaps would extrapolate far past what two slopes say.
                slope = earlier.lerp(current, 1 + (stride / (2 * last + 1e-12)).clamp(max=2))
            before, state, earlier = state, state.addcmul(stride, slope), current
        return state


def leap(velocity: Velocity, angles: Sequence[Tensor], noise: Callable[[], Tensor]) -> Tensor:
    """The steps of a distilled network. Each spans two intervals of `angles`, at the velocity that
    its state would have between them, which is close even before the network is tuned to it."""
    state = noise()
    for index in range(1, len(angles), 2):
        state = state.addcmul(angles[index + 1] - angles[index - 1], velocity(state, index))
    return state


class Ancestral(Sampler):
    """Algorithm 2 of Ho et al. (2020), with fresh noise of variance beta at each step."""

    def __init__(self, steps: int = 100) -> None:
        super().__init__(steps)

    def __call__(
        self, velocity: Velocity, angles: Sequence[Tensor], noise: Callable[[], Tensor]
    ) -> Tensor:
        state = noise()
        for index in range(len(angles) - 1):
            now, then = angles[index], angles[index + 1]
            data = now.sin() * state + now.cos() * velocity(state, index)
            if index == len(angles) - 2:
                break
            alpha = (now.sin() / then.sin()) ** 2
            mean = then.sin() * (1 - alpha) * data + alpha.sqrt() * then.cos() ** 2 * state
            state = mean / now.cos() ** 2 + (1 - alpha).sqrt() * noise()
        return data
