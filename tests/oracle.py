"""A naive evaluator of config nodes, in exact arithmetic, that shares no code with the plan or the kernels.

Rows are dicts of lists. Null is None and a time is its nanoseconds. Where results may be rounded, the oracle gives
a `Near`, whose tolerance is what docs/reference/language.md promises.
"""

import bisect
import datetime
import functools
import importlib.resources
import math
import operator
import re
import struct
import sys
import zoneinfo
from collections import Counter, defaultdict
from decimal import Context, Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import xxhash

from f3nb.ir.durations import parse_duration
from f3nb.ir.entry import READERS
from f3nb.ir.node import conditions, key_pairs, source_name

LARGEST, SMALLEST = Fraction(sys.float_info.max), Fraction(1, 2**1074)
ULP, ACCURACY = Fraction(1, 2**52), Fraction(1, 10**9)
# Operators whose results are a `Near`.
ROUNDED = {"sum", "mean", "var", "std", "quantile", "decayed_sum", "time_since_last", "seconds_between"}
ROUNDED |= {"power", "log", "log1p", "exp", "sin", "boxcox", "entropy", "cos", "distance_km", "decayed_mean"}
ROUNDED |= {"vector_sum", "vector_mean", "vector_decayed_sum", "vector_decayed_mean"}
ROUNDED |= {"list_sum", "list_mean", "list_score", "dot", "cosine"}
_DIGITS = Context(prec=60, Emin=-5000, Emax=5000, traps=[])


class Near(NamedTuple):
    exact: Fraction
    tolerance: Fraction

    def admits(self, value):
        if value is None:
            return abs(self.exact) + self.tolerance > LARGEST
        return abs(Fraction(value) - self.exact) <= self.tolerance

    def rounded(self):
        return float(self.exact) if abs(self.exact) <= LARGEST else None

    def __repr__(self):
        return f"{self.rounded()!r} ± {float(min(self.tolerance, LARGEST)):.3g}"


def agrees(value, expected):
    if isinstance(expected, list) and isinstance(value, list):
        return len(value) == len(expected) and all(map(agrees, value, expected))
    if isinstance(expected, dict):
        return all(agrees(value[key], expected[key]) for key in expected)
    return expected.admits(value) if isinstance(expected, Near) else value == expected


