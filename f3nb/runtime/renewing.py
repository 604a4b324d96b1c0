"""Replaces a source's rows by the same or the later ones, without building a second index beside the first."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator

import numpy as np

from f3nb.data import Dataset
from f3nb.errors import DataError
from f3nb.ir.node import Node, known_column, source_name, time_column
from f3nb.plan.resources import Keying
from f3nb.runtime.arrays import Ints, bytes_of
from f3nb.runtime.binding import Binding
from f3nb.runtime.index.events import Conditions
from f3nb.runtime.index.keyed import Index
from f3nb.runtime.index.logs import Clocks, Log

# One step replaces about this share of the streams' bytes, which are in memory twice meanwhile.
_STEPS = 8


def renewed(binding: Binding, name: str, read: Callable[[], Dataset], since: int | None) -> Binding | None:
    """One whose log is what `read` gives, or None if the indexes cannot be made to hold just those rows."""
    old, indexes = binding.logs.get(name), _indexes_of(binding, name)
    streams = [stream for index in indexes.values() for stream in index.streams.values()]
    # Derived values depend on earlier rows, and lists lie in the old rows' memory.
    if not isinstance(old, Log) or not indexes or binding.derives_from(name) or any(it.list_codes for it in streams):
        return None
    sources = {keying.source for keying in indexes}
    # With a known_at, streams are not in the order of their events' times.
    if not all(map(time_column, sources)) or (since is not None and any(map(known_column, sources))):
        return None
    log = Log(read(), old)
    if not all(_holds_the_rest(old, log, source, since) for source in sources):
        return None
    for index in indexes.values():
        index.log, index.order = log, index.order if since is None else None
    return binding.with_indexes(indexes, {name: log})


def shortened(binding: Binding, name: str, since: int) -> Iterator[Binding]:
    """Bindings with ever more of the source's streams cut to start at that time. Each must replace the one before."""
    for step in _steps(binding, name):
        indexes = _indexes_of(binding, name)
        for keying, conditions in step:
            streams = indexes[keying].streams
            streams[conditions] = streams[conditions].since(since, binding.texts)
        yield (binding := binding.with_indexes(indexes, {}))


def lasting_share(binding: Binding) -> float:
    tables = [table for index in binding.indexes.values() for table in index.codes.tables]
    lasting = binding.texts.nbytes + bytes_of(array for table in tables for array in table.arrays)
    return lasting / max(binding.nbytes - lasting, 1)


def _indexes_of(binding: Binding, name: str) -> dict[Keying, Index]:
    """Copies, whose streams can be replaced."""
    indexes = {keying: copy.copy(it) for keying, it in binding.indexes.items() if source_name(keying.source) == name}
    for index in indexes.values():
        index.streams = dict(index.streams)
    return indexes


def _holds_the_rest(old: Log, new: Log, source: Node, since: int | None) -> bool:
    try:
        kept = _known_since(old.times(source), since)
        return np.array_equal(kept, new.times(source).known)
    except DataError:
        return False


def _known_since(clocks: Clocks, since: int | None) -> Ints:
    return clocks.known if since is None else clocks.known[clocks.happened >= since]


def _steps(binding: Binding, name: str) -> list[list[tuple[Keying, Conditions]]]:
    sizes = {
        (keying, conditions): bytes_of(stream.arrays)
        for keying, index in _indexes_of(binding, name).items()
        for conditions, stream in index.streams.items()
    }
    steps: list[list[tuple[Keying, Conditions]]] = []
    share, room = sum(sizes.values()) // _STEPS, 0
    # The largest come last, when the others have made room.
    for stream in sorted(sizes, key=sizes.__getitem__):
        if sizes[stream] > room or not steps:
            steps.append([])
            room = share
        steps[-1].append(stream)
        room -= sizes[stream]
    return steps
