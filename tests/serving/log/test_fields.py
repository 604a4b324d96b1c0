"""Whatever JSON holds either comes back from the log, or is dropped and counted."""

import random

import duckdb
import polars as pl
import pytest

import f3nb as f3
from f3nb.traffic.layout import CALL, FAILED
from tests.serving.helpers import BIG, CLICKS
from tests.serving.log.helpers import FEATURES, assert_backfill_repeats

READERS = {
    **FEATURES,
    "whole": f3.request("n", int),
    "number": f3.request("n", float) / 3,
    "flag": f3.request("n", bool),
    "text": f3.request("n", str),
    "time": f3.request("n", "datetime"),
    "items": f3.request("n", list[int]),
    "floats": f3.request("n", list[float]),
    "inner": f3.request("n.total", float),
}
VALUES = [None, True, 0, 1, -1, 7, 2**53 + 1, BIG, 0.5, 1e300, 7.0, "", "7", "é\0", "2026-01-02"]
VALUES += [
    [],
    [None],
    [1, BIG],
    [-1],
    [0.5],
    ["a"],
    [[1]],
    [{"a": 1}],
    {},
    {"total": 5},
    {"Total": 0.5},
    {"a": {"b": 1}},
]


def deep(levels):
    return {"a": deep(levels - 1)} if levels else 1


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 2**53 + 1],
        [1, BIG],
        [-1, BIG],
        [1, 0.5],
        ["a", None, ""],
        [True, None],
        [None],
        [[], None, [BIG, None]],
    ],
)
def test_values_come_back_from_one_file(rig, values):
    server = rig()
    for value in values:
        server.score(n=value)
    server.score({"n": values})
    server.score()
    assert [row["n"] for row in server.flush()] == [*values, *values, None]
    assert len(server.log.row_files()) == 1


def test_odd_names_are_kept_apart_from_the_logs_own_columns(rig):
    server = rig()
    names = ["spend", "Device", "f3:call", "F3:Failed", "shadow:x", "request:y", 'a "b"/c', "é.é", "^a$", "*"]
    server.score(**dict.fromkeys(names, "given"))
    server.flush()
    (file,) = server.log.row_files()
    header = file.header_of((table := file.read()).schema)
    fields = header.fields_among(table.column_names)
    assert {name: table[fields[name]].to_pylist() for name in names} == {name: ["given"] for name in names}
    assert table["spend"].to_pylist() == [2]
    assert len(f3.read(server.location)) == len(duckdb.sql(f"FROM '{file.location}'")) == 1
    assert pl.read_parquet(str(file.location)).columns == table.column_names


def test_two_spellings_and_two_forms_of_a_field_are_one_column(rig):
    server = rig(READERS)
    server.score(ad_id=3, n={"total": 1})
    server.score(user_id=..., **{" USER_id": 8, "ad_id": 9, "n.total": 2})
    server.score({"n": [{"total": 3}, None, {}]}, ad_id=3)
    rows = server.flush()
    assert [(row["user_id"], row["n.total"]) for row in rows] == [(7, 1), (8, 2), (7, 3), (7, None), (7, None)]
    assert_backfill_repeats(server.location, server.engine.served.plan, {"clicks": CLICKS})


def test_odd_calls_are_counted_and_cost_the_others_nothing(rig):
    server = rig()
    odd = [
        {"user_id": "seven"},
        {"user_id": [7]},
        {"bid": "high"},
        {"bid": BIG},
        {"USER_ID": 8},
        {"TS": 1},
        {"": 1},
        {"a\0": 1},
        {"x" * 256: 1},
        {"n": [[1]]},
        {"n": [1, "a"]},
        {"n": [{"a": 1}]},
        {"n": {"a": 1}, "n.a": 2},
        {"n": deep(200)},
        {"n": deep(300)},
        {f"f{number}": 1 for number in range(1001)},
    ]
    for fields in odd:
        server.score(**{"ad_id": 3, "bid": 0.5, **fields})
        server.score(ad_id=3, bid=0.5)
    for column in ([1, "a"], [{"a": 1}, 2], [BIG, 0.5], [True, 1]):
        server.score({"n": column}, ad_id=3)
    server.score({"n": [{f"k{number}": 1} for number in range(500)]}, ad_id=3)
    rows = server.flush()
    assert [(row["user_id"], row["bid"], row[FAILED]) for row in rows] == [(7, 0.5, [])] * len(odd)
    assert len(server.log.row_files()) == 1
    assert server.counts("dropped") == {"fields": len(odd) + 8 + 500}


def test_a_type_that_has_come_to_stay_gets_its_own_file(rig):
    server = rig()
    for user_id in [7, "seven"] * 10:
        server.score(user_id=user_id, ad_id=3)
    assert len(server.flush()) == 20
    assert len(server.log.row_files()) == 2
    assert_backfill_repeats(server.location, server.engine.served.plan, {"clicks": CLICKS})


def test_calls_that_each_have_a_field_of_their_own_share_a_file(rig):
    server = rig()
    for number in range(50):
        server.score(**{f"own{number}": number})
    assert len(server.flush()) == 50
    assert len(server.log.row_files()) == 1


@pytest.mark.parametrize("seed", range(3))
def test_any_mixture_is_repeated_by_a_backfill_or_counted(rig, seed):
    server, draw, rows = rig(READERS), random.Random(seed), 0
    for _ in range(8):
        few = draw.sample(VALUES, 3)
        for _ in range(8):
            name, given = draw.choice(["n", "n", "N"]), draw.choices(few, k=draw.randint(1, 2))
            server.score({name: given}, ad_id=3) if len(given) > 1 else server.score(ad_id=3, **{name: given[0]})
            rows += len(given)
        logged = server.flush()
    assert len(logged) + server.counts("dropped").get("fields", 0) == rows
    assert len({row[CALL] for row in logged}) > 10
    assert_backfill_repeats(server.location, server.engine.served.plan, {"clicks": CLICKS})
