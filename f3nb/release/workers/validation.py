"""From a claim to its checks: the standard ones, ownership, then a test for each model that consumes the feature."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from f3nb.ir.durations import SECOND, parse_duration
from f3nb.release.changes.queue import Candidate, Claim, Grounds
from f3nb.release.checks.ownership import owner_in, ownership_checks
from f3nb.release.records import Check, checks_from_json
from f3nb.release.store.blobs import get_blob
from f3nb.release.store.database import Database
from f3nb.release.store.snapshots import config_texts
from f3nb.release.workers.checker import CheckerLostError, borrowed
from f3nb.release.workers.lookahead import Lookahead


def validate(database: Database, claim: Claim, ahead: Lookahead, abandoned: Callable[[], bool]) -> list[Check]:
    return judge(database, claim, claim.candidate, claim.release.lane, ahead, abandoned=abandoned)


def foreseen(ahead: Lookahead, candidate: Candidate, grounds: Grounds) -> list[Check] | None:
    """The checks of one that needs no model test, if nothing is left to run."""
    standard = ahead.checks(candidate, grounds)
    return standard and standard + _ownership(candidate, grounds)


def judge(
    database: Database,
    grounds: Grounds,
    candidate: Candidate,
    lane: str,
    ahead: Lookahead,
    *,
    abandoned: Callable[[], bool] = lambda: False,
    unstored: Mapping[str, bytes] | None = None,
) -> list[Check]:
    """`unstored` has the blobs of a sample that is not in the registry."""
    settings = grounds.settings

    def fetch(id: str) -> bytes:
        return unstored[id] if unstored and id in unstored else get_blob(database, id)

    def ask(job: dict[str, Any], seconds: float) -> Any:
        with borrowed(lane) as checker:
            return checker.run(job, seconds, fetch, abandoned)

    def run(name: str, what: str, timeout: str, **job: Any) -> list[Check]:
        limit = getattr(settings, timeout)
        try:
            return list(checks_from_json(ask(job | {"config": candidate.config_json}, parse_duration(limit) / SECOND)))
        except CheckerLostError as error:
            fix = f"Submit it again with less data, or raise {timeout} from {limit} if it needs longer."
            return [Check(name, "fail", f"{what} {error}. {fix}")]

    ahead.look(candidate, settings, ask)
    standard = {"sample": candidate.sample, "live": list(grounds.live_ids), "settings": vars(settings)}
    checks = ahead.checks(candidate, grounds) or run("runs", "Its checks", "check_timeout", **standard)
    checks += _ownership(candidate, grounds)
    for test in grounds.model_tests:
        if any(check.status == "fail" for check in checks):
            break
        with database.reading() as connection:
            texts = config_texts(connection, test.digests)
        job = {"test": vars(test), "features": [texts[digest] for digest in test.digests]}
        checks += run(f"model {test.model}", f"The test of model {test.model!r}", "model_timeout", **job)
    return checks


def _ownership(candidate: Candidate, grounds: Grounds) -> list[Check]:
    if not grounds.live_json:
        return []
    owners = owner_in(grounds.live_json), owner_in(candidate.config_json)
    return ownership_checks(*owners, candidate.author, grounds.settings)
