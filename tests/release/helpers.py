import time

import numpy as np
import pandas as pd
from sqlalchemy import select

import f3nb as f3
from f3nb.release.changes.queue import Queue
from f3nb.release.checks.standard import run_checks
from f3nb.release.settings import Settings
from f3nb.release.store import schema, stored_rows
from f3nb.release.store.blobs import blob_id
from f3nb.release.store.samples import Sample

_rng = np.random.default_rng(0)
_USERS = _rng.integers(0, 20, 2000)
LOG = pd.DataFrame(
    {
        "user": _USERS,
        "ad": _rng.integers(0, 200, 2000),
        "ts": pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(2000), unit="min"),
        "clicked": (_rng.random(2000) < np.linspace(0.05, 0.95, 20)[_USERS]).astype(int),
        "price": _rng.lognormal(size=2000),
    }
)
ADS = pd.DataFrame({"ad": np.arange(200), "bid": _rng.random(200), "shop": [f"shop {n % 7}" for n in range(200)]})
REQUESTS = LOG.iloc[1000:]
DATA = {"log": LOG, "ads": ADS}
SAMPLE = Sample(REQUESTS, DATA, "ts", "clicked")

log = f3.events("log", LOG, time="ts")
ads = f3.table("ads", ADS, key="ad")


def rate(size="7d", prior=1):
    window = log.by("user").window(size)
    return window.sum(log.clicked) / (window.count() + prior)


def version(name, number=1, **metadata):
    """Versions of one feature whose values differ too little for any model to mind."""
    return f3.compile(name, rate(prior=1 + number / 1000), **metadata)


def check(expr, sample=SAMPLE, live=(), expect=None, **settings):
    checks = run_checks(f3.compile("f", expr, expect=expect), sample, live, Settings(**settings))
    return {check.name: check for check in checks}


def not_passed(checks):
    return {name: check.status for name, check in checks.items() if check.status != "pass"}


def ship(registry, config, **options):
    release = registry.submit(config, **options)
    registry.work()
    return registry.release(release.id)


def as_stored(dataset):
    description, contents = stored_rows.to_columns(dataset)
    return stored_rows.from_columns(description, {blob_id(content): content for content in contents}.get)


def queue_of(registry):
    return Queue(registry._database)


def put_live(registry, *configs, **options):
    """Through the queue but past the checks, for tests that are not about them."""
    queue, releases = queue_of(registry), []
    for config in configs:
        releases.append(registry.submit(config, priority=1000, **options))
        queue.finish(queue.claim(releases[-1].lane, "test", 60), [])
    return [registry.release(release.id) for release in releases]


def put_shadow(registry, *configs):
    return put_live(registry, *configs, shadow=True)


def wave_through(registry):
    """Passes all that waits, without its checks."""
    queue = queue_of(registry)
    while claim := queue.claim("standard", "test", 60) or queue.claim("model", "test", 60):
        queue.finish(claim, [])


def live_nodes(registry):
    with registry._database.reading() as connection:
        return set(connection.scalars(select(schema.live_nodes.c.id)))


def live_values(registry, features):
    return f3.Runtime(registry.plan().select(features), DATA).backfill(REQUESTS)


def add_click_model(registry, features, name="clicks", **options):
    """Registers an ONNX model that predicts the mean of its features, which are click rates."""
    return registry.add_model(name, mean_model(), features=features, holdout=REQUESTS, label="clicked", **options)


def mean_model():
    return onnx_model("mean (float[n, k] x) => (float[n, 1] p) { p = ReduceMean <axes = [1]> (x) }")


def onnx_model(graph):
    import onnx.parser

    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 15]> {graph}')


def states(registry, name):
    return [release.state for release in registry.history(name)]


def path_of(registry, release):
    return [step.state for step in registry.transitions(release.id)]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "Waited in vain."
        time.sleep(0.01)
    return result


def wait_for(registry, release, state):
    wait_until(lambda: registry.release(release.id).state == state)
    return registry.release(release.id)
