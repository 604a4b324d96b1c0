"""What the release magics and their buttons do. Each says what happened, and running it again repeats nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from f3nb.data.sources.locations import without_secrets
from f3nb.errors import ConfigError, F3Error
from f3nb.export import read_export
from f3nb.ir.config import Config
from f3nb.notebook import repeats, source_rows
from f3nb.notebook.drafts import Draft
from f3nb.notebook.releasing import History, Seen
from f3nb.notebook.state import State
from f3nb.notebook.views.markup import counted, some
from f3nb.release import Registry, Release, records
from f3nb.release.registry import retired_features, same_rows

Expected = tuple[int | None, int | None]
"""What a magic's line gives for --expected and --expected-queued."""


class HeldBackError(F3Error):
    """A version that needs force to be queued."""


class Queued(NamedTuple):
    releases: list[Release]
    notes: list[str]


def queue(state: State, names: Sequence[str], *, priority: int, force: bool, expected: Expected) -> Queued:
    """What `%f3queue` does. A draft that is held back or refused gets a note, and the others go on."""
    drafts = [state.draft(name) for name in dict.fromkeys(names)]
    if expected != (None, None) and len(drafts) > 1:
        raise F3Error("--expected and --expected-queued name releases of one feature. Queue it on a line of its own.")
    is_new, registry = state.releasing.existing is None, state.releasing.registry
    queued = Queued([], [f"Created the registry {state.releasing.location}."] if is_new else [])
    stored: list[str] = []
    for draft in drafts:
        history = History(state.releasing.history(draft.config.name))
        past, seen = history.of(draft.config), history.seen
        if past and past.id in seen:
            # Submitting the live version would supersede a newer one in the queue, perhaps a colleague's.
            queued.releases.append(past)
        elif not force and (objection := repeats.against_queuing(history, draft.config)):
            queued.notes.append(_not_queued(draft, objection))
        else:
            try:
                seen = seen.unless_given(*expected)
                release, parts = submit(state, registry, draft, seen, priority=priority, force=force)
            except (HeldBackError, records.ConflictError) as refusal:
                queued.notes.append(str(refusal))
                continue
            queued.releases.append(release)
            stored += parts
            if waiting := history.waiting:
                queued.notes.append(f"{release.feature}: this displaces release {waiting.id}, by {waiting.author}.")
    queued.notes.extend(stored_notes(stored))
    state.releasing.start_worker()
    return queued


def submit(
    state: State, registry: Registry, draft: Draft, seen: Seen, *, priority: int, force: bool
) -> tuple[Release, list[str]]:
    """The release, and what was stored for its checks. It refuses unless the feature is still as it was seen."""
    sample, parts = _store_sample(state, registry, draft.config)
    past = state.releasing.release_of(draft.config)
    if past and past.state == records.REJECTED and not force and same_rows(registry, past.sample, sample):
        why = f"this version (release {past.id}) was rejected on this sample. {past.reason}"
        raise HeldBackError(_not_queued(draft, why))
    try:
        release = registry.submit(
            draft.config,
            priority=priority,
            sample=sample,
            force=force,
            cell=draft.cell,
            expected=seen.live,
            expected_queued=seen.waiting,
        )
    except records.RolledBackError:
        raise HeldBackError(_not_queued(draft, "this computation was rolled back.")) from None
    return release, parts


def stored_notes(parts: Sequence[str]) -> list[str]:
    return ["\n  ".join(["Stored in the registry, for the checks:", *dict.fromkeys(parts)])] if parts else []


def rollback(state: State, name: str, to: int | None, *, force: bool, expected: Expected) -> str:
    """What `%f3rollback` does."""
    registry, history = state.releasing.require(), History(state.releasing.history(name))
    mine = history.of(state.drafts[name].config) if name in state.drafts else None
    live, seen = history.live, history.seen
    if not force and (objection := repeats.against_rollback(registry, history, mine, to)):
        if to == seen.live:
            return f"{name}: release {to} is live already."
        now = f"Release {live.id}, by {live.author}, stays live." if live else "Nothing is live."
        return f"{name}: not rolled back, as {objection} {now} To go back anyway, add --force {seen.flags}."
    try:
        return go_back(registry, name, to, seen.unless_given(*expected), repeats.signature(name, to))
    except records.ConflictError as refusal:
        return str(refusal)


def go_back(registry: Registry, name: str, to: int | None, seen: Seen, reason: str = "") -> str:
    """Rolls back, unless the feature is no longer as it was seen."""
    live = registry.rollback(name, to=to, reason=reason, expected=seen.live, expected_queued=seen.waiting)
    said = f"{name}: rolled back. Release {live.id} is live."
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
        return state.draft(name).cell, state.draft(name).config
    release = next((each for each in history if each.state == records.LIVE), history[-1])
    if release.cell is None:
        raise F3Error(f"Release {release.id} of {name!r} did not come from a cell. It is {release.config!r}.")
    return release.cell, release.config


def outcome(release: Release) -> str:
    text = f"{release.feature}: release {release.id} is {release.state.replace('_', ' ')}"
    if release.state in records.UNFINISHED:
        return f"{text} in the {release.lane} lane."
    if release.state != records.LIVE:
        return f"{text}. {release.reason}"
    text = f"{text}. {release.reason}" if release.reason.startswith(records.RESTORED) else f"{text}."
    return "\n  warning: ".join([text, *[check.message for check in release.checks if check.status == "warn"]])


def _not_queued(draft: Draft, why: str) -> str:
    return f"{draft.config.name}: not queued, as {why} To queue it anyway, add --force."


def _exported_to(folder: str) -> set[str]:
    try:
        return set(read_export(folder).releases)
    except ConfigError:  # Exporting makes one there, or says why it cannot.
        return set()


def _store_sample(state: State, registry: Registry, config: Config) -> tuple[str, list[str]]:
    """Copies only the columns that the feature and its checks read, since a registry is shared."""
    trial = state.trial(config)
    requests, data = trial.requests, source_rows.checked_by(config, trial.sources)
    columns = list(dict.fromkeys([*trial.fields, *([requests.label] if requests.label else [])]))
    sample = registry.store_sample(requests.frame[columns], data, time=requests.time, label=requests.label)
    parts = [f"{counted(len(requests.frame), 'request')} ({', '.join(columns)})"]
    parts += [f"{counted(len(rows), 'row')} of {name} ({', '.join(rows.names)})" for name, rows in data.items()]
    return sample, parts
