"""A value's bits depend only on its config, its request and the events of the keys that it reads."""

import itertools
import random
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import f3nb as f3
from f3nb.ir.config import make_config
from f3nb.ir.entry import Work
from tests.runtime.features import AGGREGATES, RECIPES, Scope, random_configs
from tests.runtime.helpers import assert_same_bits, bits
from tests.runtime.worlds import World, make_world


@dataclass
class Case:
    world: World
    plan: f3.Plan

    def __post_init__(self):
        self.runtime = f3.Runtime(self.plan, self.world.data, threads=1)
        self.expected = bits(self.runtime.backfill(self.world.requests))

    def check(self, *frames, names=None, rows=None):
        rows = range(len(self.world.requests)) if rows is None else rows
        expected = {name: [self.expected[name][row] for row in rows] for name in names or self.plan.features}
        assert_same_bits(self.plan, bits(*frames), expected)

    def check_runtime(self, runtime):
        self.check(runtime.backfill(self.world.requests), names=runtime.plan.features)


@pytest.fixture(scope="module")
def case(seed):
    world = make_world(seed, events=2500, requests=150)
    simple = random_configs(world, seed, AGGREGATES * 3, depth=1)
    return Case(world, f3.link([*random_configs(world, seed), *[_renamed(config) for config in simple]]))


@pytest.fixture
def rng(seed):
    return random.Random(seed)


def _renamed(config):
    return make_config(f"simple_{config.name}", config.nodes[-1])


def pieces(table, rng, count):
    cuts = [0, *sorted(rng.choices(range(len(table) + 1), k=count - 1)), len(table)]
    return [table[start:stop] for start, stop in itertools.pairwise(cuts)]


def test_alone_or_together(case):
    for name in case.plan.features:
        case.check_runtime(f3.Runtime(case.plan.select([name]), case.world.data))


def test_some_features_in_another_order(case, rng):
    names = rng.sample(case.plan.features, 30)
    case.check_runtime(f3.Runtime(case.plan.select(names), case.world.data))
    case.check(case.runtime.backfill(case.world.requests, features=names), names=names)


def test_batches_and_row_order(case, rng):
    rows = rng.choices(range(len(case.world.requests)), k=200)
    batches = pieces(case.world.requests.take(rows), rng, 8)
    case.check(*map(case.runtime.backfill, batches), rows=rows)


def test_scoring_one_request(case, rng):
    rows = rng.sample(range(len(case.world.requests)), 12)
    requests = case.world.requests.take(rows).to_pylist()
    case.check(*[case.runtime.score(request).to_pandas() for request in requests], rows=rows)


def test_scoring_with_every_field_a_candidate(case):
    case.check(case.runtime.score({}, case.world.requests).to_pandas())


@pytest.mark.parametrize("candidates", [0, 1, 2, 9, 150])
def test_shared_or_candidate_fields(case, rng, candidates):
    requests = case.world.requests
    for varying in [["ad"], ["ts", "word"], rng.sample(requests.column_names, 6)]:
        shared = requests.drop_columns(varying).take([rng.randrange(len(requests))] * max(candidates, 1))
        columns = requests.select(varying)[:candidates].to_pydict()
        spelt_out = requests.select(varying)[:candidates]
        for name in shared.column_names:
            spelt_out = spelt_out.append_column(name, shared[name][:candidates])
        scores = case.runtime.score(shared.to_pylist()[0], columns)
        assert_same_bits(case.plan, bits(scores.to_pandas()), bits(case.runtime.backfill(spelt_out)))


@pytest.mark.parametrize(("threads", "chunk", "block"), [(1, 37, 1), (3, 64, 16), (2, 64, 16), (2, 2**17, 48)])
def test_threads_chunks_and_blocks(case, monkeypatch, threads, chunk, block):
    monkeypatch.setattr("f3nb.runtime.threads._WORTH_THREADS", 0)
    monkeypatch.setattr("f3nb.runtime.chunks._CHUNK", chunk)
    monkeypatch.setattr("f3nb.runtime.chunks._SHORT", 10**6 if threads == 3 else 0)
    monkeypatch.setattr("f3nb.runtime.index.events._CHUNK", 192)
    monkeypatch.setattr("f3nb.runtime.texts._ALONE", 5)
    monkeypatch.setattr("f3nb.runtime.stages._NARROWEST", block)
    monkeypatch.setattr("f3nb.runtime.stages._WIDEST", block)
    monkeypatch.setattr("f3nb.runtime.stages._TEXT_BUFFER_BYTES", 2**13 * block)
    # A distinct count or quantile makes chunks as long as the hottest key, so the rest also run without them.
    unswept = [name for name, c in case.plan.configs.items() if all(n.operator.work is not Work.SCAN for n in c.nodes)]
    for plan in [case.plan, case.plan.select(unswept)]:
        case.check_runtime(f3.Runtime(plan, case.world.data, threads=threads))


@pytest.mark.parametrize("bound", [0, 0.5, 0.99])
def test_how_rows_were_appended(case, rng, bound):
    data = case.world.data
    runtime = f3.Runtime(case.plan, {name: rows[: int(len(rows) * bound)] for name, rows in data.items()})
    for name, rows in data.items():
        for batch in pieces(rows[int(len(rows) * bound) :], rng, 25 if name == "log" else 3):
            runtime.append(name, batch)
            runtime.score(case.world.requests[:1].to_pylist()[0])
    case.check_runtime(runtime)


def test_swaps_between_appends(case, rng, monkeypatch):
    monkeypatch.setattr("f3nb.runtime.index.logs._MERGE_EVERY", 3)
    first, *batches = pieces(case.world.data["log"], rng, 9)
    runtime = f3.Runtime(f3.link([]), {**case.world.data, "log": first})
    for batch in batches:
        runtime.swap(case.plan.select(rng.sample(case.plan.features, 40)))
        runtime.append("log", batch)
    case.check_runtime(runtime)
    runtime.swap(case.plan)
    case.check_runtime(runtime)


def test_swaps_that_start_the_tape_afresh(case, rng, monkeypatch):
    monkeypatch.setattr("f3nb.runtime.runtime._TAPE_SLACK", 0)
    runtime = f3.Runtime(case.plan, case.world.data)
    for size in [3, 5, 60, 1, 2, 40]:
        runtime.swap(case.plan.select(rng.sample(case.plan.features, size)))
        case.check_runtime(runtime)


def test_other_keys_present_or_not(case, rng):
    world, log = case.world, case.world.log
    scope = Scope(world, rng, depth=0)
    scope.log, scope.keyed = log, lambda: log.by("ad")
    exprs = [
        recipe(scope, rng.choice(kinds))
        for kinds, recipe in map(RECIPES.get, AGGREGATES * 3)
        if recipe is not RECIPES["is_first"][1]
    ]
    plan = f3.link([f3.compile(f"f{number}", expr) for number, expr in enumerate(exprs)])
    everyone = f3.Runtime(plan, world.data)
    for ad in [0, 1]:
        requests, own = [
            rows.filter(pc.equal(rows["ad"], pa.scalar(ad))) for rows in (world.requests, world.data["log"])
        ]
        alone = f3.Runtime(plan, {"log": own})
        assert_same_bits(plan, bits(alone.backfill(requests)), bits(everyone.backfill(requests)))
