"""The three shapes of a candidate. Each is a small description, from which its neighbours are easy to tell."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Final, NamedTuple, Self, TypeAlias

from f3nb.ir.durations import format_duration
from f3nb.searching.conditions import Condition
from f3nb.searching.roles import Role, short
from f3nb.searching.schema import Key, Log
from f3nb.searching.values import Origin, Value
from f3nb.searching.written import Written

DECAYED: Final = ("decayed_sum", "decayed_mean")
TOTALS: Final = ("count", "sum", "decayed_sum", "n_unique")
# A mean that starts from this many events at the usual value.
SMOOTHED, _PRIOR_EVENTS = "smoothed_mean", 10
_FEW_CATEGORIES: Final = 24
_WORDS: Final = {"/": "over", "-": "minus", "*": "times", "time_since_last": "recency", "n_unique": "distinct"}


class Newest(NamedTuple):
    count: int  # type: ignore[assignment]


# Nanoseconds, a number of events, or all history. A decayed aggregate takes it as its half-life.
Size: TypeAlias = int | Newest | None


@dataclass(frozen=True)
class Plain:
    """A value of the request."""

    value: Value
    written: Written
    name: str

    @property
    def subjects(self) -> frozenset[Origin]:
        return frozenset({self.value.column.origin})

    @property
    def origins(self) -> frozenset[Origin]:
        return self.value.origins

    @property
    def stream(self) -> tuple[str, ...]:
        return ()

    @property
    def twists(self) -> int:
        """The ranks of many categories are a list to keep up, where a window would keep itself up."""
        return 3 * (
            self.value.role is Role.CODE and not self.value.period and self.value.sample.nunique() > _FEW_CATEGORIES
        )


@dataclass(frozen=True)
class Aggregate:
    log: Log
    keys: tuple[Key, ...]
    method: str
    size: Size = None
    # A condition's mean is its share.
    of: Value | Condition | None = None
    where: Condition | None = None
    # How long before the request a window of nanoseconds ends.
    offset: int = 0

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    @property
    def written(self) -> Written:
        log = self.log
        plain = [it.name for it, other in self.keys if it.is_own and other.is_own and it.name == other.name]
        mapped = {log.name_of(it): other.asked for it, other in self.keys if not (it.is_own and it.name in plain)}
        events = log.with_columns([key.of_event for key in self.keys]).call("by", *plain, **mapped)
        if log.opens_group and self.where != log.opens_group and set(self.values) & set(log.totals):
            events = events.call("where", log.opens_group.written)
        if self.where:
            events = events.call("where", self.where.written)
        of = [] if self.of is None else [self.of.written if isinstance(self.of, Condition) else log.column(self.of)]
        if self.method in DECAYED:
            return events.call("window").call(self.method, of[0] if of else 1, self._size_text)
        if isinstance(self.size, Newest):
            window = events.call("window", last=self.size.count)
        else:
            offset = {"offset": format_duration(self.offset)} if self.offset else {}
            window = events.call("window", *[self._size_text] * bool(self.size), **offset)
        if self.method == SMOOTHED:
            assert isinstance(self.of, Value)
            prior = float(f"{_PRIOR_EVENTS * self.of.sample.astype(float).mean():.2g}")
            total, count = (window.call(method, *of) for method in ("sum", "count"))
            return total.symbol("+", prior).symbol("/", count.symbol("+", _PRIOR_EVENTS))
        return window.call(self.method, *of)

    @property
    def name(self) -> str:
        keys = [
            min(own, asked, key=len) if own in asked or asked in own else f"{asked}_as_{own}"
            for own, asked in ((short(it.name), short(other.name)) for it, other in self.keys)
        ]
        method = (
            "share"
            if isinstance(self.of, Condition) and self.method == "mean"
            else _WORDS.get(self.method, self.method)
        )
        subject = short(self.of.name) if self.of else self.log.name
        earlier = f"{format_duration(self.offset)}_earlier" if self.offset else ""
        condition = f"if_{self.where.name}" if self.where else ""
        return "_".join(filter(None, [*(keys or ["all"]), subject, method, self._size_text, earlier, condition]))

    @property
    def subjects(self) -> frozenset[Origin]:
        """The columns that it is about, as opposed to its keys."""
        return frozenset(value.column.origin for value in self.values)

    @property
    def origins(self) -> frozenset[Origin]:
        values = [*self.values, *[value for key in self.keys for value in key]]
        return frozenset({Origin(self.log.name, "")}).union(*[value.origins for value in values])

    @property
    def stream(self) -> tuple[str, ...]:
        """Candidates that are alike in this share their indexes."""
        return self.log.name, *[key.of_event.name for key in self.keys], "", self.where.name if self.where else ""

    @property
    def twists(self) -> int:
        """How much harder it is to explain than a plain window. A total of all history grows for ever."""
        is_growing = self.method in TOTALS and self.method not in DECAYED and self.size is None
        values = [*self.values, *[key.of_request for key in self.keys]]
        is_filtered = self.where not in (None, self.log.opens_group)
        parts = max(len(self.keys) - 1, 0) + 3 * is_filtered + isinstance(self.of, Condition)
        return parts + is_growing + (self.method in ("min", "std")) + any(not value.is_own for value in values)

    @property
    def values(self) -> list[Value]:
        return [it.value if isinstance(it, Condition) else it for it in (self.of, self.where) if it]

    @property
    def _size_text(self) -> str:
        if isinstance(self.size, Newest):
            return f"last_{self.size.count}"
        return format_duration(self.size) if self.size else ""


@dataclass(frozen=True)
class Combined:
    left: Plain | Aggregate
    symbol: str
    right: Plain | Aggregate

    @property
    def written(self) -> Written:
        return self.left.written.symbol(self.symbol, self.right.written)

    @property
    def name(self) -> str:
        """Without the words with which both parts begin, the second time."""
        left, right = self.left.name.split("_"), self.right.name.split("_")
        same = next((at for at, pair in enumerate(zip(left, right, strict=False)) if pair[0] != pair[1]), 0)
        return "_".join([*left, _WORDS[self.symbol], *right[same:]])

    @property
    def subjects(self) -> frozenset[Origin]:
        return self.left.subjects | self.right.subjects

    @property
    def origins(self) -> frozenset[Origin]:
        return self.left.origins | self.right.origins

    @property
    def stream(self) -> tuple[str, ...]:
        return max(self.left.stream, self.right.stream)

    @property
    def twists(self) -> int:
        return 2 + max(self.left.twists, self.right.twists)


Candidate: TypeAlias = Plain | Aggregate | Combined
