"""A small shop with a month of history, and a server that logs its last eight days."""

import contextlib
import json

import numpy as np
import pandas as pd

import f3nb as f3
from tests.serving.log.helpers import Rig

START, SERVED_FROM, FAULT, END = pd.to_datetime(["2026-03-01", "2026-03-24", "2026-03-31", "2026-04-01"], utc=True)
USERS = 60


def moments(random, count, start, end):
    """Busier by day than by night."""
    days = random.integers(0, (end - start).days, count)
    return start + pd.to_timedelta(np.sort(days + random.beta(3, 2.5, count)), "D").round("ms")


def make_sales(seed=0, count=30_000):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "ts": moments(random, count, START, END),
            "user": pd.array(random.integers(0, USERS, count), "Int64"),
            "order": np.arange(count),
            "price": random.lognormal(2, 0.7, count).round(2),
            "quantity": 1 + random.poisson(1, count),
            "shop": random.choice(["north", "south", "web"], count, p=[0.3, 0.2, 0.5]),
        }
    )


def make_requests(seed=1, count=1200, start=SERVED_FROM, end=END):
    random = np.random.default_rng(seed)
    users = pd.array(random.integers(0, USERS, count), "Int64")
    return pd.DataFrame({"ts": moments(random, count, start, end), "user": users, "basket": random.gamma(2, 10, count)})


SALES, REQUESTS = make_sales(), make_requests()
USER_ROWS = pd.DataFrame({"user": range(USERS), "age": 20.0 + np.arange(USERS) % 45})


def features(offset=0, **declared):
    sales = f3.events("sales", SALES.assign(received=SALES["ts"]), time="ts", **declared)
    users = f3.table("users", USER_ROWS, key="user")
    found = {"age": users.lookup("age"), "hour": f3.now.hour(), "basket": f3.request("basket", float).log1p()}
    for size in ("6h", "1d", "7d"):
        window = sales.by("user").window(size, offset=offset)
        found |= {f"visits_{size}": window.count(), f"items_{size}": window.sum(sales.quantity)}
        found |= {f"spend_{size}": window.sum(sales.price), f"dearest_{size}": window.max(sales.price)}
        found[f"per_visit_{size}"] = found[f"spend_{size}"] / found[f"visits_{size}"]
    ever = sales.by("user").window(offset=offset)
    found |= {"orders": ever.n_unique(sales.order), "last_shop": ever.last(sales.shop), "pause": ever.time_since_last()}
    found["last_shops"] = ever.last_k(sales.shop, 3)
    found["rush"] = sales.by().window("1h", offset=offset).count()
    return found


def data(sales=SALES):
    return {"sales": sales, "users": USER_ROWS}


def release(path, defined, sales=SALES):
    """Checked on a week before any was served."""
    registry = f3.Registry(path)
    registry.set_sample(
        make_requests(2, 600, SERVED_FROM - pd.Timedelta("7D"), SERVED_FROM), data(sales[sales["ts"] < SERVED_FROM])
    )
    registry.submit_many(f3.compile(name, expr) for name, expr in defined.items())
    registry.work()
    assert set(registry.counts()) == {"live"}
    return registry


def serve(log, registry, sales=SALES, requests=REQUESTS, arrivals=None, **options):
    """Each row of `sales` is posted at its time in `arrivals`, by default its own, or never if that is null."""
    arrivals = (sales["ts"] if arrivals is None else arrivals).dropna().sort_values(kind="stable")
    sales, counts = sales.loc[arrivals.index], arrivals.searchsorted(requests["ts"])
    rows, done = as_json(sales[counts[0] :]), counts[0]
    with serving(log, registry, sales[:done], **options) as server:
        for request, count in zip(as_json(requests), counts, strict=True):
            if count > done:
                server.post(rows[done - counts[0] : count - counts[0]], "sales")
            done = count
            server.score(user_id=..., **request)
            server.prepare()
    return str(log)


@contextlib.contextmanager
def serving(log, registry, sales, **options):
    """All of a server but its threads and HTTP."""
    server = Rig({}, log=log, data=data(sales), **options)
    try:
        server.engine.deploy(registry.snapshot())
        yield server
        server.logbook.close()
    finally:
        server.engine.journal.close()


def as_json(frame):
    return json.loads(frame.to_json(orient="records", date_format="iso", date_unit="ns", double_precision=15))
