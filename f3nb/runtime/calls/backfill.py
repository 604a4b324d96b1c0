"""Features for many requests."""

from __future__ import annotations

import numpy as np

from f3nb.data import Dataset, Numbers, Texts
from f3nb.errors import DataError
from f3nb.ir import types
from f3nb.kernels.families.bounds import find
from f3nb.kernels.interpreter import put_integers
from f3nb.kernels.opcodes import NONE, OPCODE, A, D
from f3nb.plan.linked import Linked
from f3nb.plan.program import Input, Program
from f3nb.runtime.binding import Binding
from f3nb.runtime.calls.values import OfBackfill, Values, typed_features
from f3nb.runtime.chunks import Filler, Progress, run_in_chunks
from f3nb.runtime.coding import encoded
from f3nb.runtime.failures import UnusableError
from f3nb.runtime.texts import CallTexts, is_plain


def backfill(
    binding: Binding, linked: Linked, requests: Dataset, time: str, threads: int, progress: Progress | None
) -> Values:
    program, texts, total = linked.backfill, CallTexts(binding.texts), len(requests)
    times = requests.times(time) if program.time_column != NONE else np.zeros(total, np.int64)
    fields = _read_fields(program, requests, texts, threads)
    sweep = max([binding.stream(number).longest for number, op in linked.uses if op.sweeps], default=0)
    outputs, kept = run_in_chunks(binding.machine(texts), program, fields, [times], sweep, threads, progress)
    return OfBackfill(linked, outputs, kept, typed_features(linked, kept, texts, threads))


def _read_fields(program: Program, requests: Dataset, texts: CallTexts, threads: int) -> list[Numbers | Filler]:
    fields, reasons = [], {}
    for target in program.inputs:
        try:
            fields.append(_read_field(program, target, requests, texts, threads))
        except DataError as error:
            reasons[target.node.id] = str(error)
    if reasons:
        raise UnusableError(reasons)
    return fields


def _read_field(program: Program, target: Input, requests: Dataset, texts: CallTexts, threads: int) -> Numbers | Filler:
    """What cannot fail is left to the chunks, which do it side by side and in the cache."""
    node, high, low = target
    name = node.params["name"]
    if node.type in (types.INT, types.NUMBER) and (integers := requests.stored(name).plain_integers()) is not None:
        return lambda columns, rows, _: put_integers(np.ascontiguousarray(integers[rows]), columns, high, low)
    values = requests.column(name, node.type)
    if isinstance(values, Texts) and is_plain(strings := values.stored) and _is_only_a_key(program, target):
        # A text that the runtime lacks is in no index, so it needs no code of its own.
        return lambda columns, rows, threads: texts.find(strings[rows], columns[high], threads)
    return encoded(values, texts, threads)


def _is_only_a_key(program: Program, target: Input) -> bool:
    slot = program.outputs + target.high
    readers = [stage.code[(stage.code[:, A : D + 1] == slot).any(axis=1), OPCODE] for stage in program.stages]
    return target.low == NONE and all((opcodes == find).all() for opcodes in readers)
