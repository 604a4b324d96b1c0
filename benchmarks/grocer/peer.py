"""The grocer's features in Polars, on every core.

Text is worked on in the small tables, which are joined once and hand on only small integers. Each key is sorted once.
Whatever can be is computed from one row for each basket, which relies on a basket having one household and one time.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import polars as pl

from benchmarks.grocer.workload import INCOMES, OUNCES, TIME, TREATS
from benchmarks.mixed.polars_streams import FIELD, ROW, Stream, codes, totals_of
from benchmarks.mixed.workload import DAY, HOUR

Columns = dict[str, pl.Series]
_WEEK, _RECENT, _QUARTER, _TRIP, _HALF_LIFE = 7 * DAY, 28 * DAY, 84 * DAY, 4 * HOUR, 14 * DAY
# Longer than the data, and shorter than the distance between keys.
_EVER = 380 * DAY
# More than there are codes of each.
_DEPARTMENTS, _CATEGORIES = 64, 512
_HOUSEHOLD, _SPEND = pl.col("household_id"), pl.col("sales_value")


def polars_backfill(
    requests: pl.DataFrame,
    lines: pl.DataFrame,
    products: pl.DataFrame,
    demographics: pl.DataFrame,
    returns: pl.DataFrame,
) -> Columns:
    departments = pl.Categories.random()
    products = products.select(
        "product_id",
        name=pl.col("department").cast(pl.Categorical(departments)),
        department=codes("department", departments).cast(pl.UInt8),
        category=codes("product_category", pl.Categories.random()).cast(pl.UInt16),
        is_produce=pl.col("department") == "PRODUCE",
        is_private=pl.col("brand") == "Private",
        is_treat=pl.col("product_type").str.contains(TREATS),
        is_in_ounces=pl.col("package_size").str.to_lowercase().str.contains(OUNCES),
    )
    people = demographics.select(
        "household_id",
        income=pl.col("income").replace_strict(INCOMES, return_dtype=pl.Int32),
        has_kids=(pl.col("kids_count") != "0").cast(pl.Int32),
    )

    now = pl.col("ts").dt.epoch("ms")
    wanted = "household_id", "product_id", "basket_id", "store_id", "sales_value"
    events = lines.select(*wanted, ts=pl.col(TIME).dt.epoch("ms"), price=_SPEND / pl.col("quantity"))
    asked = requests.with_columns(now, into_month=now - pl.col("ts").dt.truncate("1mo").dt.epoch("ms"))
    for table in (products.drop("name"), people):
        events, asked = _joined(table, events, asked)
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        groups = (_by_department, _by_basket, _by_category, _by_product, _by_peers)
        parts = [*[pool.submit(group, events, asked) for group in groups], pool.submit(_returns, returns, asked)]
    found = {name: column for part in parts for name, column in part.result().items()}
    names = products.select("department", "name").unique()
    favourite = found["favourite_department_28d"].replace_strict(names["department"], names["name"].cast(pl.String))
    rate = _finite(found.pop("product_returns") / found.pop("product_lines"))
    return found | {"favourite_department_28d": favourite, "product_return_rate_28d": rate}


def _joined(table: pl.DataFrame, *frames: pl.DataFrame) -> list[pl.DataFrame]:
    """On the table's first column, through an array of its rows by ID, which is twice as fast as `join`."""
    key, *columns = table.columns
    size = max(frame[key].max() for frame in (table, *frames)) + 1
    rows = pl.zeros(size, pl.UInt32, eager=True).scatter(table[key], pl.int_range(1, len(table) + 1, eager=True))
    values = pl.concat([table.clear(1), table], rechunk=True).select(columns)
    return [frame.hstack(values.select(pl.all().gather(rows.gather(frame[key])))) for frame in frames]


def _finite(values: pl.Series) -> pl.Series:
    return pl.select(pl.when(values.is_finite()).then(values)).to_series()


def _total_between(values: pl.Series, starts: pl.Series, stops: pl.Series) -> pl.Series:
    totals = totals_of(values)
    return totals.gather(stops) - totals.gather(starts)


def _this_month(stream: Stream, asked: pl.DataFrame) -> pl.Series:
    edges = stream.asked["axis"] - asked["into_month"].gather(stream.asked["row"])
    starts = stream.in_request_order(stream.events["axis"].set_sorted().search_sorted(edges.set_sorted(), "left"))
    return _total_between(stream.events["sales_value"], starts, stream.before(0))


def _gaps(stream: Stream) -> pl.Series:
    """Seconds since the key's last event at an earlier instant."""
    step = pl.col("axis").diff().fill_null(_EVER)
    gap = pl.when(step > 0).then(step).forward_fill()
    return stream.events.select(gap=pl.when(gap < _EVER).then(gap / 1000)).to_series()


