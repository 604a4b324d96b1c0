import pytest

import f3nb as f3
from f3nb.export import Snapshot
from f3nb.release.changes.withdrawal import still_built_on
from f3nb.release.histories import latest_changes
from f3nb.release.lineage import lineage
from tests.release.helpers import ADS, LOG, log, put_live, rate, version

ROWS = LOG.assign(known=LOG.ts, order=[{"total": 1.0}] * len(LOG), orders=1)
late = f3.events("late", ROWS, time="ts", known_at="known")
ads = f3.table("ads", ADS, key="ad")
shops = f3.table("shops", ADS.assign(stars=4.5).drop_duplicates("shop"), key="shop")
priced = f3.derive(log, bid=ads.lookup("bid"))
FEATURES = {
    "filtered": late.by("user").window("1d").where(late.clicked == 1).sum(late["order.total"]),
    "counted": late.by("user").window("1d").sum(late.orders),
    "derived": priced.by("user").window("1d").mean(priced.bid),
    "chained": shops.lookup("stars", shop=ads.lookup("shop")),
    "hour": f3.now.hour(),
}
CONFIGS = {name: f3.compile(name, expr, owner="ads") for name, expr in FEATURES.items()}
MODELS = {"ranker": ("derived", "chained"), "pacing": ("derived",)}
LIVE = Snapshot(CONFIGS, {}, dict.fromkeys(CONFIGS, 1), MODELS)


def paths(snapshot=LIVE, **query):
    return [tuple(row) for row in lineage(snapshot, **query).fillna("-").drop(columns="owner").to_numpy()]


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("filtered", "late.clicked late.known late.order.total late.ts late.user -.user"),
        ("derived", "ads.ad ads.bid log.ad log.ts log.user -.user"),
        ("chained", "ads.ad ads.shop shops.shop shops.stars -.ad"),
        ("hour", "-.-"),
    ],
)
def test_every_way_of_reading_a_column_counts(name, columns):
    assert list(dict.fromkeys(f"{row[0]}.{row[1]}" for row in paths(feature=name))) == columns.split()


def test_a_column_is_found_however_a_feature_spells_it():
    shouted = f3.events("log", LOG.rename(columns={"price": "PRICE"}), time="ts")
    configs = {"loud": f3.compile("loud", shouted.by("user").window("1d").sum(shouted.PRICE))}
    assert list(f3.Runtime(f3.link(configs.values()), {"log": LOG}).backfill(LOG.head())) == ["loud"]
    assert paths(Snapshot(configs, {}, {"loud": 1}, {}), column="log.price") == [("log", "PRICE", "loud", "-")]


def test_what_breaks_if_a_column_goes():
    both = [("ads", "bid", "derived", "ranker"), ("ads", "bid", "derived", "pacing")]
    assert paths(column="bid") == paths(source="ads", column="bid") == paths(column="ads.bid") == both
    assert paths(column="bid", model="pacing") == both[1:]
    assert paths(column="order") == [("late", "order.total", "filtered", "-")]
    assert {row[2] for row in paths(source="shops")} == {"chained"}
    assert list(lineage(LIVE, source="log", column="bid")) == ["source", "column", "feature", "owner", "model"]
    assert paths(source="log", column="bid") == []


def test_a_feature_that_cannot_be_loaded_may_read_anything():
    snapshot = Snapshot({}, {"newer": "Upgrade f3nb."}, {"newer": 1}, {"ranker": ("newer",)})
    assert paths(snapshot, column="bid") == [("-", "-", "newer", "ranker")]


@pytest.mark.parametrize("query", [{"feature": "derivd"}, {"model": "rankr"}])
def test_a_slip_is_not_taken_for_nothing_to_break(query):
    with pytest.raises(f3.F3Error, match="Did you mean"):
        lineage(LIVE, **query)


def test_a_rollback_names_the_features_built_on_each_version_that_it_withdraws(registry):
    first, second, third = put_live(registry, *[f3.compile("f", rate(size)) for size in ("1d", "2d", "3d")])
    others = {"on_1": rate("1d") + 1, "on_2": rate("2d") + 1, "on_both": rate("1d") + rate("3d"), "twin": rate("3d")}
    put_live(registry, *[f3.compile(name, expr) for name, expr in {**others, "gone": rate("3d") * 2}.items()])
    registry.retire("gone")
    restored = registry.rollback("f", to=first.id, reason="Clicks fell.")
    still = "Still built on the withdrawn version:"
    assert restored.reason == f"Restored by a rollback. {still} on_2, on_both. Clicks fell."
    assert still_built_on(restored, third.id) == f"{still} on_2, on_both."
    assert registry.release(second.id).reason == f"Rolled back to release 1. {still} on_2. Clicks fell."
    assert registry.release(third.id).reason == f"Rolled back to release 1. {still} on_both. Clicks fell."
    assert still_built_on(registry.rollback("f", to=third.id), restored.id) == f"{still} on_1, on_both."


@pytest.mark.parametrize(
    ("restored", "withdrawn", "named"),
    [
        (rate(), rate().log1p(), "on_withdrawn"),
        (rate().log1p(), rate(), "on_withdrawn"),
        (rate(), rate(), None),
        (rate(), f3.request("price", float), None),
    ],
    ids=["a step was added", "a step was dropped", "only the owner changed", "a bare field"],
)
def test_sharing_a_part_is_not_being_built_on_it(sqlite_registry, restored, withdrawn, named):
    versions = f3.compile("f", restored), f3.compile("f", withdrawn, owner="ads")
    others = f3.compile("on_restored", restored * 2), f3.compile("on_withdrawn", withdrawn * 3)
    put_live(sqlite_registry, *versions, *others)
    said = still_built_on(sqlite_registry.rollback("f"), 0)
    assert said == (f"Still built on the withdrawn version: {named}." if named else "")


def test_the_latest_changes_always_hold_the_live_release(registry):
    put_live(registry, *[version("f", number) for number in range(4)], version("g"))
    registry.rollback("f", to=1)
    changes = latest_changes(registry, ["f", "g", "unknown"], 2)
    assert {name: [(it.release, it.state, it.among) for it in each] for name, each in changes.items()} == {
        "f": [(4, "rolled_back", 4), (3, "rolled_back", 4), (1, "live", 4)],
        "g": [(5, "live", 1)],
    }
    assert changes["f"][-1].at == registry.transitions(1)[-1].at
