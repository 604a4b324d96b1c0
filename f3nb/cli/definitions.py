"""The commands for definitions in git: check, diff, apply and retire."""

from __future__ import annotations

import argparse
import contextlib
import functools
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from f3nb.cli.options import Commands, add_queue_flags, add_registry_command, open_registry, wanted_states
from f3nb.cli.printing import print_table, say_if_unattended
from f3nb.cli.report import Report
from f3nb.cli.samples import add_sample_flags, gives_sample, read_sample, store_sample
from f3nb.definitions.found import Definitions, Problem
from f3nb.definitions.loading import load_definitions
from f3nb.errors import F3Error
from f3nb.ir.text import spell
from f3nb.phrases import some

if TYPE_CHECKING:
    from f3nb.definitions.applying import Outcome
    from f3nb.definitions.comparison import Difference
    from f3nb.release import Registry

_Command = Callable[[argparse.Namespace, Report], None]
_MOST_NAMED = 5


def add_commands(commands: Commands) -> None:
    def command(name: str, run: _Command, summary: str) -> argparse.ArgumentParser:
        parser = add_registry_command(commands, name, functools.partial(_reported, run), summary)
        parser.add_argument("--json", action="store_true", help="print the result, and any errors, as JSON")
        return parser

    check = command("check", _check, "run the checks on definitions, and release nothing")
    check.add_argument("--changed", action="store_true", help="leave out those that are live as they are")
    add_sample_flags(check)

    diff = command("diff", _diff, "list the added, changed and missing features, and exit with 1 if there are any")
    diff.add_argument("--shadow", action="store_true", help="count a definition that is the shadow as unchanged")

    apply = command("apply", _apply, "submit each added or changed definition")
    apply.add_argument("--prune", action="store_true", help="retire these owners' live features that are not defined")
    add_queue_flags(apply)
    add_sample_flags(apply)

    for parser in (check, diff, apply):
        parser.add_argument("paths", nargs="+", metavar="PATH", help="a Python file, or a folder of them")

    retire = command("retire", _retire, "take a feature out of the plan, at once")
    retire.add_argument("feature", metavar="NAME")
    retire.add_argument("--reason", default="", metavar="TEXT", help="why, for the history")


def _reported(run: _Command, options: argparse.Namespace) -> int:
    report = Report(options.json)
    try:
        run(options, report)
    except F3Error as error:
        report.errors.append(Problem(str(error)))
    report.finish()
    # The 1 of diff says that there are differences, so an error alone needs another code.
    if report.errors and not report.needs_attention:
        return 2 if run is _diff else 1
    return int(report.needs_attention)


def _load(options: argparse.Namespace, report: Report) -> Definitions:
    definitions = load_definitions(options.paths)
    report.errors += definitions.problems
    if definitions.is_complete and (unkept := [f"{name} ({place})" for name, place in definitions.unkept.items()]):
        named = some(unkept, _MOST_NAMED)
        report.notes.append(f"Compiled, but in no top-level variable, list or dict, and so left out: {named}.")
    return definitions


def _check(options: argparse.Namespace, report: Report) -> None:
    from f3nb.definitions.comparison import UNCHANGED, compare
    from f3nb.release.batches import rehearse, rolled_back
    from f3nb.release.records import Check
    from f3nb.release.store.samples import Sample

    has_sample = gives_sample(options)
    if not (definitions := _load(options, report)).configs:
        return
    with _registry_to_check_against(options, report) as registry:
        defined = [each for each in compare(definitions, registry) if each.defined]
        chosen = [each for each in defined if not (options.changed and each.change == UNCHANGED)]
        configs = [each.config for each in chosen]
        sample = Sample(*read_sample(options, configs), options.time, options.label) if has_sample else None
        refusals = rolled_back(registry, configs)
        for each, checks in zip(chosen, rehearse(registry, configs, sample), strict=True):
            checks += [Check("history", "fail", refusals[each.name])] if each.name in refusals else []
            status = max((check.status for check in checks), key=["pass", "warn", "fail"].index)
            report.needs_attention |= status == "fail"
            report.features.append(_record(each) | {"status": status, "checks": list(map(vars, checks))})
            report.say(f"{status}  {each.name}  {each.change}  {each.place}")
            for check in checks:
                if check.status != "pass" or check.name.startswith("model "):
                    report.say(f"      {check.status}  {check.name}: {check.message}")
    statuses = [record["status"] for record in report.features]
    report.say(_tally([*statuses, *[UNCHANGED] * (len(defined) - len(chosen))]))


@contextlib.contextmanager
def _registry_to_check_against(options: argparse.Namespace, report: Report) -> Iterator[Registry]:
    """With a sample of its own, check needs no registry, and must not leave one behind."""
    from f3nb.release import Registry
    from f3nb.release.records import NoRegistryError

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            registry = open_registry(options)
        except NoRegistryError as error:
            if not options.requests:
                raise
            report.notes.append(f"They were checked as if nothing were live. {error}")
            registry = Registry(Path(folder, "empty.db"))
        yield registry


