"""All that the cost benchmark knows of the insides of f3nb's plan, runtime and kernels."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

import f3nb as f3
from f3nb.data import open_dataset
from f3nb.ir.node import Node
from f3nb.kernels import interpreter
from f3nb.kernels.opcodes import NONE, OP_NAMED, OPCODE, OUT, VALUE, A, D
from f3nb.plan.program import Stage
from f3nb.runtime.stages import store

# An instruction's fields that hold slots: its result's, then its operands'.
SLOTS = slice(OUT, D + 1)
NO_SLOT = NONE
assert A == OUT + 1


def linked_form(runtime: f3.Runtime) -> Any:
    """What a runtime keeps of its plan: the configs, the dense index and the programs."""
    return runtime._state.binding.linked


def executed(runtime: f3.Runtime, requests: pd.DataFrame, nodes: Iterable[Node]) -> tuple[set[Node], int]:
    """Watches the interpreter during a backfill of one row: which of `nodes` it ran, in how many instructions."""
    with mock.patch.object(interpreter, "run", wraps=interpreter.run) as run:
        runtime.backfill(requests[:1])
    code = np.concatenate([call.args[1] for call in run.call_args_list])
    linked = linked_form(runtime)
    tape = linked.tape
    computed = {tape.zero, *code[:, VALUE].tolist()} - _means_within_std(linked, code[:, VALUE])
    return {node for node in nodes if computed.issuperset(tape.values_of.get(node.id, [NONE]))}, len(code)


def _means_within_std(linked: Any, ran: np.ndarray) -> set[int]:
    """A std takes its window's mean as a step. Unless something else reads that, no mean node has run."""
    rows = linked.graph.instructions[ran]
    is_std = rows[:, OPCODE] == OP_NAMED["std"]
    return set(rows[is_std, D].tolist()).difference(rows[~is_std, A : D + 1].flat, linked._results[:, 1])


class Kernels:
    """A runtime's plan as one list of instructions, and the means to run any instructions on some requests.

    Slots count through the outputs, then the columns, then the buffer. The columns start as `inputs`.
    """

    def __init__(self, runtime: f3.Runtime, requests: pd.DataFrame) -> None:
        binding, rows = runtime._state.binding, open_dataset(requests, name="the requests")
        program = binding.linked.scheduler.for_rows()
        self._machine = binding.machine(binding.texts)
        self.code, self.buffer_slots = program.stages[0].code, program.stages[0].buffer_slots
        self.outputs = program.outputs
        self.inputs = np.empty((program.columns, len(requests)))
        self.inputs[program.time_column].view(np.int64)[:] = rows.times("ts")
        for target in program.inputs:
            store(self.inputs, target, rows.column(target.node.params["name"], target.node.type), slice(None))

    def run(self, code: np.ndarray, outputs: np.ndarray, columns: np.ndarray, buffer_slots: int = 0) -> None:
        self._machine.run_rows(Stage(code, buffer_slots), outputs, columns, range(columns.shape[1]))
