"""What instructions read besides their slots. Linking only names these; a runtime builds them from its data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from f3nb.ir import types
from f3nb.ir.node import Node

# The types whose values take two slots.
WIDE = frozenset({types.INT, types.NUMBER, types.DATETIME})


@dataclass(frozen=True, slots=True)
class Keying:
    """A source's rows, grouped by some of its columns."""

    source: Node
    columns: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class KeyPart:
    """The hash table for one column of a key."""

    keying: Keying
    position: int


@dataclass(frozen=True, slots=True)
class Series:
    """The grouped rows that pass some conditions: their times and, if `value` is given, that value of each."""

    keying: Keying
    conditions: tuple[Node, ...]
    value: Node | None = None
    half_life: int = 0


@dataclass(frozen=True, slots=True)
class Constants:
    """Numbers in ascending order, or texts."""

    values: tuple[int | float, ...] | tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Zone:
    name: str


Resource: TypeAlias = KeyPart | Series | Constants | Zone


def split(number: int | float) -> tuple[float, float]:
    """The high and low parts of an exact number."""
    high = float(number)
    return high, float(number - int(high)) if isinstance(number, int) else 0.0
