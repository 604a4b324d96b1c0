"""What the release magics and their buttons do. Each says what happened, and running it again repeats nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from f3nb.errors import F3Error
from f3nb.ir.config import Config
from f3nb.notebook import source_rows
from f3nb.notebook.state import State
from f3nb.notebook.views.markup import counted
from f3nb.release import Release, records


class Queued(NamedTuple):
    releases: list[Release]
    notes: list[str]


def queue(state: State, names: Sequence[str], *, priority: int = 0, force: bool = False) -> Queued:
    drafts = [state.draft(name) for name in dict.fromkeys(names)]
    registry, queued = state.releasing.registry, Queued([], [])
    stored: list[str] = []
    for draft in drafts:
        config, past = draft.config, state.releasing.release_of(draft.config)
        if past and past.state in (records.LIVE, *records.UNFINISHED):
            # Submitting the live version would supersede a newer one in the queue, perhaps a colleague's.
            queued.releases.append(past)
        elif past and past.state not in (records.REJECTED, records.CANCELLED) and not force:
            queued.notes.append(_held_back(past))
        else:
            sample, parts = _store_sample(state, config)
            if past and past.state == records.REJECTED and past.sample == sample and not force:
                queued.notes.append(_held_back(past))
                continue
            try:
                release = registry.submit(config, priority=priority, sample=sample, force=force, cell=draft.cell)
            except records.RolledBackError:
                queued.notes.append(f"{config.name}: not queued, as this computation was rolled back. Add --force.")
                continue
            queued.releases.append(release)
            stored += parts
    if stored:
        queued.notes.append("\n  ".join(["Stored in the registry, for the checks:", *dict.fromkeys(stored)]))
    state.releasing.start_worker()
    return queued


def rollback(state: State, name: str, to: int | None = None) -> str:
    registry = state.releasing.registry
    mine = state.releasing.release_of(state.drafts[name].config) if name in state.drafts else None
    if to is None and mine and mine.state == records.ROLLED_BACK and (live := registry.live(name)):
        return (
            f"{name}: this notebook's version (release {mine.id}) is rolled back already, and release {live.id} is "
            f"live. To go elsewhere, run %f3rollback {name} --to RELEASE."
        )
    return f"{name}: rolled back. Release {registry.rollback(name, to=to).id} is live."


def export(state: State, folder: str) -> str:
    if not folder.strip():
        raise F3Error("An export needs a folder. Name one.")
    registry = state.releasing.registry
    text = f"Exported {counted(len(registry.export(folder).features), 'live feature')} to {folder}."
    waiting = len(registry.queue())
    return f"{text} Left out: {counted(waiting, 'unfinished release')}." if waiting else text


def cell_of(state: State, name: str, release_id: int | None = None) -> str:
    """The cell of a given release, or else of the live one, the newest one or the draft."""
    history = state.releasing.history(name)
    if release_id is not None:
        history = [release for release in history if release.id == release_id]
        if not history:
            raise F3Error(f"{name!r} has no release {release_id}. %f3board lists its releases.")
    if not history:
        return state.draft(name).cell
    release = next((each for each in history if each.state == records.LIVE), history[-1])
    if release.cell is None:
        raise F3Error(f"Release {release.id} of {name!r} did not come from a cell. It is {release.config!r}.")
    return release.cell


def outcome(release: Release) -> str:
    text = f"{release.feature}: release {release.id} is {release.state.replace('_', ' ')}"
    if release.state in records.UNFINISHED:
        return f"{text} in the {release.lane} lane."
    if release.state != records.LIVE:
        return f"{text}. {release.reason}"
    return "\n  warning: ".join([f"{text}.", *[check.message for check in release.checks if check.status == "warn"]])


def _held_back(past: Release) -> str:
    why = f"{past.feature}: not queued, as this version (release {past.id}) was {past.state.replace('_', ' ')}"
    if past.state == records.REJECTED:
        return f"{why} on this sample. {past.reason} To check it again, add --force."
    return f"{why}. To release it again, add --force."


def _store_sample(state: State, config: Config) -> tuple[str, list[str]]:
    """Copies only the columns that the feature reads, since a registry is shared."""
    trial = state.trial(config)
    requests, data = trial.requests, source_rows.read_by(config.nodes, trial.sources)
    columns = list(dict.fromkeys([*trial.fields, *([requests.label] if requests.label else [])]))
    registry = state.releasing.registry
    sample = registry.store_sample(requests.frame[columns], data, time=requests.time, label=requests.label)
    parts = [f"{counted(len(requests.frame), 'request')} ({', '.join(columns)})"]
    parts += [f"{counted(len(rows), 'row')} of {name} ({', '.join(rows.column_names)})" for name, rows in data.items()]
    return sample, parts
