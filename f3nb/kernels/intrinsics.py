"""What numba lacks: pointers from addresses, calls through them, bit casts, and vectors of eight floats.

The lanes of a vector are added in one fixed order, so a sum has the same bits on any vector width.
"""

from __future__ import annotations

import mmap
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# For annotations only: inside kernels these are machine values.
Pointer: TypeAlias = Any
Lanes: TypeAlias = Any

WIDTH = 8
_I8, _I32, _I64, _F64 = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.DoubleType()
_FLOATS, _INTS = ir.VectorType(_F64, WIDTH), ir.VectorType(_I64, WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_lanes = _LanesType()
_float, _int = types.float64, types.int64
_floats, _ints = types.CPointer(_float), types.CPointer(_int)


def _instruction(signature: Any, emit: Callable[..., Any]) -> Any:
    """A function for kernels that compiles to whatever `emit(builder, *arguments)` builds."""
    typed = signature, lambda _context, builder, _signature, arguments: emit(builder, *arguments)
    by_arity: dict[int, Callable[..., Any]] = {
        1: lambda _, a: typed,
        2: lambda _, a, b: typed,
        3: lambda _, a, b, c: typed,
        4: lambda _, a, b, c, d: typed,
    }
    return intrinsic(by_arity[len(signature.args)])


def _pointer_from_address(numba_type: Any, llvm_type: Any) -> Any:
    return _instruction(types.CPointer(numba_type)(_int), lambda b, at: b.inttoptr(at, llvm_type.as_pointer()))


def _splat(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, WIDTH)(ir.Undefined)
    one = builder.insert_element(empty, value, _I32(0))
    return builder.shuffle_vector(one, empty, ir.VectorType(_I32, WIDTH)([0] * WIDTH))


def _load(builder: Any, pointer: Any, at: Any, vector: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(pointer, [at]), vector.as_pointer()), align=8)


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _INTS(list(range(WIDTH))), _splat(builder, count))


def _load_first(builder: Any, pointer: Any, at: Any, count: Any, rest: Any) -> Any:
    return builder.select(_first(builder, count), _load(builder, pointer, at, _FLOATS), _splat(builder, rest))


def _load_narrow(builder: Any, pointer: Any, at: Any) -> Any:
    narrow = ir.VectorType(ir.FloatType(), WIDTH)
    return builder.fpext(
        builder.load(builder.bitcast(builder.gep(pointer, [at]), narrow.as_pointer()), align=4), _FLOATS
    )


def _count_below(builder: Any, pointer: Any, at: Any, count: Any, limit: Any) -> Any:
    below = builder.icmp_signed("<", _load(builder, pointer, at, _INTS), _splat(builder, limit))
    return builder.ctpop(builder.zext(builder.bitcast(builder.and_(below, _first(builder, count)), _I8), _I64))


def _run_length(builder: Any, keys: Any, times: Any, at: Any) -> Any:
    following = builder.add(at, _I64(1))
    same = builder.icmp_signed("==", _load(builder, keys, at, _INTS), _load(builder, keys, following, _INTS))
    later = builder.icmp_signed("<=", _load(builder, times, at, _INTS), _load(builder, times, following, _INTS))
    breaks = builder.or_(builder.not_(builder.bitcast(builder.and_(same, later), _I8)), _I8(-128))
    return builder.add(builder.zext(builder.cttz(breaks, ir.IntType(1)(1)), _I64), _I64(1))


def _same_length(builder: Any, keys: Any, at: Any) -> Any:
    first = _splat(builder, builder.load(builder.gep(keys, [at])))
    others = builder.bitcast(builder.icmp_signed("!=", _load(builder, keys, at, _INTS), first), _I8)
    return builder.zext(builder.cttz(others, ir.IntType(1)(0)), _I64)


def _places_of(builder: Any, keys: Any, at: Any, key: Any) -> Any:
    equal = builder.icmp_signed("==", _load(builder, keys, at, _INTS), _splat(builder, key))
    return builder.zext(builder.bitcast(equal, _I8), _I64)


def _exchange(builder: Any, address: Any, value: Any) -> Any:
    return builder.atomic_rmw("xchg", builder.inttoptr(address, _I64.as_pointer()), value, "acq_rel")


def _tally(builder: Any, counts: Any, limits: Any, value: Any) -> Any:
    below = builder.icmp_signed("<", _splat(builder, value), builder.bitcast(limits, _INTS))
    return builder.bitcast(builder.sub(builder.bitcast(counts, _INTS), builder.sext(below, _INTS)), _FLOATS)


def _store(builder: Any, pointer: Any, at: Any, vector: Any) -> Any:
    builder.store(vector, builder.bitcast(builder.gep(pointer, [at]), _FLOATS.as_pointer()), align=8)
    return at


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _reduce(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for half in (4, 2, 1):
        parts = [ir.VectorType(_I32, half)(list(range(start, start + half))) for start in (0, half)]
        vector = combine(*[builder.shuffle_vector(vector, vector, part) for part in parts])
    return builder.extract_element(vector, _I32(0))


def _pick(builder: Any, condition: Any, yes: Any, no: Any) -> Any:
    choice = builder.select(condition, yes, no)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


def _folded_product(builder: Any, a: Any, b: Any) -> Any:
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(a, wide), builder.zext(b, wide))
    return builder.xor(builder.trunc(product, _I64), builder.trunc(builder.lshr(product, wide(64)), _I64))


