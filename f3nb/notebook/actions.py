"""What %f3rollback, %f3export and %f3edit do. Each says what happened, and running it again repeats nothing."""

from __future__ import annotations

from f3nb.data.sources.locations import without_secrets
from f3nb.errors import ConfigError, F3Error
from f3nb.export import read_export
from f3nb.ir.config import Config
from f3nb.notebook import repeats
from f3nb.notebook.releasing import History, Seen
from f3nb.notebook.state import State
from f3nb.phrases import counted, some
from f3nb.release import Registry, Release, records
from f3nb.release.changes.withdrawal import still_built_on
from f3nb.release.registry import retired_features

Expected = tuple[int | None, int | None]
"""What a magic's line gives for --expected and --expected-queued."""


def rollback(state: State, line: repeats.RollbackLine, name: str, *, force: bool, expected: Expected) -> str:
    """What `%f3rollback` does to one of the features that its line stands for."""
    registry, to, history = line.registry, line.to, History(state.releasing.history(name))
    mine = history.of(state.drafts[name].config) if name in state.drafts else None
    live, seen = history.live, history.seen
    if not force and (objection := repeats.against_rollback(line, history, mine)):
        if to == seen.live:
            return f"{name}: release {to} is live already."
        now = f"Release {live.id}, by {live.author}, stays live." if live else "Nothing is live."
        return f"{name}: not rolled back, as {objection} {now} To go back anyway, add --force {seen.flags}."
    try:
        return go_back(registry, name, to, seen.unless_given(*expected), line.signature)
    except records.ConflictError as refusal:
        return str(refusal)


def go_back(registry: Registry, name: str, to: int | None, seen: Seen, reason: str = "") -> str:
    """Rolls back, unless the feature is no longer as it was seen."""
    live = registry.rollback(name, to=to, reason=reason, expected=seen.live, expected_queued=seen.waiting)
    said = f"{name}: rolled back. Release {live.id} is live. {still_built_on(live, seen.live)}".rstrip()
    return f"{said}\n{outcome(registry.release(seen.waiting))}" if seen.waiting else said


def export(registry: Registry, folder: str) -> str:
    if not folder.strip():
        raise F3Error("An export needs a folder. Name one.")
    # A notebook that names the wrong registry has often released its own few features to it by this point.
    if lost := sorted(_exported_to(folder) - registry.snapshot().releases.keys() - retired_features(registry)):
        raise F3Error(
            f"{without_secrets(folder)} holds features that the registry {registry.location} has not released: "
            f"{some(lost)}. The export is unchanged, as they would be lost. Check %f3registry. "
            "To start afresh, delete the export or name another folder."
        )
    text = f"Exported {counted(len(registry.export(folder).features), 'live feature')} to {without_secrets(folder)}."
    waiting = len(registry.queue())
    return f"{text} Left out: {counted(waiting, 'unfinished release')}." if waiting else text


def cell_of(state: State, name: str, release_id: int | None = None) -> tuple[str, Config]:
    """The cell and the config of a given release, or else of the live one, the newest one or the draft."""
    history = state.releasing.history(name)
    if release_id is not None:
        history = [release for release in history if release.id == release_id]
        if not history:
            raise F3Error(f"{name!r} has no release {release_id}. %f3board lists its releases.")
    if not history:
        if (draft := state.draft(name)).cell is None:
            raise F3Error(f"The draft {name!r} did not come from a cell. It is {draft.config!r}.")
        return draft.cell, draft.config
    release = next((each for each in history if each.state == records.LIVE), history[-1])
    if release.cell is None:
        raise F3Error(f"Release {release.id} of {name!r} did not come from a cell. It is {release.config!r}.")
    return release.cell, release.config


def outcome(release: Release) -> str:
    state = "the shadow" if release.state == records.SHADOW else release.state.replace("_", " ")
    text = f"{release.feature}: release {release.id} is {state}"
    if release.state in records.UNFINISHED:
        return f"{text} in the {release.lane} lane{', as a shadow' if release.shadow else ''}."
    if release.state not in records.PASSED:
        return f"{text}. {release.reason}"
    text = (
        f"{text}. {release.reason}" if release.reason.startswith((records.RESTORED, records.CALLED_OFF)) else f"{text}."
    )
    return "\n  warning: ".join([text, *[check.message for check in release.checks if check.status == "warn"]])


def _exported_to(folder: str) -> set[str]:
    try:
        return set(read_export(folder, shadows=False).releases)
    except ConfigError:  # Exporting makes one there, or says why it cannot.
        return set()
