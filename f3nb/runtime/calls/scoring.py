"""Features for one request. What its candidates share is computed once, on a single row."""

from __future__ import annotations

import contextlib
import time as clock
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from f3nb.data import Cast, Dataset, column_from_values, open_dataset, times_from_values
from f3nb.data.columns.sequences import times_of_objects
from f3nb.data.values import EXACT_LIMIT
from f3nb.errors import DataError, F3Error, brief, did_you_mean
from f3nb.ir import types
from f3nb.kernels.interpreter import put_integers
from f3nb.kernels.opcodes import NONE
from f3nb.kernels.results import narrow
from f3nb.names import folded
from f3nb.plan.candidates import Shape
from f3nb.plan.linked import Linked
from f3nb.plan.program import Input, Program
from f3nb.runtime.arrays import AnyFloats, Floats
from f3nb.runtime.binding import Binding
from f3nb.runtime.calls.values import OfCandidates, OfOneRow, RequestValues, typed_features
from f3nb.runtime.coding import encoded
from f3nb.runtime.failures import UnusableError
from f3nb.runtime.stages import store
from f3nb.runtime.texts import CallTexts

_ALL = slice(None)
_ALL_SHARED: Shape = frozenset(), False
_NUMBERS = (types.INT, types.NUMBER, types.FLOAT)
_INT64 = np.dtype(np.int64)
_MAPPINGS = (dict, Mapping)


class Request:
    """A request and its candidates, checked for shape."""

    __slots__ = ("_candidates", "_given", "_now", "_opened", "_shared", "_time", "rows")

    def __init__(self, shared: Any, candidates: Any, time: str) -> None:
        self._shared, self._time = _as_mapping(shared, "request"), time
        if candidates is not None and not hasattr(candidates, "keys"):
            candidates = open_dataset(candidates, name="the candidates")
        self._given, self._candidates = candidates, {} if candidates is None else _as_columns(candidates)
        self._opened: list[Dataset] | None = None
        self._now: pd.Timestamp | None = None
        self.rows, *others = set(map(len, self._candidates.values())) or [1]
        if others:
            lengths = {name: len(values) for name, values in self._candidates.items()}
            raise DataError(f"The candidates' fields differ in length: {lengths}. Give each one value per candidate.")
        if not self._shared.keys().isdisjoint(self._candidates):
            both = self._shared.keys() & self._candidates.keys()
            raise DataError(f"Field {min(both)!r} is in both the request and its candidates. Keep it in one.")

    def varies(self, name: str) -> bool:
        """Whether it is a field of the candidates, however many they are."""
        if name in self._shared or name in self._candidates:
            return name in self._candidates
        found = self._find(name)
        if found is None and (rows := self._holder(name)) is not None and self._opened:
            return rows is not self._opened[0]
        return found in self._candidates

    def shape(self, fields: frozenset[str]) -> Shape:
        """Which of these fields the candidates have, and whether they have the time."""
        return (frozenset(filter(self.varies, fields)), self.varies(self._time)) if self._candidates else _ALL_SHARED

    def put_ids(self, target: Input, single: Floats, columns: Floats) -> bool:
        """Most fields are IDs, whose cast would take as long as a small plan. Returns whether this is one."""
        node, high, low = target
        if node.type not in _NUMBERS:
            return False
        name = node.params["name"]
        value: Any = self._shared[name] if name in self._shared else self._candidates.get(name)
        if value.__class__ is int and abs(value) < EXACT_LIMIT:
            if high != NONE:
                single[high, 0] = value
            if low != NONE:
                single[low, 0] = 0.0
            return True
        if value.__class__ is list and name in self._candidates and set(map(type, value)) == {int}:
            with contextlib.suppress(OverflowError):
                value = np.array(value, _INT64)
        is_column = value.__class__ is np.ndarray and name in self._candidates and value.dtype is _INT64
        if is_column and value.strides == (8,) and value.flags.aligned:
            put_integers(value, columns, high, low)
            return True
        return False

    def column(self, name: str, type_: str) -> Cast:
        return column_from_values(self._values(name, type_), type_, name=f"the request's field {name!r}")

    def put_times(self, column: Floats) -> None:
        if (plain := times_of_objects((self._shared.get(self._time),))) is not None:
            column.view(np.int64)[0] = plain[0]
        else:
            values = self._values(self._time, types.DATETIME)
            column.view(np.int64)[:] = times_from_values(values, name=f"the request's time {self._time!r}")

    def _values(self, name: str, type_: str) -> Any:
        found = self._find(name)
        if found is None:
            if (rows := self._holder(name)) is not None:
                return rows.stored(name)
            hint = did_you_mean(name, [str(field) for field in (*self._shared, *self._candidates)])
            as_time = 'Add it, as a time or "now", or name another with time=.'
            fix = as_time if name == self._time else "Add it to the request or its candidates."
            raise DataError(f"The request has no field {name!r}. {fix}{f' {hint}' if hint.startswith('Did') else ''}")
        if found in self._candidates:
            return self._candidates[found]
        value = self._shared[found]
        if type_ == types.DATETIME and name == self._time and isinstance(value, str) and value == "now":
            value = self._now = pd.Timestamp(clock.time_ns()) if self._now is None else self._now
        return [value]

    def _holder(self, name: str) -> Dataset | None:
        """For "order.total", the request or the candidates, whichever has the field "order"."""
        if "." not in name:
            return None
        if self._opened is None:
            self._opened = [open_dataset([self._shared], name="the request")]
            if self._candidates:
                given = self._given if isinstance(self._given, Dataset) else self._candidates
                self._opened.append(open_dataset(given, name="the candidates"))
        return next((rows for rows in self._opened if rows.holders(name)), None)

    def _find(self, name: str) -> str | None:
        """As for columns: the exact name, or else the only one that differs in case or surrounding spaces."""
        if name in self._shared or name in self._candidates:
            return name
        wanted = folded(name)
        near = [field for field in (*self._shared, *self._candidates) if folded(str(field)) == wanted]
        return near[0] if len(near) == 1 else None