def _prefetch(builder: Any, address: Any) -> Any:
    signature = ir.FunctionType(ir.VoidType(), [_I8.as_pointer(), _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [builder.inttoptr(address, _I8.as_pointer()), _I32(0), _I32(3), _I32(1)])
    return address


def _from_python(name: str, result: Any) -> Callable[..., Any]:
    """Calls one of Python's raw allocators, which need no GIL. Addresses and sizes are alike to the processor."""

    def emit(builder: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [_I64] * len(arguments))
        returned = builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)
        return returned if result == _I64 else arguments[0]

    return emit


def _ask_for_huge_pages(builder: Any, address: Any, size: Any) -> Any:
    if advice := getattr(mmap, "MADV_HUGEPAGE", 0):
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_I32, [_I64, _I64, _I32]), "madvise")
        builder.call(function, [address, size, _I32(advice)])
    return address


@intrinsic  # type: ignore[untyped-decorator]
def call_at(_: Any, address: Any, argument: Any) -> Any:
    """Calls the `jit.callee` at this address. What that raises, the caller raises."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention = context.call_conv
        function = builder.inttoptr(values[0], convention.get_function_type(types.none, [argument]).as_pointer())
        status, nothing = convention.call_function(builder, function, types.none, [argument], values[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return nothing

    return types.none(_int, argument), emit


floats = _pointer_from_address(_float, _F64)
ints = _pointer_from_address(_int, _I64)
int32s = _pointer_from_address(types.int32, _I32)
int16s = _pointer_from_address(types.int16, ir.IntType(16))
float32s = _pointer_from_address(types.float32, ir.FloatType())
octets = _pointer_from_address(types.uint8, _I8)
address_of = _instruction(_int(_ints), lambda builder, pointer: builder.ptrtoint(pointer, _I64))
# These widen a constant to its type. Otherwise a subroutine is compiled once more for each constant that it is given.
integer = _instruction(_int(_int), lambda _, value: value)
truth = _instruction(types.boolean(types.boolean), lambda _, value: value)
bits_of = _instruction(_int(_float), lambda builder, value: builder.bitcast(value, _I64))
from_bits = _instruction(_float(_int), lambda builder, value: builder.bitcast(value, _F64))
lowest_bit = _instruction(_int(_int), lambda builder, value: builder.cttz(value, ir.IntType(1)(1)))
count_bits = _instruction(_int(_int), lambda builder, value: builder.ctpop(value))
# pick(condition, yes, no) is never compiled to a branch, which would be mispredicted half of the time.
pick = _instruction(_int(types.boolean, _int, _int), _pick)
prefetch = _instruction(_int(_int), _prefetch)
# exchange(address, value) stores the value and gives the one before, in one step that other threads cannot part.
exchange = _instruction(_int(_int, _int), _exchange)
# reallocate(address or 0, bytes) gives the new address, or 0 if there is no memory.
reallocate = _instruction(_int(_int, _int), _from_python("PyMem_RawRealloc", _I64))
free = _instruction(_int(_int), _from_python("PyMem_RawFree", ir.VoidType()))
# ask_for_huge_pages(address of a page, bytes) does nothing on a system without them.
ask_for_huge_pages = _instruction(_int(_int, _int), _ask_for_huge_pages)
# The two halves of the full product, one xor the other.
folded_product = _instruction(_int(_int, _int), _folded_product)

splat = _instruction(_lanes(_float), _splat)
# load(pointer, at, count, rest): `count` values from pointer[at], then `rest` in the other lanes.
load = _instruction(_lanes(_floats, _int, _int, _float), _load_first)
# load_narrow(pointer, at): eight float32 from pointer[at].
load_narrow = _instruction(_lanes(types.CPointer(types.float32), _int), _load_narrow)
# count_below(pointer, at, count, limit): how many of up to eight integers from pointer[at] are below the limit.
count_below = _instruction(_int(_ints, _int, _int, _int), _count_below)
# same_length(keys, at): how many of eight keys from keys[at] on equal the first, without a break.
same_length = _instruction(_int(_ints, _int), _same_length)
# places_of(keys, at, key): a bit for each of eight keys from keys[at] on that equals this one.
places_of = _instruction(_int(_ints, _int, _int), _places_of)
# The next four treat lanes as int64. run_length(keys, times, at): for how many rows, up to eight, the key stays the
# same and the time does not fall. It reads nine. tally(counts, limits, value): adds one where value is below the limit.
run_length = _instruction(_int(_ints, _ints, _int), _run_length)
tally = _instruction(_lanes(_lanes, _lanes, _int), _tally)
load_ints = _instruction(_lanes(_ints, _int), lambda builder, pointer, at: _load(builder, pointer, at, _FLOATS))
store_ints = _instruction(_int(_ints, _int, _lanes), _store)
# if_known(x, value): `value` in the lanes where x is not NaN, and zero in the others.
if_known = _instruction(
    _lanes(_lanes, _lanes), lambda b, x, value: b.select(b.fcmp_ordered("==", x, x), value, _FLOATS([0.0] * WIDTH))
)
# greater(x, best): x where it is greater, which NaN never is.
greater = _instruction(_lanes(_lanes, _lanes), _greater)
lanes_sum = _instruction(_float(_lanes), lambda builder, vector: _reduce(builder, vector, builder.fadd))
lanes_max = _instruction(_float(_lanes), lambda b, vector: _reduce(b, vector, lambda x, y: _greater(b, x, y)))


def _define_operator(python: Callable[..., Any], llvm: str) -> None:
    """Not by `overload`, which would compile a function for each, all of one name."""
    type_callable(python)(lambda _context: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(python, _lanes, _lanes)(lambda _context, builder, _signature, both: getattr(builder, llvm)(*both))


for _python, _llvm in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _define_operator(_python, _llvm)
