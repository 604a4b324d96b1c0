"""A derived value is its feature at the event, and stays so whatever arrives later."""

import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import f3nb as f3
from f3nb.ir.node import walk
from f3nb.runtime.derived.levels import Level
from f3nb.runtime.index.streams import Stream
from tests.runtime.features import AGGREGATES, RECIPES, SCALARS, Scope, random_configs
from tests.runtime.helpers import asks, assert_same_bits, bits, frame, listed, plan_of
from tests.runtime.worlds import SECOND, SPAN, START, TIME, make_world

_ENDS_IN = [op for op in [*AGGREGATES, "lookup", "session", "window_since"] if set(RECIPES[op][0]) <= set(SCALARS)]


@pytest.fixture(scope="module")
def world(seed):
    return make_world(seed, events=400)


@pytest.fixture(scope="module")
def features(world, seed):
    scope = Scope(world, random.Random(seed), depth=2)
    return {f"{op}_{number}": scope.build(op) for number, op in enumerate(_ENDS_IN * 2)}


@pytest.fixture(scope="module")
def chained(world, features):
    """Reads every row's derived values, and a second level that is keyed and filtered by the first."""
    exprs = {}
    for number, (name, feature) in enumerate(features.items()):
        log = [world.log, world.late_log][number % 2]
        first = f3.derive(log, value=feature)
        alike = f3.derive(first, kind=first.value.hash(3)).by(kind=f3.request("n", int))
        second = f3.derive(first, again=alike.where(~first.value.is_null()).window("1h").sum(log.x))
        exprs[name] = log.by().window(closed="both").last_k(first.value.hash(2**53), 1000, keep_nulls=True)
        exprs[f"{name}_again"] = log.by("ad").window().sum(second.again)
    return plan_of(**exprs)


def assert_equals_rebuild(runtime, data, requests):
    rebuilt = f3.Runtime(runtime.plan, data).backfill(requests)
    assert_same_bits(runtime.plan, bits(runtime.backfill(requests)), bits(rebuilt))


def test_it_has_the_bits_of_a_backfill_with_the_events_as_requests(world, features):
    events = world.data["log"].sort_by("ts")
    data, end = {**world.data, "log": events}, pa.table({"ts": pa.array([START + 2 * SPAN * SECOND], TIME)})
    derived = f3.derive(world.log, **{name: feature.hash(2**53) for name, feature in features.items()})
    lists = plan_of(**{name: derived.by().window().last_k(derived[name], 1000, keep_nulls=True) for name in features})
    at_events = f3.Runtime(lists, data).backfill(end)
    plain = plan_of(**{name: feature.hash(2**53) for name, feature in features.items()})
    for name, expected in f3.Runtime(plain, data).backfill(events).items():
        assert listed(at_events[name])[0][::-1] == listed(expected), features[name]


