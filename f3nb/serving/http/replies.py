"""Scores as JSON or as Arrow IPC. docs/reference/server.md specifies both."""

from __future__ import annotations

import datetime
import functools
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
import orjson
import pyarrow as pa

from f3nb.data.values import Floats
from f3nb.ir.types import FLOAT
from f3nb.plan import Plan
from f3nb.runtime import Scores

JSON: Final = "application/json"
ARROW: Final = "application/vnd.apache.arrow.stream"
Chunks: TypeAlias = list[bytes | memoryview]

# From this many rows on, a NumPy view of a feature's values costs less than a list of them.
_MANY_ROWS: Final = 4
# No other thread runs while orjson does, so it gets only this many floats, or bytes of other values, at a time.
_AT_ONCE: Final = 2**18
_WORTH_NOT_COPYING: Final = 2**19
_RECORD: Final = ["plan_id", "rows", "dense_names", "dense", "other", "failures"]
_NO_FAILURES: Final = pa.array([[]], pa.map_(pa.string(), pa.string()))


class Predictions(NamedTuple):
    values: Floats
    classes: Sequence[Any] | None


class Columns:
    """The names in a reply, which are the same for every call with one plan and selection."""

    def __init__(self, plan: Plan, selection: tuple[str, ...] | None) -> None:
        configs = plan.configs
        self.plan_id = plan.id
        self.names = plan.features if selection is None else selection
        self.dense_names = [name for name in self.names if configs[name].type == FLOAT]
        self.other_names = [name for name in self.names if configs[name].type != FLOAT]

    @functools.cached_property
    def arrow_constants(self) -> tuple[pa.Array, pa.Array]:
        return pa.array([self.plan_id], pa.string()), _one_list(pa.array(self.dense_names, pa.string()))

    @functools.cached_property
    def name_set(self) -> frozenset[str]:
        return frozenset(self.names)


def to_json(scores: Scores, columns: Columns, failures: Mapping[str, str], predictions: Predictions | None) -> Chunks:
    rest: dict[str, object] = {"failures": failures}
    if predictions is not None:
        rest["predictions"] = predictions.values
        if predictions.classes is not None:
            rest["classes"] = predictions.classes
    by_feature = np.ascontiguousarray(scores.dense.T)
    rows = by_feature.shape[1]
    features = dict(zip(columns.dense_names, by_feature if rows >= _MANY_ROWS else by_feature.tolist(), strict=True))
    if columns.other_names:
        features |= {name: _json_values(_array(scores, name)) for name in columns.other_names}
        features = {name: features[name] for name in columns.names}
    if rows * len(features) <= _AT_ONCE:
        return [_dumps({"plan_id": columns.plan_id, "features": features, **rest})]
    chunks: Chunks = [b'{"plan_id":%s,"features":{' % _dumps(columns.plan_id)]
    step, items = max(_AT_ONCE // rows, 1), list(features.items())
    for start in range(0, len(items), step):
        chunks += [b"," if start else b"", memoryview(_dumps(dict(items[start : start + step])))[1:-1]]
    return [*chunks, b"},", memoryview(_dumps(rest))[1:]]


def _json_values(array: pa.Array) -> orjson.Fragment:
    """A few rows at a time, since as Python objects they take many times their size."""
    step = max(len(array) * _AT_ONCE // max(array.get_total_buffer_size(), 1), 1)
    if step >= len(array):
        return orjson.Fragment(_dumps(_cells(array)))
    pieces = (_dumps(_cells(array[start : start + step]))[1:-1] for start in range(0, len(array), step))
    return orjson.Fragment(b"[%s]" % b",".join(pieces))


def _cells(array: pa.Array) -> Any:
    """Lists of numbers as NumPy views, which spares a Python object for each element. orjson writes NaN as null."""
    items = array.flatten() if pa.types.is_large_list(array.type) else None
    if items is None or not (
        pa.types.is_float64(items.type) or (pa.types.is_integer(items.type) and not items.null_count)
    ):
        return array.to_pylist()
    values, lengths = items.to_numpy(zero_copy_only=False), array.value_lengths()
    ends = lengths.fill_null(0).to_numpy().cumsum().tolist()
    return [None if n is None else values[end - n : end] for n, end in zip(lengths.to_pylist(), ends, strict=True)]


def _dumps(content: object) -> bytes:
    return orjson.dumps(content, _plain, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_PASSTHROUGH_DATETIME)


def _plain(value: object) -> int | str:
    if isinstance(value, Decimal):
        return int(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat().replace("+00:00", "Z")
    raise TypeError(f"{type(value).__name__} is no feature's type.")


def to_arrow(scores: Scores, columns: Columns, failures: Mapping[str, str], predictions: Predictions | None) -> Chunks:
    """One record, whose `dense` list is the runtime's own memory. A column for each feature would cost far more."""
    rows = len(scores.dense)
    plan_id, dense_names = columns.arrow_constants
    row_count, other = _for_rows(rows)
    if columns.other_names:
        arrays = [_array(scores, name) for name in columns.other_names]
        other = _one_list(pa.StructArray.from_arrays(arrays, columns.other_names))
    values = pa.py_buffer(np.ascontiguousarray(scores.dense.T))
    dense = _one_list(pa.Array.from_buffers(pa.float64(), scores.dense.size, [None, values]))
    reasons = pa.array([list(failures.items())], _NO_FAILURES.type) if failures else _NO_FAILURES
    batch = pa.RecordBatch.from_arrays([plan_id, row_count, dense_names, dense, other, reasons], _RECORD)
    if predictions is not None:
        batch = batch.append_column("predictions", _one_list(pa.array(predictions.values.ravel())))
        if predictions.classes is not None:
            batch = batch.append_column("classes", _one_list(pa.array(predictions.classes)))
    if scores.dense.nbytes < _WORTH_NOT_COPYING:
        stream = pa.BufferOutputStream()
        _write(batch, stream)
        return [memoryview(stream.getvalue()).cast("B")]
    collector = _Collector()
    _write(batch, pa.PythonFile(collector, "w"))
    return collector.chunks()


@functools.lru_cache(maxsize=1024)
def _for_rows(rows: int) -> tuple[pa.Array, pa.Array]:
    """The column `rows`, and `other` for a reply of floats alone."""
    return pa.array([rows], pa.int64()), _one_list(pa.Array.from_buffers(pa.struct([]), rows, [None], children=[]))


def _write(batch: pa.RecordBatch, sink: pa.NativeFile) -> None:
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)


def _array(scores: Scores, name: str) -> pa.Array:
    """`scores[name]` would go through pandas, and `to_arrow` would also convert every float feature."""
    return scores._values.arrow(name)


def _one_list(values: pa.Array) -> pa.Array:
    offsets = pa.py_buffer(np.array([0, len(values)], np.int32))
    return pa.Array.from_buffers(pa.list_(values.type), 1, [None, offsets], children=[values])


class _Collector:
    """A file that keeps large buffers by reference, and joins the small ones between them."""

    closed = False

    def __init__(self) -> None:
        self._chunks: Chunks = []
        self._small: list[Any] = []

    def write(self, data: bytes | pa.Buffer) -> None:
        if len(data) < _WORTH_NOT_COPYING:
            self._small.append(data)
        else:
            self._chunks += [b"".join(self._small), memoryview(data).cast("B")]
            self._small = []

    def chunks(self) -> Chunks:
        return [*self._chunks, b"".join(self._small)]
