"""Checks what `search` was given, and brings it into one form."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final

from f3nb.data import Dataset, open_dataset
from f3nb.errors import DataError, DefinitionError, F3Error, brief
from f3nb.fitting import with_declared
from f3nb.ir.config import Config
from f3nb.ir.durations import parse_duration
from f3nb.ir.reads import reads_of
from f3nb.language import functions
from f3nb.language.expr import Expr
from f3nb.language.sources import Source
from f3nb.language.unfinished import Unfinished
from f3nb.names import folded
from f3nb.plan import Plan
from f3nb.release import Registry
from f3nb.release.store.location import default_location, has_default
from f3nb.searching.choice import Limits
from f3nb.searching.task import Task

MOST_FEATURES: Final = 200
MOST_SOURCES: Final = 50
MOST_BASELINE: Final = 1000

_notebook_live: Callable[[], Mapping[str, Config] | None] | None = None


def price_beside(live: Callable[[], Mapping[str, Config] | None]) -> None:
    """`live` says what is live for a search that is given no registry, or None to leave that to the default one."""
    global _notebook_live
    _notebook_live = live


def live_features(registry: object) -> Mapping[str, Config]:
    if isinstance(registry, Registry):
        return registry.snapshot().configs
    if registry is not None:
        raise F3Error(f"registry must be an f3.Registry, not {brief(registry)}. Open one with f3.Registry(location).")
    if _notebook_live and (live := _notebook_live()) is not None:
        return live
    return Registry(default_location()).snapshot().configs if has_default() else {}


def whole_number(name: str, value: object, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        upper = f"to {most:,}" if most < math.inf else "up"
        raise F3Error(f"{name} must be a whole number from {least} {upper}, not {brief(value)}.")
    return int(value)


def limits(max_features: object, max_cost: object) -> Limits:
    if max_cost is not None and not (isinstance(max_cost, numbers.Real) and float(max_cost) >= 0):
        raise F3Error(f"max_cost must be a number from 0 up, or None, not {brief(max_cost)}.")
    return Limits(
        whole_number("max_features", max_features, 1, MOST_FEATURES), math.inf if max_cost is None else float(max_cost)
    )


def seconds(budget: object) -> float:
    if (nanoseconds := parse_duration(budget)) <= 0:
        raise F3Error(f'budget must be longer than nothing, as in "30s", not {brief(budget)}.')
    return nanoseconds / 1e9


def column_name(argument: str, name: object) -> str:
    if not isinstance(name, str):
        raise DataError(f"{argument} must be the name of a column of the requests, not {brief(name)}.")
    return name


def source_list(given: object) -> list[Source]:
    found: dict[str, Source] = {}
    for source in _items(given):
        if not isinstance(source, Source):
            raise DefinitionError(
                f"sources must come from f3.events, f3.table or f3.derive, and one is a {type(source).__name__}. "
                'Declare it first, as in f3.events("clicks", rows, time="ts").'
            )
        if found.setdefault(name := source._f3_declaration.name, source) is not source:
            raise DefinitionError(f"Two sources are named {name!r}. Give one: that with derived columns has all.")
    if len(found) > MOST_SOURCES:
        raise F3Error(f"There are {len(found):,} sources, and a search takes up to {MOST_SOURCES}. Give fewer.")
    return list(found.values())


def baseline_features(given: object, task: Task) -> dict[Config, Expr]:
    """Each under a name of its own making, since those that were given may clash."""
    items = _items(given.configs if isinstance(given, Plan) else given)
    if len(items) > MOST_BASELINE:
        raise F3Error(f"The baseline has {len(items):,} features, over the limit of {MOST_BASELINE:,}. Give fewer.")
    found = {}
    for item in items:
        if isinstance(item, str):
            item = functions.request(task.requests.resolve(item), task.requests.type_of(item) or float)
        if not isinstance(item, Expr | Config):
            raise DefinitionError(
                f"baseline takes expressions, configs and names of the requests' columns, not {brief(item)}."
            )
        expr = item.expr if isinstance(item, Config) else item
        config = functions.compile(f"baseline_{expr._readings.own.id}", expr)
        if folded(task.label) in map(folded, reads_of(config.nodes).fields):
            raise DefinitionError(f"The baseline reads the label {task.label!r}, in {brief(expr)}. Leave that out.")
        found[config] = expr
    return found


def taken_names(baseline: object) -> list[str]:
    named = baseline.configs if isinstance(baseline, Plan) else baseline
    keys = [name for name in named if isinstance(name, str)] if isinstance(named, Mapping) else []
    return keys + [it.name for it in _items(named) if isinstance(it, Config)]


def source_rows(sources: list[Source], baseline: Iterable[Expr], data: Any) -> dict[str, Dataset]:
    """Also of the sources that only derived columns or the baseline read."""
    given = with_declared([], data)
    declared = [it._f3_declaration for it in sources]
    found = {it.name: it.dataset for it in declared if it.name not in given} | given
    derived = [column for it in sources for column in it._f3_derived.values()]
    return {
        name: open_dataset(rows, name=f"source {name!r}")
        for name, rows in with_declared([*derived, *baseline], found).items()
    }


def _items(given: object) -> list[Any]:
    """One by itself, or the values of a dict, stand for a list."""
    if isinstance(given, Mapping):
        return list(given.values())
    is_many = isinstance(given, Iterable) and not isinstance(given, str | Expr | Unfinished)
    return [] if given is None else list(given) if is_many else [given]  # type: ignore[call-overload]
