import pytest
import torch

from tsgen_lightning.batch import Shape
from tsgen_lightning.diffusion.fitted import Fitted
from tsgen_lightning.diffusion.kernels import GaussianProcess, OrnsteinUhlenbeck, White
from tsgen_lightning.diffusion.masks import shared_masks, training_mask
from tsgen_lightning.seeding import KeyedNoise

TIME, COUNT = 12, 30_000
LAG = (torch.arange(TIME)[:, None] - torch.arange(TIME)).abs()


def normal(features, key=0):
    return KeyedNoise(torch.arange(COUNT) + key * COUNT)(TIME, features)


def draw(noise, values, known):
    """What the process gives by itself, with no network."""
    values = values.expand(COUNT, -1, -1)
    space = noise.given(values, known[None])
    return space.values(space.white(normal(values.shape[2], key=1)))


def fitted(data, groups, unit_root=False):
    noise = Fitted()
    noise.build(Shape(TIME, data.shape[2], 0, 0, TIME // 2), groups, [unit_root] * data.shape[2])
    noise.fit(data)
    return noise


@pytest.mark.parametrize(
    ("noise", "covariance"),
    [
        (GaussianProcess(0.1), torch.exp(-((LAG / 11 / 0.1) ** 2))),
        (OrnsteinUhlenbeck(0.5), torch.exp(-0.5 * LAG / 11)),
        (White(), torch.eye(TIME)),
    ],
)
def test_kernel_noise_has_its_covariance_and_independent_features(noise, covariance):
    noise.build(Shape(TIME, 2, 0, 0, TIME // 2), [[0], [1]], [False, False])
    drawn = draw(noise, torch.zeros(1, TIME, 2), torch.zeros(TIME, 2, dtype=torch.bool))
    expected = torch.block_diag(covariance, covariance)
    torch.testing.assert_close(drawn.mT.flatten(1).T.cov(), expected, atol=0.04, rtol=0)


def test_fitted_noise_conditions_exactly_on_known_cells():
    covariance = 0.9**LAG
    noise = fitted(torch.linalg.cholesky(covariance) @ normal(1) + 0.5, [[0]])
    known = (torch.arange(TIME) < 3) | (torch.arange(TIME) > 9)
    values = torch.linspace(2, -1, TIME)
    drawn = draw(noise, values.view(1, -1, 1), known[:, None])[..., 0]

    gain = covariance[:, known] @ covariance[known][:, known].inverse()
    torch.testing.assert_close(drawn.mean(0), 0.5 + gain @ (values[known] - 0.5), atol=0.03, rtol=0)
    torch.testing.assert_close(
        drawn.T.cov(), covariance - gain @ covariance[known], atol=0.02, rtol=0
    )
    assert (drawn[:, known] - values[known]).abs().max() < 1e-4


def test_the_network_sees_a_jump_in_its_own_cell():
    noise = fitted(normal(1).cumsum(1), [[0]])
    jump = 20.0 * (torch.arange(TIME) >= 7).view(1, TIME, 1)
    space = noise.given(jump, torch.zeros(1, TIME, 1, dtype=torch.bool))
    seen = space.inputs(space.latent(jump), torch.tensor(1.0))[0, :, 0]
    torch.testing.assert_close(seen, 20.0 * (torch.arange(TIME) == 7), atol=0.5, rtol=0)


def test_unknown_cells_do_not_reach_the_network():
    noise = fitted(normal(2).cumsum(1), [[0], [1]])
    known = torch.zeros(1, TIME, 2, dtype=torch.bool)
    known[:, :4, 0] = True
    values = normal(2)[:5]
    first = noise.given(values, known)
    second = noise.given(values + 9.0 * ~known, known)
    assert torch.equal(first.mask_conditioning, second.mask_conditioning)
    assert torch.equal(first.mean, second.mean)


def test_a_group_stays_together_around_a_feature_that_is_not_in_it():
    level, other, gap = normal(3).unbind(-1)
    noise = fitted(torch.stack([level, other, level + 0.01 * gap], -1), [[0, 2], [1]])
    drawn = draw(noise, torch.zeros(1, TIME, 3), torch.zeros(TIME, 3, dtype=torch.bool))
    assert (drawn[..., 2] - drawn[..., 0]).std() == pytest.approx(0.01, rel=0.05)
    assert (drawn[..., 1] - drawn[..., 0]).std() == pytest.approx(2**0.5, rel=0.05)


def test_a_unit_root_feature_continues_alike_from_any_level():
    noise = fitted(normal(1)[:, :1] + 0.05 * normal(1, key=3).cumsum(1), [[0]], unit_root=True)
    known = (torch.arange(TIME) < 6)[:, None]
    near, far = (draw(noise, torch.full((1, TIME, 1), level), known) for level in (0.0, 30.0))
    torch.testing.assert_close(far - 30, near, atol=0.01, rtol=0)


def test_training_comes_round_to_every_kind_of_mask():
    masks = torch.stack(
        [training_mask(Shape(TIME, 3, 0, 0, TIME // 2), (1, 2), turn, 16) for turn in range(64)]
    )
    assert (~masks.flatten(1).any(1)).float().mean() == 0.5
    assert masks[1].all(1).tolist() == [True] * 3 + [False] * 5 + [True] * 4
    assert masks[5].all(1).tolist() == [True] * 6 + [False] * 6
    assert len(masks.unique(dim=0)) > 10
    assert torch.equal(masks[..., 1], masks[..., 2])


def test_windows_that_share_a_mask_are_conditioned_once():
    known = torch.tensor([0, 0, 1, 1, 1, 1], dtype=torch.bool).view(6, 1, 1)
    assert shared_masks(known).flatten().tolist() == [False, True, True]
    assert len(shared_masks(known[2:])) == 1


def test_training_conditions_on_each_mask_only_once(monkeypatch):
    monkeypatch.setattr("tsgen_lightning.diffusion.fitted.CACHE_CELLS", 1)
    shape, noise = Shape(96, 4, 0, 0, 48), Fitted()
    noise.build(shape, [[feature] for feature in range(4)], [False] * 4)
    masks = [training_mask(shape, (1,) * 4, turn, noise.patterns) for turn in range(64)]
    first = [noise.prepared(mask)[0] for mask in masks]
    assert len({mask.numpy().tobytes() for mask in masks}) == noise.patterns + 3
    assert all(noise.prepared(mask)[0] is kept for mask, kept in zip(masks, first, strict=True))
