"""The small world with lists of every type, and features that take them across every cut."""

import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa

import f3nb as f3
from tests.batch.helpers import BIG, hours, make_world

SHARES = [0.1, 0.2, 0.5, 3.0]
WIDE_IDS = [Decimal(each) for each in (2**64 - 1, 2**64 - 2, 2**63, 7, -1)]


def make_list_world():
    """As Arrow tables."""
    random = np.random.default_rng(9)

    def lists(rows, values, type_, length=None):
        """Some are null or empty, and some hold a null."""
        lengths = random.integers(0, 5, rows) if length is None else length * (random.random(rows) < 0.9)
        cells = [[None if random.random() < 0.03 else random.choice(values) for _ in range(n)] for n in lengths]
        return pa.array([None if random.random() < 0.1 else cell for cell in cells], pa.list_(type_))

    def extended(frame, **columns):
        table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
        for name, arguments in columns.items():
            table = table.append_column(name, lists(len(table), *arguments))
        return table

    data, requests = make_world(events=600, requests=120)
    words, floats = np.array(["", "car", "toy", "é"], object), random.normal(size=50)
    log = extended(
        data["log"].drop(columns="unused"),
        shown=(np.arange(25), pa.int32()),
        ids=(WIDE_IDS, pa.decimal128(20, 0)),
        tags=(words, pa.string()),
        flags=([True, False], pa.bool_()),
        times=(list(hours(range(5)) + np.timedelta64(1, "ns")), pa.timestamp("ns", "UTC")),
        vector=(floats, pa.float64(), 3),
        short=(np.float16(SHARES), pa.float16(), 2),
    )
    ads = extended(
        data["ads"],
        embedding=(np.float32(SHARES), pa.float32(), 3),
        quantised=(np.arange(-128, 128), pa.int8(), 3),
        topics=(words, pa.string()),
    )
    requests = extended(
        requests,
        query=(np.float32(floats), pa.float32(), 3),
        history=(np.arange(25), pa.int64()),
        sessions=(BIG + np.arange(9), pa.int64()),
        words=(words, pa.string()),
    )
    return {"log": log, "ads": ads}, requests.append_column("share", pa.array(random.choice(SHARES, len(requests))))


def make_list_features(data):
    log, ads = f3.events("log", data["log"], time="ts"), f3.table("ads", data["ads"], key="ad")
    embedding, earlier = ads.lookup("embedding"), log.by("user").window()
    log = f3.derive(
        log,
        embedding=embedding,
        quantised=ads.lookup("quantised"),
        topics=ads.lookup("topics"),
        favourites=earlier.top_k(log.ad, 3),
        sessions=earlier.last_k(log.session, 2),
        drift=log.by("ad").window("1d").mean(log.vector),
        either=earlier.last(f3.where(log.clicked, log.vector, log.short)),
        old_times=earlier.first(log.times),
        old_flags=earlier.first(log.flags),
    )
    user, day = log.by("user").window(), log.by("user").window("5h")
    ad, share, query = f3.request("ad", int), f3.request("share", float), f3.request("query", list[float])
    return {
        "taste": user.mean(log.embedding),
        "affinity": f3.cosine(user.decayed_mean(log.embedding, "6h"), embedding),
        "of_query": f3.dot(query, ads.lookup("quantised")),
        "quantised_sum": day.sum(log.quantised),
        "looked_up": embedding,
        "echo": query,
        "or_query": embedding.fill_null(query).list.contains(share),
        # A stored float32 compares at its own precision, and a mean that happens to equal one does not.
        "has_share": embedding.list.contains(share),
        "had_share": user.last(log.embedding).list.count(share),
        "half_share": user.last(log.short).list.index(share),
        "mean_share": day.mean(log.embedding).list.contains(share),
        "was_shown": user.last(log.shown).list.index(ad),
        "in_history": user.last_k(log.ad, 5).list.overlap(f3.request("history", list[int])),
        "same_sessions": user.last(log.sessions).list.overlap(f3.request("sessions", list[int])),
        "wide_ids": day.last(log.ids),
        "wide_or_asked": day.last(log.ids).fill_null(f3.request("sessions", list[int])),
        "wide_top": user.top_k(log.ids, 2),
        "constant": f3.where(day.count() > 0, [2**64 - 1], f3.request("history", list[int])),
        "tags": day.first(log.tags),
        "same_words": user.last(log.topics).list.overlap(f3.request("words", list[str])),
        "topic_score": user.top_k(log.topics, 2).list.score(ads.lookup("category")),
        "ad_score": user.top_k(log.shown, 4).list.score(ad),
        "price_score": user.top_k(log.embedding, 4).list.score(share),
        "old_favourites": user.last(log.favourites),
        "old_score": log.by("ad").window().mean(log.favourites.list.score(log.ad)),
        "drift": user.sum(log.drift),
        "either": day.sum(log.either),
        "flags": f3.where(share > 0.3, user.last(log.old_flags), day.last(log.flags)),
        "times": f3.where(share > 0.3, user.last(log.old_times), day.last(log.times)),
        "since": user.last(log.times).list.contains(f3.request("ts", datetime.datetime)),
        "parts": f3.concat(user.last(log.category), ads.lookup("category")).str.split("o").list.hash(100),
        "by_element": log.by(ad=user.last(log.shown).list.get(ad.clip(0, 1))).window().n_unique(log.tags),
        "keyed_by_element": f3.derive(log, topic=log.topics.list.get(0))
        .by(topic=ads.lookup("category"))
        .window()
        .count(),
    }
