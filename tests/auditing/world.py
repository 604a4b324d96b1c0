"""A small shop with a month of history, and a server that logs its last eight days."""

import numpy as np
import pandas as pd
import pyarrow as pa

import f3nb as f3
from f3nb.traffic import layout
from f3nb.traffic.files import Log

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


def serve(log, registry, sales=SALES, requests=REQUESTS, arrivals=None):
    """Each row of `sales` is posted at its time in `arrivals`, or never if that is null."""
    snapshot, log = registry.snapshot(), Log(log)
    arrivals = sales["ts"] if arrivals is None else arrivals
    order = np.argsort(arrivals.fillna(END + pd.Timedelta("9D")).to_numpy(), kind="stable")
    sales, counts = sales.iloc[order], arrivals.iloc[order].dropna().searchsorted(requests["ts"])
    shadows = [f3.compile(f"zz_{name}", it.expr) for name, it in snapshot.shadows.items()]
    runtime, done, tables = (
        f3.Runtime(f3.link([*snapshot.configs.values(), *shadows]), data(sales[: counts[0]])),
        counts[0],
        [],
    )
    header = layout.Header("p", "ts", layout.versions_of(snapshot.configs), layout.versions_of(snapshot.shadows))
    for request, count in zip(requests.to_dict("records"), counts, strict=True):
        if count > done:
            runtime.append("sales", sales[done:count])
        done = count
        tables.append(runtime.score(request).to_arrow())
    table = pa.concat_tables(tables)
    table = table.rename_columns([name.replace("zz_", "shadow:") for name in table.schema.names])
    newest = sales["ts"].cummax()
    stamp = pa.timestamp("ns", "UTC")
    own = {
        column: pa.array(requests[name], stamp if name == "ts" else None)
        for name, column in header.field_columns(requests).items()
    }
    own |= {layout.CALL: np.random.default_rng().integers(0, 2**62, len(requests)), layout.POSITION: counts}
    own |= {layout.FAILED: pa.array([[]] * len(requests), pa.list_(pa.string()))}
    own[layout.newest_column("sales")] = pa.array(newest.iloc[counts - 1], stamp)
    for name, column in own.items():
        table = table.append_column(name, pa.array(column))
    log.add_rows(table, header)
    late = np.flatnonzero(sales["ts"][:done] <= newest.shift()[:done])
    log.add_late(
        pa.table([["sales"] * len(late), late + 1, pa.array(sales["ts"].iloc[late], stamp)], schema=layout.LATE_ROWS)
    )
    return log.location.key
