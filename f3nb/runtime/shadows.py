"""Versions that run beside a plan, on its nodes and indexes, and are no part of it."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Final, NamedTuple

from f3nb.ir.config import Config
from f3nb.runtime.failures import affected


class Shadows(NamedTuple):
    configs: Mapping[str, Config]
    # Why some of them do not run.
    failures: Mapping[str, str]

    @property
    def running(self) -> dict[str, Config]:
        return {name: config for name, config in self.configs.items() if name not in self.failures}

    def without(self, reasons: Mapping[str, str]) -> Shadows:
        """Those that hold any of the nodes, for each of whose IDs there is a reason, fail."""
        lost = affected(self.running, frozenset(reasons))
        return self._replace(failures={**self.failures, **{name: reasons[node] for name, node in lost.items()}})


NO_SHADOWS: Final = Shadows(MappingProxyType({}), MappingProxyType({}))


def label(shadow: Config) -> str:
    """What a score calls it. No feature has such a name, nor has another version."""
    return f"shadow:{shadow.digest}"
