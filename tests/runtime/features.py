"""Seeded random features over a world, with a recipe for every operator."""

import datetime
import operator
import random

import pandas as pd

import f3nb as f3
from f3nb.ir.entry import Family
from f3nb.ir.operators import NEWEST
from tests.oracle import ROUNDED
from tests.runtime.worlds import EXTREMES, SECOND, SIGNED, SPAN, START, USERS, WORDS

NUMBER, TEXT, TIME, CONDITION, LIST = "number", "text", "time", "condition", "list"
SCALARS = (NUMBER, NUMBER, NUMBER, TEXT, TIME, CONDITION)
NUMBERS, TEXTS, VECTOR = LISTS = "numbers", "texts", "vector"
_FIELDS = {
    NUMBER: dict.fromkeys(["x", "spiky", "scaled", "flat", "sparse"], float) | dict.fromkeys(["n", "big", "user"], int),
    TEXT: {"word": str},
    TIME: {"ts": datetime.datetime, "seen": datetime.datetime},
    CONDITION: {"flag": bool},
    NUMBERS: {"ids": list[int], "vector": list[float]},
    TEXTS: {"tags": list[str]},
    VECTOR: {"vector": list[float]},
}
_CONSTANTS = {
    NUMBER: [0, 1, 2, -1, 0.5, 1.0, 3, 0, 1, 2, *SIGNED[::3], *USERS[2:6], *EXTREMES[::3]],
    TEXT: [*WORDS, "in no column"],
    TIME: [pd.Timestamp(START + seconds * SECOND, tz="UTC") for seconds in range(0, SPAN, 600)],
    CONDITION: [True, False],
    NUMBERS: [[], [1, 2, None, 2**53 + 1], [0.5, 1]],
    TEXTS: [[], ["a", None, "in no column", "é"]],
    VECTOR: [[], [1, -2, 0.5]],
}
_ZONES = ["UTC", "America/New_York"]
_CLOSED = ["left", "right", "both", "none"]
_PATTERNS = ["a", "^.$", "[a-z]+", r"\d", "(?i)A.", "é|本"]