def _age(stream: Stream, asked: pl.DataFrame) -> pl.Series:
    return (asked["ts"] - stream.last(_EVER, "ts")) / 1000


def _by_basket(events: pl.DataFrame, asked: pl.DataFrame) -> Columns:
    kinds, pair = ("produce", "private", "treat"), pl.col("product_id") * FIELD + _HOUSEHOLD
    baskets = (
        events.lazy()
        .with_columns(
            *[(_SPEND * pl.col(f"is_{kind}")).alias(kind) for kind in kinds],
            is_new=events.lazy().select(pair.is_first_distinct()).collect(engine="streaming").to_series(),
        )
        .group_by("basket_id", maintain_order=True)
        .agg(
            pl.col("household_id", "ts", "store_id").first(),
            pl.col("sales_value", "is_in_ounces", "is_new", *kinds).sum(),
            lines=pl.len(),
        )
        .collect(engine="in-memory")
    )
    stream = Stream(baskets, asked, _HOUSEHOLD, [name for name in baskets.columns if name != "ts"])
    gaps = _gaps(stream)
    stream.events = visits = stream.events.with_columns(gap=gaps, square=gaps * gaps, one=1.0)
    stops, ever = stream.before(0), stream.count(_EVER)
    gap, known = stream.mean(_QUARTER, "gap"), stream.count_above(_QUARTER, "gap", 0).cast(pl.Float64)
    # In whole numbers, since a difference of running totals of squares would lose every digit.
    whole = gaps.round().cast(pl.Int128)
    first, second = (_total_between(x, stream.before(_QUARTER), stops) for x in (whole, whole * whole))
    spread = (second * known.cast(pl.Int128) - first * first).cast(pl.Float64) / (known * (known - 1))

    opens = pl.when(pl.col("axis").diff().fill_null(_EVER) > _TRIP).then(ROW).forward_fill()
    newest = pl.when(stream.count(_TRIP) > 0).then(pl.lit(stops) - 1)
    trips = pl.select(pl.lit(visits.select(opens).to_series()).gather(newest).fill_null(pl.lit(stops))).to_series()

    decayed = pl.col("sales_value", "one").ewm_sum_by("axis", half_life=f"{_HALF_LIFE}i")
    means = visits.select(decayed).select(_SPEND / pl.col("one")).to_series()
    return {
        "produce_spend_28d": stream.sum(_RECENT, "produce"),
        "private_spend_28d": stream.sum(_RECENT, "private"),
        "treat_spend_28d": stream.sum(_RECENT, "treat"),
        "lines_in_ounces_28d": stream.sum(_RECENT, "is_in_ounces"),
        "new_products_28d": stream.sum(_RECENT, "is_new"),
        "baskets_28d": stream.count(_RECENT),
        "basket_value_mean_84d": stream.mean(_QUARTER, "sales_value"),
        "basket_value_median_84d": stream.quantile(_QUARTER, "sales_value", 0.5),
        "basket_value_decayed": means.gather(pl.select(pl.when(ever > 0).then(pl.lit(stops) - 1)).to_series()),
        "third_last_basket_value": visits["sales_value"].gather(
            pl.select(pl.when(ever > 2).then(pl.lit(stops) - 3)).to_series()
        ),
        "store_of_fullest_basket_84d": visits["store_id"].gather(_fullest(stream)),
        "gap_mean_84d": gap,
        "gap_std_84d": _finite(spread.sqrt()),
        "overdue": _age(stream, asked) / gap,
        "trip_spend": _total_between(visits["sales_value"], trips, stops),
        "trip_lines": _total_between(visits["lines"], trips, stops),
        "spend_this_month": _this_month(stream, asked),
    }


def _fullest(stream: Stream) -> pl.Series:
    """The position of each window's basket with the most lines, from a rolling maximum with the requests merged in."""
    ranks = stream.events.select("axis", rank=pl.col("lines").cast(pl.Int64) * FIELD + ROW, asked=False)
    asked = stream.asked.select("axis", rank=pl.lit(-1, pl.Int64), asked=True)
    best = pl.col("rank").rolling_max_by(pl.col("axis").set_sorted(), f"{_QUARTER}i", closed="left").filter("asked")
    found = ranks.merge_sorted(asked, "axis").select(best).select(pl.when(pl.col("rank") >= 0).then(pl.col("rank")))
    return stream.in_request_order(found.to_series() % FIELD)


def _by_department(events: pl.DataFrame, asked: pl.DataFrame) -> Columns:
    stream = Stream(events, asked, _HOUSEHOLD * _DEPARTMENTS + pl.col("department"), ["sales_value"])
    return {
        "department_spend_28d": stream.sum(_RECENT, "sales_value"),
        "department_spend_this_month": _this_month(stream, asked),
        **_frequencies(stream, asked),
    }


