import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsgen_lightning.encoding.codecs import Continuous
from tsgen_lightning.encoding.column import Column
from tsgen_lightning.encoding.constraints import check_constraints, constrain
from tsgen_lightning.encoding.inference import infer_column
from tsgen_lightning.encoding.summaries import STATISTICS, impose, measure
from tsgen_lightning.errors import InputError

ORDER = [["a", "b", "d"], ["a", "c", "d"]]
quick = settings(derandomize=True, max_examples=60, deadline=None)


def column(name, decimals=2, low=-np.inf, high=np.inf):
    return Column(name, Continuous(0, 1), decimals=decimals, low=low, high=high)


four = st.tuples(
    *(
        st.builds(
            column,
            st.just(name),
            st.sampled_from([0, 1, 3, None]),
            st.sampled_from([-np.inf, -3.33, 0]),
            st.sampled_from([np.inf, 2, 4.567]),
        )
        for name in "abcd"
    )
).map(list)


@quick
@given(columns=four, share=st.sampled_from([0, 0.5]))
def test_bounds_order_and_precision_hold_around_any_given_cells(columns, share):
    random = np.random.default_rng(0)
    check_constraints(columns, ORDER)
    real = constrain(columns, ORDER, random.normal(0, 9, (200, 4)))
    known = random.random(real.shape) < share
    cells = np.where(known, real, np.nan) if share else None
    values = constrain(columns, ORDER, random.normal(0, 9, real.shape), cells)
    a, b, c, d = values.T
    assert ((a <= b) & (b <= d) & (a <= c) & (c <= d)).all()
    assert (values[known] == real[known]).all()
    for each, numbers in zip(columns, values.T, strict=True):
        assert each.low <= numbers.min() <= numbers.max() <= each.high
        assert each.decimals is None or (numbers.round(each.decimals) == numbers).all()


def test_nothing_piles_up_on_a_bound_or_on_the_column_below():
    columns = [column("a", low=-0.5, high=0.5), column("b")]
    a, b = constrain(columns, [["a", "b"]], np.random.default_rng(0).normal(size=(20_000, 2))).T
    assert (np.abs(a) == 0.5).mean() < 0.02
    assert (a == b).mean() < 0.01


def test_given_cells_closer_than_the_precision_still_enclose_the_drawn_one():
    cells = np.array([[1.234, np.nan, 1.236]])
    a, b, c = constrain([*map(column, "abc")], [["a", "b", "c"]], np.zeros((1, 3)), cells)[0]
    assert a <= b <= c


def test_a_constant_in_an_order_stays_constant():
    columns = [column("load"), infer_column("capacity", np.full(9, 5.0))]
    values = constrain(columns, [["load", "capacity"]], np.array([[7.0, 5.0]]))
    assert values.tolist() == [[3, 5]]


@pytest.mark.parametrize(
    ("columns", "order", "words"),
    [
        ([column("a"), column("b")], [["a", "b"], ["b", "a"]], "circle"),
        ([column("a", low=5), column("b", high=4)], [["a", "b"]], "cannot all hold"),
        ([column("a", 0, 0.2, 0.8)], [], "cannot all hold"),
    ],
)
def test_impossible_constraints_are_refused(columns, order, words):
    with pytest.raises(InputError, match=words):
        check_constraints(columns, order)


@quick
@given(names=st.lists(st.sampled_from([*STATISTICS]), min_size=1, unique=True))
def test_windows_are_made_to_have_their_statistics(names):
    random = np.random.default_rng(0)
    targets = measure(random.normal(10, 3, (9, 24, 2)), names)
    met = impose(random.normal(9, 2, (9, 24, 2)), names, targets)
    np.testing.assert_allclose(measure(met, names), targets, atol=0.05)


def test_a_counter_is_not_lifted_by_a_column_below_it():
    values = np.array([[1.0, 3], [9, 4], [2, 5]])
    lower, counter = constrain([column("a"), column("b")], [["a", "b"]], values, rigid=["b"]).T
    assert counter.tolist() == [3, 4, 5]
    assert (lower <= counter).all()
