"""A small world with every kind of key, and an exact comparison."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import f3nb as f3
from f3nb.export import Snapshot, write_export

START = pd.Timestamp("2026-01-01", tz="UTC")
BIG = 2**62


def hours(offsets):
    return START + pd.to_timedelta(offsets, "h")


def make_world(events=3000, requests=300):
    """Many events share an instant, and the floats round differently in any other order."""
    random = np.random.default_rng(7)

    def with_nulls(values, dtype):
        return pd.Series(values, dtype=dtype).mask(random.random(len(values)) < 0.1)

    log = pd.DataFrame(
        {
            "ts": hours(random.integers(0, 60, events)),
            "user": with_nulls(random.zipf(1.5, events) % 40, "Int32"),
            "ad": random.integers(0, 25, events),
            "category": with_nulls(random.choice(["", "car", "toy", "é"], events), "str"),
            "price": with_nulls(random.normal(size=events) * 10.0 ** random.integers(-6, 9, events), "float64"),
            "session": BIG + random.integers(0, 9, events),
            "clicked": random.random(events) < 0.3,
            "unused": [[1]] * events,
        }
    )
    ads = pd.DataFrame(
        {
            "ad": np.arange(22),
            "category": random.choice(["", "car", "toy", "hat"], 22),
            "owner": BIG + np.arange(22) % 9,
            "launched": hours(-np.arange(22)),
        }
    )
    bids = pd.DataFrame(
        {
            "ad": random.integers(0, 25, 200),
            "at": hours(random.integers(0, 12, 200) * 5),
            "bid": with_nulls(random.random(200), "float64"),
        }
    )
    asked = pd.DataFrame(
        {
            "ts": hours(random.integers(0, 70, requests)),
            "user": with_nulls(random.integers(0, 45, requests), "float64"),
            "ad": random.integers(0, 27, requests).astype("uint8"),
            "session": BIG + random.integers(0, 9, requests),
            "label": random.random(requests),
        }
    )
    return {"log": log, "ads": ads, "bids": bids}, asked


def make_features(data):
    log = f3.events("log", data["log"], time="ts")
    ads = f3.table("ads", data["ads"], key="ad")
    bids = f3.table("bids", data["bids"], key="ad", time="at")
    user, day = log.by("user").window(), log.by("user").window("1d")
    by_ad = log.by("ad").where(log.clicked).window("2d", closed="both")
    return {
        "lifetime_sum": user.sum(log.price),
        "day_std": day.std(log.price).log1p(),
        "newest_price": user.last(log.price),
        "newest_session": day.last(log.session),
        "first_category": day.first(log.category),
        "any_click": day.max(log.clicked),
        "last_seen": user.max(log.ts),
        "decayed": user.decayed_sum(log.price, "6h"),
        "recent_ads": user.last_k(log.ad, 3),
        "top_categories": day.top_k(log.category, 2),
        "ad_median": by_ad.quantile(log.price, 0.5),
        "two_keys": day.count() / (by_ad.count() + f3.request("label", float)),
        "composite": log.by("user", category=ads.lookup("category")).window().mean(log.price),
        "by_owner": log.by(session=ads.lookup("owner", ad=user.last(log.ad))).window("12h").n_unique(log.user),
        "everything": log.by().window("3h").sum(log.price),
        "as_of": bids.lookup("bid", max_age="8h"),
        "age": f3.now - ads.lookup("launched"),
        "same_session": user.last(log.session) == f3.request("session", int),
        "crossed": f3.cross(user.last(log.session), ads.lookup("owner"), user.last(log.price), buckets=2**40),
        "hour": f3.now.hour(),
    }


def with_late_rows(data):
    """A third of the rows become known hours late, many of them at one instant, and a few never."""
    random = np.random.default_rng(8)

    def seen(times):
        delays = random.choice([-1, 0, 0, 0, 5, 30], len(times))
        return (times + pd.to_timedelta(delays, "h")).mask(random.random(len(times)) < 0.05)

    log, bids = data["log"], data["bids"]
    # Times that no float holds.
    log = log.assign(seen=seen(log["ts"]), sent=log["ts"] - pd.to_timedelta(log.index % 7, "ns"))
    return data | {"log": log, "bids": bids.assign(seen=seen(bids["at"]))}


def make_relations(data, known_at):
    """Features of derived values, and windows whose start is computed."""
    log = f3.events("log", data["log"], time="ts", known_at=known_at)
    ads = f3.table("ads", data["ads"], key="ad")
    bids = f3.table("bids", data["bids"], key="ad", time="at", known_at=known_at)
    offers = f3.events("bids", data["bids"], time="at", known_at=known_at)
    earlier = log.by("user").window()
    offers = f3.derive(offers, demand=log.by("ad").window("9h").sum(log.price))
    one = f3.derive(
        log,
        kind=ads.lookup("category"),
        owner=ads.lookup("owner"),
        bid=bids.lookup("bid", max_age="8h"),
        gap=earlier.time_since_last(),
        sent_before=earlier.last(log.sent),
        run=log.by("user").window(session="2h").sum(log.price),
        shout=log.category.str.to_uppercase(),
        demand=offers.by("ad").window().mean(offers.demand),
        new=f3.is_first(log.user, log.ad),
    )
    two = f3.derive(
        one,
        of_kind=one.by("kind").where(one.new).window("1d", closed="both").std(one.price),
        since_sent=log.by("ad").window(since=f3.request("sent_before", datetime.datetime)).count(),
        own_since=one.by("user").window(since=f3.request("sent_before", datetime.datetime)).sum(one.bid),
    )
    user, category = two.by("user").window(), ads.lookup("category")
    return {
        "of_category": two.by("user", kind=category).window().sum(two.price * two.bid),
        "of_owner": two.by(owner=f3.request("session", int)).window("1d").mean(two.of_kind),
        "owners": user.last_k(two.owner, 3, keep_nulls=True),
        "kinds": user.top_k(two.kind, 2, weight=two.gap),
        "sent_before": user.last(two.sent_before),
        "longest_run": user.arg_max(two.session, two.run),
        "demand": user.decayed_mean(two.demand, "6h"),
        "since_sent": user.sum(two.since_sent + two.own_since),
        "firsts": log.by("ad").where(f3.is_first(log.user, log.category, within="3h")).window().last_k(log.price, 4),
        "shouted": two.by(shout=category.str.to_uppercase()).window("5h").entropy(two.ad),
        "mapped": user.mode(two.kind.map({"car": 2**64 - 1, "toy": 5})),
        "since_own": log.by("user").window(since=earlier.last(log.sent)).sum(log.price),
        "since_other": log.by("user").window(since=log.by("ad").window().nth_last(log.ts, 9)).sum(log.price),
        "since_field": log.by("ad").window(since=f3.request("ts", datetime.datetime).floor("day")).count(),
        "in_session": log.by("user").where(log.clicked).window(session="2h").n_unique(log.ad, log.category),
    }


def link(features, names=None):
    return f3.link([f3.compile(name, features[name]) for name in names or features])


def export(plan, folder):
    write_export(folder, lambda: Snapshot(dict(sorted(plan.configs.items())), {}, dict.fromkeys(plan.features, 1), {}))
    return f3.load(folder)


def write_folder(frame, folder, files=3, row_group_size=None):
    folder.mkdir()
    table = pa.Table.from_pandas(frame, preserve_index=False)
    step = -(-len(table) // files)
    for number in range(files):
        pq.write_table(table.slice(number * step, step), folder / f"{number}.parquet", row_group_size=row_group_size)
    return folder


def assert_same_bits(got, expected):
    pd.testing.assert_frame_equal(got, expected, check_exact=True)
    for name in expected.select_dtypes("float64"):
        present = expected[name].notna().to_numpy()
        assert got[name].to_numpy()[present].tobytes() == expected[name].to_numpy()[present].tobytes(), name


def check(plan, data, requests, **options):
    """Backfills both ways from the same frames or paths."""
    frame = f3.backfill_dask(plan, data, requests, **options)
    got = frame.compute()
    assert got.dtypes.to_dict() == frame.dtypes.to_dict()
    assert_same_bits(got[list(plan.features)], f3.Runtime(plan, data).backfill(requests))
    return got


def assert_file_holds(path, requests, features):
    """`requests` is an Arrow table, and `features` the frame that the runtime gives."""
    got = pq.read_table(path)
    assert got.schema.names == [*requests.schema.names, *features]
    assert got.select(requests.schema.names).to_pylist() == requests.to_pylist()
    for name in features:
        expected = pa.array(features[name], from_pandas=True)
        assert got[name].type == expected.type, name
        assert repr(got[name].to_pylist()) == repr(expected.to_pylist()), name