def score(binding: Binding, linked: Linked, request: Request, is_narrow: bool) -> RequestValues:
    texts, shape = CallTexts(binding.texts), request.shape(linked.fields)
    machine = binding.machine(texts)
    if shelf := binding.long_windows.shelf(binding.stream):
        machine.shelf = shelf.address
    if request.rows == 1:
        program = linked.one_row
        shared, _ = _inputs(program, request, shape, texts)
        machine.run_single(program.stages[0], shared)
        typed = typed_features(linked, shared[program.outputs : program.roots, None], texts)
        row = shared[: program.outputs]
        return OfOneRow(linked, typed, shape, (narrowed(row) if is_narrow else row)[:, None])

    candidates = linked.candidates(shape)
    cache = binding.aggregate_caches.take(candidates, request.rows)
    try:
        ranking = candidates.ranking(cache is not None, is_narrow)
        program = ranking.program
        shared, columns = _inputs(program, request, shape, texts)
        machine.run_single(program.stages[0], shared)
        if cache:
            cache.attach(ranking, shared)
        outputs = np.empty((program.outputs, request.rows), np.float32 if is_narrow else np.float64)
        machine.run_rows(program.stages[1], outputs, columns, range(request.rows), shared=shared)
    finally:
        if cache:
            cache.lock.release()
    row = shared.take(ranking.shared)
    parts = narrowed(row) if is_narrow else row, outputs
    return OfCandidates(linked, typed_features(linked, columns, texts), candidates.split, parts)


def narrowed(values: Floats) -> AnyFloats:
    result = np.empty(len(values), np.float32)
    narrow(values, result)
    return result


def _inputs(program: Program, request: Request, shape: Shape, texts: CallTexts) -> tuple[Floats, Floats]:
    """The slots of the single row, and the candidates' full columns, with the request's fields in them."""
    rows, first, (varying, time_varies) = request.rows, program.outputs, shape
    shared = np.empty(first + program.columns + program.stages[0].buffer_slots)
    single = shared[first:, None]
    columns = single if rows == 1 else np.empty((program.columns, rows))

    if program.time_column != NONE:
        request.put_times((columns if time_varies else single)[program.time_column])
    reasons = {}
    for target in program.inputs:
        if request.put_ids(target, single, columns):
            continue
        name = target.node.params["name"]
        try:
            values = request.column(name, target.node.type)
        except DataError as error:
            reasons[target.node.id] = str(error)
            continue
        store(columns if name in varying else single, target, encoded(values, texts), _ALL)
    if reasons:
        raise UnusableError(reasons)
    return shared, columns


def _as_mapping(fields: Any, what: str) -> Mapping[str, Any]:
    if isinstance(fields, _MAPPINGS):
        return fields
    if not hasattr(fields, "keys"):
        raise DataError(f"The {what} must map field names to values, not be a {type(fields).__name__}. Pass a dict.")
    return {name: fields[name] for name in fields.keys()}  # noqa: SIM118  # A Series iterates over its values.


def _as_columns(candidates: Any) -> Mapping[str, Any]:
    if isinstance(candidates, Dataset):
        return {name: candidates.stored(name) for name in candidates.names}
    columns = _as_mapping(candidates, "candidates")
    for name, values in columns.items():
        if values.__class__ is list or (values.__class__ is np.ndarray and values.ndim == 1):
            continue
        is_matrix = isinstance(values, np.ndarray) and values.ndim == 2
        is_sequence = is_matrix or (isinstance(values, Sized) and getattr(values, "ndim", 1) == 1)
        if not is_sequence or isinstance(values, str | bytes | set | frozenset | dict):
            raise DataError(
                f"The candidates' field {name!r} must be a sequence with one value per candidate, not a "
                f"{type(values).__name__}. A value that all share belongs in the request."
            )
    return columns


def is_float32(dtype: DTypeLike) -> bool:
    if dtype == "float64" or np.dtype(np.float64) == dtype:
        return False
    if np.dtype(np.float32) != dtype:
        raise F3Error(f'dtype must be "float64" or "float32", not {brief(dtype)}.')
    return True
