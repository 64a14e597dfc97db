import numpy as np
import pytest

from tsgen_lightning.encoding.sites import fit_site_effects

SITES = np.linspace(-1.7, 1.7, 12)[:, None]
SERIES = np.arange(12).repeat(2000)
CYCLE = np.sin(np.arange(len(SERIES)) * np.pi / 12)[:, None]


def fit(levels, window=24):
    noise = np.random.default_rng(0).normal(size=(len(SERIES), 1))
    residual = levels[SERIES] + SITES[SERIES] * CYCLE + noise
    numeric, eligible = np.array([0]), np.array([True])
    return fit_site_effects(residual, SERIES, SITES, numeric, CYCLE, [0], eligible, window)


def test_a_curved_level_and_a_changing_cycle_are_interpolated():
    effects = fit(SITES**2)
    level, peak = effects(np.array([[0.9]]), np.array([[0.0], [1.0]]), np.array([0, 0]))[:, 0]
    assert level == pytest.approx(0.81, abs=0.1)
    assert peak - level == pytest.approx(0.9, abs=0.1)


def test_levels_that_cannot_be_predicted_are_left_to_be_drawn():
    assert fit(3 * np.random.default_rng(1).normal(size=SITES.shape)) is None


def test_short_records_get_no_effects_of_their_own():
    assert fit(SITES**2, window=200) is None
