"""Any input as a stream of blocks: runs of rows that know their place in it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

import dask.dataframe as dd
import pandas as pd

from f3nb.batch.cluster.payloads import Block
from f3nb.batch.cluster.streams import Stream, unwrap
from f3nb.batch.inputs import open_input
from f3nb.batch.packing import Reads, pack
from f3nb.data import Dataset, open_dataset
from f3nb.data.context import TimeOptions
from f3nb.ir.types import LISTS, STR


class Origin:
    def __init__(self, data: Any, name: str, options: TimeOptions) -> None:
        self._frame = data if isinstance(data, dd.DataFrame) else None
        self._input = open_input(data if self._frame is None else data._meta, name, options)
        self._options = options
        self.head = self._input.head

    def blocks(self, reads: Reads, budget: int, *, stored: bool = False) -> Stream:
        """Reads only the columns in `reads`, unless the stored ones are wanted too."""
        if self._frame is None:
            pieces = self._input.pieces(reads, budget, stored=stored)
            return Stream.of([part for piece in pieces for part in piece.split()], _read_piece)
        frame = self._frame
        if not stored:
            needed = {column for name, _ in reads for column in self.head.holders(name)}
            frame = frame[[label for label in frame.columns if str(label) in needed]]
        # Optimised now, since Dask may merge partitions differently in each graph that the frame is part of.
        return Stream(
            frame.optimize(fuse=False), partial(_read_partition, self.head.name, self._options, reads, stored)
        )

    def no_rows(self, reads: Reads) -> Any:
        """The stored columns, in the form that blocks hold them."""
        return self._input.no_rows(reads)


def _read_piece(partition: pd.DataFrame, number: int) -> Iterator[Block]:
    [piece] = unwrap(partition)
    for run, (packed, stored) in enumerate(piece.read()):
        yield Block((number, run), packed, stored)


def _read_partition(
    name: str, options: TimeOptions, reads: Reads, stored: bool, partition: pd.DataFrame, number: int
) -> Iterator[Block]:
    dataset = open_dataset(partition, name=f"partition {number} of {name}", **asdict(options))
    for column, type_ in reads:
        if type_ in LISTS and dataset.has(column) and _is_text(dataset, column):
            raise dataset.context_of(column).error(
                "holds text, where lists are needed. Dask turns lists into text unless the frame is made under "
                "dask.config.set({'dataframe.convert-string': False}). Set that, or pass the path of the Parquet files."
            )
    yield Block((number, 0), pack(dataset, reads), partition if stored else None)


def _is_text(dataset: Dataset, column: str) -> bool:
    return dataset.type_of(column) == STR and dataset.array(column).null_count < len(dataset)
