import numpy as np
import pytest
import torch

from tsgen_lightning.seeding import keyed_normals, subkeys
from tsgen_lightning.series.kriging import correction, interval_means
from tsgen_lightning.series.levels import MOST_HARMONICS, SlowLevels, against_mixing
from tsgen_lightning.series.measuring import variances_of_means
from tsgen_lightning.series.pyramid import DEPTH, autocovariance, fit_variances
from tsgen_lightning.series.seasonal import seasonal_autocovariance, seasonal_correction
from tsgen_lightning.series.sketch import Sketcher

PATHS, WINDOW = 20_000, 8
VARIANCES = np.zeros((DEPTH, 2))
VARIANCES[:7] = [[0.3, 0.05], [0.2, 0.05], [0.1, 0.1], [0.1, 0.1], [0.1, 0.2], [0.1, 0.2], [0, 0.3]]
ROOT = np.array([[0.8, 0.6], [0.6, 0.8]])


def sketcher(**arrays):
    levels = SlowLevels(2, 0, 0)
    levels.assign(**{"variances": VARIANCES} | arrays)
    return Sketcher(levels, [False, False], WINDOW, np.array([-1]), torch.arange(1), 0, None)


def draw(source, first, length, paths=PATHS):
    return source.draw(np.zeros(paths, int), np.arange(paths), np.full(paths, first), length)


def test_keyed_normals_are_standard_and_depend_only_on_their_key():
    keys = subkeys(torch.arange(PATHS), 0)
    draws = keyed_normals(keys, 3)
    torch.testing.assert_close(draws.T.cov(), torch.eye(3), atol=0.03, rtol=0)
    assert torch.equal(draws[5:9], keyed_normals(keys[5:9], 3))


def test_a_sketch_has_its_covariance_and_is_the_same_from_any_start():
    drawn = draw(sketcher(), -37, 100)
    found = (drawn[:, :1] * drawn).mean(0)
    np.testing.assert_allclose(found, autocovariance(VARIANCES, 100), atol=0.04)
    np.testing.assert_allclose(draw(sketcher(), 12, 9, 5), drawn[:5, 49:58], atol=1e-5)


def test_a_seasonal_sketch_has_its_covariance_and_gives_white_noise():
    seasonal = np.zeros((DEPTH, MOST_HARMONICS, 2))
    seasonal[1, 0], seasonal[3, 1, 0], seasonal[-1, 2, 1] = 0.5, 0.4, 0.3
    source = sketcher(seasonal=seasonal, period=np.array(7))
    drawn = draw(source, -37, 100)
    found = np.mean([drawn[:, [at]] * drawn[:, at : at + 90] for at in range(7)], (0, 1))
    wanted = autocovariance(VARIANCES, 90) + seasonal_autocovariance(seasonal, 7, 90)
    np.testing.assert_allclose(found, wanted, atol=0.04)
    np.testing.assert_allclose(draw(source, 12, 9, 5), drawn[:5, 49:58], atol=1e-5)
    noise = source.noise(drawn[:, :WINDOW], np.zeros((PATHS, WINDOW, 2), bool), torch.arange(PATHS))
    np.testing.assert_allclose(noise.flatten(1).T.cov(), np.eye(2 * WINDOW), atol=0.08)


@pytest.mark.parametrize("blended", [False, True])
@pytest.mark.parametrize("known", [[], [0, 1, 2, 3], [0, 1, 6, 7]])
def test_any_one_window_gets_white_noise(known, blended):
    slow = (np.arange(DEPTH) > 3)[:, None] & np.full(2, blended)
    variances, blends = against_mixing(VARIANCES, ROOT, np.ones(2), slow)
    source, mask = sketcher(variances=variances, blends=blends), np.zeros((PATHS, WINDOW, 2), bool)
    mask[:, known] = True
    noise = source.noise(draw(source, 3, WINDOW), mask, torch.arange(PATHS)).numpy()
    unknown = noise[:, ~mask[0]]
    np.testing.assert_allclose(np.cov(unknown.T), np.eye(unknown.shape[1]), atol=0.06)


def test_after_mixing_a_feature_has_none_of_anothers_slow_level():
    variances, blends = against_mixing(VARIANCES, ROOT, np.ones(2), VARIANCES >= 0)
    mixed = ROOT @ (np.sqrt(variances[6, :, None]) * blends[6])
    assert (mixed[0] ** 2).sum() < 0.3 * ROOT[0, 1] ** 2 * VARIANCES[6, 1]


def test_the_levels_recover_the_memory_of_rows_with_holes():
    rows = draw(sketcher(), 0, 6000, 20)
    rows[:, 1000:1400] = np.nan
    found = fit_variances(variances_of_means(rows, 1024), np.zeros(2, bool), WINDOW, False)
    wanted = autocovariance(VARIANCES, 300)
    np.testing.assert_allclose(autocovariance(found, 300), wanted, atol=0.04)


@pytest.mark.parametrize("count", [5, 3000])
def test_a_correction_moves_the_means_that_are_given_and_others_as_they_go_with_them(count):
    edges = 20 * np.arange(count + 1)
    misses = np.full((1, count, 2), np.nan)
    misses[..., 0] = np.sin(np.arange(count) + 1)
    moved = interval_means(
        correction(VARIANCES, ROOT, np.zeros(2, bool), edges, misses) @ ROOT, edges
    )
    np.testing.assert_allclose(moved[..., 0], misses[..., 0], atol=0.15)
    assert np.corrcoef(moved[0].T)[0, 1] > 0.9


@pytest.mark.parametrize("period", [3, 4, 7, 24, 48])
@pytest.mark.parametrize("gap", [slice(0, 50), slice(301, 400), slice(555, 600), slice(0, 600)])
def test_a_lasting_shape_that_was_missed_is_carried_into_a_gap(period, gap):
    seasonal, gaps = np.zeros((DEPTH, 1, 2)), np.zeros(600, bool)
    seasonal[-1, 0, 0], gaps[gap] = 1, True
    wave = np.sin(2 * np.pi * np.arange(600) / period + np.arange(3)[:, None])
    misses = np.where(gaps, np.nan, wave + 5)[..., None].repeat(2, 2).astype(np.float32)
    change = seasonal_correction(seasonal, period, VARIANCES, misses, gaps)
    np.testing.assert_allclose(change[:, gap, 0], wave[:, gap] * (not gaps.all()), atol=0.1)
    assert not change[..., 1].any()
