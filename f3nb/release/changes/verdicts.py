"""Deploys or rejects releases in turn, each on top of those before it, with a few statements for them all."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sqlalchemy import or_

from f3nb.release.records import LIVE, REJECTED, RETIRED, SUPERSEDED, Check, checks_to_json
from f3nb.release.store.database import rows_among
from f3nb.release.store.ledger import RELEASES, Ledger, LiveNodes, Move
from f3nb.release.store.schema import configs, releases

_STANDING = RELEASES.add_columns(configs.c.node_ids).where(or_(releases.c.state == LIVE, releases.c.state == RETIRED))


class Verdicts:
    """For the rows, with their configs' node IDs, of releases of different features."""

    def __init__(self, ledger: Ledger, rows: Sequence[Any]) -> None:
        self._ledger = ledger
        standing = rows_among(ledger.connection, _STANDING, releases.c.feature, [row.feature for row in rows])
        # What each would replace: the live release, or else the newest retired one.
        self._previous = {row.feature: row for row in sorted(standing, key=lambda row: (row.state == LIVE, row.id))}
        ids = {id for row in [*rows, *self._previous.values()] for id in row.node_ids.split()}
        self._live = LiveNodes(ledger.connection, ids)
        self._superseded, self._rejected, self._deployed = list[Move](), list[Move](), list[Move]()

    def live_ids(self, row: Any) -> frozenset[str]:
        """Those of its nodes that are live after the verdicts so far."""
        return self._live.among(row.node_ids.split())

    def live_json(self, row: Any) -> str | None:
        previous = self._previous.get(row.feature)
        return previous.json if previous and previous.state == LIVE else None

    def add(self, row: Any, checks: Sequence[Check]) -> None:
        columns = {"checks": checks_to_json(checks)}
        if failures := [check.message for check in checks if check.status == "fail"]:
            self._rejected.append(Move(row.id, REJECTED, " ".join(failures), columns))
            return
        if (previous := self._previous.get(row.feature)) and previous.state == LIVE:
            self._superseded.append(Move(previous.id, SUPERSEDED, f"Release {row.id} went live.", {}))
            self._live.uses.subtract(previous.node_ids.split())
        warnings = " ".join(check.message for check in checks if check.status == "warn")
        place = {"live_at": self._ledger.now, "replaces": previous and previous.id}
        self._deployed.append(Move(row.id, LIVE, warnings, columns | place))
        self._live.uses.update(row.node_ids.split())

    def write(self) -> None:
        for moves in (self._superseded, self._rejected, self._deployed):
            self._ledger.move_each(moves)
        self._live.write()
