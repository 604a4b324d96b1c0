"""The form of an operator's entry: all that is known of it, short of how it is computed."""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from f3nb.ir.params import Check
from f3nb.ir.types import ListOf

if TYPE_CHECKING:
    from f3nb.ir.node import Node

# Gives an input as code, or in words. It stops at a budget, so an entry uses it for every input.
Describe: TypeAlias = Callable[["Node"], str]


class Family(enum.Enum):
    """What passes over a graph ask of a node, in place of its operator's name."""

    SOURCE = enum.auto()
    COLUMN = enum.auto()
    # Of the request.
    FIELD = enum.auto()
    CONSTANT = enum.auto()
    CLOCK = enum.auto()
    FILTER = enum.auto()
    # Makes each event of a source the request of all that reads these rows.
    ASKER = enum.auto()
    KEY = enum.auto()
    # A window of a key's events, or a table's row.
    SELECTION = enum.auto()
    LOOKUP = enum.auto()
    AGGREGATE = enum.auto()
    # Makes a list of a window's values.
    LIST = enum.auto()
    # Reads the elements of a list.
    ELEMENTS = enum.auto()
    ARITHMETIC = enum.auto()
    LOGIC = enum.auto()
    NORMALISE = enum.auto()
    HASH = enum.auto()
    TEXT = enum.auto()


LEAVES = (Family.COLUMN, Family.FIELD, Family.CONSTANT, Family.CLOCK)
# These stand for some of a source's rows, and not for a value.
ROWS = (Family.FILTER, Family.ASKER, Family.KEY, Family.SELECTION)
# These turn a selection into a value.
READERS = (Family.LOOKUP, Family.AGGREGATE, Family.LIST)


class Work(enum.StrEnum):
    """How a reader finds its value. Only a scan takes longer as its window holds more."""

    ROW = "finds a row"
    SUMMARIES = "reads summaries"
    NEWEST = "copies the newest"
    SCAN = "visits every event"


def format_2(_: Node) -> int:
    return 2


def format_2_on_lists(node: Node) -> int:
    return 2 if any(isinstance(each.type, ListOf) for each in (node, *node.operands)) else 1


def format_2_with(*params: str) -> Callable[[Node], int]:
    return lambda node: 1 if node.params.keys().isdisjoint(params) else 2


@dataclass(frozen=True, eq=False, repr=False)
class Operator:
    name: str
    family: Family
    # Each input's name, with the types that it may have.
    inputs: Mapping[str, Collection[str]]
    # The result's type, or how that follows from the parameters and the inputs' types.
    gives: str | Callable[[Mapping[str, Any], Sequence[str]], str]
    # Its meaning in words. A template names inputs and parameters.
    phrase: str | Callable[[Node, Describe], str] = ""
    # A change of results takes a new version, whose entry stands beside the old one.
    version: int = 1
    # The first format of configs that can hold such a node.
    format: Callable[[Node], int] = lambda _: 1

    # The types of any number of further inputs.
    more: Collection[str] = ()
    params: Mapping[str, Check] = field(default_factory=dict)
    # A parameter at its default is left out of the ID, so a default never changes.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # Two inputs that must be of one kind: both numbers, both text or both times.
    alike: tuple[str, str] | None = None
    # Raises a DefinitionError unless the inputs and parameters suit each other.
    check: Callable[[Sequence[Node], Mapping[str, Any]], None] | None = None
    # Set only where swapping the inputs gives the same bits.
    commutative: bool = False
    # Puts inputs whose order has no meaning into the one order that the ID holds.
    arrange: Callable[[Sequence[Node]], Sequence[Node]] | None = None

    # In code it is its symbol if it has one, else its spelling, else a method of its first input.
    symbol: str = ""
    spelling: Callable[[Node, Describe], str] | None = None
    # The method's name, if that is not its own.
    method: str = ""
    # The symbol and the phrase that hold with the two inputs swapped, so that a constant can come last.
    mirrored_symbol: str = ""
    mirrored_phrase: str = ""
    # Whether its phrase needs brackets inside another. That of a symbol between two inputs always does.
    is_loose: bool = False
    # Its box in a graph, if that is not its symbol or a call.
    label: Callable[[Node], str] | None = None

    # For each request, in units of one arithmetic operation. A scan's events and a list's items come on top.
    cost: int = 1
    work: Work | None = None
    # The most items that its list can have.
    length: Callable[[Node], int] = lambda _: 0
    # Nanoseconds before the request's time from which its source must be complete.
    reach: Callable[[Node], float] | None = None
    # How old, in nanoseconds, the youngest row is that a selection can hold.
    lead: Callable[[Node], int] = lambda _: 0
    # How many of the newest rows a reader needs, or of the newest values if it skips nulls. 0 if it needs all.
    newest: Callable[[Node], int] = lambda _: 0
    # Whether it adds up blocks of a key's events, so that its last bits depend on how many come before its window.
    adds_blocks: bool = False
    # Whether it needs to know what happened after the request, as only a label may.
    is_for_labels: Callable[[Node], bool] = lambda _: False
    # The release checks measure how often such a step makes a null of a value, and how often it changes one.
    has_domain: bool = False
    clips: bool = False

    @property
    def is_infix(self) -> bool:
        return bool(self.symbol) and len(self.inputs) == 2

    @property
    def handed_on(self) -> tuple[int, ...]:
        """The places of the inputs whose values or elements it returns, so that its type follows from theirs."""
        if isinstance(self.gives, str) or self.family in (*LEAVES, *ROWS) or "type" in self.params:
            return ()
        return tuple(place for place, name in enumerate(self.inputs) if name in (self.alike or ("x", "list")))

    @property
    def title(self) -> str:
        """As users know it, to start a sentence with."""
        if self.symbol:
            return "A comparison" if self.alike else f"The operator {self.symbol}"
        return f"{self.method or self.name}()"
