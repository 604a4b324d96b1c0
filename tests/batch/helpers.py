"""A small world with every kind of key, and an exact comparison."""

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


def assert_file_holds(path, requests, features):
    """`requests` is an Arrow table, and `features` the frame that the runtime gives."""
    got = pq.read_table(path)
    assert got.schema.names == [*requests.schema.names, *features]
    assert got.select(requests.schema.names).to_pylist() == requests.to_pylist()
    for name in features:
        expected = pa.array(features[name], from_pandas=True)
        assert got[name].type == expected.type, name
        assert repr(got[name].to_pylist()) == repr(expected.to_pylist()), name
