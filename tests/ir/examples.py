"""One feature for each operator. As a script, it prints their IDs and digests."""

import datetime
import json

import pandas as pd

import f3nb as f3
from f3nb.ir.config import make_config

ROWS = pd.DataFrame(
    {"user": [1], "ad": [2], "ts": [pd.Timestamp("2026-01-01")], "price": [1.5], "word": ["é"], "clicked": [True]}
)
log = f3.events("log", ROWS, time="ts")
ads = f3.table("ads", ROWS, key="ad")
prices = f3.table("prices", ROWS, key=["word", "ad"], time="ts")
day = log.by("user").window("1d")
x, y, n = f3.request("x", float), f3.request("y", float), f3.request("n", int)
word, a, b = f3.request("word", str), f3.request("a", bool), f3.request("b", bool)

FORMAT_1 = {
    "events": log.by().window().count(),
    "table": ads.lookup("price"),
    "filter": log.by("user").where(log.clicked & (log.word == "é") & (log.price > 1)).window("1d").count(),
    "by": log.by("user", "ad", word=ads.lookup("word")).window("1d").count(),
    "window": log.by("user").window("90m", offset="1.5s", closed="both", last=5).count(),
    "row": prices.lookup("price", max_age="2w", offset="1h"),
    "column": day.last(log.ts),
    "request": x,
    "constant": f3.where(a, datetime.datetime(2026, 1, 1), None),
    "now": f3.now,
    "lookup": ads.lookup("user", ad=n),
    "count": day.count(),
    "count_values": day.count(log.word),
    "sum": day.sum(log.price),
    "mean": day.mean(log.clicked),
    "var": day.var(log.price),
    "std": day.std(log.price),
    "n_unique": day.n_unique(log.ad),
    "entropy": day.entropy(log.word),
    "quantile": day.quantile(log.price, 0.9),
    "min": day.min(log.price),
    "max": day.max(log.ad),
    "first": day.first(log.word),
    "last": day.last(log.clicked),
    "decayed_sum": day.decayed_sum(log.price, "6h"),
    "time_since_last": day.time_since_last(),
    "last_k": day.last_k(log.ad, 10),
    "top_k": day.top_k(log.word, 3),
    "add": x + 1,
    "subtract": x - 1e-7,
    "multiply": x * 1e22,
    "divide": x.zscore(0.1, 3),
    "power": x**y,
    "negate": -x,
    "minimum": f3.minimum(n, 2**63),
    "maximum": f3.maximum(n, x),
    "seconds_between": f3.now - ads.lookup("ts"),
    "hour": f3.now.hour("Europe/Paris"),
    "weekday": f3.now.weekday(),
    "whole": ads.lookup("price", ad=x + 1),
    "equal": n == 2**53 + 1,
    "not_equal": word != "😀",
    "less": x > 0.5,
    "less_equal": x <= y,
    "and": a & b,
    "or": a | True,
    "not": ~a,
    "where": f3.where(a, word.hash(9), 0.5),
    "is_null": n.is_null(),
    "isin": word.isin({"b", "é", "a", "\uffff", "😀"}),
    "fill_null": n.fill_null(0),
    "abs": abs(x),
    "log": x.log(),
    "log1p": x.log1p(),
    "exp": x.exp(),
    "sqrt": x.sqrt(),
    "sin": x.sin(),
    "clip": x.clip(0, 1),
    "boxcox": x.boxcox(0.5),
    "bucketize": x.bucketize([-1, 0.5, 2.0]),
    "hash": f3.cross(n, word, buckets=1000),
}
joined = f3.derive(log, cost=ads.lookup("price"), half=ads.lookup("price", ad=f3.request("price", float) / 2))
late = f3.events("late", ROWS.assign(seen=ROWS.ts), time="ts", known_at="seen")
baskets = f3.events("baskets", ROWS.assign(tags=[["a"]], vector=[[0.5, 1.0]]), time="ts")
baskets_day, ids, vector = baskets.by("user").window("1d"), f3.request("ids", list[int]), f3.request("v", list[float])
FORMAT_2 = {
    "at_events": day.sum(joined.cost),
    "whole_or_null": day.sum(joined.half),
    "earlier": day.where(f3.is_first(log.user, log.ad, within="1h")).count(),
    "is_first": day.mean(f3.is_first(log.word)),
    "window_since": late.by("user").window(since=f3.now, offset="1h", closed="both", last=3).count(),
    "session": log.by("user").window(session="30m", closed="both", last=3).count(),
    "ahead": log.by("user").ahead("7d", offset="1h").count(),
    "nth_last": day.nth_last(log.price, 2),
    "mode": day.mode(log.word),
    "arg_min": day.arg_min(log.ad, log.price),
    "arg_max": day.arg_max(log.word, log.ts),
    "decayed_mean": day.decayed_mean(log.price, "6h"),
    "weighted_top_k": day.top_k(log.word, 3, weight=log.price),
    "remainder": x % 3,
    "floor_divide": x // y,
    "distance_km": f3.distance_km(x, y, 48.85, 2.35),
    "cos": x.cos(),
    "floor": x.floor(),
    "ceil": x.ceil(),
    "round": x.round(2),
    "day": f3.now.day("Asia/Tokyo"),
    "month": f3.now.month(),
    "year": f3.now.year(),
    "floor_time": f3.now.floor("week", "Europe/Paris"),
    "shift": f3.now - datetime.timedelta(hours=36),
    "map": word.map({"é": 1.5, "a": None}, default=0),
    "to_lowercase": word.str.to_lowercase(),
    "to_uppercase": word.str.to_uppercase(),
    "strip_chars": word.str.strip_chars(),
    "len_chars": word.str.len_chars(),
    "starts_with": word.str.starts_with("é"),
    "ends_with": word.str.ends_with("é"),
    "contains": word.str.contains(".", literal=True),
    "slice": word.str.slice(-3, 2),
    "extract": word.str.extract("(a)(b+)", 2),
    "replace_all": word.str.replace_all("[0-9]+", "#"),
    "concat": f3.concat(word, "b", word, separator="/"),
    "split": word.str.split("|"),
    "vector_sum": baskets_day.sum(baskets.vector),
    "vector_mean": baskets_day.mean(baskets.vector),
    "vector_decayed_sum": baskets_day.decayed_sum(baskets.vector, "6h"),
    "vector_decayed_mean": baskets_day.decayed_mean(baskets.vector, "6h"),
    "list_len": ids.list.len(),
    "list_get": ids.list.get(-1),
    "list_contains": day.last_k(log.ad, 10).list.contains(n),
    "list_count": ids.list.count(2**53 + 1),
    "list_index": word.str.split(" ").list.index("é"),
    "list_overlap": ids.list.overlap([1, None, 2]),
    "list_sum": ids.list.sum(),
    "list_mean": vector.list.mean(),
    "list_min": ids.list.min(),
    "list_max": vector.list.max(),
    "list_ids": day.top_k(log.ad, 3).list.ids(),
    "list_score": day.top_k(log.word, 3).list.score(word),
    "list_hash": ids.list.hash(1000),
    "dot": f3.dot(vector, [0.5, 1]),
    "cosine": f3.cosine(vector, baskets_day.last(baskets.vector)),
}
# Released operators, with what they take from format 2 on.
FORMAT_2_FORMS = {
    "events known later": late.by().window().count(),
    "table known later": f3.table("t", ROWS.assign(seen=ROWS.ts), key="ad", time="ts", known_at="seen").lookup("price"),
    "a computed key": f3.derive(log, half=log.ad // 2).by(half=n).window().count(),
    "n_unique of several": day.n_unique(log.ad, log.word),
    "last_k with nulls": day.last_k(log.ad, 10, keep_nulls=True),
    "a list field": ids,
    "a list column": baskets_day.n_unique(baskets.tags),
    "a choice of lists": f3.where(a, day.last_k(log.ad, 2), day.last_k(log.user, 2)),
    "a null list": day.last_k(log.ad, 2).is_null(),
}
EXAMPLES = FORMAT_1 | FORMAT_2 | FORMAT_2_FORMS


def config_of(op):
    metadata = {"description": "Größe", "owner": "ads", "expect": {"max_null_share": 0.5}}
    name, expr = f"{op.replace(' ', '_')}_example", EXAMPLES[op]
    return make_config(name, expr._readings.own, is_label=True) if op == "ahead" else f3.compile(name, expr, **metadata)


def configs():
    """All that can be stored, which a label cannot."""
    return {op: config_of(op) for op in EXAMPLES if op != "ahead"}


def fingerprints():
    found = {op: config_of(op).id for op in EXAMPLES}
    return found | {"a digest": configs()["sum"].digest, "a plan": f3.link(list(configs().values())[:3]).id}


if __name__ == "__main__":
    print(json.dumps(fingerprints()))
