"""What users of pandas and Polars type gives the same features."""

import datetime

import numpy as np
import pandas as pd
import pytest

import f3nb as f3
from tests.ir.examples import ROWS, log

SPELLINGS = {
    "7d": ["7D", "1W", "7 days", "1 week", "P7D", "P1W", "168H", np.timedelta64(7, "D"), pd.offsets.Day(7)],
    "150m": ["150min", "150Min", "150T", "2h30min", "2.5 hours", "2 hr, 30 minutes", "PT2H30M", "02:30:00"],
    "1d2h": [str(pd.Timedelta("26h")), str(datetime.timedelta(hours=26)), pd.Timedelta("26h").isoformat()],
    "1h": ["h", "H", "3600S", "3600 sec", pd.offsets.Hour()],
    "500ms": ["500L", ".5s", "500 millis", "500000U", "500000\N{MICRO SIGN}s", "500000000N", "00:00:00.5"],
}
NAMES = [["user", "ad"], ("ad", "user"), {"user", "ad"}, ROWS.columns[:2], np.array(["user", "ad"])]


def id_of(expr):
    return f3.compile("f", expr).id


@pytest.mark.parametrize(("ours", "theirs"), [(ours, each) for ours in SPELLINGS for each in SPELLINGS[ours]])
def test_durations(ours, theirs):
    ids = [id_of(log.by().window(each, offset=each).decayed_sum(1, each)) for each in (ours, theirs)]
    assert ids[0] == ids[1]


@pytest.mark.parametrize("names", NAMES, ids=lambda names: type(names).__name__)
def test_lists_of_names(names):
    assert id_of(log.by(names).window().count()) == id_of(log.by("user", "ad").window().count())
    assert id_of(log.by("word", names).window().count()) == id_of(log.by("user", "ad", "word").window().count())
    tables = [f3.table("t", ROWS, key=key) for key in (names, ["user", "ad"])]
    assert id_of(tables[0].lookup("price")) == id_of(tables[1].lookup("price"))
