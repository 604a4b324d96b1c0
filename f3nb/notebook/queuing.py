"""What `%f3queue` and the Queue buttons do. Running it again repeats nothing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from f3nb.errors import F3Error
from f3nb.notebook import repeats
from f3nb.notebook.actions import Expected, outcome
from f3nb.notebook.drafts import Draft
from f3nb.notebook.releasing import History, Seen, is_in_use
from f3nb.notebook.sample_copies import SampleCopies
from f3nb.notebook.state import State
from f3nb.phrases import counted, some
from f3nb.release import Release, records
from f3nb.release.registry import same_rows

# About a screen.
_MOST_LINES = 30


class HeldBackError(F3Error):
    """A version that needs force to be queued."""


class Queued(NamedTuple):
    releases: list[Release]
    notes: list[str]


class How(NamedTuple):
    priority: int = 0
    force: bool = False
    shadow: bool = False


def queue(state: State, expected: Mapping[str, Expected], how: How) -> Queued:
    """Queues the drafts of these names. One that is held back or refused gets a note, and the others go on."""
    is_new, registry = state.releasing.existing is None, state.releasing.registry
    queued = Queued([], [f"Created the registry {state.releasing.location}."] if is_new else [])
    state.releasing.prepare_worker()
    samples = SampleCopies(state, registry)
    for name, history in state.releasing.histories(expected).items():
        draft = state.drafts[name]
        past, seen = history.of(draft.config), history.seen.unless_given(*expected[name])
        if past and records.fulfils(past, shadow=how.shadow):
            # Submitting the live version would supersede a newer one in the queue, perhaps a colleague's.
            queued.releases.append(past)
        elif not how.force and (objection := repeats.against_queuing(history, draft.config, shadow=how.shadow)):
            queued.notes.append(_not_queued(draft, objection))
        else:
            try:
                release = submit(samples, draft, history, seen, how, history.shadow_id)
            except (HeldBackError, records.ConflictError) as refusal:
                queued.notes.append(str(refusal))
            except F3Error as error:
                if len(expected) == 1 or isinstance(error, records.RegistryError):
                    raise
                queued.notes.append(f"{name}: not queued. {error}")
            else:
                queued.releases.append(release)
                if waiting := history.waiting:
                    queued.notes.append(f"{name}: this displaces release {waiting.id}, by {waiting.author}.")
                if release.id == history.shadow_id:
                    queued.notes.append(f"{name}: this promotes its shadow.")
    queued.notes.extend(samples.notes())
    state.releasing.start_worker()
    return queued


def submit(
    samples: SampleCopies, draft: Draft, history: History, seen: Seen, how: How, seen_shadow: int | None = None
) -> Release:
    """It refuses unless the feature is still as it was seen."""
    sample, past = samples.id_for(draft.config), history.of(draft.config)
    if past and past.state == records.REJECTED and not how.force and same_rows(samples.registry, past.sample, sample):
        why = f"this version (release {past.id}) was rejected on this sample. {past.reason}"
        raise HeldBackError(_not_queued(draft, why))
    try:
        return samples.registry.submit(
            draft.config,
            **how._asdict(),
            sample=sample,
            cell=draft.cell,
            expected=seen.live,
            expected_queued=seen.waiting,
            expected_shadow=seen_shadow,
        )
    except records.RolledBackError:
        raise HeldBackError(_not_queued(draft, "this computation was rolled back.")) from None


def outcomes(releases: Sequence[Release]) -> list[str]:
    """A line for each. Of many, a tally and what needs a look."""
    if len(releases) <= _MOST_LINES:
        return list(map(outcome, releases))
    states = Counter(release.state.replace("_", " ") for release in releases)
    lines = [f"{counted(len(releases), 'release')}: {', '.join(f'{n:,} {state}' for state, n in states.items())}."]
    failed = (each for each in releases if not is_in_use(each))
    warnings = (
        f"{each.feature}: warning: {check.message}"
        for each in releases
        for check in each.checks
        if each.state in records.PASSED and check.status == "warn"
    )
    return [*lines, *grouped(f"{each.feature}: {each.state}. {each.reason}" for each in failed), *grouped(warnings)]


def grouped(notes: Iterable[str]) -> list[str]:
    """Of many notes that begin with a feature's name, those that say the same become one."""
    if len(notes := list(notes)) <= _MOST_LINES:
        return notes
    names: dict[str, list[str]] = defaultdict(list)
    for note in notes:
        name, _, rest = note.partition(": ")
        names[rest if name.isidentifier() else note] += [name] if name.isidentifier() else []
    return [f"{some(named)}: {rest}" if named else rest for rest, named in names.items()]


def _not_queued(draft: Draft, why: str) -> str:
    return f"{draft.config.name}: not queued, as {why} To queue it anyway, add --force."
