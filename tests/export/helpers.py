import pandas as pd

import f3nb as f3
from f3nb.export import Snapshot, write_export

ROWS = pd.DataFrame({"user": [1], "ad": [2], "price": [0.5], "ts": pd.to_datetime(["2026-01-01"])})
log = f3.events("log", ROWS, time="ts")
ads = f3.table("ads", ROWS, key="ad")


def config(name, days):
    return f3.compile(name, log.by("user").window(f"{days}d").sum(log.price) * ads.lookup("price"), description="é")


def snapshot_of(**days):
    configs = {name: config(name, days[name]) for name in sorted(days)}
    return Snapshot(configs, {}, days, {"model": tuple(days)} if days else {})


def export(folder, **days):
    return write_export(folder, lambda: snapshot_of(**days))


def file_of(name, days):
    return f"{name}.{config(name, days).digest}.json"