class Oracle:
    """`settled` maps IDs of rounded nodes to values that were checked, and which the nodes above them then read.

    That way, a comparison or a hash of a sum is still checked exactly.
    """

    def __init__(self, sources, requests, settled=None):
        self._sources, self._requests, self._settled = sources, requests, settled or {}
        self.expected = functools.cache(self._expected)
        self._values = functools.cache(self._plain_values)
        self._selected = functools.cache(self._select)
        self.clocks = functools.cache(self._clocks)

    def _expected(self, node, source=None):
        """A value for each request or, given a source, for each of its rows."""
        rows = self._requests if source is None else self._sources[source]
        if node.op == "constant":
            return [_cast(node.param("value"), node.type)] * len(next(iter(rows.values())))
        if node.op == "now":
            return rows["ts"]
        if node.op in ("request", "column"):
            return [_cast(value, node.type) for value in rows[node.params["name"]]]
        if node.family in READERS:
            return self._aggregate(node)
        inputs = zip(*[self._values(operand, source) for operand in node.operands], strict=True)
        return [_scalar(node, arguments) for arguments in inputs]

    def _plain_values(self, node, source=None):
        if (source is None or node.is_derived) and node.id in self._settled:
            return self._settled[node.id]
        return list(map(_rounded, self.expected(node, source)))

    def _clocks(self, source):
        """When each row happened, and when it became known or else None. Without a source, those of the requests."""
        if source is None:
            return self._requests["ts"], self._requests["ts"]
        rows = self._sources[source.params["source"]]
        times = rows[source.params["time"]] if "time" in source.params else [0] * len(next(iter(rows.values())))
        stamps = rows[source.params["known_at"]] if "known_at" in source.params else times
        known = [None if stamp is None else max(time, stamp) for time, stamp in zip(times, stamps, strict=True)]
        return times, [None if at is None or at > source.params.get("until", at) else at for at in known]

    def _asked(self, node, value):
        return self._values(value, node.asker and source_name(node.asker))

    def _select(self, node):
        """For each request or asking event, the numbers of the rows that a selection holds, oldest first."""
        keyed = self._match(node.operands[0], conditions(node.operands[0]))
        if "time" not in node.source.params:
            return keyed
        (times, known), selected = self.clocks(node.source), []
        all_of_key = self._match(node.operands[0], ()) if node.op == "session" else keyed
        closed = node.param("closed") if "closed" in node.operator.params else "both"
        after = operator.ge if closed in ("left", "both") else operator.gt
        before = operator.le if closed in ("right", "both") else operator.lt
        offset = parse_duration(node.params.get("offset", 0))
        lengths = [node.params[name] for name in ("size", "max_age", "within") if name in node.params]
        size = parse_duration(*lengths) if lengths else math.inf
        for asker, (rows, now, horizon) in enumerate(zip(keyed, *self.clocks(node.asker), strict=True)):
            start, end, seen = now - offset - size, now - offset, [] if horizon is None else rows
            if node.op == "earlier":
                seen, end = [row for row in seen if (known[row], row) < (horizon, asker)], now + size
            elif node.op == "ahead":
                start, end = now + offset, now + offset + size
            else:
                seen = [row for row in seen if known[row] <= horizon]
            if node.op == "window_since":
                start = self._asked(node, node.operands[1])[asker]
                start = -math.inf if start is None else start
            if node.op == "session" and seen:
                past = [times[row] for row in all_of_key[asker] if known[row] <= horizon and times[row] <= now]
                start, after = _session_start(past, now, parse_duration(node.params["session"])), operator.ge
            inside = [row for row in seen if after(times[row], start) and before(times[row], end)]
            selected.append(inside[-node.params.get("last", 0) :])
        return selected

    def _match(self, by, filters):
        name, (times, known) = source_name(by), self.clocks(by.source)
        rows = [row for row, at in enumerate(known) if at is not None]
        for condition in filters:
            passes = self._values(condition, name)
            rows = [row for row in rows if passes[row]]
        columns = [self._values(column, name) for column, _ in key_pairs(by)]
        groups = defaultdict(list)
        for row in sorted(rows, key=lambda row: (times[row], known[row])):
            groups[tuple([column[row] for column in columns])].append(row)
        return [[] if None in key else groups[key] for key in self._keys(by)]

    def _keys(self, by):
        asked = [self._asked(by, value) for _, value in key_pairs(by)]
        return [tuple(values[row] for values in asked) for row in range(len(self.clocks(by.asker)[0]))]

    def _aggregate(self, node):
        selection, *arguments = node.operands
        times, selected = self.clocks(selection.source)[0], self._selected(selection)
        if node.op == "is_first":
            keys = self._keys(selection.operands[0])
            return [None if None in key else not rows for key, rows in zip(keys, selected, strict=True)]
        columns = [self._values(argument, source_name(selection)) for argument in arguments] or [times]
        if node.op in ("n_unique", "entropy", "mode", "top_k", "weighted_top_k") and "[" in arguments[0].type:
            columns, selected = _exploded(columns, selected)
        values, results = columns[0], []
        for rows, now in zip(selected, self.clocks(selection.asker)[0], strict=True):
            known = [row for row in rows if all(column[row] is not None for column in columns)]
            if node.op == "lookup":
                results.append(values[rows[-1]] if rows else None)
            elif node.op == "time_since_last":
                results.append(_seconds(now, times[rows[-1]]) if rows else None)
            elif node.op in ("arg_min", "arg_max"):
                ranked, best = [row for row in rows[::-1] if columns[1][row] is not None], _AGGREGATES[node.op[4:]]
                results.append(values[best(ranked, key=columns[1].__getitem__)] if ranked else None)
            elif not known and node.op in _NULL_WITHOUT_VALUES:
                results.append(None)
            elif node.op.startswith("vector_"):
                whole = [row for row in known if values[row] and None not in values[row]]
                when, op = [times[row] for row in whole], node.op.removeprefix("vector_")
                dimensions = zip(*[values[row] for row in whole], strict=True)
                results.append([_added(op, each, when, now, **node.params) for each in dimensions] or None)
            elif node.op in ("sum", "mean", "decayed_sum", "decayed_mean"):
                when = [times[row] for row in known]
                results.append(_added(node.op, [values[row] for row in known], when, now, **node.params))
            elif node.op in ("n_unique", "weighted_top_k"):
                results.append(_AGGREGATES[node.op]([tuple(it[row] for it in columns) for row in known], **node.params))
            else:
                kept = rows if node.params.get("keep_nulls") else known
                results.append(_AGGREGATES[node.op]([values[row] for row in kept], **node.params))
        return results


def _rounded(value):
    """A score stays as it is, for `list_score`."""
    if isinstance(value, list):
        return list(map(_rounded, value))
    return value.rounded() if isinstance(value, Near) else value


