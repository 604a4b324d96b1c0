"""Brings a registry in line with the definitions. Each step gives the outcome for each feature that it touched."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from f3nb.definitions.comparison import ADDED, CHANGED, MISSING, Difference
from f3nb.errors import F3Error
from f3nb.ir.config import Config
from f3nb.release import Registry, Release
from f3nb.release.batches import retire_as_seen, submit_each
from f3nb.release.store.ledger import current_user


class Outcome(NamedTuple):
    """The release that now stands for a feature, or why nothing was done."""

    release: Release | None
    refusal: str = ""


def submit_changes(
    registry: Registry,
    differences: Sequence[Difference],
    sample_for: Callable[[Sequence[Config]], str | None],
    *,
    priority: int,
    force: bool,
    shadow: bool,
) -> dict[str, Outcome]:
    """`sample_for` is called only if there is something to check."""
    wanted = [each for each in differences if each.change in (ADDED, CHANGED)]
    outcomes = {each.name: Outcome(each.waiting) for each in wanted if each.is_waiting}
    if configs := [each.config for each in wanted if not each.is_waiting]:
        releases, refusals = submit_each(
            registry, configs, priority=priority, sample=sample_for(configs), force=force, shadow=shadow
        )
        outcomes |= {release.feature: Outcome(release) for release in releases}
        outcomes |= {name: Outcome(None, why) for name, why in refusals.items()}
    return outcomes


def cancel_reverted(registry: Registry, differences: Sequence[Difference]) -> dict[str, Outcome]:
    return {each.name: _tried(registry.cancel, each.reverted.id) for each in differences if each.reverted}


def retire_missing(registry: Registry, differences: Sequence[Difference]) -> dict[str, Outcome]:
    def retire(missing: Difference) -> Release:
        reason, waiting = f"Retired by {current_user()}, as it is no longer defined.", missing.waiting
        if missing.spared:
            raise F3Error(missing.spared)
        return retire_as_seen(registry, missing.name, reason, missing.live_release, waiting.id if waiting else 0)

    return {each.name: _tried(retire, each) for each in differences if each.change == MISSING}


def _tried(step: Callable[..., Release], argument: object) -> Outcome:
    try:
        return Outcome(step(argument))
    except F3Error as error:
        return Outcome(None, str(error))
