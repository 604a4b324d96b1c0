"""Hypothesis draws the rows themselves, so that a failure shrinks to the few that matter."""

import itertools

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import f3nb as f3
from tests.runtime.features import RECIPES, random_configs
from tests.runtime.helpers import assert_matches_oracle, assert_same_bits, bits
from tests.runtime.worlds import EXTREMES, SECOND, SIGNED, SPAN, START, USERS, WORDS, World

seeded = settings(
    derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)

# Few instants, so that events tie with each other, with requests and with the edges of windows.
TIMES = st.builds(
    lambda step, nudge: START + step * 600 * SECOND + nudge, st.integers(0, SPAN // 600), st.sampled_from([0, 0, 1, -1])
)
FLOATS = st.floats(-10, 10) | st.floats() | st.sampled_from(EXTREMES)
VALUES = {
    "user": st.sampled_from(USERS[:7]),
    "ad": st.integers(0, 2),
    "n": st.integers(-1, 1),
    "big": st.sampled_from(SIGNED),
    "flag": st.booleans(),
    "word": st.sampled_from(WORDS),
    "seen": TIMES,
    **dict.fromkeys(["x", "spiky", "scaled", "flat", "sparse"], FLOATS),
    "ids": st.lists(st.sampled_from([None, 0, 1, *SIGNED]), max_size=3),
    "tags": st.lists(st.sampled_from([None, *WORDS]), max_size=3),
    "vector": st.just([]) | st.lists(FLOATS, min_size=3, max_size=3),
    "narrow": st.lists(st.floats(width=32), min_size=3, max_size=3),
}
ROW = st.fixed_dictionaries({"ts": TIMES, **{name: st.one_of(values, st.none()) for name, values in VALUES.items()}})


@st.composite
def cases(draw):
    log = draw(st.lists(ROW, min_size=1, max_size=25))
    # Repeating the rows at other times makes hot keys, whose windows reach the summary trees.
    log += [row | {"ts": time} for row, time in zip(itertools.cycle(log), draw(st.lists(TIMES, max_size=100)))]
    asked = [row | {"ts": draw(TIMES)} for row in log[:5]] + draw(st.lists(ROW, max_size=2))
    rows = {"log": log, "ads": list({row["ad"]: row for row in log}.values()), "history": log[::2]}
    world = World({name: _columns(table) for name, table in rows.items()}, _columns(asked))
    operators = draw(st.lists(st.sampled_from(sorted(RECIPES)), min_size=8, max_size=8))
    return world, random_configs(world, draw(st.integers(0, 2**16)), operators, depth=draw(st.integers(1, 3)))


def _columns(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


@seeded
@given(cases())
def test_values_match_the_oracle(case):
    assert_matches_oracle(*case)


@seeded
@given(cases(), st.lists(st.integers(0, 125), max_size=4).map(sorted))
def test_bits_depend_on_neither_neighbours_nor_appends_nor_the_call(case, cuts):
    world, configs = case
    plan, log = f3.link(configs), world.data["log"]
    together = bits(f3.Runtime(plan, world.data).backfill(world.requests))

    alone = [f3.Runtime(f3.link([config]), world.data).backfill(world.requests) for config in configs]
    assert_same_bits(plan, bits(*alone), together)

    first, *later = [log[start:stop] for start, stop in itertools.pairwise([0, *cuts, max([len(log), *cuts])])]
    grown = f3.Runtime(plan, world.data | {"log": first})
    for batch in later:
        grown.append("log", batch)
    rows = [world.requests[row : row + 1] for row in range(len(world.requests))]
    scores = [grown.score({}, dict(zip(row.column_names, row.columns, strict=True))) for row in rows]
    assert_same_bits(plan, bits(*[each.to_pandas() for each in scores]), together)
