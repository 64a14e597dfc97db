import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgen_lightning.encoding.column import Column, encode
from tsgen_lightning.encoding.constraints import constrain
from tsgen_lightning.encoding.inference import infer_column

quick = settings(derandomize=True, max_examples=15, deadline=None)
SHAPES = {
    "normal": lambda r, n: r.normal(5, 8, n).round(2),
    "pressure": lambda r, n: r.normal(1e5, 300, n).round(),
    "skewed": lambda r, n: (r.lognormal(0, 1, n) + 0.001).round(3),
    "counts": lambda r, n: r.poisson(3, n).astype(float),
    "rain": lambda r, n: (r.exponential(2, n) * (r.random(n) < 0.1)).round(1),
    "ceiling": lambda r, n: np.minimum(r.normal(85, 15, n), 100).round(),
    "mass inside": lambda r, n: (r.normal(0, 4, n) * (r.random(n) < 0.5)).round(2),
    "levels": lambda r, n: r.choice([0, 2.5, 10], n),
    "quarters": lambda r, n: r.integers(-200, 200, n) / 4,
    "constant": lambda r, n: np.full(n, 0.7),
}


def shaped(name, n=4000, seed=0):
    return SHAPES[name](np.random.default_rng(seed), n)


def decoded(column, features):
    return constrain([column], [], column.codec.decode(features.astype(float))[:, None])[:, 0]


def drawn(column, spread=1.0):
    return decoded(column, np.random.default_rng(1).normal(0, spread, (20_000, column.codec.width)))


@pytest.mark.parametrize("name", SHAPES)
@quick
@given(seed=st.integers(0, 999), rows=st.integers(1, 1500))
def test_values_and_blanks_come_back_exactly(name, seed, rows):
    values = np.r_[shaped(name, rows, seed), np.nan]
    column = infer_column("x", values)
    assert Column.from_dict(column.to_dict()) == column
    features = encode([column], values[:, None])
    assert np.isnan(features[-1]).all()
    np.testing.assert_array_equal(decoded(column, features[:-1]), values[:-1])


@pytest.mark.parametrize("name", ["normal", "skewed", "rain"])
@quick
@given(exponent=st.integers(-250, 250))
def test_any_magnitude_is_standardised_and_comes_back(name, exponent):
    values = shaped(name, 300) * 10.0**exponent
    column = infer_column("x", values)
    features = encode([column], values[:, None])
    assert 0.5 < features.std() < 2
    size = np.abs(values).max()
    np.testing.assert_allclose(decoded(column, features), values, rtol=0, atol=1e-5 * size)


@pytest.mark.parametrize("name", ["skewed", "counts", "rain", "ceiling", "levels"])
def test_a_column_that_is_never_negative_stays_so(name):
    assert drawn(infer_column("x", shaped(name)), spread=5).min() >= 0


@pytest.mark.parametrize(("name", "mass"), [("rain", 0), ("ceiling", 100), ("mass inside", 0)])
def test_a_point_mass_comes_back_from_nearby_features(name, mass):
    column = infer_column("x", shaped(name))
    features = encode([column], np.full((2, 1), float(mass))) + np.array([[-0.1], [0.1]])
    assert decoded(column, features).tolist() == [mass, mass]


def test_normal_features_give_the_shares_of_middling_masses_and_of_rare_values_between():
    random = np.random.default_rng(0)
    speed = random.gamma(4, 1, 50_000)
    values = np.where(random.random(50_000) < 0.9, speed.round(), speed.round(1))
    out = drawn(infer_column("x", values))
    assert (out % 1 > 0).mean() == pytest.approx((values % 1 > 0).mean(), abs=0.01)
    for value in range(9):
        assert (out == value).mean() == pytest.approx((values == value).mean(), abs=0.01)


def test_a_ceiling_is_never_passed():
    assert drawn(infer_column("x", shaped("ceiling") * 0.6), spread=5).max() == 60


def test_a_few_levels_are_the_only_ones_even_if_one_is_rare():
    values = np.repeat([0, 2.5, 10], [3000, 900, 6])
    assert set(drawn(infer_column("x", values), spread=8)) == {0, 2.5, 10}


def test_multiples_are_kept():
    values = drawn(infer_column("x", shaped("quarters")))
    assert set(values % 1) == {0, 0.25, 0.5, 0.75}


def test_an_empty_column_stays_empty():
    assert np.isnan(drawn(infer_column("x", np.full(9, np.nan)))).all()


@pytest.mark.parametrize(
    ("values", "period"),
    [
        (np.arange(360.0), 360),
        (np.arange(1.0, 361), 360),
        (np.arange(0.0, 360, 10), 360),
        (np.arange(-180.0, 180), 360),
        (np.arange(1.0, 13), 12),
        (np.arange(63) / 10, 2 * np.pi),
        (np.arange(-314, 315) / 100, 2 * np.pi),
    ],
)
def test_a_rounded_angle_stays_inside_the_turn_of_the_data(values, period):
    column = infer_column("x", values, period=period)
    assert set(drawn(column)) == set(values)
    np.testing.assert_array_equal(decoded(column, encode([column], values[:, None])), values)


def test_a_rare_flag_is_a_condition_of_moderate_size():
    values = np.r_[np.zeros(50_000), 1]
    assert encode([infer_column("x", values, condition=True)], values[:, None]).max() < 10.01


@pytest.mark.parametrize(
    ("held", "stretches", "is_mass"), [(2, 1, False), (2, 4, True), (0, 1, True)]
)
def test_a_value_that_is_only_held_for_a_while_is_no_point_mass(held, stretches, is_mass):
    prices = (20 * np.exp(np.random.default_rng(0).normal(0, 0.02, 800).cumsum())).round(2)
    prices.reshape(stretches, -1)[:, : 120 // stretches] = held
    assert (infer_column("price", prices).codec.kind == "point masses") == is_mass