def _diff(options: argparse.Namespace, report: Report) -> None:
    from f3nb.definitions.comparison import UNCHANGED, compare, remarks

    if not (definitions := _load(options, report)).configs:
        return
    differences = compare(definitions, registry := open_registry(options), as_shadow=options.shadow)
    notes = remarks(differences, registry)
    for each in differences:
        if each.change == UNCHANGED:
            report.notes += [f"{each.name}: {note}" for note in notes[each.name]]
            continue
        was, now = (spell(config.nodes[-1]) if config else None for config in (each.live, each.defined))
        record: dict[str, Any] = _record(each) | {"was": was, "now": now, "notes": notes[each.name]}
        report.features.append(record)
        report.needs_attention = True
        report.say(f"{each.change:<7}  {each.name}  {each.place or f'owned by {each.config.owner}'}")
        lines = list(record["edits"])
        if each.changes_values:
            lines += [f"{title}: {code}" for title, code in {"was": was, "now": now}.items() if code]
        else:
            lines.append("no value changes")
        lines += [f"models: {', '.join(each.models)}"] if each.models else []
        for line in [*lines, *record["notes"]]:
            report.say(f"         {line}")
    report.say(_tally([each.change for each in differences]))
    if not definitions.is_complete:
        report.notes.append("Missing features are not listed, since some definitions could not be loaded.")


def _apply(options: argparse.Namespace, report: Report) -> None:
    from f3nb.definitions import applying
    from f3nb.definitions.comparison import MISSING, UNCHANGED, compare
    from f3nb.release.batches import see_through
    from f3nb.release.records import STANDARD
    from f3nb.release.workers.checker import start_early

    if options.shadow and options.prune:
        raise F3Error("--shadow leaves what is live as it is, but --prune would retire features. Give one of them.")
    has_sample = gives_sample(options)
    if options.wait:
        start_early(STANDARD)  # It gets ready while the definitions load.
    if not (definitions := _load(options, report)).configs:
        return
    registry = open_registry(options, create=has_sample)
    differences = compare(definitions, registry, as_shadow=options.shadow)
    sample_for = functools.partial(store_sample, registry, options)
    outcomes = applying.submit_changes(
        registry, differences, sample_for, priority=options.priority, force=options.force, shadow=options.shadow
    )
    outcomes |= applying.cancel_reverted(registry, differences)
    submitted = [each.release for each in outcomes.values() if each.release]
    if options.wait:
        outcomes |= {each.feature: applying.Outcome(each) for each in see_through(registry, submitted)}
    if options.prune:
        outcomes |= applying.retire_missing(registry, differences)
        if not definitions.is_complete:
            report.notes.append("Nothing was retired, since some definitions could not be loaded.")
        elif not definitions.owners:
            report.notes.append("Nothing was retired, since no definition names an owner.")
    elif missing := sum(each.change == MISSING for each in differences):
        report.notes.append(f"Live, but no longer defined: {missing:,}. See f3nb diff, or add --prune to retire them.")
    report.features += [_record(it) | _result(outcomes[it.name]) for it in differences if it.name in outcomes]
    intended = {UNCHANGED: ["cancelled"], MISSING: ["retired"]}
    report.needs_attention = any(
        record["state"] not in intended.get(record["change"], ["queued", "validating", *wanted_states(options)])
        for record in report.features
    )
    if not options.json:
        columns = ["release", "name", "change", "state", "reason"]
        rows = [[str(record[column] or "") for column in columns] for record in report.features]
        print_table(["RELEASE", "FEATURE", "CHANGE", "STATE", "REASON"], rows)
    untouched = [each.change for each in differences if each.change == UNCHANGED and each.name not in outcomes]
    report.say(_tally([*(record["state"] for record in report.features), *untouched]))
    if not options.wait:
        say_if_unattended(registry, submitted)


def _retire(options: argparse.Namespace, report: Report) -> None:
    from f3nb.definitions.applying import Outcome

    release = open_registry(options).retire(options.feature, reason=options.reason)
    report.features.append({"name": release.feature} | _result(Outcome(release)))
    report.say(f"{release.feature} is retired. To bring release {release.id} back: f3nb rollback {release.feature}")


def _record(difference: Difference) -> dict[str, Any]:
    path, line = difference.place or (None, None)
    where = {"name": difference.name, "path": path, "line": line, "owner": difference.config.owner}
    return where | {"change": difference.change, "edits": difference.edits, "models": difference.models}


def _result(outcome: Outcome) -> dict[str, Any]:
    if release := outcome.release:
        return {"release": release.id, "state": release.state, "reason": release.reason}
    return {"release": None, "state": "refused", "reason": outcome.refusal}


def _tally(kinds: Sequence[str]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in sorted(Counter(kinds).items()))
