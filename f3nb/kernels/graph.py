"""The passes of linking that visit every value, compiled so that changing one feature of thousands stays quick.

A graph is an array of instructions whose operands are earlier values' numbers, not yet slots.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.jit import INT, inline, kernel, reads, writes
from f3nb.kernels.opcodes import CONSTANT, COPY, INSTRUCTION_SIZE, NONE, OPCODE, OUT, SPREAD, VALUE, A, D

Ints = NDArray[np.int32]
# For how a stage obtains a value that it does not compute.
IN_PLACE, AS_CONSTANT, BY_SPREADING = range(3)
FOR_EVER = 2**31 - 1
# How many instructions on a single row run as one loop.
BATCH = 128


@kernel(reads("int32", 2), writes("int32"))
def mark_operands(graph: Ints, marks: Ints) -> None:
    """Raises each value's mark to the highest among the values that need it, directly or not."""
    for value in range(len(graph) - 1, -1, -1):
        for field in range(A, D + 1):
            if graph[value, field] != NONE:
                marks[graph[value, field]] = max(marks[graph[value, field]], marks[value])


@kernel(reads("int32", 2), writes("int32"), INT, reads("int32"))
def mark_readers(graph: Ints, marks: Ints, step: int, stages: Ints) -> None:
    """Raises each value's mark to at least `step` above those of its operands in the same stage."""
    for value in range(len(graph)):
        for field in range(A, D + 1):
            operand = graph[value, field]
            if operand != NONE and stages[operand] == stages[value]:
                marks[value] = max(marks[value], marks[operand] + step)


@kernel(reads("int32", 2), reads("int32"), writes("bool_"), writes("int32"))
def depth_first(graph: Ints, sinks: Ints, pending: NDArray[np.bool_], order: Ints) -> int:
    """Orders the pending values so that each is computed just before the first sink that needs it."""
    stack = np.empty(len(graph) + 1, np.int32)
    count = 0
    for sink in sinks:
        stack[0], depth = sink, 1 if pending[sink] else 0
        while depth:
            value, field = stack[depth - 1], A
            while field <= D and (graph[value, field] == NONE or not pending[graph[value, field]]):
                field += 1
            if field <= D:
                stack[depth] = graph[value, field]
                depth += 1
            else:
                pending[value], order[count] = False, value
                count, depth = count + 1, depth - 1
    return count


@inline
def _emit_fetch(code: Ints, at: int, value: int, source: int, slot: int, access: int) -> None:
    for field in range(INSTRUCTION_SIZE):
        code[at, field] = NONE
    code[at, OPCODE] = CONSTANT if access == AS_CONSTANT else SPREAD if access else COPY
    code[at, OUT], code[at, A], code[at, VALUE] = slot, NONE if access == AS_CONSTANT else source, value


@kernel(
    *(reads("int32", 2), reads("int32"), reads("int32"), writes("int32"), writes("int32")),
    *(INT, reads("int32", 2), writes("int32", 2)),
)
def assign_slots(
    graph: Ints, order: Ints, access: Ints, last_read: Ints, slots: Ints, first: int, copies: Ints, code: Ints
) -> tuple[int, int]:
    """Writes a stage's instructions, giving a slot to each value that has none and reusing it after its last reader.

    `copies` pairs a value with a further slot that must receive it. Returns the number of instructions, and the
    number of slots used from `first` on.
    """
    for position in range(len(order)):
        for field in range(A, D + 1):
            if graph[order[position], field] != NONE:
                operand = graph[order[position], field]
                last_read[operand] = max(last_read[operand], position)
    free = np.empty(len(order) + 5, np.int32)
    sources = np.empty(D + 1, np.int32)
    count = used = spare = 0
    for position in range(len(order)):
        value = order[position]
        while spare < 5:
            # Fresh slots go under the freed ones, which are still in the cache. Unused ones are not counted.
            for i in range(spare, 0, -1):
                free[i] = free[i - 1]
            free[0], used, spare = first + used, used + 1, spare + 1
        for field in range(A, D + 1):
            operand = graph[value, field]
            sources[field] = NONE if operand == NONE else slots[operand]
            if operand != NONE and access[operand] != IN_PLACE:
                spare -= 1
                sources[field] = free[spare]
                _emit_fetch(code, count, operand, slots[operand], free[spare], access[operand])
                count += 1
        if slots[value] == NONE:
            spare -= 1
            slots[value] = free[spare]
        for field in range(INSTRUCTION_SIZE):
            code[count, field] = sources[field] if A <= field <= D else graph[value, field]
        code[count, OUT], code[count, VALUE] = slots[value], value
        count += 1
        # Only now, so that no instruction writes a slot that it reads.
        for field in range(A, D + 1):
            operand = graph[value, field]
            if operand != NONE and (access[operand] or (last_read[operand] == position and slots[operand] >= first)):
                free[spare], last_read[operand] = sources[field], FOR_EVER
                spare += 1
    for i in range(len(copies)):
        _emit_fetch(code, count + i, copies[i, 0], slots[copies[i, 0]], copies[i, 1], access[copies[i, 0]])
    highest = first - 1
    for at in range(count):
        highest = max(highest, code[at, OUT])
    return count + len(copies), highest + 1 - first


@kernel(reads("int32", 2), reads("int64"))
def batched(code: Ints, lengths: NDArray[np.int64]) -> Ints:
    """For a single row's code, in runs of these lengths. Each batch of a run keeps its place, but lies field by field,
    so that fields which it lacks stay out of the cache. Its first word has its length above its opcode's 16 bits.
    """
    result, first = np.empty(code.size, np.int32), 0
    for length in lengths:
        end = first + length
        while first < end:
            n = 1 if code[first, OPCODE] == CONSTANT else min(end - first, BATCH)
            for field in range(INSTRUCTION_SIZE):
                for i in range(n):
                    result[INSTRUCTION_SIZE * first + n * field + i] = code[first + i, field]
            result[INSTRUCTION_SIZE * first] |= n << 16
            first += n
    return result.reshape(code.shape)
