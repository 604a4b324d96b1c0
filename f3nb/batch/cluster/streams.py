"""Partitioned Python objects that can be sent to a chosen partition by Dask's disk-backed shuffle.

That shuffle moves data frames of one schema, so each object travels pickled in one row of such a frame.
"""

from __future__ import annotations

import functools
import operator
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.errors import DataError

# Objects, each with the partition that the next shuffle sends it to.
Addressed: TypeAlias = Iterable[tuple[int, Any]]
_FAN_IN: Final = 16


def wrap(addressed: Addressed) -> pd.DataFrame:
    targets, pickles = [], []
    for target, item in addressed:
        targets.append(target)
        pickles.append(pickle.dumps(item, protocol=5))
    contents = pd.arrays.ArrowExtensionArray(pa.array(pickles, pa.large_binary()))
    return pd.DataFrame({"target": np.array(targets, np.int64), "content": contents})


def unwrap(partition: pd.DataFrame, _number: int = 0) -> Iterator[Any]:
    for content in pa.array(partition["content"]):
        yield pickle.loads(content.as_buffer())


@dataclass(frozen=True)
class Stream:
    frame: dd.DataFrame
    # Gives a partition's objects from its frame and its number.
    open: Callable[[pd.DataFrame, int], Iterable[Any]] = unwrap

    @staticmethod
    def of(items: Sequence[Any], open: Callable[[pd.DataFrame, int], Iterable[Any]] = unwrap) -> Stream:
        """One partition for each item."""
        try:
            pickles = [pickle.dumps(item) for item in items]
        except RecursionError:
            raise DataError(
                "An input has a value that is nested too deep to send to a worker. Flatten it, or leave its column out."
            ) from None
        return Stream(dd.from_map(_wrap_one, pickles, meta=wrap([])), open)

    def map(self, function: Callable[..., Addressed], *arguments: Any) -> Stream:
        """Calls `function(objects, *arguments)` for each partition."""
        return Stream(self.to_frame(functools.partial(_wrapping, function), *arguments, meta=wrap([])))

    def through(self, function: Callable[..., Iterable[Any]], *arguments: Any) -> Stream:
        """The objects that `function(objects, *arguments)` gives. It runs in each task that reads them."""
        return Stream(self.frame, functools.partial(_opened_through, self.open, function, arguments))

    def to_frame(self, function: Callable[..., pd.DataFrame], *arguments: Any, meta: pd.DataFrame) -> dd.DataFrame:
        # As one task, a plan among the arguments is parsed once by each worker, and never by the scheduler.
        step = dask.delayed(_load_step)(zlib.compress(pickle.dumps((self.open, function, arguments)), 1))
        name = getattr(function, "args", [function])[0].__name__.strip("_")
        return self.frame.map_partitions(
            _run_step, step, meta=meta, enforce_metadata=False, clear_divisions=True, token=f"f3nb_{name}"
        )

    def total(self) -> Stream:
        """The sum of the objects, in one partition."""
        stream = self.map(_add)
        while (count := stream.frame.npartitions) > 1:
            stream = Stream(stream.frame.repartition(npartitions=-(-count // _FAN_IN))).map(_add)
        return stream

    def persist(self) -> Stream:
        """Of wrapped objects. Workers spill them to disk as they run short of memory."""
        return Stream(self.frame.map_partitions(_spillable, meta=_stacked(wrap([])), enforce_metadata=False).persist())


def shuffle(streams: Sequence[Stream], partitions: int) -> Stream:
    """Every object in its target partition, in no particular order."""
    frame = dd.concat([stream.frame for stream in streams], ignore_unknown_divisions=True)
    return Stream(frame.set_index("target", divisions=[*range(partitions), partitions - 1]))


def side_by_side(streams: Sequence[Stream]) -> Stream:
    """Each partition with the objects of that partition of every stream. Nothing is shuffled."""
    frames, meta = [stream.frame.clear_divisions() for stream in streams], _stacked(wrap([]))
    return Stream(dd.map_partitions(_stacked, *frames, meta=meta, enforce_metadata=False, align_dataframes=False))


def collect(streams: Sequence[Stream]) -> list[list[Any]]:
    """Computes the streams together, and brings their objects here."""
    return [list(unwrap(frame)) for frame in dask.compute(*[stream.frame for stream in streams])]


def _wrap_one(pickled: bytes) -> pd.DataFrame:
    return wrap([(0, pickle.loads(pickled))])


def _opened_through(
    open: Callable[[pd.DataFrame, int], Iterable[Any]],
    function: Callable[..., Iterable[Any]],
    arguments: tuple[Any, ...],
    partition: pd.DataFrame,
    number: int,
) -> Iterable[Any]:
    return function(open(partition, number), *arguments)


def _stacked(*partitions: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([partition[["content"]] for partition in partitions], ignore_index=True)


def _spillable(partition: pd.DataFrame) -> pd.DataFrame:
    """A copy in the system's memory.

    Arrow's own pool keeps what another thread frees, so a spill would gain nothing and the worker would stay paused.
    """
    chunks = pa.chunked_array(pa.array(partition["content"])).chunks
    contents = pa.concat_arrays([pa.array([], pa.large_binary()), *chunks], pa.system_memory_pool())
    pa.default_memory_pool().release_unused()
    return pd.DataFrame({"content": pd.arrays.ArrowExtensionArray(contents)})


def _wrapping(function: Callable[..., Addressed], *arguments: Any) -> pd.DataFrame:
    return wrap(function(*arguments))


def _add(items: Iterable[Any]) -> Addressed:
    return [(0, functools.reduce(operator.add, terms))] if (terms := list(items)) else []


@dataclass(frozen=True)
class _Step:
    open: Callable[[pd.DataFrame, int], Iterable[Any]]
    function: Callable[..., pd.DataFrame]
    arguments: tuple[Any, ...]


def _load_step(compressed: bytes) -> _Step:
    return _Step(*pickle.loads(zlib.decompress(compressed)))


def _run_step(partition: pd.DataFrame, step: _Step, partition_info: dict[str, Any] | None = None) -> pd.DataFrame:
    assert partition_info is not None
    result = step.function(step.open(partition, partition_info["number"]), *step.arguments)
    # Arrow keeps freed memory for later, which Dask would count against the worker's limit.
    pa.default_memory_pool().release_unused()
    return result
