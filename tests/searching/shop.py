"""A small shop in which the truth is known: each test plants its own signal."""

import numpy as np
import pandas as pd

import f3nb as f3

START = pd.Timestamp("2026-01-01", tz="UTC")


def visits(rows=3000, users=60, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "ts": START + pd.to_timedelta(np.sort(rng.integers(0, 60 * 86400, rows)), unit="s"),
            "user_id": rng.integers(0, users, rows),
            "item_id": rng.integers(0, 400, rows),
            "price": rng.lognormal(size=rows).round(2),
            "device": rng.choice(["web", "app", "tv"], rows),
        }
    )


def drawn(chances, seed=1):
    return (np.random.default_rng(seed).random(len(chances)) < np.asarray(chances)).astype(int)


def clicks(**options):
    """Each user has a click rate of its own, which has nothing to do with the size of its ID."""
    log = visits(**options)
    rates = np.random.default_rng(2).permutation(np.linspace(0.05, 0.9, log.user_id.max() + 1))
    return log.assign(clicked=drawn(rates[log.user_id]))


def search(requests, label, sources=None, **options):
    """By an amount of work, so that the machine's speed decides nothing."""
    sources = [f3.events("log", requests, time="ts")] if sources is None else sources
    return f3.search(requests, label, sources, **{"max_rounds": 2, "budget": "10m"} | options)


def values(expr, requests, data):
    return f3.Runtime(f3.link([f3.compile("x", expr)]), data).backfill(requests)["x"]


def same_ids(found, **sources):
    """Whether each row's Python gives its feature."""
    written = [f3.compile("x", eval(text, {"f3": f3, **sources})).id for text in found.report.python]
    return written == [f3.compile("x", expr).id for expr in found.features.values()]
