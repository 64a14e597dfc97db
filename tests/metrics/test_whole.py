import numpy as np
import pytest

from tsgen_lightning import metrics
from tsgen_lightning.metrics.collector import NotScorable
from tsgen_lightning.metrics.whole.jackknife import GROUPS, jackknife


def walkers(seed):
    """(series, time, feature): each series has a level, and a label that says if it is high."""
    random = np.random.default_rng(seed)
    level = random.normal(size=(100, 1))
    values = level + random.normal(size=(100, 80))
    return np.stack([values, np.broadcast_to(level > 0, values.shape)], 2)


def computed(metric, *sets):
    metric.update(*sets)
    return metric.compute().item()


def test_the_margin_of_a_mean_is_a_multiple_of_its_standard_error():
    values = np.random.default_rng(0).normal(3, 2, (200, 480))
    groups = np.arange(480) % GROUPS
    found = [jackknife({"series": groups}, [sample]) for sample in values]
    assert found[0].value[0] == pytest.approx(values[0].mean())
    assert np.mean([part.margin for part in found]) / (2 / 480**0.5) == pytest.approx(3.95, abs=0.2)
    assert sum(abs(part.value[0] - 3) > part.margin[0] for part in found) <= 1


@pytest.mark.parametrize(
    ("metric", "change"),
    [
        (metrics.TotalGap, lambda values: values + 2),
        (metrics.SwingGap, lambda values: values * 2),
        (metrics.DriftGap, lambda values: values + np.linspace(0, 2, 80)),
        (metrics.MemoryGap, np.sort),
        (metrics.ExtremeGap, lambda values: values.clip(-1, 1)),
        (metrics.HabitGap, lambda values: np.hstack([values[:, :40], values[::-1, 40:]])),
    ],
)
def test_a_gap_exceeds_one_only_with_its_fault(metric, change):
    faulty = walkers(1)
    faulty[..., 0] = change(faulty[..., 0])
    assert computed(metric(), walkers(0), walkers(1)) < 1 < computed(metric(), walkers(0), faulty)


def test_a_gap_that_has_no_meaning_is_refused():
    with pytest.raises(NotScorable, match="no meaning"):
        computed(metrics.DependenceGap(), walkers(0), walkers(1))


def test_a_replay_is_as_useful_as_it_is_unsafe():
    real, fresh, holdout = map(walkers, range(3))
    for metric in (metrics.Membership, metrics.CloserToTraining):
        assert computed(metric(), real, fresh, holdout) < 0.7
        assert computed(metric(), real, real, holdout) > 0.99
    assert computed(metrics.SeriesCopies(), real, real) == 1
    assert computed(metrics.Usefulness(), real, real, holdout) > 0.95
    assert computed(metrics.SeriesDiscriminator(), real, fresh) < 0.65
