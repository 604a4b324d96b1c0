"""The offline data, and the registry's versions of the features that a log names."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from f3nb.data import Dataset, open_dataset
from f3nb.data.values import Times
from f3nb.errors import ConfigError, DataError
from f3nb.ir.config import Config
from f3nb.ir.reads import Reads, reads_of
from f3nb.plan import link
from f3nb.release import Registry, Release
from f3nb.release.histories import releases_of
from f3nb.release.store.declared import rows_by_source
from f3nb.runtime import Runtime
from f3nb.traffic.layout import Version


class Offline:
    def __init__(self, registry: Registry, data: Any) -> None:
        self.registry = registry
        self.data = {name: open_dataset(rows, name=f"source {name!r}") for name, rows in rows_by_source(data).items()}
        # By digest, the newest release of each version that was asked for and found.
        self.releases: dict[str, Release] = {}
        # Why features could not be recomputed.
        self.skipped: dict[str, str] = {}
        self._runtime = Runtime(link([]), self.data, errors="isolate")
        self._configs: dict[str, Config | None] = {}
        self._reads: dict[str, Reads] = {}

    def configs(self, versions: Mapping[str, Version]) -> dict[str, Config]:
        """Of those that the registry has."""
        new = {name: digest for name, (_, digest) in versions.items() if digest not in self._configs}
        self.releases |= releases_of(self.registry, new.values())
        for name, digest in new.items():
            self._configs[digest] = self._load(name, digest)
        return {name: config for name, (_, digest) in versions.items() if (config := self._configs[digest])}

    def reads(self, config: Config) -> Reads:
        if config.id not in self._reads:
            self._reads[config.id] = reads_of(config.nodes)
        return self._reads[config.id]

    def running(self, configs: Iterable[Config]) -> Runtime:
        """Beside the other features that ran before, so that no index is built twice."""
        known = self._runtime.plan.configs
        if new := {config.name: config for config in configs if known.get(config.name) != config}:
            self._runtime.swap(link({**known, **new}.values()))
        return self._runtime

    def times(self, source: str, column: str | None) -> Times | None:
        return times_in(self.data.get(source), column)

    def _load(self, name: str, digest: str) -> Config | None:
        if digest not in self.releases:
            self.skipped[name] = (
                f"Its version {digest[:8]} is not in {self.registry.location}. Give the registry that has it."
            )
            return None
        try:
            return self.releases[digest].config
        except ConfigError as error:
            self.skipped[name] = str(error)
            return None


def times_in(rows: Dataset | None, column: str | None) -> Times | None:
    """None if there are no such rows, or they cannot be ordered by it. Features that need them then say why."""
    if rows is not None and column and len(rows):
        with contextlib.suppress(DataError):
            return rows.times(column)
    return None


def values_of(frame: pd.DataFrame) -> dict[str, pa.Array]:
    """The columns of a backfill, without the features that failed."""
    failed, frame.attrs = frame.attrs["failures"], {}  # pandas would copy them for each column.
    arrays = {name: pa.array(column, from_pandas=True) for name, column in frame.items() if name not in failed}
    return {name: it.combine_chunks() if isinstance(it, pa.ChunkedArray) else it for name, it in arrays.items()}
