"""Why one row has its value. Sources are bound again with row numbers, so the kernels say which rows they read."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.errors import F3Error
from f3nb.ir import types
from f3nb.ir.build import make_node
from f3nb.ir.node import Node, source_name
from f3nb.notebook import source_rows
from f3nb.notebook.bench import probe
from f3nb.notebook.trial import Trial, to_frame
from f3nb.plan import link
from f3nb.runtime import Runtime

MOST_EVENTS = 50
MOST_NODES = 200
_ROW_NUMBER = "f3nb row number"


class Selection(NamedTuple):
    """What a window or a lookup held: `total` rows, of which `rows` are the newest."""

    node: Node
    total: int
    rows: pd.DataFrame


class Explanation(NamedTuple):
    request: pd.DataFrame
    selections: list[Selection]
    values: list[tuple[Node, object]]


def explain(trial: Trial, row: int) -> Explanation:
    if not 0 <= row < len(trial.values):
        raise F3Error(f"The sample has no row {row}. Choose one from 0 to {len(trial.values) - 1}.")
    nodes = [node for node in trial.config.nodes if node.per_request][-MOST_NODES:]
    holders = [node for node in nodes if node.type in (types.WINDOW, types.ROW)]
    valued = [node for node in nodes if node.family != "rows"]
    counts = [make_node("count", node) for node in holders if node.type == types.WINDOW]
    probes = {node: probe(node) for node in [*valued, *counts, *map(_row_numbers, holders)]}

    tables = source_rows.read_by(trial.config.nodes, trial.sources)
    numbered = {name: rows.append_column(_ROW_NUMBER, pa.array(np.arange(len(rows)))) for name, rows in tables.items()}
    request = trial.requests.frame.iloc[[row]]
    result = Runtime(link(probes.values()), numbered).backfill(request, time=trial.requests.time)
    found = {node: result[config.name].tolist()[0] for node, config in probes.items()}

    selections = []
    for node in holders:
        numbers = found[_row_numbers(node)]
        if node.type == types.WINDOW:
            total = int(found[make_node("count", node)])
        else:
            numbers = [] if pd.isna(numbers) else [numbers]
            total = len(numbers)
        rows = to_frame(tables[source_name(node)].take(pa.array(numbers, pa.int64()))).set_axis(list(numbers))
        selections.append(Selection(node, total, rows))
    return Explanation(request[trial.fields], selections, [(node, found[node]) for node in valued])


def _row_numbers(holder: Node) -> Node:
    assert holder.source is not None
    column = make_node("column", holder.source, name=_ROW_NUMBER, type=types.INT)
    if holder.type == types.ROW:
        return make_node("lookup", holder, column)
    return make_node("last_k", holder, column, k=MOST_EVENTS)
