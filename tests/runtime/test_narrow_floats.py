"""A float32 or float16 is compared at its own precision, and is otherwise its exact value."""

import operator
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import f3nb as f3

START = pd.Timestamp("2026-01-01", tz="UTC")
LATER = START + pd.Timedelta(days=1)
X = f3.request("x", float)
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
CONSTANTS = [0.1, 0.7, -0.3, 1 / 3, 0.50000001, float(np.float32(0.1)), 0, 2049, 2**24 + 1, 1e12, 1e-7, 1e-42, 1e300]


def run(features, requests, data=None):
    return runtime(features, data).backfill(requests)


def runtime(features, data=None):
    return f3.Runtime(f3.link([f3.compile(f"f{at}", each) for at, each in enumerate(features)]), data or {})


def log(x):
    return pd.DataFrame({"k": 1, "ts": START, "x": x})


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_comparisons_sets_and_buckets_agree_with_numpy(dtype):
    near = np.array(CONSTANTS).astype(dtype)
    x = np.concatenate([near, np.nextafter(near, near + 1), np.nextafter(near, near - 1)])
    x = x[np.isfinite(x)]
    cases = [(compare, constant) for compare in COMPARISONS for constant in CONSTANTS]
    features = [
        *[compare(X, constant) for compare, constant in cases],
        X.isin(CONSTANTS),
        X.bucketize(sorted(CONSTANTS)),
    ]
    expected = [compare(x, constant) for compare, constant in cases]
    expected += [np.any([x == each for each in CONSTANTS], axis=0), np.sum([x >= each for each in CONSTANTS], axis=0)]
    got = run(features, {"x": x})
    assert [got[name].tolist() for name in got] == [column.tolist() for column in expected]


def test_integers_from_the_data_are_not_rounded_to_it():
    rows = pd.DataFrame({"x": np.float32([2**24] * 3 + [2**60]), "n": [2**24 - 1, 2**24, 2**24 + 1, 2**60 + 1]})
    n, exact = f3.request("n", int), [(int(x), n) for x, n in zip(rows["x"], rows["n"], strict=True)]
    for compare in COMPARISONS:
        got = run([compare(X, n), compare(n, X)], rows).to_numpy().tolist()
        assert got == [[compare(x, n), compare(n, x)] for x, n in exact]


def test_decimals_serve_as_edges_and_bounds():
    tenth = Decimal("0.1")
    assert repr([X.bucketize([tenth]), X.clip(tenth)]) == repr([X.bucketize([0.1]), X.clip(0.1)])


TENTH = np.array([0.1, 0.7], np.float32)
STORAGES = {
    "numpy": TENTH,
    "scalars": list(TENTH),
    "scalars beside doubles": [TENTH[0], 0.7],
    "nullable": pd.array(TENTH, "Float32"),
    "categories": pd.Series(TENTH).astype("category"),
    "sparse": pd.arrays.SparseArray(TENTH),
    "arrow": pa.array(TENTH),
    "polars": pl.Series(TENTH),
}


@pytest.mark.parametrize("storage", STORAGES)
def test_every_storage_on_every_path(storage):
    columns, equal = {"x": STORAGES[storage]}, runtime([X.isin([0.1, 0.7])])
    assert equal.backfill(columns)["f0"].tolist() == [True, True]
    assert equal.backfill(f3.read(columns))["f0"].tolist() == [True, True]
    assert equal.score({}, columns)["f0"].tolist() == [True, True]


def test_a_selected_value_keeps_its_precision_beside_rows_posted_as_doubles():
    e, t = f3.events("e", log(TENTH), time="ts"), f3.table("t", log(TENTH[:1]), key="k")
    window = e.by("k").window()
    features = [window.where(e.x > 0.1).count(), window.min(e.x) == 0.1, t.lookup("x").fill_null(0) == X]
    running = runtime(features, {"e": log(TENTH), "t": log(TENTH[:1])})
    running.append("e", [{"k": 1, "ts": START, "x": x} for x in (0.1, 0.10000000001)])
    assert running.backfill({"k": [1], "ts": [LATER], "x": [0.1]}).iloc[0].tolist() == [2, True, True]


def test_batches_that_were_merged_keep_their_precision():
    e = f3.events("e", log(TENTH), time="ts")
    running, batch = runtime([e.by("k").window().count()], {"e": log(TENTH)}), log(TENTH)
    for _ in range(256):
        running.append("e", batch)
    running.swap(runtime([e.by("k").where(e.x == 0.1).window().count()], {"e": batch}).plan)
    assert running.score({"k": 1, "ts": LATER})["f0"].tolist() == [257]


def test_hashes_sums_keys_and_distinct_counts_take_the_exact_value():
    narrow = np.array([0.1, 0.5, 123456792, 0.1], np.float32)
    e = f3.events("e", log(narrow), time="ts")
    window = e.by("k").window()
    features = [X.hash(2**40), X + 0, window.sum(e.x), window.n_unique(e.x), window.last(e.x)]
    wide = narrow.astype(np.float64)
    expected = run(features, log(wide).assign(ts=LATER), {"e": log([*wide, 0.5])})
    running = runtime(features, {"e": log(narrow)})
    running.append("e", log([0.5]))
    pd.testing.assert_frame_equal(running.backfill(log(narrow).assign(ts=LATER)), expected, check_exact=True)
    ids = pd.DataFrame({"k": narrow[2:3], "x": 1})
    assert (
        run([f3.table("t", ids, key="k", types={"k": int}).lookup("x")], {"k": [123456792]}, {"t": ids}).iloc[0, 0] == 1
    )


def test_a_stored_sample_keeps_the_precision(tmp_path):
    registry = f3.Registry(tmp_path / "f3.db")
    registry.set_sample(log(TENTH).assign(y=np.float32(1e12)), {})
    equal = f3.where(X == 0.1, 1, 0) + f3.where(X == 0.7, 2, 0) + f3.where(f3.request("y", float) == 1e12, 2, 0)
    release = registry.submit(f3.compile("f", equal, expect={"min": 3}))
    registry.work()
    assert registry.release(release.id).state == "live", registry.release(release.id).reason
