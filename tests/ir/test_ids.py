"""An ID names a computation: the same one for ever, however it was spelt, and no other."""

import datetime
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import f3nb as f3
from f3nb.ir.operators import NEWEST
from tests.ir import examples
from tests.ir.examples import ROWS, a, ads, b, day, log, n, prices, word, x, y

# Released IDs are permanent. This file gains a line for each new operator, and no line ever changes.
GOLDEN = json.loads(Path(__file__).with_name("golden_ids.json").read_text())


def id_of(expr):
    return f3.compile("f", expr).id


@pytest.mark.parametrize("op", NEWEST)
def test_each_operator_has_its_golden_id(op):
    config = examples.config_of(op)
    assert op in {node.op for node in config.nodes}
    assert config.id == GOLDEN[op]


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_other_processes_agree(hash_seed):
    environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
    printed = subprocess.check_output([sys.executable, examples.__file__], env=environment)
    assert json.loads(printed) == GOLDEN


def counted(*size, **options):
    return log.by("user").window(*size, **options).count()


SPELLINGS = {
    "durations": [
        counted(size) for size in ["1d", "24h", "23h60m", "0.5d 12h", datetime.timedelta(1), pd.Timedelta("1D")]
    ],
    "defaults": [counted(), counted(None, offset="0d", closed="left", last=None), counted(offset=datetime.timedelta())],
    "default zone": [f3.now.hour(), f3.now.hour("UTC"), f3.now.hour(datetime.UTC)],
    "sums": [x + y, y + x],
    "products": [x * y, y * x],
    "one": [x + 1, 1.0 + x, x + True, np.float32(1) + x, x + np.int8(1)],
    "zero": [x * 0.0, x * -0.0, x * 0],
    "equality": [n == 7, n == 7.0, 7 == n, f3.request("n", float) == 7],  # noqa: SIM300
    "mirrors": [x < y, y > x],
    "connectives": [a & b, b & a],
    "extremes": [f3.minimum(x, y), f3.minimum(y, x)],
    "sets": [n.isin([2, 1]), n.isin({1.0, 2}), n.isin(np.array([1, 1, 2])), n.isin(range(1, 3))],
    "edges": [x.bucketize([1, 2]), x.bucketize(np.array([1.0, 2.0])), x.bucketize(pd.Series([1, 2]))],
    "open bounds": [x.clip(0), x.clip(0.0, None), x.clip(-0.0, np.inf)],
    "times": [
        f3.now > moment
        for moment in [datetime.date(2026, 1, 1), np.datetime64("2026-01-01"), pd.Timestamp("2026-01-01 01:00+01:00")]
    ],
    "keys": [keyed.window().count() for keyed in [log.by("user", "ad"), log.by("ad", user=f3.request("user", int))]],
    "table keys": [prices.lookup("price"), f3.table("prices", ROWS, key=("ad", "word"), time="ts").lookup("price")],
    "medians": [day.median(log.price), day.quantile(log.price, 0.5)],
    "combinations": [day.n_unique(log.ad, log.word), day.n_unique(log.word, log.ad, log.word)],
    "firsts": [day.mean(f3.is_first(log.ad, log.user)), day.mean(f3.is_first(log.user, log.ad, log.ad))],
    "maps": [n.map({1: "a", 2: "b"}), n.map({2.0: "b", np.int8(1): "a"}), n.map(pd.Series({1: "a", 2: "b"}))],
    "shifts": [f3.now - datetime.timedelta(1), f3.now + pd.Timedelta("-24h"), np.timedelta64(-1, "D") + f3.now],
    "derived names": [day.sum(f3.derive(log, **{name: ads.lookup("price")})[name]) for name in ("p", "q")],
    "named expressions": [day.sum(f3.derive(log, p=log.price * 2).p), day.sum(log.price * 2)],
    "unread derived columns": [f3.derive(log, p=day.count()).by("user").window("1d").count(), day.count()],
    "filters": [
        day.where(log.clicked).where(log.price > 2).count(),
        day.where((log.price > 2) & log.clicked).where(log.clicked).count(),
        log.by("user").where(log["price"] > 2).window("1d").where(log.clicked).count(),
    ],
}
DISTINCT = [
    *[x - y, y - x, x / y, y / x, x**y, y**x, (x + y) + 1, x + (y + 1), x + 1, x + 1 + 2**-52, x < y, x <= y, y < x],
    *[n.fill_null(0), n.fill_null(0.0), n.fill_null(1), a.fill_null(True), a.fill_null(1), word.fill_null("1")],
    *[n == 2**53, n == 2**53 + 1, n.isin([2**53]), n.isin([2**53 + 1]), n.bucketize([2**53]), n.bucketize([2**53 + 1])],
    *[f3.request("v", dtype) for dtype in (bool, int, float, str, datetime.datetime)],
    *[f3.cross(n, word, buckets=9), f3.cross(word, n, buckets=9), f3.cross(n, n, buckets=9), n.hash(9), n.hash(10)],
    *[counted("1d", closed=closed) for closed in ("left", "right", "both", "none")],
    *[counted(), counted("1d1ns"), counted(offset="1d"), counted("1d", offset="1d"), counted(last=1), counted(last=2)],
    *[keyed.window().count() for keyed in [log.by(), log.by("ad"), log.by(ad=n), log.by(user=n), log.by(user=1)]],
    *[log.by(ad=n, user=1).window().count(), log.by(ad=1, user=n).window().count()],
    *[f3.events("other", ROWS, time="ts").by().window().count(), f3.now.hour(), f3.now.hour("Asia/Tokyo")],
    f3.events("log", ROWS.assign(at=ROWS.ts), time="at").by().window().count(),
    *[ads.lookup("price"), f3.table("ads", ROWS, key="ad", time="ts").lookup("price"), x.clip(lo=1), x.clip(hi=1)],
    *[prices.lookup("price"), prices.lookup("price", max_age="0s"), prices.lookup("price", offset="1s")],
    *[word.isin(["a,b"]), word.isin(["a", "b"]), word == "é", word == "e\u0301", f3.where(a, x, y), f3.where(a, y, x)],
]


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling_does_not_change_an_id(name):
    assert len({id_of(expr) for expr in SPELLINGS[name]}) == 1


