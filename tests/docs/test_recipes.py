"""The recipes' own expressions, against plain loops, on random rows with ties and nulls around a change of clocks.

test_pages.py checks the results that the page shows.
"""

import doctest
import math
import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from statistics import mean, median
from types import SimpleNamespace as Row
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import f3nb as f3
from tests.docs.pages import page

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
AISLES = {"milk": "food", "tea": "food", "soap": "home"}
PLACES = [(48.86, 2.35), (51.51, -0.13), (-33.87, 151.21), (None, None), (40.71, None)]


def draw_rows():
    """Rows with the columns of every source. They come in bursts, on grids that hit the windows' edges."""
    draw, rows = random.Random(0), []
    # New York changes its clocks on 8 March, so its March begins at 05:00 UTC and its April at 04:00.
    starts = [datetime(2026, month, 1, hour, tzinfo=UTC) for month in (3, 4) for hour in (3, 4, 5)]
    starts += [starts[0] + draw.randrange(-20, 50) * DAY for _ in range(30)]
    for basket in range(250):
        who = draw.randrange(3)
        ts = draw.choice(starts) + draw.choice([0, 0, 0.5, 1, 2, 10, 30, 40, 61]) * MINUTE
        for _ in range(draw.randint(1, 3)):
            lat, lon = draw.choice(PLACES)
            row = Row(ts=ts, user=str(who), card=who, basket=basket, amount=draw.randint(1, 4), lat=lat, lon=lon)
            row.item, row.shop, row.page = draw.choice([*AISLES, "kite"]), draw.choice("abc"), draw.choice("xyz")
            row.id, row.fraud = draw.choice([None, f"{basket}a", f"{basket}b"]), draw.choice([0, 0, 1, None])
            row.decided = draw.choice([None, ts, ts + DAY, ts + 9 * DAY])
            rows.append(row)
    return sorted(rows, key=lambda row: row.ts)


ROWS = draw_rows()
REQUESTS = [Row(**vars(row) | {"ts": row.ts + wait}) for row in ROWS[::4] for wait in (0 * MINUTE, 30 * MINUTE)]


def frame(rows):
    return pd.DataFrame(map(vars, rows))


DATA = dict.fromkeys(["sales", "payments", "charges", "orders", "views"], frame(ROWS))
DATA["items"] = {"item": list(AISLES), "aisle": list(AISLES.values())}


def past(request, size=1000 * DAY):
    return [row for row in ROWS if row.user == request.user and request.ts - size <= row.ts < request.ts]


def spend(rows):
    return sum(row.amount for row in rows)


def unless_empty(aggregate, values):
    return aggregate(values) if values else None


def ratio(above, below):
    return above / below if above is not None and below else None


def aisles(request):
    month = past(request, 30 * DAY)
    newest_first = [AISLES[row.item] for row in reversed(month) if row.item in AISLES]
    return {
        "food_spend": spend(row for row in month if AISLES.get(row.item) == "food"),
        "top_aisle": max(newest_first, key=newest_first.count, default=None),
    }


def baskets(request):
    month = past(request, 30 * DAY)
    totals = [spend(row for row in month if row.basket == basket) for basket in {row.basket for row in month}]
    return {"baskets": len(totals), "mean_total": unless_empty(mean, totals), "largest": unless_empty(max, totals)}


def gaps(request):
    visits = list({row.basket: row.ts for row in past(request)}.values())
    days = [(ts - max(each for each in visits if each < ts)) / DAY for ts in visits[-10:] if ts > visits[0]]
    usual = unless_empty(mean, days)
    return {"usual_days": usual, "overdue": usual and (request.ts - visits[-1]) / DAY / usual}


def to_date(request):
    def this_month(zone):
        month = request.ts.astimezone(zone).month
        return spend(row for row in past(request) if row.ts.astimezone(zone).month == month)

    return {"new_york": this_month(ZoneInfo("America/New_York")), "utc": this_month(UTC)}


