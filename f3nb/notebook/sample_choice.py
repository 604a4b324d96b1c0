"""What `%f3sample` takes, and what it says of the requests."""

from __future__ import annotations

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Container, Iterator

from f3nb.data import Dataset, open_dataset
from f3nb.errors import DataError, did_you_mean
from f3nb.ir import types
from f3nb.ir.node import time_column
from f3nb.ir.reads import reads_of
from f3nb.notebook.requests import Requests
from f3nb.notebook.state import State
from f3nb.phrases import some

_PYTHON = re.compile(r"""["'(\[{$]""")
_LIKE_A_PATH = re.compile(r"[/\\]|\.(?:csv|tsv|txt|jsonl?|ndjson|parquet|pq|arrow|feather|gz|zst|zip)$", re.IGNORECASE)


def is_path(text: str, variables: Container[str]) -> bool:
    """Without quotes, data/requests.csv would be a division, and requests.csv an attribute."""
    if text in variables:
        return False
    return os.path.exists(text) or bool(_LIKE_A_PATH.search(text) and not _PYTHON.search(text))  # noqa: PTH110


def with_time(data: object, origin: str, time: str) -> Dataset:
    """The rows, unless they lack the time column."""
    dataset = open_dataset(data, name="the sample")
    if dataset.has(time) or not len(dataset):
        return dataset
    times = []
    for name in dataset.names:
        with contextlib.suppress(DataError):
            times += [name] if dataset.type_of(name) == types.DATETIME else []
    which = f"It has times in {some(list(map(repr, times)))}." if times else did_you_mean(time, dataset.names)
    raise DataError(f"There is no column {time!r} in {origin}. Name the requests' time with --time COLUMN. {which}")


def describe(state: State) -> str:
    if (sample := state.sample) is None:
        return "Features are tried on rows of their own sources. To name other requests, run %f3sample FRAME."
    problems = list(_missing_keys(state, sample))
    tried = "The sample is" if problems else "Features are tried on"
    lines = [f"{tried} {sample}, at the times in {sample.time} (--time).", *[f"Warning: {each}" for each in problems]]
    return "\n".join([*lines, str(sample.labels)] if sample.labels else lines)


def _missing_keys(state: State, sample: Requests) -> Iterator[str]:
    dataset, readers = open_dataset(sample.frame), defaultdict(list)
    for name, draft in state.drafts.items():
        for field in reads_of(draft.config.nodes).fields:
            readers[field].append(name)
    missing = [field for field in readers if not dataset.has(field)]
    for field in missing:
        yield (
            f"it has no column {field!r}, so {some(readers[field])} cannot run on it. "
            f"{did_you_mean(field, dataset.names)} Add or rename the column, or run %f3sample --reset."
        )
    if readers or not (sources := state.sources()):
        return
    # With no draft to tell, any column of a source may turn out to be a key.
    others = [name for name in dataset.names if name not in (sample.time, sample.label)]
    keys = (
        source.dataset.has(name) and source.dataset.resolve(name) != time_column(source.node)
        for source in sources.values()
        for name in others
    )
    if not any(keys):
        yield (
            f"it has no key: apart from its time{' and label' if sample.label else ''}, no column is named like one of "
            f"{some(list(sources))}. by() and lookup() need one, unless they are given an f3.request."
        )
