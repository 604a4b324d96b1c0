"""Derived columns, known_at, new windows and text in the checks, the model tests and the queue."""

import pytest

import f3nb as f3
from f3nb.cli import main
from f3nb.ir.config import make_config
from f3nb.release.checks.standard import run_checks
from f3nb.release.store.samples import Sample
from f3nb.runtime.derived.first_pass import FirstPass
from tests.release.helpers import (
    ADS,
    DATA,
    LOG,
    REQUESTS,
    add_click_model,
    ads,
    check,
    log,
    not_passed,
    put_live,
    rate,
    ship,
)
from tests.runtime.features import random_configs
from tests.runtime.worlds import make_world

UNLABELLED = Sample(REQUESTS, DATA)
joined = f3.derive(log, shop=ads.lookup("shop"), bid=ads.lookup("bid"), gap=log.by("user").window().time_since_last())
chained = f3.derive(joined, nth=joined.by("shop").window("1h", closed="both").count())
user = chained.by("user")
shop = ads.lookup("shop")


@pytest.mark.parametrize(
    "expr",
    [
        user.window("1d").mean(chained.nth / chained.gap),
        chained.by("user", shop=shop).window("1d").last_k(chained.shop.hash(10**6), 3),
        user.where(f3.is_first(log.price)).window("1d").count(),
        user.window(session="1h").n_unique(log.ad, chained.shop),
        user.window(since=f3.now.floor("day")).mode(chained.shop.str.to_uppercase()),
        shop.str.extract("([0-2])").fill_null("other"),
        shop.map({"shop 1": 1}).is_null(),
    ],
    ids=str,
)
def test_sound_features_pass(expr):
    assert not_passed(check(expr, UNLABELLED)) == {}


@pytest.mark.slow
def test_no_check_fails_on_random_features():
    world = make_world(1)
    sample = Sample(world.requests, world.data, "ts", "flag")
    for config in random_configs(world, 1):
        assert [each for each in run_checks(config, sample, ()) if each.status == "fail"] == [], config


def test_a_join_is_judged_by_the_events_that_have_its_key():
    feature = user.window("1d").sum(chained.bid)
    missed = check(feature, Sample(REQUESTS, DATA | {"ads": ADS.head(50)}))["lookups"]
    assert (missed.status, missed.figures["hit_share"]) == ("warn", pytest.approx((LOG.ad < 50).mean()))
    assert "events of 'log'" in missed.message
    sparse = LOG.assign(ad=LOG.ad.where(LOG.ad < 50))
    assert not_passed(check(feature, Sample(REQUESTS, DATA | {"log": sparse}))) == {}


def test_a_join_is_not_judged_by_events_that_no_request_reaches():
    rows = ADS.assign(ts=LOG.ts[1500])
    derived = f3.derive(log, bid=f3.table("ads", rows, key="ad", time="ts").lookup("bid"))
    sample = Sample(LOG[1600:], DATA | {"ads": rows})
    for size, expected in [("1h", {}), (None, {"lookups": "warn"})]:
        assert not_passed(check(derived.by("user").window(size).sum(derived.bid), sample)) == expected


def test_a_derived_window_that_finds_nothing():
    derived = f3.derive(log, n=log.by("user").window("1s").count())
    found = check(derived.by("user").window("1d").max(derived.n), UNLABELLED)["windows"]
    assert (found.status, found.figures) == ("warn", {"empty_share": 1})


def test_what_only_a_derived_column_reads_must_be_in_the_sample():
    late = f3.table("ads", ADS.assign(at=LOG.ts, seen=LOG.ts), key="ad", time="at", known_at="seen")
    derived = f3.derive(log, bid=late.lookup("bid"))
    for data, named in [({"log": LOG}, "'ads'"), (DATA | {"ads": ADS.assign(at=LOG.ts)}, "'seen'")]:
        checks = check(derived.by("user").window("1d").sum(derived.bid), Sample(REQUESTS, data))
        assert not_passed(checks) == {"columns": "fail"}
        assert named in checks["columns"].message


def test_a_derived_value_is_priced_once_with_its_memory():
    feature = user.window("1d").mean(chained.gap)
    alone = check(feature)["cost"].figures
    plain = user.window("1d").mean(log.price)
    runtimes = [f3.Runtime(f3.link([f3.compile("f", it)]), DATA) for it in (feature, plain)]
    for runtime in runtimes:
        runtime.append("log", LOG.tail(1))  # As in production. Until then, the levels share arrays.
    sizes = [runtime.index_bytes / len(LOG) for runtime in runtimes]
    assert alone["added_event_bytes"] == pytest.approx(sizes[0] - sizes[1], rel=0.5)
    assert alone["added_cost"] - alone["added_event_cost"] == 51  # A field, a key, a window and a mean.
    shared = check(user.window("1d").max(chained.gap), live={node.id for node in f3.compile("f", feature).nodes})
    assert shared["cost"].figures["added_cost"] == 10
    assert "added_event_bytes" not in shared["cost"].figures


def test_a_derived_scan_that_costs_too_much_is_never_computed(monkeypatch):
    computed, derive = set(), FirstPass.derive
    monkeypatch.setattr(FirstPass, "derive", lambda self, nodes, at: computed.update(nodes) or derive(self, nodes, at))
    derived = f3.derive(log, usual=log.by().window().median(log.price))
    checks = check(derived.by("user").window("1d").last(derived.usual), max_added_cost=500)
    assert not_passed(checks) == {"cost": "fail"}
    assert checks["cost"].figures["added_event_cost"] == pytest.approx(len(LOG) / 2, abs=100)
    assert {node.op for node in computed} == {"count"}


@pytest.mark.slow
def test_a_model_test_is_not_satisfied_by_rows_that_only_other_events_find(sqlite_registry):
    gapped = f3.compile("rate", rate() + 0 * user.window("1d").sum(chained.gap * chained.bid))
    put_live(sqlite_registry, gapped)
    with pytest.raises(f3.F3Error, match="'log'"):
        add_click_model(sqlite_registry, ["rate"], data=DATA | {"log": LOG.assign(user=LOG.user + 100)})
    with pytest.raises(f3.F3Error, match="'ads'"):
        add_click_model(sqlite_registry, ["rate"], data=DATA | {"ads": ADS.assign(ad=ADS.ad + 1000)})
    add_click_model(sqlite_registry, ["rate"])
    assert [model.name for model in sqlite_registry.models(source="ads", column="bid")] == ["clicks"]
    release = ship(sqlite_registry, f3.compile("rate", rate() + 0 * user.window("1d").sum(chained.nth)))
    assert (release.state, release.lane, release.checks[-1].name) == ("live", "model", "model clicks")


def test_a_label_cannot_be_submitted_or_loaded(sqlite_registry, tmp_path, capsys):
    ahead = log.by("user").ahead("1d").count()
    label = make_config("label", ahead._readings.own, is_label=True)
    with pytest.raises(f3.F3Error, match=r"f3\.label"):
        sqlite_registry.submit(label)
    (tmp_path / "label.json").write_text(label.to_json())
    assert main(["submit", str(tmp_path / "label.json"), "--registry", str(tmp_path / "registry.db")]) != 0
    assert "f3.label" in capsys.readouterr().err
    assert sqlite_registry.queue() == []
