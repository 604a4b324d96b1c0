"""Point-in-time windows in Polars: one sort for each key, a binary search for each window, and running totals.

This is several times faster than `join_asof(by=...)` or `rolling_*_by(...).over(...)`. Sorting numbers that are
packed into one integer is also faster than sorting or grouping by several columns.
"""

from __future__ import annotations

import polars as pl
import pyarrow as pa

# Three numbers below FIELD fit in one integer.
FIELD = 2**21
# Keys lie this many milliseconds apart on one time axis: more than two years.
_SPACING = 2**36
ROW = pl.int_range(pl.len(), dtype=pl.Int64)


def codes(column: str, categories: pl.Categories) -> pl.Expr:
    """Text as integers from one, which match in every frame that uses the same categories."""
    return pl.col(column).cast(pl.Categorical(categories)).to_physical().cast(pl.Int64) + 1


def _by_key(frame: pl.DataFrame, key: pl.Expr, *columns: str) -> pl.DataFrame:
    if len(frame) >= FIELD:
        raise ValueError(f"Row numbers are packed into {FIELD:,} values, which {len(frame):,} rows overflow")
    packed = frame.select((key * FIELD + ROW).drop_nulls().sort()).to_series()
    row = (packed % FIELD).cast(pl.UInt32)
    taken = frame.select(pl.col("ts", *columns).gather(row))
    return taken.with_columns(row=row, axis=packed // FIELD * _SPACING + taken["ts"])


def totals_of(values: pl.Series) -> pl.Series:
    """The total before each position, and then that of all."""
    return pl.concat([pl.Series([0], dtype=values.dtype), values.fill_null(0).cum_sum()], rechunk=True)


def _lists(lengths: pl.Series, items: pl.Series) -> pl.Series:
    """Polars builds lists from flat values only by grouping, which is ten times slower than going through Arrow."""
    flat = items.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    return pl.Series(pa.LargeListArray.from_arrays(totals_of(lengths.cast(pl.Int64)).to_arrow(), flat))


class Stream:
    """Events and requests by key. Both frames come in order of `ts`, which is in milliseconds, as are windows."""

    def __init__(self, events: pl.DataFrame, requests: pl.DataFrame, key: pl.Expr, columns: list[str]) -> None:
        self._source, self.events = events, _by_key(events, key, *columns)
        self.asked = _by_key(requests, key.fill_null(0))
        self._starts: dict[int, pl.Series] = {}

    @staticmethod
    def axis(key: pl.Expr, time: pl.Expr) -> pl.Expr:
        return key * _SPACING + time

    def keys(self) -> pl.Series:
        """Those that have events, ascending."""
        keys = (self.events["axis"] - self.events["ts"]) // _SPACING
        return keys.set_sorted().unique(maintain_order=True)

    def before(self, age: int) -> pl.Series:
        """For each request, the position of its key's first event that is at most `age` old."""
        if age not in self._starts:
            found = self.events["axis"].set_sorted().search_sorted((self.asked["axis"] - age).set_sorted(), "left")
            self._starts[age] = self.in_request_order(found)
        return self._starts[age]

    def in_request_order(self, values: pl.Series) -> pl.Series:
        return pl.zeros(len(values), values.dtype, eager=True).scatter(self.asked["row"], values)

    def in_event_order(self, marks: pl.Series) -> pl.Series:
        """Events without a key are not marked."""
        return pl.zeros(len(self._source), pl.UInt8, eager=True).scatter(self.events["row"].filter(marks), 1) == 1

    def _total(self, values: pl.Series, window: int) -> pl.Series:
        totals = totals_of(values)
        return totals.gather(self.before(0)) - totals.gather(self.before(window))

    def count(self, window: int) -> pl.Series:
        return self.before(0) - self.before(window)

    def count_above(self, window: int, column: str, threshold: float) -> pl.Series:
        return self._total((self.events[column] > threshold).cast(pl.UInt32), window)

    def sum(self, window: int, column: str) -> pl.Series:
        return self._total(self.events[column], window)

    def mean(self, window: int, column: str) -> pl.Series:
        values = self.events[column]
        known = self._total(values.is_not_null().cast(pl.UInt32), window) if values.has_nulls() else self.count(window)
        return self.sum(window, column) / known

    def last(self, window: int, column: str) -> pl.Series:
        """The column must have no nulls."""
        newest = pl.select(pl.when(self.count(window) > 0).then(self.before(0) - 1)).to_series()
        return self.events[column].gather(newest)

    def n_unique(self, window: int, column: str) -> pl.Series:
        """Repeats of a value within a window's length form a chain, and a window meets one chain for each value."""
        packed = self.events.select((pl.col(column) * FIELD + ROW).drop_nulls().sort()).to_series()
        position = packed % FIELD
        repeats = ((packed // FIELD).diff() == 0) & (self.events["axis"].gather(position).diff() < window)
        opens = ~repeats.fill_null(False)

        def chains(marks: pl.Series, age: int) -> pl.Series:
            flags = pl.zeros(len(self.events), pl.UInt32, eager=True).scatter(position, marks.cast(pl.UInt32))
            return totals_of(flags).gather(self.before(age))

        return chains(opens, 0) - chains(opens.shift(-1, fill_value=True), window)

    def quantile(self, window: int, column: str, q: float) -> pl.Series:
        known = self.events.select("axis", value=column, asked=False).drop_nulls()
        asked = self.asked.select("axis", value=pl.lit(None, pl.Float64), asked=True)
        rolled = pl.col("value").rolling_quantile_by(
            pl.col("axis").set_sorted(), f"{window}i", quantile=q, interpolation="linear", closed="left"
        )
        return self.in_request_order(known.merge_sorted(asked, "axis").select(rolled.filter("asked")).to_series())

    def decayed_sum(self, window: int, column: str, half_life: int) -> pl.Series:
        running = self.events.select(pl.col(column).fill_null(0).ewm_sum_by("axis", half_life=f"{half_life}i"))
        now = self.in_request_order(self.asked["axis"])

        def history(age: int) -> pl.Expr:
            # Another key's total is so far back on the axis that it has decayed to nothing.
            newest = pl.when(self.before(age) > 0).then(self.before(age) - 1)
            elapsed = pl.lit(now) - pl.lit(self.events["axis"]).gather(newest)
            return (pl.lit(running.to_series()).gather(newest) * 0.5 ** (elapsed / half_life)).fill_null(0)

        return pl.select(history(0) - history(window)).to_series()

    def _values(self, column: str, positions: pl.Series) -> pl.Series:
        return self._source[column].gather(self.events["row"].gather(positions))

    def last_k(self, window: int, column: str, k: int) -> pl.Series:
        """The column must have no nulls."""
        lengths, newest = self.count(window).clip(upper_bound=k), self.before(0).cast(pl.Int64) - 1
        positions = pl.int_ranges(newest, newest - lengths, -1, eager=True).explode(empty_as_null=False)
        return _lists(lengths, self._values(column, positions))

    def top_k(self, window: int, column: str, k: int, *, coded: str) -> pl.Series:
        """Lists every window's events, counts runs of one value, and sorts the runs. The column must have no nulls."""
        packed, top = pl.col("packed"), FIELD - 1
        request, position = packed // FIELD**2, packed % FIELD
        value = pl.lit(self.events[coded]).gather(pl.col("position"))
        best = (
            pl.LazyFrame({"position": pl.int_ranges(self.before(window), self.before(0), eager=True)})
            .with_columns(request=ROW)
            .explode("position", empty_as_null=False)
            .select(packed=((pl.col("request") * FIELD + value) * FIELD + pl.col("position")).sort())
            .with_columns(seen=ROW + 1)
            .filter((packed // FIELD).ne_missing((packed // FIELD).shift(-1)))
            .with_columns(count=pl.col("seen") - pl.col("seen").shift(fill_value=0))
            .select(packed=((request * FIELD + top - pl.col("count")) * FIELD + top - position).sort())
            .filter(request.ne_missing(request.shift(k)))
            .select(request=request, position=top - position, score=(top - packed // FIELD % FIELD).cast(pl.Float64))
            .collect(engine="in-memory")
        )
        lengths = best["request"].search_sorted(pl.int_range(len(self.asked) + 1, eager=True), "left").diff()[1:]
        items = pl.struct(id=self._values(column, best["position"]), score=best["score"], eager=True)
        return _lists(lengths, items)
