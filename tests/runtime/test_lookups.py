"""However a backfill finds its keys and rows, it gives what a plain join does."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import f3nb as f3
from f3nb.errors import DataError
from f3nb.runtime import chunks
from tests.runtime.helpers import listed, plan_of

KEYS = {
    "dense": lambda numbers: numbers,
    "sparse": lambda numbers: numbers * 0x9E3779B97F4A7C1,
    "both": lambda numbers: np.where(numbers < 400, numbers, 2**62 + numbers),
    "text": lambda numbers: numbers.astype(str),
    "long text": lambda numbers: np.char.add("the same long beginning ", numbers.astype(str)),
}
FRAMES = [lambda frame: frame, pa.Table.from_pandas, pl.from_pandas]


@pytest.fixture(autouse=True)
def several_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK", 4000)


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_a_plain_lookup_is_a_join(key):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"k": key(np.arange(3000)), "x": random.random(3000)})
    asked = pd.DataFrame({"k": key(random.integers(-99, 3500, 9001))})
    plan = plan_of(x=f3.table("t", rows, key="k").lookup("x"))
    runtime = f3.Runtime(plan, {"t": rows[:400]}, threads=2)
    runtime.append("t", rows[400:])
    for requests in (asked, asked[::-2], asked.convert_dtypes().mask(asked.index.to_frame(name="k") % 9 == 0)):
        expected = requests.merge(rows, how="left", on="k")["x"]
        for to in FRAMES:
            np.testing.assert_array_equal(runtime.backfill(to(requests))["x"], expected)


@pytest.mark.parametrize(("keys", "events"), [(3, 50), (3, 90_000), (200, 4000), (2000, 9000)])
def test_an_as_of_lookup_is_a_join_in_any_order(keys, events):
    def frame(count, keys):
        seconds = np.sort(random.integers(50_000, size=count)).astype("datetime64[s]")
        return pd.DataFrame({"k": random.integers(keys, size=count), "ts": seconds, "x": random.random(count)})

    random = np.random.default_rng(keys)
    rows, requests = frame(events, keys), frame(9001, keys + 1).drop(columns="x")
    table, is_late = f3.table("t", rows, key="k", time="ts"), rows["ts"].dt.second < 9
    runtime = f3.Runtime(plan_of(any=table.lookup("x"), fresh=table.lookup("x", max_age="1h")), {"t": rows[~is_late]})
    runtime.append("t", rows[is_late])
    for name, tolerance in (("any", None), ("fresh", pd.Timedelta("1h"))):
        expected = pd.merge_asof(requests, rows, on="ts", by="k", tolerance=tolerance)["x"]
        for asked in (requests, requests.sample(frac=1, random_state=0)):
            np.testing.assert_array_equal(runtime.backfill(asked)[name], expected[asked.index])


def test_an_unknown_key_keeps_its_text_where_something_else_reads_it():
    rows, requests = pd.DataFrame({"k": ["a"], "x": ["found"]}), pd.DataFrame({"k": ["b", "a", None, "c"]})
    found, key = f3.table("t", rows, key="k").lookup("x"), f3.request("k", str)
    result = f3.Runtime(plan_of(found=found, key=key), {"t": rows}).backfill(requests)
    assert (listed(result["found"]), listed(result["key"])) == ([None, "found", None, None], ["b", "a", None, "c"])


@pytest.mark.parametrize(
    "values",
    [
        pa.array([0, None, -(2**53) - 1, 2**62 + 1]),
        pa.array([-(2**63), None, 2**63 - 1, 1]),
        pa.array([2**64 - 1, None, 0, 1], pa.uint64()),
        pa.array([True, None, False, True]),
        pa.array([1, None, -(2**60) - 1, 2**62 + 1], pa.timestamp("ns", "UTC")),
    ],
    ids=lambda values: str(values.type),
)
def test_a_backfill_gives_whole_values_as_a_score_does(values):
    rows, keys = pa.table({"k": range(4), "x": values}), {"k": np.arange(5)}
    runtime = f3.Runtime(plan_of(x=f3.table("t", rows, key="k").lookup("x")), {"t": rows})
    frame = runtime.backfill(keys)
    pd.testing.assert_frame_equal(frame, runtime.score({}, keys).to_pandas(), check_exact=True)
    assert pa.array(frame["x"]) == pa.concat_arrays([values, pa.nulls(1, values.type)])


def test_many_python_strings_are_read_as_few_are():
    rows = pd.DataFrame({"k": ["a", "é"], "x": [1.0, 2.0]})
    runtime = f3.Runtime(plan_of(x=f3.table("t", rows, key="k").lookup("x")), {"t": rows})
    for null in (None, np.nan, pd.NA, pd.NaT, np.inf, np.float32("nan")):
        keys = np.array(["é", null, np.str_("a"), "b"] * 500, object)
        assert listed(runtime.backfill({"k": keys})["x"]) == [2, None, 1, None] * 500
    with pytest.raises(DataError, match="not valid Unicode"):
        runtime.backfill({"k": np.array(["a"] * 2000 + ["\ud800"], object)})
