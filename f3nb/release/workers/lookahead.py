"""Checks the features that wait behind the present one together with it, and keeps the findings until their turns.

It holds no lease on them, and can reject none: if the run hangs or crashes, each is then checked by itself.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import dropwhile, islice, takewhile
from typing import Any, Final

from f3nb.ir.config import Config
from f3nb.ir.durations import SECOND, parse_duration
from f3nb.release.changes.queue import AT_ONCE, LONGEST_SHARED_JSON, Candidate, Grounds
from f3nb.release.checks.findings import Findings
from f3nb.release.records import Check
from f3nb.release.settings import Settings
from f3nb.release.workers.checker import CheckerLostError

# With fewer that are as urgent as the first, sharing saves too little to be worth making the first wait for the others.
_FEWEST: Final = 4
# The longest that a neighbour which hangs can delay a release.
_MOST_SECONDS: Final = 30


class Lookahead:
    def __init__(self, upcoming: Callable[[], Iterable[Candidate]]) -> None:
        self._upcoming = upcoming
        self._settings: Settings | None = None
        # By sample and digest, in the queue's order. None is for what must be checked by itself.
        self._found: dict[tuple[str, str], tuple[Config, Findings] | None] = {}

    def forget(self) -> None:
        self._found = {}

    def ready_after(self, candidate: Candidate) -> int:
        """How many in a row, of those that were behind this one, have their findings."""
        behind = islice(dropwhile(lambda key: key != _key(candidate), self._found), 1, None)
        return len(list(takewhile(self._found.get, behind)))

    def checks(self, candidate: Candidate, grounds: Grounds) -> list[Check] | None:
        """Its standard checks, if they have been run with these settings."""
        if grounds.settings != self._settings or not (found := self._found.get(_key(candidate))):
            return None
        config, findings = found
        return findings.checks(config.nodes, grounds.live_ids, grounds.settings.max_added_cost)

    def look(self, first: Candidate, settings: Settings, run: Callable[[dict[str, Any], float], Any]) -> None:
        """Checks this one and those behind it, unless it has been among such before."""
        if settings != self._settings:
            self._settings, self._found = settings, {}
        if _key(first) in self._found or len(first.config_json) > LONGEST_SHARED_JSON:
            return
        short = (each for each in islice(self._upcoming(), AT_ONCE) if len(each.config_json) <= LONGEST_SHARED_JSON)
        candidates = {each.digest: each for each in [first, *short]}
        unknown = {digest: each for digest, each in candidates.items() if _key(each) not in self._found}
        if sum(each.priority >= first.priority for each in unknown.values()) < _FEWEST:
            return
        features = {digest: [each.sample, each.config_json] for digest, each in unknown.items()}
        # All of them get no longer than each would alone, so none passes that would have run out of time.
        seconds = min(parse_duration(settings.check_timeout) / SECOND, _MOST_SECONDS)
        try:
            results = run({"together": features, "settings": vars(settings)}, seconds)
        except CheckerLostError:
            results = dict.fromkeys(unknown)
        found = self._found
        for digest, record in results.items():
            each = unknown[digest]
            found[_key(each)] = record and (Config.from_json(each.config_json), Findings.from_record(record))
        self._found = {key: found[key] for key in map(_key, candidates.values()) if key in found}


def _key(candidate: Candidate) -> tuple[str, str]:
    return candidate.sample, candidate.digest
