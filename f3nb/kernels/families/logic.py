"""Comparisons of exact numbers, three-valued logic, and choices."""

from __future__ import annotations

import math
from collections.abc import Callable

from f3nb.kernels.intrinsics import floats
from f3nb.kernels.jit import inline
from f3nb.kernels.opcodes import Op, Rows, Texts, each_row, loop
from f3nb.kernels.scalars import NULL, at_shared_precision, clean, is_below, is_narrow, order_of_texts


def _comparison(function: Callable[[float, float, float, float], bool]) -> Op:
    """Narrow floats are rare, so they have a loop of their own, and the other one is vectorised."""
    holds = inline(function)

    @loop(function.__name__)
    def compare(rows: Rows) -> None:
        out, a, a_low, b, b_low = floats(rows.out), floats(rows.a), floats(rows.b), floats(rows.c), floats(rows.d)
        has_narrow = False
        for i in range(rows.n):
            has_narrow |= is_narrow(a_low[i]) | is_narrow(b_low[i])
        for i in range(rows.n if has_narrow else 0):
            x, x_low, y, y_low = at_shared_precision(a[i], a_low[i], b[i], b_low[i])
            out[i] = NULL if math.isnan(x) | math.isnan(y) else 1.0 if holds(x, x_low, y, y_low) else 0.0
        for i in range(0 if has_narrow else rows.n):
            is_true = holds(a[i], a_low[i], b[i], b_low[i])
            out[i] = NULL if math.isnan(a[i]) | math.isnan(b[i]) else 1.0 if is_true else 0.0

    return compare


@_comparison
def equal(a: float, a_low: float, b: float, b_low: float) -> bool:
    return (a == b) & (a_low == b_low)


@_comparison
def not_equal(a: float, a_low: float, b: float, b_low: float) -> bool:
    return (a != b) | (a_low != b_low)


@_comparison
def less(a: float, a_low: float, b: float, b_low: float) -> bool:
    return is_below(a, a_low, b, b_low)


@_comparison
def less_equal(a: float, a_low: float, b: float, b_low: float) -> bool:
    return not is_below(b, b_low, a, a_low)


@each_row()
def text_order(a: float, b: float, texts: Texts) -> float:
    return NULL if math.isnan(a) or math.isnan(b) else order_of_texts(texts, a, b)


@each_row()
def narrow_or(low: float, otherwise: float) -> float:
    return low if is_narrow(low) else otherwise


@each_row()
def and_(a: float, b: float) -> float:
    return 0.0 if (a == 0.0) | (b == 0.0) else 1.0 if a == b else NULL


@each_row()
def or_(a: float, b: float) -> float:
    return 1.0 if (a == 1.0) | (b == 1.0) else 0.0 if a == b else NULL


@each_row()
def not_(x: float) -> float:
    return clean(1.0 - x)


@each_row()
def is_null(x: float) -> float:
    return 1.0 if math.isnan(x) else 0.0


@each_row()
def where(condition: float, yes: float, no: float) -> float:
    return clean(yes if condition == 1.0 else no)


@each_row()
def where_known(condition: float, yes: float, no: float) -> float:
    return clean(yes if condition == 1.0 else no if condition == 0.0 else NULL)