def _exploded(columns, selected):
    """The same with a row for each element of the first column."""
    pairs = [(row, element) for row, elements in enumerate(columns[0]) for element in elements or ()]
    places = defaultdict(list)
    for place, (row, _) in enumerate(pairs):
        places[row].append(place)
    others = [[column[row] for row, _ in pairs] for column in columns[1:]]
    return [[element for _, element in pairs], *others], [
        [at for row in rows for at in places[row]] for rows in selected
    ]


def _added(op, values, times, now, half_life=None):
    if half_life is None:
        return _total([*map(_units, values)], over=len(values) if op == "mean" else 1)
    half_life, is_mean = parse_duration(half_life), op == "decayed_mean"
    ages = [(times[-1] if is_mean else now) - time for time in times]
    units = [_decayed(value, age, half_life) for value, age in zip(values, ages, strict=True)]
    return _total(units, over=sum(_decayed(1.0, age, half_life) for age in ages) * SMALLEST if is_mean else 1)


def _session_start(times, now, gap):
    for time in reversed(times):
        if now - time > gap:
            break
        now = time
    return now


def _cast(value, type_):
    if isinstance(value, list | tuple) and type_:
        return [_cast(element, type_.item) for element in value]
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return float(value) if type_ == "float" else value


def _units(value):
    """Every float is a whole number of the smallest one, and sums of integers are much quicker than of fractions."""
    numerator, denominator = value.as_integer_ratio()
    return numerator << (1075 - denominator.bit_length())


def _total(units, over=1):
    underflow = len(units) * SMALLEST
    return Near(sum(units) * SMALLEST / over, sum(map(abs, units)) * SMALLEST * ACCURACY / over + underflow)


def _decayed(value, age, half_life):
    halvings, rest = divmod(age, half_life)
    return _units(value * 0.5 ** (rest / half_life)) >> halvings


