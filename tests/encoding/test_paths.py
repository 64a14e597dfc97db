import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgen_lightning.encoding.profiles import Profiles
from tsgen_lightning.encoding.quantiles import NORMAL_SCORES
from tsgen_lightning.encoding.rows import Rows
from tsgen_lightning.encoding.volatility import fit_volatility, in_other_eras
from tsgen_lightning.timeaxis.segments import Segments

STEPS = np.arange(900)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 999), st.floats(-3, 3), st.floats(0, 0.95))
def test_a_profile_gives_normal_residuals_and_back_whatever_its_scale_and_ties(seed, power, ties):
    random, zeros = np.random.default_rng(seed), np.zeros(900, int)
    values = 10**power * random.lognormal(size=(900, 1)) * (random.random((900, 1)) > ties)
    profiles, timeline = (
        Profiles([0], [-np.inf], [NORMAL_SCORES.tolist()], 16, [], []),
        random.random((900, 3)),
    )
    own = profiles.estimated(values, timeline)[None]
    rows, features = (
        Rows(STEPS, STEPS, zeros, np.empty((1, 0)), timeline, zeros, own, zeros),
        values.copy(),
    )
    profiles.normalised(features, rows)
    assert (features.mean(), features.std()) == pytest.approx((0, 1), abs=0.15)
    profiles.restored(features, rows)
    np.testing.assert_allclose(features, values, atol=1e-4 * 10**power, rtol=1e-4)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 999), st.integers(1, 899))
def test_prices_come_back_from_their_even_walk_and_its_size(seed, cut):
    random = np.random.default_rng(seed)
    walk = (random.standard_t(3, 900) * np.exp(np.sin(STEPS / 50))).cumsum()
    prices = walk[:, None] + random.normal(size=(900, 2)) / 10
    volatility = fit_volatility([0, 1], prices, 0 * STEPS, STEPS)
    segments = Segments.of_lengths(np.arange(2), np.zeros(2, int), np.array([cut, 900 - cut]))
    features = prices.copy()
    volatility.restored(features, volatility.calmed(features, segments), segments)
    same = np.isclose(np.diff(features, axis=0), np.diff(prices, axis=0), atol=1e-6)
    assert same.mean() > 0.99  # the very largest shocks are clipped
    np.testing.assert_allclose(features[[0, cut]], prices[[0, cut]])


def test_days_without_trade_do_not_make_the_next_move_a_huge_shock():
    moves = np.random.default_rng(0).standard_t(5, 900)
    moves[:240] *= np.arange(240) % 60 == 0
    volatility = fit_volatility([0], moves.cumsum()[:, None], 0 * STEPS, STEPS)
    assert np.abs(volatility.shocks).max() < 8


def test_a_jump_after_a_calm_time_is_not_multiplied_in_a_wild_one():
    moves = np.random.default_rng(0).standard_t(5, 900) * np.where(STEPS < 400, 0.02, 1)
    moves[200] = 5
    volatility = fit_volatility([0], moves.cumsum()[:, None], 0 * STEPS, STEPS)
    walk = np.array([[0], [4 * volatility.usual]])
    volatility.restored(walk, np.full(2, 2), Segments.of_lengths(*np.array([[0], [0], [2]])))
    assert max(volatility.shocks) > 50
    assert 5 < walk[1, 0] < 1.7 * abs(moves).max()


def test_sizes_in_other_eras_vary_as_much_and_together_but_tell_no_date():
    steps = np.arange(8000)[:, None]
    era, noise = np.sin(steps / 100), np.random.default_rng(0).normal(size=(8000, 2))
    sizes = era + 0.3 * noise + 5 * (steps >= 4000)
    moved = in_other_eras(sizes, Segments.of_lengths(np.arange(2), np.zeros(2), np.full(2, 4000)))
    for own in slice(4000), slice(4000, None):
        np.testing.assert_allclose(np.cov(moved[own].T), np.cov(sizes[own].T), atol=0.05)
        assert moved[own].mean() == pytest.approx(sizes[own].mean(), abs=0.05)
        assert abs(np.corrcoef(moved[own, 0], era[own, 0])[0, 1]) < 0.15
