"""Backfills whose values go on as Arrow, and so need no pandas frame in between."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from f3nb.data import Dataset
from f3nb.ir import types
from f3nb.ir.node import Node
from f3nb.plan.layout import Layout
from f3nb.runtime import Runtime
from f3nb.runtime.calls.backfill import backfill
from f3nb.runtime.calls.values import Values
from f3nb.runtime.coding import typed_array
from f3nb.runtime.texts import CallTexts


def travelling_type(type_: str) -> str:
    """Floats leave a runtime as float64. As exact numbers, they still tell the width that they were stored at."""
    return types.ListOf(types.NUMBER) if type_ in (types.VECTOR, types.ListOf(types.FLOAT)) else type_


class ArrowRuntime(Runtime):
    def values(self, requests: Dataset, time: str, features: Sequence[str] | None = None) -> Values:
        run = partial(backfill, requests=requests, time=time, threads=self._threads, progress=None)
        return self._compute(self._backfills, run, features)[0]

    def arrays(self, requests: Dataset, time: str) -> dict[str, pa.Array]:
        values = self.values(requests, time)
        return {name: values.arrow(name) for name in values.layout.names}

    def derived(self, nodes: Mapping[str, Node], rows: int) -> Values:
        """Derived values that the plan reads, in each row of their one source, as the types that they travel as."""
        binding = self._state.binding
        layout = Layout(tuple(nodes), np.array([node.type == types.FLOAT for node in nodes.values()]))
        floats, texts = np.empty((len(layout.dense_names), rows)), CallTexts(binding.texts)
        for position, name in enumerate(layout.dense_names):
            floats[position] = binding.derived(nodes[name]).high

        def typed(name: str) -> pa.Array:
            return typed_array(binding.derived(nodes[name]), travelling_type(nodes[name].type), texts)

        return Values(layout, floats, typed)
