"""Seeded messy data: ties, nulls, hot keys, late rows, and values at the edges of their types."""

import math
import random
import sys
from dataclasses import dataclass

import pyarrow as pa

import f3nb as f3

SECOND = 10**9
# Two hours before New York's clocks go back.
START = 1_730_606_400 * SECOND
SPAN = 4 * 3600
TIME = pa.timestamp("ns", "UTC")

USERS = [7, 0, 2**53, 2**53 + 1, 2**63, 2**64 - 1, 2**64 - 2, *range(100, 130)]
SIGNED = [-(2**63), -(2**63) + 1, -(2**53) - 1, -(2**53), -1, 0, 7, 2**53, 2**53 + 1, 2**63 - 2, 2**63 - 1]
WORDS = ["", "a", "A", "a ", "ab", "b", "007", "NA", "é", "e\u0301", "日本", "\uffff", "😀", "a\0b", "long" * 11]
EXTREMES = [sys.float_info.max, 1e308, 1e200, 1e154, 2.0**64, 2.0**63, 2.0**53, 1e17, 1.0, 0.0, 1e-160, 1e-300, 5e-324]
NULLS = [None, math.nan, math.inf, -math.inf]


@dataclass
class World:
    """The same rows as plain lists for the oracle, and as Arrow for f3nb."""

    rows: dict
    asked: dict

    def __post_init__(self):
        self.data = {name: as_arrow(rows) for name, rows in self.rows.items()}
        self.requests = as_arrow(self.asked)
        self.log = f3.events("log", self.data["log"], time="ts")
        self.ads = f3.table("ads", self.data["ads"], key="ad")
        self.history = f3.table("history", self.data["history"], key=["n", "flag"], time="ts")
        # The same rows, of which half become known late and a few never.
        self.late_log = f3.events("log", self.data["log"], time="ts", known_at="seen")
        self.late_history = f3.table("history", self.data["history"], key=["n", "flag"], time="ts", known_at="seen")


_STORED = {"user": pa.uint64(), "ad": pa.int32(), "n": pa.int8(), "big": pa.int64(), "flag": pa.bool_()}
_STORED |= {"word": pa.string(), "ts": TIME, "seen": TIME}
_STORED |= {"ids": pa.list_(pa.int64()), "tags": pa.large_list(pa.string())}
_STORED |= {"vector": pa.list_(pa.float64()), "narrow": pa.list_(pa.float32())}


def as_arrow(rows):
    return pa.table({name: pa.array(values, _STORED.get(name, pa.float64())) for name, values in rows.items()})


def make_world(seed, events=300, requests=40):
    rng = random.Random(seed)
    # A coarse clock makes many ties, and puts many events exactly on a window's edge.
    tick = rng.choice([1, 60, 60, 600])
    log, asked = _rows(rng, events, tick), _rows(rng, requests, tick)
    _order_mostly_by_time(rng, log)
    log["sparse"] = _with_null_runs(rng, log["x"])
    for row in rng.sample(range(requests), requests // 8):
        asked["user"][row], asked["word"][row] = 999, f"unseen {row}"
    asked["ts"][0], asked["ts"][1] = START - SECOND, START + (SPAN + 1) * SECOND
    ads = _rows(rng, 12, tick) | {"ad": [*rng.sample(range(12), 10), None, None]}
    return World({"log": log, "ads": ads, "history": _rows(rng, 120, tick)}, asked)


def _rows(rng, count, tick):
    def hot(values):
        return values[0] if rng.random() < 0.6 else values[int(len(values) * rng.random() ** 2)]

    def time():
        return START + rng.randrange(0, SPAN, tick) * SECOND + rng.choice([0, 0, 0, 0, 1, -1])

    def column(draw, nulls=(None,)):
        return [rng.choice(nulls) if rng.random() < 0.08 else draw() for _ in range(count)]

    users, rare, scale = rng.sample(USERS, len(USERS)), rng.choice([0.002, 0.05, 0.9]), rng.choice(EXTREMES[1:])
    centre = rng.choice([0.1, 1e9, -1e15, 1e300, 1e-300])
    spread = rng.choice([0, 2**-52, 1e-9])
    return {
        "ts": [time() for _ in range(count)],
        "user": column(lambda: hot(users)),
        "ad": column(lambda: hot(range(13))),
        "n": column(lambda: rng.randint(-1, 3)),
        "big": column(lambda: rng.choice(SIGNED)),
        "flag": column(lambda: rng.random() < 0.7),
        "word": column(lambda: hot(WORDS)),
        "seen": column(time),
        "x": column(lambda: round(rng.gauss(1, 3), rng.choice([0, 1, 17])), NULLS),
        "spiky": column(lambda: rng.choice([-1, 1]) * rng.choice(EXTREMES) if rng.random() < rare else rng.random()),
        "scaled": column(lambda: rng.uniform(-1, 1) * scale, NULLS),
        "flat": column(lambda: centre * (1 + rng.randrange(3) * spread)),
        "sparse": column(rng.random),
        **_lists(random.Random(f"{scale} {count}"), count, rare),
    }


def _lists(rng, count, rare):
    def column(draw, lengths, nulls=(None,)):
        def element():
            return rng.choice(nulls) if rng.random() < 0.04 else draw()

        return [None if rng.random() < 0.08 else [element() for _ in range(rng.choice(lengths))] for _ in range(count)]

    def number():
        return rng.choice([-1, 1]) * rng.choice(EXTREMES) if rng.random() < rare else round(rng.gauss(0, 2), 1)

    return {
        "ids": column(lambda: rng.choice(SIGNED) if rng.random() < 0.3 else rng.randint(-1, 4), [0, 1, 2, 3, 12]),
        "tags": column(lambda: rng.choice(WORDS), [0, 1, 2, 5]),
        "vector": column(number, [0, *[3] * 9], NULLS),
        "narrow": column(lambda: rng.randint(-999, 999) / 64, [0, *[3] * 9], NULLS),
    }


def _order_mostly_by_time(rng, rows):
    late = rng.choice([0, 0.05, 1])
    rows["ts"].sort(key=lambda time: time + (rng.randrange(SPAN * SECOND) if rng.random() < late else 0))


def _with_null_runs(rng, values):
    kept = [None] * len(values)
    for start in rng.sample(range(len(values)), min(len(values), 4)):
        kept[start : start + 3] = values[start : start + 3]
    return kept
