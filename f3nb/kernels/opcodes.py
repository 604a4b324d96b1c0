"""The instruction set. A loop in `families` gets its opcode by being defined, and no opcode leaves the process.

Every value is one 64-bit slot. Numbers, bools and the codes of text and of lists are floats, with NaN for null. An
integer or a time takes two: `high`, the nearest float, and `low`, the exact remainder. A float that is compared has
the epsilon of its narrow type there, if it had one. Positions, key codes, hash states and the request's time are int64.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
from numba.extending import intrinsic

from f3nb.kernels.intrinsics import Pointer, floats, ints
from f3nb.kernels.jit import INT, Unit, callee, inline
from f3nb.kernels.trees import load_builders

# An instruction's fields. A to D are the slots that it reads, or NONE.
OPCODE, OUT, A, B, C, D, RESOURCE, VALUE = range(8)
INSTRUCTION_SIZE = 8
NONE = -1
# INPUT is a request field or an event column, which the runtime fills in. SPREAD repeats a value that was computed
# once for all candidates. TEXT is an operator on text, for which the interpreter hands over to Arrow. CACHED
# reads, from each row's line of an aggregate cache, the slot that its RESOURCE names.
INPUT, CONSTANT, SPREAD, TEXT, CACHED, COPY = range(6)

# For the parameters of `each_row`: the descriptor of the instruction's resource, and the call's pools of text.
Resource: TypeAlias = Any
Texts: TypeAlias = Any


class Rows(NamedTuple):
    """One instruction on `n` values: the addresses of its slots. Value i reads `resources[i * step]`."""

    n: int
    out: int
    a: int
    b: int
    c: int
    d: int
    resources: Pointer
    step: Any
    texts: Pointer


_POINTER = numba.types.CPointer(INT)
ROWS_TYPE = numba.types.NamedTuple([*[INT] * 6, _POINTER, INT, _POINTER], Rows)
_PARAMETER_TYPES = {"float": numba.float64, "int": INT, "Resource": _POINTER, "Texts": _POINTER}


class Op(int):
    """An opcode, with all that is known of it."""

    name: str
    unit: Unit | None
    # The summary trees of its stream that it reads, and ROWS if it reads those.
    trees: tuple[int, ...]
    # Whether it slides one state along rows in key and time order, and so gains from long blocks.
    sweeps: bool
    # Whether its results are lists that it makes, as `making` describes.
    makes_lists: bool = False
    # The fields of what it calls among `trees.BUILDERS`, besides its trees.
    calls: tuple[int, ...] = ()


OPS: list[Op] = []
OP_NAMED: dict[str, Op] = {}
# The address of each opcode's loop, once it is loaded.
LOOPS = np.zeros(1024, np.int64)


def load_loops(codes: Iterable[int]) -> None:
    for code in codes:
        if not LOOPS[code] and (unit := OPS[code].unit):
            load_builders([*OPS[code].trees, *OPS[code].calls])
            LOOPS[code] = unit.load()


def loop(
    name: str = "", *, trees: tuple[int, ...] = (), sweeps: bool = False, makes_lists: bool = False
) -> Callable[[Callable[[Rows], None]], Op]:
    """Makes an opcode of a function that works through `Rows`."""

    def define(function: Callable[[Rows], None]) -> Op:
        function.__name__ = name or function.__name__
        op = _add(function.__name__.removesuffix("_"), callee(function, ROWS_TYPE), trees, sweeps)
        op.makes_lists = makes_lists
        return op

    return define


def each_row(*, trees: tuple[int, ...] = ()) -> Callable[[Callable[..., float]], Op]:
    """Makes an opcode of a function of one row. Its annotations say what it takes: a `float` or an `int` from each
    slot in turn, its `Resource`, or the `Texts`. The compiler vectorises the loop where it can.
    """

    return lambda function: loop(function.__name__, trees=trees)(row_loop(function))


def row_loop(function: Callable[..., float]) -> Callable[[Rows], None]:
    *parameters, result = function.__annotations__.values()
    step, arguments, values = inline(function), _reader(parameters), floats if result == "float" else ints

    def run(rows: Rows) -> None:
        out = values(rows.out)
        for i in range(rows.n):
            out[i] = step(*arguments(rows, i))

    return run


def _reader(parameters: list[str]) -> Any:
    """A function for kernels that gives row i's arguments. Unlike one in Python, it takes no time to compile."""
    given = numba.types.Tuple([_PARAMETER_TYPES[parameter] for parameter in parameters])

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        rows, i = Rows(*numba.core.cgutils.unpack_tuple(builder, arguments[0])), arguments[1]
        slots, values = iter([rows.a, rows.b, rows.c, rows.d]), []
        for parameter, type_ in zip(parameters, map(context.get_value_type, given), strict=True):
            if parameter == "Texts":
                values.append(rows.texts)
            elif parameter == "Resource":
                address = builder.load(builder.gep(rows.resources, [builder.mul(i, rows.step)]))
                values.append(builder.inttoptr(address, type_))
            else:
                values.append(builder.load(builder.gep(builder.inttoptr(next(slots), type_.as_pointer()), [i])))
        return context.make_tuple(builder, given, values)

    return intrinsic(lambda _, rows, i: (given(ROWS_TYPE, INT), emit))


def _add(name: str, unit: Unit | None = None, trees: tuple[int, ...] = (), sweeps: bool = False) -> Op:
    op = Op(len(OPS))
    op.name, op.unit, op.trees, op.sweeps = name, unit, trees, sweeps
    if OP_NAMED.setdefault(name, op) is not op:
        raise ValueError(f"Two loops are named {name!r}.")
    OPS.append(op)
    return op


for _name in ("input", "constant", "spread", "on_text", "cached"):
    _add(_name)


@each_row()
def copy(x: float) -> float:
    return x
