"""Runs instructions over the shared buffer: the third and fourth mechanisms of F3 Lightning.

An instruction names its inputs and its result by slot number, fixed at link time, so running it takes no ID, no
dictionary and no Python. Slots count through the output columns, then the other full columns, then the buffer.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from f3nb.kernels.graph import BATCH
from f3nb.kernels.intrinsics import Pointer, call_at, int32s, ints, prefetch
from f3nb.kernels.jit import INT, inline, kernel, reads, writes
from f3nb.kernels.layout import DESCRIPTOR_SIZE, LIST_ROOM
from f3nb.kernels.opcodes import (
    CACHED,
    CONSTANT,
    INSTRUCTION_SIZE,
    NONE,
    OPCODE,
    OUT,
    RESOURCE,
    SPREAD,
    VALUE,
    A,
    B,
    C,
    D,
    Rows,
)

_SHORT_BLOCK, _AHEAD = 256, 4 * INSTRUCTION_SIZE
_SLOTS_AHEAD = 16


@inline
def _apply(loops: Pointer, op: int, rows: Rows) -> None:
    if not loops[op]:
        raise RuntimeError("An instruction's loop was not loaded.")
    call_at(loops[op], rows)


@inline
def _address(slot: int, areas: tuple[int, int, int, int, int, int, int, int]) -> int:
    outputs, output_stride, first_column, columns, column_stride, first_buffered, buffer, buffer_stride = areas
    if slot >= first_buffered:
        return buffer + (slot - first_buffered) * buffer_stride
    return columns + (slot - first_column) * column_stride if slot >= first_column else outputs + slot * output_stride


@inline
def _run_block(
    loops: Pointer,
    code: Pointer,
    count: int,
    n: int,
    areas: tuple[int, int, int, int, int, int, int, int],
    constants: Pointer,
    shared: Pointer,
    descriptors: int,
    resource: Pointer,
    texts: Pointer,
) -> None:
    for at in range(0, count * INSTRUCTION_SIZE, INSTRUCTION_SIZE):
        op, out = int(code[at + OPCODE]), _address(code[at + OUT], areas)
        # A short block's results are too scattered for the processor to foresee where the next ones go.
        if n <= _SHORT_BLOCK and at + _AHEAD < count * INSTRUCTION_SIZE and code[at + _AHEAD + OUT] < areas[2]:
            coming = _address(code[at + _AHEAD + OUT], areas)
            for line in range(coming, coming + min(8 * n, areas[1]), 64):
                prefetch(line)
        if (op == CONSTANT) | (op == SPREAD):
            value = constants[code[at + VALUE]] if op == CONSTANT else shared[code[at + A]]
            for i in range(n):
                ints(out)[i] = value
        elif op == CACHED:
            lines, slot = ints(_address(code[at + A], areas)), code[at + RESOURCE]
            for i in range(n):
                ints(out)[i] = ints(lines[i])[slot]
            # Slots are read in order, so each asks for an eighth of the rows' memory that is needed soon.
            for i in range(slot & 7, n, 8):
                prefetch(lines[i] + 8 * (slot + _SLOTS_AHEAD))
        else:
            a, b = _address(code[at + A], areas), _address(code[at + B], areas)
            c, d = _address(code[at + C], areas), _address(code[at + D], areas)
            resource[0] = descriptors + 8 * DESCRIPTOR_SIZE * code[at + RESOURCE]
            _apply(loops, op, Rows(n, out, a, b, c, d, resource, np.int64(0), texts))


@inline
def _run_single(
    loops: Pointer, code: Pointer, count: int, slots: Pointer, constants: Pointer, table: int, work: int, texts: Pointer
) -> None:
    """With one row there is no row loop to spread the dispatch over, so alike instructions take the rows' place."""
    out, resources = work, ints(work + 8 * BATCH * 5)
    at, end = 0, count * INSTRUCTION_SIZE
    while at < end:
        op, n = code[at] & 0xFFFF, int(code[at] >> 16)
        if op == CONSTANT:
            slots[code[at + OUT]] = constants[code[at + VALUE]]
        else:
            for operand in range(4):
                gathered, read = ints(work + 8 * BATCH * (operand + 1)), at + n * (A + operand)
                for i in range(n if code[read] != NONE else 0):
                    gathered[i] = slots[code[read + i]]
            for i in range(n if code[at + n * RESOURCE] != NONE else 0):
                resources[i] = table + 8 * DESCRIPTOR_SIZE * code[at + n * RESOURCE + i]
            a, b, c, d = out + 8 * BATCH, out + 16 * BATCH, out + 24 * BATCH, out + 32 * BATCH
            _apply(loops, op, Rows(n, out, a, b, c, d, resources, np.int64(1), texts))
            for i in range(n):
                slots[code[at + n * OUT + i]] = ints(out)[i]
        at += n * INSTRUCTION_SIZE


