"""The definitions against what is live."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final

from f3nb.definitions.found import Definitions, Place
from f3nb.definitions.wording import edits_in_words
from f3nb.ir.config import Config
from f3nb.release import Registry, Release
from f3nb.release.batches import rolled_back
from f3nb.release.checks.ownership import owner_in
from f3nb.release.histories import in_shadow
from f3nb.release.lineage import models_by_feature
from f3nb.release.records import fulfils
from f3nb.release.store.ledger import current_user

ADDED: Final = "added"
CHANGED: Final = "changed"
MISSING: Final = "missing"
UNCHANGED: Final = "unchanged"


@dataclass(frozen=True)
class Difference:
    name: str
    change: str
    defined: Config | None
    place: Place | None
    # None also if this f3nb cannot load it.
    live: Config | None
    live_release: int | None
    waiting: Release | None
    consumers: tuple[str, ...]
    # Why a missing one is not pruned, if it may not be meant to go.
    spared: str | None = None
    # Whether the definition is meant to be a shadow, and so to leave what is live, or going live, alone.
    as_shadow: bool = False

    @property
    def config(self) -> Config:
        config = self.defined or self.live
        assert config
        return config

    @property
    def is_waiting(self) -> bool:
        """Whether the defined version is on its way already, to where it is meant to go."""
        return self.is_in(self.waiting) and fulfils(self.waiting, shadow=self.as_shadow)

    def is_in(self, release: Release | None) -> bool:
        return bool(release and self.defined and release.digest == self.defined.digest)

    @property
    def reverted(self) -> Release | None:
        """This author's waiting change, if the definition has gone back to what is live. Another's is theirs to end."""
        if self.as_shadow or (self.waiting and self.waiting.shadow):
            return None  # Shadows come from branches, of which the one that is live knows nothing.
        is_own = self.waiting and self.waiting.author == current_user()
        return self.waiting if is_own and self.change == UNCHANGED and not self.is_waiting else None

    @property
    def changes_values(self) -> bool:
        return not (self.live and self.defined and self.live.id == self.defined.id)

    @property
    def models(self) -> tuple[str, ...]:
        """Those that it touches. No model sees a new description or owner."""
        return self.consumers if self.changes_values else ()

    @property
    def edits(self) -> list[str]:
        if self.change != CHANGED:
            return []
        return edits_in_words(self.live, self.config) if self.live else ["replaces a version that cannot be loaded"]


def compare(definitions: Definitions, registry: Registry, *, as_shadow: bool = False) -> list[Difference]:
    """By name. Nothing counts as missing unless the definitions are complete."""
    # In this order, a release that goes live in between is seen twice rather than never.
    waiting = {release.feature: release for release in registry.queue()}
    snapshot = registry.snapshot()
    consumers = models_by_feature(snapshot)
    names = set(definitions.configs)
    if definitions.is_complete:
        disputed = {problem.feature for problem in definitions.problems}
        names |= {name for name, config in snapshot.configs.items() if config.owner in definitions.owners} - disputed

    @functools.cache
    def only_receives(owner: str) -> bool:
        """Whether all of this owner's definitions once had another, so that its own are likely defined elsewhere."""
        theirs = [name for name, config in definitions.configs.items() if config.owner == owner]
        return all({*map(_owner, registry.history(name))} - {owner, ""} for name in theirs)

    def why_spared(name: str, owner: str) -> str | None:
        if name in waiting and _owner(waiting[name]) != owner:
            return f"It is not pruned, since release {waiting[name].id} is about to give it another owner."
        if only_receives(owner):
            return (
                f"It is not pruned, since the definitions name {owner!r} only in features that had another owner. "
                "Move those to their new owner's files, or use f3nb retire."
            )
        return None

    def difference(name: str) -> Difference:
        defined, live, release = definitions.configs.get(name), snapshot.configs.get(name), snapshot.releases.get(name)
        change = MISSING if defined is None else ADDED if release is None else UNCHANGED if live == defined else CHANGED
        if as_shadow and defined and snapshot.shadows.get(name) == defined:
            change = UNCHANGED
        place, models = definitions.places.get(name), tuple(consumers.get(name, ()))
        spared = why_spared(name, live.owner) if live and change == MISSING else None
        return Difference(name, change, defined, place, live, release, waiting.get(name), models, spared, as_shadow)

    return list(map(difference, sorted(names)))


def _owner(release: Release) -> str:
    return owner_in(release._config_json)


def remarks(differences: Sequence[Difference], registry: Registry) -> dict[str, list[str]]:
    """For each feature, what else a reviewer should know before it is applied."""
    refused = rolled_back(registry, [each.config for each in differences if each.change in (ADDED, CHANGED)])
    missing = {each.config.id: each.name for each in differences if each.change == MISSING}
    shadows = {release.feature: release for release in in_shadow(registry)}

    def about(each: Difference) -> Iterator[str]:
        if each.name in refused:
            yield "This version was rolled back, so apply refuses it."
        if each.change == ADDED and each.config.id in missing:
            yield f"It computes the same as {missing[each.config.id]}, which is missing."
        if each.change == MISSING and each.models:
            yield "It cannot be retired while a model consumes it."
        if each.spared:
            yield each.spared
        if shadow := shadows.get(each.name):
            version = "this" if each.is_in(shadow) else "another"
            effect = ", so apply promotes it" if each.is_in(shadow) and not each.as_shadow else ""
            yield f"Release {shadow.id}, by {shadow.author}, is the shadow with {version} version{effect}."
        if waiting := each.waiting:
            version, way = "this" if each.is_in(waiting) else "another", " as a shadow" if waiting.shadow else ""
            yield f"Release {waiting.id}, by {waiting.author}, is {waiting.state}{way} with {version} version."

    return {each.name: list(about(each)) for each in differences}
