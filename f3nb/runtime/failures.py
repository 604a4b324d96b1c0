"""Tracing a problem with data back to the features that it affects."""

from __future__ import annotations

from collections.abc import Mapping

from f3nb.errors import DataError
from f3nb.ir.config import Config


class UnusableError(DataError):
    """Some nodes cannot be computed. Features without them still can."""

    def __init__(self, reasons: dict[str, str]) -> None:
        super().__init__(next(iter(reasons.values())))
        self.reasons = reasons


def affected(configs: Mapping[str, Config], node_ids: frozenset[str]) -> dict[str, str]:
    """The features that hold any of these nodes, each with the ID of the first."""
    found = {}
    for name, config in configs.items():
        for node in config.nodes:
            if node.id in node_ids:
                found[name] = node.id
                break
    return found


def refusal(failures: Mapping[str, str]) -> DataError:
    name, reason = next(iter(failures.items()))
    others = sum(other == reason for other in failures.values()) - 1
    return DataError(f"Feature {name!r}{f' and {others:,} more' if others else ''} cannot run. {reason}")