def _frequencies(stream: Stream, asked: pl.DataFrame) -> Columns:
    """Counts each request's window in each department that its household ever bought from."""
    axis = stream.events["axis"].set_sorted()
    keys = stream.keys().to_frame("key").with_columns(household_id=pl.col("key") // _DEPARTMENTS)
    count, request = pl.col("count"), pl.col("request")
    pairs = (
        keys.lazy()
        .join(asked.lazy().select("household_id", "ts", request=ROW), on="household_id", maintain_order="left_right")
        .select("request", department=pl.col("key") % _DEPARTMENTS, axis=stream.axis(pl.col("key"), pl.col("ts")))
        .collect()
    )
    stops, starts = (axis.search_sorted((pairs["axis"] - age).set_sorted(), "left") for age in (0, _RECENT))
    last_seen = pl.lit(stream.events["row"]).gather(pl.col("stop") - 1)
    found = (
        pairs.lazy()
        .with_columns(count=(stops - starts).cast(pl.Int64), stop=stops)
        .filter(count > 0)
        .with_columns(rank=(count * FIELD + last_seen) * _DEPARTMENTS + pl.col("department"), own=count * count.log())
        .group_by(request)
        .agg(pl.col("rank").max(), pl.col("count", "own").sum())
        .select(request, mode=pl.col("rank") % _DEPARTMENTS, entropy=count.log() - pl.col("own") / count)
        .collect()
    )

    def placed(values: pl.Series) -> pl.Series:
        return values.clear(len(asked)).scatter(found["request"], values)

    return {"favourite_department_28d": placed(found["mode"]), "department_entropy_28d": placed(found["entropy"])}


def _by_category(events: pl.DataFrame, asked: pl.DataFrame) -> Columns:
    stream = Stream(events, asked, _HOUSEHOLD * _CATEGORIES + pl.col("category"), [])
    stream.events = stream.events.with_columns(_gaps(stream))
    # Repeats of a category within a window's length form a chain, and a window meets one chain for each category.
    opens = stream.events["axis"].diff().fill_null(_EVER) >= _RECENT
    begun, ended = (
        Stream(events.select("household_id", "ts").filter(stream.in_event_order(marks)), asked, _HOUSEHOLD, [])
        for marks in (opens, opens.shift(-1, fill_value=True))
    )
    return {
        "category_lines_84d": stream.count(_QUARTER),
        "category_overdue": _age(stream, asked) / stream.mean(_QUARTER, "gap"),
        "categories_28d": begun.before(0) - ended.before(_RECENT),
    }


def _by_product(events: pl.DataFrame, asked: pl.DataFrame) -> Columns:
    stream = Stream(events, asked, pl.col("product_id"), ["price", "income", "has_kids"])
    price, step = pl.when(pl.col("price").is_finite()).then("price"), pl.col("axis").diff().fill_null(_EVER)
    # -1 stands before each product's first price.
    latest = pl.when(step >= _EVER).then(price.fill_null(-1)).otherwise(price).forward_fill()
    before = pl.when(step >= _EVER).then(-1).when(step > 0).then(latest.shift()).forward_fill()
    stream.events = stream.events.with_columns(rose=pl.when(before >= 0).then(price > before).cast(pl.Int32))
    return {
        "buyers_with_kids_28d": stream.mean(_RECENT, "has_kids"),
        "buyers_income_28d": stream.mean(_RECENT, "income"),
        "price_rises_28d": stream.mean(_RECENT, "rose"),
        "product_lines": stream.count(_RECENT),
    }


def _by_peers(events: pl.DataFrame, asked: pl.DataFrame) -> Columns:
    stream = Stream(events, asked, pl.col("income").cast(pl.Int64) * _CATEGORIES + pl.col("category"), ["sales_value"])
    return {"peer_category_spend_7d": stream.mean(_WEEK, "sales_value")}


def _returns(returns: pl.DataFrame, asked: pl.DataFrame) -> Columns:
    """A return enters a window when it is reported and leaves by its own time. None is reported after it has left."""
    happened = returns.with_columns(ts=pl.col(TIME).dt.epoch("ms"), one=1)
    reported = happened.with_columns(ts=pl.col("reported").dt.epoch("ms")).sort("ts")

    def total(key: str, column: str) -> pl.Series:
        entered, left = (Stream(rows, asked, pl.col(key), [column]) for rows in (reported, happened))
        gained = totals_of(entered.events[column]).gather(entered.before(-1))
        return gained - totals_of(left.events[column]).gather(left.before(_RECENT))

    return {"returned_value_28d": total("household_id", "sales_value"), "product_returns": total("product_id", "one")}
