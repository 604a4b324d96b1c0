import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import f3nb as f3
from f3nb.data import Numbers
from f3nb.kernels.warming import load_kernels
from f3nb.runtime.index.keys import KeyCodes, time_order
from tests.runtime.helpers import listed, plan_of

# Mostly a narrow range, which is looked up by position, and some values that are hashed.
HASHED = [np.nan, -0.0, 0.5, -3.5, 1e-320, 40.0, 2.0**53, -1e308, 1e308]
VALUES = st.integers(-3, 6).map(float) | st.sampled_from(HASHED)
BATCHES = st.lists(st.lists(st.tuples(VALUES, VALUES), max_size=40), min_size=1, max_size=3)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(BATCHES)
def test_keys_are_numbered_as_they_first_appear(batches):
    load_kernels()
    codes, expected = KeyCodes(), {}
    for rows in batches:
        columns = [Numbers(column.copy(), None) for column in np.array(rows).reshape(-1, 2).T]
        found = codes.add(columns, np.zeros(len(rows), bool)).tolist()
        assert found == [-1 if np.isnan(row).any() else expected.setdefault(row, len(expected)) for row in rows]
    assert len(codes) == len(expected)


@pytest.mark.parametrize("first", [0, -50, 2**52 - 50, 2**53 - 50, 2**63 - 2000])
def test_keys_appended_beyond_the_first_range_are_found(first):
    rows = pd.DataFrame({"k": first + np.arange(1000), "x": np.arange(1000)})
    plan = plan_of(x=f3.table("t", rows, key="k").lookup("x"))
    runtime = f3.Runtime(plan, {"t": rows[20:100]})
    runtime.append("t", rows[100:999])
    runtime.append("t", rows[1:20])
    assert listed(runtime.backfill(rows)["x"]) == [None, *range(1, 999), None]


@pytest.mark.parametrize("step", [1, 10**9, 2**51])
@pytest.mark.parametrize("ends", [(0, 1), (-(2**63), 2**63 - 1)])
def test_rows_with_one_time_stay_in_their_order(step, ends):
    random = np.random.default_rng(0)
    times = random.integers(-999, 999, 2**13) * step + random.integers(3, size=2**13)
    times[[5, 4000]] = ends
    assert time_order(times).tolist() == np.argsort(times, kind="stable").tolist()
