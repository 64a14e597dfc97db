import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import lfilter

import tsgen_lightning as tsgen
from tsgen_lightning.diffusion.masks import joining_mask
from tsgen_lightning.training.quantile_mapping import QuantileMapping
from tsgen_lightning.training.transport import linear_map, look_up, smooth_map

WINDOW = 16


def matched(values, draw):
    """Real windows, fresh ones from `draw`, and those after maps that were fitted to `draw`."""
    data = tsgen.Table(pd.DataFrame({"x": values}), window=WINDOW, split="none")
    windows, matching = data.dataset.windows("train"), QuantileMapping(data.spec)
    torch.manual_seed(0)
    matching.fit(lambda batch: draw(batch.values), windows)
    real = windows.batch(torch.arange(len(windows))).values
    drawn = draw(real)
    return real, drawn, matching(drawn)


def test_gaussian_windows_get_the_calm_and_the_wild_stretches_of_the_data():
    random = np.random.default_rng(0)
    values = random.normal(size=40_000) * random.lognormal(0, 0.5, 200).repeat(200)
    real, drawn, mapped = matched(values, torch.randn_like)

    def roughness(windows):
        return windows.diff(dim=1).std(1).quantile(torch.tensor([0.1, 0.5, 0.9]))

    assert roughness(drawn)[0] > 1.5 * roughness(real)[0]
    torch.testing.assert_close(roughness(mapped), roughness(real), rtol=0.1, atol=0)
    assert np.quantile(mapped, 0.995) == pytest.approx(np.quantile(real, 0.995), rel=0.07)


def test_an_interpolated_column_keeps_its_point_mass():
    random = np.random.default_rng(0)
    hourly = np.where(random.random(3000) < 0.5, 40, random.integers(10, 70, 3000))
    values = np.interp(np.arange(12_000) / 4, np.arange(3000), hourly)
    data = tsgen.Table(pd.DataFrame({"x": values}), window=WINDOW, split="none")
    windows, matching = data.dataset.windows("train"), QuantileMapping(data.spec)
    torch.manual_seed(0)
    matching.fit(lambda batch: torch.randn_like(batch.values), windows)
    mapped = matching(torch.randn(4000, WINDOW, 1)).numpy()
    drawn = windows.decode(np.arange(4000), mapped[:, None])
    assert (drawn == 40).mean() == pytest.approx((values == 40).mean(), abs=0.05)


def test_levels_get_the_mean_and_covariance_of_the_data():
    torch.manual_seed(0)
    ours, theirs = torch.randn(8000, 3), 1 + torch.randn(8000, 3) @ torch.rand(3, 3)
    shift = linear_map(ours, theirs)
    moved = ours + shift[0] + ours @ shift[1:]
    torch.testing.assert_close(moved.T.cov(), theirs.T.cov(), atol=0.01, rtol=0)
    torch.testing.assert_close(moved.mean(0), theirs.mean(0), atol=0.01, rtol=0)


@pytest.mark.parametrize("floor", [-np.inf, 0.3], ids=["continuous", "point mass"])
def test_columns_drawn_apart_get_the_correlation_of_their_slopes(floor):
    random = np.random.default_rng(0)
    shared, own = lfilter([1], [1, -0.9], random.normal(size=(2, 40_000))) / 2.3
    frame = pd.DataFrame({"x": shared, "y": (0.6 * shared + 0.8 * own).clip(floor)})
    windows = tsgen.Table(frame, window=WINDOW, split="none").dataset.windows("train")
    real, matching = windows.batch(torch.arange(len(windows))).values, QuantileMapping(windows.spec)
    torch.manual_seed(0)

    def draw(values):
        return torch.stack([values[torch.randperm(len(values)), :, i] for i in (0, 1)], -1)

    def correlation(values):
        return (values[:, :8] - values[:, 8:]).mean(1).T.corrcoef()[0, 1].item()

    matching.fit(lambda batch: draw(batch.values), windows)
    assert correlation(real) > 0.4
    assert abs(correlation(draw(real))) < 0.05
    assert 0.65 < correlation(matching(draw(real))) / correlation(real) < 1.05


