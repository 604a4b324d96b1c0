"""The one door through which rows enter."""

from __future__ import annotations

import copy
import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from f3nb.concurrency import Turn, Turns
from f3nb.data.batches import Each, copied_columns
from f3nb.data.columns.copies import private_copy
from f3nb.data.columns.storage import is_polars
from f3nb.data.context import NO_OPTIONS, Context, TimeOptions
from f3nb.data.dataset import Dataset
from f3nb.data.records import open_records
from f3nb.data.rows import Rows
from f3nb.data.sources import are_paths, list_files, read_files
from f3nb.errors import DataError


def read(
    data: Any,
    *,
    time: str | None = None,
    unit: str | None = None,
    timezone: str | datetime.tzinfo | None = None,
    dayfirst: bool | None = None,
) -> pd.DataFrame:
    """Reads a pandas, Polars or Arrow frame, or Parquet, CSV, TSV, JSON Lines or Feather files, as a pandas frame.

    Args:
        data: The frame, which is never modified. Or a file, folder, URL or pattern, or a list of them.
        time: The time column. It comes back in UTC, and a row without a time is an error.
        unit: What numbers in the time column count since 1970: "s", "ms", "us" or "ns".
        timezone: The zone of times that name none, such as "Europe/Berlin". The default is UTC.
        dayfirst: Whether 03/04/2026 is 3 April (True) or 4 March (False).

    >>> f3.read({"ts": ["03/04/2026 09:00"]}, time="ts", timezone="Europe/Berlin", dayfirst=True)["ts"][0]
    Timestamp('2026-04-03 07:00:00+0000', tz='UTC')
    """
    if unit is not None and time is None:
        raise DataError(f"unit={unit!r} needs time=, the column whose numbers are times.")
    return open_dataset(data, time=time, unit=unit, timezone=timezone, dayfirst=dayfirst).to_pandas()


def open_dataset(
    data: Any,
    *,
    name: str = "",
    time: str | None = None,
    unit: str | None = None,
    timezone: str | datetime.tzinfo | None = None,
    dayfirst: bool | None = None,
) -> Dataset:
    """Opens whatever `read` takes, a mapping of columns or a list of row dicts. Errors call it `name`."""
    plain = unit is None and timezone is None and dayfirst is None
    options = NO_OPTIONS if plain else TimeOptions(unit, timezone, dayfirst)
    if isinstance(data, Dataset):
        return data.reopened(name, time, options)
    if are_paths(data):
        listing = list_files(data, name)
        return Dataset(read_files(listing), name or listing.subject, time, options)
    return Dataset(_open_in_memory(data, name or "the data"), name, time, options)


def open_copy(data: Any, name: str, each: Each = map) -> Dataset:
    """For a reader of columns that keeps the rows. `each` copies a frame's columns, and may use threads for that."""
    if copied := copied_columns(data, each):
        return open_held(*copied, name)
    return open_dataset(private_copy(data), name=name)


def open_held(columns: dict[str, Any], length: int, name: str) -> Dataset:
    """Columns of that length which nothing will change."""
    names = list(columns)
    return Dataset(Rows(names, length, lambda at, _: columns[names[at]], held=columns), name, None, NO_OPTIONS)


def _open_in_memory(data: Any, subject: str) -> Rows:
    if isinstance(data, pd.DataFrame):
        return _open_pandas(data)
    if isinstance(data, pa.RecordBatchReader):
        data = data.read_all()
    if isinstance(data, pa.Table | pa.RecordBatch):
        return Rows.of_arrow(data)
    if isinstance(data, Mapping):
        return _open_mapping(data, subject)
    if isinstance(data, list | tuple):
        return open_records(data, subject)
    if is_polars(data) and hasattr(data, "lazy"):
        frame = data.collect() if hasattr(data, "collect") else data.clone()
        return Rows(frame.columns, frame.height, lambda position, _: frame.to_series(position))
    if hasattr(data, "__dask_graph__"):
        raise DataError(f"Cannot read {subject} from Dask here. Call .compute() first, or use f3.backfill_dask.")
    raise DataError(
        f"Cannot read {subject} from {'None' if data is None else f'a value of type {type(data).__name__}'}. "
        "Pass a pandas, Polars or Arrow frame, or a path or a list of paths."
    )


def _open_pandas(original: pd.DataFrame) -> Rows:
    # Only with copy-on-write is a shallow copy enough to be safe from the user's later edits.
    frame = original.copy(deep=pd.__version__.startswith("2.") and pd.get_option("mode.copy_on_write") is not True)
    labels = frame.columns.tolist()
    by_label = frame.columns.is_unique and all(isinstance(label, str) for label in labels)
    turns = Turns()

    def load(position: int, _: Context) -> pd.Series:
        # pandas builds its look-up tables on first use, and not safely for threads.
        return turns.take(Turn.CHANGE, lambda: frame[labels[position]] if by_label else frame.iloc[:, position])

    return Rows(list(map(str, labels)), len(frame), load, frame=frame)


def _open_mapping(data: Mapping[Any, Any], subject: str) -> Rows:
    names, columns = list(map(str, data)), list(data.values())
    for name, values in zip(names, columns, strict=True):
        is_list = isinstance(values, Sequence | pa.Array | pa.ChunkedArray) and not isinstance(values, str | bytes)
        if not is_list and not getattr(values, "shape", ()):
            raise DataError(
                f"Column {name!r} of {subject} is a single {type(values).__name__}, not a list of values. "
                "For one row, pass a list with one dict."
            )
        if len(values) != len(columns[0]):
            raise DataError(
                f"The columns of {subject} differ in length: "
                f"{names[0]!r} has {len(columns[0])} values and {name!r} has {len(values)}."
            )
    kept = [values if isinstance(values, pa.Array | pa.ChunkedArray) else _snapshot(values) for values in columns]
    return Rows(names, len(kept[0]) if kept else 0, lambda position, _: kept[position])


def _snapshot(values: Any) -> Any:
    return values.copy() if isinstance(values, pd.api.extensions.ExtensionArray) else copy.copy(values)
