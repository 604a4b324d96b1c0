"""A feature reads from a stored sample or holdout just what it reads from the rows themselves."""

import uuid
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import f3nb as f3
from f3nb.data import open_dataset
from f3nb.release.store import stored_rows
from f3nb.release.store.blobs import get_blob
from f3nb.release.store.samples import Sample
from tests.release.helpers import as_stored, mean_model, ship

_NUMBERS = np.arange(60)
_TIMES = pd.Timestamp("2026-01-01") + pd.to_timedelta(_NUMBERS, unit="h")
_FRAME = pd.DataFrame(
    {
        "ts": _TIMES,
        "user": [uuid.UUID(int=int(number) % 3) for number in _NUMBERS],
        "wait": pd.to_timedelta(np.resize([1500, 2000, None], 60), unit="ms"),
        "whole_wait": pd.to_timedelta(_NUMBERS, unit="s"),
        "order": [{"total": number / 2, "shop": {"name": f"shop {number % 2}"}} for number in _NUMBERS.tolist()],
        "day": _TIMES.to_period("D"),
        "band": pd.cut(_NUMBERS, [0, 10, 100]),
        "until": np.resize(np.array(["9999-12-31", "0001-01-01", "2026-01-02", "NaT"], "datetime64[us]"), 60),
        "narrow": np.resize(np.float32([0.1, 0.7]), 60),
        "price": np.resize([Decimal("0.35"), Decimal("1.10")], 60),
        "clicked": (_NUMBERS % 3 == 0).astype(int),
    }
)


def features_of(rows):
    log = f3.events("log", rows, time="ts")
    user = log.by("user")
    columns = [
        "user",
        "wait",
        "whole_wait",
        "order.total",
        "order.shop.name",
        "day",
        "band",
        "until",
        "narrow",
        "price",
    ]
    exprs = {name.replace(".", "_"): user.window().last(log[name]) for name in columns}
    exprs |= {
        "open": user.window().last(log.until) > f3.now,
        "latest": user.window().max(log.until),
        "above": user.where(log.narrow > 0.1).window().count(),
        "asked_user": f3.request("user", str),
        "asked_wait": f3.request("wait", float),
        "asked_total": f3.request("order.total", float),
        "asked_band": f3.request("band", str),
        "asked_day": f3.request("day", "datetime"),
        "asked_until": f3.request("until", "datetime"),
        "asked_open": f3.request("until", "datetime") > f3.now,
        "asked_above": f3.request("narrow", float) > 0.1,
    }
    return [f3.compile(name, expr) for name, expr in exprs.items()]


@pytest.fixture(params=["pandas", "arrow"])
def rows(request):
    if request.param == "pandas":
        return _FRAME
    users = pa.array([user.bytes for user in _FRAME["user"]], pa.uuid())
    return pa.Table.from_pandas(_FRAME.drop(columns="user")).append_column("user", users)


def test_a_sample_keeps_every_kind_of_column(sqlite_registry, rows):
    configs = features_of(rows)
    id = sqlite_registry.set_sample(rows, {"log": rows})
    stored = Sample.from_blobs(id, partial(get_blob, sqlite_registry._database))
    expected = f3.Runtime(f3.link(configs), {"log": rows}).backfill(rows)
    assert (expected.nunique() > 1).all()
    pd.testing.assert_frame_equal(f3.Runtime(f3.link(configs), stored.data).backfill(stored.requests), expected)
    releases = sqlite_registry.submit_many(configs)
    sqlite_registry.work()
    outcomes = [sqlite_registry.release(release.id) for release in releases]
    assert {release.feature: release.reason for release in outcomes if release.state != "live"} == {}


def test_a_holdout_keeps_them_too(sqlite_registry):
    log = f3.events("log", _FRAME, time="ts")
    rate = log.by("user").where((log["order.total"] >= 0) & (log.whole_wait < 60)).window().mean(log.clicked)
    sqlite_registry.set_sample(_FRAME, {"log": _FRAME})
    ship(sqlite_registry, f3.compile("rate", rate.fill_null(0.5)))
    sqlite_registry.add_model("m", mean_model(), features=["rate"], holdout=_FRAME.iloc[3:], label="clicked")
    figures = ship(sqlite_registry, f3.compile("rate", 1 - rate.fill_null(0.5))).checks[-1].figures
    assert (figures["old_auc"], figures["new_auc"]) == (1, 0)


def test_what_the_rows_refuse_stays_refused():
    stored = as_stored(open_dataset(_FRAME.head(3)))
    with pytest.raises(f3.F3Error, match="9999-12-31"):
        stored.times("until")
    with pytest.raises(f3.F3Error, match="holds fields"):
        stored.column("order", "float")
    with pytest.raises(f3.F3Error, match=r"Did you mean 'order\.total'"):
        stored.column("order.totl", "float")


def test_rare_fields_past_the_limit_fail_only_their_readers(monkeypatch):
    monkeypatch.setattr(stored_rows, "_MAX_RARE_CELLS", 400)
    rows = pd.DataFrame({"counts": [{f"item{number}": 1, "all": number} for number in range(200)]})
    stored = as_stored(open_dataset(rows))
    assert stored.array("counts.item1").to_pylist()[:3] == [None, 1, None]
    assert stored.array("counts.all").to_pylist() == list(range(200))
    with pytest.raises(f3.F3Error, match=r"'counts\.item2' is past that"):
        stored.array("counts.item2")


def test_cells_that_only_look_like_times_stay_text(tmp_path):
    (path := tmp_path / "rows.csv").write_text("id,code\n1,2026-01-01\n2,03/04/2026\n")
    stored = as_stored(open_dataset(path))
    assert stored.array("code", "str").to_pylist() == ["2026-01-01", "03/04/2026"]
    with pytest.raises(f3.F3Error, match="03/04/2026"):
        stored.array("code", "datetime")
