import decimal
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa

import f3nb as f3
from f3nb.ir.config import make_config
from f3nb.ir.text import spell
from f3nb.kernels import cache
from f3nb.kernels.warming import load_kernels
from f3nb.runtime.coding import typed_array
from tests.oracle import ROUNDED, Oracle, agrees


def frame(rows, columns):
    """Rows whose `ts` is given in seconds."""
    data = pd.DataFrame(rows, columns=columns.split())
    return data.assign(ts=pd.to_datetime(data["ts"], unit="s"))


def log(*rows):
    return frame(rows, "k ts x")


def asks(*rows):
    return frame(rows, "k ts")


def plan_of(**exprs):
    """Each config goes through its file format on the way."""
    return f3.link([f3.Config.from_json(f3.compile(name, expr).to_json()) for name, expr in exprs.items()])


def values(expr, data, requests):
    return listed(f3.Runtime(plan_of(f=expr), data).backfill(requests)["f"])


def listed(column):
    """Python values, with None for null and nanoseconds for times."""
    array = column if isinstance(column, pa.ChunkedArray) else pa.array(column, from_pandas=True)
    return [_exact(value) for value in array.to_pylist()]


def _exact(value):
    if isinstance(value, list):
        return [_exact(item) for item in value]
    if isinstance(value, dict):
        return {key: _exact(item) for key, item in value.items()}
    if isinstance(value, pd.Timestamp):
        return value.value
    return int(value) if isinstance(value, decimal.Decimal) else value


def bits(*frames):
    """Each feature's values over all the frames, in a form that is equal only if every bit is."""
    found = {}
    for part in frames:
        for name, column in part.items():
            is_float = column.dtype == np.float64
            found.setdefault(name, []).extend(column.to_numpy().view(np.int64).tolist() if is_float else listed(column))
    return found


def assert_same_bits(plan, got, expected):
    assert got.keys() == expected.keys()
    for name in expected:
        assert repr(got[name]) == repr(expected[name]), f"{name} = {spell(plan.configs[name].nodes[-1], 200)}"


def assert_matches_oracle(world, configs):
    """Returns how many of the values were not null, zero or empty."""
    plan = f3.link(configs)
    of_requests = [node for node in plan.nodes if node.op in ROUNDED and node.source is None]
    rounded = [make_config(f"n{node.id}", node, is_label=True) for node in of_requests]
    steps = f3.Runtime(f3.link(rounded), world.data).backfill(world.requests)
    runtime = f3.Runtime(plan, world.data)
    features, settled = runtime.backfill(world.requests), {config.id: listed(steps[config.name]) for config in rounded}
    binding = runtime._state.binding
    derived = [node for node in plan.nodes if node.is_derived and node.op in ROUNDED]
    settled |= {node.id: listed(typed_array(binding.derived(node), node.type, binding.texts)) for node in derived}
    oracle = Oracle(world.rows, world.asked, settled)
    for node in derived:
        rows = zip(settled[node.id], oracle.expected(node), oracle.clocks(node.source)[1], strict=True)
        for row, (value, expected, known) in enumerate(rows):
            assert known is None or agrees(value, expected), (
                f"Event {row} of {spell(node, 200)} is {value!r}, not {expected!r}."
            )
    for result, checked in [(steps, rounded), (features, configs)]:
        for config in checked:
            root = config.nodes[-1]
            for row, (value, expected) in enumerate(
                zip(listed(result[config.name]), oracle.expected(root), strict=True)
            ):
                assert agrees(value, expected), f"Row {row} of {spell(root, 200)} is {value!r}, not {expected!r}."
    return sum(bool(value) for config in configs for value in listed(features[config.name]))


def cache_without(root, *patterns):
    """Copies a full cache of kernels to below `root`, but for the files that match."""
    load_kernels()
    assert all(list(cache.folder().glob(pattern)) for pattern in patterns)
    ignored = shutil.ignore_patterns("*.lock", "*.partial", *patterns)
    return shutil.copytree(cache.folder(), root / cache.folder().name, ignore=ignored)
