"""Will this flight leave late? The task on New York's flights of 2013, and the features that search must match."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

import f3nb as f3
from benchmarks.search.task import Task, periods
from f3nb.demo import flights

FIRST, LATER = pd.Timestamp("2013-01-15", tz="UTC"), pd.Timestamp("2013-09-01", tz="UTC")
ZONE = "America/New_York"


def late_flight(tiny: bool = False) -> Task:
    """On the hour, for the flights that are due in one to two hours. The hours are a sample of the year's."""
    data = flights.load()
    asked = data.requests[data.requests["ts"] >= FIRST]
    hour = asked["ts"].dt.floor("h")
    asked = asked.assign(minutes_to_go=(asked["ts"] + flights.LEAD - hour).dt.total_seconds() / 60, ts=hour)
    chosen = hour.drop_duplicates().sample(20 if tiny else 600, random_state=np.random.default_rng(0))
    asked = asked[hour.isin(chosen)]
    tables = {
        "departures": data.departures.iloc[:: 20 if tiny else 1],
        # A reading is stamped with the start of its hour, and is only sure to be known at the end.
        "weather": data.weather.assign(ts=data.weather["ts"] + pd.Timedelta(hours=1)),
        "planes": data.planes,
    }
    sources = [
        f3.events("departures", tables["departures"], time="ts"),
        f3.table("weather", tables["weather"], key="origin", time="ts"),
        f3.table("planes", tables["planes"], key="tailnum"),
    ]
    # The longest delay is under a day.
    learning, later = periods(asked.drop(columns="late"), asked["late"], LATER, "1D")
    return Task("binary", learning, later, tables, sources, hand_written(*sources))


def hand_written(departures: Any, weather: Any, planes: Any) -> dict[str, f3.Expr]:
    """Written before search was run on the task."""
    left_minute = f3.now.hour(ZONE) * 60 + (f3.now - f3.now.floor("hour")) / 60
    e = f3.derive(departures, due_hour=(left_minute - f3.request("delay", float)) // 60 % 24)
    late, delay = e.delay > flights.LATE_MINUTES, e.delay.clip(None, 120)
    airport, carrier, plane, hub = e.by("origin"), e.by("carrier"), e.by("tailnum"), e.by("carrier", "origin")
    to_go, hour = f3.request("minutes_to_go", float), f3.now.hour(ZONE)
    since_plane_left = plane.window("1d").time_since_last() / 60 + to_go
    slot = e.by("carrier", "origin", "dest", due_hour=hour + 1)
    return {
        "due_hour": hour + to_go / 60,
        "weekday": f3.now.weekday(ZONE),
        "carrier": f3.request("carrier", str),
        "origin": f3.request("origin", str),
        "airport_late_1h": airport.window("1h").mean(late),
        "airport_delay_3h": airport.window("3h").mean(delay),
        "airport_late_1d": airport.window("1d").mean(late),
        # Flights that are stuck have not left, so they show only as a shortfall.
        "airport_flow_2h": airport.window("2h").count() / (airport.window("2h", offset="7d").count() + 1),
        "city_delay_1h": e.by().window("1h").mean(delay),
        "carrier_delay_3h": carrier.window("3h").mean(delay),
        "carrier_late_1d": carrier.window("1d").mean(late),
        "hub_delay_decayed": hub.window("1d").decayed_mean(delay, "1h"),
        "hub_late_7d": hub.window("7d").mean(late),
        "dest_delay_decayed": e.by("dest").window("1d").decayed_mean(delay, "2h"),
        "route_late_28d": e.by("carrier", "origin", "dest").window("28d").mean(late),
        "slot_late_56d": (slot.window("56d").sum(late) + 1) / (slot.window("56d").count() + 5),
        "slot_delay_decayed": slot.window().decayed_mean(delay, "7d"),
        "carrier_hour_late_28d": e.by("carrier", due_hour=hour + 1).window("28d").mean(late),
        "plane_last_delay": plane.window("16h").last(e.delay),
        "plane_turnaround": since_plane_left,
        "plane_legs_16h": plane.window("16h").count(),
        "plane_late_28d": plane.window("28d").mean(late),
        "plane_seats": planes.lookup("seats"),
        "plane_year": planes.lookup("year"),
        "visibility": weather.lookup("visib", max_age="3h"),
        "wind": weather.lookup("wind_speed", max_age="3h"),
        "rain_3h": sum(weather.lookup("precip", offset=f"{back}h", max_age="1h").fill_null(0) for back in range(3)),
    }
