"""The features that a call has computed."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.concurrency import cached_property
from f3nb.data import Numbers, arrow_to_pandas
from f3nb.ir.text import spell
from f3nb.kernels.results import EXPAND
from f3nb.plan.candidates import Shape
from f3nb.plan.layout import Layout, Split
from f3nb.plan.linked import Linked
from f3nb.runtime.arrays import AnyFloats, Floats
from f3nb.runtime.calls.frames import frame_of_blocks
from f3nb.runtime.coding import pandas_array, typed_array
from f3nb.runtime.failures import UnusableError
from f3nb.runtime.texts import CallTexts
from f3nb.runtime.threads import each, threads_for

# Gives, by name, any feature that is not a float.
Typed = Callable[[str], pa.Array]


class Values:
    """The features of some rows. Nothing here points into the index, so it stays valid whatever is appended."""

    def __init__(self, layout: Layout, outputs: AnyFloats, typed: Typed) -> None:
        """`outputs` has a row for each float feature."""
        self.layout, self.outputs, self._typed = layout, outputs, typed

    def __reduce__(self) -> tuple[type[Values], tuple[object, ...]]:
        layout, typed = self._detached()
        return Values, (layout, self.outputs, typed)

    def arrow(self, name: str) -> pa.Array:
        if name in self.layout.dense_positions:
            return pa.array(self.outputs[self.layout.dense_positions[name]], from_pandas=True)
        return self._typed(name)

    def frame(self, index: pd.Index, failures: Mapping[str, str]) -> pd.DataFrame:
        """Takes the float features as they lie, without a copy."""
        names, is_float = self.layout.names, self.layout.is_float
        blocks: list[tuple[Any, np.ndarray]] = [(self.outputs, np.flatnonzero(is_float))] if is_float.any() else []
        for position in np.flatnonzero(~is_float):
            array = self._pandas(names[position])
            is_time = isinstance(array, pd.arrays.DatetimeArray)
            blocks.append((array.reshape(1, -1) if is_time else array, np.array([position])))
        frame = frame_of_blocks(blocks, index, self.layout.labels.copy(deep=True))
        frame.attrs["failures"] = dict(failures)
        return frame

    def _pandas(self, name: str) -> Any:
        return arrow_to_pandas(self._typed(name))

    def _detached(self) -> tuple[Layout, Typed]:
        """Without the plan or the runtime's texts."""
        typed = {name: self._typed(name) for name in self.layout.typed_names}
        return Layout(self.layout.names, self.layout.is_float), functools.partial(operator.getitem, typed)


class OfBackfill(Values):
    def __init__(self, linked: Linked, outputs: Floats, columns: Floats, typed: Typed) -> None:
        super().__init__(linked, outputs, typed)
        self._places, self._columns = linked.typed, columns

    def _pandas(self, name: str) -> Any:
        node, column = self._places[name]
        array = pandas_array(Numbers(*self._columns[column : column + 2]), node.type)
        return super()._pandas(name) if array is None else array


class RequestValues(Values):
    """A request's float features have two forms. A subclass is given one, and makes the other if it is asked for."""

    split: Split
    # Each shared feature's value, and a row for each other.
    parts: tuple[AnyFloats, AnyFloats]

    def __reduce__(self) -> tuple[type[Values], tuple[object, ...]]:
        return OfCandidates, (*self._detached(), self.split, self.parts)


class OfOneRow(RequestValues):
    def __init__(self, linked: Linked, typed: Typed, shape: Shape, outputs: AnyFloats) -> None:
        self.layout, self._typed, self.outputs = linked, typed, outputs
        self._candidates, self._shape = linked.candidates, shape

    @cached_property
    def split(self) -> Split:  # type: ignore[override]
        return self._candidates(self._shape).split

    @cached_property
    def parts(self) -> tuple[AnyFloats, AnyFloats]:  # type: ignore[override]
        return self.outputs[self.split.shared_places, 0], self.outputs.take(self.split.candidate_places, axis=0)


class OfCandidates(RequestValues):
    def __init__(self, layout: Layout, typed: Typed, split: Split, parts: tuple[AnyFloats, AnyFloats]) -> None:
        self.layout, self._typed, self.split, self.parts = layout, typed, split, parts
        if not len(parts[0]):
            self.outputs = parts[1]

    @cached_property
    def outputs(self) -> AnyFloats:  # type: ignore[override]
        shared, own = self.parts
        whole = np.empty((len(self.split.varies), own.shape[1]), own.dtype)
        EXPAND[own.dtype](self.split.varies, shared, own, whole)
        return whole


def typed_features(linked: Linked, columns: Floats, texts: CallTexts, threads: int = 1) -> Typed:
    """`columns` are the program's roots that are not float features."""
    if linked.computed_keys:
        _check_keys(linked, columns)
    lists: dict[str, pa.Array] = {}

    def typed(name: str) -> pa.Array:
        if name in lists:
            return lists[name]
        node, column = linked.typed[name]
        return typed_array(Numbers(*columns[column : column + 2]), node.type, texts)

    if linked.lists:
        # Now, while the memory that their codes point into is sure to be there.
        arrays = each(typed, linked.lists, threads_for(4 * columns.size, threads))
        lists.update(zip(linked.lists, arrays, strict=True))
    texts.blocks.clear()
    return typed


def _check_keys(linked: Linked, columns: Floats) -> None:
    reasons = {}
    for column, node in linked.computed_keys.items():
        keys = columns[column]
        if len(bad := np.flatnonzero((keys > np.floor(keys)) | (np.abs(keys) >= 2**53))):
            reasons[node.id] = (
                f"The key {spell(node)} is {keys[bad[0]]} in row {bad[0]}, which is fractional or reaches 2^53. "
                "Make it whole, for example with .bucketize()."
            )
    if reasons:
        raise UnusableError(reasons)
