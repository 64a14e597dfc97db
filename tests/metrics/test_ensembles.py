import math

import pytest
import torch

from tsgen_lightning.metrics import CRPS, Coverage, MeanAbsoluteError, Spread
from tsgen_lightning.metrics.collector import NotScorable
from tsgen_lightning.metrics.ensemble import Ruler, crps


@pytest.fixture
def ensemble(process, with_gaps):
    draws = process(8000, features=1, seed=1, memory=0).view(2000, 4, 12, 1)
    return with_gaps(process(2000, features=1, memory=0)), draws


def test_a_calibrated_gaussian_ensemble_gets_the_known_scores(ensemble):
    assert CRPS()(*ensemble) == pytest.approx(1 / math.sqrt(math.pi), rel=0.02)
    assert MeanAbsoluteError()(*ensemble) == pytest.approx(2 / math.sqrt(math.pi), rel=0.02)
    assert Spread()(*ensemble) == pytest.approx(1, rel=0.02)
    assert Coverage()(*ensemble) == pytest.approx(3 / 5, rel=0.02)


def test_a_collapsed_ensemble_wins_on_mae_and_loses_on_the_rest(ensemble):
    truth, draws = ensemble
    assert MeanAbsoluteError()(truth, draws * 0) < MeanAbsoluteError()(truth, draws)
    assert CRPS()(truth, draws * 0) > 1.3 * CRPS()(truth, draws)
    assert Spread()(truth, draws * 0) == Coverage()(truth, draws * 0) == 0


def test_tied_zeros_do_not_inflate_coverage(ensemble):
    rain = ((part - 1).relu() for part in ensemble)
    assert Coverage()(*rain) == pytest.approx(3 / 5, rel=0.02)


def test_angles_are_measured_the_short_way_and_categories_as_right_or_wrong():
    truth, draws = torch.tensor([[[350.0, 0]]]), torch.tensor([[[[10.0, 5]], [[340, 0]]]])
    ruler = Ruler({0: 360}, (1,))
    assert MeanAbsoluteError(ruler)(truth, draws).tolist() == [15, 0.5]
    assert Coverage(ruler)(truth, draws).isnan().all()


def test_one_draw_is_no_ensemble(ensemble):
    with pytest.raises(NotScorable, match="2 draws"):
        CRPS()(ensemble[0], ensemble[1][:, :1])


def test_blank_draws_cannot_make_the_crps_negative():
    draws = torch.tensor([[0.0, torch.nan]] * 9 + [[-5.0, 7.0]]).view(10, 2, 1, 1)
    assert crps(torch.zeros(10, 1, 1), draws).item() == 0
