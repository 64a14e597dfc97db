import pytest
import torch

from tsgen_lightning import metrics
from tsgen_lightning.metrics.collector import NotScorable
from tsgen_lightning.metrics.discriminative import (
    discriminative_score,
    literature_score,
    tree_score,
)
from tsgen_lightning.metrics.grus import answers, blocked_splits, in_turns
from tsgen_lightning.metrics.places import as_places, share_rows, touches
from tsgen_lightning.metrics.predictive import condition_errors, predictive_score
from tsgen_lightning.networks.scoring import ScoringGRUs


def test_each_batched_judge_is_an_ordinary_gru():
    judges = ScoringGRUs(3, 2, 1, 5, 2, torch.Generator().manual_seed(0))
    windows = torch.randn(3, 4, 6, 2, generator=torch.Generator().manual_seed(1))
    for run in range(3):
        gru, weights = torch.nn.GRU(2, 5, 2, batch_first=True), {}
        for depth, layer in enumerate(judges.layers):
            for name, linear in (("ih", layer.from_input), ("hh", layer.from_state)):
                weights[f"weight_{name}_l{depth}"] = linear.weight[run]
                weights[f"bias_{name}_l{depth}"] = linear.bias[run]
        gru.load_state_dict(weights)
        expected = gru(windows[run])[0] @ judges.head.weight[run].T + judges.head.bias[run]
        torch.testing.assert_close(judges(windows)[run], expected)


@pytest.mark.parametrize(
    "judge", [lambda a, b: discriminative_score(a, b, steps=70), tree_score], ids=["gru", "tree"]
)
def test_a_judge_catches_shifted_and_shuffled_windows_but_not_a_fresh_sample(
    judge, process, shuffled
):
    real, fresh = process(600, features=1), process(400, features=1, seed=1)
    runs = judge(real, fresh)
    assert runs.shape == (4,)
    assert runs.mean() < 0.06
    assert judge(real, fresh + 3).mean() > 0.4
    assert judge(real, shuffled(fresh)).mean() > 0.15


@pytest.mark.parametrize("stride", [1, 3, 4])
def test_a_gru_that_reads_in_turns_sees_every_step_so_far_and_none_ahead(stride, process):
    grus = ScoringGRUs(1, 2 * stride, 1, 5, 2, torch.Generator().manual_seed(0))
    windows = process(3, time=10).float()[None]
    before = answers(grus.requires_grad_(False), windows, stride)
    for step in range(10):
        moved = windows.clone()
        moved[:, :, step] += 1
        changed = (answers(grus, moved, stride) != before).any(1).flatten()
        assert changed.tolist() == [later >= step for later in range(10)]


def test_a_turn_holds_its_last_value_and_the_changes_that_led_to_it():
    squares = torch.arange(7.0)[:, None].square()
    assert in_turns(squares, 3, 1, gain=2).tolist() == [[1, 0, 2], [16, 10, 14]]
    assert in_turns(squares, 1, 0).equal(squares)


def test_a_gru_catches_a_little_jitter_and_a_seam_in_long_windows(process):
    real, fresh = (process(600, 48, 1, seed, memory=0.99) for seed in (0, 1))
    jitter = torch.randn(fresh.shape, generator=torch.Generator().manual_seed(2))
    seamed = torch.cat([fresh[:, :24], fresh[:, 24:].roll(1, 0)], 1)
    assert discriminative_score(real, fresh + 0.1 * jitter, steps=80).mean() > 0.2
    assert discriminative_score(real, seamed, steps=80).mean() > 0.2


def test_gaps_in_the_real_windows_do_not_give_them_away(process, with_gaps):
    real, fresh = with_gaps(process(600)), process(600, seed=1)
    assert tree_score(real, fresh).mean() < 0.06
    assert discriminative_score(real, fresh, steps=50).mean() < 0.06


def test_the_literatures_protocol_separates_shifted_windows_only(process):
    real, fresh = process(time=3, features=6), process(time=3, features=6, seed=1)
    assert literature_score(real, fresh, steps=300).mean() < 0.06
    assert literature_score(real, fresh + 7, steps=300).mean() > 0.3


def test_no_tested_window_shares_a_row_with_a_training_window():
    places = as_places(torch.arange(900) // 300, torch.arange(900) % 300)
    windows = torch.zeros(900, 12, 1)
    splits = blocked_splits(windows, windows, (places, places), seed=0)
    for pair in splits:
        train, test = (torch.cat([places[split[part]] for split in pair]) for part in (0, 1))
        assert len(train) > len(test)
        assert not share_rows(train, test, 12).any()
    assert torch.cat([real.test for real, _ in splits]).sort().values.equal(torch.arange(900))


def test_touching_is_overlapping_with_any():
    random = torch.Generator().manual_seed(0)
    some, others = (torch.randint(-4, 4, (n, 2), generator=random) * 3 for n in (200, 9))
    for time in (1, 3, 4, 6, 7):
        assert touches(some, others, time).equal(share_rows(some, others, time).any(1))


def test_overlapping_windows_of_a_short_series_are_too_few_to_judge(process):
    places = as_places(torch.zeros(40), torch.arange(40))
    with pytest.raises(NotScorable, match="4 separate windows"):
        tree_score(process(40), process(40), (places, places))


def test_a_forecaster_reaches_the_known_error_unless_time_was_shuffled(process, with_gaps):
    real, fresh = process(features=1, memory=-0.9), process(300, features=1, seed=1, memory=-0.9)
    best = (1 - 0.81) ** 0.5 * (2 / torch.pi) ** 0.5
    assert predictive_score(real, fresh, 60).mean() == pytest.approx(best, rel=0.1)
    assert predictive_score(with_gaps(real), process(features=1, memory=0), 40).mean() > 2 * best


def test_conditions_are_read_back_in_their_units_unless_they_were_shuffled(process):
    heights = torch.linspace(0, 1000, 400)[:, None].double()
    real, fresh = (process(seed=seed, time=6) / 20 + heights[..., None] / 300 for seed in (0, 1))
    mixed = heights[torch.randperm(400, generator=torch.Generator().manual_seed(0))]
    assert condition_errors(real, fresh, heights, heights, 60).abs().mean() < 40
    assert condition_errors(real, fresh, heights, mixed, 60).abs().mean() > 200


def test_judges_train_inside_inference_mode_and_leave_the_global_seed_alone(process):
    state = torch.get_rng_state()
    with torch.inference_mode():
        real, fresh = process(40, time=60), process(40, time=60, seed=1)
        assert metrics.DiscriminativeScore(steps=2)(real, fresh).isfinite()
        assert metrics.PredictiveScore(steps=2)(real, fresh).isfinite()
        cps = metrics.ConditionalPredictiveScore(steps=2)
        assert cps(real, fresh, real[:, 0], fresh[:, 0]).shape == (2,)
    assert state.equal(torch.get_rng_state())


def test_a_station_that_lacks_a_sensor_does_not_give_generated_windows_away():
    windows = torch.randn(2, 600, 8, 2, generator=torch.Generator().manual_seed(0))
    high = torch.rand(2, 600, generator=torch.Generator().manual_seed(1)) < 0.3
    windows[..., 0] += 5 * high[..., None]
    real, generated = windows
    real[high[0], :, 1] = torch.nan
    assert discriminative_score(real, generated, steps=150).mean() < 0.06
