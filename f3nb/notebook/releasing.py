"""The notebook's registry, its background worker, and release steps that are safe to run again."""

from __future__ import annotations

import os
from pathlib import Path

from f3nb.ir.config import Config
from f3nb.notebook.sharing import Catalog
from f3nb.release import Registry, Release, records
from f3nb.release.location import DEFAULT_LOCATION
from f3nb.release.settings import Settings
from f3nb.release.worker import Worker


class Releasing:
    def __init__(self) -> None:
        self._registry: Registry | None = None
        self._worker: Worker | None = None
        self._wants_worker = True
        self._live = Catalog({})
        # The registry's revision when `live` last looked.
        self.revision: int | None = None

    @property
    def registry(self) -> Registry:
        if self._registry is None:
            self._registry = Registry(DEFAULT_LOCATION)
        return self._registry

    @property
    def existing(self) -> Registry | None:
        """The registry, unless asking for it would create one: drafting leaves no files behind."""
        return self.registry if self._registry or Path(DEFAULT_LOCATION).exists() else None

    @property
    def location(self) -> str:
        """Relative to the working folder where it can be, since a saved notebook keeps what it was shown."""
        return self.registry.location.removeprefix(f"{Path.cwd()}{os.sep}")

    @property
    def working(self) -> bool:
        return self._worker is not None

    def use(self, registry: Registry, *, worker: bool = True) -> None:
        moved = self._registry is None or registry.location != self._registry.location
        if moved or not worker:
            self.stop_worker()
        if moved:
            self._registry, self.revision = registry, None
        self._wants_worker = worker

    def start_worker(self) -> None:
        if self._wants_worker and self._worker is None:
            self._worker = Worker(self.registry)
            self._worker.start()

    def stop_worker(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.stop()

    def live(self) -> Catalog:
        if (registry := self.existing) and (revision := registry.revision()) != self.revision:
            configs, self.revision = registry.snapshot().configs, revision
            if configs != self._live.configs:
                self._live = Catalog(configs)
        return self._live

    def settings(self) -> Settings | None:
        return self.registry.settings() if self.existing else None

    def history(self, name: str) -> list[Release]:
        return self.registry.history(name) if self.existing else []

    def release_of(self, config: Config) -> Release | None:
        """The release that carries this very version now, or else the last that did."""
        alike = [release for release in self.history(config.name) if release.digest == config.digest]
        current = [release for release in alike if release.state in (records.LIVE, *records.UNFINISHED)]
        return next(reversed(current or alike), None)
