import pytest
import torch

from tsgen_lightning.metrics.copies import copy_share


def sliding(series):
    return series[0].unfold(0, 24, 1).transpose(1, 2)


def share(real, generated):
    return copy_share(real, generated, torch.zeros(len(real)), torch.arange(len(real)))


def showers(count, seed):
    random = torch.Generator().manual_seed(seed)
    wet = torch.rand(1, count, 1, generator=random) < 0.03
    return (wet * torch.randn(1, count, 1, generator=random).exp()).round(decimals=1)


def test_fresh_windows_are_not_copies(process):
    assert share(sliding(process(1, 2500)), process(300, 24, seed=1)) == 0


@pytest.mark.parametrize("noise", [0, 0.03])
def test_replayed_windows_are_copies_with_or_without_slight_noise(process, noise):
    real = sliding(process(1, 2500))
    replay = real[::10]
    assert share(real, replay + noise * process(len(replay), 24, seed=1, memory=0)) == 1


def test_a_shifted_replay_is_still_a_copy(process):
    real = sliding(process(1, 600))
    assert share(real, real[::10] + 5) == 1


def test_the_share_counts_only_the_replayed_part(process):
    real = sliding(process(1, 600))
    assert share(real, torch.cat([real[:250:10], process(75, 24, seed=1)])) == 0.25


def test_noise_that_drowns_a_slow_column_does_not_hide_a_replay(process):
    real = sliding(torch.cat([process(1, 900), process(1, 900, seed=1, memory=0.9999)], 2))
    replay = real[::10]
    assert share(real, replay + 0.03 * process(len(replay), 24, 4, seed=2, memory=0)) > 0.95


def test_dry_and_nearly_dry_windows_match_by_chance_and_do_not_count():
    assert share(sliding(showers(1500, 0)), sliding(showers(1500, 1))) == 0


def test_constant_and_empty_columns_change_nothing(process):
    def padded(windows):
        return torch.cat([windows, torch.full_like(windows, 7), windows * torch.nan], 2)

    real = padded(sliding(process(1, 600)))
    assert share(real, real[::10]) == 1
    assert share(real, padded(process(100, 24, seed=1))) == 0
    assert share(torch.ones(50, 24, 1), torch.ones(50, 24, 1)) == 0


def test_a_replay_that_fills_the_gaps_of_its_source_is_found(process, with_gaps):
    whole = process(1, 600)
    real = sliding(with_gaps(whole, 0.1))
    assert share(real, sliding(whole)[::10]) > 0.95
    assert share(real, process(200, 24, seed=1)) == 0


def test_short_series_that_all_start_at_zero_do_not_overlap(process):
    real, series, start = process(50, 24), torch.arange(50), torch.zeros(50)
    assert copy_share(real, real, series, start) == 1
    assert copy_share(real, process(200, 24, seed=1), series, start) == 0


def test_a_lone_real_window_is_copied_only_by_its_replay(process):
    real = process(1, 24)
    assert share(real, real) == 1
    assert share(real, process(50, 24, seed=1)) == 0
