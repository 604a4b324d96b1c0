"""The columns of a source that some features read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import pyarrow as pa

from f3nb.data import Dataset
from f3nb.data.context import NO_OPTIONS
from f3nb.data.rows import Rows
from f3nb.ir import types
from f3nb.ir.config import Config
from f3nb.ir.node import Node, time_column
from f3nb.ir.reads import reads_of
from f3nb.language.declaration import Declarations
from f3nb.release.checks.late_outcomes import evidence

# Of the types that one column is read as, the first of these keeps the most.
_EXACTEST_FIRST = (types.STR, types.DATETIME, types.INT, types.NUMBER, types.FLOAT, types.BOOL)


def read_by(nodes: Iterable[Node], sources: Declarations) -> dict[str, pa.Table]:
    """Each declared source under these nodes. A column that it lacks is left out, for the runtime to report."""
    wanted = reads_of(nodes).sources
    return {name: _table(sources[name].dataset, wanted[name].columns) for name in wanted if name in sources}


def checked_by(config: Config, sources: Declarations) -> dict[str, Dataset]:
    """With the further columns which show that one that it reads is filled in later.

    None is cast, so a column is stored as the same bytes however a feature reads it.
    """
    wanted = {name: reads for name, reads in reads_of(config.nodes).sources.items() if name in sources}
    datasets = {name: sources[name].dataset for name in wanted}
    further, chosen = evidence(config, datasets), {}
    for name, dataset in datasets.items():
        names = [*_present(dataset, wanted[name].columns), *sorted(further.get(name, ()))]
        chosen[name] = _only(dataset, names, time_column(sources[name].node))
    return chosen


def _only(dataset: Dataset, names: Sequence[str], time: str | None) -> Dataset:
    columns = {dataset.resolve(name): dataset.stored(name) for name in names}
    options = dataset.context_of(names[0]).options if names else NO_OPTIONS
    return Dataset(Rows.of(columns, len(dataset)), dataset.name, time if time in names else None, options)


def _present(dataset: Dataset, columns: dict[str, set[str]]) -> list[str]:
    return sorted(filter(dataset.has, columns), key=lambda name: (types.DATETIME not in columns[name], name))


def _table(dataset: Dataset, columns: dict[str, set[str]]) -> pa.Table:
    present = _present(dataset, columns)
    return pa.table({name: _column(dataset, name, min(columns[name], key=_inexactness)) for name in present})


def _inexactness(type_: str) -> tuple[int, str]:
    return _EXACTEST_FIRST.index(types.item_type(type_)), type_


def _column(dataset: Dataset, name: str, type_: str) -> pa.Array:
    if type_ in types.NUMBER_LISTS and dataset.type_of(name) == types.ListOf(types.INT):
        # Read as floats, a table of bytes keeps its width.
        narrow = dataset.array(name, types.ListOf(types.FLOAT))
        if pa.types.is_integer(narrow.type.value_type):
            return narrow
    if types.item_type(type_) in (types.NUMBER, types.FLOAT):
        is_whole = dataset.type_of(name) == types.with_items(type_, types.INT)
        type_ = types.with_items(type_, types.INT if is_whole else types.FLOAT)
    return dataset.array(name, type_)
