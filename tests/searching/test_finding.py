import numpy as np
import pandas as pd
import pytest

import f3nb as f3
from f3nb.data import open_dataset
from f3nb.searching.schema import Schema
from f3nb.searching.task import Task
from tests.searching.shop import START, clicks, drawn, same_ids, search, values, visits


def test_the_result_describes_each_feature():
    log = clicks()
    source = f3.events("log", log, time="ts")
    found = search(log, "clicked", [source])
    best = found.report.iloc[0]
    assert list(found.report.feature) == list(found.features)
    assert best.feature.startswith("user_clicked_")
    assert "user_id" in best.sentence
    assert 0.1 < best.gain < 0.3
    assert (found.metric, found.baseline_score, found.ended, found.rounds) == ("auc", 0.5, "max_rounds", 2)
    assert 0.72 < found.score < 0.85
    assert same_ids(found, log=source)
    assert best.feature in repr(found)


def test_a_key_is_reached_through_a_table():
    rng, log = np.random.default_rng(3), visits(6000, users=20)
    items = pd.DataFrame({"id": range(400), "aisle": rng.choice(list("abcdef"), 400)})
    tastes = rng.choice([0.1, 0.9], (20, 6))
    log["liked"] = drawn(tastes[log.user_id, items.aisle.map("abcdef".index)[log.item_id]])
    sources = {"log": f3.events("log", log, time="ts"), "items": f3.table("items", items, key="id")}
    found = search(log, "liked", sources, max_rounds=3)
    assert found.report.feature[0].startswith("user_aisle_liked")
    assert "f3.derive(" in found.report.python[0]
    assert found.score > 0.85
    assert same_ids(found, **sources)


def test_a_filter_and_a_window_are_found():
    log, requests = visits(12_000), visits(3000, seed=5)[["ts", "user_id"]]
    source = f3.events("log", log, time="ts")
    truth = source.by("user_id").where(source.device == "tv").window("1d").count()
    requests["bought"] = drawn(np.where(values(truth, requests, {"log": log}) >= 2, 0.8, 0.15))
    found = search(requests, "bought", [source], max_rounds=6)
    best = values(found.features[found.report.feature[0]], requests, {"log": log})
    assert list(best.fillna(0)) == list(values(truth, requests, {"log": log})), found


def test_a_request_is_compared_with_what_is_usual_for_its_key():
    rng, log = np.random.default_rng(4), visits(4000)
    unusual = rng.lognormal(0, 0.3, len(log))
    log["price"] = rng.lognormal(0, 2, 60)[log.user_id] * unusual
    homes = pd.DataFrame({"user_id": range(60), "usual_device": rng.choice(["web", "app", "tv"], 60)})
    is_away = log.device != homes.usual_device.to_numpy()[log.user_id]
    requests = log.assign(fraud=drawn(0.02 + 0.5 * (unusual > 1.3) + 0.3 * is_away))
    found = search(requests, "fraud", [f3.events("log", log, time="ts"), f3.table("homes", homes, key="user_id")])
    assert "device_is_usual_device" in found.features
    assert any(name.startswith("price_over_user_price_") for name in found.features)


def test_several_classes():
    log = visits()
    rng, usual = np.random.default_rng(6), np.random.default_rng(7).choice(["red", "green", "blue"], 60)
    log["colour"] = np.where(rng.random(len(log)) < 0.6, usual[log.user_id], rng.choice(usual, len(log)))
    found = search(log, "colour")
    assert (found.metric, found.score > 0.75) == ("auc", True)
    assert all(name.startswith("user_colour_") for name in list(found.features)[:2])


@pytest.mark.parametrize(("label", "levels"), [("y", 50), ("rating", 3)])
def test_amounts(label, levels):
    log, rng = visits(), np.random.default_rng(8)
    log[label] = (levels * (rng.random(60)[log.user_id] + rng.random(len(log)))).astype(int)
    found = search(log, label)
    assert (found.metric, 0.3 < found.score < 0.6, abs(found.baseline_score) < 0.02) == ("r2", True, True)
    assert found.report.feature[0].startswith(f"user_{label}_")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("label", ["clicked", "price", "device"])
def test_nothing_helps_a_shuffled_label(label, seed):
    log = clicks(seed=seed)
    requests = log[["ts", "user_id", "item_id"]].assign(**{label: np.random.default_rng(seed).permutation(log[label])})
    found = search(requests, label, [f3.events("log", log, time="ts")])
    assert (found.features, len(found.report), found.score) == ({}, 0, found.baseline_score)
    assert repr(found).startswith(f"Nothing helps to predict {label!r}")


@pytest.mark.parametrize("seed", range(3))
def test_luck_that_a_whole_day_shares_is_no_signal(seed):
    days = pd.date_range(START + pd.Timedelta(days=10), periods=25, freq="2D")
    requests = pd.MultiIndex.from_product([days, range(400)], names=["ts", "shop_id"]).to_frame(index=False)
    requests["sold"] = drawn(np.random.default_rng(seed).uniform(0.1, 0.7, 25).repeat(400))
    assert search(requests, "sold", [f3.events("log", visits(), time="ts")], max_rounds=3).features == {}


