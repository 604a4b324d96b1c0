import numpy as np
import pandas as pd
import pytest

import f3nb as f3
from tests.searching.shop import clicks, search

LOG = clicks()
SOURCE = f3.events("log", LOG, time="ts")
NOISE = np.random.default_rng(0).random(len(LOG))


@pytest.mark.parametrize(
    "dwell",
    [
        LOG.clicked * (5 + NOISE),
        pd.Series(NOISE).where(LOG.clicked == 1),
        pd.Series(np.where(LOG.clicked == 1, "thanks", np.where(NOISE < 0.5, "a", "z"))),
    ],
    ids=["number", "nulls", "text"],
)
def test_a_field_that_tells_the_label_is_set_aside(dwell):
    found = search(LOG.assign(dwell=dwell), "clicked", [SOURCE])
    assert len(found.leaks) == 1
    assert "Nothing that reads 'dwell' of the requests is proposed" in found.leaks.reason[0]
    assert not found.report.python.str.contains("dwell").any()
    assert 0.72 < found.score < 0.85
    assert "Set aside dwell" in repr(found)


def test_events_that_are_stamped_too_early_are_set_aside():
    early = f3.events("early", LOG.assign(ts=LOG.ts - pd.Timedelta(seconds=1)), time="ts")
    found = search(LOG, "clicked", [early], max_rounds=4)
    assert "known_at" in found.leaks.reason[0]
    assert found.score < 0.85


def test_a_table_that_holds_the_outcome_is_set_aside():
    requests = LOG.assign(order_id=range(len(LOG)))
    orders = f3.table("orders", requests[["order_id"]].assign(paid=LOG.clicked * 9.5), key="order_id")
    found = search(requests, "clicked", [SOURCE, orders])
    assert list(found.leaks.python) == ['orders.lookup("paid")']
    assert found.score < 0.85


def test_a_column_that_is_filled_in_later_is_set_aside():
    log = LOG.assign(clicked_at=(LOG.ts + pd.Timedelta(hours=5)).where(LOG.clicked == 1))
    found = search(LOG, "clicked", [f3.events("log", log, time="ts")])
    assert found.leaks.reason.str.contains("clicked_at").all()
    assert len(found.leaks)
    assert not found.report.python.str.contains("clicked").any()


def test_an_amount_that_repeats_the_label_is_set_aside():
    found = search(LOG.assign(tax=LOG.price * 0.2), "price", [SOURCE])
    assert (list(found.leaks.feature), found.features) == (["tax"], {})


def test_a_strong_feature_is_no_leak():
    requests = LOG.assign(y=(np.log(LOG.price) + 2 * (NOISE - 0.5) > 0).astype(int))
    found = search(requests, "y", [])
    assert (len(found.leaks), found.score > 0.9) == (0, True)


@pytest.mark.parametrize(
    ("label", "field"),
    [
        (LOG.clicked, LOG.clicked * (NOISE < 0.7) * LOG.price),
        (LOG.clicked, (LOG.item_id % 40).astype(str).where(LOG.clicked == 1)),
        (NOISE < 0.005, (NOISE < 0.005) * 1.5),
    ],
    ids=["most of one class", "an ID", "a dozen rows"],
)
def test_a_field_that_only_the_outcome_sets_is_set_aside(label, field):
    found = search(LOG[["ts", "user_id"]].assign(y=label, refund=field), "y", [SOURCE])
    assert "Nothing that reads 'refund'" in found.leaks.reason[0]


@pytest.mark.parametrize(
    "label", [(LOG.user_id % 2 == 0) ^ (NOISE < 0.003), LOG.user_id * 37 % 60 + NOISE], ids=["class", "amount"]
)
def test_a_habit_is_no_leak(label):
    found = search(LOG.assign(clicked=label), "clicked")
    assert (len(found.leaks), found.score > 0.97) == (0, True)


def test_an_outcome_that_the_requests_of_a_session_share_is_no_habit():
    log = LOG[["ts"]].assign(session_id=LOG.index // 10, y=(NOISE[LOG.index // 10] < 0.4).astype(int))
    found = search(log, "y", [f3.events("early", log.assign(ts=log.ts - pd.Timedelta(seconds=1)), time="ts")])
    assert "Nothing that reads 'y' of source 'early'" in found.leaks.reason[0]
