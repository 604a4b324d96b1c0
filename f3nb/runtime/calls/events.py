"""What a bound plan computes for a source's own rows, for people to look at."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from f3nb.data import Numbers
from f3nb.ir.node import Node, source_name
from f3nb.runtime.arrays import Ints
from f3nb.runtime.binding import Binding
from f3nb.runtime.chunks import filled_columns
from f3nb.runtime.coding import typed_array
from f3nb.runtime.index.logs import Clocks, Log
from f3nb.runtime.index.streams import parts_of_value
from f3nb.runtime.texts import CallTexts


def event_values(binding: Binding, source: Node, nodes: Sequence[Node], rows: Ints | None) -> list[pa.Array]:
    """Columns, derived values and expressions of them that are in the plan, at these rows of the source or at all."""
    log, parts = _log(binding, source), [part for node in nodes for part in parts_of_value(node)]
    program, total = binding.schedule(parts), len(log if rows is None else rows)
    texts = CallTexts(binding.texts)

    def stored(node: Node) -> Numbers:
        high, low = values = binding.derived(node) if node.is_derived else log.column(node, texts, 1)
        return values if rows is None else Numbers(high[rows], None if low is None else low[rows])

    columns = filled_columns(program, [stored(target.node) for target in program.inputs], [], slice(0, total))
    binding.machine(texts).run_rows(program.stages[0], columns[:0], columns, range(total))
    found = dict(zip(parts, columns, strict=False))
    return [typed_array(Numbers(found[node, 0], found.get((node, 1))), node.type, texts) for node in nodes]


def event_clocks(binding: Binding, source: Node) -> Clocks:
    return _log(binding, source).times(source)


def _log(binding: Binding, source: Node) -> Log:
    log = binding.logs[source_name(source)]
    assert isinstance(log, Log)
    return log
