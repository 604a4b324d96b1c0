"""The notebook's registry and its background worker."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from f3nb.errors import F3Error
from f3nb.export import Snapshot
from f3nb.ir.config import Config
from f3nb.notebook.finding import Finder
from f3nb.notebook.sharing import FeatureSet
from f3nb.release import Registry, Release, records
from f3nb.release.histories import histories_of
from f3nb.release.registry import unattended_lanes, worker_for
from f3nb.release.settings import Settings
from f3nb.release.store.location import default_location, has_default
from f3nb.release.workers.checker import start_early
from f3nb.release.workers.worker import Worker, no_worker_hint

_NOTHING = Snapshot({}, {}, {}, {})


class Seen(NamedTuple):
    """The IDs of a feature's live and unfinished releases when someone looked, with 0 for none."""

    live: int = 0
    waiting: int = 0

    @property
    def flags(self) -> str:
        return f"--expected {self.live} --expected-queued {self.waiting}"

    def unless_given(self, live: int | None, waiting: int | None) -> Seen:
        return Seen(self.live if live is None else live, self.waiting if waiting is None else waiting)


@dataclass(frozen=True)
class History:
    """A feature's releases as of one moment, oldest first."""

    releases: list[Release]

    @property
    def live(self) -> Release | None:
        return next((release for release in self.releases if release.state == records.LIVE), None)

    @property
    def waiting(self) -> Release | None:
        return next((release for release in self.releases if release.state in records.UNFINISHED), None)

    @property
    def shadow(self) -> Release | None:
        """Also while its promotion waits."""
        return next(
            (each for each in self.releases if each.state == records.SHADOW or records.is_promotion(each)), None
        )

    @property
    def shadow_id(self) -> int:
        return self.shadow.id if self.shadow else 0

    @property
    def seen(self) -> Seen:
        return Seen(*[release.id if release else 0 for release in (self.live, self.waiting)])

    def of(self, config: Config) -> Release | None:
        """The release that carries this very version now, or else the last that did."""
        candidates = [self.waiting, self.live, self.shadow, *reversed(self.releases)]
        return next((release for release in candidates if release and release.digest == config.digest), None)


def is_in_use(release: Release | None) -> bool:
    return bool(release and release.state in (*records.PASSED, *records.UNFINISHED))


class Releasing:
    def __init__(self) -> None:
        self._registry: Registry | None = None
        # The default location that it was opened from, unless it was chosen.
        self._default: str | None = None
        self._worker: Worker | None = None
        self._wants_worker = True
        self._live, self._snapshot = FeatureSet({}), _NOTHING
        self._finder: Finder | None = None
        # The registry's revision when `live` last looked.
        self.revision: int | None = None

    @property
    def registry(self) -> Registry:
        self._drop_old_default()
        if self._registry is None:
            self._registry, self._default = Registry(default_location()), default_location()
        return self._registry

    @property
    def existing(self) -> Registry | None:
        """The registry, unless asking for it would create one: drafting leaves no files behind."""
        self._drop_old_default()
        return self.registry if self._registry is not None or has_default() else None

    @property
    def location(self) -> str:
        """Relative to the working folder where it can be, since a saved notebook keeps what it was shown."""
        return self.registry.location.removeprefix(f"{Path.cwd()}{os.sep}")

    @property
    def working(self) -> bool:
        return self._worker is not None

    def require(self) -> Registry:
        """For what makes no sense in a registry that it would have to create."""
        if self.existing is None:
            raise F3Error(
                f"There is no registry at {default_location()}. "
                "Choose one with %f3registry LOCATION, or release a feature with %f3queue NAME."
            )
        return self.registry

    def use(self, registry: Registry, *, worker: bool = True) -> None:
        if registry is not self._registry:
            self._default = None
        moved = self._registry is None or registry.location != self._registry.location
        if moved or not worker:
            self.stop_worker()
        if moved:
            self._registry, self.revision = registry, None
        self._wants_worker = worker

    def prepare_worker(self) -> None:
        """Lets the process for the checks start while releases are being submitted."""
        if self._wants_worker and self._worker is None:
            start_early(records.STANDARD)

    def start_worker(self) -> None:
        self._drop_old_default()
        if self._wants_worker and self._worker is None:
            self._worker = worker_for(self.registry)
            self._worker.start()

    def stop_worker(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.stop()

    def unattended(self) -> frozenset[str]:
        """The lanes whose releases no worker is on. This notebook's own would be at any moment."""
        return unattended_lanes(self.registry) if self.existing and not self.working else frozenset()

    def waiting_hints(self, lanes: Collection[str]) -> list[str]:
        """What to do, if releases wait in any of these lanes with no worker."""
        if not lanes or not (lanes := self.unattended().intersection(lanes)):
            return []
        here = "\nOr run %f3board, which starts one in this notebook." if self._wants_worker else ""
        return [no_worker_hint(lanes, self.location) + here]

    def live(self) -> FeatureSet:
        if (registry := self.existing) and (revision := registry.revision()) != self.revision:
            snapshot, self.revision = registry.snapshot(), revision
            if snapshot != self._snapshot:
                self._snapshot = snapshot
                if snapshot.configs != self._live.configs:
                    self._live = FeatureSet(snapshot.configs)
        return self._live

    def finder(self) -> Finder:
        self.live()
        if self._finder is None or self._finder.snapshot is not self._snapshot:
            self._finder = Finder(self._snapshot, self._finder)
        return self._finder

    def settings(self) -> Settings | None:
        return self.registry.settings() if self.existing else None

    def history(self, name: str) -> list[Release]:
        return self.registry.history(name) if self.existing else []

    def histories(self, names: Collection[str]) -> dict[str, History]:
        found = histories_of(self.registry, names) if self.existing else {}
        return {name: History(found.get(name, [])) for name in names}

    def release_of(self, config: Config) -> Release | None:
        return History(self.history(config.name)).of(config)

    def _drop_old_default(self) -> None:
        """$F3NB_REGISTRY may be set after a card has looked at the default registry."""
        if self._default not in (None, default_location()):
            self.stop_worker()
            self._registry, self._default, self.revision = None, None, None
            self._live, self._snapshot = FeatureSet({}), _NOTHING