@pytest.mark.parametrize("name", ["item_id", "ItemID", "sku", "x7"])
@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_an_id_is_no_number_even_if_its_size_would_help(name, dtype):
    log, rng = visits().drop(columns="item_id"), np.random.default_rng(9)
    level = rng.random(60)[log.user_id]
    log[name] = pd.Series(1000 * (level + rng.random(len(log)) / 10)).astype(int).astype(dtype)
    log.loc[0, name] = 0 if dtype == "int64" else np.nan
    found = search(log[["ts", "user_id"]].assign(y=drawn(level)), "y", [f3.events("log", log, time="ts")])
    assert found.tried > 20
    as_number = rf"(?:sum|mean|max|min|std|last)\(log\.{name}[,)]|log\.{name} [<>]"
    assert not found.report.python.str.contains(as_number).any()


def test_the_newest_requests_take_no_part_in_the_choice():
    log = clicks()
    source = [f3.events("log", log, time="ts")]
    flipped = log.assign(clicked=log.clicked.where(log.index < 2400, 1 - log.clicked))
    first, second = search(log, "clicked", source), search(flipped, "clicked", source)
    assert first.report.equals(second.report)
    assert second.score == pytest.approx(1 - first.score)


def test_the_same_seed_and_work_give_the_same_result_in_any_order_of_rows():
    log = clicks().drop_duplicates("ts")
    first = search(log, "clicked", seed=3, max_rounds=3)
    again = search(log[::-1], "clicked", [f3.events("log", log, time="ts")], seed=3, max_rounds=3)
    assert (first.report.equals(again.report), first.score, first.tried) == (True, again.score, again.tried)


def test_what_the_baseline_says_is_not_proposed_again():
    log = clicks()
    source = f3.events("log", log, time="ts")
    rate = source.by("user_id").window().mean(source.clicked)
    found = search(log, "clicked", [source], baseline=[rate * 2, "price", "device"])
    assert found.baseline_score > 0.72
    assert found.report.gain.sum() < 0.01


def test_near_duplicates_give_one_feature():
    log = visits()
    requests = log.assign(cents=log.price * 100 + 0.5, with_tax=log.price * 1.2, y=drawn(log.price / (1 + log.price)))
    assert len(search(requests, "y", []).features) == 1


def test_names_and_values_stay_text():
    log = clicks().rename(columns={"user_id": "Käufer ID", "price": "by", "device": 'a "b"\n'})
    log['a "b"\n'] = log['a "b"\n'].replace({"tv": "'); import os #", "web": "日本"})
    log["clicked"] |= drawn(0.5 * (log['a "b"\n'] == "日本"), seed=3)
    source = f3.events("class", log, time="ts")
    found = search(log, "clicked", [source], max_rounds=3)
    assert len(found.features) >= 2
    assert all(name.isidentifier() and name.isascii() for name in found.features)
    assert same_ids(found, class_=source)


def test_columns_of_every_kind_are_used_or_passed_over():
    log, rng = clicks(rows=1000), np.random.default_rng(10)
    log = log.assign(
        empty=None,
        constant=1,
        wild=np.where(rng.random(1000) < 0.1, np.inf, rng.normal(0, 1e300, 1000)),
        huge=rng.integers(2**62, 2**63 - 1, 1000),
        tags=[["a", "b"]] * 1000,
        nested=[{"depth": at % 7} for at in range(1000)],
        flag=pd.array(rng.choice([True, False, None], 1000), "boolean"),
        signed_up=log.ts - pd.to_timedelta(rng.integers(0, 99, 1000), unit="D"),
        kind=pd.Categorical(rng.choice(["x", "y", None], 1000)),
    )
    sources = {
        "log": f3.events("log", log, time="ts"),
        "late": f3.events("late", log.assign(ts=log.ts + pd.Timedelta(days=999)), time="ts"),
        "none": f3.events("none", log[:0], time="ts"),
        "users": f3.table("users", log.drop(columns="clicked"), key="user_id", time="ts"),
    }
    found = search(log, "clicked", sources, max_rounds=5)
    assert found.score > 0.7
    assert same_ids(found, **sources)


def test_columns_that_the_user_derived_are_candidates():
    log, rng = visits(), np.random.default_rng(11)
    level = rng.random(60)[log.user_id]
    log["tax"] = log.price * (level + rng.normal(0, 0.05, len(log)))
    plain = f3.events("log", log, time="ts")
    source = f3.derive(plain, tax_rate=plain.tax / plain.price)
    found = search(log[["ts", "user_id"]].assign(y=drawn(level)), "y", source)
    assert "tax_rate" in found.report.feature[0]
    assert same_ids(found, log=source)


def test_data_stands_in_for_what_a_source_was_declared_with(tmp_path):
    log = clicks()
    log.to_csv(tmp_path / "log.csv", sep=";", index=False)
    declared = f3.events("log", log[:5], time="ts")
    found = search(tmp_path / "log.csv", "CLICKED", [declared], data={"log": tmp_path / "log.csv"})
    assert found.report.equals(search(log, "clicked").report)


@pytest.mark.parametrize("names", [[f"answer_{at}" for at in range(12)], list("abcdefghijkl")])
def test_columns_that_share_a_vocabulary_are_not_keys_for_each_other(names):
    rng, log = np.random.default_rng(0), clicks(rows=300)
    log = log.assign(**{name: rng.choice(["low", "medium", "high"], len(log)) for name in names})
    rows = open_dataset(log)
    schema = Schema(Task(rows, "ts", "clicked", rng), [f3.events("log", log, time="ts")], {"log": rows})
    keys = [(key.of_event.name, key.of_request.name) for key in schema.logs[0].keys]
    assert len(keys) > 12
    assert [pair for pair in keys if pair[0] != pair[1]] == []
