"""Samples, checks and model tests for features that read, derive or give lists."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression

import f3nb as f3
from f3nb.data import open_dataset
from f3nb.release.models.vectors import spread
from f3nb.release.store.blobs import get_blob
from f3nb.release.store.samples import Sample
from f3nb.runtime.derived.first_pass import FirstPass
from tests.release import helpers
from tests.release.helpers import as_stored, not_passed, onnx_model, put_live, ship

_rng = np.random.default_rng(0)
MATRIX = _rng.normal(size=(200, 16)).astype(np.float32)
ADS = helpers.ADS.assign(embedding=list(MATRIX), title="red warm hat")
LOG = helpers.LOG.assign(
    ids=[None if row % 5 == 0 else [row % 50, 50 + row % 7] for row in range(2000)],
    pair=[[float(clicked), 0.1] for clicked in helpers.LOG.clicked],
    text="a b c d",
)
REQUESTS = LOG.iloc[1000:].assign(query=list(MATRIX[LOG.ad[1000:]]))
DATA = {"log": LOG, "ads": ADS}
SAMPLE = Sample(REQUESTS, DATA, "ts", "clicked")
log, ads = f3.events("log", LOG, time="ts"), f3.table("ads", ADS, key="ad")
joined = f3.derive(log, embedding=ads.lookup("embedding"))
day, joined_day = log.by("user").window("1d"), joined.by("user").window("1d")
ad, ids, query = f3.request("ad", int), f3.request("ids", list[int]), f3.request("query", list[float])
check = partial(helpers.check, sample=SAMPLE)

CELLS = {
    "half": pa.array([[0.5, None], [], None], pa.list_(pa.float16())),
    "narrow": pa.array([[0.1, float("inf")], [-0.0, 1], None], pa.list_(pa.float32(), 2)),
    "bytes": pa.array([[1, -128], [], None], pa.list_view(pa.int8())),
    "floats": [[0.1, None], [5e-324], []],
    "unsigned": [[2**64 - 1, 2**53 + 1], [None], None],
    "both_signs": [[2**64 - 1, -(2**53) - 1], [], None],
    "flags": [[True, None], [], None],
    "words": [["a", None, ""], [], None],
    "times": [[pd.Timestamp(1, tz="UTC")], [], None],
    "blank": [[], [None], None],
}


def test_a_stored_sample_gives_the_bits_of_its_lists(registry):
    rows = {"ts": LOG.ts[:3], "key": [0, 1, 2], **CELLS}
    table = f3.table("table", rows, key="key")
    exprs = {name: table.lookup(name) for name in CELLS}
    exprs |= {
        "tenth": table.lookup("narrow").list.contains(0.1),
        "asked_tenth": f3.request("narrow", list[float]).list.contains(0.1),
        "asked_big": f3.request("both_signs", list[int]).list.hash(1000),
        "asked_blank": f3.request("blank", list[str]),
        **{
            f"asked_{name}": f3.request(name, f3.compile("f", it).type) for name, it in exprs.items() if name != "blank"
        },
    }
    plan = f3.link(f3.compile(name, expr) for name, expr in exprs.items())
    stored = Sample.from_blobs(registry.set_sample(rows, {"table": rows}), partial(get_blob, registry._database))
    expected = f3.Runtime(plan, {"table": rows}).backfill(rows).to_dict("list")
    assert expected["tenth"][0] is expected["asked_tenth"][0] is True
    assert repr(f3.Runtime(plan, stored.data).backfill(stored.requests).to_dict("list")) == repr(expected)
    widths = [stored.requests.column(name, "list[float]").items.itemsize for name in ("half", "narrow", "bytes")]
    assert widths == [2, 4, 1]
    for name, expr in exprs.items():
        assert "fail" not in not_passed(helpers.check(expr, stored)).values(), name


def test_lists_in_the_cells_of_a_csv_file_stay_readable(tmp_path):
    (path := tmp_path / "rows.csv").write_text(f"""ids,days\n"[{2**64 - 1}, null]",['2026-01-02']\n[],\n""")
    rows = open_dataset(path)
    stored = as_stored(rows)
    for name, types in [("ids", ["list[int]", "list[float]"]), ("days", ["list[datetime]"])]:
        for type_ in ["str", "list[str]", *types]:
            assert stored.array(name, type_) == rows.array(name, type_)


def test_lists_of_times_keep_the_options_that_they_were_read_with():
    rows = open_dataset({"text": [["02/01/2026"]], "number": [[86_400]]}, dayfirst=True, unit="s")
    stored = as_stored(rows)
    for name, own in [("text", "list[str]"), ("number", "list[int]")]:
        assert all(stored.array(name, type_) == rows.array(name, type_) for type_ in (own, "list[datetime]"))


@pytest.mark.parametrize(
    "expr",
    [
        ids,
        query,
        ads.lookup("embedding"),
        ads.lookup("title").str.split(" ").list.hash(10**6),
        day.top_k(log.ids, 3).list.ids(),
        day.last(log.ids).list.overlap([1, 2]),
        day.n_unique(log.text.str.split(" ")),
        day.sum(log.pair.list.sum().log()),
        joined_day.decayed_mean(joined.embedding, half_life="1h"),
        f3.cosine(joined_day.mean(joined.embedding), query),
        f3.where(ad > 9, ids, None).fill_null([1]),
    ],
    ids=str,
)
def test_sound_features_pass(expr):
    assert not_passed(check(expr, expect={"max_null_share": 0.5})) == {}


@pytest.mark.parametrize(("odd", "words"), [([1, 2, 3], "one length"), ([1, 0.5], "whole number")])
def test_a_column_must_fit_every_way_in_which_it_is_read(odd, words):
    expr = day.sum(log.ids).list.len() + ads.lookup("bid", ad=day.last(log.ids).list.get(0))
    checks = check(expr, sample=Sample(REQUESTS, DATA | {"log": LOG.assign(ids=[odd, *LOG.ids[1:]])}))
    assert (not_passed(checks), words in checks["columns"].message) == ({"columns": "fail"}, True)


def test_null_lists_are_not_empty_and_vectors_are_not_too_long():
    found = check(ids, max_mean_length=1)["lists"]
    assert (found.status, found.figures) == ("warn", {"mean_length": 2, "max_length": 2, "empty_share": 0})
    assert "Lower k" not in found.message
    assert "Lower k" in check(day.last_k(log.price, 5), max_mean_length=1)["lists"].message
    assert check(query, max_mean_length=1)["lists"].status == "pass"
    assert not_passed(check(ids, sample=Sample(REQUESTS.assign(ids=None), {}))) == {"values": "warn"}
    assert not_passed(check(ids, sample=Sample(REQUESTS.assign(ids=[[]] * 1000), {}))) == {"lists": "warn"}


def test_collisions_count_elements():
    for expr in (ids.list.hash(5), day.last(log.ids.list.hash(5))):
        found = check(expr)["hashes"]
        assert (found.status, found.figures["collision_share"]) == ("warn", 1 - 5 / LOG.ids.explode().nunique())


def test_a_list_that_is_filled_in_later_is_noticed():
    is_late = LOG.index % 9 == 0
    rows = LOG.assign(
        returned_items=[["hat"] * int(it) for it in is_late], returned_at=(LOG.ts + pd.Timedelta("3D")).where(is_late)
    )
    orders = f3.events("log", rows, time="ts")
    window, sample = orders.by("user").window("1d"), Sample(REQUESTS, {"log": rows})
    assert "known_at='returned_at'" in check(window.n_unique(orders.returned_items), sample=sample)["leakage"].message
    assert "leakage" not in check(window.n_unique(orders.ids), sample=sample)


def cost(expr, *live):
    nodes = {node.id for each in live for node in f3.compile("f", each).nodes}
    return check(expr, live=nodes)["cost"].figures


def test_list_work_is_priced_by_the_lengths_in_the_sample():
    embedding, recent = ads.lookup("embedding"), day.last_k(log.ad, 50)
    assert cost(f3.dot(query, embedding), query, embedding)["added_cost"] == 20 + 2 * 16
    assert cost(query.list.get(0), query)["added_cost"] == 10 + 1
    assert cost(recent.list.contains(ad), recent.list.index(ad))["added_cost"] == 10 + 50
    assert cost(ids.list.hash(9), ids.list.contains(1))["added_cost"] == 10 + 2 + 2
    events = f3.Runtime(f3.link([f3.compile("n", day.count())]), DATA).backfill(REQUESTS).n.mean()
    words = log.text.str.split(" ")
    assert cost(day.n_unique(words), day.last(words))["added_cost"] == round(10 + 4 * events)
    mean, total = joined_day.mean(joined.embedding), joined_day.sum(joined.embedding)
    assert cost(mean, total)["added_cost"] == round(10 + events * 16 / 8 + 16)


def test_a_derived_vector_takes_memory_only_if_it_is_made_and_is_not_made_if_it_costs_too_much(monkeypatch):
    assert cost(joined_day.last(joined.embedding))["added_event_bytes"] == 16 + 48
    computed, derive = set(), FirstPass.derive
    monkeypatch.setattr(FirstPass, "derive", lambda self, nodes, at: computed.update(nodes) or derive(self, nodes, at))
    tastes = f3.derive(joined, taste=joined.by().window().mean(joined.embedding))
    checks = check(tastes.by("user").window("1d").last(tastes.taste), max_added_cost=1500)
    assert not_passed(checks) == {"cost": "fail"}
    assert checks["cost"].figures["added_event_bytes"] == 2 * (16 + 48) + 8 * 16
    assert {node.op for node in computed} == {"count"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["matrix", "frame", "onnx matrix", "onnx inputs"])
def test_a_model_takes_a_vector_as_columns(sqlite_registry, kind):
    sqlite_registry.set_sample(REQUESTS, DATA)
    taste = f3.compile("taste", day.mean(log.pair))
    put_live(sqlite_registry, f3.compile("bid", ads.lookup("bid")), taste, f3.compile("ragged", day.last_k(log.ad, 99)))
    values = f3.Runtime(sqlite_registry.plan(), DATA).backfill(REQUESTS)
    columns = pd.DataFrame(np.column_stack([values.taste.tolist(), values.bid]), columns=["taste_0", "taste_1", "bid"])
    first = "i = Constant <value_int = 0> () p = Gather <axis = 1> (taste, i)"
    model = {
        "matrix": lambda: LogisticRegression().fit(columns.to_numpy(), REQUESTS.clicked),
        "frame": lambda: LogisticRegression().fit(columns, REQUESTS.clicked),
        "onnx matrix": lambda: onnx_model(f"m (float[n, 3] taste) => (float[n] p) {{ {first} }}"),
        "onnx inputs": lambda: onnx_model(f"m (float[n, 2] taste, float[n] bid) => (float[n] p) {{ {first} }}"),
    }[kind]()
    add = partial(sqlite_registry.add_model, "m", model, holdout=REQUESTS, label="clicked")
    if "matrix" in kind:
        with pytest.raises(f3.F3Error, match="'ragged' are not numbers of one length"):
            add(features=["ragged", "bid"])
    add(features=["taste", "bid"])
    stored = sqlite_registry.model("m")
    if "onnx" in kind:
        assert np.isnan(stored.predict({"taste": [None], "bid": [1.0]})).tolist() == [True]
    with pytest.raises(f3.F3Error, match="vectors of 2 numbers, but one has 3"):
        stored.predict({"taste": [[1.0, 2.0, 3.0]], "bid": [1.0]})
    worse = ship(sqlite_registry, f3.compile("taste", log.by().window(last=1).mean(log.pair)))
    assert (worse.state, "would suffer" in worse.reason) == ("rejected", True)
    same = ship(sqlite_registry, f3.compile("taste", day.where(log.price > 0).mean(log.pair)))
    assert (same.state, same.checks[-1].name) == ("live", "model m")


def test_null_and_empty_vectors_reach_a_model_as_nan():
    vectors = pd.array([[1, None], None, [], [3, 4]], pd.ArrowDtype(pa.large_list(pa.float64())))
    columns = spread(pd.DataFrame({"v": vectors, "x": 1.0}, index=[5, 5, 2, 0]))
    assert list(columns) == ["v_0", "v_1", "x"]
    np.testing.assert_array_equal(columns, [[1, np.nan, 1], *[[np.nan, np.nan, 1]] * 2, [3, 4, 1]])
