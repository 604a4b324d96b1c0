"""One source's rows: those of its file, then those appended since."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable, Mapping, Set
from functools import cached_property
from typing import Any, Final

import numpy as np
import pyarrow as pa

from f3nb.data import Dataset, Lists, Texts, open_dataset
from f3nb.data.columns.lists import is_list_type
from f3nb.data.columns.stored import times_to_arrow
from f3nb.data.context import NO_OPTIONS
from f3nb.data.sources import list_files, read_files
from f3nb.data.sources.compacting import compacted, is_flat
from f3nb.data.values import Mask
from f3nb.errors import DataError
from f3nb.ir.reads import Layout
from f3nb.ir.types import DATETIME, EMPTY_LISTS, FLOAT, INT, NUMBER_LISTS, STR, ListOf
from f3nb.names import folded
from f3nb.runtime.allocators import release_freed_memory
from f3nb.serving.engine.arrivals import count_unstamped, is_note, stamped_columns, stamps, without_notes
from f3nb.serving.engine.retention import current_rows, rows_to_keep
from f3nb.serving.engine.stacking import Part, holds, stack
from f3nb.serving.errors import StateError
from f3nb.serving.journal.runs import Run, layers
from f3nb.serving.journal.store import Journal

_MERGE_EVERY: Final = 256
# Batches of this many rows are quick enough to read back, so merging them is not worth writing them again.
_MANY_ROWS: Final = 500
_WIDENINGS: Final = ((INT, FLOAT), (ListOf(INT), ListOf(FLOAT)))


def open_file(name: str, path: str, read_options: Mapping[str, Any]) -> Dataset:
    subject = f"source {name!r}"
    rows = read_files(list_files(path, subject), to_keep=True)
    release_freed_memory()
    return open_dataset(Dataset(rows, subject, None, NO_OPTIONS), **read_options)


class Source:
    """Holds every column, whatever today's plan reads, so that a later plan can be bound to the same rows."""

    def __init__(self, name: str, file: Dataset | None, journal: Journal, read_options: Mapping[str, Any]) -> None:
        self.name = name
        self.columns: list[str] = []
        self._spellings: dict[str, str] = {}
        self._add_columns([] if file is None else file.names)
        # As the last working features declared it. Kept when they leave the plan.
        self.layouts: set[Layout] = set()
        # Rows from before this time may have been dropped.
        self.horizon = journal.horizon(name)
        # By stamped column, how many rows were found without a value or a stamp when the source was last bound.
        self.unstamped: dict[str, int] = {}
        self._file, self._journal, self._read_options = file, journal, read_options
        self._kept_of_file: Mask | None = None
        self._appended_types: dict[str, str] = {}
        # Each column with each type that a batch has been stored in since the start.
        self._stored_fields: set[tuple[str, pa.DataType]] = set()
        # The lengths of the vectors in each column that holds lists of numbers.
        self._appended_lengths: dict[str, set[int]] = {}
        self._file_lengths: dict[str, set[int]] = {}
        self._spelled_lists: dict[str, bool] = {}
        self._rewriting = threading.Lock()
        # How many small batches were stored since the start, and how many of those have been through a merge.
        self._stored = self._merged = 0
        # Batches up to this ID are in runs that are full.
        self._settled = 0
        has_room = True
        for run in journal.runs(name):
            for layer in layers(without_notes(run.table)):
                self._learn_columns(self.open(layer, name), layer.column_names)
            try:
                if has_room:
                    self._store_merged(run)
            except StateError:  # A full disk must not stop the start. The next merge tries again.
                has_room = False

    def open(self, rows: Any, name: str) -> Dataset:
        return open_dataset(rows, name=name, **self._read_options)

    def spelling(self, column: str) -> str:
        """The stored name of a column that may differ from it in case or surrounding spaces."""
        return self._spellings.get(column) or self._spellings.get(folded(column), column)

    def find_fields(self, names: Iterable[str]) -> None:
        """Makes columns of those that are nested in a column of the file, like "order.total"."""
        for name in names:
            with contextlib.suppress(DataError):
                if self._file is not None and self.spelling(name) not in self._spellings and self._file.has(name):
                    self._add_columns([name])

    def type_of(self, column: str) -> str | None:
        """What the stored values are, if there are any that a feature could read."""
        appended = self._appended_types.get(column)
        if self._file is not None and holds(self._file, column):
            with contextlib.suppress(DataError):
                own = self._file.type_of(column)
                return appended or own if own in (None, EMPTY_LISTS) else own
        return appended

    def spells_lists(self, column: str) -> bool:
        """Whether the file's text can also be read as lists, as that of a CSV file may."""
        if self._file is not None and column not in self._spelled_lists:
            is_spelled = False
            with contextlib.suppress(DataError):
                is_spelled = isinstance(self._file.column(column, ListOf(STR)), Lists)
            self._spelled_lists[column] = is_spelled
        return self._spelled_lists.get(column, False)

    def vector_length(self, column: str) -> int | None:
        """That of the stored vectors, if they have just one."""
        if self._file is not None and holds(self._file, column) and column not in self._file_lengths:
            self._file_lengths[column] = _vector_lengths(self._file, column)
        lengths = self._file_lengths.get(column, set()) | self._appended_lengths.get(column, set())
        return lengths.pop() if len(lengths) == 1 else None

    @cached_property
    def full_time_columns(self) -> list[str]:
        """The file's columns that have a time in every row, and so could be declared as the source's time."""
        found = []
        if self._file is not None:
            for column in self._file.names:
                with contextlib.suppress(DataError):
                    if self._file.type_of(column) == DATETIME and len(self._file.times(column)):
                        found.append(column)
        return found

    @property
    def has_file(self) -> bool:
        return self._file is not None

    def file_lacks(self, column: str) -> bool:
        """Whether the file has rows, and no such column."""
        return self._file is not None and len(self._file) > 0 and not self._file.has(column)

    def note_stored(self, batch: pa.Table, opened: Dataset) -> None:
        self._stored += len(batch) < _MANY_ROWS
        if any(map(is_list_type, batch.schema.types)) or not self.is_routine(batch):
            self._learn_columns(opened, without_notes(batch).column_names)
            self._stored_fields.update(_fields(batch))

    def is_routine(self, batch: pa.Table) -> bool:
        """Whether storing it would change nothing that later batches are checked against."""
        may_bring_vectors = {name for name, lengths in self._appended_lengths.items() if not lengths}
        return self._stored_fields.issuperset(_fields(batch)) and may_bring_vectors.isdisjoint(batch.schema.names)

    def merge(self) -> None:
        """Joins small batches once there are many. More may be stored meanwhile."""
        if (stored := self._stored) >= self._merged + _MERGE_EVERY:
            with self._rewriting:
                for run in self._journal.runs(self.name, self._settled):
                    self._store_merged(run)
            self._merged = stored

    def _store_merged(self, run: Run) -> None:
        if run.batches > 1 and len(run.table) < _MANY_ROWS * run.batches:
            self._journal.replace(self.name, run, None)
        self._settled = run.first - 1

    def rows(self, wanted: set[Layout], stamped: frozenset[str]) -> Dataset:
        """Everything, for binding. `wanted` is how the coming plan declares the source."""
        unstamped, runs = dict.fromkeys(stamped, 0), []
        with self._rewriting:
            kept = self._kept_of_file
            for run in self._journal.runs(self.name):
                runs.append(self._part(run.table, stamped))
                for column in stamped:
                    unstamped[column] += count_unstamped(run.table, column)
        self.unstamped = unstamped
        if len(runs) > 1:
            release_freed_memory()  # What was read lay between the parts.
        if self._file is not None and not runs and kept is None:
            return self._file
        rows = self._stack(kept, runs, stamped)
        if runs and (current := self._current(rows, self.layouts or wanted)) is not None:
            return stack(rows.name, rows.names, [Part([rows], current)])
        return rows

    def _current(self, rows: Dataset, layouts: set[Layout]) -> Mask | None:
        """A table without time is bound with one row a key, so replaced rows must go. None for other sources."""
        if all(layout.time is not None for layout in layouts):
            return None
        masks = []
        for layout in layouts:
            # A layout that does not fit the rows fails by itself, and has no say in what the others get.
            with contextlib.suppress(DataError):
                if layout.time is not None:
                    rows.times(layout.time)
                    return None
                if self._file is None or _has_unique_keys(self._file, layout):
                    masks.append(current_rows(rows, layout))
        return np.logical_or.reduce(masks) if masks else None

    def trim(self, retention: int) -> bool:
        """Drops expired rows, and says whether there were any. Batches may be stored meanwhile."""
        with self._rewriting:
            if not (layouts := self.layouts):
                return False
            stamped, runs, spans = stamped_columns(layouts), [], []
            declared = {folded(name) for it in layouts for name in (it.time, it.known_at, *dict(it.keys)) if name}
            for run in self._journal.runs(self.name):
                runs.append(self._part(run.table, stamped, declared))
                spans.append((run.first - 1, run.last, len(run.table)))
            if not len(rows := self._stack(None, runs, stamped)):
                return False
            keep, cutoff = rows_to_keep(rows, layouts, retention)
            start = 0 if self._file is None else len(self._file)
            of_file = keep[:start] if self._kept_of_file is None else keep[:start] & self._kept_of_file
            file_shrinks = not (of_file.all() if self._kept_of_file is None else (of_file == self._kept_of_file).all())
            if not file_shrinks and keep[start:].all():
                return False
            if cutoff is not None:
                self.horizon = cutoff if self.horizon is None else max(cutoff, self.horizon)
            if file_shrinks:
                self._kept_of_file = of_file.copy()
            for after, last, length in spans:
                if not keep[start : start + length].all():
                    self._keep_only(keep[start : start + length], after, last)
                start += length
            return True

    def _keep_only(self, keep: Mask, after: int, last: int) -> None:
        (run,) = self._journal.runs(self.name, after, last)
        self._journal.replace(self.name, run._replace(table=run.table.filter(keep)), self.horizon)

    def _part(self, run: pa.Table, stamped: frozenset[str], only: Set[str] | None = None) -> Part:
        """A run's rows with their stamps. `only` has the folded columns to take."""
        posted = without_notes(run)
        if only is not None:
            posted = posted.select([at for at, name in enumerate(posted.schema.names) if folded(name) in only])
        # Lists are read where they lie, and so keep all of the run in memory.
        if posted.num_columns and all(map(is_flat, posted.schema.types)):
            posted = pa.Table.from_arrays(list(map(compacted, posted.columns)), posted.schema.names)
        tables = layers(posted) or [posted]
        tables += [pa.table({column: times_to_arrow(stamps(run, column))}) for column in self._filled(stamped)]
        return Part([self.open(table, f"the batches appended to source {self.name!r}") for table in tables])

    def _filled(self, stamped: frozenset[str]) -> list[str]:
        return sorted(set(map(self.spelling, stamped)))

    def _stack(self, kept_of_file: Mask | None, runs: list[Part], stamped: frozenset[str]) -> Dataset:
        parts = runs if self._file is None else [Part([self._file], kept_of_file), *runs]
        return stack(f"source {self.name!r}", list(dict.fromkeys([*self.columns, *self._filled(stamped)])), parts)

    def _add_columns(self, names: list[str]) -> None:
        self.columns = list(dict.fromkeys([*self.columns, *names]))
        for name in names:
            self._spellings[name] = name
            self._spellings.setdefault(folded(name), name)

    def _learn_columns(self, stored: Dataset, columns: list[str]) -> None:
        self._add_columns(columns)
        for column in columns:
            known, found = self._appended_types.get(column), stored.type_of(column)
            if found is not None and (known in (None, EMPTY_LISTS) or (known, found) in _WIDENINGS):
                self._appended_types[column] = found
            if found in NUMBER_LISTS:
                self._appended_lengths.setdefault(column, set()).update(_vector_lengths(stored, column))


def _fields(batch: pa.Table) -> Iterable[tuple[str, pa.DataType]]:
    return [field for field in zip(batch.schema.names, batch.schema.types, strict=True) if not is_note(field[0])]


def _vector_lengths(rows: Dataset, column: str) -> set[int]:
    with contextlib.suppress(DataError):
        lists = rows.column(column, ListOf(FLOAT))
        assert isinstance(lists, Lists)
        return set(np.unique(lists.vector_lengths()).tolist()) - {0}
    return set()


def _has_unique_keys(rows: Dataset, layout: Layout) -> bool:
    """Rows with a null key match nothing, so they may repeat."""
    is_fine = current_rows(rows, layout)
    for name, type_ in layout.keys:
        column = rows.column(name, type_)
        assert not isinstance(column, Lists)
        is_fine |= column.distinct()[0] < 0 if isinstance(column, Texts) else np.isnan(column.high)
    return bool(is_fine.all())
