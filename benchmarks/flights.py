"""Backfills the demo's features for every flight that left New York in 2013, against Polars."""

from __future__ import annotations

import gc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import polars as pl

import f3nb as f3
from benchmarks.harness import is_tiny
from benchmarks.mixed.contest import race, race_kinds
from benchmarks.mixed.polars_streams import Stream, codes
from benchmarks.mixed.workload import DAY, HOUR
from f3nb.demo import flights

KINDS = {
    "windows by airport and carrier": ["airport_delay_3h", "airport_late_share_3h", "carrier_delay_z"],
    "windows by plane": ["plane_delay_7d", "plane_last_delay"],
    "as-of lookup": ["visibility"],
    "plain lookup": ["plane_seats"],
    "local hour": ["local_hour"],
}
_WINDOWED: dict[str, dict[str, Callable[[Stream], pl.Series]]] = {
    "tailnum": {
        "plane_delay_7d": lambda plane: plane.mean(7 * DAY, "delay"),
        "plane_last_delay": lambda plane: plane.last(DAY, "delay").fill_null(0),
    },
    "origin": {
        "airport_delay_3h": lambda airport: airport.mean(3 * HOUR, "delay"),
        "airport_late_share_3h": lambda airport: (
            airport.count_above(3 * HOUR, "delay", flights.LATE_MINUTES) / (airport.count(3 * HOUR) + 1)
        ),
    },
    "carrier": {"carrier_delay_z": lambda carrier: ((carrier.mean(DAY, "delay") - 12) / 15).clip(-3, 3)},
}


def polars_backfill(
    names: list[str], requests: pl.DataFrame, departures: pl.DataFrame, weather: pl.DataFrame, planes: pl.DataFrame
) -> pl.DataFrame:
    keys = [key for key, features in _WINDOWED.items() if features.keys() & names]
    if keys:
        coded = [pl.col("ts").dt.epoch("ms"), *[codes(key, pl.Categories.random()) for key in keys]]
        events, asked = departures.select(*coded, "delay").sort("ts", maintain_order=True), requests.select(coded)

    def windowed(key: str) -> pl.DataFrame:
        stream = Stream(events, asked, pl.col(key), ["delay"])
        return pl.DataFrame({name: feature(stream) for name, feature in _WINDOWED[key].items() if name in names})

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        windows = pool.map(windowed, keys)
        others = pl.collect_all(
            query for name, query in _unwindowed(requests, weather, planes).items() if name in names
        )
        return pl.DataFrame([column for part in (*windows, *others) for column in part]).select(names)


def _unwindowed(requests: pl.DataFrame, weather: pl.DataFrame, planes: pl.DataFrame) -> dict[str, pl.LazyFrame]:
    # The requests are in time order, and so are each airport's readings.
    readings = requests.lazy().select("origin", pl.col("ts").dt.epoch("ms") - HOUR)
    readings = readings.join_asof(
        weather.lazy().select("origin", pl.col("ts").dt.epoch("ms"), visibility="visib"),
        on="ts",
        by="origin",
        tolerance=3 * HOUR,
        check_sortedness=False,
    )
    # Faster than a join.
    plane = pl.col("tailnum").cast(pl.Enum(planes["tailnum"]), strict=False).to_physical()
    return {
        "visibility": readings.select("visibility"),
        "plane_seats": requests.lazy().select(plane_seats=pl.lit(planes["seats"]).log1p().gather(plane)),
        "local_hour": requests.lazy().select(
            local_hour=pl.col("ts").dt.convert_time_zone("America/New_York").dt.hour()
        ),
    }


def main(tiny: bool) -> None:
    data = flights.load()
    if tiny:
        data = data._replace(requests=data.requests.head(8_000), departures=data.departures.head(8_000))
    plan, frames = f3.link(flights.features(data)), [pl.from_pandas(frame) for frame in data]
    print(f"Flights: {len(plan.features)} features, {len(data.departures):,} events, {len(data.requests):,} rows")
    peer, rounds = lambda names: polars_backfill(names, *frames), 1 if tiny else 7
    race_kinds("Flights", KINDS, plan, data.sources, data.requests, peer, rounds)
    # A runtime copies every frame that it is given, which for the departures takes as long as a lookup.
    for kind, table in (("as-of lookup", "weather"), ("plain lookup", "planes")):
        own = {table: data.sources[table]}
        race(f"Flights, {kind} given only its table", plan.select(KINDS[kind]), own, data.requests, peer, rounds)


if __name__ == "__main__":
    gc.freeze()  # Or else the collection before each run would walk every imported module.
    main(is_tiny(__doc__))
