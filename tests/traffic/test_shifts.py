import numpy as np
import pyarrow as pa
import pytest

from f3nb.traffic.shifts import THRESHOLD, shift

DRAWS = {
    "heavy tail": lambda random, size: pa.array(random.lognormal(0, 2, size)),
    "counts": lambda random, size: pa.array(random.poisson(0.5, size)),
    "half null": lambda random, size: pa.array(random.normal(size=size), mask=random.random(size) < 0.5),
    "categories": lambda random, size: pa.array(random.zipf(1.5, size).astype(str)),
    "unique text": lambda random, size: pa.array(random.integers(0, 2**60, size).astype(str)),
    "lists": lambda random, size: pa.array([[0] * length for length in random.poisson(2, size)], pa.list_(pa.int64())),
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
@pytest.mark.parametrize("size", [1, 10, 1000])
def test_chance_is_no_shift(draw, size):
    random = np.random.default_rng(0)
    assert max(shift(draw(random, 3 * size), draw(random, size), among=50).score for _ in range(50)) == 0


def test_a_changed_unit_is_a_shift_of_values():
    prices = np.random.default_rng(0).lognormal(0, 1, (2, 500))
    found = shift(pa.array(prices[0]), pa.array(100 * prices[1]))
    assert (found.score > 0.8, found.is_of_nulls) == (True, False)


@pytest.mark.parametrize("values", [[1.5], ["a"], [np.datetime64("2026-01-01", "ns")], [[1]]])
def test_more_nulls_are_a_shift_in_any_type(values):
    before = pa.array(values * 500)
    found = shift(before, pa.concat_arrays([before[:250], pa.nulls(250, before.type)]))
    assert (found.nulls_before, found.nulls_now, found.is_of_nulls, found.score > THRESHOLD) == (0, 0.5, True, True)


def test_a_shared_value_that_creeps_is_no_shift():
    for sign in (1, -1):
        assert shift(pa.array([sign * 10.0] * 500), pa.array([sign * 10.5] * 500)).distance == 0
        assert shift(pa.array([sign * 10.0] * 500), pa.array([sign * 13.0] * 500)).distance == 1


def test_categories_in_another_spelling_are_a_shift():
    names = np.random.default_rng(0).choice(list("abcdefgh"), 1000)
    assert shift(pa.array(names), pa.array(np.char.upper(names))).distance == pytest.approx(1)


def test_extreme_numbers_compare():
    values = pa.array([-np.inf, np.inf, 1.7e308, 0.0, np.nan] * 100)
    assert shift(values, values) == pytest.approx((0, 0.2, 0.2, 0, False))
