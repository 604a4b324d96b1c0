"""`f3.audit`: one reading of the log to learn its calls, and another to check them."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from f3nb.auditing.batches import merged, read_batches
from f3nb.auditing.calls import calls_in
from f3nb.auditing.changes import STALL
from f3nb.auditing.diagnoses import diagnosed
from f3nb.auditing.drift import causes_of
from f3nb.auditing.lateness import Lateness
from f3nb.auditing.mismatches import Mismatches
from f3nb.auditing.moves import Moves
from f3nb.auditing.offline import Offline
from f3nb.auditing.picked import Picked
from f3nb.auditing.result import Audit, Findings, audit_of
from f3nb.auditing.shadows import Comparison, Shadows
from f3nb.data.values import MAX_TIME, NO_TIME
from f3nb.errors import DataError, F3Error
from f3nb.release import Registry
from f3nb.traffic.files import Log


def audit(
    log: str | os.PathLike[str],
    registry: Registry | str | os.PathLike[str],
    data: Any,
    *,
    since: object = None,
    until: object = None,
) -> Audit:
    """Recomputes what `f3nb serve --log` wrote, each row with the version that served it, and looks for drift.

    Args:
        log: The log's folder or URL.
        registry: The registry that the served features were released in, or its location.
        data: The sources' offline rows by name, or declared sources, as in `[log, ads]`.
        since: A time, or a duration before the last logged request. Only requests from then on are recomputed, and
            drift holds them against those before. Without it all are recomputed, and the last day or so is recent.
        until: Likewise, the last request that counts, for offline data that is behind. `since` then goes back from it.

    >>> audit = f3.audit(logged, registry, data)
    >>> audit.rows, audit.mismatches.empty, audit.drift.empty
    (3, True, True)
    """
    opened, offline = _open(log, registry, data)
    files = opened.row_files()
    if (calls := calls_in(files)) is None:
        raise DataError(f"There are no logged rows in {str(opened.location)!r}. Give the folder of f3nb serve --log.")
    calls = calls if until is None else calls.until(until)
    period = calls.period(since)
    first, last = NO_TIME if since is None else period.since, MAX_TIME if until is None else period.end
    mismatches, shadows = Mismatches(offline, Lateness(offline, opened.late_files())), Shadows(offline)
    chosen, random, picks, rows = calls.some(period), np.random.default_rng(0), [], 0
    for batch in merged(read_batches(files)):
        picks.append(batch.one_row_of(chosen, random))
        if due := batch.where((batch.times >= first) & (batch.times <= last)):
            mismatches.add(due)
            shadows.add(due)
            rows += len(due)
    if offline.skipped and not mismatches.compared:
        name, reason = next(iter(offline.skipped.items()))
        raise DataError(f"No logged feature can be recomputed, {name!r} for one. {reason}")
    picked = Picked(picks, period, offline.registry)
    moves = Moves(offline, picked, period, calls.most)
    causes = causes_of(moves, offline, picked, period)
    found = Findings(
        period,
        rows,
        len({config.name for config in mismatches.compared}),
        diagnosed(mismatches, offline, stalled={it.input for it in causes if it.change.kind == STALL}),
        causes,
        moves.by_name,
        shadows.found(),
        offline.skipped,
        {digest: release.id for digest, release in offline.releases.items()},
        picked.last_rows(),
    )
    return audit_of(found)


def compare_shadow(log: str | os.PathLike[str], registry: Registry, data: Any, name: str) -> Comparison | None:
    """Only that, for the feature's newest logged shadow. Without its data, only the added time is missing."""
    opened, offline = _open(log, registry, data)
    shadows = Shadows(offline, only=name)
    for batch in merged(it for it in read_batches(opened.row_files()) if name in it.header.shadows):
        shadows.add(batch)
    return next(iter(shadows.found()), None)


def _open(log: object, registry: object, data: Any) -> tuple[Log, Offline]:
    if not isinstance(log, str | os.PathLike):
        raise F3Error(f"log must be the folder or URL of f3nb serve --log, not a {type(log).__name__}.")
    if isinstance(registry, str | os.PathLike):
        registry = Registry(registry, create=False)
    if not isinstance(registry, Registry):
        raise F3Error(f"registry must be an f3.Registry or its location, not a {type(registry).__name__}.")
    return Log(log), Offline(registry, data)