def test_meaning_does():
    seen = {}
    for expr in DISTINCT:
        assert seen.setdefault(id_of(expr), expr) is expr


def ids_by_storage(build):
    found = []
    for dtype in ["int8", "uint64", "Int64", "category", "float32", "float64", "bool"]:
        rows = ROWS.assign(k=1, v=1, unused=dtype).astype({"k": dtype, "v": dtype})
        e, t = f3.events("e", rows, time="ts"), f3.table("t", rows, key="k")
        found.append(id_of(build(e, e.by("k").window(), t.lookup("v"))))
    return found


@pytest.mark.parametrize(
    "build",
    [
        lambda e, w, v: w.where(e.v == 1).sum(e.v.fill_null(0)),
        lambda e, w, v: w.count(e.v) + w.n_unique(e.v) + w.max(e.v) + v,
        lambda e, w, v: w.mean(f3.where(e.v.isin([1]), e.v, 0)),
        lambda e, w, v: f3.cross(w.last(e.v), v.fill_null(0), v.bucketize([1]), buckets=9),
        lambda e, w, v: (f3.minimum(v, 3) > w.min(e.v)) | v.is_null(),
        lambda e, w, v: e.by(k=v.fill_null(0)).window().count(),
        lambda e, w, v: v.fill_null(0.5),
    ],
)
def test_storage_types_do_not_change_an_id(build):
    assert len(set(ids_by_storage(build))) == 1


@pytest.mark.parametrize("build", [lambda e, w, v: v, lambda e, w, v: w.max(e.v), lambda e, w, v: w.last_k(e.v, 2)])
def test_storage_types_count_where_they_change_the_type_of_the_result(build):
    found = ids_by_storage(build)
    assert [found.index(each) for each in found] == [0, 0, 0, 0, 4, 4, 6]


def test_names_and_metadata_change_the_digest_alone():
    options = [{}, {"owner": "a"}, {"description": "a"}, {"expect": {"min": 0}}, {"expect": {"max": 0}}]
    configs = [f3.compile("g", x), *[f3.compile("f", x, **each) for each in options]]
    assert len({config.id for config in configs}) == 1
    assert len({config.digest for config in configs}) == len(configs)
    assert f3.compile("f", x, expect={"min": 0, "max": 1}) == f3.compile("f", x, expect={"max": 1.0, "min": 0.0})
