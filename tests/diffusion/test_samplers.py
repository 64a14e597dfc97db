import pytest
import torch

from tsgen_lightning.diffusion.samplers import Ancestral, Multistep
from tsgen_lightning.diffusion.schedules import Discrete, Straight
from tsgen_lightning.seeding import KeyedNoise

MEAN, DEVIATION = 1.5, 0.6


def sample(sampler, schedule, count=40_000):
    """With the exact velocity of data that is normal with MEAN and DEVIATION."""
    angles = torch.atan2(*schedule.scales(schedule.sampling_levels(sampler.steps)))

    def velocity(state, index):
        sin, cos = angles[index].sin(), angles[index].cos()
        surprise = (state - sin * MEAN) / (sin**2 * DEVIATION**2 + cos**2)
        return cos * (MEAN + sin * DEVIATION**2 * surprise) - sin * cos * surprise

    noise = KeyedNoise(torch.arange(count))
    return sampler(velocity, angles, lambda: noise(1))


@pytest.mark.parametrize(
    ("sampler", "schedule"),
    [
        (Multistep(10), Straight()),
        (Multistep(30), Discrete()),
        (Ancestral(100), Discrete()),
        (Ancestral(200), Straight()),
    ],
)
def test_a_sampler_draws_a_known_gaussian(sampler, schedule):
    drawn = sample(sampler, schedule)
    assert drawn.mean() == pytest.approx(MEAN, abs=0.02)
    assert drawn.std() == pytest.approx(DEVIATION, rel=0.03)


def test_multistep_converges_at_second_order_or_better():
    exact = MEAN + DEVIATION * KeyedNoise(torch.arange(100))(1)
    coarse, fine = ((sample(Multistep(n), Straight(), 100) - exact).abs().max() for n in (8, 16))
    assert fine < coarse / 3.5


def test_the_discrete_schedule_has_the_betas_of_tsdiff():
    schedule = Discrete()
    signal, noise = schedule.scales(torch.arange(101) / 100)
    betas = 1 - (signal[1:] / signal[:-1]) ** 2
    torch.testing.assert_close(betas, torch.linspace(1e-4, 0.2, 100), atol=1e-5, rtol=0)
    torch.testing.assert_close(signal**2 + noise**2, torch.ones(101))
    levels = schedule.training_levels(torch.tensor([0.0, 0.9999]))
    assert levels.tolist() == pytest.approx([0.01, 1.0])
