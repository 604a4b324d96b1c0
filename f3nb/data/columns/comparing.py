"""Which rows of two features' values differ, whatever their types."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.data.values import Mask, to_mask

_ANY_INTEGER = pa.decimal128(20, 0)


def differ(old: pa.Array, new: pa.Array, *, relative: float = 0, absolute: float = 0) -> Mask:
    """Two nulls are the same. So are two floats within these tolerances, also in lists."""
    within = functools.partial(differ, relative=relative, absolute=absolute)
    if old.equals(new):
        return np.zeros(len(old), np.bool_)
    is_, stored = pa.types, (old.type, new.type)
    either, both = (to_mask(combine(old.is_valid(), new.is_valid())) for combine in (pc.or_, pc.and_))
    if all(map(is_.is_large_list, stored)):
        alike = _same_lists(old, new, within)
    elif all(map(is_.is_struct, stored)):
        alike = ~(differ(old.field("id"), new.field("id")) | within(old.field("score"), new.field("score")))
    elif (relative or absolute) and all(map(is_.is_floating, stored)):
        alike = np.isclose(old.to_numpy(zero_copy_only=False), new.to_numpy(zero_copy_only=False), relative, absolute)
    elif old.type == new.type:
        alike = to_mask(pc.equal(old, new))
    elif all(is_.is_integer(it) or is_.is_decimal(it) for it in stored):
        alike = to_mask(pc.equal(old.cast(_ANY_INTEGER), new.cast(_ANY_INTEGER)))
    elif all(is_.is_integer(it) or is_.is_decimal(it) or is_.is_floating(it) or is_.is_boolean(it) for it in stored):
        alike = to_mask(pc.equal(old.cast(pa.float64(), safe=False), new.cast(pa.float64(), safe=False)))
    else:
        return either
    return np.asarray(either & ~(both & alike))


def _same_lists(old: pa.Array, new: pa.Array, items_differ: Callable[[pa.Array, pa.Array], Mask]) -> Mask:
    same = to_mask(pc.equal(old.value_lengths(), new.value_lengths())).copy()
    old, new = (each if same.all() else each.filter(same) for each in (old, new))
    sizes = old.value_lengths().to_numpy()
    rows, starts = np.flatnonzero(same)[sizes > 0], (sizes.cumsum() - sizes)[sizes > 0]
    same[rows] = ~np.logical_or.reduceat(items_differ(old.flatten(), new.flatten()), starts)
    return same
