"""The commands that work on a registry: submit, promote, cancel, worker, status, rollback and export."""

from __future__ import annotations

import argparse
import functools
import json
import logging
import signal
from collections.abc import Container, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from f3nb.cli import definitions
from f3nb.cli.options import Commands, add_queue_flags, add_registry_command, open_registry, wanted_states
from f3nb.cli.printing import complain, print_releases, printable, say_if_unattended
from f3nb.cli.samples import add_sample_flags, gives_sample, store_sample
from f3nb.data.sources.locations import without_secrets
from f3nb.errors import F3Error
from f3nb.phrases import counted

if TYPE_CHECKING:
    from f3nb.release import Registry, Release

_SHOWN = 20
_GUARDS = {
    "expected": "refuse unless this release is the live one (0: none is)",
    "expected_queued": "refuse to displace an unfinished release other than this one (0: any)",
    "expected_shadow": "refuse unless this release is the shadow",
}


def add_commands(commands: Commands) -> None:
    definitions.add_commands(commands)
    command = functools.partial(add_registry_command, commands)

    submit = command("submit", _submit, "queue configs for release")
    submit.add_argument("configs", nargs="+", type=Path, metavar="CONFIG", help="a config's JSON file, or a folder")
    add_queue_flags(submit)
    _add_guards(submit, "expected", "expected_queued")
    add_sample_flags(submit)

    promote = command("promote", _promote, "queue a feature's shadow to go live")
    promote.add_argument("feature", metavar="NAME")
    promote.add_argument("--wait", action="store_true", help="see it through, and exit with 1 unless it goes live")
    _add_guards(promote, "expected", "expected_shadow")

    cancel = command("cancel", _cancel, "end a shadow, or stop an unfinished release")
    cancel.add_argument("release", type=int, metavar="RELEASE")

    worker = command("worker", _worker, "validate and deploy queued releases")
    worker.add_argument("--lane", choices=["standard", "model"], help="work on one lane (default: both)")
    lease = "how long after this worker dies another takes over (default: 30s)"
    worker.add_argument("--lease", default="30s", metavar="DURATION", help=lease)
    worker.add_argument("--drain", action="store_true", help="exit when nothing is left to take")

    status = command("status", _status, "show the queue, the shadows and the latest releases, or one feature's history")
    status.add_argument("feature", nargs="?", metavar="NAME")
    status.add_argument("--json", action="store_true", help="print the releases as JSON")

    rollback = command("rollback", _rollback, "put a feature's previous release back, at once")
    rollback.add_argument("feature", metavar="NAME")
    rollback.add_argument("--to", type=int, metavar="RELEASE", help="go back to this release instead")
    rollback.add_argument("--reason", default="", metavar="TEXT", help="why, for the history")
    _add_guards(rollback, "expected", "expected_queued")

    export = command("export", _export, "write the live configs to a folder")
    export.add_argument("folder", metavar="FOLDER")
    export.add_argument("--model", metavar="NAME", help="only the features of this model")


def _add_guards(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, metavar="RELEASE", help=_GUARDS[name])


def _guards(options: argparse.Namespace) -> dict[str, Any]:
    return {name: id for name in _GUARDS if (id := getattr(options, name, None)) is not None}


def _submit(options: argparse.Namespace) -> int:
    from f3nb.definitions.config_files import read_configs
    from f3nb.release.batches import submit_each

    has_sample, found = gives_sample(options), read_configs(options.configs)
    complain(found.problems)
    if not (configs := list(found.configs.values())):
        return int(bool(found.problems))
    if (guards := _guards(options)) and (len(configs) != 1 or found.problems):
        raise F3Error("--expected and --expected-queued name releases of one feature. Submit its config alone.")
    registry = open_registry(options, create=has_sample)
    how = {"priority": options.priority, "force": options.force, "shadow": options.shadow}
    how["sample"] = store_sample(registry, options, configs)
    if guards:
        releases, refusals = [registry.submit(configs[0], **how, **guards)], dict[str, str]()
    else:
        releases, refusals = submit_each(registry, configs, **how)
    complain(refusals.values())
    failed = _follow(registry, releases, wanted_states(options), wait=options.wait)
    return int(bool(found.problems or refusals or failed))


