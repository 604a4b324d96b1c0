"""What shadows add to the rows that are bound. They have no say in anything that the live features read."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

from f3nb.ir.config import Config
from f3nb.ir.reads import SourceReads, reads_of
from f3nb.names import folded
from f3nb.plan import Plan
from f3nb.runtime.shadows import Shadows
from f3nb.serving.engine.arrivals import stamped_columns
from f3nb.serving.engine.never_known import lacking_in_files
from f3nb.serving.engine.source import Source


class Wants(NamedTuple):
    """By source, what is read, and which columns get stamps."""

    uses: Mapping[str, SourceReads]
    stamped: Mapping[str, frozenset[str]]

    def admitted(self, configs: Mapping[str, Config], sources: Mapping[str, Source]) -> Shadows:
        """Those that cannot run beside the live features fail."""
        reasons = {name: reason for name, config in configs.items() if (reason := self._objection(config))}
        plan = Plan(dict(configs))
        return Shadows(configs, reasons | lacking_in_files(plan, reads_of(plan.nodes).sources, sources))

    def with_shadows(self, reads: Mapping[str, SourceReads]) -> Wants:
        uses, stamped = dict(self.uses), dict(self.stamped)
        for name, own in reads.items():
            live = uses.get(name, SourceReads())
            uses[name] = dataclasses.replace(
                live,
                columns=own.columns | live.columns,
                times=own.times | live.times,
                layouts=live.layouts or own.layouts,
            )
            stamped[name] = stamped.get(name, frozenset()) | stamped_columns(own.layouts)
        return Wants(uses, stamped)

    def _objection(self, config: Config) -> str | None:
        for name, own in reads_of(config.nodes).sources.items():
            read = set(map(folded, self.uses.get(name, SourceReads()).columns))
            unstamped = read.difference(map(folded, self.stamped.get(name, ())))
            for column in stamped_columns(own.layouts):
                if folded(column) in unstamped:
                    return (
                        f"It has {column!r} as the known_at of {name!r}, which would put stamps into a column that "
                        "live features read. It can run only once it is live."
                    )
        return None


def shadow_reads(shadows: Shadows) -> dict[str, SourceReads]:
    return reads_of(Plan(shadows.running).nodes).sources
