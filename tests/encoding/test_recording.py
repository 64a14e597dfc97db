import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgen_lightning.encoding.codecs import Codec
from tsgen_lightning.encoding.inference import infer_column
from tsgen_lightning.encoding.interpolated import find_knots, straightened
from tsgen_lightning.encoding.rows import Rows

STEPS = np.arange(30_000)


def converted(seed=0):
    """Whole degrees Fahrenheit, as Celsius with one decimal."""
    return ((np.random.default_rng(seed).normal(60, 12, 20_000).round() - 32) / 1.8).round(1)


def test_smooth_features_come_back_as_the_values_that_a_conversion_allows():
    values = converted()
    column = infer_column("t", values)
    features = np.random.default_rng(1).normal(size=(50_000, 1))
    decoded = column.rounded(Codec.from_dict(column.codec.to_dict()).decode(features))
    assert np.isin(decoded, values).mean() > 0.99
    assert decoded.mean() == pytest.approx(values.mean(), abs=0.1)
    assert decoded.std() == pytest.approx(values.std(), rel=0.02)


def test_a_preferred_digit_keeps_its_share():
    random = np.random.default_rng(0)
    exact = random.normal(120, 40, 20_000)
    values = np.where(random.random(20_000) < 0.4, 10 * (exact / 10).round(), exact.round())
    column = infer_column("pressure", values)
    decoded = column.rounded(column.codec.decode(random.normal(size=(50_000, 1))))
    assert (decoded % 10 == 0).mean() == pytest.approx((values % 10 == 0).mean(), abs=0.02)


@pytest.mark.parametrize("decimals", [0, 1, 2, 9])
@pytest.mark.parametrize("shape", ["normal", "lognormal"])
def test_plain_rounding_has_no_heaps(shape, decimals):
    values = (30 * getattr(np.random.default_rng(0), shape)(size=20_000) + 1).round(decimals)
    assert "favoured" not in infer_column("x", values).codec.describe()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_heaps_keep_the_order_of_values(seed):
    decoded = infer_column("t", converted(seed)).codec.decode(np.linspace(-9, 9, 5001)[:, None])
    assert np.diff(decoded).min() > -1e-9
    assert decoded[0] < converted(seed).min()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(2, 96), st.integers(0, 95))
def test_the_knots_of_an_interpolated_column_are_found(period, phase):
    knots = STEPS[phase % period :: period]
    values = np.interp(STEPS, knots, np.random.default_rng(0).normal(0, 9, len(knots))).round(3)
    assert find_knots(values, 0 * STEPS, STEPS, 0.001) == [period, phase % period]


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).normal(size=len(STEPS)),
        np.random.default_rng(0).normal(size=len(STEPS) // 6).repeat(6),
        5.0 * (STEPS % 24 == 7),
        STEPS % 24,
        STEPS,
    ],
    ids=["noise", "held", "daily spike", "hour", "counter"],
)
def test_other_columns_have_no_knots(values):
    assert find_knots(values, 0 * STEPS, STEPS, 0.001) == []


def test_lines_pass_through_knots_and_kept_cells_and_stay_inside_their_path():
    rows = Rows(np.r_[0:7, 7:12], np.r_[0:7, 0:5], *[None] * 4)
    values = np.array([0, 9, 9, 9, 8, 9, 4, 0, 4, 9, 1, 7.0])
    expected = [0, 2, 4, 6, 8, 7, 6, 3, 4, 2.5, 1, 4]
    assert straightened(values, [4, 0], rows, np.arange(12) == 10) == pytest.approx(expected)
