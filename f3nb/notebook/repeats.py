"""Why a release magic holds back. Only the registry's history is asked, since that outlives a kernel."""

from __future__ import annotations

from collections.abc import Sequence

from f3nb.ir.config import Config
from f3nb.notebook.releasing import History, is_in_use
from f3nb.release import Registry, Release, records
from f3nb.release.histories import histories_of
from f3nb.release.store.ledger import current_user


def against_queuing(history: History, config: Config, *, shadow: bool) -> str | None:
    """For a version that is not yet where it is meant to go. A rejected one may yet pass on other rows."""
    past = history.of(config) or _worded_otherwise(history, config)
    if past and past.state == records.SHADOW:
        return _against_promoting(history, past)
    if past == history.waiting:
        past = None  # It only changes course.
    if past and past.state != records.REJECTED:
        return f"this version (release {past.id}) was {past.state.replace('_', ' ')}. {past.reason}"
    if (waiting := history.waiting) and (past or waiting.author != current_user()):
        return _displaces(waiting)
    if shadow and (other := history.shadow) and (other.author != current_user() or (past and other.id > past.id)):
        return f"it would replace release {other.id}, by {other.author}, as the shadow."
    if past and (live := history.live) and live.id > past.id:
        return f"this version (release {past.id}) was rejected, and release {live.id}, by {live.author}, came after it."
    return None


def _against_promoting(history: History, shadow: Release) -> str | None:
    if history.waiting:
        return _displaces(history.waiting)
    if shadow.reason.startswith(records.CALLED_OFF):
        return f"this version (release {shadow.id}) was promoted before. {shadow.reason}"
    if (live := history.live) and live.id > shadow.id:
        return (
            f"release {live.id}, by {live.author}, went live after this version (release {shadow.id}) became a shadow."
        )
    return None


def _displaces(waiting: Release) -> str:
    return f"it would displace release {waiting.id}, by {waiting.author}, which is {waiting.state}."


class RollbackLine:
    """A line of `%f3rollback`, as it stands before it changes any of the features that its word stands for."""

    def __init__(self, registry: Registry, word: str, to: int | None, names: Sequence[str]) -> None:
        self.registry, self.to = registry, to
        # The reason that it leaves in the history.
        self.signature = f"Asked for with %f3rollback {word}{'' if to is None else f' --to {to}'}."
        # A feature that the line did not change last time has no trace of it, so all are asked.
        releases = (release for history in histories_of(registry, names).values() for release in reversed(history))
        steps = (step for release in releases for step in registry.transitions(release.id))
        self.earlier_run = next((step for step in steps if step.reason.endswith(self.signature)), None)


def against_rollback(line: RollbackLine, history: History, mine: Release | None) -> str | None:
    """`mine` is the release of the notebook's own version."""
    registry, to = line.registry, line.to
    if to is not None:
        target = next((release for release in history.releases if release.id == to), None)
        return f"a rollback has gone to release {to} before." if target and was_restored(registry, target) else None
    if mine and mine.state == records.ROLLED_BACK:
        return f"this notebook's version (release {mine.id}) is rolled back already."
    if mine and mine == history.live and not was_restored(registry, mine) and not _came_back(history, mine):
        return None
    if step := line.earlier_run:
        return f"{step.actor} has run this line before, on {step.at:%Y-%m-%d}."
    return None


def was_restored(registry: Registry, release: Release) -> bool:
    return sum(step.state == records.LIVE for step in registry.transitions(release.id)) > 1


def _worded_otherwise(history: History, config: Config) -> Release | None:
    """A new description or owner does not make an old computation new. It may amend the one that is in use."""
    same = [release for release in history.releases if release.config.id == config.id]
    return same[-1] if same and not any(map(is_in_use, same)) else None


def _came_back(history: History, release: Release) -> bool:
    return any(each.digest == release.digest and each.state == records.ROLLED_BACK for each in history.releases)
