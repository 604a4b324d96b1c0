"""Labels: values that may look ahead of each request, as no feature can."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from f3nb.data import Dataset, open_dataset, times_from_values
from f3nb.data.values import MAX_TIME, NO_TIME
from f3nb.errors import DataError, DefinitionError, brief
from f3nb.fitting import with_declared
from f3nb.ir.config import make_config
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name, time_column, walk
from f3nb.ir.outcomes import as_known
from f3nb.language.expr import Expr
from f3nb.language.unfinished import kind_and_fix
from f3nb.plan import link
from f3nb.runtime import Runtime
from f3nb.runtime.index.logs import Log


def label(
    requests: Any,
    labels: Mapping[str, Expr],
    *,
    data: Mapping[str, Any] | None = None,
    time: str = "ts",
    until: object = None,
) -> pd.DataFrame:
    """One row for each request and one column for each of the named expressions, which may use `.ahead`.

    An aggregate whose window ends after `until` is null, because its outcome is not in yet, and rows known after
    `until` are out. By default that is, for each source, when its last row became known. A source that `data` does
    not name has the data it was declared with.

    >>> f3.label(data["log"], {"big": log.by("user").ahead("1h").sum(log.price) > 5})["big"].tolist()
    [False, False, True, <NA>, <NA>]
    """
    if not isinstance(labels, Mapping) or not labels:
        raise DefinitionError(f'label takes a dict of expressions, as in {{"buys": ...}}, not {brief(labels)}.')
    for name, expr in labels.items():
        if not isinstance(expr, Expr):
            raise DefinitionError(f"Label {name!r} must be an expression, not {kind_and_fix(expr)}")
    given, roots = with_declared(labels.values(), data), [expr._readings.own for expr in labels.values()]
    sources = [node for node in walk(roots) if node.family is Family.SOURCE]
    rows = {name: open_dataset(given[name], name=f"source {name!r}") for name in map(source_name, sources)}
    moment = None if until is None else int(times_from_values([until], name="the argument until")[0])
    ends = {
        source: _last_known(rows[source_name(source)], source) if moment is None else moment
        for source in filter(time_column, sources)
    }

    known = {f"label_{at}": root for at, root in enumerate(as_known(roots, ends))}
    plan = link(make_config(name, root, is_label=True) for name, root in known.items())
    frame = Runtime(plan, rows, errors="isolate").backfill(requests, time=time)
    for name, given_name in zip(known, labels, strict=True):
        if reason := frame.attrs["failures"].get(name):
            raise DataError(f"Label {given_name!r} cannot be computed. {reason}")
    frame.attrs.clear()
    return frame.set_axis(list(labels), axis="columns")


def _last_known(rows: Dataset, source: Node) -> int:
    known, _ = Log(rows).times(source)
    return int(np.max(known, where=known < MAX_TIME, initial=NO_TIME + 1))