class Scope:
    """Draws expressions of the request or, inside an aggregate, of the log's events."""

    def __init__(self, world, rng, depth, log=None):
        self.world, self.rng, self.depth, self.of_events, self.pick = world, rng, depth, log is not None, rng.choice
        self.log = self.pick([world.log, world.log, world.late_log]) if log is None else log

    def build(self, op, kind=None):
        kinds, recipe = RECIPES[op]
        return recipe(
            Scope(self.world, self.rng, self.depth - 1, self.log if self.of_events else None), kind or self.pick(kinds)
        )

    def value(self, kind=None):
        kind = kind or self.pick(SCALARS)
        if self.depth <= 0 or self.rng.random() < (0.5 if self.of_events else 0.2):
            return self.leaf(kind)
        if self.of_events and self.rng.random() < 0.4:
            return self.derived(kind)
        ops = _OF_EVENTS if self.of_events else self.pick([_OF_ROWS, _OF_VALUES])
        return self.build(self.pick([op for op in ops if kind in RECIPES[op][0]]), kind)

    def listed(self, kind=None):
        """A list of values of this kind, which may be a `top_k`."""
        kind = kind or self.pick(SCALARS)
        if kind in (NUMBER, TEXT) and (self.rng.random() < 0.6 or (self.of_events and self.depth <= 0)):
            return self.value(NUMBERS if kind == NUMBER else TEXTS)
        return self.of_window(self.pick(["last_k", "last_k", "top_k", "weighted_top_k"]), kind)

    def of_window(self, op, kind):
        feature = RECIPES[op][1](Scope(self.world, self.rng, self.depth - 1), kind)
        return f3.derive(self.log, value=feature).value if self.of_events else feature

    def plain(self, kind=None):
        found = self.listed(kind)
        return found.list.ids() if found._readings.own.type.is_scored else found

    def counted(self, kind=None):
        """A value of each event, or a list of such values."""
        kind = kind or self.pick(SCALARS)
        has_lists = kind in (NUMBER, TEXT) or self.depth > 0
        return self.events().plain(kind) if has_lists and self.rng.random() < 0.3 else self.events().value(kind)

    def sought(self, kind):
        return self.pick([self.value(kind), self.leaf(kind), self.pick(_CONSTANTS[kind])])

    def vector(self):
        """Only here is it float32, whose comparisons the oracle does not know."""
        narrow = self.log.narrow if self.of_events else self.world.ads.lookup("narrow")
        return narrow if self.rng.random() < 0.3 else self.value(VECTOR)

    def derived(self, kind):
        if kind == CONDITION and self.rng.random() < 0.5:
            return self.is_first()
        feature = Scope(self.world, self.rng, self.depth).build(
            self.pick([op for op in _DERIVED if kind in RECIPES[op][0]]), kind
        )
        return f3.derive(self.log, value=feature).value

    def is_first(self):
        events = Scope(self.world, self.rng, self.depth - 1, self.log)
        values = [self.log[self.pick(["user", "ad", "word", "x"])], *[events.value() for _ in range(self.pick([0, 1]))]]
        return f3.is_first(*values, within=self.pick([None, None, "0s", "1m", "10m", "1h"]))

    def number(self):
        return self.value(NUMBER if self.rng.random() < 0.9 else CONDITION)

    def leaf(self, kind):
        name = self.pick(list(_FIELDS[kind]))
        if self.of_events:
            return self.log[name]
        return f3.now if name == "ts" else f3.request(name, _FIELDS[kind][name])

    def constants(self, kind, most):
        return self.rng.sample(_CONSTANTS[kind], self.rng.randint(1, min(most, len(_CONSTANTS[kind]))))

    def pair(self, kind=None):
        """Two operands of one kind, of which one may be a constant."""
        kind = kind or self.pick(SCALARS)
        first = self.number() if kind == NUMBER else self.value(kind)
        return self.rng.sample([first, self.value(kind) if self.rng.random() < 0.6 else self.pick(_CONSTANTS[kind])], 2)

    def events(self):
        return Scope(self.world, self.rng, min(self.depth, 2), self.log)

    def computed_key(self):
        counted = self.world.log.by("ad").window("10m").count().clip(0, 3)
        return self.pick([counted, self.leaf(NUMBER) > 0, self.value(NUMBER).bucketize([0, 1, 2]) - 1])

    def keyed(self):
        log, ads = self.log, self.world.ads
        if self.depth <= 0 or self.rng.random() < 0.7:
            keys = [[], ["user"], ["user"], ["ad"], ["word"], ["flag"], ["big"], ["user", "word"], ["n", "ad", "flag"]]
            return log.by(*self.pick(keys))
        return self.pick(
            [
                lambda: log.by("user", word=ads.lookup("word")),
                lambda: log.by(n=self.computed_key()),
                lambda: log.by(ad=log.by("user").window().last(log.ad)),
                lambda: log.by(user=ads.lookup("big", ad=ads.lookup("n")).fill_null(7)),
                lambda: log.by(word=self.value(TEXT)),
                lambda: log.by(seen=self.value(TIME)),
                lambda: log.by("flag", word="a"),
                lambda: f3.derive(log, key=self.events().derived(TEXT)).by(key=self.leaf(TEXT)),
                lambda: f3.derive(log, key=self.events().derived(NUMBER) % 3).by("flag", key=self.computed_key()),
            ]
        )()

    def filtered(self, events=None):
        events = self.keyed() if events is None else events
        for _ in range(self.pick([0, 0, 0, 1, 1, 2])):
            events = events.where(self.events().value(CONDITION))
        return events

    def window(self, events=None, start=None):
        start = start or self.pick(["size"] * 6 + ["since", "session"])
        options = {"closed": self.pick(_CLOSED), "last": self.pick([None] * 6 + [1, 2, 9, 70, 600])}
        if start == "session":
            return self.filtered(events).window(session=self.pick(["1ns", "1m", "2m", "10m", "1h"]), **options)
        size = self.pick([None, None, "1ns", "1m", "10m", "1h", "3h", "50000d"])
        options |= {"since": self.value(TIME)} if start == "since" else {"size": size}
        return self.filtered(events).window(offset=self.pick([0, 0, 0, "1ns", "10m", "1h"]), **options)

    def ahead(self):
        size, offset = self.pick(["1ns", "10m", "1h", "50000d"]), self.pick([0, 0, "1ns", "10m"])
        return self.filtered().ahead(size, offset=offset, closed=self.pick(_CLOSED))

    def lookup(self, kind):
        column, history = self.pick(list(_FIELDS[kind])), self.pick([self.world.history, self.world.late_history])
        if self.rng.random() < 0.4:
            return self.world.ads.lookup(column, **self.pick([{}, {"ad": self.computed_key()}]))
        options = {"max_age": self.pick([None, "0s", "10m", "1h"]), "offset": self.pick([0, 0, "1ns", "10m"])}
        return history.lookup(column, **options, **self.pick([{}, {"n": self.computed_key()}, {"flag": True}]))


