"""Intermediates share one buffer, and a slot is reused only after its last read."""

from collections import Counter

import pytest

import f3nb as f3
from f3nb.plan.listing import listing
from tests.ir.examples import day, log, x
from tests.runtime.features import random_configs
from tests.runtime.helpers import plan_of
from tests.runtime.worlds import make_world


def chain(length):
    expr = x
    for step in range(length):
        expr = (expr + step).log1p()
    return plan_of(f=expr)


def ratios(count):
    windows = [log.by("user").where(log.price > n).window("1d") for n in range(count)]
    return plan_of(**{f"f{n}": w.sum(log.price) / (w.count() + 1) for n, w in enumerate(windows)})


@pytest.mark.parametrize("make", [chain, ratios])
def test_slots_do_not_grow_with_the_plan(make):
    assert 0 < make(200).slots <= make(5).slots < 20


def test_an_empty_plan_has_no_instructions():
    assert (f3.link([]).slots, listing(f3.link([]))) == (0, [])


def test_shared_work_is_listed_once():
    total = day.sum(log.price)
    plan = plan_of(a=total.log(), b=total.sqrt(), c=total.log() + 1)
    counted = Counter(instruction.opcode for instruction in listing(plan))
    assert [counted[opcode] for opcode in ("find", "sum", "log", "sqrt", "add")] == [1] * 5
    assert [each.node_id for each in listing(plan) if each.opcode == "sum"] == [f3.compile("f", total).id]


def test_the_listing_shows_each_slot_alive_until_its_last_read():
    plan = f3.link(random_configs(make_world(0, events=20), 0))
    instructions, writers, ids = listing(plan), {}, {node.id for node in plan.nodes}
    assert [each.position for each in instructions] == list(range(len(instructions)))
    for each in instructions:
        assert each.node_id is None or each.node_id in ids
        for place, slot in each.reads:
            if place == "buffer":
                assert writers[slot].stage == each.stage
                assert writers[slot].last_read >= each.position
        if each.place == "buffer":
            assert each.last_read > each.position
            assert each.slot not in writers or writers[each.slot].last_read <= each.position
            writers[each.slot] = each
    assert len(writers) <= plan.slots < len(instructions) / 3