def test_rows_of_any_source_in_any_order_give_a_rebuild(world, chained, seed):
    rng, data = random.Random(seed), {name: rows[: len(rows) // 2] for name, rows in world.data.items()}
    runtime = f3.Runtime(chained, data)
    for step in range(12):
        name = rng.choice(["log", "log", "history", "ads"])
        whole = world.data[name]
        rows = whole.take(rng.sample(range(len(whole)), rng.choice([1, 1, 3, 10])))
        if name == "ads":  # Each replaces the row of some key.
            keys = pa.array(rng.sample(range(13), len(rows)), pa.int32())
            rows = rows.set_column(rows.column_names.index("ad"), "ad", keys)
            data[name] = data[name].filter(pc.invert(pc.is_in(data[name]["ad"], keys)))
        runtime.append(name, rows)
        data[name] = pa.concat_tables([data[name], rows])
        if step % 4 == 3:
            assert_equals_rebuild(runtime, data, world.requests)


@pytest.mark.parametrize("name", ["ads", "history", "log"])
def test_a_swap_that_replaces_a_source_gives_a_rebuild(world, chained, name):
    runtime, data = f3.Runtime(chained, world.data), {**world.data, name: world.data[name][3:]}
    runtime.swap(chained, {name: data[name]})
    runtime.append("log", world.data["log"][:5])
    assert_equals_rebuild(
        runtime, data | {"log": pa.concat_tables([data["log"], world.data["log"][:5]])}, world.requests
    )


def test_rows_not_yet_known_change_no_bit(seed):
    world = make_world(seed, events=1500, requests=6)
    world.log, world.history = world.late_log, world.late_history
    plan = f3.link(random_configs(world, seed, [*AGGREGATES, "lookup", "session", "window_since", "at_events"] * 2))
    whole = f3.Runtime(plan, world.data)
    for request in [world.requests[row : row + 1] for row in range(2, 6)]:
        now = request["ts"][0]
        known = {
            name: rows if name == "ads" else rows.filter((pc.field("ts") <= now) & (pc.field("seen") <= now))
            for name, rows in world.data.items()
        }
        assert_same_bits(plan, bits(whole.backfill(request)), bits(f3.Runtime(plan, known).backfill(request)))


class TestWork:
    """An append computes again only the rows that it can change."""

    SALES = frame([(key, 100 * step, step % 50, 1.0) for step in range(200) for key in range(10)], "k ts item x")
    ITEMS = pd.DataFrame({"item": range(50), "size": 1.0})
    sales, items = f3.events("sales", SALES, time="ts"), f3.table("items", ITEMS, key="item")

    @pytest.fixture
    def computed(self, monkeypatch):
        def rows_computed(value, source, rows):
            derived = f3.derive(self.sales, value=value)
            plan = plan_of(f=derived.by("k").window().max(derived.value))
            runtime, counts, compute = f3.Runtime(plan, {"sales": self.SALES, "items": self.ITEMS}), [], Level.compute
            monkeypatch.setattr(
                Level, "compute", lambda it, rows, *rest: counts.append(len(rows)) or compute(it, rows, *rest)
            )
            runtime.append(source, rows)
            return sum(counts)

        return rows_computed

    def test_a_row_in_order(self, computed):
        row = frame([(3, 10**6, 1, 1.0)], "k ts item x")
        assert computed(self.sales.by("k").window().sum(self.sales.x), "sales", row) == 1

    @pytest.mark.parametrize(
        ("value", "most"),
        [
            (sales.by("k").window().time_since_last(), 3),
            (sales.by("k").window("1000s").count(), 12),
            (f3.is_first(sales.k, sales.item), 3),
            (items.lookup("size"), 1),
        ],
        ids=repr,
    )
    def test_a_late_row(self, computed, value, most):
        assert 1 <= computed(value, "sales", frame([(3, 150, 1, 1.0)], "k ts item x")) <= most

    def test_a_changed_table_row(self, computed):
        assert computed(self.items.lookup("size"), "items", {"item": [7], "size": [2.0]}) == 40

    def test_only_the_filters_that_read_a_corrected_value_are_revised(self, monkeypatch):
        lines = self.sales.by("k").window("1s", closed="both").count()
        derived = f3.derive(self.sales, lines=lines, weight=self.items.lookup("size"))
        own, data = derived.by("k").window(), {"sales": self.SALES, "items": self.ITEMS}
        heavy = {f"over_{least}": own.where(derived.weight > least).count() for least in range(3)}
        runtime = f3.Runtime(plan_of(lines=own.sum(derived.lines), **heavy), data)
        revised, revise = [], Stream.revise
        monkeypatch.setattr(Stream, "revise", lambda it, *rest: revised.append(it) or revise(it, *rest))

        runtime.append("sales", self.SALES[-1:])
        assert len(revised) == 1
        runtime.append("items", self.ITEMS.assign(size=2.0))
        assert len(revised) == 1 + len(heavy)
        data = {"sales": pd.concat([self.SALES, self.SALES[-1:]]), "items": self.ITEMS.assign(size=2.0)}
        assert_equals_rebuild(runtime, data, asks((9, 10**6), (0, 10**6)))


def test_levels_with_one_key_share_its_arrays_until_rows_come():
    rows = frame([(f"k{step % 7}", step, 1.0) for step in range(7000)], "k ts x").assign(twin=lambda it: it.k)
    log, late = f3.events("e", rows, time="ts"), pd.concat([rows[:1], rows[:1].assign(k="new", twin="new")])

    def bound(key):
        gaps = f3.derive(log, gap=log.by(key).window().time_since_last())
        return f3.Runtime(plan_of(f=gaps.by("k").window().mean(gaps.gap)), {"e": rows})

    same, apart = bound("k"), bound("twin")
    assert same.index_bytes < apart.index_bytes - 16 * len(rows)
    same.append("e", late)
    assert_equals_rebuild(same, {"e": pd.concat([rows, late])}, asks(("k0", 9000), ("k1", 9000), ("new", 9000)))


def test_a_batch_without_a_column_that_only_a_derived_value_reads_adds_nothing():
    rows, items = frame([(1, 1, 5)], "k ts item"), pd.DataFrame({"item": [5], "size": [2.0]})
    joined = f3.derive(f3.events("e", rows, time="ts"), size=f3.table("items", items, key="item").lookup("size"))
    runtime = f3.Runtime(plan_of(f=joined.by("k").window().sum(joined["size"])), {"e": rows, "items": items})
    with pytest.raises(f3.F3Error, match=r"no column 'item'.*No row was appended"):
        runtime.append("e", rows.drop(columns="item"))
    runtime.append("e", rows)
    assert listed(runtime.backfill(asks((1, 9)))["f"]) == [4]


def test_a_missing_table_fails_only_the_features_that_join_it():
    rows, items = frame([(1, 1, 5)], "k ts item"), pd.DataFrame({"item": [5], "size": [2.0]})
    joined = f3.derive(f3.events("e", rows, time="ts"), size=f3.table("items", items, key="item").lookup("size"))
    window = joined.by("k").window()
    runtime = f3.Runtime(plan_of(a=window.sum(joined["size"]), b=window.count()), {"e": rows}, errors="isolate")
    assert list(runtime.failures) == ["a"]
    assert "No data was given for source 'items'" in runtime.failures["a"]
    runtime.append("e", rows)
    assert np.array_equal(runtime.score({"k": 1, "ts": "now"}).dense, [[np.nan, 2]], equal_nan=True)
    runtime.swap(runtime.plan, {"items": items})
    assert runtime.score({"k": 1, "ts": "now"}).dense.tolist() == [[4, 2]]


@pytest.mark.parametrize("half", [0.5, f3.minimum(0.25, 1) * 2], ids=repr)
def test_a_fractional_constant_is_a_field_like_any_other(half):
    rows, items = frame([(1, 1)], "k ts"), pd.DataFrame({"item": [0], "size": [2.0]})
    field, log = f3.request("half", float), f3.derive(f3.events("e", rows, time="ts"), half=half)
    log = f3.derive(log, a=field.fill_null(0), b=f3.table("items", items, key="item").lookup("size", item=field))
    plan = plan_of(a=log.by().window().last(log.a), b=log.by().window().last(log.b))
    got = f3.Runtime(plan, {"e": rows, "items": items}).backfill(asks((1, 9)))
    assert (listed(got["a"]), listed(got["b"])) == ([0.5], [None])


def test_a_long_chain():
    rows = frame([(1, step, 1.0) for step in range(80)], "k ts x0")
    log = f3.events("log", rows, time="ts")
    for depth in range(60):
        log = f3.derive(log, **{f"x{depth + 1}": log.by("k").window().last(log[f"x{depth}"]) + 1})
    plan = plan_of(f=log.by("k").window().sum(log.x60))
    assert max(node.depth for node in walk(plan.nodes)) == 60
    runtime = f3.Runtime(plan, {"log": rows[1:]})
    runtime.append("log", rows[:1])
    assert listed(runtime.backfill(asks((1, 99)))["f"]) == [20 * 61]