def _statistic(method, *choices):
    return (NUMBER,), lambda s, _: getattr(s.window(), method)(s.events().number(), *map(s.pick, choices))


def _of_vectors(method, *choices):
    return (VECTOR,), lambda s, _: getattr(s.window(), method)(s.events().vector(), *map(s.pick, choices))


def _search(gives, method):
    def recipe(s, _):
        kind = s.pick([*SCALARS, TEXT, TEXT, CONDITION])
        return getattr(s.listed(kind).list, method)(s.sought(kind))

    return (gives,), recipe


def _overlap(s, _):
    kind, lists = s.pick([(NUMBER, NUMBERS), (TEXT, TEXTS)])
    return s.listed(kind).list.overlap(s.pick([s.listed(kind), s.listed(kind), s.pick(_CONSTANTS[lists])]))


def _score(s, _):
    kind = s.pick(SCALARS)
    return s.of_window(s.pick(["top_k", "weighted_top_k"]), kind).list.score(s.sought(kind))


def _selection(method, *more, kinds=SCALARS + LISTS):
    return kinds, lambda s, kind: getattr(s.window(), method)(s.events().value(kind), *[draw(s) for draw in more])


def _list(method, *more):
    def recipe(s, kind):
        x = (s.counted if method == "top_k" else s.events().value)(None if kind == LIST else kind)
        return getattr(s.window(), method)(x, s.pick([1, 3, 20, 10_000]), *[draw(s) for draw in more])

    return (LIST,), recipe


def _text(gives, method, *choices):
    return (gives,), lambda s, _: getattr(s.value(TEXT).str, method)(*map(s.pick, choices))


def _map(s, kind):
    of = s.pick(SCALARS)
    results = [*s.constants(kind, 4), None]
    return s.value(of).map({key: s.pick(results) for key in s.constants(of, 8)}, default=results[0])


def _distance(s, _):
    return f3.distance_km(*[s.number() % 360 - 180 for _ in range(4)])


def _transform(method, *choices):
    return (NUMBER,), lambda s, _: getattr(s.number(), method)(*map(s.pick, choices))


def _binary(gives, takes, *functions):
    return (gives,), lambda s, _: s.pick(functions)(*s.pair(takes))


def _choice(function, kinds=SCALARS):
    return kinds, lambda s, kind: function(s, *s.pair(kind))


def _isin(s, _):
    kind = s.pick(SCALARS)
    return s.value(kind).isin(s.constants(kind, 8))


def _hash(s, _):
    buckets = s.pick([1, 10, 2**20, 2**53])
    return s.pick([s.value().hash(buckets), f3.cross(s.value(), *s.pair(), buckets=buckets)])


