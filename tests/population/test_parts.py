import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgen_lightning.population.blanks import _chain
from tsgen_lightning.population.census import FreshIds
from tsgen_lightning.population.factors import draw_factors, fit_factors
from tsgen_lightning.population.marginal import fit_marginal
from tsgen_lightning.population.protection import CROWD, common_range
from tsgen_lightning.population.rhythm import Rhythm, fit_rhythm
from tsgen_lightning.population.waits import NEVER, Waits
from tsgen_lightning.timeaxis.axis import TimeAxis
from tsgen_lightning.timeaxis.dates import MINUTE

quick = settings(max_examples=60, derandomize=True, deadline=None)
numbers = st.lists(st.integers(-3, 3) | st.floats(-1e6, 1e6, width=32), min_size=1, max_size=80)


@quick
@given(numbers, st.booleans())
def test_a_marginal_draws_within_the_range_of_its_values(values, protected):
    values = np.array(values, float)
    marginal = fit_marginal(values, np.arange(len(values)), 16, protected)
    drawn = marginal.drawn(marginal.bins(values), np.linspace(0.01, 0.99, len(values)))
    assert (np.diff(marginal.borders) >= 0).all()
    if not protected or len(values) >= 5:
        assert values.min() - 1e-6 <= drawn.min() <= drawn.max() <= values.max() + 1e-6


def test_a_marginal_keeps_point_masses_and_the_shape_between_them():
    random = np.random.default_rng(0)
    values = np.where(random.random(4000) < 0.3, 9.99, random.lognormal(2, 0.7, 4000))
    marginal = fit_marginal(values, np.arange(4000), 32, True)
    drawn = marginal.drawn(marginal.bins(values), random.random(4000))
    assert ((drawn == 9.99) == (values == 9.99)).mean() > 0.999
    shares = [0.05, 0.3, 0.8, 0.99]
    assert np.quantile(drawn, shares) == pytest.approx(np.quantile(values, shares), rel=0.06)
    assert not np.isin(values[values != 9.99], marginal.values).any()


@quick
@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=30), st.booleans())
def test_the_chain_of_gaps_equals_a_loop(pairs, state):
    pairs = [(state, state), *pairs]
    expected = [state := pair[state] for pair in pairs]
    assert _chain(*np.array(pairs).T).tolist() == expected


def test_operational_time_goes_back_to_the_same_steps():
    random = np.random.default_rng(0)
    steps = 1440 * random.integers(-30, 30, 3000) + random.integers(540, 1020, 3000)
    rhythm = fit_rhythm(TimeAxis("t", "elapsed", 0, MINUTE), steps, steps % 50, True)
    assert (rhythm.steps(rhythm.middle(steps)) == steps).all()
    anywhere = rhythm.steps(random.uniform(0, 1e5, 1000)) % 1440
    assert 540 <= anywhere.min() < anywhere.max() < 1020


@quick
@given(st.lists(st.integers(0, 500), min_size=1, max_size=50), st.integers(0, 600))
def test_every_wait_that_is_allowed_ends_within_the_life(seen, left):
    seen = np.array(seen, float)
    waits = Waits(fit_marginal(seen, np.arange(len(seen)), 16, False), Rhythm([]), True)
    choices = np.flatnonzero(waits.after(np.zeros(1, int), np.array([left])).offsets()[0] > NEVER)
    rows = waits.after(0 * choices, 0 * choices + left)
    drawn = rows.drawn(choices, np.full(len(choices), 0.999))
    assert drawn.max() <= left
    assert (drawn < 0).any() == (left == 0)
    assert (rows.evidence(drawn)[np.arange(len(choices)), choices] > NEVER).all()


@pytest.mark.parametrize("prefix", ["", "new-"])
@pytest.mark.parametrize("seed", range(5))
def test_fresh_ids_in_parts_are_distinct_and_as_many_as_the_real_ones(prefix, seed):
    cells = np.random.default_rng(seed).integers([3, 20, 4], size=(70, 3))
    real = pd.DataFrame(cells, columns=["town", "home", "person"]).drop_duplicates()
    ids = FreshIds(100, prefix)
    fresh = pd.Series(ids.numbered(np.arange(len(real)), len(real)))
    grouped = ids.grouped(fresh, real)
    assert not grouped.duplicated().any()
    assert grouped.nunique().to_dict() == real.nunique().to_dict()
    assert ids.grouped(fresh[5:9], real).equals(grouped[5:9])


def test_new_profiles_keep_a_rare_kind_of_series_apart_from_the_others():
    """The rare kind has a trait that varies in no other, which independent factors would spread."""
    random = np.random.default_rng(0)
    entries = 0.1 * random.normal(size=(200, 4))
    entries[:20, :2] += np.c_[np.full(20, 4), np.resize([-2, 2], 20)]
    model = fit_factors(entries, np.empty((200, 0)), protected=True)
    drawn = draw_factors(model, np.empty((4000, 0)), np.arange(4000))
    rare = drawn[:, 0] > 2
    assert rare.mean() == pytest.approx(0.1, abs=0.02)
    assert (drawn[rare, 1].std(), drawn[~rare, 1].std()) == pytest.approx((2, 0.1), rel=0.2)


def test_new_profiles_do_not_approach_one_extreme_series():
    entries = np.random.default_rng(0).normal(size=(100, 4))
    entries[0, 0] = 60
    model = fit_factors(entries, np.empty((100, 0)), protected=True)
    assert draw_factors(model, np.empty((4000, 0)), np.arange(4000)).max() < 8


@quick
@given(st.integers(0, 999), st.floats(0.1, 6))
def test_protection_cuts_few_amounts_however_skewed_they_are(seed, skew):
    values = np.random.default_rng(seed).lognormal(5, skew, 500)
    low, high = common_range(values, np.arange(500))
    assert CROWD - 1 <= (values < low).sum() <= 3 * CROWD
    assert CROWD - 1 <= (values > high).sum() <= 3 * CROWD