def _std(values):
    if len(values) < 2:
        return None
    counted, n = [(_units(value), count) for value, count in Counter(values).items()], len(values)
    squares = n * sum(x * x * count for x, count in counted) - sum(x * count for x, count in counted) ** 2
    std = math.isqrt((squares << 128) // (n * (n - 1))) * SMALLEST / 2**64
    return Near(std, squares and std * ACCURACY + Fraction(max(map(abs, values))) / 10**13 + SMALLEST)


def _var(values):
    std = _std(values)
    return std and Near(std.exact**2, std.tolerance and (std.exact + std.tolerance) ** 2 - std.exact**2 + SMALLEST)


def _entropy(values):
    shares = Counter(Fraction(count, len(values)) for count in Counter(values).values())
    exact = sum(-times * p * Fraction(_DIGITS.ln(_DIGITS.divide(*p.as_integer_ratio()))) for p, times in shares.items())
    return Near(exact, exact / 10**12)


def _quantile(values, q):
    ordered, position = sorted(map(float, values)), Fraction(q * (len(values) - 1))
    low, high = Fraction(ordered[math.floor(position)]), Fraction(ordered[math.ceil(position)])
    tolerance = 0 if low == high else 2 * ULP * max(abs(low), abs(high)) + SMALLEST
    return Near(low + (high - low) * (position % 1), tolerance)


def _top_k(values, k):
    # A Counter breaks ties by first appearance.
    return [{"id": value, "score": count} for value, count in Counter(reversed(values)).most_common(k)]


def _nearest(exact):
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def _weighted_top_k(pairs, k):
    sums = defaultdict(int)
    for value, weight in reversed(pairs):
        sums[value] += _units(weight) * SMALLEST
    # Sums that round to one float tie, and so do those that overflow.
    order = sorted(sums, key=lambda it: -_nearest(sums[it]))
    return [{"id": value, "score": Near(sums[value], abs(sums[value]) * ULP)} for value in order[:k]]


_NULL_WITHOUT_VALUES = {"mode", "decayed_mean", "mean", "entropy", "quantile", "min", "max", "first", "last"}
_AGGREGATES = {
    "count": len,
    "count_values": len,
    "var": _var,
    "std": _std,
    "n_unique": lambda values: len(set(values)),
    "entropy": _entropy,
    "quantile": _quantile,
    "min": min,
    "max": max,
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "nth_last": lambda values, n: values[-n] if len(values) >= n else None,
    "mode": lambda values: _top_k(values, 1)[0]["id"],
    "last_k": lambda values, k, keep_nulls=False: values[::-1][:k],
    "weighted_top_k": _weighted_top_k,
    "top_k": _top_k,
}


def _scalar(node, arguments):
    if node.op in _NULL_AWARE:
        chosen = _NULL_AWARE[node.op](*arguments)
        return _cast(chosen, node.type) if node.type == "list[float]" else chosen
    if None in arguments:
        return None
    if node.op == "hash":
        return bucket_of(arguments, [operand.type for operand in node.operands], node.params["buckets"])
    if node.op in _OF_LISTS:
        return _OF_LISTS[node.op](*arguments)
    if node.op == "list_hash":
        sort = [node.operands[0].type.item]
        return [None if it is None else bucket_of([it], sort, node.params["buckets"]) for it in arguments[0]]
    if node.type == "float" and node.op not in ("minimum", "maximum", "seconds_between", "map"):
        arguments = map(float, arguments)
    try:
        result = _STRICT[node.op](*arguments, **node.params)
    except (ZeroDivisionError, ValueError, OverflowError):
        return None
    return _cast(result, None)


def encoded(value, type_):
    """The bytes that a value is hashed as."""
    if type_ == "str":
        return value.encode()
    if type_ == "datetime":
        return b"\xfb" + struct.pack("<q", value)
    if value != int(value) or not -(2**63) <= value < 2**64:
        return b"\xfa" + struct.pack("<d", value)
    return b"\xf9" + struct.pack("<q", int(value)) if value < 0 else b"\xf8" + struct.pack("<Q", int(value))


def bucket_of(values, types, buckets):
    state = 0
    for value, type_ in zip(values, types, strict=True):
        state = xxhash.xxh64_intdigest(encoded(value, type_), seed=state)
    return state % buckets


def _within_ulps(exact, ulps=1):
    if not exact.is_finite():
        return None
    return Near(Fraction(exact), ulps * Fraction(math.ulp(min(abs(float(exact)), sys.float_info.max))))


def _log1p(x):
    small = abs(x) < 1e-25
    return _within_ulps(Decimal(x) if small else _DIGITS.ln(_DIGITS.add(1, Decimal(x))))


def _boxcox(x, lmbda):
    logarithm = _DIGITS.ln(Decimal(x))
    if lmbda == 0:
        return _within_ulps(logarithm)
    exponent = _DIGITS.multiply(logarithm, Decimal(lmbda))
    # The exponent's rounding error grows with its size.
    ulps = 8 + 4 * int(exponent) if exponent.is_finite() and exponent > 0 else 8
    return _within_ulps(_DIGITS.divide(_DIGITS.subtract(_DIGITS.exp(exponent), 1), Decimal(lmbda)), ulps)


def _seconds(a, b):
    return Near(Fraction(a - b, 10**9), 2 * ULP * Fraction(abs(a - b), 10**9))


def _local(time, tz="UTC"):
    moment = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(microseconds=time // 1000)
    return moment.astimezone(_zone(tz))


@functools.cache
def _zone(name):
    """From the tzdata package, as the docs promise. The system's rules may be older."""
    with importlib.resources.files("tzdata.zoneinfo").joinpath(name).open("rb") as file:
        return zoneinfo.ZoneInfo.from_file(file)


def _floor_time(time, unit, tz="UTC"):
    moment = _local(time, tz).replace(minute=0, second=0, microsecond=0)
    if unit != "hour":
        days = {"day": 0, "week": moment.weekday(), "month": moment.day - 1, "year": moment.timetuple().tm_yday - 1}
        moment = (moment - datetime.timedelta(days[unit])).replace(hour=0, fold=0)
    return int(moment.timestamp()) * 10**9


def _distance_km(lat1, lon1, lat2, lon2):
    """From the angle between two unit vectors."""

    def point(lat, lon):
        lat, lon = math.radians(lat), math.radians(lon)
        return np.array([math.cos(lat) * math.cos(lon), math.cos(lat) * math.sin(lon), math.sin(lat)])

    a, b = point(lat1, lon1), point(lat2, lon2)
    return Near(Fraction(6371.0088 * math.atan2(np.linalg.norm(np.cross(a, b)), a @ b)), Fraction(1, 10**9))


def _round(x, decimals=0):
    with np.errstate(all="ignore"):
        return rounded if math.isfinite(rounded := float(np.round(x, decimals))) or decimals < 0 else x


def _map(x, keys, values, type):
    value = values[keys.index(x) if x in keys else -1]
    return float(value) if type == "float" and value is not None else value


def _pattern(pattern, literal=False):
    return re.compile(re.escape(pattern) if literal else pattern, re.ASCII)


def _slice(text, offset, length=math.inf):
    start = offset + len(text) if offset < 0 else offset
    return "".join(letter for at, letter in enumerate(text) if start <= at < start + length)


def _whole(x):
    assert x == int(x), "A fractional key is an error."
    return int(x)


def _known(elements):
    return [element for element in elements if element is not None]


def _products(a, b):
    return [Fraction(float(x)) * Fraction(float(y)) for x, y in zip(a, b, strict=True)]


def _dot(a, b):
    if len(a) != len(b) or None in a + b:
        return None
    return Near(sum(_products(a, b)), sum(map(abs, _products(a, b))) * ACCURACY + len(a) * SMALLEST)


def _cosine(a, b):
    if _dot(a, b) is None or not any(a) or not any(b):
        return None
    both = sum(_products(a, b))
    square = both**2 / sum(_products(a, a)) / sum(_products(b, b))
    return Near(Fraction(math.sqrt(square)) * (1 if both > 0 else -1), Fraction(1, 10**12))


_OF_LISTS = {
    "list_len": len,
    "list_get": lambda items, i: items[int(i)] if i == int(i) and -len(items) <= i < len(items) else None,
    "list_contains": operator.contains,
    "list_count": list.count,
    "list_index": lambda items, x: items.index(x) if x in items else None,
    "list_overlap": lambda a, b: len(set(_known(a)) & set(b)),
    "list_sum": lambda items: _added("sum", [*map(float, _known(items))], None, None),
    "list_mean": lambda items: _added("mean", [*map(float, _known(items))], None, None) if _known(items) else None,
    "list_min": lambda items: min(_known(items), default=None),
    "list_max": lambda items: max(_known(items), default=None),
    "list_ids": lambda scored: [each["id"] for each in scored],
    "list_score": lambda scored, x: next((each["score"] for each in scored if each["id"] == x), 0),
    "dot": _dot,
    "cosine": _cosine,
}
_NULL_AWARE = {
    "and": lambda a, b: False if False in (a, b) else None if None in (a, b) else True,
    "or": lambda a, b: True if True in (a, b) else None if None in (a, b) else False,
    "where": lambda condition, a, b: a if condition else b,
    "is_null": lambda x: x is None,
    "fill_null": lambda x, otherwise: otherwise if x is None else x,
}
_STRICT = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": lambda a, b: _within_ulps(Decimal(math.pow(a, b))),
    "negate": operator.neg,
    "minimum": min,
    "maximum": max,
    "seconds_between": _seconds,
    "hour": lambda time, **zone: _local(time, **zone).hour,
    "weekday": lambda time, **zone: _local(time, **zone).weekday(),
    "day": lambda time, **zone: _local(time, **zone).day,
    "month": lambda time, **zone: _local(time, **zone).month,
    "year": lambda time, **zone: _local(time, **zone).year,
    "floor_time": lambda *given, **params: max(_floor_time(*given, **params), 1 - 2**63),
    "shift": lambda time, by: min(max(time + parse_duration(by), 1 - 2**63), 2**63 - 1),
    "whole": _whole,
    "whole_or_null": lambda x: int(x) if x == int(x) and abs(x) < 2**53 else None,
    "remainder": operator.mod,
    "floor_divide": operator.floordiv,
    "floor": lambda x: float(math.floor(x)),
    "ceil": lambda x: float(math.ceil(x)),
    "round": _round,
    "cos": lambda x: _within_ulps(Decimal(math.cos(x))),
    "distance_km": _distance_km,
    "map": _map,
    "to_lowercase": str.lower,
    "to_uppercase": str.upper,
    "strip_chars": str.strip,
    "len_chars": len,
    "starts_with": lambda text, prefix: text.startswith(prefix),
    "ends_with": lambda text, suffix: text.endswith(suffix),
    "contains": lambda text, **pattern: bool(_pattern(**pattern).search(text)),
    "slice": _slice,
    "extract": lambda text, pattern, group_index=1: (found := _pattern(pattern).search(text)) and found[group_index],
    "replace_all": lambda text, value, **pattern: _pattern(**pattern).sub(lambda _: value, text),
    "split": lambda text, by: text.split(by),
    "concat": lambda *texts, separator="": separator.join(texts),
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "not": operator.not_,
    "isin": lambda x, values: x in values,
    "abs": abs,
    "log": lambda x: _within_ulps(_DIGITS.ln(Decimal(x))),
    "log1p": _log1p,
    "exp": lambda x: _within_ulps(_DIGITS.exp(Decimal(x))),
    "sqrt": math.sqrt,
    "sin": lambda x: _within_ulps(Decimal(math.sin(x))),
    "clip": lambda x, lo=-math.inf, hi=math.inf: min(max(x, lo), hi),
    "boxcox": _boxcox,
    "bucketize": lambda x, edges: bisect.bisect_right(edges, x),
}
