import pytest
import torch

from tsgen_lightning import metrics
from tsgen_lightning.errors import InputError
from tsgen_lightning.metrics.adherence import adherence
from tsgen_lightning.metrics.collector import Draws
from tsgen_lightning.metrics.copies import diversity
from tsgen_lightning.metrics.dynamics import (
    autocorrelation,
    autocorrelation_difference,
    persistence_gap,
    texture_gap,
)
from tsgen_lightning.metrics.statistics import statistic_error
from tsgen_lightning.metrics.values import correlation_gap, marginal_difference, tail_gap, zero_gap

GAPS = [
    metrics.MarginalDifference,
    metrics.AutocorrelationDifference,
    metrics.CorrelationGap,
    metrics.TailGap,
    metrics.TextureGap,
    metrics.ZeroGap,
]


@pytest.mark.parametrize("kind", GAPS)
def test_a_set_has_no_gap_to_itself_even_with_missing_and_constant_columns(
    kind, process, with_gaps
):
    real = with_gaps(torch.cat([process(), torch.full((400, 12, 1), 0.1)], 2))
    assert kind()(real, real) == 0


@pytest.mark.parametrize("kind", [*GAPS, metrics.Diversity, metrics.Copies])
def test_batches_add_up_to_the_whole(kind, process):
    real, generated = process(), torch.cat([process(200, seed=1).relu(), process()[:100]])
    metric = kind()
    for parts in zip(real.chunk(3), generated.chunk(3), strict=True):
        metric.update(*parts)
    assert metric.compute() == kind()(real, generated) > 0


def test_sets_of_different_shapes_are_refused(process):
    with pytest.raises(InputError, match="equal time and feature"):
        metrics.MarginalDifference().update(process(), process(features=3))


def test_mdd_counts_values_outside_the_real_range(process):
    real = process(4000)
    assert marginal_difference(real, process(3000, seed=1)).max() < 0.16
    assert marginal_difference(real, real + torch.tensor([100, 0])).tolist() == pytest.approx(
        [2, 0]
    )
    assert marginal_difference(real[..., :1] * 0, real[..., :1] * 0 + 1).item() == 2


def test_autocorrelation_follows_its_definition_up_to_64_lags(process):
    window = process(1, 100, 1)
    centred = (window - window.mean()).flatten()
    expected = [centred[lag:] @ centred[:-lag] / (centred @ centred) for lag in range(1, 65)]
    torch.testing.assert_close(autocorrelation(window)[:, 0], torch.stack(expected))


def test_acd_sees_shuffled_time_under_a_unit_root_level_and_ignores_a_shift(process, shuffled):
    real = process() + 100 * process(time=1, seed=2)
    assert autocorrelation_difference(real, process(seed=1) + 9).max() < 0.1
    assert autocorrelation_difference(real, shuffled(real)).min() > 0.6


def test_the_correlation_gap_is_the_lost_correlation(process, with_gaps):
    independent = process(2000, memory=0)
    linked = independent @ torch.tensor([[1, 0.6], [0, 0.8]]).double()
    assert correlation_gap(with_gaps(linked), independent).tolist() == pytest.approx(
        [0.6, 0.6], abs=0.03
    )


def test_tails_are_measured_in_real_standard_deviations(process):
    real = 10 * process(2000)
    assert tail_gap(real, real + 5).tolist() == pytest.approx([0.5, 0.5], rel=0.05)
    assert tail_gap(real, real.clamp(-10, 10)).min() > 1


def test_texture_points_at_the_rough_feature_and_not_at_how_numbers_were_stored(process):
    real, fresh = (process(1000, seed=seed).round(decimals=1) for seed in (0, 1))
    fresh[..., 1:] = process(1000, features=1, memory=0.5)
    smooth, rough = texture_gap(real, fresh.float().double())
    assert smooth < 0.05
    assert rough > 0.3


def test_drizzle_is_not_a_dry_hour(process, with_gaps):
    rain = process(2000).relu()
    assert zero_gap(with_gaps(rain), rain + 1e-6).tolist() == pytest.approx([0.5, 0.5], abs=0.03)


def test_diversity_is_one_for_a_fresh_sample_and_near_zero_after_a_collapse(process):
    real, fresh = process(), process(300, seed=1)
    assert diversity(real, fresh) == pytest.approx(1, abs=0.05)
    assert diversity(real, fresh[:5].repeat(60, 1, 1) + fresh / 100) < 0.05


def test_persistence_tells_a_rollout_from_windows_drawn_apart(process):
    real, fresh = (process(200, 48, seed=seed, memory=0.98) for seed in (0, 1))
    apart = process(800, 12, seed=2, memory=0.98).reshape(200, 48, 2)
    assert persistence_gap(real, fresh, 12).max() < 0.12
    assert persistence_gap(real, apart, 12).min() > 0.4


def test_the_gap_of_an_ignored_condition_equals_its_effect(process):
    groups = torch.arange(2000) % 2
    real, blind = process(2000) + 2 * groups[:, None, None], process(2000, seed=1)
    assert adherence(real, blind + 2 * groups[:, None, None], groups, groups).gap < 0.05
    ignored = adherence(real, blind, groups, groups)
    assert ignored.effect == pytest.approx(0.5**0.5, abs=0.04)
    assert ignored.gap == pytest.approx(ignored.effect.item(), abs=0.04)


@pytest.mark.parametrize(
    ("statistic", "true"), [("mean", 3), ("std", 3.5**0.5), ("min", 1), ("max", 6), ("median", 2.5)]
)
def test_the_error_of_a_statistic_is_in_the_columns_units(statistic, true):
    window = torch.tensor([1.0, 2, 3, 6]).view(1, 4, 1)
    assert statistic_error(window, torch.tensor([[true + 2]]), statistic) == pytest.approx(2)


def test_draws_come_back_in_order_with_each_key_once():
    draws = Draws()
    for keys in ([2, 0], [], [1, 2]):
        key = torch.tensor(keys, dtype=torch.long)
        draws.update(key, key.view(-1, 1, 1, 1).expand(-1, 1, 3, 1))
    keys, values = draws.compute()
    assert keys.tolist() == values[:, 0, 0, 0].tolist() == [0, 1, 2]
