"""The dense index: each computation ID gets plain numbers once, and everything after linking uses only those.

A tape only grows. The plans that follow one another in a runtime share one, which is why changing a feature costs
little more than that feature's own nodes.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from f3nb.concurrency import Turns
from f3nb.ir.node import Node
from f3nb.kernels.opcodes import CONSTANT, INPUT, INSTRUCTION_SIZE, NONE, OPCODE, A
from f3nb.plan.resources import Derivation, Resource

Item = TypeVar("Item")
_NO_OPERANDS = (NONE,) * 4


@dataclass(frozen=True)
class Graph:
    """A tape's values at one moment, as arrays."""

    instructions: NDArray[np.int32]
    constants: NDArray[np.int64]
    # The key whose order suits each value, or 0.
    orderings: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.constants)

    def given(self, values: Sequence[int]) -> Graph:
        """The same, but with these values as inputs."""
        instructions = self.instructions.copy()
        instructions[list(values)] = INPUT, *[NONE] * (INSTRUCTION_SIZE - 1)
        return replace(self, instructions=instructions)

    def extended(self, op: int, count: int, *operands: NDArray[np.int32] | int) -> Graph:
        """With so many more values at its end, of which the tape knows nothing."""
        added = np.full((count, INSTRUCTION_SIZE), NONE, np.int32)
        for field, values in [(OPCODE, op), *enumerate(operands, A)]:
            added[:, field] = values
        constants, orderings = np.pad(self.constants, (0, count)), np.pad(self.orderings, (0, count))
        return Graph(np.concatenate([self.instructions, added]), constants, orderings)


class Tape:
    """Values of one slot each, numbered so that operands come first, with no two alike."""

    def __init__(self) -> None:
        self.turns = Turns()
        # The values that hold each node's result.
        self.values_of: dict[str, tuple[int, ...]] = {}
        # A derived value is an input to what reads it. This is how it is computed.
        self.derivations: dict[str, Derivation] = {}
        self.current: Node | None = None
        self.resources: list[Resource] = []
        # The numbers of series, by a key that is quicker to make than the resource.
        self.series: dict[tuple[str, str | None, int, int], int] = {}
        # For each ordering, the values that make up its key. The first stands for the requests' own order.
        self.keys: list[tuple[int, ...]] = [()]
        self._numbers: dict[tuple[object, ...], int] = {}
        self._resource_numbers: dict[Resource, int] = {}
        self._ordering_numbers: dict[tuple[int, ...], int] = {}
        # Each value's row, and the node that it was first made for. One list, so that an interrupt cannot part them.
        self._values: list[tuple[tuple[int, ...], Node | None]] = []
        self._graph = Graph(np.empty((0, INSTRUCTION_SIZE), np.int32), np.empty(0, np.int64), np.empty(0, np.int32))
        self.zero = self.number(0.0)
        self.null = self.number(float("nan"))
        # Of the request. An event that stands for one has also when it became known, and its row in its source.
        self.clocks = self.time, self.known, self.row = [self.add(INPUT, detail=-clock) for clock in range(3)]

    def add(self, op: int, *operands: int, resource: int = NONE, ordering: int = 0, detail: int = 0) -> int:
        """The value of this operation. `detail` is a constant's bits, or tells inputs apart."""
        row = (op, NONE, *(operands + _NO_OPERANDS)[:4], resource, NONE, detail, ordering)
        value = self._numbers.get(row)
        if value is None:
            self._values.append((row, self.current))
            value = self._numbers[row] = len(self._values) - 1
        return value

    def __len__(self) -> int:
        return len(self._values)

    def origin(self, value: int) -> Node | None:
        return self._values[value][1]

    def new_input(self, part: int) -> int:
        """The high (0) or low (1) part of the current node, which the runtime supplies."""
        return self.add(INPUT, detail=2 * len(self) + part)

    def integer(self, value: int) -> int:
        return self.add(CONSTANT, detail=value)

    def number(self, value: float) -> int:
        return self.integer(struct.unpack("q", struct.pack("d", value))[0])

    def resource(self, resource: Resource) -> int:
        return _number(resource, self.resources, self._resource_numbers)

    def ordering(self, key: tuple[int, ...]) -> int:
        return _number(key, self.keys, self._ordering_numbers)

    def graph(self) -> Graph:
        old = self._graph
        if len(old) < len(self):
            rows = np.array([row for row, _ in self._values[len(old) :]], np.int64)
            self._graph = Graph(
                np.concatenate([old.instructions, rows[:, :INSTRUCTION_SIZE]], dtype=np.int32, casting="unsafe"),
                np.concatenate([old.constants, rows[:, -2]]),
                np.concatenate([old.orderings, rows[:, -1]], dtype=np.int32, casting="unsafe"),
            )
        return self._graph


def _number(item: Item, items: list[Item], numbers: dict[Item, int]) -> int:
    if item not in numbers:
        items.append(item)
        numbers[item] = len(items) - 1
    return numbers[item]
