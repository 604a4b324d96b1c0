"""Deploys or rejects releases in turn, each on top of those before it, with a few statements for them all."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from f3nb.release.records import LIVE, REJECTED, RETIRED, SHADOW, SUPERSEDED, Check, checks_to_json, stops_at_shadow
from f3nb.release.store.database import rows_among
from f3nb.release.store.ledger import RELEASES, Ledger, LiveNodes, Move, went_live
from f3nb.release.store.schema import configs, releases

_STANDING = RELEASES.add_columns(configs.c.node_ids).where(releases.c.state.in_([LIVE, RETIRED, SHADOW]))


class Verdicts:
    """For the rows, with their configs' node IDs, of releases of different features."""

    def __init__(self, ledger: Ledger, rows: Sequence[Any]) -> None:
        self._ledger = ledger
        standing = rows_among(ledger.connection, _STANDING, releases.c.feature, [row.feature for row in rows])
        self._shadows = {row.feature: row.id for row in standing if row.state == SHADOW}
        # What each would replace: the live release, or else the one that was retired last.
        in_order = sorted(standing, key=lambda row: (row.state == LIVE, went_live(row)))
        self._previous = {row.feature: row for row in in_order if row.state != SHADOW}
        ids = {id for row in [*rows, *self._previous.values()] for id in row.node_ids.split()}
        self._live = LiveNodes(ledger.connection, ids)
        self._superseded, self._not_deployed, self._deployed = list[Move](), list[Move](), list[Move]()

    def live_ids(self, row: Any) -> frozenset[str]:
        """Those of its nodes that are live after the verdicts so far."""
        return self._live.among(row.node_ids.split())

    def live_json(self, row: Any) -> str | None:
        previous = self._previous.get(row.feature)
        return previous.json if previous and previous.state == LIVE else None

    def add(self, row: Any, checks: Sequence[Check]) -> None:
        columns = {"checks": checks_to_json(checks)}
        if failures := [check.message for check in checks if check.status == "fail"]:
            self._not_deployed.append(Move(row.id, REJECTED, " ".join(failures), columns))
            return
        warnings = " ".join(check.message for check in checks if check.status == "warn")
        if stops_at_shadow(row):
            if older := self._shadows.get(row.feature):
                self._superseded.append(Move(older, SUPERSEDED, f"Release {row.id} became the shadow.", {}))
            self._not_deployed.append(Move(row.id, SHADOW, warnings, columns))
            return
        if (previous := self._previous.get(row.feature)) and previous.state == LIVE:
            self._superseded.append(Move(previous.id, SUPERSEDED, f"Release {row.id} went live.", {}))
            self._live.uses.subtract(previous.node_ids.split())
        place = {"live_at": self._ledger.now, "replaces": previous and previous.id}
        self._deployed.append(Move(row.id, LIVE, warnings, columns | place))
        self._live.uses.update(row.node_ids.split())

    def write(self) -> None:
        for moves in (self._superseded, self._not_deployed, self._deployed):
            self._ledger.move_each(moves)
        self._live.write()
