"""Sources and requests with ID lists, tags and vectors, and features that use them in every way."""

import numpy as np
import pandas as pd
import pyarrow as pa

import f3nb as f3
from tests.notebook.helpers import LOG

BIG = 2**63 - 25
VECTORS = np.random.default_rng(1).normal(size=(12, 16)).astype(np.float32)
TAGS = [["red", "sale"], ["<b>red</b>"], [], None, ["red", None, "new"], ["sale"]]
ITEMS = pa.table(
    {
        "item": range(12),
        "vector": pa.FixedSizeListArray.from_arrays(VECTORS.ravel(), 16),
        "half": pa.FixedSizeListArray.from_arrays(VECTORS.ravel().astype(np.float16), 16),
        "bytes": pa.FixedSizeListArray.from_arrays((VECTORS.ravel() * 20).astype(np.int8), 16),
        "tags": TAGS * 2,
        "similar": [[BIG, item + 1] for item in range(12)],
    }
)
VIEWS = LOG.assign(
    item=np.arange(600) * 7 % 13,
    basket=[None if row % 9 == 0 else list(range(row % 4)) for row in range(600)],
    seen=[[moment] for moment in LOG.ts],
    flags=[[True, False, True]] * 600,
    query=["red shoes", "shoes", None] * 200,
    known=LOG.ts + pd.to_timedelta(np.arange(600) % 5, unit="h"),
)
ASKS = VIEWS[["user", "ts", "clicked", "item", "basket"]].assign(wish=list(VECTORS[np.arange(600) % 12]))[::3]

WINDOW = 'views.by("user").window("2d")'
RECENT = f"{WINDOW}.last_k(views.item, 50)"
FEATURES = {
    "recent": RECENT,
    "was_seen": f'{RECENT}.list.contains(f3.request("item", int))',
    "hashed": f"{RECENT}.list.hash(100)",
    "top_tags": f"{WINDOW}.top_k(views.tags, 2)",
    "top_score": f'{WINDOW}.top_k(views.basket, 2).list.score(f3.request("item", int))',
    "tags": 'items.lookup("tags")',
    "has_big": f'items.lookup("similar").list.index({BIG})',
    "shared": f'f3.request("basket", list[int]).list.overlap({WINDOW}.last(views.basket))',
    "taste": f"{WINDOW}.mean(views.vector)",
    "closeness": f'f3.cosine({WINDOW}.decayed_mean(views.vector, "1d"), items.lookup("vector"))',
    "wished": 'f3.dot(f3.request("wish", list[float]), items.lookup("half")) + items.lookup("bytes").list.sum()',
    "prices": f"{WINDOW}.last_k(views.price, 20)",
    "words": f'{WINDOW}.n_unique(views.query.str.split(" "))',
    "times": f"{WINDOW}.first(views.seen)",
    "flags": f"{WINDOW}.nth_last(views.flags, 2)",
    "repeats": f"{WINDOW}.where(views.before.list.contains(views.item)).count()",
    "favourites": f"{WINDOW}.last(views.favourites)",
    "filled": 'items.lookup("tags").fill_null(["none"])',
    "late": 'late.by("user").window("2d").sum(late.vector)',
    "nothing": 'views.by("user").window("1ns").last(views.basket)',
}


def variables():
    items = f3.table("items", ITEMS, key="item")
    views, late = f3.events("views", VIEWS, time="ts"), f3.events("late", VIEWS, time="ts", known_at="known")
    past = views.by("user").window("2d")
    views = f3.derive(
        views,
        vector=items.lookup("vector"),
        tags=items.lookup("tags"),
        before=past.last_k(views.item, 5),
        favourites=past.top_k(views.item, 2),
    )
    return {"items": items, "views": views, "late": f3.derive(late, vector=items.lookup("vector")), "asks": ASKS}