_LOOKUP = SCALARS + LISTS, Scope.lookup
# For each operator: the kinds that it can give, and how to draw an expression of such a kind that uses it.
RECIPES = {
    **dict.fromkeys(["events", "by", "window", "count"], ((NUMBER,), lambda s, _: s.window(start="size").count())),
    **dict.fromkeys(["table", "row", "column", "lookup"], _LOOKUP),
    "filter": ((NUMBER,), lambda s, _: s.window(s.keyed().where(s.events().value(CONDITION))).count()),
    "whole": ((NUMBER,), lambda s, _: s.window(s.log.by(n=s.computed_key() * 1)).count()),
    "window_since": ((NUMBER,), lambda s, _: s.window(start="since").count()),
    "session": ((NUMBER,), lambda s, _: s.window(start="session").count()),
    "at_events": (SCALARS + LISTS, lambda s, kind: s.window().last(s.events().derived(kind))),
    **dict.fromkeys(["earlier", "is_first"], ((NUMBER,), lambda s, _: s.window().mean(s.is_first()))),
    "whole_or_null": (
        (NUMBER,),
        lambda s, _: s.window(f3.derive(s.log, half=s.log.n / 2).by(half=s.computed_key())).count(),
    ),
    "request": ((NUMBER, TEXT, CONDITION, *LISTS), Scope.leaf),
    "constant": (SCALARS, lambda s, kind: f3.where(s.leaf(CONDITION), *s.constants(kind, 1), None)),
    "now": ((TIME,), lambda s, _: f3.now),
    "count_values": ((NUMBER,), lambda s, _: s.window().count(s.events().value(s.pick(SCALARS + LISTS)))),
    "n_unique": (
        (NUMBER,),
        lambda s, _: s.window().n_unique(*[s.events().value() for _ in range(s.pick([0, 0, 2, 3]))] or [s.counted()]),
    ),
    "entropy": ((NUMBER,), lambda s, _: s.window().entropy(s.counted())),
    **{op: _statistic(op) for op in ["sum", "mean", "var", "std"]},
    "quantile": _statistic("quantile", [0, 0.1, 0.5, 0.75, 0.999, 1]),
    **{op: _statistic(op, ["1ns", "10s", "15m", "30d"]) for op in ["decayed_sum", "decayed_mean"]},
    "time_since_last": ((NUMBER,), lambda s, _: s.window().time_since_last()),
    **{f"vector_{op}": _of_vectors(op) for op in ["sum", "mean"]},
    **{f"vector_{op}": _of_vectors(op, ["1ns", "10s", "15m", "30d"]) for op in ["decayed_sum", "decayed_mean"]},
    **{op: _selection(op, kinds=SCALARS) for op in ["min", "max"]},
    **{op: _selection(op) for op in ["first", "last"]},
    "mode": (SCALARS, lambda s, kind: s.window().mode(s.counted(kind))),
    "nth_last": _selection("nth_last", lambda s: s.pick([2, 3, 20])),
    **{op: _selection(op, lambda s: s.events().value()) for op in ["arg_min", "arg_max"]},
    "last_k": _list("last_k", lambda s: s.pick([False, True])),
    "top_k": _list("top_k"),
    "weighted_top_k": _list("top_k", lambda s: s.events().number()),
    "add": _binary(NUMBER, NUMBER, operator.add),
    "subtract": _binary(NUMBER, NUMBER, operator.sub),
    "multiply": _binary(NUMBER, NUMBER, operator.mul),
    "divide": _binary(NUMBER, NUMBER, operator.truediv),
    "power": _binary(NUMBER, NUMBER, operator.pow),
    "remainder": _binary(NUMBER, NUMBER, operator.mod),
    "floor_divide": _binary(NUMBER, NUMBER, operator.floordiv),
    "distance_km": ((NUMBER,), _distance),
    "seconds_between": _binary(NUMBER, TIME, operator.sub),
    "negate": _transform("__neg__"),
    **{op: _transform(op) for op in ["abs", "log", "log1p", "exp", "sqrt", "sin", "cos", "floor", "ceil"]},
    "round": _transform("round", [0, 1, 5, -1]),
    "clip": _transform("clip", [None, -1, 0], [None, 0, 2.5, 1e300]),
    "boxcox": _transform("boxcox", [0, 1e-9, 0.5, -1, 2]),
    "bucketize": ((NUMBER,), lambda s, _: s.number().bucketize(sorted(set(s.constants(NUMBER, 12))))),
    **{
        op: ((NUMBER,), lambda s, _, op=op: getattr(s.value(TIME), op)(s.pick(_ZONES)))
        for op in ["hour", "weekday", "day", "month", "year"]
    },
    "floor_time": (
        (TIME,),
        lambda s, _: s.value(TIME).floor(s.pick(["hour", "hour", "day", "week", "month", "year"]), s.pick(_ZONES)),
    ),
    "shift": ((TIME,), lambda s, _: s.value(TIME) - pd.Timedelta(s.pick(["1ns", "10m", "-1h", "40D"]))),
    "map": (SCALARS, _map),
    **{op: _text(TEXT, op) for op in ["to_lowercase", "to_uppercase", "strip_chars"]},
    "len_chars": _text(NUMBER, "len_chars"),
    **{op: _text(CONDITION, op, WORDS[:6]) for op in ["starts_with", "ends_with"]},
    "contains": _text(CONDITION, "contains", _PATTERNS, [False, False, True]),
    "slice": _text(TEXT, "slice", [0, 1, -1, -3], [None, 0, 1, 2]),
    "extract": _text(TEXT, "extract", ["(.)", "(a)|(b)", "^(?:a|l)([a-z]*)", "([^(]).$"], [0, 1]),
    "replace_all": _text(TEXT, "replace_all", _PATTERNS, ["", r"\1", "$0é"], [False, False, True]),
    "concat": ((TEXT,), lambda s, _: f3.concat(*s.pair(TEXT), *s.constants(TEXT, 2)[1:], separator=s.pick(["", "/"]))),
    "hash": ((NUMBER,), _hash),
    "split": ((TEXTS,), lambda s, _: s.value(TEXT).str.split(s.pick(["a", " ", "ng", "é"]))),
    "list_len": ((NUMBER,), lambda s, _: s.listed().list.len()),
    "list_get": (SCALARS, lambda s, kind: s.listed(kind).list.get(s.pick([0, 1, -1, -3, s.leaf(NUMBER)]))),
    "list_contains": _search(CONDITION, "contains"),
    "list_count": _search(NUMBER, "count"),
    "list_index": _search(NUMBER, "index"),
    "list_overlap": ((NUMBER,), _overlap),
    "list_sum": ((NUMBER,), lambda s, _: s.plain(NUMBER).list.sum()),
    "list_mean": ((NUMBER,), lambda s, _: s.plain(NUMBER).list.mean()),
    "list_min": (SCALARS, lambda s, kind: s.plain(kind).list.min()),
    "list_max": (SCALARS, lambda s, kind: s.plain(kind).list.max()),
    "list_hash": ((NUMBERS,), lambda s, _: s.listed().list.hash(s.pick([1, 10, 2**53]))),
    "list_ids": (
        (NUMBERS, TEXTS),
        lambda s, kind: s.of_window("top_k", NUMBER if kind == NUMBERS else TEXT).list.ids(),
    ),
    "list_score": ((NUMBER,), _score),
    "dot": ((NUMBER,), lambda s, _: f3.dot(s.vector(), s.pick([s.vector(), s.vector(), s.plain(NUMBER)]))),
    "cosine": ((NUMBER,), lambda s, _: f3.cosine(s.vector(), s.pick([s.vector(), s.vector(), s.plain(NUMBER)]))),
    "equal": _binary(CONDITION, None, operator.eq),
    "not_equal": _binary(CONDITION, None, operator.ne),
    "less": _binary(CONDITION, None, operator.lt, operator.gt),
    "less_equal": _binary(CONDITION, None, operator.le, operator.ge),
    "and": _binary(CONDITION, CONDITION, operator.and_),
    "or": _binary(CONDITION, CONDITION, operator.or_),
    "not": ((CONDITION,), lambda s, _: ~s.value(CONDITION)),
    "is_null": ((CONDITION,), lambda s, _: s.value(s.pick(SCALARS + LISTS)).is_null()),
    "isin": ((CONDITION,), _isin),
    "where": _choice(lambda s, a, b: f3.where(s.value(CONDITION), a, b), SCALARS + LISTS),
    "minimum": _choice(lambda _, a, b: f3.minimum(a, b)),
    "maximum": _choice(lambda _, a, b: f3.maximum(a, b)),
    "fill_null": _choice(lambda _, a, b: a.fill_null(b) if isinstance(a, f3.Expr) else b.fill_null(a), SCALARS + LISTS),
}
_OF_VALUES = list(RECIPES)[list(RECIPES).index("add") :]
_OF_ROWS = [op for op in RECIPES if op not in _OF_VALUES]
AGGREGATES = [op for op in RECIPES if NEWEST[op].family in (Family.AGGREGATE, Family.LIST)]
_DERIVED = [op for op in _OF_ROWS if op not in ("request", "constant", "now")]
# The oracle cannot see how a value was rounded inside an aggregate, unless that is a derived aggregate itself.
_OF_EVENTS = [op for op in _OF_VALUES if op not in ROUNDED]


def random_configs(world, seed, ops=None, depth=3):
    """A feature that ends in each of these operators; by default, in each that there is."""
    scope = Scope(world, random.Random(seed), depth)
    return [f3.compile(f"{op}_{number}", scope.build(op)) for number, op in enumerate(ops or RECIPES)]
