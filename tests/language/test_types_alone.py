"""Sources that are declared without rows."""

import copy
import datetime
import pickle

import pandas as pd
import pytest

import f3nb as f3
from f3nb.data import open_dataset
from f3nb.errors import DataError, DefinitionError, UnknownColumnError
from tests.runtime.features import random_configs
from tests.runtime.worlds import make_world

ROWS = pd.DataFrame({"user": [1, 1, 1], "ts": pd.date_range("2026-01-01", periods=3, freq="h"), "price": [1.0, 2, 4]})
log = f3.events("log", None, time="ts", types={"user": int, "price": float})


def spend(source):
    return source.by("user").window("1d").sum(source.price)


def test_random_features_have_the_ids_that_data_gives():
    world, bare = make_world(0), make_world(0)

    def types(name):
        rows = open_dataset(world.data[name])
        return {column: rows.type_of(column) for column in rows.names if column != "ts" or name == "ads"}

    bare.ads = f3.table("ads", None, key="ad", types=types("ads"))
    for prefix, known_at in {"": None, "late_": "seen"}.items():
        times = {"time": "ts", "known_at": known_at}
        setattr(bare, f"{prefix}log", f3.events("log", None, **times, types=types("log")))
        setattr(bare, f"{prefix}history", f3.table("history", None, key=["n", "flag"], **times, types=types("history")))
    assert random_configs(bare, seed=1) == random_configs(world, seed=1)


def test_nested_and_loosely_spelt_names():
    rows = [{"User": 1, "order": {"total": 1.5, "at": datetime.datetime(2026, 1, 1)}}]
    full = f3.events("orders", rows, time="order.at")
    bare = f3.events("orders", None, time="order.at", types={"User": int, "order.total": float})
    one, other = (f3.compile("f", it.by("user").window().max(it["order.total"])) for it in (full, bare))
    assert one == other


@pytest.mark.parametrize(
    ("mistake", "name"),
    [
        (lambda: log.clicked, "clicked"),
        (lambda: log["price.net"], "price.net"),
        (lambda: log.by("ad"), "ad"),
        (lambda: f3.derive(log, twice=log.price * 2).clicked, "clicked"),
        (lambda: f3.derive(log, x=f3.request("clicked", bool)), "clicked"),
        (lambda: f3.table("ads", None, key="ad", types={"price": float}), "ad"),
        (lambda: f3.table("ads", None, key="ad", types={"ad": int}).lookup("price"), "price"),
    ],
)
def test_a_missing_column_is_to_be_added_to_types(mistake, name):
    with pytest.raises(UnknownColumnError, match=f"add it to types, as in types={{'{name}': "):
        mistake()


def test_bad_declarations():
    with pytest.raises(DataError, match=r"from None.*without rows, give its columns"):
        f3.events("log", None, time="ts")
    with pytest.raises(DefinitionError, match="is named by text"):
        f3.events("log", None, time="ts", types={1: int})
    with pytest.raises(DefinitionError, match="is not a column type"):
        f3.events("log", None, time="ts", types={"user": "long"})


def test_it_never_passes_for_an_empty_log():
    for source in (log, pickle.loads(pickle.dumps(log)), copy.deepcopy(log)):
        assert repr(source) == "<events 'log': no rows, only the types of user, price, ts>"
        with pytest.raises(DataError, match="'log' is declared by types alone"):
            f3.fit(spend(source), "zscore", ROWS)
        with pytest.raises(DataError, match="'log' is declared by types alone"):
            f3.label(ROWS, {"y": spend(source)})
        with pytest.raises(DataError):
            open_dataset(source)
    assert f3.label(ROWS, {"y": spend(log)}, data={"log": ROWS})["y"].tolist() == [0, 1, 3]


def test_it_does_not_displace_rows():
    full = f3.events("log", ROWS, time="ts")
    later = f3.events("log", None, time="ts", types={"user": int, "price": float})
    assert f3.label(ROWS, {"y": spend(full) + spend(later)})["y"].tolist() == [0, 2, 6]
