"""An audit's drift and mismatches as one list, in which each fault stands once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from f3nb.auditing.changes import STALL, UNEXPLAINED
from f3nb.auditing.diagnoses import Mismatch
from f3nb.auditing.drift import Cause
from f3nb.auditing.mismatches import LATE
from f3nb.auditing.result import Findings, alike


class Problem(NamedTuple):
    cause: Cause | None
    mismatches: Sequence[Mismatch]

    @property
    def is_named_by_drift(self) -> bool:
        """A stall accounts for late rows, but a mismatch for a drift that nothing else explains."""
        return self.cause is not None and not (self.mismatches and self.cause.change.kind == UNEXPLAINED)

    @property
    def is_sure(self) -> bool:
        """Other drift may be no more than a change in business."""
        return bool(self.mismatches or (self.cause and self.cause.change.is_gross))


def problems_of(found: Findings) -> list[Problem]:
    """Worst first: a gross fault of an input, then values that are known to be wrong, then other drift."""
    groups, problems = alike(found.mismatches), []
    for cause in found.causes:
        at = next((at for at, group in enumerate(groups) if _are_one(cause, group[0])), None)
        problems.append(Problem(cause, [] if at is None else groups.pop(at)))
    problems += [Problem(None, group) for group in groups]
    return sorted(problems, key=lambda it: (not (it.cause and it.cause.change.is_gross), not it.is_sure))


def _are_one(cause: Cause, mismatch: Mismatch) -> bool:
    kind = cause.change.kind
    return cause.input == mismatch.input and (kind == UNEXPLAINED or (kind, mismatch.cause) == (STALL, LATE))