def _promote(options: argparse.Namespace) -> int:
    registry = open_registry(options)
    return int(_follow(registry, [registry.promote(options.feature, **_guards(options))], ["live"], wait=options.wait))


def _follow(registry: Registry, releases: list[Release], wanted: Container[str], *, wait: bool) -> bool:
    """Prints them, after seeing them through if asked to. Whether any then ended in a state that was not wanted."""
    from f3nb.release.batches import see_through

    if wait:
        releases = see_through(registry, releases)
    print_releases(releases)
    say_if_unattended(registry, releases)
    return wait and any(each.state not in wanted for each in releases)


def _cancel(options: argparse.Namespace) -> None:
    print_releases([open_registry(options).cancel(options.release)])


def _worker(options: argparse.Namespace) -> None:
    from f3nb.release.registry import worker_for
    from f3nb.release.workers.worker import log

    registry = open_registry(options, create=True)
    worker = worker_for(registry, lane=options.lane, lease=options.lease)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, _exit_in_order)
    log.info("Working on %s of %s.", f"the {options.lane} lane" if options.lane else "both lanes", registry.location)
    if options.drain:
        worker.drain()
    else:
        worker.run()


def _exit_in_order(*_: object) -> None:
    raise SystemExit(0)


def _status(options: argparse.Namespace) -> None:
    from f3nb.release.histories import in_shadow, last_changed

    registry = open_registry(options)
    if options.feature:
        releases = registry.history(options.feature)
        if not releases:
            raise F3Error(f"Feature {options.feature!r} has no releases. Run f3nb status to see the latest.")
    else:
        shown = [
            *registry.queue(None if options.json else _SHOWN),
            *in_shadow(registry, None if options.json else _SHOWN),
            *registry.recent(_SHOWN),
            *last_changed(registry, _SHOWN),
        ]
        releases = list({release.id: release for release in shown}.values())
    if options.json:
        print(json.dumps([_as_record(release) for release in releases], indent=2))
        return
    if not options.feature:
        counts = ", ".join(f"{count:,} {state}" for state, count in sorted(registry.counts().items()))
        print(f"{registry.location}: {counts or 'no releases yet'}")
    print_releases(releases)
    if options.feature:
        print("\n".join(map(printable, _details(registry, releases[-1]))))
    say_if_unattended(registry, releases)


def _details(registry: Registry, release: Release) -> Iterator[str]:
    yield ""
    yield f"Release {release.id}:"
    for step in registry.transitions(release.id):
        yield f"  {step.at:%Y-%m-%d %H:%M:%S} UTC  {step.state:<11}  {step.actor}  {step.reason}".rstrip()
    for check in release.checks:
        yield f"  {check.status}  {check.name}: {check.message}"


def _as_record(release: Release) -> dict[str, Any]:
    names = ("id", "feature", "lane", "state", "reason", "digest", "priority", "author", "shadow")
    record = {name: getattr(release, name) for name in names}
    return record | {"submitted_at": release.submitted_at.isoformat(), "checks": list(map(vars, release.checks))}


def _rollback(options: argparse.Namespace) -> None:
    from f3nb.release.changes.withdrawal import still_built_on

    registry = open_registry(options)
    before = registry.live(options.feature)
    release = registry.rollback(options.feature, to=options.to, reason=options.reason, **_guards(options))
    kept = still_built_on(release, before.id if before else 0)
    print(f"{release.feature} is back at release {release.id}. {kept}".rstrip())


def _export(options: argparse.Namespace) -> None:
    plan = open_registry(options).export(options.folder, model=options.model)
    features, folder = counted(len(plan.features), "feature"), without_secrets(options.folder)
    print(f"Exported {features} to {folder}, as plan {plan.id}.")
