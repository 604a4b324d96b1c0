"""Event logs and tables. A source's only public attribute is `by` or `lookup`, so that no column is shadowed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final, NoReturn

from f3nb.errors import DefinitionError, UnknownColumnError, brief, did_you_mean
from f3nb.ir import types as t
from f3nb.ir.build import make_node
from f3nb.ir.entry import Family
from f3nb.ir.node import Node
from f3nb.language.declaration import Declaration, Declarations, newest
from f3nb.language.expr import Expr, lift
from f3nb.language.readings import shared_type
from f3nb.language.unfinished import Unfinished, needs_brackets, require_finished
from f3nb.language.windows import Duration, KeyedEvents
from f3nb.names import folded

# What people try on a source, here or in Polars and pandas, when they do not mean a column.
_STEPS: Final = ("by", "lookup", "where", "window", "filter", "group_by", "groupby", "rolling", "join")
_JOINS: Final = ("join", "join_asof", "merge", "derive", "with_columns", "assign")


def events(
    name: str, data: Any, *, time: str, known_at: str | None = None, types: Mapping[str, object] | None = None
) -> Events:
    """Declares an event log. `data` is anything that `f3.read` takes; `types` pins the types of columns.

    `known_at` names a second time column, for rows that become known after they happened. No request sees them sooner.

    With None for `data`, `types` declares the columns, and features get the IDs that data of those types would give.

    >>> f3.events("log", data["log"], time="ts", types={"price": float})
    <events 'log': 5 rows of ts, user, ad, category, price>
    >>> f3.events("log", None, time="ts", types={"user": int, "price": float})
    <events 'log': no rows, only the types of user, price, ts>
    """
    return Events(Declaration(make_node("events", source=name, time=time, known_at=known_at), data, types))


def table(
    name: str,
    data: Any,
    *,
    key: str | Sequence[str],
    time: str | None = None,
    known_at: str | None = None,
    types: Mapping[str, object] | None = None,
) -> Table:
    """Declares a table with one row for each key or, with `time`, one for each version of a key.

    `data`, `known_at` and `types` are as for `f3.events`. A row with the key and time of another corrects it, from
    when it is known.

    >>> f3.table("budgets", data["budgets"], key="campaign", time="ts")
    <table 'budgets': 3 rows of campaign, ts, left>
    """
    node = make_node("table", source=name, key=_names([key]), time=time, known_at=known_at)
    return Table(Declaration(node, data, types))


class Source(Unfinished):
    """`source.price` and `source["price"]` are the same column."""

    __slots__ = ("_f3_by_folded_name", "_f3_declaration", "_f3_derived")

    def __init__(self, declaration: Declaration, derived: Mapping[str, Expr] | None = None) -> None:
        self._f3_declaration, self._f3_derived = declaration, derived or {}
        self._f3_by_folded_name = {folded(name): column for name, column in self._f3_derived.items()}

    @property
    def _f3_names(self) -> list[str]:
        return [*self._f3_declaration.names, *self._f3_derived]

    def _f3_find_derived(self, name: str) -> Expr | None:
        """As for stored columns, letter case and surrounding spaces do not matter."""
        return self._f3_by_folded_name.get(folded(name))

    def _f3_has(self, name: str) -> bool:
        return self._f3_find_derived(name) is not None or self._f3_declaration.has(name)

    def _f3_problem(self) -> str:
        name = self._f3_declaration.name
        fix = (
            f"one of its columns, or {name}.by(...).window(...).count()"
            if isinstance(self, Events)
            else f'{name}.lookup("column")'
        )
        return f"Source {name!r} is not a value. Use {fix}."

    def __reduce__(self) -> tuple[type[Source], tuple[Declaration, Mapping[str, Expr]]]:
        return type(self), (self._f3_declaration, self._f3_derived)

    def __getitem__(self, name: str) -> Expr:  # type: ignore[override]
        require_finished(name)
        if isinstance(name, Expr):
            raise DefinitionError("Square brackets take a column's name. To choose events, use .by(...).where(c).")
        declaration = self._f3_declaration
        if isinstance(name, str) and self._f3_derived:
            if (derived := self._f3_find_derived(name)) is not None:
                return derived
            if not declaration.has(name):
                raise declaration.unknown(name, self._f3_names)
        return Expr(declaration.column(name), {declaration.name: declaration})

    def __getattr__(self, name: str) -> Expr:
        if name in Source.__slots__ or (name.startswith("_") and name not in self._f3_names):
            raise AttributeError(name)
        declaration = self._f3_declaration
        if name in _JOINS and isinstance(self, Events) and not self._f3_has(name):
            fix = f'Add columns with f3.derive({declaration.name}, x=table.lookup("column")).'
            raise UnknownColumnError(f"Source {declaration.name!r} has no {name!r}. {fix}")
        if name in _STEPS and not self._f3_has(name):
            start = '.by(...), as in .by("user_id").window("7d")' if isinstance(self, Events) else '.lookup("column")'
            raise UnknownColumnError(f"Source {declaration.name!r} has no {name!r}. Start with {start}.")
        return self[name]

    def __iter__(self) -> NoReturn:
        raise DefinitionError(f"Source {self._f3_declaration.name!r} cannot be looped over. dir() lists its columns.")

    def __dir__(self) -> list[str]:
        own = [name for name in vars(type(self)) if not name.startswith("_")]
        return sorted({*own, *(name for name in self._f3_names if name.isidentifier())})

    def _ipython_key_completions_(self) -> list[str]:
        return self._f3_names

    def __repr__(self) -> str:
        declaration = self._f3_declaration
        columns = ", ".join(self._f3_names)
        rows = f"{len(declaration.dataset):,} rows" if declaration.has_rows else "no rows, only the types"
        return f"<{declaration.node.op} {declaration.name!r}: {rows} of {columns}>"


@needs_brackets
class Events(Source):
    """An event log, from `f3.events`. Its columns are expressions, for conditions and aggregates.

    >>> show(day.sum(log.price * 2)) == show(day.sum(log["price"] * 2))
    True
    """

    __slots__ = ()

    def by(self, /, *columns: str | Iterable[str], **mapped: object) -> KeyedEvents:
        """The events whose columns equal the request's fields of the same name, or the mapped expressions.

        >>> show(log.by("user", category=ads.lookup("category")).window().count())
        [2.0, 1.0, 0.0]
        """
        declaration = self._f3_declaration
        keys, sources = _match(self, _names(columns), mapped)
        make_node("by", declaration.node, *keys)
        return KeyedEvents(declaration.node, keys, sources)


@needs_brackets
class Table(Source):
    """A table, from `f3.table`. A lookup can be the key of another.

    >>> show(budgets.lookup("left", campaign=ads.lookup("campaign")))
    [40, 70, <NA>]
    """

    __slots__ = ()

    def lookup(
        self, column: str, /, *, max_age: Duration | None = None, offset: Duration | int = 0, **mapped: object
    ) -> Expr:
        """A column of the key's row. Keys are the request's fields of the same name, or the mapped expressions.

        With a time column, the row is the newest at or before `t - offset`, and at most `max_age` before that.

        >>> show(budgets.lookup("left", max_age="1h"), campaign=[5, 6])  # The row of campaign 6 is four hours old.
        [40, <NA>]
        """
        declaration = self._f3_declaration
        names = declaration.node.params["key"]
        for name in mapped.keys() - set(names):
            raise DefinitionError(f"{name!r} is not a key of table {declaration.name!r}. {did_you_mean(name, names)}")
        keys, sources = _match(self, [name for name in names if name not in mapped], mapped)
        row = make_node("row", make_node("by", declaration.node, *keys), max_age=max_age, offset=offset)
        return Expr(self[_column_name(column)]._readings.select(lambda node: make_node("lookup", row, node)), sources)


def declarations(value: object) -> Declarations:
    """The sources that a source or an expression stands on, by name. Empty for any other object."""
    if isinstance(value, Source):
        own = {value._f3_declaration.name: value._f3_declaration}
        return newest([own, *[column._sources for column in value._f3_derived.values()]])
    return value._sources if isinstance(value, Expr) else {}


def derived_names(source: Source) -> dict[str, str]:
    """By the ID of each reading, the names of the columns that are computed for each of its events."""
    computed = {name: it._readings for name, it in source._f3_derived.items() if it._readings.own.source}
    return {
        node.id: name
        for name, readings in computed.items()
        if readings.own.family is not Family.COLUMN
        for node in readings.nodes.values()
    }


def _names(given: Iterable[Any]) -> list[Any]:
    """Names, of which any may be a list of names."""
    names: list[Any] = []
    for each in given:
        is_list = isinstance(each, Iterable) and not isinstance(each, str | bytes | Mapping | Expr | Unfinished)
        names += list(each) if is_list else [each]
    return names


def _column_name(column: object) -> str:
    if not isinstance(column, str):
        raise DefinitionError(f'Give one column\'s name in quotes here, such as "user_id", instead of {brief(column)}.')
    return column


def _match(
    source: Source, columns: Iterable[str], mapped: Mapping[str, object]
) -> tuple[tuple[Node, ...], Declarations]:
    """The inputs of a `by` node, and the sources behind them."""
    values = {name: lift(value) for name, value in mapped.items()}
    declaration = source._f3_declaration
    keys: list[Node] = []
    sources = [{declaration.name: declaration}, *[value._sources for value in values.values()]]
    for name, value in [*[(_column_name(name), None) for name in columns], *values.items()]:
        column = (key := source[name])._readings
        sources.append(key._sources)
        type_ = shared_type([column] if value is None else [column, value._readings])
        if type_ is None:
            raise DefinitionError(
                f"Key {name!r} of {declaration.name!r} has no values to take its type from. "
                f"Declare the source with types={{{name!r}: int}} or str."
            )
        type_ = t.INT if type_ in t.NUMERIC else type_
        asked = make_node("request", name=name, type=type_) if value is None else value._readings.key(type_)
        keys += [column.key(type_), asked]
    return tuple(keys), newest(sources)