def outcomes(request):
    if request.ts + 7 * DAY > ROWS[-1].ts:
        return {"returns": None, "spend": None}
    week = [row for row in ROWS if row.user == request.user and request.ts < row.ts <= request.ts + 7 * DAY]
    return {"returns": bool(week), "spend": spend(week)}


def velocity(request):
    own = past(request)
    bursts = [sum(row.ts - 10 * MINUTE <= each.ts <= row.ts for each in own) for row in past(request, DAY)]
    return {
        "count_10m": len(past(request, 10 * MINUTE)),
        "shops_1h": len({row.shop for row in past(request, HOUR)}),
        "times_usual": ratio(request.amount, unless_empty(median, [row.amount for row in past(request, 30 * DAY)])),
        "peak_10m": unless_empty(max, bursts),
    }


def speed(request):
    """From the chord between the two points, which is not how f3nb measures."""

    def point(row):
        lat, lon = math.radians(row.lat), math.radians(row.lon)
        return math.cos(lat) * math.cos(lon), math.cos(lat) * math.sin(lon), math.sin(lat)

    placed = [row for row in past(request) if row.lon is not None]
    if request.lon is None or not placed:
        return None
    km = 2 * 6371.0088 * math.asin(math.dist(point(placed[-1]), point(request)) / 2)
    return km / ((request.ts - placed[-1].ts) / HOUR)


def travel(request):
    return {"kmh": speed(request), "jumps_7d": sum((speed(row) or 0) > 1000 for row in past(request, 7 * DAY))}


def duplicates(request):
    day, kept, doubles = past(request, DAY + MINUTE), [], 0
    for at, row in enumerate(day):
        if row.ts >= request.ts - DAY and (row.id is None or row.id not in [each.id for each in kept]):
            kept.append(row)
            doubles += any(each.amount == row.amount and row.ts - each.ts <= MINUTE for each in day[:at])
    return {"spend": spend(kept), "double_charges": doubles}


def encoding(request):
    recent = [row for row in ROWS if request.ts - 90 * DAY <= row.ts < request.ts]
    known = [row for row in recent if row.decided and row.decided <= request.ts and row.fraud is not None]
    own = [row.fraud for row in known if row.shop == request.shop]
    rate = (sum(own) + 2 * mean(row.fraud for row in known)) / (len(own) + 2) if known else None
    return {"known": len(own), "fraud_rate": rate}


def sessions(request):
    rows = [*past(request), request]
    starts = [0] + [at for at, (one, two) in enumerate(pairwise(rows), 1) if two.ts - one.ts > 30 * MINUTE]
    current = rows[starts[-1] : -1]
    return {
        "pages": len(current),
        "landing": current[0].page if current else "none",
        "sessions_7d": sum(request.ts - 7 * DAY <= rows[at].ts < request.ts for at in starts),
    }


@pytest.fixture(scope="module")
def recipes():
    """The names that the page defines. Each function above is named after the recipe that it repeats."""
    names = {}
    for example in doctest.DocTestParser().get_examples(page("how-to/recipes.md")):
        exec(example.source, names)
    return names


def assert_same(computed, by_loops):
    expected = [by_loops(request) for request in REQUESTS]
    assert list(computed) == list(expected[0])
    for name, column in computed.items():
        wanted = [row[name] for row in expected]
        assert len(set(wanted)) > 1, f"The rows are too dull to test {name}."
        assert [None if pd.isna(value) else value for value in column.tolist()] == pytest.approx(wanted), name


@pytest.mark.parametrize("by_loops", [aisles, baskets, gaps, to_date, velocity, travel, duplicates, encoding, sessions])
def test_features(recipes, by_loops):
    plan = f3.link([f3.compile(name, expr) for name, expr in recipes[by_loops.__name__].items()])
    assert_same(f3.Runtime(plan, DATA).backfill(frame(REQUESTS)), by_loops)


def test_labels(recipes):
    assert_same(f3.label(frame(REQUESTS), recipes["outcomes"], data=DATA), outcomes)
