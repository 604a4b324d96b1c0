"""Which features run each computation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from f3nb.ir.config import Config
from f3nb.ir.node import walk
from f3nb.release import lineage

Standing = Literal["live", "shared", "new"]
# A mark goes with each colour, for those who cannot tell the colours apart.
MARKS: Mapping[Standing, str] = {"live": "●", "shared": "◐", "new": "○"}


def line_to_use(name: str) -> str:
    """Gives a live feature as an expression."""
    return f'f3.workspace().registry.feature("{name}")'


class FeatureSet:
    """Some features, by name and by the nodes that they run."""

    def __init__(self, configs: Mapping[str, Config]) -> None:
        self.configs = configs

    @cached_property
    def users(self) -> Mapping[str, list[str]]:
        users: dict[str, list[str]] = defaultdict(list)
        for name, config in self.configs.items():
            for node in config.nodes:
                users[node.id].append(name)
        return dict(users)

    def owner_of(self, name: str) -> str:
        return self.configs[name].owner if name in self.configs else ""

    def twins(self, config: Config) -> list[str]:
        """Those under another name that compute just the same."""
        return [name for name in self._by_result.get(config.id, ()) if name != config.name]

    def built_on(self, version: str, successor: Config | None = None) -> list[str]:
        """Those that would keep the computation with this ID if its feature became `successor`."""

        def holders(node_id: str) -> dict[str, str]:
            names = self.users.get(node_id, ())
            return {name: self.configs[name].id for name in names if not successor or name != successor.name}

        if version not in self.users:
            return []
        result = next(node for node in self.configs[self.users[version][0]].nodes if node.id == version)
        later = [node.id for node in successor.nodes] if successor else []
        return lineage.built_on([node.id for node in walk([result])], later, holders)

    @cached_property
    def _by_result(self) -> Mapping[str, list[str]]:
        names: dict[str, list[str]] = defaultdict(list)
        for name, config in self.configs.items():
            names[config.id].append(name)
        return dict(names)


@dataclass(frozen=True)
class Sharing:
    drafts: FeatureSet
    live: FeatureSet

    def users(self, node_id: str) -> list[str]:
        """The features, drafted or live, that run this node."""
        return list(dict.fromkeys([*self.drafts.users.get(node_id, ()), *self.live.users.get(node_id, ())]))

    def built_on(self, versions: Iterable[str], successor: Config) -> list[str]:
        """The features that keep any of these computations. A draft stands for the live feature of its name."""
        found = []
        for version in versions:
            live = [name for name in self.live.built_on(version, successor) if name not in self.drafts.configs]
            found += [*self.drafts.built_on(version, successor), *live]
        return list(dict.fromkeys(found))

    def standing(self, node_id: str, feature: str | None = None) -> Standing:
        """Whether production runs this node already, or else another draft than `feature` (or two drafts) does."""
        if node_id in self.live.users:
            return "live"
        others = [name for name in self.drafts.users.get(node_id, ()) if name != feature]
        return "shared" if len(others) > (feature is None) else "new"

    def cost(self, config: Config) -> str:
        """What a feature adds, in a sentence."""
        standings = [self.standing(node.id, config.name) for node in config.nodes]
        total, running, shared = len(standings), standings.count("live"), standings.count("shared")
        if running == total:
            return f"{total} of {total} nodes already run in production; this adds none."
        of_drafts = f", of which {shared} {'is' if shared == 1 else 'are'} shared with other drafts" if shared else ""
        return f"{running} of {total} nodes already run in production; this adds {total - running}{of_drafts}."
