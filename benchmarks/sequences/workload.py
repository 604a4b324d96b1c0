"""A seeded catalog with embeddings, a log of views, and features that compare a user's past with candidates."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

import f3nb as f3

WIDTH, CANDIDATES, VIEWS_FOR_A_USER = 64, 500, 200
TASTE, RECENT, LONGER, TOP = 100, 50, 200, 20
# How many values each of an item's attributes has. `item` itself is one too.
ATTRIBUTES = {"category": 300, "brand": 5_000, "seller": 50_000, "style": 40}
COMPARED = ("item", *ATTRIBUTES)
START, _DAYS = np.datetime64("2026-01-01", "ns"), 30
NOW = pd.Timestamp(START) + pd.Timedelta(days=_DAYS)


class Shop(NamedTuple):
    # Row i is of item i.
    vectors: np.ndarray
    attributes: dict[str, np.ndarray]
    # In the order of time.
    views: dict[str, np.ndarray]

    def items(self) -> pa.Table:
        vectors = pa.FixedSizeListArray.from_arrays(self.vectors.ravel(), WIDTH)
        return pa.table({"item": self.attributes["item"], "vector": vectors})

    def log(self, *columns: str) -> pa.Table:
        return pa.table({name: self.views[name] for name in ("ts", "user", *columns)})


class Ask(NamedTuple):
    user: int
    candidates: dict[str, np.ndarray]

    @property
    def request(self) -> dict[str, Any]:
        return {"user": self.user, "ts": NOW}


def generate(size: int, seed: int = 14) -> Shop:
    """So many items, and as many views."""
    rng = np.random.default_rng(seed)
    attributes = {"item": np.arange(size), **{name: rng.integers(0, most, size) for name, most in ATTRIBUTES.items()}}
    seen = rng.integers(0, size, size)
    views = {
        "ts": START + np.sort(rng.integers(0, _DAYS * 86_400 * 10**9, size)),
        "user": rng.integers(0, size // VIEWS_FOR_A_USER, size),
        "clicked": rng.random(size) < 0.3,
        **{name: values[seen] for name, values in attributes.items()},
    }
    return Shop(rng.standard_normal((size, WIDTH), np.float32), attributes, views)


def asks(shop: Shop, count: int, seed: int) -> list[Ask]:
    """A tenth of the candidates are items that the user has viewed."""
    rng, found = np.random.default_rng(seed), []
    for user in rng.choice(shop.views["user"], count).tolist():
        items = rng.integers(0, len(shop.vectors), CANDIDATES)
        items[::10] = rng.choice(shop.views["item"][shop.views["user"] == user], CANDIDATES // 10)
        found.append(Ask(user, {name: values[items] for name, values in shop.attributes.items()}))
    return found


def taste_plan(shop: Shop) -> f3.Plan:
    items = f3.table("items", shop.items()[:1], key="item")
    views = f3.derive(f3.events("views", shop.log("item")[:1], time="ts"), vector=items.lookup("vector"))
    taste = views.by("user").window(last=TASTE).mean(views.vector)
    return f3.link([f3.compile("affinity", f3.cosine(taste, items.lookup("vector")))])


def history_plan(shop: Shop) -> f3.Plan:
    views = f3.events("views", shop.log("clicked", *COMPARED)[:1], time="ts")
    past, features = views.by("user").window(), {}
    for name in COMPARED:
        column, candidate = views[name], f3.request(name, int)
        lists = {
            "recent": past.last_k(column, RECENT),
            "longer": past.last_k(column, LONGER),
            "clicked": past.where(views.clicked).last_k(column, RECENT),
        }
        for kind, history in lists.items():
            for method in ("contains", "count", "index"):
                # As floats, so that all are in the dense matrix, as they are in the peer's.
                features[f"{name}_{kind}_{method}"] = getattr(history.list, method)(candidate) + 0
        features[f"{name}_top"] = past.top_k(column, TOP).list.score(candidate)
    return f3.link([f3.compile(name, expr) for name, expr in features.items()])
