"""What a call returns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.data import Numbers, arrow_to_pandas
from f3nb.errors import DataError, F3Error, did_you_mean
from f3nb.ir import types
from f3nb.ir.text import spell
from f3nb.plan.linked import Linked
from f3nb.runtime.arrays import Floats
from f3nb.runtime.binding import Binding
from f3nb.runtime.failures import UnusableError
from f3nb.runtime.frames import frame_of_blocks
from f3nb.runtime.lists import list_array, typed_array
from f3nb.runtime.texts import CallTexts
from f3nb.runtime.threads import each, threads_for


class UnknownFeatureError(F3Error, KeyError):
    __str__ = DataError.__str__


class Values:
    """The features of some rows. Nothing here points into the index, so it stays valid whatever is appended."""

    __slots__ = ("_columns", "_lists", "_texts", "linked", "outputs")

    def __init__(
        self, linked: Linked, binding: Binding, outputs: Floats, columns: Floats, texts: CallTexts, threads: int = 1
    ) -> None:
        """`outputs` has a row for each float feature, and `columns` the program's other roots."""
        self.linked, self.outputs, self._columns, self._texts = linked, outputs, columns, texts
        if linked.computed_keys:
            _check_keys(linked, columns)
        self._lists: dict[str, pa.Array] = {}
        if linked.lists:
            threads = threads_for(4 * columns.size, threads)
            lists = each(lambda it: list_array(binding, it, columns, texts), list(linked.lists.values()), threads)
            self._lists.update(zip(linked.lists, lists, strict=True))

    def arrow(self, name: str) -> pa.Array:
        if name in self._lists:
            return self._lists[name]
        if name not in self.linked.typed:
            return pa.array(self.outputs[self.linked.dense_positions[name]], from_pandas=True)
        node, column, _ = self.linked.typed[name]
        return typed_array(Numbers(*self._columns[column : column + 2]), node.type, self._texts)

    def frame(self, index: pd.Index, failures: Mapping[str, str]) -> pd.DataFrame:
        """Takes the float features as they lie, without a copy."""
        names, typed, is_float = self.linked.names, self.linked.typed, self.linked.is_float
        blocks: list[tuple[Any, np.ndarray]] = [(self.outputs, np.flatnonzero(is_float))] if is_float.any() else []
        for position in np.flatnonzero(~is_float):
            array = arrow_to_pandas(self.arrow(names[position]))
            is_time = typed[names[position]].node.type == types.DATETIME
            blocks.append((array.reshape(1, -1) if is_time else array, np.array([position])))
        frame = frame_of_blocks(blocks, index, self.linked.labels.copy(deep=True))
        frame.attrs["failures"] = dict(failures)
        return frame


class Scores:
    """The features of one request, with a row for each candidate."""

    __slots__ = ("_values", "failures", "plan_id")

    def __init__(self, values: Values, plan_id: str, failures: dict[str, str]) -> None:
        self._values = values
        self.plan_id = plan_id
        self.failures = failures

    @property
    def dense(self) -> Floats:
        """Rows by float features, with NaN for null. Each feature's values are contiguous."""
        return self._values.outputs.T

    @property
    def dense_names(self) -> tuple[str, ...]:
        return self._values.linked.dense_names

    def __getitem__(self, name: str) -> Any:
        """One feature: a NumPy array of floats, or else a pandas array."""
        linked = self._values.linked
        if name in linked.dense_positions:
            return self._values.outputs[linked.dense_positions[name]]
        if name not in linked.typed:
            raise UnknownFeatureError(f"These scores have no feature {name!r}. {did_you_mean(name, linked.names)}")
        return arrow_to_pandas(self._values.arrow(name))

    def to_pandas(self) -> pd.DataFrame:
        return self._values.frame(pd.RangeIndex(len(self.dense)), self.failures).copy()

    def to_arrow(self) -> pa.Table:
        return pa.table({name: self._values.arrow(name) for name in self._values.linked.names})

    def __repr__(self) -> str:
        features = len(self._values.linked.names)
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
