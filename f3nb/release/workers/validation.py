"""From a claim to its checks: the standard ones, ownership, then a test for each model that consumes the feature."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from f3nb.ir.durations import SECOND, parse_duration
from f3nb.release.changes.queue import Claim, Grounds
from f3nb.release.checks.ownership import owner_in, ownership_checks
from f3nb.release.records import Check
from f3nb.release.store.blobs import get_blob
from f3nb.release.store.database import Database
from f3nb.release.store.snapshots import config_texts
from f3nb.release.workers.checker import CheckerLostError, borrowed


def validate(database: Database, claim: Claim, abandoned: Callable[[], bool]) -> list[Check]:
    release = claim.release
    return judge(
        database, claim, release._config_json, release.author, release.sample, release.lane, abandoned=abandoned
    )


def judge(
    database: Database,
    grounds: Grounds,
    config_json: str,
    author: str,
    sample: str,
    lane: str,
    *,
    abandoned: Callable[[], bool] = lambda: False,
    unstored: Mapping[str, bytes] | None = None,
) -> list[Check]:
    """`unstored` has the blobs of a sample that is not in the registry."""
    settings = grounds.settings

    def fetch(id: str) -> bytes:
        return unstored[id] if unstored and id in unstored else get_blob(database, id)

    def run(name: str, what: str, timeout: str, **job: Any) -> list[Check]:
        limit = getattr(settings, timeout)
        job["config"] = config_json
        try:
            with borrowed(lane) as checker:
                return checker.run(job, parse_duration(limit) / SECOND, fetch, abandoned)
        except CheckerLostError as error:
            fix = f"Submit it again with less data, or raise {timeout} from {limit} if it needs longer."
            return [Check(name, "fail", f"{what} {error}. {fix}")]

    standard = {"sample": sample, "live": list(grounds.live_ids), "settings": vars(settings)}
    checks = run("runs", "Its checks", "check_timeout", **standard)
    if grounds.live_json:
        checks += ownership_checks(owner_in(grounds.live_json), owner_in(config_json), author, settings)
    for test in grounds.model_tests:
        if any(check.status == "fail" for check in checks):
            break
        with database.reading() as connection:
            texts = config_texts(connection, test.digests)
        job = {"test": vars(test), "features": [texts[digest] for digest in test.digests]}
        checks += run(f"model {test.model}", f"The test of model {test.model!r}", "model_timeout", **job)
    return checks