def test_a_stray_tail_does_not_move_a_step_at_which_all_windows_are_alike():
    torch.manual_seed(0)
    spans = torch.tensor([0.05, *[2.0] * 7])
    wanted, ours = torch.rand(2, 8000, 8) * spans
    ours[:200, 1:] -= 1.5
    table = smooth_map(ours, wanted, np.linspace(0.002, 0.998, 13))
    assert look_up(table[None], ours[:, :1]).abs().max() < 0.01


def test_a_bias_in_the_first_step_is_taken_out():
    def draw(values):
        return torch.randn_like(values) + 0.3 * (torch.arange(WINDOW) == 0)[:, None]

    real, _, mapped = matched(np.random.default_rng(0).normal(size=40_000), draw)
    torch.testing.assert_close(mapped.mean(0), real.mean(0), atol=0.04, rtol=0)


def test_a_sensor_that_one_series_lacks_does_not_move_the_levels_of_the_others():
    random, high = np.random.default_rng(0), np.arange(20_000) >= 10_000
    frame = pd.DataFrame({"id": high * 1, "x": random.normal(2 * high), "y": random.normal(high)})
    data = tsgen.Table(frame.assign(y=frame.y.mask(high)), id="id", window=WINDOW, split="none")
    windows, matching = data.dataset.windows("train"), QuantileMapping(data.spec)
    torch.manual_seed(0)

    def draw(batch):
        return windows.batch(torch.randint(len(windows), batch.key.shape)).values

    matching.fit(draw, windows)
    drawn = windows.batch(torch.arange(len(windows))).values
    assert (matching(drawn) - drawn)[..., 0].abs().max() < 0.15


def test_narrow_clusters_stay_where_they_are_even_if_their_shares_are_wrong():
    def draw(values):
        return torch.where(torch.rand(len(values), 1, 1) < 0.6, -1, 1) + 0.05 * torch.randn_like(
            values
        )

    values = np.random.default_rng(0).normal(np.tile([0, 40], 5).repeat(2000))
    _, drawn, mapped = matched(values, draw)
    assert (mapped - drawn).mean(1).abs().max() < 1e-3


def test_a_point_mass_gets_its_share():
    values = np.random.default_rng(0).normal(-1, 1, 20_000).clip(0).round(2)
    real, _, mapped = matched(values, torch.randn_like)
    wet = real.min() + 0.5
    assert abs((mapped > wet).float().mean() - (real > wet).float().mean()) < 0.01


def test_windows_that_are_right_already_hardly_move():
    _, drawn, mapped = matched(np.random.default_rng(0).normal(size=40_000), torch.randn_like)
    assert (mapped - drawn).std() < 0.02


def test_a_small_table_gets_its_spread():
    real, _, mapped = matched(
        np.random.default_rng(0).normal(size=600), lambda real: 0.8 * torch.randn_like(real)
    )
    assert mapped.std().item() == pytest.approx(real.std().item(), rel=0.05)


def test_a_few_windows_are_not_matched():
    _, drawn, mapped = matched(np.random.default_rng(0).laplace(size=150), torch.randn_like)
    assert torch.equal(mapped, drawn)


def test_rain_that_is_drawn_too_mild_beside_known_cells_gets_its_total_there_alone():
    values = (np.random.default_rng(0).normal(-1, 1, 40_000).clip(0) ** 2).round(2)
    windows = tsgen.Table(pd.DataFrame({"x": values}), window=WINDOW, split="none").dataset.windows(
        "train"
    )
    matching, codec = QuantileMapping(windows.spec), windows.spec.columns[0].codec
    known = joining_mask(windows.spec.shape, chained=False)
    matching.fit_completions(lambda batch: 0.9 * batch.values.flip(0), windows, known)
    mild = 0.9 * windows.batch(torch.arange(len(windows))).values
    noise = tsgen.Diffusion(windows.spec).noise

    def applied(known):
        return matching.applied(mild, noise.given(mild, known[None]), known.expand_as(mild))

    mapped = applied(known)

    def total(drawn):
        return codec.decode(drawn[:, ~known[:, 0]].numpy()).mean() / values.mean()

    assert total(mild) < 0.8
    assert total(mapped) == pytest.approx(1, abs=0.04)
    assert torch.equal(mapped[:, known], mild[:, known])
    assert torch.equal(applied(known & False), mild)
    matching.to_values += 1  # it would be a second correction
    assert torch.equal(applied(known), mapped)
