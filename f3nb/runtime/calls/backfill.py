"""Features for many requests."""

from __future__ import annotations

import numpy as np

from f3nb.data import Dataset, Numbers
from f3nb.errors import DataError
from f3nb.kernels.opcodes import NONE
from f3nb.plan.linked import Linked
from f3nb.plan.program import Program
from f3nb.runtime.binding import Binding
from f3nb.runtime.calls.values import Values, typed_features
from f3nb.runtime.chunks import Progress, run_in_chunks
from f3nb.runtime.coding import encoded
from f3nb.runtime.failures import UnusableError
from f3nb.runtime.texts import CallTexts


def backfill(
    binding: Binding, linked: Linked, requests: Dataset, time: str, threads: int, progress: Progress | None
) -> Values:
    program, texts, total = linked.backfill, CallTexts(binding.texts), len(requests)
    times = requests.times(time) if program.time_column != NONE else np.zeros(total, np.int64)
    fields = _read_fields(program, requests, texts, threads)
    sweep = max([binding.stream(number).longest for number, op in linked.uses if op.sweeps], default=0)
    outputs, kept = run_in_chunks(binding.machine(texts), program, fields, [times], sweep, threads, progress)
    return Values(linked, outputs, typed_features(linked, kept, texts, threads))


def _read_fields(program: Program, requests: Dataset, texts: CallTexts, threads: int) -> list[Numbers]:
    fields, reasons = [], {}
    for node, *_ in program.inputs:
        try:
            fields.append(encoded(requests.column(node.params["name"], node.type), texts, threads))
        except DataError as error:
            reasons[node.id] = str(error)
    if reasons:
        raise UnusableError(reasons)
    return fields
