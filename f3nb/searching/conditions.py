"""The filters that are worth trying on a value of events: those that are neither rare nor a thing of one period."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

import pandas as pd

from f3nb.ir import types
from f3nb.searching.roles import Role, short
from f3nb.searching.values import Value
from f3nb.searching.written import Written

_MOST_FREQUENT: Final = 12
_RAREST, _COMMONEST = 0.005, 0.97
_EDGES: Final = ((">", 0.5), (">", 0.8), (">", 0.95), ("<", 0.15))


@dataclass(frozen=True, eq=False)
class Condition:
    name: str
    value: Value
    written: Written


def conditions_on(value: Value, column: Written) -> Iterator[Condition]:
    """The most common first. The value's sample is in time order."""
    tests = {Role.FLAG: _of_flag, Role.CODE: _of_code, Role.NUMBER: _of_number}[value.role]
    found = [] if value.period else list(tests(value, column))
    if value.role is not Role.FLAG and _is_useful(value.sample.isna()):
        found.append((f"no_{short(value.name)}", column.call("is_null")))
    yield from (Condition(name, value, written) for name, written in found)
    if value.is_own and value.role is Role.CODE and 1 < value.sample.value_counts().max() < _RAREST * len(value.sample):
        yield first_of(value, column)


def first_of(value: Value, column: Written) -> Condition:
    return Condition(f"new_{short(value.name)}", value, column.given_to("is_first"))


def _of_flag(value: Value, column: Written) -> Iterator[tuple[str, Written]]:
    is_bool = value.column.type == types.BOOL
    yield short(value.name), column if is_bool else column.symbol("==", 1)
    yield f"not_{short(value.name)}", column.symbol("==", False if is_bool else 0)


def _of_code(value: Value, column: Written) -> Iterator[tuple[str, Written]]:
    sample = value.sample
    shares = sample.value_counts().sort_index().sort_values(ascending=False, kind="stable") / len(sample)
    for each in shares.index[:_MOST_FREQUENT].tolist():
        if _is_useful(sample == each):
            yield f"{short(value.name)}_{each}", column.symbol("==", each)


def _of_number(value: Value, column: Written) -> Iterator[tuple[str, Written]]:
    sample = value.sample.astype(float)
    for symbol, edge in dict.fromkeys((it, float(f"{sample.quantile(share):.2g}")) for it, share in _EDGES):
        if _is_useful(sample > edge if symbol == ">" else sample < edge):
            words = f"{'over' if symbol == '>' else 'under'}_{edge:g}".replace("-", "minus_")
            yield f"{short(value.name)}_{words}", column.symbol(symbol, edge)


def _is_useful(passes: pd.Series) -> bool:
    """One that only old or only new events pass, such as a week's number, would go stale."""
    passed, third = passes.fillna(False).to_numpy(bool), len(passes) // 3 + 1
    return bool(_RAREST <= passed.mean() <= _COMMONEST and passed[:third].any() and passed[-third:].any())