@kernel(
    *(reads("int64"), reads("int32", 2), reads("int64"), reads("int64", 2), reads("int64"), writes("float64")),
    *(writes("uint8", 2), INT, INT, writes("float64", 2), writes("float64", 2), INT, INT),
)
def run(
    loops: NDArray[np.int64],
    code: NDArray[np.int32],
    constants: NDArray[np.int64],
    descriptors: NDArray[np.int64],
    texts: NDArray[np.int64],
    shared: NDArray[np.float64],
    outputs: NDArray[np.uint8],
    output_size: int,
    output_offset: int,
    columns: NDArray[np.float64],
    buffer: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    """Runs the code on the rows from `start` to `stop`, one buffer's width at a time.

    If `start` is NONE, it is `graph.batched`, and runs on the row whose slots are `shared`. `loops` has each opcode's
    address. The outputs come as bytes, of which each value has `output_size`.
    """
    work = np.empty(6 * BATCH, np.int64)
    calls, program, count = ints(loops.ctypes.data), int32s(code.ctypes.data), len(code)
    values, known, words = ints(constants.ctypes.data), ints(shared.ctypes.data), ints(texts.ctypes.data)
    table, scratch = int(np.int64(descriptors.ctypes.data)), int(np.int64(work.ctypes.data))
    if start == NONE:
        _run_single(calls, program, count, known, values, table, scratch, words)
    else:
        block, results = buffer.shape[1], int(np.int64(outputs.ctypes.data))
        for row in range(start, stop, block):
            if row > start and len(texts) > LIST_ROOM and texts[LIST_ROOM] < 0:
                break
            areas = (
                *(results + output_size * (output_offset + row), outputs.shape[1], len(outputs)),
                *(int(np.int64(columns.ctypes.data)) + 8 * row, 8 * columns.shape[1], len(outputs) + len(columns)),
                *(int(np.int64(buffer.ctypes.data)), 8 * block),
            )
            _run_block(calls, program, count, min(block, stop - row), areas, values, known, table, ints(scratch), words)
    work[0] = 0  # Only its address was used above, so it would otherwise be freed too early.


@kernel(writes("float64", 2), INT, reads("int64"), reads("int32"))
def reorder(matrix: NDArray[np.float64], offset: int, columns: NDArray[np.int64], sources: NDArray[np.int32]) -> None:
    """In each of these columns, row i takes the value of row `sources[i]`. Rows count from the offset."""
    before = np.empty(len(sources), np.int64)
    for column in columns:
        values = ints(matrix[column, offset:].ctypes.data)
        for i in range(len(sources)):
            before[i] = values[i]
        for i in range(len(sources)):
            values[i] = before[np.uint32(sources[i])]


@kernel(reads("int32"), reads("int32"))
def places(order: NDArray[np.int32], rows: NDArray[np.int32]) -> NDArray[np.int32]:
    """Where each of the rows stands in the order."""
    place_of, found = np.empty(len(order), np.int32), np.empty(len(rows), np.int32)
    for i in range(len(order)):
        place_of[np.uint32(order[i])] = i
    for i in range(len(rows)):
        found[i] = place_of[np.uint32(rows[i])]
    return found


@kernel(reads("int64"), writes("float64", 2), INT, INT)
def put_integers(integers: NDArray[np.int64], columns: NDArray[np.float64], high: int, low: int) -> None:
    """Fills the columns of their two parts, of which either may be NONE."""
    for i in range(len(integers) if high != NONE else 0):
        columns[high, i] = integers[i]
    for i in range(len(integers) if low != NONE else 0):
        # Both halves are exact as floats, and so is each step.
        columns[low, i] = (integers[i] >> 32) * 2.0**32 - float(integers[i]) + (integers[i] & 0xFFFFFFFF)
