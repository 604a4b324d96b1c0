import numpy as np
import pytest

from f3nb.data import open_dataset
from f3nb.searching.roles import Role
from f3nb.searching.values import Hints, columns_of

RNG, ROWS = np.random.default_rng(0), 3000
BY_POPULARITY = RNG.choice(300, ROWS, p=(_shares := 1 / np.arange(1, 301)) / _shares.sum())
EVEN, PEAKED = RNG.integers(1, 500, ROWS), RNG.poisson(20, ROWS)


def is_a_number(name, values, shared=()):
    rows = open_dataset({name: values})
    return any(it.role is Role.NUMBER for it in columns_of(rows, {name: rows.type_of(name)}, "", Hints(shared, None)))


@pytest.mark.parametrize("name", ["user_id_x", "id_buyer", "hotelid", "store_nbr", "product_ids", "total_id"])
def test_a_name_makes_an_id(name):
    assert not is_a_number(name, PEAKED)


@pytest.mark.parametrize("name", ["price_usd", "amount_paid", "clicks_per_day", "n_ids", "id_count"])
def test_a_name_makes_an_amount(name):
    assert is_a_number(name, EVEN)


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize(
    "values", [EVEN, np.arange(ROWS), BY_POPULARITY, RNG.integers(-(2**31), 2**31, 300)[BY_POPULARITY]]
)
def test_ids_are_told_by_their_values(values, dtype):
    assert not is_a_number("x", values.astype(dtype))


@pytest.mark.parametrize("shared", [(), {"x"}])
@pytest.mark.parametrize(
    "values", [PEAKED, RNG.geometric(0.4, ROWS), RNG.lognormal(7, 1, ROWS).round(), PEAKED * (EVEN < 200), EVEN - 250]
)
def test_amounts_are_told_by_their_values(values, shared):
    assert is_a_number("x", values, shared)


def test_a_key_with_a_long_tail_is_an_id():
    assert not is_a_number("x", RNG.zipf(1.8, ROWS), {"x"})


def test_an_id_with_fractions_is_no_number():
    assert not is_a_number("user_id", EVEN + 0.5)
