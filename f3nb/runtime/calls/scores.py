"""What a call returns."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.data import Numbers, arrow_to_pandas
from f3nb.errors import DataError, F3Error, did_you_mean
from f3nb.ir.text import spell
from f3nb.plan.layout import Layout
from f3nb.plan.linked import Linked
from f3nb.runtime.arrays import Floats
from f3nb.runtime.calls.frames import frame_of_blocks
from f3nb.runtime.coding import typed_array
from f3nb.runtime.failures import UnusableError
from f3nb.runtime.texts import CallTexts
from f3nb.runtime.threads import each, threads_for


class UnknownFeatureError(F3Error, KeyError):
    __str__ = DataError.__str__


class Values:
    """The features of some rows. Nothing here points into the index, so it stays valid whatever is appended."""

    __slots__ = ("_typed", "layout", "outputs")

    def __init__(self, layout: Layout, outputs: Floats, typed: Callable[[str], pa.Array]) -> None:
        """`outputs` has a row for each float feature, and `typed` gives any other by name."""
        self.layout, self.outputs, self._typed = layout, outputs, typed

    @classmethod
    def computed(cls, linked: Linked, outputs: Floats, columns: Floats, texts: CallTexts, threads: int = 1) -> Values:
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
        return cls(linked, outputs, typed)

    def __reduce__(self) -> tuple[type[Values], tuple[object, ...]]:
        """Only the values, without the plan or the runtime's texts."""
        typed = {name: self._typed(name) for name in self.layout.typed_names}
        layout = Layout(self.layout.names, self.layout.is_float)
        return Values, (layout, self.outputs, functools.partial(operator.getitem, typed))

    def arrow(self, name: str) -> pa.Array:
        if name in self.layout.dense_positions:
            return pa.array(self.outputs[self.layout.dense_positions[name]], from_pandas=True)
        return self._typed(name)

    def frame(self, index: pd.Index, failures: Mapping[str, str]) -> pd.DataFrame:
        """Takes the float features as they lie, without a copy."""
        names, is_float = self.layout.names, self.layout.is_float
        blocks: list[tuple[Any, np.ndarray]] = [(self.outputs, np.flatnonzero(is_float))] if is_float.any() else []
        for position in np.flatnonzero(~is_float):
            array = arrow_to_pandas(self._typed(names[position]))
            is_time = isinstance(array, pd.arrays.DatetimeArray)
            blocks.append((array.reshape(1, -1) if is_time else array, np.array([position])))
        frame = frame_of_blocks(blocks, index, self.layout.labels.copy(deep=True))
        frame.attrs["failures"] = dict(failures)
        return frame


class Scores:
    """The features of one request, with a row for each candidate. `scores[name]` is one feature, of any type.

    Attributes:
        plan_id: The plan that answered.
        failures: With errors="isolate", why features are null in this call, by name.

    >>> scores["same_ad"].tolist(), scores.plan_id == plan.id, scores.failures
    ([2.0, 1.0], True, {})
    """

    __slots__ = ("_values", "failures", "plan_id")

    def __init__(self, values: Values, plan_id: str, failures: dict[str, str]) -> None:
        self._values = values
        self.plan_id = plan_id
        self.failures = failures

    def __reduce__(self) -> tuple[type[Scores], tuple[object, ...]]:
        return Scores, (self._values, self.plan_id, self.failures)

    @property
    def dense(self) -> Floats:
        """Rows by float features, with NaN for null. Each feature's values are contiguous.

        >>> scores.dense.tolist()
        [[12.0, 2.0], [12.0, 1.0]]
        """
        return self._values.outputs.T

    @property
    def dense_names(self) -> tuple[str, ...]:
        """The columns of `dense`: the float features, in the plan's order.

        >>> scores.dense_names
        ('spend', 'same_ad')
        """
        return self._values.layout.dense_names

    def __getitem__(self, name: str) -> Any:
        """One feature: a NumPy array of floats, or else a pandas array."""
        layout = self._values.layout
        if name in layout.dense_positions:
            return self._values.outputs[layout.dense_positions[name]]
        if name not in layout.typed_names:
            raise UnknownFeatureError(f"These scores have no feature {name!r}. {did_you_mean(name, layout.names)}")
        return arrow_to_pandas(self._values.arrow(name))

    def to_pandas(self) -> pd.DataFrame:
        """A frame of all features, lists included.

        >>> scores.to_pandas().to_dict("list")
        {'spend': [12.0, 12.0], 'same_ad': [2.0, 1.0]}
        """
        return self._values.frame(pd.RangeIndex(len(self.dense)), self.failures).copy()

    def to_arrow(self) -> pa.Table:
        """An Arrow table of all features, in which a null float is null and not NaN.

        >>> scores.to_arrow().to_pylist()
        [{'spend': 12.0, 'same_ad': 2.0}, {'spend': 12.0, 'same_ad': 1.0}]
        """
        return pa.table({name: self._values.arrow(name) for name in self._values.layout.names})

    def __repr__(self) -> str:
        features = len(self._values.layout.names)
        return f"<Scores of plan {self.plan_id[:8]}: {len(self.dense):,} rows, {features:,} features>"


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
