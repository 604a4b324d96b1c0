"""What instructions read besides their slots. Linking only names these; a runtime builds them from its data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

from f3nb.ir import types
from f3nb.ir.entry import Family
from f3nb.ir.node import Node

# The types whose values take two slots.
WIDE = frozenset({types.INT, types.NUMBER, types.DATETIME})


@dataclass(frozen=True, slots=True)
class Keying:
    """A source's rows, grouped by some of their values."""

    source: Node
    columns: tuple[Node, ...]
    # The depth of the derived values that read it, or 0 if requests do. So no index is needed to build itself.
    level: int = 0

    @property
    def grouping(self) -> tuple[Node | str, ...]:
        """Equal for those that group the same rows alike. An int column has the same values when read as a number."""
        whole = [it for it in self.columns if it.family is Family.COLUMN and it.type in (types.INT, types.NUMBER)]
        return self.source, *[it.params["name"] if it in whole else it for it in self.columns]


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
    """Numbers or texts. Those that are searched ascend, and hold no null."""

    values: tuple[int | float | str | None, ...]
    is_searched: bool = True


@dataclass(frozen=True, slots=True)
class Zone:
    name: str


@dataclass(frozen=True, slots=True)
class TextStep:
    """An operator on text, with its parameters."""

    name: str
    params: tuple[Any, ...] = ()


Resource: TypeAlias = KeyPart | Series | Constants | Zone | TextStep


@dataclass(frozen=True, slots=True)
class Influence:
    """Which events a derived value can change for, when a row that it reads comes, goes or changes.

    They ask for the row's key, and became known from `lead` up to `reach` nanoseconds after it.
    """

    # The rows that are read.
    series: Series
    # The events, by the key that they ask for.
    askers: Keying
    lead: int
    reach: float
    # If not 0, the row stops mattering once so many newer ones of the series are in the window.
    newest: int
    # Whether the events are those that follow the row in its own stream.
    follows: bool


@dataclass(frozen=True, slots=True)
class Derivation:
    """The values on a tape that compute a derived value, the one with the code of its key, and what it depends on."""

    values: tuple[int, ...]
    key: int
    influence: Influence


def split(number: int | float) -> tuple[float, float]:
    """The high and low parts of an exact number."""
    high = float(number)
    return high, float(number - int(high)) if isinstance(number, int) else 0.0
