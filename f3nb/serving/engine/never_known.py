"""The features whose source has rows that can never be known, because nothing says when they came."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from f3nb.ir.entry import Family
from f3nb.ir.node import known_column, source_name
from f3nb.ir.reads import SourceReads
from f3nb.plan import Plan
from f3nb.serving.engine.arrivals import stamped_columns
from f3nb.serving.engine.source import Source


def lacking_in_files(plan: Plan, uses: Mapping[str, SourceReads], sources: Mapping[str, Source]) -> dict[str, str]:
    """These must not run. Stamps would make them seem to work, on the posted rows alone."""

    def reason(source: Source, column: str) -> str | None:
        if not source.file_lacks(column):
            return None
        return (
            f"The rows of {source.name!r} are known at {column!r}, but its --data file has no such column. "
            "Add it to the file, and restart."
        )

    return _reasons(plan, uses, sources, reason)


def lacking_in_state(plan: Plan, uses: Mapping[str, SourceReads], sources: Mapping[str, Source]) -> dict[str, str]:
    def reason(source: Source, column: str) -> str | None:
        if not (count := source.unstamped.get(column)):
            return None
        return (
            f"Its value leaves out rows of {source.name!r} ({count:,} in all), which an earlier f3nb stored without "
            f"{column!r} or their arrival. Let the retention drop them, or move them to the --data file and use a "
            "new --state."
        )

    return _reasons(plan, uses, sources, reason)


def _reasons(
    plan: Plan,
    uses: Mapping[str, SourceReads],
    sources: Mapping[str, Source],
    reason: Callable[[Source, str], str | None],
) -> dict[str, str]:
    """By feature, the reason that one of its sources has against its known_at column."""
    found: dict[tuple[str, str | None], str] = {
        (name, column): text
        for name in uses.keys() & sources.keys()
        for column in stamped_columns(uses[name].layouts)
        if (text := reason(sources[name], column))
    }
    return {
        feature: found[declared]
        for feature, config in (plan.configs.items() if found else ())
        for node in config.nodes
        if node.family is Family.SOURCE and (declared := (source_name(node), known_column(node))) in found
    }
